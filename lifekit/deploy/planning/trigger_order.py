"""Plan the changes of triggers a table at a time, so that they end in their order of firing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from lifekit.deploy.actions.base import Action, ObjectAction
from lifekit.deploy.actions.objects import Drop, TryOut
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.actions.triggers import ChangeTriggers, PutTrigger
from lifekit.deploy.database.kinds.trigger import (
    Chains,
    Group,
    Placement,
    group_of,
    insert,
    is_among,
    misplaced,
    placed,
    position,
)
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.changes import Change
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings


class TriggerPlanner:
    def __init__(self, state: State, restored: Mapping[Group, list[str]] | None = None) -> None:
        """`restored` is the order to go back to, in a rollback."""
        self._state, self._restored = state, restored or {}
        self._planned: dict[Key, Definition] = {}  # the texts that this plan creates

    @cached_property
    def _firing(self) -> dict[Group, list[str]]:
        """The order on the server, as it will be after the actions that are planned so far."""
        return defaultdict(list, {g: list(o) for g, o in self._state.trigger_order().items()})

    def actions(
        self, transitions: Sequence[Transition], deployed: Mapping[Key, str]
    ) -> list[Action]:
        """`deployed` gives each object's frozen file afterwards."""
        expected = self._state.route.trigger_order(deployed) if transitions else {}
        expected |= {group: [order] for group, order in self._restored.items()}
        groups = {group_of(each.wanted) for each in transitions if each.creates}
        groups |= {g for g in self._restored if misplaced(expected[g], self._firing[g])}
        tables = [
            *(group_of(each.wanted)[0] for each in transitions),
            *sorted(t for t, _ in groups),
        ]
        return [
            self._of_one_table(
                [each for each in transitions if group_of(each.wanted)[0] == table],
                {group: expected.get(group, []) for group in sorted(groups) if group[0] == table},
                deployed,
            )
            for table in dict.fromkeys(tables)
        ]

    def _of_one_table(
        self,
        transitions: list[Transition],
        expected: Mapping[Group, Chains],
        deployed: Mapping[Key, str],
    ) -> Action:
        has_neighbours = any(self._firing[group] for group in expected)
        parts: list[ObjectAction] = []
        for group, chains in expected.items():
            due = {t.key[1]: t for t in transitions if t.creates and group_of(t.wanted) == group}
            for chain in chains:
                parts += self._arrange(chain, self._firing[group], due, deployed)
            parts += [self._put(each, each.wanted.trigger.placement) for each in due.values()]
        parts += [self._drop(each) for each in transitions if not each.creates]

        created = [each.transition for each in parts if each.transition.creates]
        olds = [t.live.definition for t in created if t.live and t.live.definition]
        # The server might refuse to create an old trigger again, so the new ones are tried first.
        trials = [TryOut(each) for each in created] if any(t.live for t in created) else []
        needs_lock = created and (has_neighbours or any(each.transition.live for each in parts))
        tables = {each.trigger.table for each in (*(t.wanted for t in created), *olds)}
        is_locked = needs_lock and not self._state.project.is_rehearsal  # which has no callers
        return ChangeTriggers([*trials, *parts], sorted(tables) if is_locked else [])

    def _arrange(
        self,
        chain: list[str],
        firing: list[str],
        due: dict[str, Transition],
        deployed: Mapping[Key, str],
    ) -> Iterator[PutTrigger]:
        """Create the chain's triggers that are due or out of order, and take them out of `due`.

        The server cannot move a trigger, so one that is out of order is created again.
        """
        paths = {name: deployed.get((Kind.TRIGGER, name.lower())) for name in chain}
        others = [name for name in chain if not (paths[name] or name.lower() in due)]
        settled = [name for name in others if is_among(name, firing)]
        # An edited trigger moves sooner than an unchanged one. A script cannot see where it is.
        for name in sorted(chain, key=lambda name: name.lower() in due):
            is_known = is_among(name, firing) and (self._state.can_look or name.lower() not in due)
            staying = [each for each in firing if is_among(each, [*settled, name])]
            if is_known and name not in others and not misplaced([chain], staying):
                settled.append(name)
        # The server refuses a clause that names a missing trigger, which shows up a misspelling.
        missing = [] if self._restored else others
        for name, path in paths.items():
            transition = due.pop(name.lower(), None)
            if path and not transition and name not in settled and is_among(name, firing):
                transition = self._again(path)
            if transition and name in settled:
                yield self._put(transition, position(name, firing, firing))
            elif transition:
                yield self._put(transition, position(name, chain, [*settled, *missing]))
                settled.append(name)

    def _put(self, transition: Transition, placement: Placement | None) -> PutTrigger:
        wanted, live = transition.wanted, transition.live
        if old := live.definition if live else None:
            neighbours = self._firing[group_of(old)]
            is_there = old.name in neighbours
            old = placed(old, position(old.name, neighbours, neighbours) if is_there else None)
        self._forget(live)
        insert(wanted.name, placement, self._firing[group_of(wanted)])
        self._planned[transition.key] = wanted
        return PutTrigger(transition, placed(wanted, placement), old)

    def _drop(self, transition: Transition) -> Drop:
        self._forget(transition.live)
        return Drop(transition)

    def _forget(self, live: LiveObject | None) -> None:
        for order in self._firing.values():
            if live and live.name in order:
                order.remove(live.name)

    def _again(self, path: str) -> Transition:
        """A trigger keeps its live text when it moves, even if that is a hotfix."""
        state, source = self._state, self._state.route[path]
        planned = self._planned.get(source.key)
        live = LiveObject.made_from(planned) if planned else state.find(source, source)
        wanted = planned or (live.definition if live and live.is_observed else None)
        wanted = wanted or state.completed(source, None, SessionSettings(), mending=False)
        return Transition(Verb.RECREATE, Change(path, path), source, wanted, live)
