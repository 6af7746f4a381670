"""The one loop: carry out a route, move by move, and take back a revision that fails."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from lifekit.db.diagnosis import REFUSALS, server_message
from lifekit.deploy.database.log import DONE
from lifekit.deploy.database.table_records import Doings
from lifekit.deploy.execution import records
from lifekit.deploy.execution.executor import Executor
from lifekit.deploy.execution.own_calls import OwnCalls
from lifekit.deploy.execution.work import perform
from lifekit.deploy.planning.plan import Operation, Stage, Step
from lifekit.deploy.planning.planner import plan
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions import own_code
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.route import REPAIR, Move, Route
from lifekit.errors import BusyError, CannotConnectError, DeployError, LifekitError
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.sources import script_for
from lifekit.text import some

log = logging.getLogger("lifekit.deploy")
_OWN_SQL, _MOST_LOGGED = "op", 1000


@dataclass
class _Turn:
    """How far the move that is under way has come."""

    move: Move
    logged: dict[Key | str, str]
    calls: OwnCalls | None = None
    is_in_code: bool = False
    overwritten: dict[str, str] = field(default_factory=dict)
    taken: set[Change] = field(default_factory=set)  # of its changes
    begun: list[Operation] = field(default_factory=list)  # since it was last whole
    done: list[Operation] = field(default_factory=list)
    recorded: list[Operation] = field(default_factory=list)
    reached: dict[Key, str | None] = field(default_factory=dict)


class Run:
    def __init__(self, state: State, executor: Executor, observe: Callable[[Route], State]) -> None:
        """`observe` looks at the database again, since it may move while the run goes on."""
        self.route, self.history = state.route, state.route.history
        self.plan = plan(self.route, state)
        self._executor, self._observe = executor, observe
        self._fresh: State | None = state  # until anything else has been sent
        self._deployed = dict(self.route.deployed)
        self._turn: _Turn | None = None

    @contextmanager
    def going(self) -> Iterator[None]:
        """Within it, someone takes each of `moves` and has its changes carried out."""
        self.plan.refuse()
        self._executor.begin(self.route, self.plan)
        for warning in self.plan.warnings:
            log.warning("Warning: %s", warning)
        try:
            with self._saying_what_stays(), self.all_or_nothing():
                yield
        except (Exception, KeyboardInterrupt) as error:
            cause = str(error) if isinstance(error, LifekitError) else server_message(error)
            self.fail(f"failed: {cause}" if isinstance(error, Exception) else "interrupted")
            raise
        self._executor.finish(self.route)

    def moves(self) -> Iterator[Move]:
        for stage in self.plan.stages:
            move = stage.move
            self._turn = turn = _Turn(move, _entries(stage))
            self._executor.open_entry(move, list(turn.logged.values()))
            yield move
            if self._turn:
                self._executor.close_entry(DONE)
            self._turn = self._fresh = None

    def fail(self, outcome: str) -> None:
        if self._turn:
            self._turn = None
            self._executor.close_entry(outcome)

    def take(self, move: Move, code: Callable[..., None], arguments: Mapping[str, object]) -> None:
        """A revision: its steps, and between them its own code, which calls `carry_out`."""
        turn, executor, stage = self._turn, self._executor, self.plan.stages[move.number]
        assert turn, "the move has to be under way"
        self._run_steps(move, stage.before)
        if executor.has_run_code(move):
            self.carry_out(move.changes)
        else:
            turn.calls = executor.own_calls(move, code) if stage.code else None
            turn.is_in_code = True
            code(**arguments)
            turn.is_in_code = False
            if turn.calls and len(turn.calls.sent) < turn.calls.earlier[0]:
                turn.calls.refuse_edit()
            self._log_code(turn, is_whole=True)
        if missed := [str(self.history.subject(c)) for c in move.changes if c not in turn.taken]:
            raise DeployError(
                f"Revision {move.revision} lists the {some(missed)}, and its code does not deploy "
                "that. Put back the call that lifekit wrote there, or take it out of the list."
            )
        self._run_steps(move, stage.after)
        doings = Doings(approved={name for kind, name in stage.reached if kind is Kind.TABLE})
        for step in stage.before:
            doings.note_all(step.file, is_by_hand=step.is_skipped)
        doings.note_all(turn.calls.sent if turn.calls else ())
        for step in stage.after:
            doings.note_all(step.file, is_by_hand=step.is_skipped)
        executor.end_move(move, doings)

    def note_statement(self, text: str, values: object) -> str | None:
        """The revision's code is about to send it. Returns what to send, if anything."""
        turn = self._turn
        if not (turn and turn.is_in_code and (calls := turn.calls)):
            return text
        statement = self.history.adapted_call(own_code.as_sent_by(calls.code, text))
        calls.note(statement, values)
        self._fresh = None
        with self._outside_the_code(turn):
            try:
                is_done = self._executor.check_call(turn.move, calls, statement)
            except DeployError:
                _ = calls.is_last_noted and calls.withdraw()
                raise
        return None if is_done else statement.data.decode()

    def carry_out(self, changes: Sequence[Change]) -> None:
        """Some or all of the present move's changes. Those that it has done are passed over."""
        turn, executor = self._turn, self._executor
        assert turn, "a move has to be under way"
        if not (changes := [change for change in changes if change not in turn.taken]):
            return
        with self._outside_the_code(turn), executor.working():
            if turn.calls:
                turn.calls.confirm(is_committed=True)
            state, stage = self._stage_of(turn.move, changes)
            turn.taken |= set(changes)
            turn.begun += stage.operations
            self._log(turn, stage.operations)
            executor.guard(stage.operations, turn.move)
            ledgers = list(records.by_ledger(stage.operations, state.project))
            for listed, ledger in ledgers:
                executor.run(records.claims(listed, turn.move, ledger))
            turn.reached = {key: self._deployed.get(key) for key in stage.reached} | turn.reached
            _update(self._deployed, stage.reached)
            perform(stage.operations, executor, state, self._deployed, turn.done)
            for listed, ledger in ledgers:
                executor.run(records.results(listed, ledger))
            turn.recorded += stage.operations
        records.report(stage.operations)
        if turn.taken >= set(turn.move.changes) or turn.move.action == REPAIR:
            turn.begun, turn.done, turn.recorded, turn.reached = [], [], [], {}

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the work fails, the objects of a revision that is half done go back."""
        try:
            yield
        except Exception as error:
            turn, subject, self._executor.blamed = self._turn, self._executor.blamed, None
            is_resumable = isinstance(error, BusyError) and turn and not turn.recorded
            if not (turn and turn.begun) or is_resumable or isinstance(error, CannotConnectError):
                raise
            with self._outside_the_code(turn):
                outcome = self._take_back(turn)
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

    @contextmanager
    def _outside_the_code(self, turn: _Turn) -> Iterator[None]:
        """After a failure it stays so, which tells that no statement of the code is to blame."""
        was_in_code, turn.is_in_code = turn.is_in_code, False
        yield
        turn.is_in_code = was_in_code

    @contextmanager
    def _saying_what_stays(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not (turn := self._turn):
                raise
            blamed, said, calls = "", str(error), turn.calls
            if calls and turn.is_in_code and calls.is_last_noted:
                if isinstance(error, LifekitError):
                    number, failed = len(calls.sent), calls.fail(error)
                    blamed = (
                        f"Revision {turn.move.revision}: Its statement {number} failed: {failed}\n"
                    )
                    said = failed.without_secrets(said)
                else:
                    calls.confirm()
            turn.is_in_code = False
            with suppress(LifekitError):
                self._log_code(turn, is_whole=False)
            stays = self._executor.half_done(self.history)
            if not (isinstance(error, LifekitError) and (blamed or stays)):
                raise
            stays = f" T{stays[1:]}." if stays else ""
            cause = None if isinstance(error, BusyError) else error
            kind = DeployError if isinstance(error, REFUSALS) else type(error)
            raise kind(f"{blamed}{said}{stays}") from cause

    def _run_steps(self, move: Move, steps: Sequence[Step]) -> None:
        for step in steps:
            self._fresh = None
            self._executor.run_step(move, step)

    def _log_code(self, turn: _Turn, *, is_whole: bool) -> None:
        calls = turn.calls
        if calls and (calls.sent or calls.failed) and _OWN_SQL not in turn.logged:
            with self._executor.working(after_failure=not is_whole):
                self._executor.end_calls(turn.move, calls, is_whole=is_whole)
                shown = [str(each) for each in calls.sent[:_MOST_LOGGED]]
                shown += [f"and {more} more"] if (more := len(calls.sent) - len(shown)) else []
                turn.logged |= {f"{_OWN_SQL}{n or ''}": text for n, text in enumerate(shown)}
                self._executor.amend_entry(list(turn.logged.values()), turn.overwritten)

    def _stage_of(self, move: Move, changes: Sequence[Change]) -> tuple[State, Stage]:
        fresh, self._fresh = self._fresh, None
        if fresh and list(changes) == list(move.changes):
            return fresh, self.plan.stages[0]
        if undeclared := [c for c in changes if c not in set(move.changes)]:
            log.warning(
                "Warning: revision %s changes %s, and has that in no list. Keep it in `changes`, "
                "where `diff`, `check` and the next revision look for it.",
                *(move.revision, some([str(self.history.subject(each)) for each in undeclared])),
            )
        state = self._observe(self.route.turn(move, changes, dict(self._deployed)))
        planned = plan(state.route, state)
        planned.refuse()
        return state, planned.stages[0]

    def _log(self, turn: _Turn, operations: Sequence[Operation]) -> None:
        """A text is in the log before it is overwritten."""
        logged = turn.logged | _entries(Stage(turn.move, tuple(operations), {}))
        lost = [each.live for each in operations if each.live and each.overwrites and each.removes]
        for live in lost if turn.move.action != REPAIR else ():
            log.warning(
                "Warning: the live %s is in no revision, and is overwritten. `lifekit log` keeps "
                "its text.",
                live,
            )
        if lost or logged != turn.logged:
            turn.logged = logged
            turn.overwritten |= {str(o): script_for(o.definition) for o in lost if o.definition}
            self._executor.amend_entry(list(logged.values()), turn.overwritten)

    def _take_back(self, turn: _Turn) -> str:
        """Returns what a look at the database then shows."""
        executor = self._executor
        begun = [each for each in turn.begun if each.source.kind is not Kind.TABLE]
        done, recorded, changes = turn.done[::-1], turn.recorded, [each.change for each in begun]
        _update(self._deployed, turn.reached)
        turn.begun, turn.done, turn.recorded, turn.reached = [], [], [], {}
        route = self.route.turn(turn.move, changes, dict(self._deployed))
        with suppress(LifekitError), executor.working(after_failure=True):
            state = self._observe(route)
            pairs = [
                (o, back) for o in done if (back := o.inverse(self._old(o, state), state.server))
            ]
            restored: list[Operation] = []
            perform(
                [back for _, back in pairs], executor, state, self._deployed, restored, lenient=True
            )
            returned = [(each, back) for each, back in pairs if back in restored]
            for listed, ledger in records.by_ledger(begun, executor.project):
                pairs = [(each, back) for each, back in returned if each in listed]
                executor.run(records.returns(listed, pairs, recorded, self.history, ledger))
            executor.sender.enter()
            state = self._observe(route)
            if differing := [
                str(o.source) for o in begun if not state.is_unchanged(o.source, o.live)
            ]:
                return f"This could not be put back: {some(differing, 10)}. See `lifekit check`."
            return "The revision's routines, views, triggers and events are as before."
        return "Some of the revision may be live. See `lifekit check`."

    def _old(self, operation: Operation, state: State) -> Definition | None:
        if not (live := operation.live):
            return None
        old, frozen = live.definition, operation.change.before
        if not old and frozen:
            old = replace(self.history[frozen], context=live.context)
        return old and state.restorable(operation, old)


def _entries(stage: Stage) -> dict[Key | str, str]:
    """For the log."""
    return {each.name if isinstance(each, Step) else each.key: str(each) for each in stage.work}


def _update(deployed: dict[Key, str], reached: Mapping[Key, str | None]) -> None:
    for key, path in reached.items():
        deployed.pop(key, None)
        if path:
            deployed[key] = path
