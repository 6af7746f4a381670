"""Compare a live database with its revision. It only reads."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from lifekit.connection import quote
from lifekit.deploy.catalog import Catalog, LiveProcedure, LiveView, Record
from lifekit.deploy.changes import Frozen
from lifekit.deploy.definition import Definition, Kind
from lifekit.deploy.roles import Account, Dialect
from lifekit.deploy.sqltext import words
from lifekit.deploy.tables import NEIGHBOURS, SHAPES
from lifekit.diagnosis import error_number
from lifekit.errors import AccessDeniedError, LifekitError, NotMigratedError

# Reading a view whose definer is gone: administrators are told so, others get a login error.
_NO_DEFINER = (1449, 1045, 1698)


class Status(StrEnum):
    MISSING = "missing"
    DIFFERS = "differs"
    CANNOT_SEE = "cannot see"


@dataclass(frozen=True)
class Finding:
    subject: Definition
    status: Status
    detail: str
    diff: str = ""


@dataclass(frozen=True)
class Report:
    revision: str
    objects: list[Definition]
    findings: list[Finding]

    @property
    def differences(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status is not Status.CANNOT_SEE]


def check(catalog: Catalog, frozen: Frozen) -> Report:
    revisions = catalog.revisions()
    if not revisions:
        raise NotMigratedError("Not migrated: the database has no revision. Run `lifekit upgrade`.")
    objects = frozen.objects_at(revisions)
    inspection = _Inspection(catalog, objects)
    findings = [finding for expected in objects for finding in inspection.findings(expected)]
    return Report(", ".join(revisions), objects, findings)


class _Inspection:
    def __init__(self, catalog: Catalog, objects: list[Definition]) -> None:
        self._catalog = catalog
        self._views = [view for view in objects if view.kind is Kind.VIEW]

    def findings(self, expected: Definition) -> Iterator[Finding]:
        compare = {Kind.TABLE: self._table, Kind.VIEW: self._view, Kind.PROCEDURE: self._procedure}
        try:
            yield from compare[expected.kind](expected)
        except AccessDeniedError as error:
            yield Finding(expected, Status.CANNOT_SEE, str(error))

    def _table(self, table: Definition) -> Iterator[Finding]:
        if finding := self._absence(table):
            yield finding
            return
        if shape := SHAPES.get(table.name):
            live = self._catalog.table_shape(table.name)
            if live != shape.lines:
                diff = _diff("\n".join(shape.lines), "\n".join(live))
                yield Finding(table, Status.DIFFERS, "its columns or keys differ", diff)
                return
        if table.name == "dxdy":
            rows = sorted(self._catalog.session.rows("SELECT x, y FROM dxdy"))
            if rows != sorted(NEIGHBOURS):
                diff = _diff("\n".join(map(str, sorted(NEIGHBOURS))), "\n".join(map(str, rows)))
                yield Finding(table, Status.DIFFERS, "its rows are not the eight neighbours", diff)

    def _view(self, view: Definition) -> Iterator[Finding]:
        if finding := self._absence(view):
            yield finding
            return
        live = self._catalog.view(view.name)
        assert live
        record = self._catalog.record(view)
        if not live.text:
            yield Finding(view, Status.CANNOT_SEE, "reading its text needs SHOW VIEW")
        elif record and record.view_text and not self._is_as_recorded(live, record):
            diff = _diff(_in_lines(record.view_text), _in_lines(live.text))
            yield Finding(view, Status.DIFFERS, "its text differs", diff)
        yield from self._provenance(view, live, record)

    def _procedure(self, procedure: Definition) -> Iterator[Finding]:
        catalog = self._catalog
        live = catalog.procedure(procedure.name)
        if catalog.has_parked_grants(procedure):
            detail = "replacing it was cut off, so its grants may still be parked"
            yield Finding(procedure, Status.DIFFERS, detail)
        if not live and catalog.sees_all_procedures():
            yield Finding(procedure, Status.MISSING, "it does not exist")
            return
        if not live or not live.definition:
            grant = Dialect.of(catalog).read_routines(Account.parse(catalog.account))
            yield Finding(procedure, Status.CANNOT_SEE, f"reading it needs: {grant}")
        # To MariaDB an optimizer hint is a comment like any other.
        elif not live.definition.has_code_of(procedure, hints_count=not catalog.is_mariadb):
            diff = _diff(procedure.code, live.definition.code)
            yield Finding(procedure, Status.DIFFERS, "its parameters or body differ", diff)
        if live:
            record = catalog.record(procedure)
            yield from self._provenance(procedure, live, record)
            if record and record.creation_mode not in (None, live.sql_mode):
                detail = f"its sql_mode is '{live.sql_mode}', not '{record.creation_mode}'"
                yield Finding(procedure, Status.DIFFERS, detail)

    def _absence(self, relation: Definition) -> Finding | None:
        found = self._catalog.relation_kind(relation.name)
        if found is relation.kind:
            return None
        if found:
            return Finding(relation, Status.DIFFERS, f"it is a {found.lower()}")
        try:
            # information_schema hides what we may not read; this tells hidden from missing.
            self._catalog.session.rows(f"SELECT 1 FROM {quote(relation.name)} LIMIT 0")
        except NotMigratedError:
            return Finding(relation, Status.MISSING, "it does not exist")
        return Finding(relation, Status.CANNOT_SEE, "information_schema does not list it")

    def _provenance(
        self, expected: Definition, live: LiveView | LiveProcedure, record: Record | None
    ) -> Iterator[Finding]:
        """Who made the object, from what, and with whose rights it runs."""
        if live.security != expected.security:
            detail = f"it has SQL SECURITY {live.security}, not {expected.security}"
            yield Finding(expected, Status.DIFFERS, detail)
        if not record or record.source_sha256 != expected.sha256:
            detail = "lk_deployed has no record of deploying this revision's text"
            yield Finding(expected, Status.DIFFERS, detail)
        elif live.definer != record.definer:
            detail = f"its definer is {live.definer}, not {record.definer}"
            yield Finding(expected, Status.DIFFERS, detail)
        if live.security == "DEFINER":
            exists = self._catalog.account_exists(live.definer)
            if exists is None:
                exists = self._view_definers.get(live.definer)
            if exists is None:
                detail = f"telling whether {live.definer} exists needs SELECT on mysql.user"
                yield Finding(expected, Status.CANNOT_SEE, detail)
            elif not exists:
                yield Finding(
                    expected, Status.DIFFERS, f"its definer {live.definer} does not exist"
                )

    @cached_property
    def _view_definers(self) -> dict[str, bool]:
        """Whether each definer of a view exists, learnt by reading the view."""
        exists: dict[str, bool] = {}
        for view in self._views:
            live = self._catalog.view(view.name)
            if live and live.security == "DEFINER":
                try:
                    self._catalog.session.rows(f"SELECT 1 FROM {quote(view.name)} LIMIT 0")
                    exists[live.definer] = True
                except LifekitError as error:
                    if error_number(error) in _NO_DEFINER:
                        exists.setdefault(live.definer, False)
        return exists

    def _is_as_recorded(self, live: LiveView, record: Record) -> bool:
        """Equal, but for the schema's name, which a restore may have changed."""
        then, now = words(record.view_text or ""), words(live.text)
        renamed = ((record.view_schema or "").lower(), self._catalog.database.lower())
        return len(then) == len(now) and all(
            pair[0] == pair[1] or (pair == renamed and now[at + 1 : at + 2] == ["."])
            for at, pair in enumerate(zip(then, now, strict=True))
        )


def _in_lines(view_text: str) -> str:
    return re.sub(r" (?=(from|join|where|and|or|group by|having|union) )|(?<=`,)", "\n", view_text)


def _diff(expected: str, live: str) -> str:
    lines = expected.splitlines(), live.splitlines()
    return "\n".join(difflib.unified_diff(*lines, "expected", "live", lineterm=""))
