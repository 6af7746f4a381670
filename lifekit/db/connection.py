"""Connections that raise lifekit's errors and leave nothing running when they are abandoned."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import Any, Self, TypeAlias, TypeVar, cast

from mysql.connector import Error as DriverError
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from lifekit import signals
from lifekit.db import cursors, driver, target
from lifekit.db.diagnosis import (
    TOO_MANY_CONNECTIONS,
    Diagnoser,
    diagnose,
    diagnose_login,
    error_number,
    is_client_timeout,
)
from lifekit.db.local_home import DRIVER
from lifekit.errors import ConnectionLostError, InvalidInputError, LifekitError
from lifekit.sql.lexer import quote

Target: TypeAlias = str | URL | Engine | None
Row: TypeAlias = tuple[Any, ...]
_Result = TypeVar("_Result")

# lifekit's own connections use this, whatever the server's default is. Routines inherit it.
SQL_MODE = (
    "STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,"
    "NO_ENGINE_SUBSTITUTION"
)
# An explicit LIMIT overrides sql_select_limit and, with a WHERE, satisfies sql_safe_updates.
NO_LIMIT = f"LIMIT {2**63 - 1}"
_ID = "lifekit_connection_id"


class Session:
    """One connection. Values are bound to `%s`; with no values, the text is sent byte for byte."""

    def __init__(self, connection: Connection, diagnoser: Diagnoser = diagnose) -> None:
        self.connection = connection
        self.diagnose = diagnoser
        self.driver = cast(Any, connection.connection.driver_connection)
        if _ID not in connection.info:
            # A proxy's greeting holds an id of its own, and it may answer the plain question too.
            connection.info[_ID] = int(self.value("SELECT 0 + CONNECTION_ID() LIMIT 1"))
        self.id: int = connection.info[_ID]
        self._is_killed = False
        self._worker = ThreadPoolExecutor(1)  # its thread starts with the first call

    @cached_property
    def process_list(self) -> str:
        """The table of connections. MySQL 9's older one fails while a statement has an emoji."""
        has_newer = self.value("SELECT FALSE /*!90000 OR @@performance_schema */")
        return "performance_schema.processlist" if has_newer else "information_schema.PROCESSLIST"

    def run(self, sql: str, *values: object) -> int:
        """Execute a statement that gives no rows. Returns the number of rows that it affected."""
        if not values and cursors.would_be_split(self.driver, sql):
            self.rows(sql)
            return 0
        # Given no parameters at all, no driver takes a % in the text for a placeholder.
        options = {"no_parameters": not values}
        try:
            return self._live_connection().exec_driver_sql(sql, values or None, options).rowcount
        except DBAPIError as error:
            raise self.diagnose(error) from error

    def rows(self, sql: str | bytes, *values: object) -> list[Row]:
        """Execute a query or a CALL. Returns the rows of its first result."""
        first, *_ = self._results(sql, values)
        return first

    def value(self, sql: str, *values: object) -> Any:
        """The first column of a query's first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def script(self, statements: Sequence[str]) -> Iterator[list[Row]]:
        """Yields the rows of each statement as it ends. The first error ends the script.

        The statements travel in one packet, so the server runs them all even if this process dies.
        """
        if not cursors.takes_scripts(self.driver):
            return map(self.rows, statements)
        return self._results("\n;".join(each.rstrip("; \n") for each in statements))

    def call(self, sql: str, *values: object) -> None:
        """`run` for a statement that may take long, so that Ctrl-C stops it on the server too."""
        self.interruptibly(partial(self.run, sql, *values))

    def interruptibly(self, work: Callable[[], _Result]) -> _Result:
        """Do work on this connection, and kill the connection if Ctrl-C comes meanwhile."""
        if isinstance(self.driver, driver.MySQLConnection):  # pure Python, which a signal reaches
            with self._killed_on_interrupt():
                return work()
        with self.in_background(work) as running:
            return running.result()

    @contextmanager
    def in_background(self, work: Callable[[], _Result]) -> Iterator[Future[_Result]]:
        """Do work on this connection in another thread. It has ended when the block does."""
        with ExitStack() as stack, self._killed_on_interrupt():
            with signals.deferred():
                stack.callback(wait, [running := self._worker.submit(work)])
            yield running
            wait([running])

    @contextmanager
    def _killed_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Exception):
                self.kill()
            raise

    @contextmanager
    def transaction(self, isolation: str = "REPEATABLE READ") -> Iterator[None]:
        """Run the block in a fresh transaction, whatever the connection's own settings."""
        self.run(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
        self.run("START TRANSACTION")
        with self._ending_transaction():
            yield

    @contextmanager
    def routine_transaction(self, variables: Mapping[str, object]) -> Iterator[None]:
        """Set variables for a routine that opens its own transaction, and then commit that."""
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
            self.kill_other(self.id)
            self._is_killed = True

    def kill_other(self, connection_id: int) -> None:
        """End a connection of the same account from a new one, so that this one may be lost."""
        with suppress(SQLAlchemyError, LifekitError), self.connection.engine.connect() as other:
            other.exec_driver_sql(f"KILL {connection_id:d}")

    def _results(self, sql: str | bytes, values: Row = ()) -> Iterator[list[Row]]:
        """Straight from the driver, since SQLAlchemy reads only a statement's first result."""
        connection = self._live_connection()
        try:
            yield from cursors.results_of(connection.connection, sql, values)
        except connection.dialect.loaded_dbapi.Error as error:
            raise self.diagnose(error) from error
        except KeyboardInterrupt:
            connection.invalidate()  # or the next statement would read the rest of this answer
            raise

    def _live_connection(self) -> Connection:
        if self.connection.invalidated:
            raise ConnectionLostError("The connection was lost. Run this again.")
        return self.connection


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


def with_patience(connect: Callable[[], _Result]) -> _Result:
    """Connect, with retries: a closed connection counts against a limit for a moment more."""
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
        f"{DRIVER}://",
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
