"""Keep the record of what each table looks like up to date during a run on a server."""

import logging

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.statements import drop
from lifekit.deploy.database.table_records import DeclaredChanges
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.route import STAMP, Route
from lifekit.deploy.revisions.scripted import changed_between
from lifekit.sql.definition import Kind
from lifekit.text import some

log = logging.getLogger("lifekit.deploy")


class TableTracker:
    def __init__(self, catalog: Catalog, project: Project) -> None:
        self._catalog, self._records = catalog, project.tables
        self._is_wanted = not project.checks_tables  # such a project has rules of its own
        self._is_current = False  # the record is of the revision that the database is at
        self._is_changing = False  # the present move has begun to change tables

    def begin(self, route: Route) -> None:
        """Catch up with revisions that a script or an older lifekit has run."""
        catalog, records = self._catalog, self._records
        if self._is_wanted and route.heads and (recorded_at := records.revisions(catalog)):
            self._is_current = True
            if not (records.is_current(catalog) or catalog.read_only):
                records.catch_up(catalog, changed_between(route.history, recorded_at, route.heads))

    def will_change(self, *, is_resumed: bool) -> None:
        """Note what differs from the record now, so that the move is not taken to have done it."""
        is_due = self._is_current and not self._is_changing and not is_resumed
        if is_due and (drifted := self._records.note_drift(self._catalog)):
            log.warning(
                "Warning: the table %s was changed outside any revision. See `lifekit check`.",
                some(drifted),
            )
        self._is_changing = True

    def end_move(self, declared: DeclaredChanges, *, is_resumed: bool) -> None:
        """Record the tables before Alembic writes the revision down, so a rerun does it again."""
        if self._is_current and (self._is_changing or is_resumed):
            self._records.record(self._catalog, declared)
        self._is_changing = False

    def arrived(self) -> None:
        """Alembic has written the revision down."""
        if self._is_current:
            self._records.mark(self._catalog)

    def finish(self, route: Route) -> None:
        """Start a record if there is none or after a stamp, and drop it at base."""
        catalog, records = self._catalog, self._records
        is_stamp = any(move.action == STAMP for move in route.moves)
        if not catalog.revisions():
            if route.moves and catalog.relation_kind(records.name):
                catalog.sender.run(drop(Kind.TABLE, records.name))
        elif self._is_wanted and not catalog.read_only and (is_stamp or not self._is_current):
            records.record(catalog)
            if catalog.relation_kind(records.name):
                records.mark(catalog)
