"""Make Advance faster on soups, chaos and scattered ships"""

from lifekit.deploy import apply, create, replace, undo

revision = "0007"
down_revision = "0006"

changes = [
    create("0007/lk_split_world.sql"),
    replace("0006/lk_drop_tree.sql", "0007/lk_drop_tree.sql"),
    replace("0006/lk_create_tree.sql", "0007/lk_create_tree.sql"),
    create("0007/lk_find_meetings.sql"),
    create("0007/lk_drop_fleet.sql"),
    create("0007/lk_create_fleet.sql"),
    replace("0006/lk_new_stage.sql", "0007/lk_new_stage.sql"),
    create("0007/lk_find_courses.sql"),
    create("0007/lk_find_ships.sql"),
    replace("0004/lk_close_grids.sql", "0007/lk_close_grids.sql"),
    replace("0004/lk_open_grids.sql", "0007/lk_open_grids.sql"),
    replace("0004/lk_evolve.sql", "0007/lk_evolve.sql"),
    replace("0004/lk_solve_leaves_in_rows.sql", "0007/lk_solve_leaves_in_rows.sql"),
    create("0007/lk_weave.sql"),
    replace("0004/lk_solve_leaves.sql", "0007/lk_solve_leaves.sql"),
    replace("0004/lk_step_grids.sql", "0007/lk_step_grids.sql"),
    create("0007/lk_take_blocks.sql"),
    replace("0004/lk_want_windows.sql", "0007/lk_want_windows.sql"),
    replace("0004/lk_solve.sql", "0007/lk_solve.sql"),
    replace("0004/lk_jump.sql", "0007/lk_jump.sql"),
    create("0007/lk_toggle_ships.sql"),
    replace("0004/lk_words_to_leaves.sql", "0007/lk_words_to_leaves.sql"),
    replace("0006/lk_world_to_words.sql", "0007/lk_world_to_words.sql"),
    create("0007/lk_fly.sql"),
    replace("0006/lk_hashlife.sql", "0007/lk_hashlife.sql"),
    create("0007/lk_step_in_frame.sql"),
    replace("0006/lk_sweep.sql", "0007/lk_sweep.sql"),
    create("0007/lk_travel.sql"),
    replace("0006/lk_compute.sql", "0007/lk_compute.sql"),
    replace("0006/lk_drop_workspace.sql", "0007/lk_drop_workspace.sql"),
    replace("0004/lk_is_unmoved.sql", "0007/lk_is_unmoved.sql"),
    replace("0004/lk_store.sql", "0007/lk_store.sql"),
    replace("0004/lk_try_single_step.sql", "0007/lk_try_single_step.sql"),
    replace("0005/Advance.sql", "0007/Advance.sql"),
    replace("0006/Rewind.sql", "0007/Rewind.sql"),
    replace("0006/lk_project.sql", "0007/lk_project.sql"),
    replace("0004/lk_read_cells.sql", "0007/lk_read_cells.sql"),
]


def upgrade() -> None:
    apply(changes)


def downgrade() -> None:
    undo(changes)
