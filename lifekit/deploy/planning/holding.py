"""Decide which routines' calls to hold, so that none meets a release that is half done."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from lifekit.deploy.actions.base import Action, transitions_of
from lifekit.deploy.actions.holding import AwaitCalls, HoldCalls
from lifekit.deploy.actions.transition import Transition
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.state import State
from lifekit.sql.calls import signature_of
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.ordering import may_use

MOST_HELD = 12  # each takes a connection, and a moment for which the others wait
_ROUTINES = (Kind.PROCEDURE, Kind.FUNCTION)


class Callers:
    """Who calls whom: among the live objects, and the texts that the plan has given them so far."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._planned: dict[Key, list[Definition]] = {}

    def begin(self, transitions: Iterable[Transition]) -> None:
        """While objects change, both their old and their new texts count."""
        for each in (each for each in transitions if each.kind.has_code):
            old = each.live.definition if each.live else None
            texts = filter(None, (old, each.source if each.change.after else None))
            self._planned[each.key] = [*self._planned.get(each.key, ()), *texts]

    def end(self, transitions: Iterable[Transition]) -> None:
        for each in (each for each in transitions if each.key in self._planned):
            self._planned[each.key] = [each.source] if each.change.after else []

    def of(self, routines: Collection[Key]) -> dict[Key, set[Key]]:
        """These routines and all objects that lead to them, each with its callees among those."""
        graph: dict[Key, set[Key]] = {key: set() for key in routines}
        callees = set(routines)
        while names := {name for _, name in callees}:
            live = (d for d in self._state.mentioning(names) if d.key not in self._planned)
            planned = (d for texts in self._planned.values() for d in texts if may_use(d, names))
            found = set()
            for each in (*live, *planned):
                called = {(kind, name) for name in each.uses[1] & names for kind in _ROUTINES}
                if called := called & callees - {each.key}:
                    found |= {each.key} - graph.keys()
                    graph.setdefault(each.key, set()).update(called)
            callees = {key for key in found if key[0] in _ROUTINES}
        return graph

    def mixing_groups(self, changed: Collection[Key]) -> list[set[Key]]:
        """Changed routines that one call can reach together, with the routines that reach them."""
        graph = self.of(changed) if len(changed) > 1 else {}
        callers = defaultdict(set)
        for caller, callees in graph.items():
            for callee in callees:
                callers[callee].add(caller)
        reached: dict[Key, set[Key]] = defaultdict(set)
        for routine in changed if callers else ():
            for each in _reachable([routine], callers):
                reached[each].add(routine)
        groups: list[set[Key]] = []
        for caller, several in ((key, found) for key, found in reached.items() if len(found) > 1):
            group = several | ({caller} if caller[0] in _ROUTINES else set())
            group = group.union(*(each for each in groups if each & group))
            groups = [*(each for each in groups if not each & group), group]
        return sorted(groups, key=min)

    def reach_both(self, routines: Collection[Key], relation: str) -> bool:
        """Whether one call can reach one of the routines, and also that table or view."""
        live = (d for d in self._state.mentioning({relation}) if d.key not in self._planned)
        planned = (each for texts in self._planned.values() for each in texts)
        users = {d.key for d in (*live, *planned) if d.kind in _ROUTINES and relation in d.uses[0]}
        return bool(users and self.of(users).keys() & self.of(routines).keys())

    def mismatch(self, routine: Transition, obstacle: str) -> list[Hazard]:
        """A hazard if its callers' old texts fail on its new parameters, and cannot be held."""
        state, old = self._state, routine.live and routine.live.definition
        if not (old and state.can_look and state.project.tries_first):
            return []
        modes = ([p.mode for p in signature_of(d).parameters] for d in (old, routine.source))
        if next(modes) == next(modes) or len(self.of([routine.key])) == 1:
            return []
        said = (
            f"The {old} gets other parameters before its callers change. Calls cannot be held, "
            f"as {obstacle}."
        )
        remedy = "Create it under a new name, and drop the old one in the next release."
        return [Hazard(Risk.BROKEN_MEANWHILE, f"the callers of {old}", said, remedy)]

    def in_order(self, routines: Set[Key]) -> list[Key]:
        """Each before the ones that call it, as far as recursion allows."""
        graph = self.of(routines)
        with suppress(CycleError):
            order = TopologicalSorter({key: sorted(graph[key]) for key in sorted(graph)})
            return [key for key in order.static_order() if key in routines]
        return sorted(routines, key=lambda key: (len(_reachable([key], graph)), key))

    def obstacle(self, routines: Set[Key], *, while_tables_change: bool) -> str | None:
        """Why calls of these routines cannot be held, as a clause."""
        if len(routines) > MOST_HELD:
            return f"that would take {len(routines)} routines, and {MOST_HELD} are the most"
        # Whoever waited would hold a view or table that the release has to lock.
        barred = (Kind.VIEW, Kind.TRIGGER) if while_tables_change else (Kind.VIEW,)
        for kind, name in sorted(key for key in self.of(routines) if key[0] in barred):
            return f"the {kind.lower()} {name} uses one of the routines"
        return self._state.obstacle_to_holding(len(routines))


def awaiting(state: State, actions: Sequence[Action], doomed: Set[str]) -> list[Action]:
    """An action that waits for the old calls that use one of these names, if there can be any."""
    if not (doomed and state.can_look and state.has_callers and state.project.tries_first):
        return []
    held = {key for each in actions if isinstance(each, HoldCalls) for key in each.routines}
    procedures = [
        each.key
        for each in transitions_of(actions)
        if each.kind is Kind.PROCEDURE and each.live and each.key not in held
        if each.change.after and each.change.before
        if may_use(old := state.route[each.change.before], doomed) and doomed & set.union(*old.uses)
    ]
    return [AwaitCalls(procedures)] if procedures else []


def _reachable(start: Sequence[Key], edges: Mapping[Key, Set[Key]]) -> set[Key]:
    found = set(pending := list(start))
    for key in pending:
        new = edges.get(key, set()) - found
        found |= new
        pending += new
    return found
