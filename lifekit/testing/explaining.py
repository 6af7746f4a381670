"""Follow the second run of a test, whose programs have tracers, and report its stack and trace."""

import re
import sys
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mysql.connector import Error as DriverError

from lifekit.db.cursors import without_ping
from lifekit.lint.program import Program
from lifekit.sql.blocks import HANDLER, walk
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.testing import trace, tracers
from lifekit.testing.sites import PROBED_KINDS, one_line, reads_diagnostics
from lifekit.text import printable

_MOST_STATEMENTS, _MOST_LINES, _FIRST_LINES = 50, 400, 100
_READS_WARNINGS = re.compile(r"(?i)\b(WARNINGS|DIAGNOSTICS|WARNING_COUNT)\b")
_LOOKS_BACK = re.compile(
    r"(?i)\b(ROW_COUNT|FOUND_ROWS|WARNING_COUNT|ERROR_COUNT)\b|^\s*(GET\b|SHOW .*(WARNINGS|ERRORS))"
)


def server_error(exception: BaseException | None) -> DriverError | None:
    """The server's error from which an exception arose, if any."""
    while exception:
        if isinstance(exception, DriverError) and exception.sqlstate:
            return exception
        exception = exception.__cause__ or exception.__context__
    return None


def within_reach(objects: Collection[Definition], statements: Collection[str]) -> set[Key]:
    """The programs that the statements may run. Any mention of a name counts."""
    unreached, reached, texts = list(objects), set[Key](), list(statements)
    while texts and unreached:
        text = "\n".join(texts).lower()
        has_dynamic_sql = re.search(r"\b(prepare|execute)\s", text)
        found = [each for each in unreached if has_dynamic_sql or _called_by(each) in text]
        reached |= {each.key for each in found}
        unreached = [each for each in unreached if each.key not in reached]
        texts = [each.rest for each in found]
    return {key for key in reached if key[0] in PROBED_KINDS}


def _called_by(definition: Definition) -> str:
    name = definition.trigger.table if definition.kind is Kind.TRIGGER else definition.name
    return name.lower()


@dataclass
class _Sent:
    text: str
    notes: trace.Notes = field(default_factory=trace.Notes)


class Explainer:
    def __init__(
        self, programs: Mapping[Key, Program], statements: Collection[str], *, traces: bool
    ) -> None:
        """`statements` are those of the test's first run."""
        self._tracers, self._traces = tracers.Tracers(logs_values=traces), traces
        keeping = _whose_warnings_count(programs, statements)
        self.texts = {
            key: self._tracers.put_into(program, keeps_warnings=key in keeping)
            for key, program in programs.items()
        }
        self._unread: dict[Any, _Sent] = {}  # by connection
        self._sent: deque[_Sent] = deque(maxlen=_MOST_STATEMENTS)  # those that ran a program
        self._count, self._latest = 0, _Sent("")
        self._failed: dict[DriverError, _Sent] = {}

    def before_sending(self, connection: Any, text: str | None) -> None:
        """Collect the notes of the connection's last statement, and clear them for its next."""
        if text in (tracers.READ, tracers.RESET):
            return
        self._blame_latest(sys.exception())  # before any clean-up that the error has set off
        if text and _LOOKS_BACK.search(text) and connection in self._unread:
            return  # our own queries would change its result
        with suppress(DriverError), without_ping(connection):
            if text is None and connection in self._unread:
                connection.consume_results()
            self._read(connection)
            if text is not None:
                with connection.cursor() as cursor:
                    cursor.execute(tracers.RESET)
                self._unread[connection] = self._latest = _Sent(text)

    def report(self, first: BaseException | None, second: BaseException | None) -> dict[str, str]:
        """The texts that explain the test, by title, given what each of its two runs raised."""
        self._blame_latest(second)
        for connection in list(self._unread):
            self.before_sending(connection, None)
        errors = [server_error(first), server_error(second)]
        endings = [(bool(a), b and b.errno) for a, b in zip((first, second), errors, strict=True)]
        sections = {"SQL trace": self._trace()} if self._traces else {}
        if endings[0] != endings[1]:
            sections["SQL stack"] = [
                "The test ended differently when it was repeated to explain it, so there is no "
                "stack, and a trace may mislead. It may depend on chance or on the time."
            ]
        elif errors[1]:
            sent = self._failed[errors[1]]
            if frames := trace.stack(sent.notes, self._tracers.by_number):
                sections["SQL stack"] = [one_line(sent.text), *_shortened(frames)]
        return {title: printable("\n".join(lines)) for title, lines in sections.items()}

    def _blame_latest(self, exception: BaseException | None) -> None:
        if error := server_error(exception):
            self._failed.setdefault(error, self._latest)

    def _read(self, connection: Any) -> None:
        if not (sent := self._unread.pop(connection, None)):
            return
        with connection.cursor(raw=True) as cursor:
            cursor.execute(tracers.READ)
            *texts, start = (bytes(each or b"").decode() for each in cursor.fetchall()[0])
        sent.notes = trace.Notes._make([*texts, start or "0"])
        if sent.notes.head:
            self._sent.append(sent)
            self._count += 1

    def _trace(self) -> list[str]:
        """The traces of the latest statements, as many as fit."""
        lines: list[str] = []
        shown = 0
        for sent in reversed(self._sent):
            own = _shortened(
                [one_line(sent.text), *trace.trace(sent.notes, self._tracers.by_number)]
            )
            if lines and len(lines) + len(own) > _MOST_LINES:
                break
            lines, shown = own + lines, shown + 1
        if earlier := self._count - shown:
            lines.insert(0, f"... earlier statements that are left out: {earlier:,}")
        return lines or ["No routine or trigger ran that lifekit can trace."]


def _shortened(lines: list[str]) -> list[str]:
    if (surplus := len(lines) - _MOST_LINES) <= 0:
        return lines
    cut = f"... {surplus + 1:,} lines are left out"
    return [*lines[:_FIRST_LINES], cut, *lines[_FIRST_LINES + surplus + 1 :]]


def _whose_warnings_count(programs: Mapping[Key, Program], statements: Collection[str]) -> set[Key]:
    """The procedures whose last statement may leave a warning that the test or a caller reads."""
    procedures = {key for key in programs if key[0] is Kind.PROCEDURE}
    if any(map(_READS_WARNINGS.search, statements)):
        return procedures
    readers = [each.definition.rest for each in programs.values() if _heeds_warnings(each)]
    return procedures & within_reach([each.definition for each in programs.values()], readers)


def _heeds_warnings(program: Program) -> bool:
    handlers = (node for node in walk(program.nodes) if node.kind == HANDLER)
    return any(map(reads_diagnostics, program.fragments)) or any(
        each.conditions != {"sqlexception"} for each in handlers
    )
