"""Ask MySQL's performance_schema which calls of a routine are still running."""

import time
from collections import defaultdict
from contextlib import suppress
from typing import TypeAlias

from lifekit.db.connection import Session
from lifekit.errors import AccessDeniedError, DatabaseError
from lifekit.sql.definition import Key
from lifekit.sql.lexer import literal

_Event: TypeAlias = tuple[int, int]  # a thread, and the number of its statement
_STATEMENTS = """
    SELECT THREAD_ID, EVENT_ID, EVENT_NAME, IF(OBJECT_SCHEMA = DATABASE(), LOWER(OBJECT_NAME), '')
    FROM performance_schema.events_statements_current
    WHERE END_EVENT_ID IS NULL AND THREAD_ID <> PS_CURRENT_THREAD_ID() ORDER BY 1, 2
"""
_LOCKS = """
    SELECT OWNER_THREAD_ID, LOCK_STATUS = 'GRANTED', OBJECT_TYPE = '{}' AND LOWER(OBJECT_NAME) = {}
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


class RunningCalls:
    """Follows the calls that were under way when a routine was closed to new ones.

    A CALL takes no lock on a procedure that its connection has cached, so locks alone miss it.
    """

    def __init__(self, session: Session, routine: Key) -> None:
        self._session, (kind, self._name) = session, routine
        self._locks = _LOCKS.format(kind, literal(self._name))
        self._suspects: set[_Event] | None = None  # which may be calls of the routine
        self._start = time.monotonic()

    def have_ended(self) -> bool:
        statements, locks = self._session.script([_STATEMENTS, self._locks])
        stacks = defaultdict(list)
        for thread, *frame in statements:
            stacks[thread].append(frame)
        waiting = {thread for thread, is_granted, _ in locks if not is_granted}
        is_early = time.monotonic() - self._start < _SHOWS_ITS_ROUTINE
        suspects = set()
        for thread, ((event, kind, _), *inner) in stacks.items():
            may_be_a_call = kind == _CALL or (kind == _PREPARED and is_early)
            is_unknown = may_be_a_call and not inner and thread not in waiting
            if is_unknown or any(name == self._name for *_, name in inner):
                suspects.add((thread, event))
        # A statement that began later has to take the routine's lock.
        self._suspects = suspects if self._suspects is None else self._suspects & suspects
        return not (
            self._suspects or any(is_granted and is_ours for _, is_granted, is_ours in locks)
        )
