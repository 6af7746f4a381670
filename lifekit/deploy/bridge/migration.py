"""Let Alembic take the moves of a run, on a server or into a script."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial, wraps
from typing import Any

from alembic import context
from alembic.runtime.migration import MigrationContext, MigrationStep, RevisionStep
from sqlalchemy import Connection, event

from lifekit import signals
from lifekit.deploy.bridge.connecting import explained
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sessions import interruptible, wait_for_turn
from lifekit.deploy.execution.online import executor_for
from lifekit.deploy.execution.run import Run
from lifekit.deploy.execution.script import ScriptExecutor
from lifekit.deploy.planning.observed import ObservedState, Purpose
from lifekit.deploy.planning.state import State
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import Move, Route
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError
from lifekit.sql.lexer import quote

log = logging.getLogger("lifekit.deploy")


def moves(migration: MigrationContext) -> bool:
    """Whether the command is an upgrade, a downgrade or a stamp."""
    return "destination_rev" in migration.opts


def version_table(migration: MigrationContext) -> str:
    """Quoted."""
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
    wait_for_turn(catalog.session, settings)
    project.label(settings).check(catalog)
    heads = () if migration.purge else catalog.revisions()
    steps = migration.opts["fn"](heads, migration)
    route = Route.of(history.under(settings), heads, steps, unfinished(catalog, project))
    observe = partial(ObservedState, settings=settings, catalog=catalog)
    executor = executor_for(catalog, project, settings, connection)
    with signals.as_interrupts(), closing(executor):
        run = Run(observe(route, purpose=Purpose.START), executor, observe)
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
    assume = partial(State, settings=settings)
    executor = ScriptExecutor(write, history.project, settings, version_table(migration))
    run = Run(assume(route), executor, assume)
    with run.going():
        _hand_over(migration, run, run_migrations)


def _hand_over(migration: MigrationContext, run: Run, run_migrations: Callable[[], None]) -> None:
    def steps(*_: object) -> Iterator[MigrationStep]:
        for move in run.moves():
            if isinstance(step := move.alembic, RevisionStep):
                step.migration_fn = _within(run, move, step.migration_fn)
            if step:
                yield step
            else:
                log.info("Taking back the half-done change of revision %s", move.revision)
                run.carry_out(move.changes)

    migration.opts["lifekit_run"] = run
    # Alembic has no hook before a step, but asks this for one step at a time.
    migration._migrations_fn = steps  # type: ignore[assignment]
    run_migrations()


def _within(run: Run, move: Move, code: Callable[..., None]) -> Callable[..., None]:
    @wraps(code)
    def take(**arguments: Any) -> None:
        run.take(move, code, arguments)

    return take


@contextmanager
def _noting_statements(connection: Connection, run: Run) -> Iterator[None]:
    def note(
        _connection: object, _cursor: object, sql: str, values: Any, _context: object, is_many: bool
    ) -> tuple[str, Any]:
        due = run.note_statement(sql, values)
        return ("DO 0", [()] if is_many else ()) if due is None else (due, values)

    event.listen(connection, "before_cursor_execute", note, retval=True)
    try:
        yield
    finally:
        event.remove(connection, "before_cursor_execute", note)


def current_history(project: Project) -> RevisionHistory:
    """Within an env.py."""
    shared: RevisionHistory | None = context.config.attributes.get("lifekit_history")
    return shared or RevisionHistory(context.script, project)
