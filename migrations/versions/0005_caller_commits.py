"""Let a caller of Advance read its result before committing"""

from lifekit.deploy import apply, replace, undo

revision = "0005"
down_revision = "0004"

changes = [
    replace("0004/Advance.sql", "0005/Advance.sql"),
]


def upgrade() -> None:
    apply(changes)


def downgrade() -> None:
    undo(changes)
