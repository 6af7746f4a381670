"""The part of `check` that is not objects: grants, rows, tables and steps."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from lifekit.deploy.actions.rows import unfitness
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.held_grants import HeldGrants, left_with_another, missing_part
from lifekit.deploy.database.kinds.base import text_diff
from lifekit.deploy.database.lookup_table import LookupTable
from lifekit.deploy.database.objects import LedgerRow, LiveObject
from lifekit.deploy.database.row_edits import Direction, RowChange
from lifekit.deploy.database.step_records import OWN_CODE, HalfDone, Progress, half_done
from lifekit.deploy.guards.other_databases import Bounds
from lifekit.deploy.revisions import notes
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import UP
from lifekit.deploy.revisions.scripted import changed_between
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.grants import Grant, On
from lifekit.sql.step_file import RAN_AS, SHORT_HASH, StepFile, digest_of


class Status(StrEnum):
    MISSING = "missing"
    DIFFERS = "differs"
    CANNOT_SEE = "cannot see"


class Subject(NamedTuple):
    """A finding's subject that has no definition in a file, such as a table or a step."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.lower()} {self.name}"


@dataclass(frozen=True)
class Finding:
    subject: Definition | Subject
    status: Status
    detail: str
    diff: str = ""


def of_grants(
    catalog: Catalog, history: RevisionHistory, settings: Settings, grants: Sequence[Definition]
) -> Iterator[Finding]:
    held = HeldGrants(catalog)
    sees_all = bool(grants) and catalog.privileges.holds("SELECT", catalog.database)
    records: dict[Key, LedgerRow] = {}
    with suppress(AccessDeniedError):
        records = history.project.grant_ledger.read(catalog) if grants else {}
    wanted = {history.project.grant_for(each, settings).definition.key for each in grants}

    def holds_unasked(grant: Grant) -> bool | None:
        return grant.definition.key not in wanted and held.holds(grant)

    for definition in () if history.project.is_rehearsal else grants:
        grant = history.project.grant_for(definition, settings)
        if said := left_with_another(records.get(definition.key), grant, holds_unasked):
            yield Finding(Subject(Kind.GRANT, definition.name), Status.DIFFERS, said)
        if (is_held := held.holds(grant)) is None:
            detail = f"that needs SELECT on mysql.{held.table_of(grant)}"
            yield Finding(definition, Status.CANNOT_SEE, detail)
        elif not is_held:
            yield Finding(
                definition, Status.MISSING, f"{grant.account.rstrip('@')} does not hold it"
            )
        # The server keeps a grant when its table or column is dropped or renamed.
        elif (
            grant.on is On.TABLE
            and sees_all
            and (gone := missing_part(grant, held.columns_of(grant.name)))
        ):
            yield Finding(
                Subject(Kind.GRANT, definition.name), Status.MISSING, f"there is no {gone}"
            )


def of_rows(catalog: Catalog, history: RevisionHistory, file: Definition) -> Iterator[Finding]:
    rows = history.rows(history.path_of(file))
    change = RowChange(rows, rows, Direction.MEND, "")
    try:
        table = LookupTable.find(catalog, file.name)
        obstacle = unfitness(change, table)
        if obstacle and not catalog.privileges.holds("SELECT", catalog.database):
            yield Finding(file, Status.CANNOT_SEE, f"reading them needs SELECT on {file.name}")
        elif obstacle:
            yield Finding(Subject(Kind.ROWS, file.name), Status.DIFFERS, obstacle)
        elif table and (edits := change.edits(table, table.fetch)).hotfixes:
            count = len(found := list(edits.hotfixes.values()))
            detail = (
                f"{count:,} {'row is' if count == 1 else 'rows are'} not as in the revision (-)"
            )
            yield Finding(file, Status.DIFFERS, detail, edits.diff(found))
    except AccessDeniedError as error:
        yield Finding(file, Status.CANNOT_SEE, str(error))


