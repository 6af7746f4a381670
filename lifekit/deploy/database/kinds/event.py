"""Scheduled events."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from lifekit.deploy.database.kinds.base import (
    PROGRAM_CONTEXT,
    Difference,
    ObjectKind,
    Pair,
    attribute,
    comment,
    text_diff,
)
from lifekit.sql.definition import Definition, Kind, quote_account
from lifekit.sql.lexer import literal, quote, words
from lifekit.sql.server import Server

_CLOCKS = {"current_timestamp", "now", "current_date", "curdate", "sysdate", "localtime"}
_CLOCKS |= {"localtimestamp", "utc_timestamp", "utc_date"}
_LAST_RUN = re.compile(r"(?:AT|ENDS) '?(\d{4}-\d\d-\d\d[ \d:]*)", re.IGNORECASE)


class Event(ObjectKind):
    kind = Kind.EVENT
    folder = "events"
    privileges = ("EVENT",)
    source = "EVENTS WHERE EVENT_SCHEMA = DATABASE()"
    columns: ClassVar = PROGRAM_CONTEXT | {
        "name": "EVENT_NAME",
        "time_zone": "TIME_ZONE",
        "rendering": "CONCAT_WS(', ', CONCAT('AT ', EXECUTE_AT), CONCAT('EVERY ', "
        "CONVERT(INTERVAL_VALUE USING utf8mb4), ' ', CONVERT(INTERVAL_FIELD USING utf8mb4)), "
        "CONCAT('STARTS ', STARTS), CONCAT('ENDS ', ENDS))",
        "extra": "CAST(COALESCE(EXECUTE_AT, ENDS) <= CONVERT_TZ(NOW(), @@time_zone, TIME_ZONE) "
        "AS CHAR)",  # 1 once it has run for the last time
    }
    show_column = 3

    def body(self, definition: Definition) -> str:
        return definition.event.body

    def rewritten(self, definition: Definition) -> str:
        return definition.event.schedule

    def differences(self, pair: Pair) -> Iterator[Difference]:
        expected, found = pair.expected.event, pair.found.event
        if not pair.is_same(expected.body, found.body):
            yield Difference("its body differs", text_diff(expected.body, found.body))
        if not _has_the_schedule(pair):
            planned = pair.rendering or expected.schedule
            yield from attribute("schedule", planned, pair.live.rendering)
        yield from attribute("ON COMPLETION", expected.completion, found.completion)
        yield from comment(expected.comment, found.comment)
        # The server itself disables an event that is over, and every event on a replica.
        if not (found.status.startswith("DISABLE ON") or pair.live.extra == "1"):
            yield from attribute("status", expected.status, found.status)

    def trial(self, definition: Definition, name: str) -> str:
        return (
            f"CREATE EVENT {quote(name)} ON SCHEDULE {definition.event.schedule} "
            "ON COMPLETION PRESERVE DISABLE DO DO 0"
        )

    def rendering_from_trial(self, definition: Definition, trial: str, live: str) -> str:
        """The trial's schedule, with the live times for those that depend on the clock."""
        floating = floating_times(definition)
        ours, theirs = ({p.split()[0]: p for p in each.split(", ")} for each in (trial, live))
        return ", ".join(theirs.get(w, p) if w in floating else p for w, p in ours.items())

    def disabled(self, definition: Definition) -> Definition:
        parts, mode = definition.event, definition.context.sql_mode
        return replace(
            definition,
            rest=f" ON SCHEDULE {parts.schedule} ON COMPLETION PRESERVE DISABLE "
            f"COMMENT {literal(parts.comment, mode)} DO {parts.body}",
        )

    def in_one_statement(self, wanted: Definition, old: Pair | None, server: Server) -> str:
        new = wanted.event
        account = wanted.header.definer
        definer = f"DEFINER={quote_account(account)} " if account else ""
        # Given again, a schedule with no STARTS would begin anew, and run at once.
        is_in_zone = old and old.found.context.time_zone == wanted.context.time_zone
        stays = old and is_in_zone and _has_the_schedule(old)
        schedule = "" if stays else f"ON SCHEDULE {new.schedule} "
        return (
            f"ALTER {definer}EVENT {quote(wanted.name)} {schedule}ON COMPLETION {new.completion} "
            f"{new.status} COMMENT {literal(new.comment, wanted.context.sql_mode)} DO {new.body}"
        )

    def may_vanish(self, definition: Definition, rendering: str | None, now: str) -> bool:
        """Whether its last run is past, after which the server drops it unless it is preserved."""
        if definition.event.completion == "PRESERVE":
            return False
        last_run = _LAST_RUN.search(rendering or definition.event.schedule)
        if last_run:
            return last_run[1] <= now
        return not rendering and bool({"at", "ends"} & set(words(definition.event.schedule)))


def floating_times(event: Definition) -> set[str]:
    """The keywords of an event's schedule whose times depend on when it is created."""
    schedule = words(event.event.schedule)
    if _CLOCKS & set(schedule):
        return {"AT", "STARTS", "ENDS"}
    return set() if "starts" in schedule else {"STARTS"}


def _has_the_schedule(pair: Pair) -> bool:
    if pair.is_same(pair.expected.event.schedule, pair.found.event.schedule):
        return True
    return pair.rendering is not None and pair.rendering == pair.live.rendering
