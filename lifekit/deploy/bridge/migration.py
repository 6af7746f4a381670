"""Let Alembic take the moves of a run, on a server or into a script."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import wraps
from typing import Any

from alembic import context
from alembic.runtime.migration import MigrationContext, MigrationStep, RevisionStep
from sqlalchemy import Connection, event

from lifekit import signals
from lifekit.deploy.bridge import alembic_internals
from lifekit.deploy.bridge.connecting import explained
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sessions import interruptible, take_deploy_lock
from lifekit.deploy.execution.live import LiveRun
from lifekit.deploy.execution.run import Run
from lifekit.deploy.execution.script import ScriptRun
from lifekit.deploy.planning.observed import ObservedState, Purpose
from lifekit.deploy.planning.script_state import ScriptState
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import Route
from lifekit.deploy.sending.connections import Connections
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError
from lifekit.sql.lexer import quote

log = logging.getLogger("lifekit.deploy")


def moves(migration: MigrationContext) -> bool:
    """Whether the command is an upgrade, a downgrade or a stamp."""
    return "destination_rev" in migration.opts


def version_table(migration: MigrationContext) -> str:
    """The quoted name of Alembic's version table."""
    names = (migration.version_table_schema, migration.version_table)
    return ".".join(quote(name) for name in names if name)


def unfinished(catalog: Catalog, project: Project) -> tuple[str, str] | None:
    with suppress(AccessDeniedError):
        return project.log.unfinished(catalog)
    return None


def migrate(
    migration: MigrationContext,
    catalog: Catalog,
    history: RevisionHistory,
    settings: Settings,
    run_migrations: Callable[[], None],
) -> None:
    project, connection = history.project, migration.connection
    assert connection
    take_deploy_lock(catalog.session, settings)
    project.label(settings).check(catalog)
    heads = () if migration.purge else catalog.revisions()
    steps = migration.opts["fn"](heads, migration)
    route = Route.of(history.under(settings), heads, steps, unfinished(catalog, project))
    with signals.as_interrupts(), Connections(catalog, project, settings) as connections:
        run = LiveRun(ObservedState(route, connections, Purpose.START), connection)
        watching = interruptible(connection) if route.moves else nullcontext()
        with run.going(), explained(settings), watching, _noting_statements(connection, run):
            _hand_over(migration, run, run_migrations)
    context.config.attributes["lifekit_reached"] = catalog.database, catalog.revisions()


def write_script(
    migration: MigrationContext,
    write: Callable[[str], None],
    history: RevisionHistory,
    settings: Settings,
    run_migrations: Callable[[], None],
) -> None:
    heads = migration.get_current_heads()
    route = Route.of(history.under(settings), heads, migration.opts["fn"](heads, migration))
    run = ScriptRun(ScriptState(route, settings, version_table(migration)), write)
    with run.going():
        _hand_over(migration, run, run_migrations)


def _hand_over(migration: MigrationContext, run: Run, run_migrations: Callable[[], None]) -> None:
    def steps(*_: object) -> Iterator[MigrationStep]:
        for move in run.moves():
            if isinstance(step := move.alembic, RevisionStep):
                step.migration_fn = _within(run, step.migration_fn)
            if step:
                yield step
            else:
                log.info("Taking back the half-done change of revision %s", move.revision)
                run.carry_out(move.changes)

    migration.opts["lifekit_run"] = run
    alembic_internals.take_steps_from(migration, steps)
    run_migrations()


def _within(run: Run, code: Callable[..., None]) -> Callable[..., None]:
    @wraps(code)
    def take(**arguments: Any) -> None:
        run.take(code, arguments)

    return take


@contextmanager
def _noting_statements(connection: Connection, run: LiveRun) -> Iterator[None]:
    def note(
        _connection: object, _cursor: object, sql: str, values: Any, _context: object, is_many: bool
    ) -> tuple[str, Any]:
        due = run.admit(sql, values)
        return ("DO 0", [()] if is_many else ()) if due is None else (due, values)

    event.listen(connection, "before_cursor_execute", note, retval=True)
    try:
        yield
    finally:
        event.remove(connection, "before_cursor_execute", note)


def current_history(project: Project) -> RevisionHistory:
    """The project's history, for use within an env.py."""
    shared: RevisionHistory | None = context.config.attributes.get("lifekit_history")
    return shared or RevisionHistory(context.script, project)
