"""The part of a live run that is not objects: steps, a revision's own SQL, and table records."""

import logging
from collections.abc import Collection
from functools import cached_property, partial
from typing import Any

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.client import client_for, login_of
from lifekit.deploy.database.programs import LivePrograms
from lifekit.deploy.database.sessions import LONGEST_IDLE, wait_for_lock
from lifekit.deploy.database.statements import STEP_LOCK, drop
from lifekit.deploy.database.step_records import OWN_CODE, UNKNOWABLE, HalfDone, Progress, Saved
from lifekit.deploy.database.table_records import Doings
from lifekit.deploy.execution.own_calls import OwnCalls
from lifekit.deploy.execution.resuming import outlives_a_rollback
from lifekit.deploy.execution.steps import StepRun
from lifekit.deploy.planning.losses import LossGuard
from lifekit.deploy.planning.other_databases import Bounds
from lifekit.deploy.planning.plan import Step
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.route import DOWN, STAMP, UP, Move, Route
from lifekit.deploy.revisions.scripted import changed_between
from lifekit.deploy.settings import AFTER, AGAIN, FORGET, Settings
from lifekit.errors import DeployError
from lifekit.sql.definition import Kind
from lifekit.sql.expansion import Expander
from lifekit.sql.lexer import quote
from lifekit.sql.step_file import StepFile, digest_of
from lifekit.text import some

log = logging.getLogger("lifekit.deploy")


class TableWork:
    def __init__(
        self,
        catalog: Catalog,
        project: Project,
        settings: Settings,
    ) -> None:
        self._catalog, self._project, self._settings = catalog, project, settings
        self._steps, self._tables = project.steps, project.tables
        self._has_records = self._is_current = self._is_changing = False
        self._resumed: set[str] = set()
        self.guard = LossGuard(catalog.server, starts_empty=False)
        self.bounds = Bounds(project, settings, catalog.database)

    def begin(self, route: Route, half_done: Collection[HalfDone]) -> None:
        catalog = self._catalog
        starts_empty = bool(route.moves) and not route.heads and self._project.is_empty(catalog)
        self.guard = LossGuard(catalog.server, starts_empty=starts_empty)
        then = None if self._project.checks_tables else self._tables.revisions(catalog)
        self._is_current = bool(then and route.heads)
        if then and route.heads and not (self._tables.is_current(catalog) or catalog.read_only):
            self._tables.catch_up(catalog, changed_between(route.history, then, route.heads))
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
                "Warning: the table %s was changed outside any revision. See `lifekit check`.",
                some(drifted),
            )
        self._is_changing = True

    def run_step(self, move: Move, step: Step) -> None:
        self.will_change(move)
        self._begin(move, step.name)
        file = step.file if step.is_skipped else self._run_file(move, step)
        self._drop_kept_tables(move, step.name)
        progress = self._progress(move, step.name)
        if not (progress and progress.file_sha256 and step.start == len(file)) or step.is_skipped:
            self._update(
                move,
                step.name,
                done=len(file),
                done_sha256=file.digest().hexdigest(),
                file_sha256=digest_of(file.path),
                started=None,
                session=Saved(escapes=dict(file.reading.escapes)).as_json(),
            )

    def _run_file(self, move: Move, step: Step) -> StepFile:
        catalog = self._catalog
        if step.start == len(step.file):
            for statement in step.file:
                self.guard.has_run(Expander(LivePrograms(catalog)).expand(statement))
            return step.file
        with client_for(self._login) as client:
            client.send(f"USE {quote(catalog.database)}")
            client.send(f"SET SESSION wait_timeout = {LONGEST_IDLE}")
            # The server may still be at a statement of a client that was killed.
            wait_for_lock(client.rows, STEP_LOCK, "An earlier run's statement", self._settings)
            if catalog.session.value(f"SELECT IS_USED_LOCK({STEP_LOCK})") != client.id:
                raise DeployError("The connection for a step reached another server. Use --url.")
            progress = self._progress(move, step.name)
            assert progress
            log.info("Running %s", step.name)
            write = partial(self._update, move, step.name)
            return StepRun(
                catalog, client, step.file, progress, write, self.guard, self.bounds, self._settings
            ).run()

    def _drop_kept_tables(self, move: Move, file: str) -> None:
        if move.revision in self._resumed and (progress := self._progress(move, file)):
            for table in self._catalog.objects(Kind.TABLE):
                if table.name.startswith(f"lk_kept_{progress.id}_"):
                    self._catalog.sender.run(drop(Kind.TABLE, table.name))

    @cached_property
    def _login(self) -> dict[str, Any]:
        return login_of(self._catalog.session)

    def has_run_code(self, move: Move) -> bool:
        progress = self._has_records and self._progress(move, OWN_CODE)
        if not (progress and progress.has_begun):
            return False
        return bool(progress.file_sha256) or self._settings.resume == AFTER

    def earlier_calls(self, move: Move) -> tuple[int, str | None]:
        """How many of its own statements an earlier run has committed, and their hash."""
        is_asked = self._has_records and self._settings.resume != AGAIN
        progress = self._progress(move, OWN_CODE) if is_asked else None
        return (progress.done, progress.done_sha256) if progress else (0, None)

    def code_begins(self, move: Move) -> None:
        self.will_change(move)
        self._begin(move, OWN_CODE)
        self._update(move, OWN_CODE, started=UNKNOWABLE, done_sha256=None)

    def code_ends(self, move: Move, calls: OwnCalls, *, is_whole: bool) -> None:
        """Only a hash lets a rerun pass over the statements that are done."""
        if is_whole:
            self._update(move, OWN_CODE, done=len(calls.sent), started=None, file_sha256=UNKNOWABLE)
        elif len(calls.sent) <= calls.earlier[0] != 0 and not calls.failed:
            self._update(move, OWN_CODE, started=None, done_sha256=calls.earlier[1])
        else:
            undone = [*calls.sent[calls.committed :], *calls.failed]
            is_sure = not (calls.is_in_doubt or outlives_a_rollback(self._catalog, undone))
            digest = calls.hashes[calls.committed] if is_sure and calls.can_be_resumed else None
            started = None if is_sure else UNKNOWABLE
            self._update(move, OWN_CODE, done=calls.committed, started=started, done_sha256=digest)

    def end_move(self, move: Move, doings: Doings) -> None:
        """Before its revision is written down, so that a rerun comes here again."""
        if self._has_records and move.action in (UP, DOWN):
            self._catalog.sender.run(
                self._steps.forget(move.revision, UP if move.undoing else DOWN)
            )
        if self._is_current and (self._is_changing or move.revision in self._resumed):
            self._tables.record(self._catalog, doings)
        self._is_changing = False
        self.guard.put_to_use()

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
