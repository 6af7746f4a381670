"""Add Advance"""

from lifekit.deploy import apply, create, undo

revision = "0004"
down_revision = "0003"

changes = [
    create("0004/lk_begin_advance.sql"),
    create("0004/lk_drop_workspace.sql"),
    create("0004/lk_is_outside_transaction.sql"),
    create("0004/lk_store.sql"),
    create("0004/lk_try_single_step.sql"),
    create("0004/lk_bitmap_to_words.sql"),
    create("0004/lk_check_population.sql"),
    create("0004/lk_check_string_room.sql"),
    create("0004/lk_close_grids.sql"),
    create("0004/lk_create_tree.sql"),
    create("0004/lk_evolve.sql"),
    create("0004/lk_merge.sql"),
    create("0004/lk_words_to_leaves.sql"),
    create("0004/lk_world_to_words.sql"),
    create("0004/lk_read_cells.sql"),
    create("0004/lk_open_grids.sql"),
    create("0004/lk_solve_leaves_in_rows.sql"),
    create("0004/lk_step_grids.sql"),
    create("0004/lk_want_windows.sql"),
    create("0004/lk_widen_bitmap.sql"),
    create("0004/lk_words_to_bitmap.sql"),
    create("0004/lk_solve_leaves.sql"),
    create("0004/lk_is_unmoved.sql"),
    create("0004/lk_load_words.sql"),
    create("0004/lk_sweep.sql"),
    create("0004/lk_solve.sql"),
    create("0004/lk_jump.sql"),
    create("0004/lk_hashlife.sql"),
    create("0004/lk_compute.sql"),
    create("0004/Advance.sql"),
]


def upgrade() -> None:
    apply(changes)


def downgrade() -> None:
    undo(changes)
