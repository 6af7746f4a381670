"""Create the board and the literal NextGen"""

from lifekit.deploy import apply, create, undo

revision = "0001"
down_revision = None

changes = [
    create("0001/lk_deployed.sql"),
    create("0001/cells.sql"),
    create("0001/dxdy.sql"),
    create("0001/LastGen.sql"),
    create("0001/NextGen.sql"),
]


def upgrade() -> None:
    apply(changes)


def downgrade() -> None:
    undo(changes)
