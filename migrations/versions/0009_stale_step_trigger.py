"""Refuse a NextGen whose board has moved in any way

The trigger has a revision to itself, so that a script can stop before it where it is forbidden.
"""

from lifekit.deploy import apply, create, undo

revision = "0009"
down_revision = "0008"

changes = [
    create("0009/lk_check_step.sql"),
    create("0009/lk_refuse_stale_step.sql"),
]


def upgrade() -> None:
    apply(changes)


def downgrade() -> None:
    undo(changes)
