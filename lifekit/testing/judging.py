"""Run a test's statement, and compare what it gives with what its markers say."""

import re
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import chain, islice, repeat, zip_longest
from typing import Any, NamedTuple

from mysql.connector import Error as DriverError
from mysql.connector import FieldType

from lifekit.db.cursors import each_result, without_ping
from lifekit.testing.notation import ResultSet, Statement
from lifekit.testing.values import Row, as_text, is_ambiguous, spelled, word_counts

_CODE = re.compile(r"(?=\D*\d)[0-9A-Z]{4,5}\b")
_MOST_SHOWN, _MOST_ROWS_LISTED = 60, 20
_TEXT_TYPES = {*FieldType.get_string_types(), *FieldType.get_binary_types()}
_REFUSING_CLASSES = ("01", "02", "22", "23", "40", "44", "45")
_REFUSALS = (1205, 1366, 1369, 1526, 1643, 1644, 3572, 3819)
_AMBIGUOUS_NAME, _SERVERS_NUMBERS = 1052, range(1000, 7000)


class Result(NamedTuple):
    """A result set, as the server spells its values."""

    columns: list[str]
    is_text: list[bool]  # of each column
    rows: list[Row]

    def with_only(self, columns: list[str]) -> "Result":
        picked = list(map(self.columns.index, columns))
        rows: list[Row] = [[row[at] for at in picked] for row in self.rows]
        return Result(columns, [self.is_text[at] for at in picked], rows)

    def listing(self) -> list[str]:
        lines = [f"  columns: {spelled(self.columns)}"]
        lines += [f"  > {spelled(row)}" for row in self.rows[:_MOST_ROWS_LISTED]]
        more = len(self.rows) - _MOST_ROWS_LISTED
        return lines + [f"  ... {more:,} more"] * (more > 0) + ["  no rows"] * (not self.rows)


@dataclass
class Judgement:
    complaint: str | None = None  # how the statement departs from its markers
    results: list[Result] = field(default_factory=list)
    error: DriverError | None = None  # one that was not expected


def judge(connection: Any, statement: Statement) -> Judgement:
    """Run a statement, and compare it with its markers."""
    results, warnings = list[Result](), 0
    try:
        warnings = _run(connection, statement.text, results)
    except DriverError as error:
        if said := _of_error(error, statement.fails):
            return Judgement(said, results, error)
    else:
        if statement.fails is not None:
            return Judgement(f"It succeeded, and was to fail with {statement.fails}.", results)
    said = None if statement.gives is None else _of_results(statement.gives, results)
    if statement.warns is not None:
        said = said or _of_warnings(connection, statement.warns, warnings)
    return Judgement(said, results)


def _run(connection: Any, statement: str, results: list[Result]) -> int:
    """Add a statement's result sets to the list, and return the number of its warnings."""
    with without_ping(connection), connection.cursor(raw=True) as cursor:
        cursor.execute(statement.encode())
        for rows in each_result(cursor):
            warnings = int(cursor.warning_count)
            if columns := cursor.description:
                is_text = [column[1] in _TEXT_TYPES for column in columns]
                texts: list[Row] = [tuple(map(as_text, row)) for row in rows]
                results.append(Result([column[0] for column in columns], is_text, texts))
    return warnings


def _of_error(error: DriverError, fails: str | None) -> str | None:
    got = f"{error.errno} ({error.sqlstate}) {error.msg}"
    if fails is None:
        return f"It failed: {got}"
    if not _is_expected(fails, (str(error.errno), error.sqlstate), error.msg or ""):
        return f"--- expected\n+++ got\n- fails: {fails}\n+ fails: {got}"
    if _is_broken_code(error) and not fails.startswith(str(error.errno)):
        return (
            f"It failed: {got}\nThat error means that the code is broken. If you do expect it, "
            f"ask for it by number: -- fails: {error.errno}"
        )
    return None


def _is_expected(written: str, codes: tuple[str | None, ...], message: str) -> bool:
    code = found[0] if (found := _CODE.match(written)) else ""
    words = written[len(code) :].lstrip(" :")
    words = words[1:-1] if len(words) > 2 and words[0] == words[-1] in "'\"" else words
    return code in ("", *codes) and words in message


