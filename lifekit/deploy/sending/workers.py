"""Connections whose statements run in threads, to be watched and cancelled while they wait."""

from collections.abc import Iterator, Sequence
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from lifekit.db.connection import Session
from lifekit.db.diagnosis import error_number
from lifekit.deploy.database.sender import Sender
from lifekit.errors import DatabaseError

_CANCELLED, _LOCK_TIMEOUT, _DEADLOCK = 1317, 1205, 1213


def was_blocked(error: BaseException | None) -> bool:
    return error is not None and error_number(error) in (_CANCELLED, _LOCK_TIMEOUT, _DEADLOCK)


def state_of(watcher: Session, connection: int, verb: str = "") -> str:
    """What the server says that another connection is doing, if in a statement with that verb."""
    rows = watcher.rows(
        f"SELECT STATE FROM {watcher.process_list} "
        f"WHERE ID = {connection:d} AND LEFT(IFNULL(INFO, ''), {len(verb)}) = '{verb}'"
    )
    return "".join(state or "" for (state,) in rows)


def is_lock_wait(state: str) -> bool:
    return state.startswith("Waiting for") and state.endswith("lock")


class Worker:
    def __init__(self, session: Session, sender: Sender | None = None) -> None:
        self.session = session
        self.sender = sender or Sender(session.run)
        self._thread = ThreadPoolExecutor(1)
        self._started: list[Future[object]] = []

    def start(self, statement: str) -> Future[object]:
        self._started = [self._thread.submit(self.sender.send, statement)]
        return self._started[0]

    def start_both(self, first: str, second: str) -> tuple[Future[object], Future[object]]:
        """Send two statements in one packet. The second is not run if the first fails."""
        packet = self.session.script([first, second])
        self._started = [self._thread.submit(next, packet), self._thread.submit(_finish, packet)]
        return self._started[0], self._started[1]

    def start_all(self, statements: Sequence[str]) -> None:
        """Send statements in one packet, which the server runs even if this process dies."""
        self._started = [self._thread.submit(lambda: list(self.session.script(statements)))]

    def wait(self) -> None:
        """Wait for the started statements. Until then, no other thread may use the connection."""
        futures.wait(self._started)

    def is_waiting(self, watcher: Session, verb: str = "") -> bool:
        """Whether it waits for a lock on a table or routine, in a statement with that verb."""
        return is_lock_wait(state_of(watcher, self.session.id, verb))

    def cancel(self, work: Future[object], watcher: Session) -> None:
        """Cancel a statement, and return once it has ended, which it may still do by succeeding."""
        while not work.done():
            watcher.run(f"KILL QUERY {self.session.id:d}")
            futures.wait([work], 0.1)
            if work.done() and not work.exception():
                # On the worker's thread, as the rest of a packet may still be under way.
                self._started.append(self._thread.submit(self._take_late_kill))
                if work is self._started[-2]:
                    self.wait()

    def _take_late_kill(self) -> None:
        with suppress(DatabaseError):
            self.session.run("DO 0")

    def close(self) -> None:
        self._thread.shutdown(wait=False)


def _finish(packet: Iterator[object]) -> None:
    for _ in packet:
        pass
