"""Sessions that are fit to deploy from."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from mysql.connector.constants import ClientFlag
from sqlalchemy import Connection, Engine, event

from lifekit.db.connection import Database, Row, Session
from lifekit.db.diagnosis import diagnose_plainly
from lifekit.deploy.database import statements
from lifekit.deploy.settings import Settings
from lifekit.errors import BusyError
from lifekit.sql.lexer import quote

log = logging.getLogger("lifekit.deploy")
_SHOW_GENERATED_KEYS = "show_gipk_in_create_table_and_information_schema"
# One connection idles while another works, and the deploy lock would end with it.
LONGEST_IDLE = 2_147_483  # seconds, and the most that Windows allows


def pin(session: Session, settings: Settings) -> None:
    # The driver has to encode statements as the server is about to be told.
    driver = session.driver
    (getattr(driver, "set_character_set", None) or driver.set_charset_collation)("utf8mb4")
    for statement in statements.pin_session(settings.lock_timeout):
        session.run(statement)
    shows_keys = f"/*!80030 , {_SHOW_GENERATED_KEYS} = ON */"
    session.run(f"SET SESSION wait_timeout = {LONGEST_IDLE} {shows_keys}")


def stay_connected(session: Session) -> None:
    session.run(f"SET SESSION wait_timeout = {LONGEST_IDLE}")


@contextmanager
def another_session(engine: Engine, settings: Settings, database: str) -> Iterator[Session]:
    """A new pinned session, which never goes back to the pool: that may be the project's."""
    with ExitStack() as stack:
        with _asking_for_packets(engine):
            session = stack.enter_context(Database(engine, diagnoser=diagnose_plainly).session())
        session.connection.detach()
        pin(session, settings)
        session.run(f"SET SESSION sql_select_limit = {2**64 - 1}, completion_type = 'NO_CHAIN'")
        session.run(f"USE {quote(database)}")
        try:
            yield session
        except BaseException:
            session.kill()  # SQLAlchemy only forgets a detached one, which would keep its locks
            raise


@contextmanager
def _asking_for_packets(engine: Engine) -> Iterator[None]:
    """Have PyMySQL allow several statements at once on connections made in the block."""
    usual: list[tuple[dict[str, Any], int]] = []

    def ask(_dialect: object, _record: object, _args: object, given: dict[str, Any]) -> None:
        if engine.dialect.driver == "pymysql":
            usual.append((given, given.get("client_flag", 0)))
            given["client_flag"] = usual[-1][1] | ClientFlag.MULTI_STATEMENTS

    event.listen(engine, "do_connect", ask)
    try:
        yield
    finally:
        event.remove(engine, "do_connect", ask)
        for given, flags in usual:
            given["client_flag"] = flags


@contextmanager
def patient(connection: Connection) -> Iterator[None]:
    """Keep the server from closing a project's own connection while lifekit works on another."""
    before = connection.exec_driver_sql("SELECT @@SESSION.wait_timeout").scalar()
    connection.exec_driver_sql(f"SET SESSION wait_timeout = {LONGEST_IDLE}")
    yield
    connection.exec_driver_sql(f"SET SESSION wait_timeout = {before:d}")


@contextmanager
def interruptible(connection: Connection) -> Iterator[None]:
    """Let Ctrl-C cancel what a revision sends through Alembic, on any driver that blocks."""
    if connection.dialect.is_async:
        yield
        return
    session = Session(connection, diagnose_plainly)

    def execute(cursor: Any, statement: str, parameters: Any, context: Any) -> bool:
        if context is None or context.root_connection is not connection:
            return False
        session.interruptibly(lambda: cursor.execute(statement, parameters))
        return True

    event.listen(connection.engine, "do_execute", execute)
    try:
        yield
    finally:
        event.remove(connection.engine, "do_execute", execute)


def take_deploy_lock(session: Session, settings: Settings) -> None:
    """Take the deploy lock. The server releases it when the connection ends, however it ends."""
    wait_for_lock(session.rows, statements.DEPLOY_LOCK, "Another deployer", settings)


def wait_for_lock(
    ask: Callable[[str], list[Row]], lock: str, holder: str, settings: Settings
) -> None:
    def takes(seconds: int) -> bool:
        return bool(int(ask(f"SELECT GET_LOCK({lock}, {seconds:d}) LIMIT 1")[0][0] or 0))

    if takes(0) or takes(1):  # a closed connection lets go soon
        return
    log.info("Waiting up to %d s for %s", settings.queue_timeout, holder.lower())
    # A second at a time, because the C driver does not see Ctrl-C while it waits.
    if not any(takes(1) for _ in range(settings.queue_timeout - 1)):
        number = ask(f"SELECT IS_USED_LOCK({lock}) LIMIT 1")[0][0]
        raise BusyError(
            f"{holder} (connection {number} in SHOW PROCESSLIST) was still at work after "
            f"{settings.queue_timeout} s. Nothing was changed. Run this again, or wait longer with "
            "--queue-timeout (alembic: -x queue_timeout=SECONDS)."
        )


def spare_connections(session: Session) -> int:
    """How many connections lifekit may have at once. Half of the free ones stay for others."""
    most, own = session.rows("SELECT @@max_connections, @@SESSION.max_user_connections")[0]
    used = int(session.rows("SHOW GLOBAL STATUS LIKE 'Threads_connected'")[0][1])
    return int(min(own if own > 0 else most, (most - used) // 2))
