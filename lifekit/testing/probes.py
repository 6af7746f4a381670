"""Put a numbered probe before each statement of a program, for coverage and the profile."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lifekit.lint.program import Program
from lifekit.sql.blocks import DECLARE, HANDLER, STATEMENT, Node
from lifekit.sql.definition import Definition, Key
from lifekit.sql.lexer import spliced
from lifekit.testing.coverage import Measure, Point
from lifekit.testing.sites import (
    PROBED_KINDS,
    Site,
    condition_site,
    conditions_of,
    head_site,
    reads_diagnostics,
    site_of,
)

# No other statement leaves ROW_COUNT(), FOUND_ROWS() and the warnings as they are.
# Its user variable outlives a rollback, and its text shows in performance_schema.
PROBE_START = "GET DIAGNOSTICS @lk_c"
_PROBE = PROBE_START + "{} = NUMBER"
# The server reports a cursor's examined rows only with the next query, so one follows OPEN.
_AFTER_OPEN = "; IF (SELECT 0 FROM (SELECT 1 LIMIT 1) AS one) THEN BEGIN END; END IF"
_LOOPS = ("WHILE", "REPEAT", "FOR")


class Probe(NamedTuple):
    program: Key
    sites: Sequence[Site]  # what the server runs after it, in order, until the next probe
    is_entry: bool
    adds_a_query: bool = False  # after its statement


class Probes:
    def __init__(
        self, program_of: Callable[[Definition], Program | None], *, for_profile: bool = False
    ) -> None:
        self._program_of, self._for_profile = program_of, for_profile
        self.by_number: list[Probe] = []
        self._points: list[tuple[int, Point]] = []  # each with the number of its probe
        self._unreached: set[int] = set()

    def points(self) -> list[Point]:
        return [p._replace(is_reached=probe not in self._unreached) for probe, p in self._points]

    def put_into(self, definition: Definition) -> Definition:
        """The definition with probes in it. Line numbers do not change."""
        program = self._program_of(definition) if definition.kind in PROBED_KINDS else None
        if not (program and program.nodes):
            if definition.kind in PROBED_KINDS:
                self._points.append((-1, Point("", str(definition), 0, 0, Measure.NONE, 0, False)))
            return definition
        self._program, self._insertions = program, list[tuple[int, str]]()
        self._loop_sites: dict[str, Site] = {}  # by label
        self._probes_cursors = self._for_profile and not any(
            reads_diagnostics(each) or "FOUND_ROWS" in each.words for each in program.fragments
        )
        body = program.nodes[0]
        self._insert(body.first.start(), "BEGIN ")
        entry = self._probe_at(body.first.start(), "{}; ", [], is_entry=True)
        self._add_point(entry, head_site(program), Measure.PROGRAM)
        self._probe_statement(body)
        self._insert(body.last.end(), "; END")
        edits = ((at, at, text) for at, text in self._insertions)
        return replace(definition, rest=spliced(program.definition.rest, edits))

    def read(self, connection: Any) -> None:
        """Note the probes that have run on this connection."""
        if self._unreached:
            numbers = ", ".join(f"IF(@lk_c{n} IS NULL, NULL, {n})" for n in self._unreached)
            with connection.cursor(raw=True) as cursor:
                cursor.execute(f"SELECT CONCAT_WS(' ', {numbers}) LIMIT 1")
                self._unreached -= set(map(int, bytes(cursor.fetchall()[0][0]).split()))

    def _probe_statement(self, node: Node) -> int:
        """Probe a statement and those inside it, and return the number of its own probe."""
        site = site_of(self._program, node)
        probe = self._probe_at(node.first.start(), " {}; ", self._sites_after_probe(node, site))
        if node.kind != "BEGIN":
            self._add_point(probe, site, Measure.STATEMENT)
        if node.kind in _LOOPS:
            conditions = conditions_of(node)
            test = condition_site(self._program, conditions[0]) if conditions else site
            self._loop_sites[node.label] = test
        entries = list(map(self._probe_arm, node.arms))
        if node.kind in _LOOPS and node.arms[0]:
            self._probe_at(node.arms[0][-1].last.end(), "; {}", [test])
        if node.kind == "IF" and node.closer and not node.has_else:
            entries.append(self._probe_at(node.closer.start(), " ELSE {}; ", []))
        for branch, entry in enumerate(entries if node.kind in ("IF", "CASE") else ()):
            if entry is not None:
                self._add_point(entry, site, Measure.BRANCH, branch)
        if self._probes_cursors and _first_word(node) == "OPEN":
            self._insert(node.last.end(), _AFTER_OPEN)
            self.by_number[probe] = self.by_number[probe]._replace(adds_a_query=True)
        return probe

    def _probe_arm(self, nodes: list[Node]) -> int | None:
        """Probe a list of statements, and return the number of the first one's probe."""
        for body in (node.arms[0][0] for node in nodes if node.kind == HANDLER):
            self._insert(body.first.start(), "BEGIN")
            self._probe_statement(body)
            self._insert(body.last.end(), "; END")
        probes = [self._probe_statement(n) for n in nodes if n.kind not in (HANDLER, DECLARE)]
        return probes[0] if probes else None

    def _sites_after_probe(self, node: Node, site: Site) -> list[Site]:
        program = self._program
        if node.kind == "BEGIN":  # the server sets each declared variable
            return [site_of(program, each) for each in node.arms[0] for _ in each.variables]
        if _first_word(node) == "ITERATE":
            return [self._loop_sites.get(node.own[0].names[-1], site)]
        return [condition_site(program, each) for each in conditions_of(node)] or [site]

    def _probe_at(
        self, position: int, form: str, sites: list[Site], *, is_entry: bool = False
    ) -> int:
        number = len(self.by_number)
        self.by_number.append(Probe(self._program.definition.key, sites, is_entry))
        self._insert(position, form.format(_PROBE.format(number)))
        return number

    def _insert(self, position: int, text: str) -> None:
        self._insertions.append((position, text))

    def _add_point(self, probe: int, site: Site, measure: Measure, branch: int = 0) -> None:
        name = str(self._program.definition)
        self._unreached.add(probe)
        self._points.append(
            (probe, Point(site.file, name, site.line, site.position, measure, branch, False))
        )


def _first_word(node: Node) -> str:
    return node.first[0].upper() if node.kind == STATEMENT else ""
