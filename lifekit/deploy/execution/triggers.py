"""Change triggers a table at a time, in their order of firing, with no row slipping through."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import pairwise

from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.database.kinds.trigger import Group, group_of, misplaced, placed, position
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.execution.executor import Executor
from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.sql.definition import Definition


class TriggerWork:
    def __init__(
        self,
        executor: Executor,
        current: dict[Group, list[str]],
        expected: dict[Group, list[str]],
        sibling: Callable[[str], Operation],
    ) -> None:
        """`sibling` gives the operation that puts an unchanged trigger in again."""
        self._executor, self._sibling = executor, sibling
        self._current, self._expected = defaultdict(list, current), expected

    def do(
        self, operations: list[Operation], doing: Callable[[Operation], None], done: list[Operation]
    ) -> None:
        """The operations are for one table."""
        puts = [operation for operation in operations if operation.verb is not Verb.DROP]
        drops = [operation for operation in operations if operation.verb is Verb.DROP]
        groups = {group_of(operation.wanted) for operation in puts}
        needs_lock = puts and (
            drops
            or any(operation.live for operation in puts)
            or any(self._current[group] for group in groups)
        )
        old = (
            operation.live.definition
            for operation in puts
            if operation.live and operation.live.definition
        )
        tables = {each.trigger.table for each in (*(operation.wanted for operation in puts), *old)}
        lives = [operation.live for operation in operations if operation.live]
        with self._executor.locked(sorted(tables), lives) if needs_lock else nullcontext():
            # An old trigger may be one that could not be created again.
            for operation in puts if any(each.live for each in puts) else ():
                self._executor.blamed = operation.source
                self._executor.try_out(operation.wanted)
            for operation in (*self._in_order(puts), *drops):
                doing(operation)
                (self._remove if operation.verb is Verb.DROP else self._put)(operation)
                done.append(operation)
            for group in sorted(groups):
                self._restore_order(
                    group, {operation.source.key[1]: operation for operation in puts}
                )

    def _in_order(self, puts: list[Operation]) -> list[Operation]:
        ranks = {
            name.lower(): at for order in self._expected.values() for at, name in enumerate(order)
        }
        return sorted(puts, key=lambda operation: ranks.get(operation.source.key[1], 0))

    def _put(self, operation: Operation, after: str | None = None) -> None:
        wanted = operation.wanted
        group = group_of(wanted)
        expected = self._expected.get(group, [])
        known = [name.lower() for name in expected]
        placement = wanted.trigger.placement  # stands if it names a trigger that is not ours
        if after:
            placement = "FOLLOWS", after
        elif wanted.key[1] in known and (not placement or placement[1].lower() in known):
            placement = position(wanted.name, expected, self._current[group])
        old = operation.live.definition if operation.live else None
        neighbours = self._current[group_of(old)] if old else []
        way_back = position(old.name, neighbours, neighbours) if old else None
        if not (live := operation.live):
            self._create(wanted, placement)
            return
        try:
            dropped = partial(self._forget, live)
            self._executor.replace_trigger(live, placed(wanted, placement), dropped)
        except REFUSALS:
            if old and old.name not in neighbours:
                self._create(old, way_back)
            raise
        self._note(wanted, placement)

    def _create(self, trigger: Definition, placement: tuple[str, str] | None) -> None:
        self._executor.create(placed(trigger, placement))
        self._note(trigger, placement)

    def _note(self, trigger: Definition, placement: tuple[str, str] | None) -> None:
        order = self._current[group_of(trigger)]
        names = [name.lower() for name in order]
        side, other = placement or ("", "")
        at = names.index(other.lower()) + (side == "FOLLOWS") if other.lower() in names else None
        order.insert(len(order) if at is None else at, trigger.name)

    def _remove(self, operation: Operation) -> None:
        if operation.live:
            self._executor.drop(operation.live)
            self._forget(operation.live)

    def _forget(self, live: LiveObject) -> None:
        for order in (order for order in self._current.values() if live.name in order):
            order.remove(live.name)

    def _restore_order(self, group: Group, puts: dict[str, Operation]) -> None:
        """Moving one trigger moves those that follow it."""
        expected, current = self._expected.get(group, []), self._current[group]
        if not misplaced(expected, current):
            return
        present = {name.lower() for name in current}
        chain = [name for name in expected if name.lower() in present]
        for previous, name in pairwise(chain):
            operation = puts.get(name.lower()) or self._sibling(name)
            self._put(
                replace(operation, live=LiveObject.made_from(operation.wanted)), after=previous
            )


def by_table(operations: Iterable[Operation]) -> list[list[Operation]]:
    tables = defaultdict(list)
    for operation in operations:
        tables[operation.wanted.trigger.table].append(operation)
    return list(tables.values())
