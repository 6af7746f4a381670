"""Choose the actions for a revision's transitions, and put them in order.

What is new comes before what uses it, then come the triggers, and what is old goes last.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from lifekit.deploy.actions.base import Action, ObjectAction, transitions_of
from lifekit.deploy.actions.bookkeeping import ClaimNames, RecordResults
from lifekit.deploy.actions.holding import HoldCalls, ResumeCalls
from lifekit.deploy.actions.objects import (
    ChangeTable,
    Create,
    Drop,
    DropAndCreate,
    Give,
    LeaveAsItIs,
    ReplaceInPlace,
    Revoke,
    TryOut,
)
from lifekit.deploy.actions.routines import RestoreGrants, SaveGrants, Swap, UnparkGrants
from lifekit.deploy.actions.rows import ChangeRows, RowsTransaction, RowsTransition
from lifekit.deploy.actions.side_by_side import SideBySide
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.kinds.trigger import Group
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.holding import Callers, awaiting
from lifekit.deploy.planning.state import GrantCare, State
from lifekit.deploy.planning.trigger_order import TriggerPlanner
from lifekit.deploy.revisions.route import REPAIR, UP, Move
from lifekit.sql.definition import Key, Kind
from lifekit.sql.grants import Grant
from lifekit.sql.ordering import may_use, used_first
from lifekit.text import some

_RETIRED = (Kind.VIEW, Kind.TRIGGER)
_WORTH_SHARING = 50  # fewer routines are done before more connections have logged in


class Scheduler:
    """One serves a whole plan, since it follows the triggers' order from revision to revision."""

    def __init__(self, state: State) -> None:
        self._state, self._triggers, self._callers = state, TriggerPlanner(state), Callers(state)
        self._deployed: Mapping[Key, str] = {}

    def actions(
        self,
        transitions: Sequence[Transition],
        move: Move,
        deployed: Mapping[Key, str],
        held: Sequence[Key],
    ) -> list[Action]:
        """`deployed` gives each object's frozen file afterwards. Calls of `held` are waiting."""
        late, self._deployed = _late(transitions), deployed
        how = {t: self._actions_for(t, move, move.undoing) for t in transitions if t not in late}
        mains = (a for actions in how.values() for a in actions if isinstance(a, ObjectAction))
        return [
            *(TryOut(each.transition) for each in mains if self._needs_trial(each)),
            ClaimNames(transitions, is_upgrade=move.action == UP),
            *self._in_order(how, deployed, held),
            RecordResults(transitions),
        ]

    def after_the_steps(self, transitions: Sequence[Transition]) -> list[Action]:
        """The rows and grants whose tables are made by the revision's last steps."""
        late = _late(transitions)
        grants = [Give(each) for each in transitions if each in late and each.kind is Kind.GRANT]
        return [*_for_rows(each for each in transitions if each in late), *grants]

    def rollback(
        self, inverses: Sequence[Transition], firing: Mapping[Group, list[str]]
    ) -> list[Action]:
        """The actions that take back a part of the state's one move, and restore that order."""
        self._triggers = TriggerPlanner(self._state, restored=firing)
        (move,) = self._state.route.moves
        how = {each: self._actions_for(each, move, undoing=True) for each in inverses}
        actions = self._in_order(how, self._state.route.deployed, ())
        # Saving the grants of a routine that an upgrade has just made would erase older ones.
        return [each for each in actions if move.undoing or not isinstance(each, SaveGrants)]

    def _needs_trial(self, action: ObjectAction) -> bool:
        """Whether the server has to accept a routine's new text before its old one goes."""
        return changes_code([action]) and self._state.might_be_lost(action.transition)

    def _in_order(
        self,
        how: Mapping[Transition, list[Action]],
        deployed: Mapping[Key, str],
        held: Sequence[Key],
    ) -> list[Action]:
        idle = [
            t for t, (*others, last) in how.items() if isinstance(last, LeaveAsItIs) and not others
        ]
        busy = [each for each in how if each not in {*idle}] if idle else list(how)
        others = [each for each in busy if each.kind not in (Kind.TRIGGER, Kind.ROWS)]
        puts = _used_first([each for each in others if each.verb is not Verb.DROP])
        drops = _used_first([each for each in others[::-1] if each.verb is Verb.DROP])[::-1]

        # Tables and views come first, with the functions that those views call.
        end = max((at + 1 for at, each in enumerate(puts) if _is_relation(each)), default=0)
        first, rest = puts[:end], puts[end:]
        needed = {each.key[1] for each in first if _is_relation(each)}
        in_the_way = [each for each in drops if _is_relation(each) and each.key[1] in needed]
        last = [each for each in drops if each not in in_the_way]
        triggers = self._triggers.actions([t for t in busy if t.kind is Kind.TRIGGER], deployed)
        self._callers.begin(how)

        def of(transitions: Iterable[Transition]) -> list[Action]:
            return [action for each in transitions for action in how[each]]

        # Rows come before the routines that need them, and before a new trigger can fire.
        ordered = [*of([*idle, *in_the_way, *first]), *_for_rows(busy)]
        # A joined project retires its views and triggers before its op calls.
        is_retiring = not puts and all(t.kind in _RETIRED and not t.creates for t in how)
        if held and not is_retiring:
            # Only what the held routines need comes before they are let go.
            new = [t for t in rest if t.is_routine and t.verb is Verb.CREATE]
            swaps = _swaps_of(held, how)
            ordered += [*of(new), *triggers, *swaps, ResumeCalls(held)]
            done = {*new, *(each.transition for each in swaps)}
            rest, triggers = [each for each in rest if each not in done], []
        ordered += self._with_switches(rest, how)
        if self._state.has_callers and not held:
            self._warn_of_relations(how)
        self._callers.end(how)
        earlier = [HoldCalls(held), *ordered]
        doomed = {each.key[1] for each in last if each.live}
        return [*ordered, *triggers, *awaiting(self._state, earlier, doomed), *of(last)]

    def _warn_of_relations(self, how: Mapping[Transition, list[Action]]) -> None:
        """No call is held for a view or trigger: whoever waited could keep its table locked."""
        changed = {t.key: actions[-1] for t, actions in how.items() if changes_code(actions)}
        for each in (t for t in how if changed and (t.creates or t.removes)):
            is_trigger = each.kind is Kind.TRIGGER
            relation = each.wanted.trigger.table.lower() if is_trigger else each.key[1]
            is_felt = is_trigger or (each.kind is Kind.VIEW and each.verb is Verb.REPLACE)
            if is_felt and self._callers.reach_both(changed, relation):
                said = (
                    f"The {each.source} and the routines change one after another, so one call "
                    "may meet the old text of one and the new text of another."
                )
                hazard = Hazard(Risk.MIXED_VERSIONS, str(each.source), said)
                next(iter(changed.values())).hazards.append(hazard)

    def _with_switches(
        self, transitions: Sequence[Transition], how: Mapping[Transition, list[Action]]
    ) -> list[Action]:
        """The transitions' actions, with the routines that must change together under a hold."""
        changed = {t.key: how[t] for t in transitions if changes_code(how[t])}
        switches: list[Action] = []
        for group in self._callers.mixing_groups(changed) if self._state.has_callers else ():
            keys = sorted(group & changed.keys())
            obstacle = self._callers.obstacle(group, while_tables_change=False)
            if not obstacle and any(len(changed[key]) > 1 for key in keys):
                obstacle = "an interrupted run has left grants to be given back first"
            if obstacle:
                names = some([f"{kind.lower()} {name}" for kind, name in keys])
                said = f"{names} change one after another, so one call may run old and new ones."
                said = f"The {said} Calls cannot be held, as {obstacle}."
                changed[keys[0]][-1].hazards.append(Hazard(Risk.MIXED_VERSIONS, names, said))
                for each in (t for t in transitions if t.key in keys):
                    changed[each.key][-1].hazards += self._callers.mismatch(each, obstacle)
            else:
                held = self._callers.in_order(group)
                switches += [HoldCalls(held), *_swaps_of(held, how), ResumeCalls(held)]
        switched = set(transitions_of(switches))
        others = [each for each in transitions if each not in switched]
        shared = self._independent(others, how, {each.key[1] for each in transitions})
        apart = {each.transition for each in shared}
        # The switches come when all that they may call is there, and before what uses them.
        rest = [each for each in others if each not in apart]
        return [
            *([SideBySide(shared)] if shared else []),
            *(action for each in rest if each.is_routine for action in how[each]),
            *switches,
            *(action for each in rest if not each.is_routine for action in how[each]),
        ]

    def _independent(
        self,
        transitions: Sequence[Transition],
        how: Mapping[Transition, list[Action]],
        names: set[str],
    ) -> list[ObjectAction]:
        """The actions for routines that call none of these names, if there are many."""
        if len(transitions) < _WORTH_SHARING or self._state.project.is_rehearsal:
            return []
        found = [
            action
            for (action, *others) in map(how.__getitem__, transitions)
            if not others and isinstance(action, Create | Swap) and _may_share(action)
            if not (may_use(source := action.transition.source, names) and source.uses[1] & names)
        ]
        return [*found] if len(found) >= _WORTH_SHARING else []

    def _actions_for(self, transition: Transition, move: Move, undoing: bool) -> list[Action]:
        """Those for one object. A trigger has none yet, as triggers change a table at a time."""
        is_gone = transition.verb is Verb.DROP and not transition.live
        is_idle = is_gone or transition.verb in (Verb.ADOPT, Verb.RELEASE)
        if isinstance(transition, RowsTransition):
            return [ChangeRows(transition)]
        if transition.kind is Kind.TABLE:
            return [self._for_table(transition, is_idle=is_idle)]
        statement = None
        if transition.verb is Verb.REPLACE and transition.kind is not Kind.TRIGGER:
            statement = self._state.in_one_statement(transition, mending=move.action == REPAIR)
        care = GrantCare()
        if transition.is_routine and transition.verb is not Verb.RELEASE:
            is_swap = transition.verb is Verb.REPLACE and not statement
            care = self._state.grant_care(transition, is_swap=is_swap, undoing=undoing)
        main = LeaveAsItIs(transition) if is_idle else self._main(transition, statement, care)
        return list(_with_grants(main, care))

    def _main(self, transition: Transition, statement: str | None, care: GrantCare) -> ObjectAction:
        live, state = transition.live, self._state
        if transition.kind is Kind.GRANT:
            if transition.verb is Verb.CREATE:
                return Give(transition)
            return Revoke(transition, self._kept_columns(Grant.of(transition.wanted)))
        if not (live and transition.verb is Verb.REPLACE):
            return Create(transition) if transition.verb is Verb.CREATE else Drop(transition)
        is_cased = KINDS[live.kind].has_cased_name and state.server.case_counts
        if statement and not (is_cased and live.name != transition.wanted.name):
            return ReplaceInPlace(transition, statement)
        if transition.is_routine and not state.project.is_rehearsal:
            return Swap(transition, care.keeps, care.has_any)
        return DropAndCreate(transition)

    def _kept_columns(self, grant: Grant) -> list[str]:
        """The columns on which the files go on giving a privilege that the table loses."""
        state, route = self._state, self._state.route
        if state.can_look or not grant.covers_columns:  # a run asks the server instead
            return []
        paths = (path for key, path in self._deployed.items() if key[0] is Kind.GRANT)
        kept = (state.project.grant_for(route[path], state.settings) for path in paths)
        return [each.column for each in kept if each.column and each._replace(column="") == grant]

    def _for_table(self, transition: Transition, *, is_idle: bool) -> ObjectAction:
        table, state = transition.source, self._state
        if transition.verb is Verb.MEND:
            return ChangeTable(transition, None, tuple(state.table_repair(table)))
        record = state.record(table) if transition.live else None
        is_others = transition.is_foreign or (record and record.adopted_as)
        rows = table.fills if transition.change.after and not is_others else ()
        alteration = state.table_adoption(table) if transition.verb is Verb.ADOPT else None
        if is_idle and not (rows or alteration):
            return LeaveAsItIs(transition)
        return ChangeTable(transition, alteration, rows)


