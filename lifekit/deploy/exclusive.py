"""A session that is fit to deploy from, and that one deployer holds at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from mysql.connector import Error as DriverError
from sqlalchemy.exc import DBAPIError

from lifekit.connection import Database, Session
from lifekit.deploy import statements
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Frozen
from lifekit.deploy.deployer import Deployer, log
from lifekit.deploy.settings import Settings
from lifekit.diagnosis import diagnose
from lifekit.errors import BusyError, LifekitError

_SHOW_GENERATED_KEYS = "show_gipk_in_create_table_and_information_schema"


@contextmanager
def open_catalog(settings: Settings) -> Iterator[Catalog]:
    """Connect with the pinned session settings, on which reading the catalog relies too."""
    with Database(settings.url) as database, database.session() as session:
        for statement in statements.pin_session(settings.lock_timeout):
            session.run(statement)
        catalog = Catalog(session)
        if catalog.variable(_SHOW_GENERATED_KEYS) == "OFF":
            session.run(f"SET SESSION {_SHOW_GENERATED_KEYS} = ON")
        try:
            yield catalog
        except (DBAPIError, LifekitError) as error:  # Alembic's own statements raise the former
            failure = error if isinstance(error, LifekitError) else diagnose(error)
            if isinstance(failure, BusyError) and (error.__cause__ or failure is not error):
                raise BusyError(_blocked(settings)) from error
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
    return Deployer(partial(execute, catalog.session), frozen, settings, catalog)


def execute(session: Session, statement: str) -> None:
    """Send one statement, byte for byte."""
    if "delimiter" not in statement.lower():
        session.run(statement)
        return
    # The driver's cursor takes any text with that word for a script, and strips its comments.
    driver_connection = session.connection.connection.driver_connection
    assert driver_connection
    try:
        driver_connection.cmd_query(statement.encode())
    except DriverError as error:
        raise diagnose(error) from error


def _blocked(settings: Settings) -> str:
    return (
        f"Gave up after waiting {settings.lock_timeout} s for a lock. Look for an open transaction "
        "or a long CALL:\n"
        "  SELECT trx_mysql_thread_id, trx_started, trx_query FROM information_schema.INNODB_TRX;\n"
        "End it and run this again: it resumes. Or wait longer, blocking other clients meanwhile, "
        "with --lock-timeout (alembic: -x lock_timeout=SECONDS)."
    )