def _is_broken_code(error: DriverError) -> bool:
    """Whether an error shows a bug, and is not a SIGNAL or the refusal of a value or a lock."""
    is_refusal = (error.sqlstate or "")[:2] in _REFUSING_CLASSES or error.errno in _REFUSALS
    return error.errno == _AMBIGUOUS_NAME or (error.errno in _SERVERS_NUMBERS and not is_refusal)


def _of_warnings(connection: Any, expected: list[str], count: int) -> str | None:
    shown: list[Result] = []
    if count:  # else MariaDB would show those of an earlier statement
        _run(connection, "SHOW WARNINGS", shown)
    rows = [(code, message or "") for each in shown for _, code, message in each.rows]
    missing = [e for e in expected if not any(_is_expected(e, (c,), said) for c, said in rows)]
    got = [f"{code} {message}" for code, message in rows]
    if not (missing if expected else got):
        return None
    lines = [f"- warns: {each}" for each in missing] or ["- warns nothing"]
    lines += [f"+ warns: {each}" for each in got[:_MOST_ROWS_LISTED]] or ["+ warns nothing"]
    return "\n".join(["--- expected", "+++ got", *lines])


def _of_results(expected: list[ResultSet], results: list[Result]) -> str | None:
    if all(each.rows for each in expected):  # empty result sets count only if one is expected
        results = [each for each in results if each.rows]
    lines: list[str] = []
    pairs = list(zip_longest(expected, results))
    for number, (written, result) in enumerate(pairs, 1):
        if written and result and written.columns:
            if said := _of_columns(written.columns, result.columns):
                return said
            result = result.with_only(written.columns)
        ours = _listed(written.rows) if written else []
        theirs = _listed(_as_lines(written, result.rows)) if result else []
        if ours != theirs:
            title = f"result {number}, " * (len(pairs) > 1)
            lines.append(
                f"  {title}columns: {spelled(result.columns)}" if result else f"  {title}missing"
            )
            difference = islice(unified_diff(ours, theirs, lineterm=""), 2, _MOST_SHOWN)
            lines += (line for line in difference if not line.startswith("@@"))
        elif said := _of_quotes(written, result):
            return said
    return "\n".join(["--- expected", "+++ got", *lines[:_MOST_SHOWN]]) if lines else None


def _of_columns(wanted: list[str], columns: list[str]) -> str | None:
    for name in wanted:
        if (count := columns.count(name)) != 1:
            how_many = f"{count} columns" if count else "no column"
            return f"The result has {how_many} named {name}. Its columns are: {spelled(columns)}"
    return None


def _of_quotes(written: ResultSet, result: Result) -> str | None:
    """Refuse a row that matches, but would also match with its words in other columns."""
    for line, row in _paired(written, result.rows):
        if line and is_ambiguous(word_counts(line, row) or [], result.is_text):
            return (
                "This row does not show where one column ends and the next begins. Put text with "
                f"spaces in quotes. If these are the right values, write:\n-- > {spelled(row)}"
            )
    return None


def _listed(rows: list[str]) -> list[str]:
    return [" gives:", *(f" > {row}" for row in rows)] if rows else [" gives no rows"]


def _as_lines(written: ResultSet | None, rows: list[Row]) -> list[str]:
    """The rows as lines. One that matches is spelled as in the test, so only differences show."""
    return [line or spelled(row) for line, row in _paired(written or ResultSet(), rows)]


def _paired(written: ResultSet, rows: list[Row]) -> list[tuple[str | None, Row]]:
    """Each row with the written line that matches it, if there is one."""
    if not written.is_in_any_order:
        pairs = zip(chain(written.rows, repeat("")), rows, strict=False)
        return [(line if word_counts(line, row) else None, row) for line, row in pairs]
    left, matched = list(rows), list[tuple[str | None, Row]]()
    for line in written.rows:
        if (row := next((each for each in left if word_counts(line, each)), None)) is not None:
            left.remove(row)
            matched.append((line, row))
    return matched + [(None, row) for row in left]
