"""The part of a live run that is not objects: steps, a revision's own SQL, and table records."""

import logging
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager

from lifekit.connection import Session
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sessions import wait_for_lock
from lifekit.deploy.database.statements import STEP_LOCK, drop
from lifekit.deploy.database.step_records import OWN_CODE, UNKNOWABLE, HalfDone, Progress
from lifekit.deploy.execution.steps import StepRun
from lifekit.deploy.planning.plan import Step
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.route import DOWN, STAMP, UP, Move, Route
from lifekit.deploy.settings import FORGET, Settings
from lifekit.deploy.sql.definition import Kind
from lifekit.deploy.sql.step_file import digest_of
from lifekit.text import some

log = logging.getLogger("lifekit.deploy")


class TableWork:
    def __init__(
        self,
        catalog: Catalog,
        project: Project,
        settings: Settings,
        connect: Callable[[], AbstractContextManager[Session]],
    ) -> None:
        self._catalog, self._project, self._settings = catalog, project, settings
        self._steps, self._tables, self._connect = project.steps, project.tables, connect
        self._has_records = self._is_current = self._is_changing = False
        self._resumed: set[str] = set()

    def begin(self, route: Route, half_done: Collection[HalfDone]) -> None:
        catalog = self._catalog
        self._is_current = not self._project.checks_tables and self._tables.is_current(catalog)
        self._has_records = bool(catalog.relation_kind(self._steps.name))
        resumed = {(move.action, move.revision) for move in route.moves if move.alembic}
        self._resumed = {each.revision for each in half_done}
        for each in half_done if route.moves else ():
            if self._settings.resume == FORGET or (each.action, each.revision) not in resumed:
                catalog.sender.run(self._steps.forget(each.revision, each.action))

    def will_change(self, move: Move) -> None:
        """What differs from its record now is no work of this revision's."""
        is_due = self._is_current and not self._is_changing and move.revision not in self._resumed
        if is_due and (drifted := self._tables.note_drift(self._catalog)):
            log.warning(
                "Warning: the table %s was changed outside any revision. If this one changes it "
                "too, the result counts as right.",
                some(drifted),
            )
        self._is_changing = True

    def run_step(self, move: Move, step: Step) -> None:
        self.will_change(move)
        digest = step.file.digest().hexdigest() if step.is_skipped else ""
        self._begin(move, step.name)
        if not step.is_skipped:
            with self._connect() as session:
                session.run("SET SESSION sql_mode = DEFAULT, innodb_lock_wait_timeout = DEFAULT")
                # The server may still be at a statement of a client that was killed.
                wait_for_lock(session, STEP_LOCK, "An earlier run's statement", self._settings)
                progress = self._progress(move, step.name)
                assert progress
                if progress.done < len(step.file):
                    log.info("Running %s", step.name)
                table = self._steps.table
                digest = StepRun(
                    self._catalog, session, step.file, progress, table, self._settings
                ).run()
        whole: dict[str, int | str] = {
            "done": len(step.file),
            "done_sha256": digest,
            "file_sha256": digest_of(step.file.path),
        }
        self._update(move, step.name, started=None, session=None, **whole)

    def has_run_code(self, move: Move) -> bool:
        progress = self._has_records and self._progress(move, OWN_CODE)
        return bool(progress and progress.file_sha256)

    def code_begins(self, move: Move) -> None:
        self.will_change(move)
        self._begin(move, OWN_CODE)
        self._update(move, OWN_CODE, started=UNKNOWABLE)

    def code_ends(self, move: Move, sent: int, *, is_whole: bool) -> None:
        earlier = self._progress(move, OWN_CODE)
        done = max(sent, earlier.done if earlier else 0)  # a rerun may fail sooner
        ended = UNKNOWABLE if is_whole else None
        self._update(move, OWN_CODE, done=done, started=None, file_sha256=ended)

    def end_move(self, move: Move, named: Collection[str]) -> None:
        """Before its revision is written down, so that a rerun comes here again."""
        if self._has_records and move.action in (UP, DOWN):
            self._catalog.sender.run(
                self._steps.forget(move.revision, UP if move.undoing else DOWN)
            )
        if self._is_current and (self._is_changing or named or move.revision in self._resumed):
            self._tables.record(self._catalog, named)
        self._is_changing = False

    def arrived(self) -> None:
        if self._is_current:
            self._tables.mark(self._catalog)

    def finish(self, route: Route) -> None:
        catalog = self._catalog
        if is_stamp := any(move.action == STAMP for move in route.moves):
            applied = {each.revision for each in route.history.leading_to(catalog.revisions())}
            for each in self._steps.read(catalog):
                if each.revision not in applied or each.action == DOWN:
                    catalog.sender.run(self._steps.forget(each.revision, each.action))
        if not catalog.revisions():
            for name in (self._steps.name, self._tables.name):
                if route.moves and catalog.relation_kind(name):
                    catalog.sender.run(drop(Kind.TABLE, name))
        elif not (self._project.checks_tables or catalog.read_only) and (
            is_stamp or not self._is_current
        ):
            self._tables.record(catalog)
            if catalog.relation_kind(self._tables.name):
                self._tables.mark(catalog)

    def _begin(self, move: Move, file: str) -> None:
        for statement in self._steps.begin(move.revision, move.action, file)[self._has_records :]:
            self._catalog.sender.run(statement)
        self._has_records = True

    def _update(self, move: Move, file: str, **values: int | str | None) -> None:
        self._catalog.sender.run(self._steps.update(move.revision, move.action, file, **values))

    def _progress(self, move: Move, file: str) -> Progress | None:
        return self._steps.one(self._catalog, move.revision, move.action, file)
