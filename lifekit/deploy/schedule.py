"""The order of a revision's work: what is new before what uses it, and what is old last."""

from dataclasses import dataclass

from lifekit.deploy.actions import Action, Verb
from lifekit.deploy.definition import Kind
from lifekit.deploy.kinds import KINDS
from lifekit.deploy.ordering import used_first


@dataclass(frozen=True)
class Schedule:
    first: list[Action]  # tables and views, with the functions that those views call
    independent: list[Action]  # new routines that call nothing else of the revision
    dependent: list[Action]
    triggers: list[Action]
    drops: list[Action]

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))

    @classmethod
    def of(cls, actions: list[Action]) -> "Schedule":
        work = [action for action in actions if _is_work(action)]
        triggers = [action for action in work if action.source.kind is Kind.TRIGGER]
        others = [action for action in work if action.source.kind is not Kind.TRIGGER]
        puts = _used_first([action for action in others if action.verb is not Verb.DROP])
        drops = _used_first([action for action in others[::-1] if action.verb is Verb.DROP])[::-1]

        relations = [at for at, action in enumerate(puts) if _is_relation(action)]
        first, rest = puts[: max(relations, default=-1) + 1], puts[max(relations, default=-1) + 1 :]
        needed = {action.source.key[1] for action in first if _is_relation(action)}
        names = {action.source.key[1] for action in rest}

        def is_in_the_way(action: Action) -> bool:
            return _is_relation(action) and action.source.key[1] in needed

        def is_independent(action: Action) -> bool:
            is_new_routine = action.verb is Verb.CREATE and KINDS[action.source.kind].has_grants
            return is_new_routine and not action.source.uses[1] & names

        return cls(
            [*filter(is_in_the_way, drops), *first],
            [action for action in rest if is_independent(action)],
            [action for action in rest if not is_independent(action)],
            triggers,
            [action for action in drops if not is_in_the_way(action)],
        )


def _is_work(action: Action) -> bool:
    if action.verb is Verb.KEEP:
        return action.source.kind is Kind.TABLE  # its project may bring it into shape
    return action.verb is not Verb.LEAVE and (action.verb is not Verb.DROP or bool(action.live))


def _is_relation(action: Action) -> bool:
    return action.source.kind in (Kind.TABLE, Kind.VIEW)


def _used_first(actions: list[Action]) -> list[Action]:
    by_key = {action.source.key: action for action in actions}
    return [by_key[each.key] for each in used_first([action.source for action in actions])]
