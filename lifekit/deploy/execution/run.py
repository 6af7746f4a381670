"""Walk through a plan move by move. `LiveRun` sends it to a server, and `ScriptRun` writes it."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from lifekit.deploy.actions.base import AboutAnObject, Action, listed, transitions_of
from lifekit.deploy.actions.steps import OpCalls
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.log import DONE
from lifekit.deploy.planning.plan import Stage
from lifekit.deploy.planning.planner import plan
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.route import REPAIR, Move
from lifekit.deploy.sending.channel import Channel
from lifekit.errors import DeployError
from lifekit.sql.sources import script_for
from lifekit.text import some

log = logging.getLogger("lifekit.deploy")


@dataclass
class OpenMove:
    """The move that is under way, and its entry in the log."""

    stage: Stage
    due: list[Action]  # the listed actions that have not begun
    lines: list[str] = field(default_factory=list)  # the log's, for those that have
    taken: set[Change] = field(default_factory=set)
    overwritten: dict[str, str] = field(default_factory=dict)  # hotfixes' texts, by object
    entry: int | None = None  # its id in the log, which a script cannot know
    logged: tuple[int, int] = (0, 0)  # how many lines and texts that entry has


class Run(ABC):
    def __init__(self, state: State, channel: Channel) -> None:
        self.route, self.history = state.route, state.route.history
        self.plan = plan(state)
        self._state, self._channel, self._log = state, channel, channel.project.log
        self._deployed = dict(self.route.deployed)
        self._is_untouched = True  # nothing has been sent since the plan was made
        self._open: OpenMove | None = None

    @contextmanager
    def going(self) -> Iterator[None]:
        """Raises the plan's refusals. Within it, the caller takes each of `moves`."""
        self.plan.verdict.refuse()
        self._begin()
        for warning in self.plan.verdict.warnings:
            log.warning("Warning: %s", warning)
        yield
        self._finish()

    def moves(self) -> Iterator[Move]:
        """Each has an open entry in the log until the next one is asked for."""
        for stage in self.plan.stages:
            due = [each for each in listed(stage.actions) if not isinstance(each, OpCalls)]
            self._open = current = OpenMove(stage, due)
            current.entry = self._open_entry(current)
            yield stage.move
            if self._open:
                self._close_entry(current, DONE)
            self._open, self._is_untouched = None, False

    def take(self, code: Callable[..., None], arguments: Mapping[str, object]) -> None:
        """Run the open move's steps and, between them, its function, which calls `carry_out`."""
        current = self._current
        move = current.stage.move
        self._run_steps(current.stage.before)
        self._run_code(code, arguments)
        if missed := [str(self.route.subject(c)) for c in move.changes if c not in current.taken]:
            raise DeployError(
                f"Revision {move.revision} lists the {some(missed)}, and its code does not deploy "
                "that. Put back the call that lifekit wrote there, or take it out of the list."
            )
        self._run_steps(current.stage.after)
        self._end_move(current.stage)

    def carry_out(self, changes: Sequence[Change]) -> None:
        """Deploy some or all of the open move's changes. Those that are done are passed over."""
        current = self._current
        if not (changes := [change for change in changes if change not in current.taken]):
            return
        with self._own_statements():
            stage = self._stage_for(changes)
            current.taken |= set(changes)
            self._announce(stage, changes)
            self._change_objects(stage)
        _report(stage.transitions)

    @property
    def _current(self) -> OpenMove:
        assert self._open, "a move has to be under way"
        return self._open

    def _run_steps(self, steps: Sequence[Action]) -> None:
        for step in steps:
            self._is_untouched = False
            with self._own_statements():
                self._note_as_begun([step])
                self._perform([step])

    def _stage_for(self, changes: Sequence[Change]) -> Stage:
        """The stage as planned, unless anything has been sent since. Then it is checked anew."""
        stage, was_untouched, self._is_untouched = self._current.stage, self._is_untouched, False
        move = stage.move
        if was_untouched and list(changes) == list(move.changes) and stage.is_one_piece:
            return stage
        if undeclared := [change for change in changes if change not in set(move.changes)]:
            log.warning(
                "Warning: revision %s changes %s, and has that in no list. Keep it in `changes`, "
                "where `diff`, `check` and the next revision look for it.",
                *(move.revision, some([str(self.route.subject(each)) for each in undeclared])),
            )
        checked = plan(self._state.again(self.route.part(move, changes, dict(self._deployed))))
        checked.verdict.refuse()
        return checked.stages[0]

    def _announce(self, stage: Stage, changes: Sequence[Change]) -> None:
        """Put the stage's objects into the log, and warn of any that the plan did not have."""
        current, move, wanted = self._current, self._current.stage.move, set(changes)
        is_last, later = current.taken >= set(move.changes), set(listed(current.stage.after))
        planned = {
            each
            for each in current.due
            if isinstance(each, AboutAnObject) and (is_last or each.transition.change in wanted)
        } - later
        current.due = [each for each in current.due if each not in planned]
        if move.action != REPAIR and wanted <= set(move.changes):
            actual = [a for a in listed(stage.for_objects) if isinstance(a, AboutAnObject)]
            _warn_of_departures(move, list(map(str, planned)), list(map(str, actual)))
        self._note_as_begun(stage.for_objects)

    def _note_as_begun(self, actions: Sequence[Action]) -> None:
        """Put actions into the log, with each text that they are about to overwrite."""
        current = self._current
        current.lines += map(str, listed(actions))
        for each in (t for t in transitions_of(actions) if t.overwrites and t.removes):
            if each.live and each.live.definition:
                current.overwritten[str(each.live.definition)] = script_for(each.live.definition)
            if current.stage.move.action != REPAIR and not each.is_settled:
                log.warning(
                    "Warning: the live text of the %s is in no revision, and is overwritten. "
                    "`lifekit log` keeps it.",
                    each.source,
                )
        self._amend_entry(current)

    def _amend_entry(self, current: OpenMove) -> None:
        if current.logged != (logged := (len(current.lines), len(current.overwritten))):
            self._channel.run([self._log.amend(current.lines, current.overwritten, current.entry)])
            current.logged = logged

    def _change_objects(self, stage: Stage) -> None:
        self._deployed = stage.reached_from(self._deployed)
        self._perform(stage.for_objects)

    def _run_code(self, code: Callable[..., None], arguments: Mapping[str, object]) -> None:
        code(**arguments)

    @abstractmethod
    def _begin(self) -> None:
        """The run's first writes."""

    @abstractmethod
    def _own_statements(self) -> AbstractContextManager[None]:
        """A block for lifekit's statements, which a revision's own may precede and follow."""

    @abstractmethod
    def _perform(self, actions: Sequence[Action]) -> None: ...

    @abstractmethod
    def _open_entry(self, current: OpenMove) -> int | None:
        """Returns the id of the new entry in the log, if that can be known."""

    @abstractmethod
    def _end_move(self, stage: Stage) -> None:
        """The move's steps, code and objects are done, and Alembic writes it down next."""

    @abstractmethod
    def _close_entry(self, current: OpenMove, outcome: str) -> None: ...

    @abstractmethod
    def _finish(self) -> None:
        """The run's last writes."""


def _warn_of_departures(move: Move, planned: list[str], actual: list[str]) -> None:
    """A step may drop a trigger with its table, for example, which no plan can foresee."""
    added, omitted = sorted({*actual} - {*planned}), sorted({*planned} - {*actual})
    if added or omitted:
        log.warning(
            "Warning: the database has changed since the plan was made, so revision %s will %s, "
            "where the plan was to %s.",
            *(move.revision, some(added, 10) or "do less", some(omitted, 10) or "do less"),
        )


def _report(transitions: Sequence[Transition]) -> None:
    if adopted := [str(t.source) for t in transitions if t.is_foreign and t.verb is Verb.ADOPT]:
        log.info("Adopted, unchanged: %s", some(adopted))
    if left := [str(each.source) for each in transitions if each.verb is Verb.RELEASE]:
        log.warning(
            "Left in place, as lifekit did not create them: %s. --drop-adopted drops such "
            "objects (alembic: -x drop_adopted=true).",
            some(left),
        )
