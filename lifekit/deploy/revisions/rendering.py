"""The SQL that a revision sends through Alembic's op, as far as it renders with no server."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from types import SimpleNamespace
from typing import NamedTuple

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext, RevisionStep
from sqlalchemy import Engine, event

from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.own_code import as_sent_by
from lifekit.errors import DeployError
from lifekit.sql.statement import Statement

_REACHES_A_SERVER = ("do_connect", "before_cursor_execute")


class Piece(NamedTuple):
    """A stretch of a revision's function, up to a call that deploys objects."""

    statements: list[Statement]
    is_all: bool = True  # False for the last piece, if the code failed for want of a server
    deploys: Sequence[Change] = ()


def render(step: RevisionStep, history: RevisionHistory) -> list[Piece]:
    """Run the revision's function as `alembic upgrade --sql` does, and collect what it sends."""
    pieces = [Piece([])]

    def write(text: str) -> None:
        pieces[-1].statements.append(as_sent_by(step.migration_fn, text.removesuffix(";\n\n")))

    def carry_out(changes: Sequence[Change]) -> None:
        pieces[-1:] = pieces[-1]._replace(deploys=changes), Piece([])

    options = {
        "as_sql": True,
        "literal_binds": True,
        "output_buffer": SimpleNamespace(write=write, flush=lambda: None),
        "lifekit_run": SimpleNamespace(history=history, carry_out=carry_out),
    }
    migration = MigrationContext.configure(dialect_name="mysql", opts=options)

    def refuse(*_: object) -> None:
        raise DeployError("A preview reaches no server.")

    for name in _REACHES_A_SERVER:
        event.listen(Engine, name, refuse)
    try:
        with Operations.context(migration), redirect_stdout(io.StringIO()):
            step.migration_fn()
    except Exception:  # a revision is Python, and one that needs answers may raise anything
        pieces[-1] = pieces[-1]._replace(is_all=False)
    finally:
        for name in _REACHES_A_SERVER:
            event.remove(Engine, name, refuse)
    return pieces
