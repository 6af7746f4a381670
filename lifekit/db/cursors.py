"""Cursors that act alike on every driver."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mysql.connector.abstracts import MySQLConnectionAbstract
from mysql.connector.connection import MySQLConnection
from mysql.connector.constants import ClientFlag
from mysql.connector.errors import Error, get_mysql_exception


@contextmanager
def without_ping(connection: Any) -> Iterator[None]:
    """mysql-connector pings for each new cursor, which costs a round trip and ROW_COUNT()."""
    if not isinstance(connection, MySQLConnectionAbstract) or "is_connected" in vars(connection):
        yield
        return
    vars(connection)["is_connected"] = lambda: True
    try:
        yield
    finally:
        del vars(connection)["is_connected"]


def is_pure(connection: Any) -> bool:
    return isinstance(connection, MySQLConnection)


def each_result(cursor: Any) -> Iterator[list[Any]]:
    """The rows of each result of the last statement. One that is only a status has none."""
    while True:
        yield list(cursor.fetchall()) if cursor.description else []
        with _late_errors():
            if not cursor.nextset():
                return


def takes_several(connection: Any) -> bool:
    """Whether it may send several statements at once, which PyMySQL has to ask for."""
    return bool(getattr(connection, "client_flag", -1) & ClientFlag.MULTI_STATEMENTS)


def each_status(connection: Any, script: str) -> Iterator[None]:
    """For statements that give no rows. mysql-connector's cursor would strip their comments."""
    if is_pure(connection):
        yield from (None for _ in connection.cmd_query_iter(script))
    elif isinstance(connection, MySQLConnectionAbstract):
        connection.cmd_query(script)
        yield None
        with _late_errors():
            while connection.next_result():  # type: ignore[attr-defined]
                yield None
    else:
        cursor = connection.cursor()
        cursor.execute(script)
        yield from (None for _ in each_result(cursor))


@contextmanager
def _late_errors() -> Iterator[None]:
    """The C driver lets its inner error through when a later result fails."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Error) or "sqlstate" not in vars(error):
            raise
        told = vars(error)
        raise get_mysql_exception(told["errno"], told["msg"], told["sqlstate"]) from None
