"""Send text and read its results in the same way on every driver."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mysql.connector.abstracts import MySQLConnectionAbstract
from mysql.connector.connection import MySQLConnection
from mysql.connector.constants import ClientFlag
from mysql.connector.conversion import MySQLConverter
from mysql.connector.errors import Error, get_mysql_exception
from sqlalchemy import PoolProxiedConnection

_TO_PYTHON = MySQLConverter("utf8mb4").row_to_python


def results_of(
    connection: PoolProxiedConnection, sql: str | bytes, values: tuple[object, ...]
) -> Iterator[list[Any]]:
    """Yields the rows of each result. A result that is only a status has none."""
    driver = connection.driver_connection
    if values or not isinstance(driver, MySQLConnectionAbstract):
        with without_ping(driver):
            cursor = connection.cursor()
        cursor.execute(sql, *[values] if values else [])
        yield from each_result(cursor)
        cursor.close()  # only now: with rows unread, its error would hide a Ctrl-C
    elif isinstance(driver, MySQLConnection):
        for status in driver.cmd_query_iter(sql):
            yield driver.get_rows()[0] if "columns" in status else []
    else:
        yield from _results_of_the_c_driver(driver, sql)


def _results_of_the_c_driver(driver: Any, sql: str | bytes) -> Iterator[list[Any]]:
    # Its own decoding would replace the bytes of a stored text that are not UTF-8.
    is_raw = isinstance(sql, str) and "SHOW CREATE " in sql
    driver.cmd_query(sql, raw=is_raw)
    while True:
        rows = []
        if driver.result_set_available:
            columns, rows = driver.fetch_eof_columns()["columns"], driver.get_rows(raw=is_raw)[0]
            rows = [_TO_PYTHON(row, columns) for row in rows] if is_raw else rows
        yield rows
        with _late_errors():
            if not driver.next_result():
                return


def would_be_split(driver: Any, sql: str) -> bool:
    """Whether mysql-connector's cursor would take the text for a script, and strip its comments."""
    return isinstance(driver, MySQLConnectionAbstract) and "delimiter" in sql.lower()


@contextmanager
def without_ping(connection: Any) -> Iterator[None]:
    """Skip mysql-connector's ping for a new cursor, which costs a round trip and ROW_COUNT()."""
    if not isinstance(connection, MySQLConnectionAbstract) or "is_connected" in vars(connection):
        yield
        return
    vars(connection)["is_connected"] = lambda: True
    try:
        yield
    finally:
        del vars(connection)["is_connected"]


def each_result(cursor: Any) -> Iterator[list[Any]]:
    """The rows of each result of the last statement. One that is only a status has none."""
    while True:
        yield list(cursor.fetchall()) if cursor.description else []
        with _late_errors():
            if not cursor.nextset():
                return


def takes_scripts(driver: Any) -> bool:
    """Whether it may send several statements at once, which PyMySQL has to ask for."""
    return bool(getattr(driver, "client_flag", -1) & ClientFlag.MULTI_STATEMENTS)


@contextmanager
def _late_errors() -> Iterator[None]:
    """Convert the inner error that the C driver lets through when a later result fails."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Error) or "sqlstate" not in vars(error):
            raise
        told = vars(error)
        raise get_mysql_exception(told["errno"], told["msg"], told["sqlstate"]) from None
