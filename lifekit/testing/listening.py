"""See each statement that a test is about to send, on any of its connections."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeAlias

import pytest
from mysql import connector
from mysql.connector.connection import MySQLConnection

Listener: TypeAlias = Callable[[Any, str | None], None]  # no text: the connection is about to close
_SENDING = ("cmd_query", "cmd_query_iter", "cmd_stmt_prepare")
_CLOSING = ("close", "disconnect")


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call the listener for what this thread sends through mysql-connector."""
    thread = threading.current_thread()

    def told(method: Callable[..., Any], *, sends: bool) -> Callable[..., Any]:
        @wraps(method)
        def wrapper(connection: Any, *arguments: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            if threading.current_thread() is thread:
                listener(connection, _text(*arguments, **options) if sends else None)
            return method(connection, *arguments, **options)

        return wrapper

    drivers = filter(None, (MySQLConnection, getattr(connector, "CMySQLConnection", None)))
    with pytest.MonkeyPatch.context() as patch:
        for driver in drivers:
            for name in (*_SENDING, *_CLOSING):
                patch.setattr(driver, name, told(getattr(driver, name), sends=name in _SENDING))
        yield


def _text(*arguments: Any, **options: Any) -> str:
    sql = [*arguments, *options.values()][0]
    return sql if isinstance(sql, str) else bytes(sql).decode(errors="replace")
