"""The order of a revision's work: what is new before what uses it, and what is old last."""

from collections.abc import Sequence
from dataclasses import dataclass

from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.sql.definition import Kind
from lifekit.sql.ordering import may_use, used_first


@dataclass(frozen=True)
class Schedule:
    first: list[Operation]  # tables and views, with the functions that those views call
    independent: list[Operation]  # new routines that call nothing else of the revision
    dependent: list[Operation]
    triggers: list[Operation]
    drops: list[Operation]

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))

    @classmethod
    def of(cls, operations: Sequence[Operation]) -> "Schedule":
        work = [operation for operation in operations if _is_work(operation)]
        triggers = [operation for operation in work if operation.source.kind is Kind.TRIGGER]
        others = [operation for operation in work if operation.source.kind is not Kind.TRIGGER]
        puts = _used_first([operation for operation in others if operation.verb is not Verb.DROP])
        drops = _used_first(
            [operation for operation in others[::-1] if operation.verb is Verb.DROP]
        )[::-1]

        relations = [at for at, operation in enumerate(puts) if _is_relation(operation)]
        first, rest = puts[: max(relations, default=-1) + 1], puts[max(relations, default=-1) + 1 :]
        needed = {operation.source.key[1] for operation in first if _is_relation(operation)}
        names = {operation.source.key[1] for operation in rest}

        def is_in_the_way(operation: Operation) -> bool:
            return _is_relation(operation) and operation.source.key[1] in needed

        def is_independent(operation: Operation) -> bool:
            is_new_routine = operation.verb is Verb.CREATE and operation.is_routine
            is_plain = not (operation.then or operation.has_parked_grants)
            source = operation.source
            return (
                is_new_routine
                and is_plain
                and not (may_use(source, names) and source.uses[1] & names)
            )

        return cls(
            [*filter(is_in_the_way, drops), *first],
            [operation for operation in rest if is_independent(operation)],
            [operation for operation in rest if not is_independent(operation)],
            triggers,
            [operation for operation in drops if not is_in_the_way(operation)],
        )


def _is_work(operation: Operation) -> bool:
    if operation.verb is Verb.ADOPT:
        return bool(operation.statement or operation.then or operation.has_parked_grants)
    is_gone = operation.verb is Verb.DROP and not (operation.live or operation.has_parked_grants)
    return operation.verb is not Verb.RELEASE and not is_gone


def _is_relation(operation: Operation) -> bool:
    return operation.source.kind in (Kind.TABLE, Kind.VIEW)


def _used_first(operations: list[Operation]) -> list[Operation]:
    by_key = {operation.source.key: operation for operation in operations}
    return [by_key[each.key] for each in used_first([operation.source for operation in operations])]
