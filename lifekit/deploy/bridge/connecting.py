"""Reach a project's database."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlalchemy.exc import DBAPIError

from lifekit import signals
from lifekit.db import target
from lifekit.db.connection import Database
from lifekit.db.diagnosis import diagnose_plainly, error_number
from lifekit.deploy.database import blockers
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sessions import pin
from lifekit.deploy.planning import fitness
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError, BusyError, DeployError, LifekitError
from lifekit.sql.lexer import quote

_MAY_BE_MISSING = (1044, 1049)  # an account with no right to a database is not told if it exists


@contextmanager
def open_catalog(
    settings: Settings, project: Project, *, creates: bool = False
) -> Iterator[Catalog]:
    with Database(settings.url, diagnoser=diagnose_plainly) as database, ExitStack() as stack:
        try:
            session = stack.enter_context(database.session())
        except LifekitError as error:
            if not (creates and error_number(error) in _MAY_BE_MISSING):
                raise
            create_database(settings, project)
            session = stack.enter_context(database.session())
        stack.enter_context(explained(settings))
        pin(session, settings)
        catalog = Catalog(session, deputy=project.deputy)
        catalog.version_table = quote(project.version_table_in(catalog))
        yield catalog


@contextmanager
def explained(settings: Settings) -> Iterator[None]:
    """Turn the driver's errors within the block into lifekit's."""
    try:
        yield
    except (DBAPIError, LifekitError) as error:  # Alembic's own statements raise the former
        if interruption := signals.interruption_behind(error):
            raise interruption from None  # a clean-up failed on the connection that Ctrl-C ended
        failure = error if isinstance(error, LifekitError) else diagnose_plainly(error)
        if isinstance(failure, BusyError) and (error.__cause__ or failure is not error):
            raise BusyError(blockers.gave_up(settings.lock_timeout)) from error
        raise failure from error.__cause__


def create_database(settings: Settings, project: Project) -> None:
    server = Database(settings.url, whole_server=True, diagnoser=diagnose_plainly)
    with server, server.session() as session:
        name = target.database_name(server.url)
        if session.rows("SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = %s", name):
            return
        catalog = Catalog(session)
        catalog.database = name
        fitness.check_server(catalog, project)
        fitness.check_privileges(catalog, project.needs_always)
        text = (
            f"COLLATE {quote(project.collation)}" if project.collation else "CHARACTER SET utf8mb4"
        )
        try:
            session.run(f"CREATE DATABASE IF NOT EXISTS {quote(name)} {text}")
        except AccessDeniedError as error:
            raise DeployError(
                f"This account may not create the database. An administrator runs: "
                f"CREATE DATABASE {quote(name)};"
            ) from error
