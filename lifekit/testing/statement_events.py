"""Read from performance_schema the statements that ran inside a database's programs."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from lifekit.db.connection import Session
from lifekit.db.diagnosis import REFUSALS, server_message
from lifekit.errors import DeployError, LifekitError
from lifekit.sql.lexer import literal
from lifekit.testing.probes import PROBE_START

_POLL_SECONDS, _MOST_UNPARSED = 0.005, 100 * 2**20
_CONSUMERS = (
    "global_instrumentation",
    "thread_instrumentation",
    "events_statements_current",
    "events_statements_history_long",
)
_WORK = (
    "stmt",
    "set",
    "set_trigger_field",
    "jump_if_not",
    "freturn",
    "copen",
    "cfetch",
    "cclose",
    "set_case_expr",
    "jump_case_when",
)
_IS_CONSUMER = f"NAME IN ({', '.join(map(literal, _CONSUMERS))})"
_IS_WORK = f"NAME IN ({', '.join(literal(f'statement/sp/{each}') for each in _WORK)})"
# Each of the settings: the query that finds what is off, and the statement that turns it on.
_SETTINGS = (
    (
        f"SELECT NAME FROM performance_schema.setup_consumers WHERE {_IS_CONSUMER} "
        "AND ENABLED = 'NO'",
        "UPDATE performance_schema.setup_consumers SET ENABLED = 'YES' WHERE NAME IN ({})",
    ),
    (
        f"SELECT NAME FROM performance_schema.setup_instruments WHERE {_IS_WORK} "
        "AND 'NO' IN (ENABLED, TIMED)",
        "UPDATE performance_schema.setup_instruments SET ENABLED = 'YES', TIMED = 'YES' "
        "WHERE NAME IN ({})",
    ),
)
# One text for all events, since the driver takes longer for a row than the server for an event.
_EVENTS = f"""
    SELECT GROUP_CONCAT(CONCAT_WS(' ', THREAD_ID, END_EVENT_ID, -NESTING_EVENT_LEVEL, EVENT_ID,
        TIMER_START, TIMER_END, ROWS_EXAMINED, EVENT_NAME = 'statement/sp/stmt',
        IF(LEFT(SQL_TEXT, {len(PROBE_START)}) = '{PROBE_START}',
            SUBSTRING_INDEX(SUBSTRING(SQL_TEXT, {len(PROBE_START) + 1}), ' ', 1), -1),
        HEX(OBJECT_NAME)))
    FROM performance_schema.events_statements_history_long
    WHERE TIMER_END > %s AND TIMER_END <= %s AND OBJECT_SCHEMA = %s AND EVENT_{_IS_WORK}
"""
_NOW = "SELECT MAX(TIMER_START) FROM performance_schema.events_statements_current"
_COUNT = f"""
    SELECT IFNULL(SUM(COUNT_STAR), 0) + (
        SELECT VARIABLE_VALUE FROM performance_schema.global_status
        WHERE VARIABLE_NAME = 'Performance_schema_nested_statement_lost')
    FROM performance_schema.events_statements_summary_by_user_by_event_name
    WHERE USER = %s AND EVENT_{_IS_WORK}
"""


class Event(NamedTuple):
    """One step that the server ran inside a program. Events sort in the order of their ends."""

    thread: int
    last_id: int  # of the events inside it
    height: int  # its depth of nesting, negated
    id: int
    start: int  # picoseconds
    end: int
    rows: int  # the server's running count of examined rows
    is_statement: int  # and not an expression, such as the value of a SET
    probe: int  # its number, or -1 if this is no probe
    program: str


def prepare(session: Session, *, is_local: bool) -> None:
    """Turn on what the local server lacks. For any other, raise DeployError with what it needs."""
    if not session.value("SELECT @@performance_schema"):
        remedy = (
            "Run `lifekit server stop`, and try again."
            if is_local
            else "Start it with performance_schema=ON, or leave out --url."
        )
        raise DeployError(
            f"--profile needs performance_schema, which this server has off. {remedy}"
        )
    try:
        needed = [
            statement.format(", ".join(literal(name) for (name,) in names))
            for query, statement in _SETTINGS
            if (names := session.rows(query))
        ]
        session.rows(_EVENTS, 0, 0, "")
        session.rows(_COUNT, "")
    except (LifekitError, *REFUSALS) as error:
        raise DeployError(
            f"--profile cannot read performance_schema: {server_message(error.__cause__ or error)}."
            " Grant this account SELECT ON performance_schema.*, or leave out --url."
        ) from None
    if needed and not is_local:
        raise DeployError(
            "--profile needs settings that this server has off, and lifekit changes none there. "
            "Leave out --url, or have an administrator run:\n" + ";\n".join(needed) + ";"
        )
    for statement in needed:
        session.run(statement)


class EventReader:
    """Passes a database's events on while tests run, since the server keeps only the latest."""

    def __init__(
        self, session: Session, database: str, user: str, take: Callable[[Iterable[Event]], None]
    ) -> None:
        self._session, self._database, self._user, self._take = session, database, user, take
        self._failure: Exception | None = None
        self._unparsed: deque[str] = deque()
        self.total = 0  # of the events that the server ran, whether or not they were read

    def start(self) -> None:
        self._session.run(f"SET SESSION group_concat_max_len = {2**30}")
        self._count_before, self._since = self._count(), self._session.value(_NOW)
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._poll_until_over, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._is_over.set()
        self._thread.join()
        if self._failure:
            raise self._failure
        self._poll()
        self._parse()
        self.total += self._count() - self._count_before

    def _count(self) -> int:
        return int(self._session.value(_COUNT, self._user))

    def _poll_until_over(self) -> None:
        """Parsing is slower than the server, so it waits for a lull, or for memory to run short."""
        try:
            while not self._is_over.is_set():
                if not self._poll() or sum(map(len, self._unparsed)) > _MOST_UNPARSED:
                    self._parse()
                    self._is_over.wait(_POLL_SECONDS)
        except Exception as error:  # raised again in the main thread
            self._failure = error

    def _poll(self) -> bool:
        # The server writes its events with no lock, so the very latest may be half written.
        since, self._since = self._since, self._session.value(_NOW)
        if listed := self._session.value(_EVENTS, since, self._since, self._database):
            self._unparsed.append(listed if isinstance(listed, str) else listed.decode())
        return bool(listed)

    def _parse(self) -> None:
        while self._unparsed:
            self._take(sorted(map(_event, self._unparsed.popleft().split(","))))


def _event(text: str) -> Event:
    *numbers, name = text.split()
    return Event._make([*map(int, numbers), bytes.fromhex(name).decode()])
