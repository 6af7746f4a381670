"""Ask the server which calls of some routines are still running."""

import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import TypeAlias

from lifekit.db.connection import Session
from lifekit.errors import AccessDeniedError, DatabaseError
from lifekit.sql.definition import Key, Kind

_Event: TypeAlias = tuple[int, int]  # a thread, and the number of its statement
_STATEMENTS = """
    SELECT THREAD_ID, EVENT_ID, EVENT_NAME, IF(OBJECT_SCHEMA = DATABASE(), LOWER(OBJECT_NAME), '')
    FROM performance_schema.events_statements_current
    WHERE END_EVENT_ID IS NULL AND THREAD_ID <> PS_CURRENT_THREAD_ID() ORDER BY 1, 2
"""
_LOCKS = """
    SELECT OWNER_THREAD_ID, LOCK_STATUS = 'GRANTED', OBJECT_TYPE, LOWER(OBJECT_NAME)
    FROM performance_schema.metadata_locks
    WHERE OBJECT_SCHEMA = DATABASE() AND OBJECT_TYPE IN ('PROCEDURE', 'FUNCTION')
      AND LOCK_TYPE = 'SHARED'
"""
_CALL, _PREPARED = "statement/sql/call_procedure", "statement/com/Execute"
_SHOWS_ITS_ROUTINE = 0.05  # seconds within which a prepared CALL is seen inside its procedure


def sees_calls(session: Session) -> bool:
    """Whether the account can see running statements. If so, this very query is one."""
    query = "SELECT THREAD_ID FROM performance_schema.events_statements_current"
    with suppress(AccessDeniedError, DatabaseError):
        return bool(session.rows(f"{query} WHERE THREAD_ID = PS_CURRENT_THREAD_ID()"))
    return False


def busy_connections(session: Session) -> set[int]:
    """The others that are running a statement in this database, as far as the account can see."""
    rows = session.rows(
        f"SELECT ID FROM {session.process_list} WHERE ID <> CONNECTION_ID() "
        "AND DB = DATABASE() AND COMMAND IN ('Query', 'Execute', 'Connect')"
    )
    return {number for (number,) in rows}


class RunningCalls:
    """Follows the calls that are under way at the first look, by MySQL's performance_schema.

    A CALL takes no lock on a procedure that its connection has cached, so locks alone miss it.
    """

    def __init__(self, session: Session, routines: Collection[Key], *, are_held: bool) -> None:
        """If they `are_held`, no new call gets a lock on them, so any lock shows an old call."""
        self._session, self._names = session, {name for _, name in routines}
        self._held = {*routines} if are_held else set()
        self._suspects: set[_Event] | None = None  # which may be calls of the routines
        self._start = time.monotonic()

    def have_ended(self) -> bool:
        statements, locks = self._session.script([_STATEMENTS, _LOCKS])
        stacks = defaultdict(list)
        for thread, *frame in statements:
            stacks[thread].append(frame)
        waiting = {thread for thread, is_granted, *_ in locks if not is_granted}
        is_early = time.monotonic() - self._start < _SHOWS_ITS_ROUTINE
        suspects = set()
        for thread, ((event, kind, _), *inner) in stacks.items():
            may_be_a_call = kind == _CALL or (kind == _PREPARED and is_early)
            is_unknown = may_be_a_call and not inner and thread not in waiting
            if is_unknown or any(name in self._names for *_, name in inner):
                suspects.add((thread, event))
        # A statement that began later is no old call.
        self._suspects = suspects if self._suspects is None else self._suspects & suspects
        locked = {(Kind(kind), name) for _, is_granted, kind, name in locks if is_granted}
        return not (self._suspects or locked & self._held)
