"""Adapt a statement to an environment: map its databases, and disable its events."""

import re
from collections.abc import Mapping
from dataclasses import replace

from lifekit.sql.definition import Kind
from lifekit.sql.schemas import mapped
from lifekit.sql.statement import Statement


def adapted(
    statement: Statement, schemas: Mapping[str, str], *, disables_events: bool, is_dynamic: bool
) -> Statement:
    if schemas:
        text = statement.data.decode(errors="surrogateescape")
        text = mapped(text, schemas, statement.sql_mode, is_dynamic=is_dynamic)
        statement = replace(statement, data=text.encode(errors="surrogateescape"))
    return with_event_disabled(statement) if disables_events else statement


def with_event_disabled(statement: Statement) -> Statement:
    """The statement with DISABLE, if it would create or enable a running event."""
    if not re.search(rb"(?i)\bEVENT\b", statement.data[:1000]):
        return statement
    if statement.verb == "DROP" or [each.kind for each in statement.objects] != [Kind.EVENT]:
        return statement
    (cursor := statement.cursor()).skip_to(["EVENT"])
    cursor.accept("EVENT IF NOT EXISTS", "EVENT")
    cursor.name()
    cursor.skip_to(["ENABLE", "DISABLE", "COMMENT", "DO"])
    head = statement.text[: cursor.start]
    if cursor.accept("ENABLE") or (statement.verb == "CREATE" and cursor.peek() != "DISABLE"):
        return statement.running(f"{head}DISABLE {cursor.remainder()}")
    return statement
