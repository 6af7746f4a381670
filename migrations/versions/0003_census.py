"""Add the Census view"""

from lifekit.deploy import apply, create, undo

revision = "0003"
down_revision = "0002"

changes = [
    create("0003/Census.sql"),
]


def upgrade() -> None:
    apply(changes)


def downgrade() -> None:
    undo(changes)
