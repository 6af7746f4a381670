"""Connections whose statements run in threads, to be watched and cancelled while they wait."""

from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from mysql.connector import Error as DriverError

from lifekit.connection import Session
from lifekit.deploy.hands import Line
from lifekit.diagnosis import error_number
from lifekit.errors import DatabaseError

_CANCELLED, _LOCK_TIMEOUT, _DEADLOCK = 1317, 1205, 1213


def execute(session: Session, statement: str) -> None:
    """Send one statement, byte for byte."""
    if "delimiter" not in statement.lower() or not hasattr(session.driver, "cmd_query"):
        (session.probe if statement.startswith("PREPARE") else session.run)(statement)
        return
    # mysql-connector's cursor takes any text with that word for a script, and strips its comments.
    try:
        session.driver.cmd_query(statement.encode())
    except DriverError as error:
        raise session.diagnose(error) from error


def was_blocked(error: BaseException | None) -> bool:
    return error is not None and error_number(error) in (_CANCELLED, _LOCK_TIMEOUT, _DEADLOCK)


class Worker:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.line = Line(partial(execute, session))
        self._thread = ThreadPoolExecutor(1)
        self._started: list[Future[None]] = []

    def start(self, statement: str) -> Future[None]:
        self._started = [self._thread.submit(self.line.send, statement)]
        return self._started[0]

    def wait(self) -> None:
        """Until then, no other thread may touch the connection."""
        futures.wait(self._started)

    def is_waiting(self, watcher: Session) -> bool:
        """For a lock on a table or routine."""
        query = f"SELECT STATE FROM information_schema.PROCESSLIST WHERE ID = {self.session.id:d}"
        states = (state or "" for (state,) in watcher.probe(query))
        return any(state.startswith("Waiting for") and state.endswith("lock") for state in states)

    def cancel(self, work: Future[None], watcher: Session) -> None:
        """Returns once the statement has ended, which it may still do by succeeding."""
        while not work.done():
            watcher.run(f"KILL QUERY {self.session.id:d}")
            futures.wait([work], 0.1)
            if work.done() and not work.exception():
                with suppress(DatabaseError):
                    self.session.run("DO 0")  # takes a KILL that came too late

    def close(self) -> None:
        self._thread.shutdown(wait=False)