def _late(transitions: Sequence[Transition]) -> set[Transition]:
    """Rows share a transaction, so all wait if one does, but for those whose file goes."""
    late = {each for each in transitions if each.is_late}
    rows = {each for each in transitions if each.kind is Kind.ROWS and each.change.after}
    return late | rows if late & rows else late


def _for_rows(transitions: Iterable[Transition]) -> list[Action]:
    rows = (each for each in transitions if isinstance(each, RowsTransition))
    parts = [ChangeRows(each, hazards=list(each.hazards)) for each in rows]
    return [RowsTransaction(parts)] if parts else []


def _with_grants(main: ObjectAction, care: GrantCare) -> Iterator[Action]:
    transition = main.transition
    unpark = [UnparkGrants(transition, may_grant=care.keeps)] if care.is_parked else []
    yield from unpark if transition.live else ()  # as soon as there is a routine to grant on
    yield from [SaveGrants(transition)] if care.saves else ()
    yield main
    yield from [RestoreGrants(transition)] if care.restores else ()
    yield from () if transition.live else unpark


def changes_code(actions: Iterable[Action]) -> bool:
    """Whether one of the actions gives a live routine another body."""
    return any(
        isinstance(each, Swap)
        or (
            isinstance(each, ReplaceInPlace)
            and each.transition.is_routine
            and not each.statement.startswith("ALTER")
        )
        for each in actions
    )


def _swaps_of(held: Sequence[Key], how: Mapping[Transition, list[Action]]) -> list[Swap]:
    """The swaps of held routines, in the order in which those are let go."""
    swaps = {
        t.key: first for t, (first, *more) in how.items() if isinstance(first, Swap) and not more
    }
    return [swaps[key] for key in held if key in swaps]


def _may_share(action: Create | Swap) -> bool:
    """Dropping a function also locks the views that use it, for which callers could deadlock."""
    kind = action.transition.kind
    return kind is Kind.PROCEDURE or (kind is Kind.FUNCTION and isinstance(action, Create))


def _is_relation(transition: Transition) -> bool:
    return transition.kind in (Kind.TABLE, Kind.VIEW)


def _used_first(transitions: list[Transition]) -> list[Transition]:
    by_key = {each.key: each for each in transitions}
    return [by_key[each.key] for each in used_first([each.source for each in transitions])]
