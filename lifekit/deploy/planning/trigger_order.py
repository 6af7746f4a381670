"""Plan the changes of triggers a table at a time, so that they end in their order of firing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from lifekit.deploy.actions.base import Action, ObjectAction
from lifekit.deploy.actions.objects import Drop, TryOut
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.actions.triggers import ChangeTriggers, PutTrigger
from lifekit.deploy.database.kinds.trigger import Group, group_of, misplaced, placed, position
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.changes import Change
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings


class TriggerPlanner:
    def __init__(self, state: State) -> None:
        self._state = state
        self._expected: dict[Group, list[str]] = {}
        self._planned: dict[Key, Definition] = {}  # the texts that this plan creates

    @cached_property
    def _firing(self) -> dict[Group, list[str]]:
        """The order on the server, as it will be after the actions that are planned so far."""
        return defaultdict(list, {g: list(o) for g, o in self._state.trigger_order().items()})

    def actions(
        self, transitions: Sequence[Transition], deployed: Mapping[Key, str]
    ) -> list[Action]:
        """`deployed` gives each object's frozen file afterwards."""
        tables = defaultdict(list)
        for each in transitions:
            tables[each.wanted.trigger.table].append(each)
        self._expected = self._state.route.trigger_order(deployed) if tables else {}
        return [self._of_one_table(each, deployed) for each in tables.values()]

    def _of_one_table(self, transitions: list[Transition], deployed: Mapping[Key, str]) -> Action:
        ranks = {n.lower(): at for order in self._expected.values() for at, n in enumerate(order)}
        puts = sorted((t for t in transitions if t.creates), key=lambda t: ranks.get(t.key[1], 0))
        groups = sorted({group_of(each.wanted) for each in puts})
        has_neighbours = any(self._firing[group] for group in groups)

        parts: list[ObjectAction] = [self._put(each, self._place(each.wanted)) for each in puts]
        parts += [self._drop(each) for each in transitions if not each.creates]
        parts += [part for group in groups for part in self._reorder(group, deployed)]

        created = [each.transition for each in parts if each.transition.creates]
        olds = [t.live.definition for t in created if t.live and t.live.definition]
        # The server might refuse to create an old trigger again, so the new ones are tried first.
        trials = [TryOut(each) for each in created] if any(t.live for t in created) else []
        needs_lock = created and (has_neighbours or any(each.transition.live for each in parts))
        tables = {each.trigger.table for each in (*(t.wanted for t in created), *olds)}
        is_locked = needs_lock and not self._state.project.is_rehearsal  # which has no callers
        return ChangeTriggers([*trials, *parts], sorted(tables) if is_locked else [])

    def _place(self, wanted: Definition) -> tuple[str, str] | None:
        """The FOLLOWS or PRECEDES to create it with. One that names a foreign trigger stands."""
        group, stated = group_of(wanted), wanted.trigger.placement
        expected = self._expected.get(group, [])
        ours = [name.lower() for name in expected]
        if wanted.key[1] in ours and (not stated or stated[1].lower() in ours):
            return position(wanted.name, expected, self._firing[group])
        return stated

    def _put(self, transition: Transition, placement: tuple[str, str] | None) -> PutTrigger:
        wanted, live = transition.wanted, transition.live
        if old := live.definition if live else None:
            neighbours = self._firing[group_of(old)]
            is_there = old.name in neighbours
            old = placed(old, position(old.name, neighbours, neighbours) if is_there else None)
        self._forget(live)
        order = self._firing[group_of(wanted)]
        names, (side, other) = [name.lower() for name in order], placement or ("", "")
        at = names.index(other.lower()) + (side == "FOLLOWS") if other.lower() in names else None
        order.insert(len(order) if at is None else at, wanted.name)
        self._planned[transition.key] = wanted
        return PutTrigger(transition, placed(wanted, placement), old)

    def _drop(self, transition: Transition) -> Drop:
        self._forget(transition.live)
        return Drop(transition)

    def _forget(self, live: LiveObject | None) -> None:
        for order in self._firing.values():
            if live and live.name in order:
                order.remove(live.name)

    def _reorder(self, group: Group, deployed: Mapping[Key, str]) -> Iterator[PutTrigger]:
        """The server cannot move a trigger, so each one after the first is created again."""
        expected, firing = self._expected.get(group, []), self._firing[group]
        if misplaced(expected, firing):
            present = {name.lower() for name in firing}
            for previous, name in pairwise([n for n in expected if n.lower() in present]):
                path = deployed[Kind.TRIGGER, name.lower()]
                yield self._put(self._again(path), ("FOLLOWS", previous))

    def _again(self, path: str) -> Transition:
        """A trigger keeps its live text when it moves, even if that is a hotfix."""
        state, source = self._state, self._state.route[path]
        planned = self._planned.get(source.key)
        live = LiveObject.made_from(planned) if planned else state.find(source, source)
        wanted = planned or (live.definition if live and live.is_observed else None)
        wanted = wanted or state.completed(source, None, SessionSettings(), mending=False)
        return Transition(Verb.RECREATE, Change(path, path), source, wanted, live)
