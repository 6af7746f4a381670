"""The SQL that a revision sends through Alembic's op, as far as it renders with no server."""

import io
from contextlib import redirect_stdout
from types import SimpleNamespace

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext, RevisionStep
from sqlalchemy import Engine, event

from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.own_code import as_sent_by
from lifekit.errors import DeployError
from lifekit.sql.statement import Statement

_REACHES_A_SERVER = ("do_connect", "before_cursor_execute")


def own_statements(step: RevisionStep, history: RevisionHistory) -> tuple[list[Statement], bool]:
    """And whether that is all. It runs the revision's code, as `alembic upgrade --sql` does."""
    rendered: list[Statement] = []
    idle = SimpleNamespace(history=history, carry_out=lambda _: None)
    options = {"as_sql": True, "literal_binds": True, "lifekit_run": idle}
    migration = MigrationContext.configure(dialect_name="mysql", opts=options)
    vars(migration.impl)["static_output"] = lambda sql: rendered.append(
        as_sent_by(step.migration_fn, sql.removesuffix(";"))
    )

    def refuse(*_: object) -> None:
        raise DeployError("A preview reaches no server.")

    for name in _REACHES_A_SERVER:
        event.listen(Engine, name, refuse)
    try:
        with Operations.context(migration), redirect_stdout(io.StringIO()):
            step.migration_fn()
    except Exception:  # a revision is Python, and one that needs answers may raise anything
        return rendered, False
    finally:
        for name in _REACHES_A_SERVER:
            event.remove(Engine, name, refuse)
    return rendered, True
