"""Triggers, and the order in which those of one table and moment fire."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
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


def placed(trigger: Definition, placement: tuple[str, str] | None, table: str = "") -> Definition:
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


def expected_order(oldest_first: Iterable[Definition]) -> dict[Group, list[str]]:
    """The order of firing that results from creating the triggers one by one."""
    triggers = {each.name.lower(): each for each in oldest_first}
    groups: dict[Group, list[str]] = defaultdict(list)
    begun: set[str] = set()
    for name in triggers:
        chain = []
        while name in triggers and name not in begun:
            begun.add(name)
            chain.append(triggers[name])
            name = (triggers[name].trigger.placement or ("", ""))[1].lower()
        for trigger in reversed(chain):
            order = groups[group_of(trigger)]
            side, other = trigger.trigger.placement or ("", "")
            names = [each.lower() for each in order]
            at = names.index(other.lower()) if other.lower() in names else None
            order.insert(len(order) if at is None else at + (side == "FOLLOWS"), trigger.name)
    return groups


def misplaced(expected: list[str], live: list[str]) -> Difference | None:
    """A difference, if the triggers that both lists have fire in another order."""
    shared = {name.lower() for name in expected} & {name.lower() for name in live}
    ours, theirs = ([name for name in each if name.lower() in shared] for each in (expected, live))
    if [name.lower() for name in ours] == [name.lower() for name in theirs]:
        return None
    return Difference(f"the order of firing is {', '.join(theirs)}, not {', '.join(ours)}")


def position(name: str, expected: list[str], live: list[str]) -> tuple[str, str] | None:
    """The FOLLOWS or PRECEDES that puts a trigger in its place among the live ones, if any."""
    present = {each.lower() for each in live}
    # A trigger that is in order keeps its live neighbours, which may not be the project's.
    order = live if name.lower() in present and not misplaced(expected, live) else expected
    at = [each.lower() for each in order].index(name.lower())
    if before := [each for each in order[:at] if each.lower() in present]:
        return "FOLLOWS", before[-1]
    after = [each for each in order[at + 1 :] if each.lower() in present]
    return ("PRECEDES", after[0]) if after else None
