"""Connections that raise lifekit's errors and leave nothing running when they are abandoned."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar, cast

from mysql.connector import Error as DriverError
from mysql.connector.abstracts import MySQLConnectionAbstract
from mysql.connector.conversion import MySQLConverter
from sqlalchemy import URL, Connection, CursorResult, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from lifekit.db import driver, target
from lifekit.db.cursors import each_result, without_ping
from lifekit.db.diagnosis import (
    TOO_MANY_CONNECTIONS,
    Diagnoser,
    diagnose,
    diagnose_login,
    error_number,
    is_client_timeout,
)
from lifekit.errors import ConnectionLostError, InvalidInputError, LifekitError
from lifekit.sql.lexer import quote

Target: TypeAlias = str | URL | Engine | None
Row: TypeAlias = tuple[Any, ...]
_Connected = TypeVar("_Connected")

# lifekit's own connections use this, whatever the server's default is. Routines inherit it.
SQL_MODE = (
    "STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,"
    "NO_ENGINE_SUBSTITUTION"
)
# An explicit LIMIT overrides sql_select_limit and, with a WHERE, satisfies sql_safe_updates.
NO_LIMIT = f"LIMIT {2**63 - 1}"
_ID = "lifekit_connection_id"
_TO_PYTHON = MySQLConverter("utf8mb4").row_to_python


class Session:
    """One connection. Values are bound to `%s`; with no values, the text is sent untouched."""

    def __init__(self, connection: Connection, diagnoser: Diagnoser = diagnose) -> None:
        self.connection = connection
        self.diagnose = diagnoser
        self.driver = cast(Any, connection.connection.driver_connection)
        if _ID not in connection.info:
            # A proxy's greeting holds an id of its own, and it may answer the plain question too.
            connection.info[_ID] = int(self.probe("SELECT 0 + CONNECTION_ID() LIMIT 1")[0][0])
        self.id: int = connection.info[_ID]
        self._is_killed = False
        self._worker = ThreadPoolExecutor(1)  # its thread starts with the first call

    def run(self, sql: str, *values: object) -> int:
        """Execute a statement, and return the number of rows that it affected."""
        with self._diagnosed():
            return self._execute(sql, values).rowcount

    def rows(self, sql: str, *values: object) -> list[Row]:
        with self._diagnosed():
            return [tuple(row) for row in self._execute(sql, values)]

    def probe(self, sql: str) -> list[Row]:
        """`rows` in half the time, past SQLAlchemy, for what is asked thousands of times."""
        first, *_ = self.answers(sql)
        return first

    def probe_each(self, queries: Sequence[str]) -> Iterator[list[Row]]:
        """In one round trip, on a driver that can. The first error ends it."""
        script = ";".join(queries)
        takes_scripts = hasattr(self.driver, "cmd_query") and "delimiter" not in script.lower()
        return self.answers(script) if takes_scripts else map(self.probe, queries)

    def answers(self, script: str | bytes) -> Iterator[list[Row]]:
        # The C driver would replace the bytes of a stored text that are not UTF-8.
        is_raw = isinstance(self.driver, MySQLConnectionAbstract)
        with self._cursor(**{"raw": True} if is_raw else {}) as cursor:
            cursor.execute(script)
            for rows in each_result(cursor):
                yield [_TO_PYTHON(row, cursor.description) for row in rows] if is_raw else rows

    def send_bytes(self, statement: bytes) -> None:
        """With no cursor, for a statement that gives no rows. Only mysql-connector can."""
        with self.past_sqlalchemy():
            self.driver.cmd_query(statement)

    def drain(self, statement: bytes) -> None:
        """Execute a statement, and pass over whatever it returns."""
        with self._cursor(**{"raw": True} if hasattr(self.driver, "cmd_query") else {}) as cursor:
            cursor.execute(statement)
            deque(each_result(cursor), maxlen=0)

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def call(self, sql: str, *values: object) -> None:
        """Execute a statement that may take long, so that Ctrl-C stops it on the server too."""
        if isinstance(self.driver, driver.MySQLConnection):  # which a signal does reach
            self.run(sql, *values)
        else:
            self.waiting_for(partial(self.run, sql, *values))

    def run_each(self, sql: str, values: Iterable[object]) -> int:
        """Execute with each value, preparing the next while the server works. Sums the rows."""
        rows, running = 0, None
        try:
            for value in values:
                rows += running.result() if running else 0
                running = self._worker.submit(self.run, sql, value)
            return rows + (running.result() if running else 0)
        except KeyboardInterrupt:
            self.kill()
            raise
        finally:
            wait([running] if running else [])

    def results(self, sql: str, *values: object) -> list[Row]:
        """`call` for a procedure that returns rows, after which the server sends a status too."""
        rows: list[Row] = []

        def fetch() -> None:
            with self._cursor() as cursor:
                cursor.execute(sql, values)
                first, *_ = each_result(cursor)
                rows.extend(first)

        self.waiting_for(fetch)
        return rows

    def waiting_for(self, work: Callable[[], object]) -> None:
        """A C driver does not return to Python for a signal, so another thread does the work."""
        try:
            self._worker.submit(work).result()
        except Exception:
            raise
        except BaseException:
            self.kill()
            self._worker.shutdown()
            self._worker = ThreadPoolExecutor(1)
            raise

    @contextmanager
    def transaction(self, isolation: str = "REPEATABLE READ") -> Iterator[None]:
        """A fresh transaction, whatever the connection's autocommit and isolation settings."""
        self.run(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
        self.run("START TRANSACTION")
        with self._ending_transaction():
            yield

    @contextmanager
    def routine_transaction(self, variables: Mapping[str, object]) -> Iterator[None]:
        """For a routine that opens its own transaction, and leaves the last one for us to end."""
        settings = {"@@SESSION.autocommit": 1, **variables}
        before = self.rows(f"SELECT {', '.join(settings)} LIMIT 1")[0]
        assignments = "SET " + ", ".join(f"{name} = %s" for name in settings)
        self.run(assignments, *settings.values())
        with self._ending_transaction():
            yield
        self.run(assignments, *before)  # after a failure the whole connection is discarded

    @contextmanager
    def _ending_transaction(self) -> Iterator[None]:
        try:
            yield
        except LifekitError:
            # KILL QUERY skips a routine's own handlers, so the client always rolls back.
            with suppress(Exception):
                self.connection.rollback()
            raise
        try:
            self.connection.commit()
        except AssertionError as error:  # SQLAlchemy's answer to Ctrl-C at just this moment
            raise error.__context__ or error from None
        except Exception as error:  # here the C driver raises a private class, not a DBAPI one
            raise self.diagnose(error) from error

    def close(self) -> None:
        self._worker.shutdown(wait=False)
        self.connection.close()

    def kill(self) -> None:
        """End this connection from another, and with it whatever it is doing."""
        if not self._is_killed:
            with suppress(SQLAlchemyError, LifekitError), self.connection.engine.connect() as other:
                other.exec_driver_sql(f"KILL {self.id:d}")
            self._is_killed = True

    @contextmanager
    def _cursor(self, **options: bool) -> Iterator[Any]:
        """The driver's own."""
        with self.past_sqlalchemy():
            with without_ping(self.driver):
                cursor = self.connection.connection.cursor(**options)
            with closing(cursor):
                yield cursor

    @contextmanager
    def past_sqlalchemy(self) -> Iterator[None]:
        failure = self._live_connection().dialect.loaded_dbapi.Error
        try:
            yield
        except failure as error:
            raise self.diagnose(error) from error

    def _live_connection(self) -> Connection:
        if self.connection.invalidated:
            raise ConnectionLostError("The connection was lost. Run this again.")
        return self.connection

    def _execute(self, sql: str, values: Row) -> CursorResult[Any]:
        # Given no parameters at all, no driver takes a % in the text for a placeholder.
        options = {"no_parameters": not values}
        return self._live_connection().exec_driver_sql(sql, values or None, options)

    @contextmanager
    def _diagnosed(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise self.diagnose(error) from error


class Database:
    """A source of sessions. It connects on first use, and leaves a caller's Engine open."""

    def __init__(
        self, where: Target = None, *, whole_server: bool = False, diagnoser: Diagnoser = diagnose
    ) -> None:
        self._diagnoser = diagnoser
        self._owns_engine = not isinstance(where, Engine)
        if isinstance(where, Engine):
            if where.dialect.name not in ("mysql", "mariadb"):
                raise InvalidInputError(f"Pass an Engine for MySQL, not for {where.dialect.name}.")
            self.url, self.engine = where.url, where
        else:
            self.url = target.resolve(where)
            self.engine = _engine(
                self.url, None if whole_server else target.database_name(self.url)
            )

    def __str__(self) -> str:
        return target.describe(self.url)

    @contextmanager
    def session(self) -> Iterator[Session]:
        try:
            connection = with_patience(self.engine.connect)
        except (SQLAlchemyError, OSError, AttributeError, ValueError, TypeError) as error:
            # The driver reports bad TLS options with Python's own exception classes.
            raise diagnose_login(error, str(self)) from error
        try:
            session = Session(connection, self._diagnoser)
        except BaseException:
            connection.invalidate()
            raise
        try:
            yield session
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) or is_client_timeout(error):
                session.kill()  # the server does not notice that nobody is waiting any more
            # An interrupted routine can leave locks and temporary tables: never reuse the session.
            connection.invalidate()
            raise
        finally:
            session.close()

    def close(self) -> None:
        if self._owns_engine:
            self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def with_patience(connect: Callable[[], _Connected]) -> _Connected:
    """A connection that has just been closed counts against a limit for a moment more."""
    for pause in (0.01, 0.05, 0.2):
        try:
            return connect()
        except (DBAPIError, DriverError) as error:
            if error_number(error) not in TOO_MANY_CONNECTIONS:
                raise
            time.sleep(pause)
    return connect()


def _engine(url: URL, database: str | None) -> Engine:
    # The C driver logs in with a collation that MariaDB lacks, which garbles non-ASCII names.
    use_after_login = database if database and not database.isascii() else None
    arguments = target.connect_arguments(url) | {"database": None if use_after_login else database}
    engine = create_engine(
        f"{target.DRIVER}://",
        isolation_level="AUTOCOMMIT",
        pool_pre_ping=True,
        pool_reset_on_return=None,  # a session ends its own transaction, or is thrown away
        hide_parameters=True,
        execution_options={"lifekit_url": url},  # for the connection of a step
    )

    @event.listens_for(engine, "do_connect")
    def log_in(_dialect: object, _record: object, _args: object, defaults: dict[str, Any]) -> Any:
        return driver.connect(defaults | arguments)

    @event.listens_for(engine, "connect", insert=True)
    def prepare(driver_connection: Any, _record: object) -> None:
        with driver_connection.cursor() as cursor:
            cursor.execute(f"SET SESSION sql_select_limit = {2**64 - 1}, sql_safe_updates = 0")
            cursor.execute("SET SESSION completion_type = 'NO_CHAIN', sql_mode = %s", [SQL_MODE])
            if use_after_login:
                cursor.execute(f"USE {quote(use_after_login)}")

    return engine
