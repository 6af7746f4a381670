"""Say who stood in a deployment's way."""

from contextlib import suppress

from lifekit.connection import Session
from lifekit.errors import LifekitError

_HOLDERS = """
    SELECT DISTINCT t.PROCESSLIST_ID, t.PROCESSLIST_USER, t.PROCESSLIST_HOST, t.PROCESSLIST_TIME
    FROM performance_schema.metadata_locks AS m
    JOIN performance_schema.threads AS t ON t.THREAD_ID = m.OWNER_THREAD_ID
    WHERE m.OBJECT_SCHEMA = DATABASE() AND LOWER(m.OBJECT_NAME) = LOWER(%s)
      AND m.LOCK_STATUS = 'GRANTED' AND t.PROCESSLIST_ID <> CONNECTION_ID()
    ORDER BY 4 DESC LIMIT 3
"""
_SUSPECTS = """
    SELECT ID, USER, HOST, TIME FROM information_schema.PROCESSLIST
    WHERE ID <> CONNECTION_ID() AND ({} OR (DB = DATABASE() AND COMMAND <> 'Sleep' AND TIME > 0))
    ORDER BY TIME DESC LIMIT 3
"""
_IN_TRANSACTION = "ID IN (SELECT trx_mysql_thread_id FROM information_schema.INNODB_TRX)"
_IDLE_HERE = "DB = DATABASE() AND TIME > 0"


def who_holds(session: Session, name: str) -> str:
    """The sentence gets less sure where the server or this account can see less."""
    for opening, query, *values in (
        ("It is held by", _HOLDERS, name),
        ("It is probably held by", _SUSPECTS.format(_IN_TRANSACTION)),
        ("It may be held by", _SUSPECTS.format(_IDLE_HERE)),
    ):
        with suppress(LifekitError):
            if rows := session.rows(query, *values):
                listed = (f"connection {n} ({user}@{host}, {s} s)" for n, user, host, s in rows)
                return f"{opening} {', '.join(listed)}. "
    return ""


def gave_up(seconds: int, what: str = "", holders: str = "") -> str:
    return (
        f"Gave up after waiting {seconds} s for a lock{what}. {holders}Look for an open "
        "transaction or a long CALL:\n"
        "  SELECT trx_mysql_thread_id, trx_started, trx_query FROM information_schema.INNODB_TRX;\n"
        "End it and run this again: it resumes. Or go on trying for longer with --lock-timeout "
        "(alembic: -x lock_timeout=SECONDS)."
    )
