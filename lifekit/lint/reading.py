"""Read a database's programs, from their files where those have the live text."""

from contextlib import suppress
from dataclasses import replace

from lifekit.deploy.database.catalog import Catalog, UnknownSyntaxError
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import is_scratch
from lifekit.deploy.planning.comparison import Comparer
from lifekit.deploy.revisions.freezing import inheriting
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError, DeployError
from lifekit.lint.program import Program, line_of
from lifekit.lint.report import Finding, Report
from lifekit.sql.definition import Definition, Key, Kind


def live_programs(
    catalog: Catalog, history: RevisionHistory, settings: Settings, report: Report
) -> dict[Key, Program]:
    """Every stored program and view, parsed. Those that cannot be read go into the report."""
    lives = [o for o in catalog.snapshot() if o.kind is not Kind.TABLE and not is_scratch(o.name)]
    report.objects = len(lives)
    catalog.read_ahead(lives)
    if not catalog.sees_all_procedures():
        hidden = Finding(Kind.PROCEDURE, "*", None, 1, "this account may not see every routine")
        report.cannot_see.append(hidden)
    texts, programs = _BestTexts(catalog, history, settings), {}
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
            programs[live.key] = Program(definition)
        except ValueError as error:
            report.unchecked.append(finding_at(definition, 0, f"its blocks are unknown: {error}"))
    return programs


def finding_at(definition: Definition, position: int, message: str) -> Finding:
    file = definition.place.path if definition.place else None
    return Finding(definition.kind, definition.name, file, line_of(definition, position), message)


class _BestTexts:
    """Prefers a file's text to the server's, since it has the author's lines and comments."""

    def __init__(self, catalog: Catalog, history: RevisionHistory, settings: Settings) -> None:
        self._catalog, self._history = catalog, history
        self._files: dict[Key, Definition] = {}
        self._deployed: dict[Key, str] = {}
        self._comparer = Comparer(catalog, history.project, settings, {})
        with suppress(DeployError):  # a half-written file must not keep the database from a lint
            self._files = history.working_files()
        with suppress(AccessDeniedError):
            self._comparer = Comparer(catalog, history.project, settings)
            known = {script.revision for script in history.leading_to("heads")}
            self._deployed = history.paths_at(tuple(known.intersection(catalog.revisions())))

    def best(self, live: LiveObject) -> Definition | None:
        if not live.definition:
            return None
        frozen = self._history[self._deployed[live.key]] if live.key in self._deployed else None
        if file := self._files.get(live.key):
            file = self._history.adapted(inheriting(file, frozen) if frozen else file)
        for written in filter(None, (file, frozen)):
            twin = frozen if frozen and frozen.rest == written.rest else written
            pair = self._comparer.pair(twin, live)
            if pair and not any(each.diff for each in KINDS[live.kind].differences(pair)):
                mode = written.context.sql_mode if live.sql_mode is None else live.sql_mode
                written = replace(written, context=written.context._replace(sql_mode=mode))
                return self._catalog.server.stored(written)
        return live.definition
