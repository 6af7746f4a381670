"""Let a bare NextGen record a death, and refuse a stale caller"""

from lifekit.deploy import apply, drop, replace, undo

revision = "0008"
down_revision = "0007"

changes = [
    replace("0003/Census.sql", "0008/Census.sql"),
    replace("0001/LastGen.sql", "0008/LastGen.sql"),
    replace("0001/NextGen.sql", "0008/NextGen.sql"),
    drop("0002/lk_end_turn.sql"),
]


def upgrade() -> None:
    apply(changes)


def downgrade() -> None:
    undo(changes)
