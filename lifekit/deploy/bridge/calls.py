"""What a revision's upgrade() and downgrade() call."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from alembic import op

from lifekit.deploy.revisions.changes import Change, reverse
from lifekit.errors import DeployError

if TYPE_CHECKING:
    from lifekit.deploy.execution.run import Run


def apply(changes: Sequence[Change]) -> None:
    """The body of a revision's upgrade()."""
    current().carry_out(changes)


def undo(changes: Sequence[Change]) -> None:
    """The body of a revision's downgrade()."""
    current().carry_out(reverse(changes))


def current() -> "Run":
    run: Run | None = op.get_context().opts.get("lifekit_run")
    if run is None:
        raise DeployError(
            "This revision deploys routines, and its env.py has not joined lifekit. Run "
            "`lifekit init` beside the Alembic configuration, and ship pyproject.toml with it."
        )
    return run
