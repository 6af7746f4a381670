"""Who stands in a deployment's way."""

from collections.abc import Iterable
from contextlib import suppress

from lifekit.db.connection import Session
from lifekit.errors import AccessDeniedError, DatabaseError, LifekitError
from lifekit.sql.lexer import literal

_HOLDERS = """
    SELECT DISTINCT t.PROCESSLIST_ID, t.PROCESSLIST_USER, t.PROCESSLIST_HOST, t.PROCESSLIST_TIME
    FROM performance_schema.metadata_locks AS m
    JOIN performance_schema.threads AS t ON t.THREAD_ID = m.OWNER_THREAD_ID
    WHERE m.OBJECT_SCHEMA = DATABASE() AND LOWER(m.OBJECT_NAME) = LOWER(%s)
      AND m.LOCK_STATUS = 'GRANTED' AND t.PROCESSLIST_ID NOT IN ({ours})
    ORDER BY 4 DESC LIMIT 3
"""
_TABLE_LOCKS = """
    SELECT LOWER(OBJECT_NAME), OWNER_THREAD_ID, LOCK_TYPE, LOCK_STATUS = 'GRANTED'
    FROM performance_schema.metadata_locks
    WHERE OBJECT_TYPE = 'TABLE' AND OBJECT_SCHEMA = DATABASE()
"""
_SUSPECTS = """
    SELECT ID, USER, HOST, TIME FROM {processes}
    WHERE ID NOT IN ({ours}) AND ({sign} OR (DB = DATABASE() AND COMMAND <> 'Sleep' AND TIME > 0))
    ORDER BY TIME DESC LIMIT 3
"""
_IN_TRANSACTION = "ID IN (SELECT trx_mysql_thread_id FROM information_schema.INNODB_TRX)"
_IDLE_HERE = "DB = DATABASE() AND TIME > 0"


class TableLocks:
    """Who holds and who awaits this database's tables and views, on MySQL."""

    def __init__(self, session: Session) -> None:
        self._rows = session.rows(_TABLE_LOCKS)
        held = [(name, thread, kind) for name, thread, kind, is_held in self._rows if is_held]
        writers = {(name, thread) for name, thread, kind in held if kind != "SHARED_READ"}
        self._read = {name for name, thread, _ in held if (name, thread) not in writers}

    def has_readers(self, tables: Iterable[str]) -> bool:
        """Whether a transaction has read one of the tables, and not yet written it."""
        return any(table.lower() in self._read for table in tables)

    def endangered_by(self, thread: int) -> str | None:
        """The table that a thread awaits, if its waiting could end someone's transaction."""
        ours = [
            (name, kind, is_held) for name, owner, kind, is_held in self._rows if owner == thread
        ]
        barred = {name for name, kind, is_held in ours if is_held and "_NO_" in kind}
        awaited = (name for name, _, is_held in ours if not is_held)
        return next((name for name in awaited if name in self._read or barred - {name}), None)


def is_in_use(session: Session, kind: str, name: str) -> bool:
    """Whether another connection holds a routine's lock. The account has to see locks."""
    query = (
        "SELECT 1 FROM performance_schema.metadata_locks WHERE OBJECT_SCHEMA = DATABASE() "
        f"AND OBJECT_TYPE = '{kind}' AND LOWER(OBJECT_NAME) = LOWER({literal(name)}) "
        "AND LOCK_STATUS = 'GRANTED' AND OWNER_THREAD_ID <> PS_CURRENT_THREAD_ID()"
    )
    return bool(session.rows(query))


def progress_of(session: Session, connection: int) -> str:
    """What another connection is doing, as the end of a sentence, with a percentage if known."""
    found = f"FROM {session.process_list} WHERE ID = {connection:d}"
    for query in (
        f"SELECT STATE, PROGRESS {found}",
        "SELECT PROCESSLIST_STATE, 100 * WORK_COMPLETED / WORK_ESTIMATED "
        "FROM performance_schema.threads JOIN performance_schema.events_stages_current "
        f"USING (THREAD_ID) WHERE PROCESSLIST_ID = {connection:d}",
        f"SELECT STATE, NULL {found}",
    ):
        with suppress(AccessDeniedError, DatabaseError):
            for state, share in session.rows(query):
                return f", {state}" * bool(state) + (f", {share:.0f}%" if share else "")
    return ""


def sees_locks(session: Session) -> bool:
    """Whether the account can see metadata locks. If so, this very query holds one."""
    with suppress(AccessDeniedError, DatabaseError):
        return bool(session.rows("SELECT 1 FROM performance_schema.metadata_locks LIMIT 1"))
    return False


def who_holds(session: Session, name: str, own_connections: Iterable[int]) -> str:
    """A sentence on who else holds an object's lock, as sure as the account's view allows."""
    ours = ", ".join(["CONNECTION_ID()", *(f"{each:d}" for each in own_connections)])
    for opening, template, sign, *values in (
        ("It is held by", _HOLDERS, "", name),
        ("It is probably held by", _SUSPECTS, _IN_TRANSACTION),
        ("It may be held by", _SUSPECTS, _IDLE_HERE),
    ):
        with suppress(LifekitError):
            query = template.format(ours=ours, sign=sign, processes=session.process_list)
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
