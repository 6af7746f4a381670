"""Put a probe before each statement of a program, and read which of them a test passed."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

from lifekit.deploy.commands.lint.program import Program
from lifekit.deploy.sql.blocks import DECLARE, HANDLER, STATEMENT, Node, walk
from lifekit.deploy.sql.definition import Definition, Kind
from lifekit.testing.coverage import Point

# Unlike a SET, it leaves ROW_COUNT() and FOUND_ROWS() alone. A user variable outlives a rollback.
_PROBE = "IF NOT (@lk_c{0} := {0}) THEN BEGIN END; END IF; "
_DIAGNOSTICS = {"DIAGNOSTICS", "WARNINGS", "ERRORS", "WARNING_COUNT", "ERROR_COUNT"}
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
        """Every line keeps its place."""
        program = self._program_of(definition) if definition.kind in _MEASURED else None
        if not (program and program.nodes):
            return definition
        self._program, self._insertions = program, list[tuple[int, str]]()
        # A jump leaves the diagnostics alone, and may land where they are read.
        arms = (arm for node in walk(program.nodes) for arm in node.arms)
        self._spares_jumps = any(
            one.label and _reads_diagnostics(two) for arm in arms for one, two in pairwise(arm)
        )
        self._alone(program.nodes[0])
        text, pieces, position = program.definition.rest, [], 0
        for at, insertion in sorted(self._insertions, key=lambda each: each[0]):
            pieces += [text[position:at], insertion]
            position = at
        return replace(definition, rest="".join([*pieces, text[position:]]))

    def read(self, connection: Any) -> None:
        if self._unreached:
            variables = ", ".join(f"@lk_c{probe}" for probe in self._unreached)
            with connection.cursor(raw=True) as cursor:
                cursor.execute(f"SELECT CONCAT_WS(' ', {variables}) LIMIT 1")
                self._unreached -= set(map(int, bytes(cursor.fetchall()[0][0]).split()))

    def _alone(self, node: Node) -> None:
        """A body or a handler is one statement, so a probe needs a block round both."""
        if node.kind == "BEGIN":
            self._arm(node.arms[0])
            return
        self._insertions.append((node.first.start(), "BEGIN "))
        self._arm([node])
        self._insertions.append((node.last.end(), "; END"))

    def _arm(self, nodes: list[Node]) -> int | None:
        """Gives its first probe."""
        probes = [self._statement(node) for node in nodes]
        return next(filter(None, probes), None)

    def _statement(self, node: Node) -> int | None:
        if node.kind == HANDLER:
            self._alone(node.arms[0][0])
        if node.kind in (HANDLER, DECLARE):
            return None
        is_jump = node.kind == STATEMENT and node.own[0].words[:1] in (["LEAVE"], ["ITERATE"])
        is_spared = _reads_diagnostics(node) or (is_jump and self._spares_jumps)
        probe = None if is_spared else self._probe(node.first.start(), "")
        if probe and node.kind != "BEGIN":
            self._point(probe, node, None)
        firsts = [self._arm(arm) for arm in node.arms]
        if node.kind == "IF" and not node.has_else and node.closer and not is_spared:
            firsts.append(self._probe(node.closer.start(), "ELSE "))
        for number, first in enumerate(firsts if node.kind in ("IF", "CASE") else ()):
            if first:
                self._point(first, node, number)
        return probe

    def _probe(self, position: int, prefix: str) -> int:
        self._count += 1
        self._unreached.add(self._count)
        self._insertions.append((position, f" {prefix}{_PROBE.format(self._count)}"))
        return self._count

    def _point(self, probe: int, node: Node, branch: int | None) -> None:
        definition, position = self._program.definition, node.first.start()
        file = str(definition.place.path) if definition.place else ""
        point = Point(file, str(definition), self._program.line(position), position, branch, False)
        self._points.append((probe, point))


def _reads_diagnostics(node: Node) -> bool:
    """Before it does anything else. On MySQL a probe clears them."""
    if node.kind in ("BEGIN", "LOOP", "REPEAT"):
        first = next((each for each in node.arms[0] if each.kind not in (HANDLER, DECLARE)), None)
        return first is not None and _reads_diagnostics(first)
    return any(not _DIAGNOSTICS.isdisjoint(each.words) for each in node.own)
