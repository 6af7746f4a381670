"""Play from any SQL client"""

from lifekit.deploy import apply, create, replace, undo

revision = "0006"
down_revision = "0005"

changes = [
    create("0006/lk_edits.sql"),
    replace("0004/lk_words_to_bitmap.sql", "0006/lk_words_to_bitmap.sql"),
    create("0006/Classics.sql"),
    create("0006/Edits.sql"),
    create("0006/lk_check_seeded.sql"),
    create("0006/Draw.sql"),
    create("0006/lk_drop_tree.sql"),
    replace("0004/lk_drop_workspace.sql", "0006/lk_drop_workspace.sql"),
    create("0006/lk_abandon_edit.sql"),
    create("0006/lk_begin_edit.sql"),
    create("0006/lk_check_whole.sql"),
    create("0006/lk_end_edit.sql"),
    create("0006/lk_fingerprint.sql"),
    create("0006/lk_note_edit.sql"),
    create("0006/lk_unedited_fingerprint.sql"),
    create("0006/Erase.sql"),
    create("0006/Export.sql"),
    create("0006/lk_create_workspace.sql"),
    create("0006/lk_look_at_board.sql"),
    replace("0004/lk_create_tree.sql", "0006/lk_create_tree.sql"),
    create("0006/lk_new_stage.sql"),
    replace("0004/lk_world_to_words.sql", "0006/lk_world_to_words.sql"),
    replace("0004/lk_hashlife.sql", "0006/lk_hashlife.sql"),
    create("0006/lk_step_words.sql"),
    replace("0004/lk_sweep.sql", "0006/lk_sweep.sql"),
    create("0006/lk_project.sql"),
    create("0006/lk_skip_turmoil.sql"),
    create("0006/lk_hash_shape.sql"),
    create("0006/lk_find_repeat.sql"),
    create("0006/lk_find_settling.sql"),
    create("0006/lk_watch.sql"),
    create("0006/Fate.sql"),
    create("0006/lk_check_room_for_steps.sql"),
    create("0006/Forecast.sql"),
    create("0006/lk_read_rle_header.sql"),
    create("0006/lk_read_rle_runs.sql"),
    create("0006/lk_read_pattern.sql"),
    create("0006/lk_store_runs.sql"),
    create("0006/Place.sql"),
    replace("0004/lk_compute.sql", "0006/lk_compute.sql"),
    replace("0004/lk_load_words.sql", "0006/lk_load_words.sql"),
    create("0006/Rewind.sql"),
    create("0006/Seed.sql"),
]


def upgrade() -> None:
    apply(changes)


def downgrade() -> None:
    undo(changes)
