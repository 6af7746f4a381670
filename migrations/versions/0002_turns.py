"""Let writers take turns and record a colony's death"""

from lifekit.deploy import apply, create, undo

revision = "0002"
down_revision = "0001"

changes = [
    create("0002/lk_turn.sql"),
    create("0002/lk_lock_board.sql"),
    create("0002/lk_begin_turn.sql"),
    create("0002/lk_end_turn.sql"),
]


def upgrade() -> None:
    apply(changes)


def downgrade() -> None:
    undo(changes)
