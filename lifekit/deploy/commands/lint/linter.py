"""Lint every object of a database, and say where each finding stands in the project's files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from lifekit.connection import quote
from lifekit.deploy.commands.lint.blocks import Fragment, Scope, fragments, split
from lifekit.deploy.commands.lint.harmless import Harmless
from lifekit.deploy.commands.lint.resolver import CALLS_A_WRITER, Doubt, Resolver, Verdict
from lifekit.deploy.commands.lint.stand_ins import StandIns, habits_of
from lifekit.deploy.database.catalog import Catalog, UnknownSyntaxError
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import PINNED, is_scratch
from lifekit.deploy.execution.progress import progress
from lifekit.deploy.planning.comparison import Comparer
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.deploy.sql.definition import Definition, Key, Kind
from lifekit.deploy.sql.lexer import scan, unquote
from lifekit.deploy.sql.sources import read_folder, read_text
from lifekit.errors import AccessDeniedError, DeployError

WAIVER = re.compile(r"(?i)(?:--|#|/\*)[ \t]*+lifekit: ?ignore")


@dataclass(frozen=True)
class Finding:
    kind: Kind
    name: str
    file: Path | None  # None if no file has the live text; the line is then SHOW CREATE's
    line: int
    message: str
    error: int | None = None  # the server's number


@dataclass
class Report:
    objects: int = 0
    statements: int = 0
    findings: list[Finding] = field(default_factory=list)
    waived: list[Finding] = field(default_factory=list)
    unchecked: list[Finding] = field(default_factory=list)
    cannot_see: list[Finding] = field(default_factory=list)


def lint(catalog: Catalog, history: RevisionHistory, settings: Settings) -> Report:
    harmless = Harmless(catalog)
    with harmless.session():
        return _lint(catalog, history, settings, harmless)


def _lint(
    catalog: Catalog, history: RevisionHistory, settings: Settings, harmless: Harmless
) -> Report:
    report, snapshot = Report(), catalog.snapshot()
    lives = [live for live in snapshot if live.kind is not Kind.TABLE and not is_scratch(live.name)]
    report.objects = len(lives)
    catalog.read_ahead(lives)
    report.cannot_see += _hidden_kinds(catalog)
    texts = _Texts(catalog, history, settings)
    programs: dict[Key, tuple[Definition, list[Fragment]]] = {}
    for live in lives:
        try:
            definition = texts.best(live)
        except UnknownSyntaxError as error:
            report.unchecked.append(Finding(live.kind, live.name, None, 1, str(error)))
            continue
        if not definition and live.rendering and live.kind is Kind.VIEW:
            # A read-only session may not open a view whose function writes.
            definition = Definition(live.kind, live.name, "", f" AS {live.rendering}")
        if not definition:
            report.cannot_see.append(Finding(live.kind, live.name, None, 1, "its text is hidden"))
            continue
        try:
            programs[live.key] = definition, _fragments_of(definition)
        except (ValueError, RecursionError) as error:
            report.unchecked.append(_finding(definition, 0, f"its blocks are unknown: {error}"))

    def change_tables(statement: str, mode: str | None) -> None:
        harmless.allow_writes(True)
        catalog.sender.run(statement, PINNED._replace(sql_mode=mode or PINNED.sql_mode))

    stand_ins = StandIns(
        {key: habits_of(found, each.context.sql_mode) for key, (each, found) in programs.items()},
        {live.key[1] for live in snapshot if KINDS[live.kind].has_cased_name},
        change_tables if harmless.may_create_tables else None,
    )
    resolver = Resolver(catalog, stand_ins, harmless)
    with progress("Linting", len(programs)) as advance:
        for key, (definition, found) in programs.items():
            stand_ins.enter(key)
            report.statements += len(found)
            for fragment in found:
                for verdict in _verdicts(resolver, fragment, definition):
                    _file(report, definition, verdict, texts)
            advance()
    stand_ins.clear()
    catalog.sender.enter()
    return report


def _hidden_kinds(catalog: Catalog) -> Iterator[Finding]:
    if not catalog.sees_all_procedures():
        yield Finding(Kind.PROCEDURE, "*", None, 1, "this account may not see every routine")


def _fragments_of(definition: Definition) -> list[Fragment]:
    """Their tokens' positions are in `definition.rest`."""
    mode, rest = definition.context.sql_mode, definition.rest
    body = KINDS[definition.kind].body(definition)
    start, tokens = rest.rindex(body), scan(rest, mode)
    inside = [t for t in tokens if start <= t.start() < start + len(body) and t[0][:2] != "/*"]
    if definition.kind is Kind.VIEW:
        return [Fragment(inside, Scope())]
    names = []
    if KINDS[definition.kind].has_grants:
        if definition.routine.language != "SQL":
            raise ValueError(f"it is written in {definition.routine.language}")
        for parameter in split(Fragment(scan(definition.routine.parameters, mode), Scope()), 1, -1):
            modes = sum(word in ("IN", "OUT", "INOUT") for word in parameter.words[:2])
            names.append(unquote(parameter.words[modes]).lower())
    return fragments(inside, names)


