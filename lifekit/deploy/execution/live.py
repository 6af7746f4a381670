"""Carry out a plan on a server, and leave the database in a known state if that fails."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace

from sqlalchemy import Connection

from lifekit.db.connection import Session
from lifekit.db.diagnosis import REFUSALS, diagnose_plainly, server_message
from lifekit.deploy.actions.base import Action, Execution, listed, transitions_of
from lifekit.deploy.actions.steps import RunStep
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import STORED, TRIAL
from lifekit.deploy.database.log import DONE, operator
from lifekit.deploy.database.statements import drop
from lifekit.deploy.database.step_records import HalfDone, half_done
from lifekit.deploy.database.table_records import DeclaredChanges
from lifekit.deploy.execution.rollback import Rollback
from lifekit.deploy.execution.run import OpenMove, Run
from lifekit.deploy.execution.table_tracker import TableTracker
from lifekit.deploy.guards.losses import LossGuard
from lifekit.deploy.guards.other_databases import Bounds
from lifekit.deploy.guards.statements import StatementGuard
from lifekit.deploy.planning.observed import ObservedState
from lifekit.deploy.planning.plan import Stage
from lifekit.deploy.revisions import own_code
from lifekit.deploy.revisions.route import REPAIR
from lifekit.deploy.steps import code_run
from lifekit.deploy.steps.code_run import CodeRun
from lifekit.deploy.steps.journal import StepJournal
from lifekit.deploy.steps.runner import StepRunner
from lifekit.errors import (
    AccessDeniedError,
    BusyError,
    CannotConnectError,
    DeployError,
    LifekitError,
)
from lifekit.progress import progress
from lifekit.sql.definition import Kind

log = logging.getLogger("lifekit.deploy")

_MOST_LOGGED = 1000  # of a revision's op calls


class LiveRun(Run):
    def __init__(self, state: ObservedState, alembics: Connection | None = None) -> None:
        """`alembics` is the connection on which revisions send their own statements."""
        super().__init__(state, state.connections)
        self._connections, self._catalog = state.connections, state.connections.catalog
        catalog, project, settings = self._catalog, state.project, state.settings
        # In a project that lifekit joined, Alembic has a connection of its own.
        self._theirs = None if alembics is catalog.session.connection else alembics
        starts_empty = bool(self.route.moves) and not self.route.heads and state.is_empty
        self._losses = LossGuard(catalog.server, starts_empty=starts_empty)
        guard = StatementGuard(self._losses, Bounds(project, settings, catalog.database), settings)
        self._journal = StepJournal(catalog, project.steps, settings)
        self._steps = StepRunner(self._connections, self._journal, guard)
        self._tables = TableTracker(catalog, project)
        self._rollback = Rollback(Execution(self._connections, self._steps))
        self._code: CodeRun | None = None  # of the open move, if it has op calls
        self._is_in_code = False  # a statement on Alembic's connection is the revision's own
        self._calls_logged = 0
        self._operator = operator(project.migrations) if self.route.moves else ""

    @contextmanager
    def going(self) -> Iterator[None]:
        with self._linting_afterwards(), super().going():
            try:
                with self._saying_what_stays(), self.all_or_nothing():
                    yield
            except (Exception, KeyboardInterrupt) as error:
                self._connections.hold.abandon()
                cause = str(error) if isinstance(error, LifekitError) else server_message(error)
                self.fail(f"failed: {cause}" if isinstance(error, Exception) else "interrupted")
                raise

    def _linting_afterwards(self) -> AbstractContextManager[None]:
        if not self.plan.hides_changes or self.plan.verdict.refusals:
            return nullcontext()
        from lifekit.deploy.execution import aftercheck  # loaded late: it brings all of lint along

        return aftercheck.linting_afterwards(self._catalog, self.history, self._state.settings)

    def fail(self, outcome: str) -> None:
        """Close the open move's entry in the log with that outcome."""
        current, self._open = self._open, None
        if current:
            self._close_entry(current, outcome)

    def admit(self, text: str, values: object) -> str | None:
        """Check a statement on Alembic's connection. Returns what to send, if anything."""
        if not (self._is_in_code and self._code):
            return text
        statement = self.history.adapted_call(own_code.as_sent_by(self._code.calls.code, text))
        self._is_untouched = False
        with self._outside_the_code():
            is_due = self._code.admit(statement, values)
        return statement.data.decode() if is_due else None

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the block fails, the objects that the open move has changed by half are put back."""
        try:
            yield
        except Exception as error:
            self._connections.hold.abandon()
            rollback = self._rollback
            is_resumable = isinstance(error, BusyError) and not rollback.recorded
            is_hopeless = isinstance(error, CannotConnectError)
            if not (self._open and rollback.begun) or is_resumable or is_hopeless:
                raise
            subject, outcome = next(iter(rollback.execution.failed), None), self._roll_back()
            if not isinstance(error, LifekitError):
                log.warning("%s", outcome)
                raise
            if not (subject and isinstance(error, REFUSALS)):
                cause = None if isinstance(error, BusyError) else error
                raise type(error)(f"{error} {outcome}") from cause
            where = f" ({subject.place.path})" if subject.place else ""
            raise DeployError(
                f"The server refused the {subject}{where}. {error} {outcome} Mend the cause (in "
                "the frozen copy too, if the SQL is at fault) and run this again: it resumes."
            ) from error

    def _roll_back(self) -> str:
        """Returns a sentence on what the database then holds."""
        rollback, move = self._rollback, self._current.stage.move
        self._rollback = Rollback(Execution(self._connections, self._steps))
        self._deployed = rollback.deployed
        route = self.route.part(move, rollback.changes, dict(self._deployed))
        with self._outside_the_code(), suppress(LifekitError), self._apart("ROLLBACK"):
            return rollback.run(lambda: self._state.again(route), self._current.lines)
        return "Some of the revision may be live. See `lifekit check`."

    @contextmanager
    def _saying_what_stays(self) -> Iterator[None]:
        """Add to an error which op call failed, and which steps have run."""
        try:
            yield
        except Exception as error:
            if not self._open:
                raise
            blamed, said, calls = "", str(error), self._code and self._code.calls
            if calls and self._is_in_code and calls.is_last_noted:
                if isinstance(error, LifekitError):
                    number, failed = len(calls.sent), calls.fail(error)
                    revision = self._open.stage.move.revision
                    blamed = f"Revision {revision}: Its statement {number} failed: {failed}\n"
                    said = failed.without_secrets(said)
                else:
                    calls.confirm()
            self._is_in_code = False
            with suppress(LifekitError):
                self._end_code(is_whole=False)
            stays = self._half_done()
            if not (isinstance(error, LifekitError) and (blamed or stays)):
                raise
            cause = None if isinstance(error, BusyError) else error
            kind = DeployError if isinstance(error, REFUSALS) else type(error)
            raise kind(f"{blamed}{said}{f' {stays.sentence}.' if stays else ''}") from cause

    def _half_done(self) -> HalfDone | None:
        found: list[HalfDone] = []

        def look(catalog: Catalog) -> None:
            applied = {script.revision for script in self.history.leading_to(catalog.revisions())}
            found.extend(half_done(self._state.project.steps.read(catalog), applied))

        self._connections.after_failure(look)
        return next(iter(found), None)

    def _begin(self) -> None:
        connections, catalog, project = self._connections, self._catalog, self._state.project
        may_wait = any(each.removes or each.kind is Kind.TRIGGER for each in self.plan.transitions)
        if may_wait and not connections.helpers(1):
            # With no second connection, nobody could cancel a statement that waits for a lock.
            connections.run(["SET SESSION lock_wait_timeout = 1"])
        with suppress(AccessDeniedError):  # what a trial left when it was cut off
            connections.run(drop(kind, TRIAL) for kind in STORED if catalog.find(kind, TRIAL))
        if self.route.moves:
            connections.run(project.set_up(catalog))
        with suppress(AccessDeniedError):
            project.label(self._state.settings).write(catalog)
        with suppress(AccessDeniedError):
            self._tables.begin(self.route)
            self._journal.begin(self.route, self.plan.half_done)

    def _open_entry(self, current: OpenMove) -> int:
        move, self._code, self._calls_logged = current.stage.move, None, 0
        self._channel.run(
            [self._log.begin(move.action, move.revision, current.lines, self._operator)]
        )
        return int(self._catalog.session.value("SELECT LAST_INSERT_ID()"))

    def _run_code(self, code: Callable[..., None], arguments: Mapping[str, object]) -> None:
        stage = self._current.stage
        if code_run.has_run(self._steps, stage.move):
            self.carry_out(stage.move.changes)
            return
        if stage.has_op_calls:
            own = self._catalog.session
            session = Session(self._theirs, diagnose_plainly) if self._theirs else own
            self._code = CodeRun(self._steps, stage.move, code, session, self._will_change_tables)
        self._is_in_code = True
        code(**arguments)
        self._is_in_code = False
        if self._code and len(self._code.calls.sent) < self._code.calls.earlier[0]:
            self._code.calls.refuse_edit()
        self._end_code(is_whole=True)

    def _end_code(self, *, is_whole: bool) -> None:
        if self._code and (self._code.calls.sent or self._code.calls.failed):
            with self._apart("COMMIT" if is_whole else "ROLLBACK"):
                self._code.end(is_whole=is_whole)
                self._log_calls()
                self._amend_entry(self._current)

    def _log_calls(self) -> None:
        """Give the op calls that were sent since the last time their lines in the log."""
        calls = self._code.calls.sent[self._calls_logged :] if self._code else []
        self._calls_logged += len(calls)
        more = [f"and {len(calls) - _MOST_LOGGED} more"] if len(calls) > _MOST_LOGGED else []
        self._current.lines += [*map(str, calls[:_MOST_LOGGED]), *more]

    @contextmanager
    def _own_statements(self) -> Iterator[None]:
        with self._outside_the_code(), self._apart("COMMIT"):
            if self._code:
                self._code.calls.confirm(is_committed=True)
                self._log_calls()
            yield

    @contextmanager
    def _outside_the_code(self) -> Iterator[None]:
        """A failure leaves the flag off, which tells that no op call is to blame."""
        was_in_code, self._is_in_code = self._is_in_code, False
        yield
        self._is_in_code = was_in_code

    @contextmanager
    def _apart(self, ending: str) -> Iterator[None]:
        """End the transaction of Alembic's connection, whose locks would block lifekit's own."""
        if self._theirs:
            self._theirs.exec_driver_sql(ending)
        self._channel.sender.enter()
        yield
        self._channel.sender.enter()

    def _change_objects(self, stage: Stage) -> None:
        current, rollback = self._current, self._rollback
        rollback.begin(stage.transitions, self._deployed)
        if any(each.kind is Kind.TABLE for each in stage.transitions):
            self._will_change_tables()
        self._losses.put_to_use(t.wanted.rest for t in stage.transitions if t.kind is not Kind.ROWS)
        super()._change_objects(stage)
        rollback.recorded += stage.transitions
        if current.taken >= set(current.stage.move.changes) or stage.move.action == REPAIR:
            self._rollback = Rollback(Execution(self._connections, self._steps))

    def _perform(self, actions: Sequence[Action]) -> None:
        if any(isinstance(each, RunStep) for each in actions):
            self._will_change_tables()
        with progress("Deploying", len(transitions_of(actions))) as advance:
            execution = replace(self._rollback.execution, advance=advance)
            try:
                for action in actions:
                    execution.perform(action)
            except BaseException:
                self._strike_from_the_log(listed(actions), execution)
                raise

    def _strike_from_the_log(self, announced: Sequence[Action], execution: Execution) -> None:
        """Keep of the last lines only what was done. A step stays, as a part of it may have run."""
        current = self._current
        done = [a for a in announced if a in execution.performed or isinstance(a, RunStep)]
        current.lines[len(current.lines) - len(announced) :] = map(str, done)
        begun = {each.key for each in transitions_of(done)} | {
            each.key for each in execution.failed
        }
        for each in (t for t in transitions_of(announced) if t.live and t.key not in begun):
            current.overwritten.pop(str(each.source), None)
        current.logged = (-1, -1)

    def _will_change_tables(self) -> None:
        is_resumed = self._current.stage.move.revision in self._journal.resumed
        self._tables.will_change(is_resumed=is_resumed)

    def _end_move(self, stage: Stage) -> None:
        declared = DeclaredChanges(
            approved={name for kind, name in stage.reached if kind is Kind.TABLE}
        )
        for step in (each for each in stage.before if isinstance(each, RunStep)):
            declared.note_all(step.file, is_by_hand=step.is_skipped)
        declared.note_all(self._code.calls.sent if self._code else ())
        for step in (each for each in stage.after if isinstance(each, RunStep)):
            declared.note_all(step.file, is_by_hand=step.is_skipped)
        with self._own_statements():
            self._journal.end_move(stage.move)
            self._tables.end_move(declared, is_resumed=stage.move.revision in self._journal.resumed)
        self._losses.put_to_use()

    def _close_entry(self, current: OpenMove, outcome: str) -> None:
        statement = self._log.end(outcome, current.entry)
        if outcome == DONE:
            with self._apart("COMMIT"):
                self._tables.arrived()
                self._channel.run([statement])
        elif current.entry:
            amendment = self._log.amend(current.lines, current.overwritten, current.entry)
            self._connections.after_failure(
                lambda catalog: list(map(catalog.session.run, (amendment, statement)))
            )

    def _finish(self) -> None:
        catalog, project = self._catalog, self._state.project
        self._journal.finish(self.route)
        self._tables.finish(self.route)
        if not catalog.revisions() and catalog.relation_kind(project.ledger.name):
            self._channel.run(project.clean_up())
