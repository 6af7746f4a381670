"""Run a test's statements, and compare what they give with what is written."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import unified_diff
from itertools import chain, islice, repeat, zip_longest
from typing import Any, TypeAlias

from mysql.connector import Error as DriverError

from lifekit.db.cursors import each_result, without_ping
from lifekit.testing.notation import ResultSet, Statement

Row: TypeAlias = tuple[str | None, ...]
OPEN_TRANSACTION = (
    "a routine has left its transaction open, so its work is not committed. End it in the "
    "routine. If its caller is to do that, add COMMIT or ROLLBACK to the test."
)
_VALUE = re.compile(r"'(?:[^']|'')*+'(?!\S)|\S++")
_CODE = re.compile(r"(?=\D*\d)[0-9A-Z]{4,5}\b")
_ESCAPES = str.maketrans({"'": "''", "\\": "\\\\", "\n": "\\n", "\t": "\\t"})
_MOST_SHOWN = 60
_BEGINS = re.compile(r"(?i)START\s++TRANSACTION|BEGIN(\s++WORK)?$")
_GOES_ON = re.compile(r"(?is)SET\b.*\bautocommit\b|(COMMIT|ROLLBACK)\b.*\bAND\s++CHAIN|XA\s")
_CALLS = re.compile(r"(?i)(CALL|EXECUTE)\s")
_REFUSING_CLASSES = ("01", "02", "22", "23", "40", "44", "45")
_REFUSALS = (1205, 1366, 1369, 1526, 1643, 1644, 3572, 3819)
_AMBIGUOUS_NAME, _SERVERS_NUMBERS = 1052, range(1000, 7000)


def complaint(connection: Any, statement: Statement) -> str | None:
    """Run a statement, and return how it departs from its markers, or None if it does not."""
    results: list[list[Row]] = []
    try:
        results.extend(_results(connection, statement.text))
    except DriverError as error:
        got = f"{error.errno} ({error.sqlstate}) {error.msg}"
        if statement.fails is None:
            return f"It failed: {got}"
        if not _is_expected(error, statement.fails):
            return f"--- expected\n+++ got\n- fails: {statement.fails}\n+ fails: {got}"
        if _is_broken_code(error) and not statement.fails.startswith(str(error.errno)):
            return (
                f"It failed: {got}\nThat error means that the code is broken. If you do expect it, "
                f"ask for it by number: -- fails: {error.errno}"
            )
    else:
        if statement.fails is not None:
            return f"It succeeded, and was to fail with {statement.fails}."
    if statement.gives is None:
        return None
    pairs = list(zip_longest(statement.gives, results))
    expected = [line for written, _ in pairs if written for line in _listed(written.rows)]
    got_lines = [
        line for written, rows in pairs if rows for line in _listed(_as_lines(written, rows))
    ]
    if got_lines == expected:
        return None
    lines = unified_diff(expected, got_lines, "expected", "got", lineterm="")
    return "\n".join(islice((line for line in lines if not line.startswith("@@")), _MOST_SHOWN))


def _listed(rows: list[str]) -> list[str]:
    return [" gives:", *(f" > {row}" for row in rows)]


def _results(connection: Any, statement: str) -> Iterator[list[Row]]:
    """Each result set that has rows, as the server spells the values."""
    with without_ping(connection), connection.cursor(raw=True) as cursor:
        cursor.execute(statement.encode())
        for rows in filter(None, each_result(cursor)):
            yield [tuple(map(_text, row)) for row in rows]


def _text(value: bytes | None) -> str | None:
    if value is None:
        return None
    with suppress(UnicodeError):
        if not re.search(rb"[\0-\x08\x0b-\x1f\x7f]", value):
            return value.decode()
    return f"0x{value.hex().upper()}"


def _is_expected(error: DriverError, fails: str) -> bool:
    code = found[0] if (found := _CODE.match(fails)) else ""
    words = fails[len(code) :].lstrip(" :")
    words = words[1:-1] if len(words) > 2 and words[0] == words[-1] in "'\"" else words
    return code in ("", str(error.errno), error.sqlstate) and words in (error.msg or "")


def _is_broken_code(error: DriverError) -> bool:
    """Whether an error shows a bug, and is not a SIGNAL or the refusal of a value or a lock."""
    is_refusal = (error.sqlstate or "")[:2] in _REFUSING_CLASSES or error.errno in _REFUSALS
    return error.errno == _AMBIGUOUS_NAME or (error.errno in _SERVERS_NUMBERS and not is_refusal)


def _as_lines(written: ResultSet | None, rows: list[Row]) -> list[str]:
    """The rows as lines. One that matches is spelled as in the test, so only differences show."""
    lines = written.rows if written else []
    if written and written.is_in_any_order:
        left, matched = list(rows), []
        for line in lines:
            if (row := next((each for each in left if _matches(line, each)), None)) is not None:
                left.remove(row)
                matched.append(line)
        return matched + list(map(_spelled, left))
    pairs = zip(rows, chain(lines, repeat("")), strict=False)
    return [line if _matches(line, row) else _spelled(row) for row, line in pairs]


def _matches(line: str, row: Sequence[str | None]) -> bool:
    values = _VALUE.findall(line)
    for cell in row:
        bare = ["NULL"] if cell is None else [] if cell == "NULL" else _VALUE.findall(cell)
        if cell is not None and values[:1] == [_quoted(cell)]:
            del values[0]
        elif bare and values[: len(bare)] == bare:
            del values[: len(bare)]
        else:
            return False
    return not values


def _spelled(row: Sequence[str | None]) -> str:
    def spell(cell: str) -> str:
        return cell if re.fullmatch(r"[^\s']\S*", cell) and cell != "NULL" else _quoted(cell)

    return " ".join("NULL" if cell is None else spell(cell) for cell in row)


def _quoted(cell: str) -> str:
    return f"'{cell.translate(_ESCAPES)}'"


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
