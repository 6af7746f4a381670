"""Decide about the objects that a release would break: hold their calls, or refuse."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lifekit.deploy.actions.base import Action, ObjectAction, listed
from lifekit.deploy.actions.bookkeeping import ClaimNames
from lifekit.deploy.actions.steps import UsersSql
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.holding import Callers
from lifekit.deploy.planning.plan import Stage
from lifekit.deploy.planning.schedule import changes_code
from lifekit.deploy.planning.state import State
from lifekit.deploy.planning.trial.timeline import Break, Timeline
from lifekit.sql.definition import Key, Kind
from lifekit.sql.statement import Statement

_ROUTINES = (Kind.PROCEDURE, Kind.FUNCTION)
_EXPAND_FIRST = (
    "Split it so that the old and the new texts both work: add in {0}, change the objects, and "
    "drop in {1}. For a rename, add the new column in one release and drop the old in the next."
)
_PHASES = {False: ("--before", "--after"), True: ("--undo", "--undo-after")}


class BreakJudge:
    def __init__(self, state: State, stages: Sequence[Stage], timeline: Timeline) -> None:
        self._timeline, self._callers = timeline, Callers(state)
        transitions = [each for stage in stages for each in stage.transitions]
        self._callers.begin(transitions)
        first, last = {t.key: t for t in transitions[::-1]}, {t.key: t for t in transitions}
        self._passing = {k for k in last if not (first[k].live and last[k].change.after)}
        self._stages, self._first = stages, first
        self.holds: dict[Action, Sequence[Key]] = {}  # before which step or op calls, and what

    def hazards(self) -> Iterator[Hazard]:
        windows: dict[tuple[int, bool], list[Break]] = defaultdict(list)
        for each in self._timeline.breaks:
            if not each.ends:
                remedy = "Change what is broken in the same release."
                yield _hazard(Risk.BROKEN_OBJECT, each, remedy)
            elif not self._matters(each.fault.key):
                continue
            elif obstacle := _obstacle_in(each):
                yield _meanwhile(each, obstacle)
            else:
                stage = each.begins.stage
                windows[stage.move.number, each.begins.action in stage.after].append(each)
        for breaks in windows.values():
            if obstacle := self._hold(breaks):
                yield from (_meanwhile(each, obstacle) for each in breaks)

    def _matters(self, key: Key) -> bool:
        """Whether anyone may use the object while it is broken."""
        if key[0] is Kind.TRIGGER or key not in self._passing:
            return key[0] is not Kind.EVENT
        return key[0] in _ROUTINES and len(self._callers.of([key])) > 1

    def _hold(self, breaks: list[Break]) -> str | None:
        """Plan one hold for breaks that lie close together. Returns why not, if it cannot be."""
        stage, first = breaks[0].begins.stage, breaks[0].begins.action
        is_after = first in stage.after
        phase = stage.after if is_after else [*stage.before, *stage.body]
        window = [each for each in phase[phase.index(first) :] if isinstance(each, UsersSql)]
        held = {k for k in self._callers.of({b.fault.key for b in breaks}) if k[0] in _ROUTINES}
        mains = (each for each in listed(stage.body) if isinstance(each, ObjectAction))
        changed = [each.transition.key for each in mains if changes_code([each])]
        for group in () if is_after else self._callers.mixing_groups(changed):
            held |= group if group & held else set()
        held = {key for key in held if self._exists(key, stage.move.number + is_after)}
        if slow := next((each for each in window if each in self._timeline.slow), None):
            return f"'{slow}' may take more than a moment"
        for due in (due for action in window for due in action.due):
            statements = (due.statement, *due.expansion.statements)
            if any(_may_call(each, key) for each in statements for key in held):
                return f"{due.place} uses one of the routines itself"
        if not (obstacle := self._callers.obstacle(held, while_tables_change=True)):
            self.holds[first] = self._callers.in_order(held)
        return obstacle

    def _exists(self, key: Key, stages_done: int) -> bool:
        """Whether a routine is there after that many stages, as it has to be for a hold."""
        done = [
            t for stage in self._stages[:stages_done] for t in stage.transitions if t.key == key
        ]
        return bool(done[-1].result if done else key not in self._first or self._first[key].live)


def _may_call(statement: Statement, routine: Key) -> bool:
    """Whether it may run or change the routine. A column of the same name does not count."""
    kind, name = routine
    if kind is Kind.FUNCTION and re.search(rf"(?<![\w$]){re.escape(name)}`?\s*+\(", statement.code):
        return True
    is_about_routines = any(map(statement.mentions, ("call", "procedure", "function")))
    return is_about_routines and statement.mentions(name)


def _obstacle_in(found: Break) -> str | None:
    """Why no hold could cover the break, whatever the server."""
    (kind, _), begins, ends = found.fault.key, found.begins, found.ends
    assert ends
    stage, actions = begins.stage, begins.stage.actions
    if kind not in _ROUTINES:
        return f"a {kind.lower()} has no calls to hold"
    if ends.stage is not stage:
        return f"only revision {ends.stage.move.revision} mends it"
    if begins.action in stage.after:
        return None
    objects = [at for at, each in enumerate(actions) if isinstance(each, ClaimNames)]
    last = max(objects, default=len(actions) - len(stage.after) - 1)
    if isinstance(begins.action, ClaimNames) or actions.index(ends.action) > last:
        earlier = _PHASES[stage.move.undoing][0]
        return f"the SQL that mends it runs after the objects change, and not in {earlier}"
    return None


def _meanwhile(found: Break, obstacle: str) -> Hazard:
    split = _EXPAND_FIRST.format(*_PHASES[found.begins.stage.move.undoing])
    return _hazard(Risk.BROKEN_MEANWHILE, found, split, f" Calls cannot be held, as {obstacle}.")


def _hazard(risk: Risk, found: Break, remedy: str, more: str = "") -> Hazard:
    kind, name = found.fault.key
    said = f"{found.said}, once {found.begins.cause}.{more}"
    return Hazard(risk, f"{kind.lower()} {name}", said, remedy)
