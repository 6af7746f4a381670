"""Lint a database's objects, and say where each finding stands in the project's files."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.statements import PINNED
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.lint import comparisons, flow, pitfalls
from lifekit.lint.call_graph import CallGraph
from lifekit.lint.column_uses import Schema
from lifekit.lint.expression_types import ExpressionTypes
from lifekit.lint.extra_checks import ExtraChecks
from lifekit.lint.false_alarms import FalseAlarms, name_in_error
from lifekit.lint.live_types import LiveTypes
from lifekit.lint.mock_tables import MockTables
from lifekit.lint.narrowing import Narrowing
from lifekit.lint.program import Program
from lifekit.lint.reading import finding_at, live_programs
from lifekit.lint.report import Report
from lifekit.lint.resolver import CALLS_A_WRITER, Resolver
from lifekit.lint.verdicts import FAULTS, WARNING, Doubt, Verdict
from lifekit.lint.write_guard import WriteGuard
from lifekit.progress import progress
from lifekit.sql.definition import Key, Kind
from lifekit.sql.file_text import read_text
from lifekit.sql.lexer import quote

WAIVER = re.compile(r"(?i)(?:--|#|/\*)[ \t]*+lifekit: ?ignore")


def lint_all(catalog: Catalog, history: RevisionHistory, settings: Settings) -> Report:
    """Lint every live program and view, with no regard to the baseline."""
    report, guard = Report(), WriteGuard(catalog)
    with guard.session():
        programs = live_programs(catalog, history, settings, report)
        Linter(catalog, guard, programs, report).run(programs)
    return report


def lint_some(catalog: Catalog, programs: Mapping[Key, Program], keys: Collection[Key]) -> Report:
    """Lint the programs with these keys. The others serve to follow their calls."""
    report, guard = Report(len(keys)), WriteGuard(catalog)
    with guard.session():
        Linter(catalog, guard, programs, report).run(keys)
    return report


class Linter:
    def __init__(
        self, catalog: Catalog, guard: WriteGuard, programs: Mapping[Key, Program], report: Report
    ) -> None:
        self._catalog, self._guard = catalog, guard
        self._programs, self._report, self._schema = programs, report, Schema(catalog)
        self._mock_tables = MockTables(
            {key: each.table_effects for key, each in programs.items()},
            self._schema.relations,
            self._change_tables if guard.may_create_tables else None,
        )
        self._live_types, checks = LiveTypes(catalog), ExtraChecks(catalog)
        self._resolver = Resolver(
            catalog, self._mock_tables, guard, checks, FAULTS, self._live_types
        )
        self._call_graph = CallGraph(programs, self._schema, cache(self._resolver.is_stored))
        self._read = cache(lambda path: read_text(path).split("\n"))

    def run(self, keys: Collection[Key]) -> None:
        with progress("Linting", len(keys)) as advance:
            for program in map(self._programs.__getitem__, keys):
                self._mock_tables.enter(program.definition.key)
                self._report.statements += len(program.fragments)
                for verdict in sorted(self._verdicts(program), key=lambda v: v.fragment.position()):
                    self._record(program, verdict)
                advance()
        self._mock_tables.clear()
        self._catalog.sender.enter()

    def _change_tables(self, statement: str, mode: str | None) -> None:
        self._guard.allow_writes(True)
        self._catalog.sender.run(statement, PINNED._replace(sql_mode=mode or PINNED.sql_mode))

    def _verdicts(self, program: Program) -> Iterator[Verdict]:
        if program.definition.kind is Kind.VIEW:
            yield from self._of_view(program)
            yield from self._of_types(program)
            return
        false_alarms = FalseAlarms(program)
        for verdict in (*self._of_statements(program), *self._of_types(program)):
            if reason := false_alarms.reason_to_doubt(verdict):
                yield Verdict(verdict.fragment, f"{verdict.message}, but {reason}", Doubt.UNCHECKED)
            else:
                yield verdict
        ours = (*flow.verdicts(program), *self._call_graph.verdicts(program))
        yield from (verdict.unless_expected() for verdict in ours)
        yield from pitfalls.verdicts(program, self._schema)

    def _of_statements(self, program: Program) -> Iterator[Verdict]:
        definition, resolver = program.definition, self._resolver
        for fragment in program.fragments:
            if (position := fragment.position()) not in program.dynamic:
                yield from resolver.verdicts(fragment, definition)
            elif text := program.dynamic[position]:
                faults = list(resolver.syntax(text, program.sql_mode))
                yield from faults or resolver.verdicts(text, definition)
            else:
                yield Verdict(fragment, "dynamic SQL", Doubt.UNCHECKED)

    def _of_types(self, program: Program) -> Iterator[Verdict]:
        known = program, self._programs, self._schema, self._live_types
        types = {each.position(): ExpressionTypes(each, *known) for each in program.fragments}
        for fragment in program.fragments:
            yield from comparisons.verdicts(fragment, types[fragment.position()])
        narrowing = Narrowing(*known, lambda statement: types[statement.position()])
        yield from (verdict.unless_expected() for verdict in narrowing.verdicts())

    def _of_view(self, view: Program) -> list[Verdict]:
        if not (
            fault := self._resolver.prepare(f"SELECT * FROM {quote(view.definition.name)}", None)
        ):
            return []
        # The server's error for a broken view is vague. Preparing its query names the cause.
        verdicts = list(self._resolver.verdicts(view.fragments[0], view.definition))
        closer = [each for each in verdicts if isinstance(each.outcome, int)]
        if not closer and fault[1] == CALLS_A_WRITER:
            return verdicts
        return closer or [Verdict(view.fragments[0], fault[1], fault[0])]

    def _record(self, program: Program, verdict: Verdict) -> None:
        """Add a verdict to the report, at the line of the name that is at fault."""
        report, fragment, outcome = self._report, verdict.fragment, verdict.outcome
        if isinstance(outcome, Doubt):
            doubts = report.cannot_see if outcome is Doubt.DENIED else report.unchecked
            doubts.append(finding_at(program.definition, fragment.position(), verdict.message))
            return
        name = verdict.subject or name_in_error(verdict.message).rpartition(".")[2]
        at = fragment.names.index(name) if name in fragment.names else 0
        finding = replace(
            finding_at(program.definition, fragment.position(at), verdict.message),
            error=outcome or None,
            rule=verdict.rule or FAULTS[outcome],
            subject=name or " ".join(fragment.names[:4]),
        )
        listed = report.warnings if outcome == WARNING else report.findings
        (report.waived if self._is_waived(program, verdict) else listed).append(finding)

    def _is_waived(self, program: Program, verdict: Verdict) -> bool:
        """Whether a `lifekit: ignore` comment stands on the statement or on the line above it."""
        definition = program.definition
        first, last = (program.line(verdict.fragment.position(at)) for at in (0, -1))
        if definition.kind is Kind.VIEW:
            first = program.line(0)
        place = definition.place
        lines = self._read(place.path) if place else definition.rest.split("\n")
        above = lines[max(0, first - 2) : first - 1]
        return any(WAIVER.match(text.lstrip()) for text in above) or any(
            map(WAIVER.search, lines[first - 1 : last])
        )
