"""Import this in an Alembic project's env.py, and its commands handle routines too.

It wraps `context.run_migrations`, and does nothing for a project that has no [tool.lifekit].
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from alembic import context
from alembic.operations import MigrationScript
from alembic.runtime.migration import MigrationContext
from sqlalchemy import URL, Connection, MetaData

from lifekit import signals
from lifekit.db import connect_options
from lifekit.db.connection import Database
from lifekit.deploy.bridge import autogenerate as _renderers  # noqa: F401
from lifekit.deploy.bridge import migration, operations
from lifekit.deploy.bridge.connecting import explained, open_catalog
from lifekit.deploy.bridge.frameworks import PLACEHOLDER_HOST
from lifekit.deploy.bridge.operations import DEPLOY, RETIRE, RETIRED_FIRST, RoutinesOp
from lifekit.deploy.bridge.reporting import as_alembic_errors, show_progress
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sessions import another_session, patient
from lifekit.deploy.project import Project, find
from lifekit.deploy.revisions import freezing
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from lifekit.sql.lexer import for_client

_run_migrations = context.run_migrations


def run_migrations(**arguments: Any) -> None:
    with as_alembic_errors():
        project = _joined_project()
        if project and (_settings().url or operations.is_mysql(context.get_context().dialect.name)):
            show_progress()
            run = _write_script if context.is_offline_mode() else _migrate
            history = migration.current_history(project)
            run(history, _settings(), partial(_run_migrations, **arguments))
            return
    _run_migrations(**arguments)


context.run_migrations = run_migrations


def _joined_project() -> Project | None:
    given: Project | None = context.config.attributes.get("lifekit_project")
    if given:
        return given if given.alembic else None
    scripts = Path(context.script.dir).resolve()
    projects = map(find, (scripts, Path(context.config.config_file_name or "alembic.ini")))
    return next(
        (p for p in projects if p and p.alembic and p.migrations.resolve() == scripts), None
    )


def _settings() -> Settings:
    """lifekit's settings among the -x arguments. The rest, and the URL, are the project's own."""
    given = context.get_x_argument(as_dictionary=True)
    ours = {
        k: v for k, v in given.items() if k.replace("-", "_") in Settings.names() and k != "url"
    }
    settings: Settings | None = context.config.attributes.get("settings")
    return settings or Settings.from_x_arguments(ours)


def _migrate(history: RevisionHistory, settings: Settings, run: Callable[[], None]) -> None:
    with _catalog(history.project, history.project.aimed(settings)) as catalog:
        current = context.get_context()
        catalog.version_table = migration.version_table(current)
        if work := context.config.attributes.get("lifekit_work"):
            work(catalog)
        elif migration.moves(current):
            migration.migrate(current, catalog, history, settings, run)
        else:
            _compare_routines_too(current, history)
            run()


@contextmanager
def _catalog(project: Project, settings: Settings) -> Iterator[Catalog]:
    """A catalog on a connection of its own, so that the project's keeps its session settings."""
    with ExitStack() as stack:
        connection = context.get_bind()
        is_async = connection.dialect.is_async
        if is_async:
            stack.enter_context(signals.past_the_event_loop())
        # lifekit's URL wins over the one that env.py has used.
        if settings.url and not (is_async and connection.engine.url.host == PLACEHOLDER_HOST):
            theirs = stack.enter_context(open_catalog(settings, project)).session
            theirs.run("SET SESSION sql_mode = DEFAULT")
            connection = theirs.connection
            context.configure(connection=connection, **dict(context.get_context().opts))
        stack.enter_context(explained(settings))
        stack.enter_context(patient(connection))
        database = connection.exec_driver_sql("SELECT DATABASE()").scalar()
        if not database:
            raise DeployError("The connection of env.py has no database. Name one in its URL.")
        engine = connection.engine
        if connection.dialect.is_async:  # lifekit's work needs threads
            engine = stack.enter_context(Database(settings.url or _plain_url(connection))).engine
        session = stack.enter_context(another_session(engine, settings, database))
        yield Catalog(session, deputy=project.deputy)


def _plain_url(connection: Connection) -> URL:
    """An async connection's URL, for lifekit's driver, and with TLS if that has it."""
    url = connection.engine.url
    ours = {name: value for name, value in url.query.items() if name in connect_options.TYPES}
    has_tls = connection.exec_driver_sql("SHOW STATUS LIKE 'Ssl_cipher'").one()[1]
    if has_tls and not any(name.startswith("ssl") for name in ours):
        ours["ssl_mode"] = "REQUIRED"
    return url.set(query=ours)


def _write_script(history: RevisionHistory, settings: Settings, run: Callable[[], None]) -> None:
    current = context.get_context()

    def write(statement: str) -> None:
        current.impl.static_output(for_client(statement))

    if migration.moves(current):
        migration.write_script(current, write, history, settings, run)
    else:
        run()


def _compare_routines_too(current: MigrationContext, history: RevisionHistory) -> None:
    options, project = current.opts, history.project
    their_filter, their_hook = options["include_name"], options["process_revision_directives"]
    has_tables = options["target_metadata"] is not None

    def include_name(name: str | None, kind: str, parents: Any) -> bool:
        if kind == "table" and (not has_tables or name in project.bookkeeping):
            return False
        return not their_filter or bool(their_filter(name, kind, parents))

    def process(migration_context: Any, revision: Any, scripts: list[MigrationScript]) -> None:
        command = options.get("revision_context")
        if command and command.command_args["autogenerate"]:
            _add_operations(scripts[0], history)
        if their_hook:
            their_hook(migration_context, revision, scripts)

    options |= {"include_name": include_name, "process_revision_directives": process}
    if not has_tables:
        options["target_metadata"] = MetaData()


def _add_operations(script: MigrationScript, history: RevisionHistory) -> None:
    """Add lifekit's calls to an autogenerated revision, in both directions.

    Views and triggers that go are dropped first, then the tables change, then the routines.
    """
    if not (found := freezing.pending(history, history.project.procedures)):
        return

    @cache  # only rendering calls it, so `alembic check` writes nothing
    def revision() -> str:
        assert script.rev_id
        changes = freezing.freeze(history, found, script.rev_id)
        operations.write_manifest(history, script.rev_id, changes)
        return script.rev_id

    bulky = [item for item in found if item.definition.kind in RETIRED_FIRST]
    up, down = script.upgrade_ops_list[-1].ops, script.downgrade_ops_list[-1].ops
    for steps, undo, goes in (
        (up, False, any(not item.file for item in bulky)),
        (down, True, any(not item.frozen_path for item in bulky)),
    ):
        if steps and goes:
            steps.insert(0, RoutinesOp(RETIRE, undo, revision))
        steps.append(RoutinesOp(DEPLOY, undo, revision))
    up.extend(found)  # for `alembic check` to name