def of_unmanaged(
    catalog: Catalog, history: RevisionHistory, settings: Settings, lives: list[LiveObject]
) -> Iterator[Finding]:
    bounds = Bounds(history.project, settings, catalog.database)
    if bounds.unreachable or bounds.disables_events:
        for each in catalog.definitions(lives):
            for breach in bounds.of_unmanaged(each):
                yield Finding(Subject(each.kind, each.name), Status.DIFFERS, breach)


def of_tables(catalog: Catalog, history: RevisionHistory) -> tuple[list[Finding], list[str]]:
    """The findings about tables, and the names of the tables that no revision made."""
    records = history.project.tables
    try:
        if not (then := records.revisions(catalog)):
            return [], []
        recorded = records.recorded(catalog)
        live = records.live(catalog, recorded)
    except AccessDeniedError:
        return [], []
    if not records.is_current(catalog):
        is_open = changed_between(history, then, catalog.revisions())
        skipped = {name for name in {*recorded, *live} if is_open(name, recorded.get(name, ""))}
        recorded = {name: shape for name, shape in recorded.items() if name not in skipped}
        live = {name: shape for name, shape in live.items() if name not in skipped}
    findings, sees_all = [], catalog.privileges.holds("SELECT", catalog.database)
    is_midway = recorded != live and bool(unfinished(catalog, history))
    for name, shape in sorted(recorded.items()):
        table, now = Subject(Kind.TABLE, name), live.get(name)
        if name not in live and sees_all:
            findings.append(Finding(table, Status.MISSING, "it does not exist"))
        elif now is None:
            findings.append(Finding(table, Status.CANNOT_SEE, "reading it needs SELECT"))
        elif now != shape:
            cause = "by or since a half-done" if is_midway else "outside any"
            detail = f"it was changed {cause} revision"
            findings.append(Finding(table, Status.DIFFERS, detail, text_diff(shape, now)))
    return findings, sorted(live.keys() - recorded.keys())


def unfinished(catalog: Catalog, history: RevisionHistory) -> list[HalfDone]:
    applied = {script.revision for script in history.leading_to(catalog.revisions())}
    return half_done(_records(catalog, history), applied)


def of_steps(catalog: Catalog, history: RevisionHistory) -> Iterator[Finding]:
    for half in unfinished(catalog, history):
        yield Finding(Subject("revision", half.revision), Status.DIFFERS, str(half))
    ran: dict[str, dict[str, Progress]] = {}
    for each in _records(catalog, history):
        if each.action == UP and each.file != OWN_CODE and each.file_sha256:
            ran.setdefault(each.revision, {})[each.file] = each
    for revision in (
        s.revision for s in history.leading_to(catalog.revisions()) if s.revision in ran
    ):
        phases = (notes.BEFORE, notes.AFTER)
        files = {f"{p}/{path.name}": path for p in phases for path in history.steps(revision, p)}
        for name in sorted(files.keys() | ran[revision].keys()):
            path, record = files.get(name), ran[revision].get(name)
            if path and record:
                is_same = digest_of(path) == record.file_sha256
                if is_same or _has_run_all(history.step_file(path), record):
                    continue
            what = "edited" if path and record else "added" if path else "removed"
            detail = f"it was {what} after this database ran the revision"
            if path and record:
                detail += (
                    ". If another database needed that, and this one is right as it is, add to "
                    f"the file: -- lifekit: {RAN_AS} {(record.done_sha256 or '')[:SHORT_HASH]}"
                )
            yield Finding(Subject("step", f"{revision}/{name}"), Status.DIFFERS, detail)


def _has_run_all(file: StepFile, record: Progress) -> bool:
    file = file.with_escapes(record.saved.escapes)
    return record.place_in(file) == len(file)


def _records(catalog: Catalog, history: RevisionHistory) -> list[Progress]:
    try:
        return history.project.steps.read(catalog)
    except AccessDeniedError:
        return []
