"""Measure coverage: put a probe before each statement of a program, and read which ones ran."""

from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from lifekit.lint.program import Program
from lifekit.sql.blocks import DECLARE, HANDLER, STATEMENT, Node
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import spliced
from lifekit.testing.coverage import Point

# Unlike a SET, it leaves ROW_COUNT() and FOUND_ROWS() alone. A user variable outlives a rollback.
_PROBE = " IF NOT (@lk_c{0} := {0}) THEN BEGIN END; END IF; "
_DIAGNOSTICS = {"DIAGNOSTICS", "WARNINGS", "ERRORS", "WARNING_COUNT", "ERROR_COUNT"}
_BLOCKS = ("BEGIN", "LOOP", "REPEAT")  # which begin with their first statement
_MEASURED = (Kind.PROCEDURE, Kind.FUNCTION, Kind.TRIGGER)


class Probes:
    def __init__(self, program_of: Callable[[Definition], Program | None]) -> None:
        self._program_of = program_of
        self._points: list[tuple[int, Point]] = []  # each with the probe that tells of it
        self._unreached: set[int] = set()
        self._count = 0

    def points(self) -> list[Point]:
        return [p._replace(is_reached=probe not in self._unreached) for probe, p in self._points]

    def put_into(self, definition: Definition) -> Definition:
        """The definition with probes in it. Line numbers do not change."""
        program = self._program_of(definition) if definition.kind in _MEASURED else None
        if not (program and program.nodes):
            return definition
        self._program, self._insertions = program, list[tuple[int, str]]()
        self._probe_body(program.nodes[0])
        edits = ((at, at, text) for at, text in self._insertions)
        return replace(definition, rest=spliced(program.definition.rest, edits))

    def read(self, connection: Any) -> None:
        """Note the probes that have run on this connection."""
        if self._unreached:
            variables = ", ".join(f"@lk_c{probe}" for probe in self._unreached)
            with connection.cursor(raw=True) as cursor:
                cursor.execute(f"SELECT CONCAT_WS(' ', {variables}) LIMIT 1")
                self._unreached -= set(map(int, bytes(cursor.fetchall()[0][0]).split()))

    def _probe_body(self, node: Node) -> None:
        """Probe a body or a handler. That is one statement, so it may need a BEGIN ... END."""
        if node.kind == "BEGIN":
            self._probe_arm(node.arms[0])
            return
        self._insertions.append((node.first.start(), "BEGIN "))
        self._probe_arm([node])
        self._insertions.append((node.last.end(), "; END"))

    def _probe_arm(self, nodes: list[Node], entry: int | None = None) -> int | None:
        """Probe a list of statements, and return the probe that shows that it was entered.

        `entry` is such a probe, if there is one already.
        """
        probes = [
            self._probe_statement(node, None if at else entry) for at, node in enumerate(nodes)
        ]
        return entry or next(filter(None, probes), None)

    def _probe_statement(self, node: Node, probe: int | None) -> int | None:
        """Probe a statement, unless `probe` covers it already, and return its probe.

        On MySQL a probe clears the diagnostics, so none goes before a statement that reads or keeps
        them.
        """
        if node.kind == HANDLER:
            self._probe_body(node.arms[0][0])
        if node.kind in (HANDLER, DECLARE):
            return None
        if node.kind in _BLOCKS:
            probe = self._probe_arm(node.arms[0], probe)
        else:
            is_jump = node.kind == STATEMENT and node.own[0].words[:1] in (["LEAVE"], ["ITERATE"])
            if not (probe or is_jump or _reads_diagnostics(node)):
                self._insertions.append(
                    (node.first.start(), _PROBE.format(probe := self._new_probe()))
                )
            entries = self._probe_conditions(node) if node.kind in ("IF", "CASE") else []
            firsts = [
                self._probe_arm(arm or [], entry) for arm, entry in zip_longest(node.arms, entries)
            ]
            for number, first in enumerate(firsts if node.kind in ("IF", "CASE") else ()):
                if first:
                    self._add_point(first, node, number)
        if probe and node.kind != "BEGIN":
            self._add_point(probe, node, None)
        return probe

    def _probe_conditions(self, node: Node) -> list[int]:
        """Return a probe for each branch, put into the conditions. A simple CASE gets none."""
        if len(node.own) > len(node.arms) - node.has_else:
            return []
        probes = [
            self._new_probe() for _ in range(len(node.own) + (node.has_else or node.kind == "IF"))
        ]
        for at, condition in enumerate(node.own):
            is_last = len(probes) == at + 2 > len(node.own)
            otherwise = f"NOT (@lk_c{probes[-1]} := {probes[-1]})" if is_last else "0"
            ending = f" THEN @lk_c{probes[at]} := {probes[at]} ELSE {otherwise} END) "
            self._insertions += [
                (condition.position(), " (CASE WHEN "),
                (condition.tokens[-1].end(), ending),
            ]
        return probes

    def _new_probe(self) -> int:
        self._count += 1
        self._unreached.add(self._count)
        return self._count

    def _add_point(self, probe: int, node: Node, branch: int | None) -> None:
        definition, position = self._program.definition, node.first.start()
        file = str(definition.place.path) if definition.place else ""
        point = Point(file, str(definition), self._program.line(position), position, branch, False)
        self._points.append((probe, point))


def _reads_diagnostics(node: Node) -> bool:
    return any(not _DIAGNOSTICS.isdisjoint(each.words) for each in node.own)
