"""Keep the table of step records up to date during a run on a server."""

from collections.abc import Collection

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.statements import drop
from lifekit.deploy.database.step_records import HalfDone, Progress, StepRecords
from lifekit.deploy.revisions.route import DOWN, STAMP, UP, Move, Route
from lifekit.deploy.settings import FORGET, Settings
from lifekit.sql.definition import Kind


class StepJournal:
    def __init__(self, catalog: Catalog, records: StepRecords, settings: Settings) -> None:
        self._catalog, self._records, self._settings = catalog, records, settings
        self._has_table = False
        self.resumed: set[str] = set()  # the revisions that an earlier run left half done

    def begin(self, route: Route, half_done: Collection[HalfDone]) -> None:
        """Forget the half-done revisions that this run does not go on with."""
        self._has_table = bool(self._catalog.relation_kind(self._records.name))
        self.resumed = {each.revision for each in half_done}
        continued = {(move.action, move.revision) for move in route.moves if move.alembic}
        for each in half_done if route.moves else ():
            if self._settings.resume == FORGET or (each.action, each.revision) not in continued:
                self._forget(each.revision, each.action)

    def progress(self, move: Move, file: str) -> Progress | None:
        if not self._has_table:
            return None
        return self._records.one(self._catalog, move.revision, move.action, file)

    def open(self, move: Move, file: str) -> None:
        create_table, insert = self._records.begin(move.revision, move.action, file)
        for statement in [insert] if self._has_table else [create_table, insert]:
            self._catalog.sender.run(statement)
        self._has_table = True

    def update(self, move: Move, file: str, **values: int | str | None) -> None:
        self._catalog.sender.run(self._records.update(move.revision, move.action, file, **values))

    def end_move(self, move: Move) -> None:
        """The records of the revision's other direction are out of date now."""
        if self._has_table and move.action in (UP, DOWN):
            self._forget(move.revision, UP if move.undoing else DOWN)

    def finish(self, route: Route) -> None:
        """Drop the records that a stamp has made void, and at base the whole table."""
        catalog, name = self._catalog, self._records.name
        if any(move.action == STAMP for move in route.moves):
            applied = {each.revision for each in route.history.leading_to(catalog.revisions())}
            for each in self._records.read(catalog):
                if each.revision not in applied or each.action == DOWN:
                    self._forget(each.revision, each.action)
        if route.moves and not catalog.revisions() and catalog.relation_kind(name):
            catalog.sender.run(drop(Kind.TABLE, name))

    def _forget(self, revision: str, action: str) -> None:
        self._catalog.sender.run(self._records.forget(revision, action))
