"""Compare a live database with its revision, and change nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lifekit.db.diagnosis import NO_SUCH_TABLE, REFUSALS, WOULD_WRITE, error_number, server_message
from lifekit.deploy.commands import check_release
from lifekit.deploy.commands.check_release import Finding, Status
from lifekit.deploy.database.accounts import Account, Dialect
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS, TRIAL, Difference
from lifekit.deploy.database.kinds.trigger import group_of, live_order, misplaced
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import grant_holder, is_scratch
from lifekit.deploy.planning.comparison import Comparer
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError, LifekitError, NotMigratedError
from lifekit.progress import progress
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import literal, quote

# Reading a view whose definer is gone: administrators are told so, others get a login error.
_NO_DEFINER = (1449, 1045, 1698)
_NOT_ALLOWED = (1142, 1143, 1345)


@dataclass(frozen=True)
class Report:
    revision: str
    objects: list[Definition]
    findings: list[Finding]
    pending: list[str] = field(default_factory=list)  # revisions
    unmanaged: list[LiveObject] = field(default_factory=list)
    left_out: dict[Definition, str] = field(default_factory=dict)  # and the risk of that

    @property
    def differences(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status is not Status.CANNOT_SEE]


def check(catalog: Catalog, history: RevisionHistory, settings: Settings | None = None) -> Report:
    revisions = catalog.revisions()
    if not revisions and (steps := list(check_release.of_steps(catalog, history))):
        return Report("base", [], steps)
    if not revisions:
        raise NotMigratedError("Not migrated: the database has no revision. Run `lifekit upgrade`.")
    history.refuse_conflicts(revisions)
    state = history.paths_at(revisions)
    objects = [history[path] for path in state.values()]
    objects = [o for o in objects if o.kind is not Kind.TABLE or history.project.checks_tables]
    inspection = _Inspection(catalog, history, objects, settings or Settings())
    left_out = {each: risk for each in objects if (risk := inspection.risk_if_left_out(each))}
    objects = [each for each in objects if each not in left_out]
    findings: list[Finding] = []
    with progress("Checking", len(objects)) as advance:
        for expected in (each for each in objects if each.kind in KINDS):
            findings += inspection.findings(expected)
            advance()
    grants = [each for each in objects if each.kind is Kind.GRANT]
    findings += check_release.of_grants(catalog, history, settings or Settings(), grants)
    for rows in (each for each in objects if each.kind is Kind.ROWS):
        findings += check_release.of_rows(catalog, history, rows)
    drift, new_tables = check_release.of_tables(catalog, history)
    findings += [*drift, *check_release.of_steps(catalog, history)]
    applied = set(history.leading_to(revisions))
    pending = [s.revision for s in history.leading_to("heads") if s not in applied]
    unmanaged = [
        live
        for live in inspection.snapshot
        if live.kind is not Kind.TABLE and live.key not in state and not is_scratch(live.name)
    ]
    findings += check_release.of_unmanaged(catalog, history, settings or Settings(), unmanaged)
    unmanaged += [LiveObject(Kind.TABLE, name) for name in new_tables]
    return Report(", ".join(revisions), objects, findings, pending, unmanaged, left_out)


def drifted(
    catalog: Catalog, history: RevisionHistory, expected: Sequence[Definition], settings: Settings
) -> list[Key]:
    """The objects that are not as these definitions say."""
    inspection = _Inspection(catalog, history, expected, settings)
    return [each.key for each in expected if any(inspection.findings(each))]


def failure_to_open(catalog: Catalog, view: str) -> LifekitError | None:
    """The server's error for a view that does not open. PREPARE runs none of the view."""
    try:
        query = literal(f"SELECT * FROM {quote(view)}")
        catalog.session.run(catalog.harmlessly(f"PREPARE {TRIAL} FROM {query}"))
    except REFUSALS as error:
        return None if error_number(error) == WOULD_WRITE else error
    return None


def is_denial(error: LifekitError) -> bool:
    return error_number(error) in _NOT_ALLOWED


