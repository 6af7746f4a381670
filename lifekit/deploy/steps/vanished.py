"""Find the statements of a file that may have run a program which the file then removed.

A rerun reads triggers and routines from the server, so it cannot see what those did.
"""

import re
from collections.abc import Sequence

from lifekit.sql.definition import Kind
from lifekit.sql.destruction import renamed_tables
from lifekit.sql.expansion import Expansion
from lifekit.sql.statement import Effect, Statement

_WORD = re.compile(r"(?<![\w$@])[\w$]+")
_ROUTINES = (Kind.PROCEDURE, Kind.FUNCTION)


def users_of_vanished_programs(ran: Sequence[Expansion]) -> set[int]:
    """Their places in `ran`. A table counts as a program, since it takes its triggers along."""
    created_at = _routines_created(ran)
    found, tables, programs = set[int](), set[str](), set[str]()
    has_lost_trigger = False
    for at, expansion in reversed(list(enumerate(ran))):
        for statement in reversed(expansion.statements):
            is_write = statement.effect is Effect.ROWS
            may_run_any = not statement.objects or statement.mentions("select")
            if may_run_any and (has_lost_trigger or tables or programs):
                words = set(_WORD.findall(statement.code))
                # The text of a routine that the file has created by then is known from the file.
                uses_program = any(created_at.get(each, at) >= at for each in words & programs)
                if uses_program or (is_write and (has_lost_trigger or words & tables)):
                    found.add(at)
            for kind, _, name in statement.objects if _removes(statement) else ():
                has_lost_trigger |= kind is Kind.TRIGGER
                (tables if kind is Kind.TABLE else programs).update(_WORD.findall(name.lower()))
    return found


def _routines_created(ran: Sequence[Expansion]) -> dict[str, int]:
    """The place where each routine is first created, by its name in lower case."""
    return {
        each.name.lower(): at
        for at, expansion in reversed(list(enumerate(ran)))
        for statement in expansion.statements
        for each in statement.objects
        if statement.verb == "CREATE" and each.kind in _ROUTINES
    }


def _removes(statement: Statement) -> bool:
    """Whether its objects lose their names or their texts."""
    if statement.verb == "ALTER":
        is_view = any(each.kind is Kind.VIEW for each in statement.objects)
        return is_view or bool(renamed_tables(statement))
    return bool(statement.cursor().accept("DROP", "RENAME", "CREATE OR REPLACE"))
