"""Get a metadata lock on a server that is in use, holding nobody up for long and killing nobody.

A transaction that has read a table and then writes it deadlocks with a request that queues
behind it, and the server always ends the transaction. So lifekit first asks without queueing.
"""

import logging
import time
from collections.abc import Callable, Collection
from concurrent import futures
from functools import cached_property

from lifekit.connection import Session
from lifekit.deploy.database import blockers
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.execution.workers import Worker, was_blocked
from lifekit.errors import BusyError, LifekitError

log = logging.getLogger("lifekit.deploy")
# Waiting DDL holds up everyone who comes after it, so it waits this long and then steps aside.
_FIRST_WAIT, _LONGEST_WAIT, _PAUSE = 0.2, 0.5, 0.5
_INSTANT = 0.001


class Locks:
    def __init__(
        self, catalog: Catalog, main: Worker, watcher: Callable[[], Session | None], seconds: int
    ) -> None:
        """`watcher` gives a second connection, unless the account may have none."""
        self._catalog, self._main, self._watcher, self._seconds = catalog, main, watcher, seconds

    def send(
        self,
        statement: str,
        subject: str,
        name: str,
        tables: Collection[str] = (),
        verify: Callable[[], None] = lambda: None,
    ) -> None:
        """`tables` are those whose readers are to be spared. `verify` runs before each attempt."""
        seconds: float = self._seconds
        if tables and (self._catalog.is_mariadb or self.are_seen):
            seconds /= 2
            if self._send_when_free(statement, set(tables), seconds, verify):
                return
            log.warning(
                "Warning: the %s was not free for %g s, so lifekit queues for its lock. A "
                "transaction that has read it and now writes it gets error 1213.",
                *(subject, seconds),
            )

        def attempt(patience: float) -> bool:
            verify()
            return self._attempt(statement, patience)

        self.persist(attempt, subject, name, seconds)

    def persist(
        self, attempt: Callable[[float], bool], subject: str, name: str, seconds: float = 0
    ) -> None:
        """`attempt` is given its patience, and tells whether it got the lock."""
        patience, deadline = _FIRST_WAIT, time.monotonic() + (seconds or self._seconds)
        while not attempt(patience):
            if (left := deadline - time.monotonic()) <= 0:
                self._main.sender.enter()
                holders = blockers.who_holds(self._main.session, name)
                what = f" on the {subject}, which is unchanged"
                raise BusyError(blockers.gave_up(self._seconds, what, holders))
            time.sleep(min(_PAUSE, left))
            patience = min(_LONGEST_WAIT, patience * 1.5)

    @cached_property
    def are_seen(self) -> bool:
        watcher = self._watcher()
        return bool(watcher and blockers.sees_locks(watcher))

    @cached_property
    def _thread(self) -> int:
        return int(self._main.session.probe("SELECT PS_CURRENT_THREAD_ID()")[0][0])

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
            # After an attempt that did wait, those who queued behind it go first.
            time.sleep(_PAUSE if time.monotonic() - start >= _FIRST_WAIT else _INSTANT)
        return False

    def _attempt(self, statement: str, patience: float, spared: set[str] | None = None) -> bool:
        """With `spared` it steps aside at once, on MySQL for readers, whose table it adds."""
        main = self._main
        if spared and self._catalog.is_mariadb:
            return self._attempt_within(statement, 0)
        thread = self._thread if spared else 0
        work, deadline = main.start(statement), time.monotonic() + patience
        try:
            while futures.wait([work], _INSTANT if spared else patience).not_done:
                if not (watcher := self._watcher()):
                    futures.wait([work])  # the session's own timeout is short then
                elif spared and time.monotonic() < deadline:
                    if table := blockers.TableLocks(watcher).endangered_by(thread):
                        main.cancel(work, watcher)
                        spared.add(table)
                elif main.is_waiting(watcher):
                    main.cancel(work, watcher)
                else:
                    futures.wait([work], patience)
        except BaseException:
            main.session.kill()
            futures.wait([work])
            raise
        if was_blocked(work.exception()):
            return False
        work.result()
        return True

    def _attempt_within(self, statement: str, seconds: int) -> bool:
        session = self._main.session
        before = session.value("SELECT @@SESSION.lock_wait_timeout")
        session.run(f"SET SESSION lock_wait_timeout = {seconds:d}")
        try:
            session.waiting_for(lambda: self._main.sender.send(statement))
        except LifekitError as error:
            session.run(f"SET SESSION lock_wait_timeout = {before:d}")
            if was_blocked(error):
                return False
            raise
        session.run(f"SET SESSION lock_wait_timeout = {before:d}")
        return True