class _Inspection:
    def __init__(
        self,
        catalog: Catalog,
        history: RevisionHistory,
        expected: Sequence[Definition],
        settings: Settings,
    ) -> None:
        state = {each.key for each in expected}
        self.snapshot = catalog.snapshot()
        catalog.read_ahead(o for o in self.snapshot if o.key in state and o.kind is not Kind.TABLE)
        self._catalog, self._history, self._project = catalog, history, history.project
        self._order = history.firing_order(each for each in expected if each.kind is Kind.TRIGGER)
        self._firing = live_order(self.snapshot.of_kind(Kind.TRIGGER))
        self._views = [live for live in self.snapshot.of_kind(Kind.VIEW) if live.key in state]
        self._records_denied: AccessDeniedError | None = None
        try:
            self._comparer = Comparer(catalog, history.project, settings)
        except AccessDeniedError as error:
            self._comparer, self._records_denied = (
                Comparer(catalog, history.project, settings, {}),
                error,
            )

    def risk_if_left_out(self, expected: Definition) -> str | None:
        """What the project risks without an optional object that is absent, or None."""
        risk = self._project.risk_without(expected)
        is_known = self._records_denied or self._comparer.record(expected)
        return None if not risk or is_known or self.snapshot.find(expected) else risk

    def findings(self, expected: Definition) -> Iterator[Finding]:
        try:
            live = self.snapshot.find(expected)
            if KINDS[expected.kind].has_grants and self.snapshot.named(
                Kind.PROCEDURE, grant_holder(expected)
            ):
                detail = "replacing it was cut off, so its grants may still be parked"
                yield Finding(expected, Status.DIFFERS, detail)
            if not live:
                yield from self._absence(expected)
            elif expected.kind is Kind.TABLE:
                catalog = self._catalog
                applied = {s.revision for s in self._history.leading_to(catalog.revisions())}
                for difference in self._project.table_differences(catalog, expected, applied):
                    yield Finding(expected, Status.DIFFERS, *difference)
            elif self._records_denied:
                yield Finding(expected, Status.CANNOT_SEE, str(self._records_denied))
            else:
                yield from self._blind_spots(expected, live)
                for difference in filter(None, self._differences(expected, live)):
                    yield Finding(expected, Status.DIFFERS, *difference)
        except AccessDeniedError as error:
            yield Finding(expected, Status.CANNOT_SEE, str(error))

    def _differences(self, expected: Definition, live: LiveObject) -> Iterator[Difference | None]:
        record = self._comparer.record(expected)
        yield from self._comparer.differences(expected, live)
        yield self._comparer.collation_difference(expected, live)
        if not record or record.source_sha256 != expected.sha256:
            yield Difference("there is no record of deploying this revision's text")
        if live.kind is Kind.TRIGGER:
            group = group_of(expected)
            yield misplaced(self._order[group], self._firing.get(group, []))
        if self._has_definer(live) is False:
            yield Difference(f"its definer {live.definer} does not exist")
        elif (error := self._failures.get(live.key)) and not is_denial(error):
            yield Difference(f"it no longer opens: {server_message(error.__cause__ or error)}")

    def _blind_spots(self, expected: Definition, live: LiveObject) -> Iterator[Finding]:
        if not live.definition:
            yield Finding(expected, Status.CANNOT_SEE, self._needed_to_read(expected))
        if self._has_definer(live) is None:
            detail = f"telling whether {live.definer} exists needs SELECT on mysql.user"
            yield Finding(expected, Status.CANNOT_SEE, detail)

    def _absence(self, expected: Definition) -> Iterator[Finding]:
        catalog, kind = self._catalog, KINDS[expected.kind]
        if rival := self.snapshot.rival(expected):
            yield Finding(expected, Status.DIFFERS, f"it is a {rival.kind.lower()}")
        elif not self._could_see(expected):
            yield Finding(expected, Status.CANNOT_SEE, self._needed_to_read(expected))
        else:
            record = self._comparer.record(expected)
            rendering = record.rendering_of(expected) if record else None
            zone = (record and record.context.time_zone) or "SYSTEM"
            now = catalog.session.value("SELECT CONCAT(CONVERT_TZ(NOW(), @@time_zone, %s))", zone)
            if not kind.may_vanish(expected, rendering, now or ""):
                yield Finding(expected, Status.MISSING, "it does not exist")

    def _could_see(self, expected: Definition) -> bool:
        """Whether the account would see the object if it existed."""
        catalog = self._catalog
        if KINDS[expected.kind].has_cased_name:
            error = failure_to_open(catalog, expected.name)
            return error is not None and error_number(error) == NO_SUCH_TABLE
        if KINDS[expected.kind].has_grants:
            return catalog.sees_all_procedures()
        table = expected.trigger.table if expected.kind is Kind.TRIGGER else "*"
        return catalog.privileges.holds(expected.kind, catalog.database, table)

    def _needed_to_read(self, expected: Definition) -> str:
        if KINDS[expected.kind].has_grants:
            grant = Dialect.of(self._catalog).read_routines(Account.parse(self._catalog.account))
            return f"reading it needs: {grant}"
        needed = {Kind.TABLE: "SELECT", Kind.VIEW: "SELECT and SHOW VIEW"}
        return f"reading it needs {needed.get(expected.kind, expected.kind)}"

    def _has_definer(self, live: LiveObject) -> bool | None:
        """Whether the object's definer exists. None if this account cannot tell."""
        if live.security != "DEFINER" or not live.definer:
            return True
        exists = self._catalog.account_exists(live.definer)
        return self._view_definers.get(live.definer) if exists is None else exists

    @cached_property
    def _failures(self) -> dict[Key, LifekitError | None]:
        return {view.key: failure_to_open(self._catalog, view.name) for view in self._views}

    @cached_property
    def _view_definers(self) -> dict[str | None, bool]:
        """Whether each definer of a view exists, learnt by opening the view."""
        exists: dict[str | None, bool] = {}
        for view in (each for each in self._views if each.security == "DEFINER"):
            if not (error := self._failures[view.key]):
                exists[view.definer] = True
            elif error_number(error) in _NO_DEFINER:
                exists.setdefault(view.definer, False)
        return exists
