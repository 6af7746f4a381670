"""Put back the objects that a failed revision has changed."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.actions.base import Execution
from lifekit.deploy.actions.bookkeeping import RecordRollback
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.kinds.trigger import Group, live_order
from lifekit.deploy.planning.schedule import Scheduler
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.changes import Change
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.text import some


class Rollback:
    """It follows a move from when its objects begin to change until all of them have."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.begun: list[Transition] = []
        self.recorded: list[Transition] = []  # those whose results are in the ledger
        self.deployed: dict[Key, str] = {}  # each object's frozen file before the move
        self._firing: dict[Group, list[str]] = {}  # the triggers' order before the move

    def begin(self, transitions: Sequence[Transition], deployed: Mapping[Key, str]) -> None:
        self.deployed = self.deployed if self.begun else dict(deployed)
        self.begun += transitions
        if not self._firing and any(each.kind is Kind.TRIGGER for each in transitions):
            self._firing = live_order(self.execution.connections.catalog.objects(Kind.TRIGGER))

    @property
    def changes(self) -> list[Change]:
        return [each.change for each in self._reversible]

    @property
    def _reversible(self) -> list[Transition]:
        return [t for t in self.begun if t.kind is not Kind.TABLE and t.verb is not Verb.RECREATE]

    def run(self, observe: Callable[[], State], log_lines: list[str]) -> str:
        """Returns a sentence on what a new look at the database then shows. Adds to the lines."""
        state, execution = observe(), replace(self.execution, done=[])
        inverses = {
            back: each for each in self.execution.done[::-1] if (back := _inverse(each, state))
        }
        for action in Scheduler(state).rollback(list(inverses), self._firing):
            with suppress(DeployError, *REFUSALS):  # the rest may still go back
                execution.perform(action)
        log_lines.extend(f"put back {inverses[t].source}" for t in execution.done if t in inverses)
        rewritten = {each.key for each in self.recorded}
        restored = [
            state.route[each.change.before]
            for back in execution.done
            if (each := inverses.get(back)) and each.live and each.change.before
            if not each.overwrites
            and (each.key in rewritten or back.wanted != each.live.definition)
        ]
        execution.perform(RecordRollback(self._reversible, restored))
        execution.connections.sender.enter()
        state = observe()
        objects = (each for each in self._reversible if each.kind is not Kind.ROWS)
        differing = [str(t.source) for t in objects if not state.is_unchanged(t.source, t.live)]
        rows = (back for back in inverses if back.kind is Kind.ROWS)
        if differing := differing + [str(t.source) for t in rows if t not in execution.done]:
            return f"This could not be put back: {some(differing, 10)}. See `lifekit check`."
        rows_too = " So are its rows." * any(back.kind is Kind.ROWS for back in inverses)
        return f"The revision's routines, views, triggers and events are as before.{rows_too}"


def _inverse(transition: Transition, state: State) -> Transition | None:
    is_an_object = transition.kind not in (Kind.GRANT, Kind.ROWS)
    now = state.find(transition.source, None) if is_an_object else None
    return transition.inverse(_removed_text(transition, state), now)


def _removed_text(transition: Transition, state: State) -> Definition | None:
    """The live text or, if the account could not read that, the frozen one."""
    if not (transition.live and transition.removes):
        return None
    old, frozen = transition.live.definition, transition.change.before
    if not old and frozen:
        old = replace(state.route[frozen], context=transition.live.context)
    return old and state.restorable(transition, old)
