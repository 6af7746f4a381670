"""Change triggers a table at a time, in their order of firing, with no row slipping through."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise

from lifekit.deploy.actions import Action, Verb
from lifekit.deploy.definition import Definition
from lifekit.deploy.hands import Hands
from lifekit.deploy.kinds.trigger import Group, group_of, misplaced, placed, position
from lifekit.deploy.live import Live
from lifekit.diagnosis import REFUSALS


class TriggerWork:
    def __init__(
        self,
        hands: Hands,
        current: dict[Group, list[str]],
        expected: dict[Group, list[str]],
        sibling: Callable[[str], Action],
    ) -> None:
        """`sibling` gives the action that puts an unchanged trigger in again."""
        self._hands, self._sibling = hands, sibling
        self._current, self._expected = defaultdict(list, current), expected

    def do(
        self, actions: list[Action], doing: Callable[[Action], None], done: list[Action]
    ) -> None:
        """The actions are for one table."""
        puts = [action for action in actions if action.verb is not Verb.DROP]
        drops = [action for action in actions if action.verb is Verb.DROP]
        groups = {group_of(action.wanted) for action in puts}
        needs_lock = puts and (
            drops
            or any(action.live for action in puts)
            or any(self._current[group] for group in groups)
        )
        old = (action.live.definition for action in puts if action.live and action.live.definition)
        tables = {each.trigger.table for each in (*(action.wanted for action in puts), *old)}
        with self._hands.locked(sorted(tables)) if needs_lock else nullcontext():
            for action in (*self._in_order(puts), *drops):
                doing(action)
                (self._remove if action.verb is Verb.DROP else self._put)(action)
                done.append(action)
            for group in sorted(groups):
                self._restore_order(group, {action.source.key[1]: action for action in puts})

    def _in_order(self, puts: list[Action]) -> list[Action]:
        ranks = {
            name.lower(): at for order in self._expected.values() for at, name in enumerate(order)
        }
        return sorted(puts, key=lambda action: ranks.get(action.source.key[1], 0))

    def _put(self, action: Action, after: str | None = None) -> None:
        wanted = action.wanted
        group = group_of(wanted)
        expected = self._expected.get(group, [])
        known = [name.lower() for name in expected]
        placement = wanted.trigger.placement  # stands if it names a trigger that is not ours
        if after:
            placement = "FOLLOWS", after
        elif wanted.key[1] in known and (not placement or placement[1].lower() in known):
            placement = position(wanted.name, expected, self._current[group])
        old = action.live.definition if action.live else None
        neighbours = self._current[group_of(old)] if old else []
        way_back = position(old.name, neighbours, neighbours) if old else None
        self._remove(action)
        try:
            self._create(wanted, placement)
        except REFUSALS:
            if old:
                self._create(old, way_back)
            raise

    def _create(self, trigger: Definition, placement: tuple[str, str] | None) -> None:
        self._hands.create(placed(trigger, placement))
        order = self._current[group_of(trigger)]
        names = [name.lower() for name in order]
        side, other = placement or ("", "")
        at = (
            names.index(other.lower()) + (side == "FOLLOWS")
            if other.lower() in names
            else len(order)
        )
        order.insert(at, trigger.name)

    def _remove(self, action: Action) -> None:
        if action.live:
            self._hands.drop(action.live)
            for order in self._current.values():
                if action.live.name in order:
                    order.remove(action.live.name)

    def _restore_order(self, group: Group, puts: dict[str, Action]) -> None:
        """Moving one trigger moves those that follow it."""
        expected, current = self._expected.get(group, []), self._current[group]
        if not misplaced(expected, current):
            return
        present = {name.lower() for name in current}
        chain = [name for name in expected if name.lower() in present]
        for previous, name in pairwise(chain):
            action = puts.get(name.lower()) or self._sibling(name)
            self._put(replace(action, live=Live.made_from(action.wanted)), after=previous)


def by_table(actions: Iterable[Action]) -> list[list[Action]]:
    tables = defaultdict(list)
    for action in actions:
        tables[action.wanted.trigger.table].append(action)
    return list(tables.values())
