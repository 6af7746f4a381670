"""Tell whether a routine has left its transaction open at the end of a test."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mysql.connector import Error as DriverError

from lifekit.testing.notation import Statement

OPEN_TRANSACTION = (
    "a routine has left its transaction open, so its work is not committed. End it in the "
    "routine. If its caller is to do that, add COMMIT or ROLLBACK to the test."
)
_BEGINS = re.compile(r"(?i)START\s++TRANSACTION|BEGIN(\s++WORK)?$")
_GOES_ON = re.compile(r"(?is)SET\b.*\bautocommit\b|(COMMIT|ROLLBACK)\b.*\bAND\s++CHAIN|XA\s")
_CALLS = re.compile(r"(?i)(CALL|EXECUTE)\s")


def leaves_a_transaction(connection: Any, statements: Sequence[Statement]) -> bool:
    """Whether a transaction is open that a routine began, and not the test itself."""
    with connection.cursor() as cursor:
        cursor.execute("SHOW SESSION STATUS LIKE 'Com_begin'")
        ((_, begun),) = cursor.fetchall()
    if not connection.in_transaction:
        return False
    own = [at for at, each in enumerate(statements) if _BEGINS.match(each.text)]
    if any(_GOES_ON.match(each.text) for each in statements):
        return False
    calls = (_CALLS.match(each.text) for each in statements[max(own, default=0) :])
    return not own or (int(begun) > len(own) and any(calls))


def is_open_after_a_call(connection: Any) -> bool:
    """Whether a Python test, whose statements are unknown, has a transaction open after a CALL."""
    with suppress(DriverError):  # it may have closed the connection
        connection.consume_results()
        with connection.cursor() as cursor:
            cursor.execute("SHOW SESSION STATUS LIKE 'Com_call_procedure'")
            ((_, calls),) = cursor.fetchall()
        return bool(int(calls) and connection.in_transaction and connection.autocommit)
    return False
