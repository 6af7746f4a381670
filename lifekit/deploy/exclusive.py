"""A connection to deploy from, which one deployer holds at a time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError

from lifekit.connection import Database, Session, quote
from lifekit.deploy import blockers, statements
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Frozen
from lifekit.deploy.deployer import Deployer
from lifekit.deploy.project import Project, built_in
from lifekit.deploy.sessions import pin
from lifekit.deploy.settings import Settings
from lifekit.deploy.workers import execute as execute
from lifekit.diagnosis import diagnose_plainly
from lifekit.errors import BusyError, LifekitError

log = logging.getLogger("lifekit.deploy")


@contextmanager
def open_catalog(settings: Settings, project: Project | None = None) -> Iterator[Catalog]:
    database = Database(settings.url, diagnoser=diagnose_plainly)
    with database, database.session() as session, explained(settings):
        pin(session, settings)
        catalog = Catalog(session)
        catalog.version_table = quote((project or built_in()).version_table_in(catalog))
        yield catalog


@contextmanager
def explained(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, LifekitError) as error:  # Alembic's own statements raise the former
        failure = error if isinstance(error, LifekitError) else diagnose_plainly(error)
        if isinstance(failure, BusyError) and (error.__cause__ or failure is not error):
            raise BusyError(blockers.gave_up(settings.lock_timeout)) from error
        raise failure from error.__cause__


def wait_for_turn(session: Session, settings: Settings) -> None:
    """Take the deploy lock. The server releases it when the connection ends, however it ends."""
    take = f"SELECT GET_LOCK({statements.DEPLOY_LOCK}, %s)"
    if session.value(take, 0):
        return
    log.info("Waiting up to %d s for another deployer", settings.queue_timeout)
    # A second at a time, because the C driver does not see Ctrl-C while it waits.
    if not any(session.value(take, 1) for _ in range(settings.queue_timeout)):
        holder = session.value(f"SELECT IS_USED_LOCK({statements.DEPLOY_LOCK})")
        raise BusyError(
            f"Another deployer (connection {holder} in SHOW PROCESSLIST) was still at work after "
            f"{settings.queue_timeout} s. Nothing was changed. Run this again, or wait longer with "
            "--queue-timeout (alembic: -x queue_timeout=SECONDS)."
        )


def live_deployer(catalog: Catalog, frozen: Frozen, settings: Settings) -> Deployer:
    return Deployer(lambda sql: execute(catalog.session, sql), frozen, settings, catalog)
