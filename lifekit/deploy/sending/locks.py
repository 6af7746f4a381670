"""Get a metadata lock on a server that is in use, holding nobody up for long and killing nobody.

A transaction that has read a table and then writes it deadlocks with a request that queues
behind it, and the server always ends the transaction. So lifekit first asks without queueing.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection
from concurrent import futures
from concurrent.futures import Future
from functools import cached_property

from lifekit import signals
from lifekit.db.connection import Session
from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.database import blockers
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.sending.workers import Worker, was_blocked
from lifekit.errors import BusyError

log = logging.getLogger("lifekit.deploy")
# Waiting DDL holds up everyone who comes after it, so it waits this long and then steps aside.
_FIRST_WAIT, _LONGEST_WAIT, _PAUSE = 0.2, 0.5, 0.5
_INSTANT = 0.001
_FIRST_REPORT, _NEXT_REPORT = 3, 10  # seconds


class Locks:
    def __init__(
        self, catalog: Catalog, main: Worker, watcher: Callable[[], Session | None], seconds: int
    ) -> None:
        """`watcher` gives a second connection, unless the account may have none."""
        self._catalog, self._main, self._watcher, self._seconds = catalog, main, watcher, seconds
        self.own_connections = {main.session.id}  # the ids of all that the run has opened
        self._label = ""
        self._interrupted = threading.Event()

    def interrupt(self) -> None:
        """Pass a Ctrl-C on to the thread that uses these locks, which no signal reaches."""
        self._interrupted.set()

    def send(
        self,
        statement: str,
        subject: str,
        name: str,
        tables: Collection[str] = (),
        verify: Callable[[], None] = lambda: None,
    ) -> None:
        """Send a statement as soon as it gets its lock, or raise BusyError at the timeout.

        It avoids queueing behind readers of the `tables`. `verify` runs before each attempt.
        """
        seconds: float = self._seconds
        self._label = f"The {subject}"
        if tables and (self._catalog.is_mariadb or self.are_seen):
            seconds /= 2
            if self._send_when_free(statement, set(tables), seconds, verify):
                return
            log.warning(
                "Warning: the %s is never free, so lifekit queues for its lock. A transaction "
                "that has read it and now writes it gets error 1213.",
                subject,
            )

        def attempt(patience: float) -> bool:
            verify()
            return self._attempt(statement, patience)

        self.persist(attempt, subject, name, seconds)

    def persist(
        self, attempt: Callable[[float], bool], subject: str, name: str, seconds: float = 0
    ) -> None:
        """Repeat an attempt, which is told how long it may wait, until it says it got the lock."""
        patience, deadline = _FIRST_WAIT, time.monotonic() + (seconds or self._seconds)
        while not attempt(patience):
            if (left := deadline - time.monotonic()) <= 0:
                self._main.sender.enter()
                holders = blockers.who_holds(self._catalog.session, name, self.own_connections)
                what = f" on the {subject}, which is unchanged"
                raise BusyError(blockers.gave_up(self._seconds, what, holders))
            if self._interrupted.wait(min(_PAUSE, left)):
                raise KeyboardInterrupt
            patience = min(_LONGEST_WAIT, patience * 1.5)

    @cached_property
    def are_seen(self) -> bool:
        watcher = self._watcher()
        return bool(watcher and blockers.sees_locks(watcher))

    @cached_property
    def _thread(self) -> int:
        return int(self._main.session.rows("SELECT PS_CURRENT_THREAD_ID()")[0][0])

    def _send_when_free(
        self, statement: str, tables: set[str], seconds: float, verify: Callable[[], None]
    ) -> bool:
        deadline = time.monotonic() + seconds
        watcher = None if self._catalog.is_mariadb else self._watcher()
        while (start := time.monotonic()) < deadline:
            if not (watcher and blockers.TableLocks(watcher).has_readers(tables)):
                verify()
                if self._attempt(statement, _FIRST_WAIT, tables):
                    return True
            if not watcher and time.monotonic() - start >= _FIRST_WAIT:
                break  # a long ALTER needs the lock again at its end, and NOWAIT would waste it
            # After an attempt that did wait, those who queued behind it go first.
            time.sleep(_PAUSE if time.monotonic() - start >= _FIRST_WAIT else _INSTANT)
        return False

    def _attempt(self, statement: str, patience: float, spared: set[str] | None = None) -> bool:
        """Send the statement once. Returns False if it had to be withdrawn from the lock's queue.

        With `spared` tables it withdraws at once: on MariaDB always, and on MySQL if it would
        endanger a reader, whose table it then adds to them.
        """
        main, is_mariadb = self._main, self._catalog.is_mariadb
        thread = self._thread if spared and not is_mariadb else 0
        deadline, was_waiting = time.monotonic() + patience, False

        def look(work: Future[object]) -> None:
            nonlocal was_waiting
            is_early = thread and time.monotonic() < deadline
            if futures.wait([work], _INSTANT if is_early else patience / 2).done:
                return
            if not (watcher := self._watcher()):
                return  # the session's own timeout is short then
            if is_early and (table := blockers.TableLocks(watcher).endangered_by(thread)):
                main.cancel(work, watcher)
                (spared or set()).add(table)
            elif not is_early:  # a long ALTER may wait a moment at its end
                is_stuck, was_waiting = was_waiting, main.is_waiting(watcher)
                if is_stuck and was_waiting:
                    main.cancel(work, watcher)

        if has_no_wait := bool(spared and is_mariadb):
            main.session.run("SET @lk_wait = @@SESSION.lock_wait_timeout, lock_wait_timeout = 0")
        work = self._watching(statement, look)
        if has_no_wait and isinstance(work.exception(), (type(None), BusyError, *REFUSALS)):
            main.session.run("SET SESSION lock_wait_timeout = @lk_wait")
        if was_blocked(work.exception()):
            return False
        work.result()
        return True

    def _watching(self, statement: str, look: Callable[[Future[object]], object]) -> Future[object]:
        """Send the statement and wait for it. Report a long one, and end it at Ctrl-C."""
        start, report_at = time.monotonic(), _FIRST_REPORT
        with signals.started(lambda: self._main.start(statement), self._abort) as work:
            while not work.done():
                if self._interrupted.is_set():
                    raise KeyboardInterrupt
                look(work)
                if (seconds := time.monotonic() - start) > report_at and (
                    watcher := self._watcher()
                ):
                    doing = blockers.progress_of(watcher, self._main.session.id)
                    log.info("%s: %d s so far%s", self._label, seconds, doing)
                    report_at += _NEXT_REPORT
        return work

    def _abort(self, work: Future[object]) -> None:
        self._main.session.kill()
        futures.wait([work])
