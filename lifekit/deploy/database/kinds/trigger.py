"""Triggers, and the order in which those of one table and moment fire."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import ClassVar, TypeAlias

from lifekit.deploy.database.kinds.base import (
    PROGRAM_CONTEXT,
    TRIAL,
    Difference,
    ObjectKind,
    Pair,
    attribute,
    text_diff,
)
from lifekit.deploy.database.objects import LiveObject
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import quote, scan
from lifekit.sql.server import Server

Group: TypeAlias = tuple[str, str]  # the table in lower case, and the moment
Placement: TypeAlias = tuple[str, str]  # FOLLOWS or PRECEDES, and the other trigger
# Lists of names, each in its order of firing. Triggers that are placed by one with no file form a
# chain of their own with it, since no file says where that one stands among the rest.
Chains: TypeAlias = list[list[str]]


class Trigger(ObjectKind):
    kind = Kind.TRIGGER
    folder = "triggers"
    privileges = ("TRIGGER", "LOCK TABLES")
    source = "TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE()"
    columns: ClassVar = PROGRAM_CONTEXT | {
        "name": "TRIGGER_NAME",
        "extra": "CONCAT_WS(' ', ACTION_ORDER, CONVERT(ACTION_TIMING USING utf8mb4), "
        "CONVERT(EVENT_MANIPULATION USING utf8mb4), CONVERT(EVENT_OBJECT_TABLE USING utf8mb4))",
    }

    def tidy(self, shown: Definition, server: Server) -> Definition:
        return placed(shown, None)

    def body(self, definition: Definition) -> str:
        return definition.trigger.body

    def dry_run(self, definition: Definition, name: str) -> str:
        parts, mode = definition.trigger, definition.context.sql_mode
        last = [token for token in scan(parts.body, mode) if token[0] != ";"][-1]
        rest = f" {parts.moment} ON {quote(parts.table)} FOR EACH ROW IF FALSE THEN\n"
        return replace(definition, rest=f"{rest}{parts.body[: last.end()]};\nEND IF").statement(
            name
        )

    def differences(self, pair: Pair) -> Iterator[Difference]:
        expected, found = pair.expected.trigger, pair.found.trigger
        if not pair.is_same(expected.body, found.body):
            yield Difference("its body differs", text_diff(expected.body, found.body))
        yield from attribute("moment", expected.moment, found.moment)
        if pair.server.case_counts or expected.table.lower() != found.table.lower():
            yield from attribute("table", expected.table, found.table)


def placed(trigger: Definition, placement: Placement | None, table: str = "") -> Definition:
    """The trigger with another FOLLOWS or PRECEDES, and no database before its table."""
    parts = trigger.trigger
    clause = f" {placement[0]} {quote(placement[1])}" if placement else ""
    rest = f" {parts.moment} ON {quote(table or parts.table)} FOR EACH ROW{clause}\n{parts.body}"
    return replace(trigger, rest=rest)


def group_of(trigger: Definition) -> Group:
    return trigger.trigger.table.lower(), trigger.trigger.moment


def live_order(triggers: Iterable[LiveObject]) -> dict[Group, list[str]]:
    """The names of each table and moment's triggers, in the order in which they fire."""
    groups: dict[Group, list[str]] = defaultdict(list)
    rows = [
        ((live.extra or "").split(" ", 3), live.name) for live in triggers if live.name != TRIAL
    ]
    for (_, timing, event, table), name in sorted(rows, key=lambda row: int(row[0][0])):
        groups[table.lower(), f"{timing} {event}"].append(name)
    return groups


def expected_order(oldest_first: Iterable[Definition]) -> dict[Group, Chains]:
    """The order of firing that results from creating the triggers one by one."""
    triggers = {each.name.lower(): each for each in oldest_first}
    groups: dict[Group, Chains] = defaultdict(lambda: [[]])
    begun: set[str] = set()
    for name in triggers:
        waiting = []
        while name in triggers and name not in begun:
            begun.add(name)
            waiting.append(triggers[name])
            name = (triggers[name].trigger.placement or ("", ""))[1].lower()
        for trigger in reversed(waiting):
            chains, placement = groups[group_of(trigger)], trigger.trigger.placement
            other = placement[1] if placement else ""
            chain = next((each for each in chains if is_among(other, each)), chains[0])
            if other and other.lower() not in triggers and not is_among(other, chain):
                chains.append(chain := [other])
            insert(trigger.name, placement, chain)
    return groups


def insert(name: str, placement: Placement | None, order: list[str]) -> None:
    """Add a name to an order of firing as the server would. With no neighbour, it comes last."""
    names, (side, other) = [each.lower() for each in order], placement or ("", "")
    at = names.index(other.lower()) + (side == "FOLLOWS") if other.lower() in names else len(order)
    order.insert(at, name)


def is_among(name: str, names: Iterable[str]) -> bool:
    return name.lower() in map(str.lower, names)


def misplaced(expected: Chains, live: list[str]) -> Difference | None:
    """A difference, if the live triggers of a chain fire in another order."""
    for chain in expected:
        ours = [name for name in chain if is_among(name, live)]
        theirs = [name for name in live if is_among(name, chain)]
        if [name.lower() for name in ours] != [name.lower() for name in theirs]:
            return Difference(f"the order of firing is {', '.join(theirs)}, not {', '.join(ours)}")
    return None


def position(name: str, order: list[str], present: Collection[str]) -> Placement | None:
    """The FOLLOWS or PRECEDES that names a trigger's nearest present neighbour in that order."""
    at = [each.lower() for each in order].index(name.lower())
    if before := [each for each in order[:at] if is_among(each, present)]:
        return "FOLLOWS", before[-1]
    after = [each for each in order[at + 1 :] if is_among(each, present)]
    return ("PRECEDES", after[0]) if after else None