def _verdicts(resolver: Resolver, fragment: Fragment, definition: Definition) -> list[Verdict]:
    if definition.kind is not Kind.VIEW:
        return list(resolver.verdicts(fragment, definition))
    if not (fault := resolver.prepare(f"SELECT * FROM {quote(definition.name)}", None)):
        return []
    # Of a view the server says only that something is wrong. Of its query, what.
    closer = [v for v in resolver.verdicts(fragment, definition) if isinstance(v.outcome, int)]
    if not closer and fault[1] == CALLS_A_WRITER:
        return list(resolver.verdicts(fragment, definition))
    return closer or [Verdict(fragment, fault[1], fault[0])]


def _file(report: Report, definition: Definition, verdict: Verdict, texts: "_Texts") -> None:
    tokens = verdict.fragment.tokens
    named = re.search(r"'([^']*+)'|(?:PROCEDURE|FUNCTION) ([^ ;]++)", verdict.message)
    culprit = (named[1] or named[2] or "").rpartition(".")[2].lower() if named else None
    token = next((each for each in tokens if unquote(each[0]).lower() == culprit), tokens[0])
    if isinstance(verdict.outcome, Doubt):
        doubts = report.cannot_see if verdict.outcome is Doubt.DENIED else report.unchecked
        doubts.append(_finding(definition, tokens[0].start(), verdict.message))
        return
    finding = replace(_finding(definition, token.start(), verdict.message), error=verdict.outcome)
    first, last = (_line(definition, each.start()) for each in (tokens[0], tokens[-1]))
    if definition.kind is Kind.VIEW:
        first = _line(definition, 0)
    lines = texts.lines(definition)
    above = [text for text in lines[max(0, first - 2) : first - 1] if WAIVER.match(text.lstrip())]
    is_waived = above or any(map(WAIVER.search, lines[first - 1 : last]))
    (report.waived if is_waived else report.findings).append(finding)


def _finding(definition: Definition, position: int, message: str) -> Finding:
    file = definition.place.path if definition.place else None
    return Finding(definition.kind, definition.name, file, _line(definition, position), message)


def _line(definition: Definition, position: int) -> int:
    if definition.place:  # counted from the end, since the head may have been rewritten
        return definition.place.end_line - definition.rest.count("\n", position)
    return 1 + definition.rest.count("\n", 0, position)


class _Texts:
    """The files' text has the lines and comments that the author knows, if it is the live one."""

    def __init__(self, catalog: Catalog, history: RevisionHistory, settings: Settings) -> None:
        self._catalog, self._history = catalog, history
        self._files: dict[Key, Definition] = {}
        self._deployed: dict[Key, str] = {}
        self._comparer = Comparer(catalog, history.project, settings, {})
        self._read = cache(lambda path: read_text(path).split("\n"))
        with suppress(DeployError):  # a half-written file must not keep the database from a lint
            self._files = read_folder(history.project.procedures)
        with suppress(AccessDeniedError):
            self._comparer = Comparer(catalog, history.project, settings)
            known = {script.revision for script in history.leading_to("heads")}
            self._deployed = history.paths_at(tuple(known.intersection(catalog.revisions())))

    def best(self, live: LiveObject) -> Definition | None:
        if not live.definition:
            return None
        frozen = self._history[self._deployed[live.key]] if live.key in self._deployed else None
        file = self._files.get(live.key)
        for written in filter(None, (file, frozen)):
            twin = frozen if frozen and frozen.rest == written.rest else written
            pair = self._comparer.pair(twin, live)
            if pair and not any(each.diff for each in KINDS[live.kind].differences(pair)):
                mode = written.context.sql_mode if live.sql_mode is None else live.sql_mode
                written = replace(written, context=written.context._replace(sql_mode=mode))
                return self._catalog.server.stored(written)
        return live.definition

    def lines(self, definition: Definition) -> list[str]:
        return (
            self._read(definition.place.path) if definition.place else definition.rest.split("\n")
        )
