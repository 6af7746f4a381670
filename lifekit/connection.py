"""Connections that raise lifekit's errors and leave nothing running when they are abandoned."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeAlias

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from lifekit import target
from lifekit.diagnosis import diagnose, diagnose_login
from lifekit.errors import CannotConnectError, InvalidInputError, LifekitError

Target: TypeAlias = str | URL | Engine | None
Row: TypeAlias = tuple[Any, ...]

# lifekit's own connections use this, whatever the server's default is. Routines inherit it.
SQL_MODE = (
    "STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,"
    "NO_ENGINE_SUBSTITUTION"
)
# An explicit LIMIT overrides sql_select_limit and, with a WHERE, satisfies sql_safe_updates.
NO_LIMIT = f"LIMIT {2**63 - 1}"


def quote(name: str) -> str:
    """An identifier, safe in any sql_mode."""
    return "`" + name.replace("`", "``") + "`"


class Session:
    """One connection. Values are bound to `%s`; with no values, the text is sent untouched."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._worker = ThreadPoolExecutor(1)  # its thread starts with the first call

    def run(self, sql: str, *values: object) -> int:
        """Execute a statement, and return the number of rows that it affected."""
        with _diagnosed():
            return self.connection.exec_driver_sql(sql, values or None).rowcount

    def rows(self, sql: str, *values: object) -> list[Row]:
        with _diagnosed():
            return [tuple(row) for row in self.connection.exec_driver_sql(sql, values or None)]

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def call(self, sql: str, *values: object) -> None:
        """Execute a statement that may take long, so that Ctrl-C stops it on the server too."""
        # The C driver does not return to Python for a signal, so another thread does the waiting.
        driver_connection = self.connection.connection.driver_connection
        try:
            self._worker.submit(self.run, sql, *values).result()
        except LifekitError:
            raise
        except BaseException:
            self._kill(getattr(driver_connection, "connection_id", None))
            self._worker.shutdown()
            raise

    @contextmanager
    def transaction(self, isolation: str = "REPEATABLE READ") -> Iterator[None]:
        """A fresh transaction, whatever the connection's autocommit and isolation settings."""
        self.run(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
        self.run("START TRANSACTION")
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
            raise diagnose(error) from error

    def close(self) -> None:
        self._worker.shutdown(wait=False)
        self.connection.close()

    def _kill(self, connection_id: int | None) -> None:
        if connection_id is not None:
            with suppress(SQLAlchemyError), self.connection.engine.connect() as other:
                other.exec_driver_sql(f"KILL {connection_id:d}")


class Database:
    """A source of sessions. It connects on first use, and leaves a caller's Engine open."""

    def __init__(self, where: Target = None, *, whole_server: bool = False) -> None:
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
            connection = self.engine.connect()
        except (SQLAlchemyError, OSError, AttributeError, ValueError, TypeError) as error:
            # The driver reports bad TLS options with Python's own exception classes.
            raise diagnose_login(error, str(self)) from error
        session = Session(connection)
        try:
            yield session
        except BaseException:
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


def _engine(url: URL, database: str | None) -> Engine:
    # The C driver logs in with a collation that MariaDB lacks, which garbles non-ASCII names.
    use_after_login = database if database and not database.isascii() else None
    arguments = target.connect_arguments(url) | {"database": None if use_after_login else database}
    require_tls = arguments.pop("require_tls", False)
    engine = create_engine(
        f"{target.DRIVER}://",
        connect_args=arguments,
        isolation_level="AUTOCOMMIT",
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect", insert=True)
    def prepare(driver_connection: Any, _record: object) -> None:
        with driver_connection.cursor() as cursor:
            cursor.execute(f"SET SESSION sql_select_limit = {2**64 - 1}, sql_safe_updates = 0")
            cursor.execute("SET SESSION completion_type = 'NO_CHAIN', sql_mode = %s", [SQL_MODE])
            if use_after_login:
                cursor.execute(f"USE {quote(use_after_login)}")
            if require_tls and "unix_socket" not in arguments:
                cursor.execute("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
                if not cursor.fetchall()[0][1]:
                    raise CannotConnectError(
                        f"Cannot connect to {target.describe(url)} securely: the server offers no "
                        "TLS. Turn it on there, or drop the TLS options from the URL."
                    )

    return engine


@contextmanager
def _diagnosed() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise diagnose(error) from error
