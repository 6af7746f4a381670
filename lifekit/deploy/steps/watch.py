"""Watch a step's statement from another connection: its wait for a lock, its progress, Ctrl-C."""

import logging
import time
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial

from lifekit import signals
from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.database import blockers
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.client import Client, Reply
from lifekit.deploy.sending.hold import CallHold
from lifekit.deploy.sending.workers import is_lock_wait, state_of, was_blocked
from lifekit.errors import BusyError, LifekitError
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import quote
from lifekit.sql.statement import Statement

log = logging.getLogger("lifekit.deploy")

ROWS_SHOWN = 20
_GLANCE, _PATIENCE, _PAUSE = 0.02, 0.3, 0.5  # seconds
_FIRST_REPORT, _NEXT_REPORT = 3, 10
_LONGEST_HELD = 2  # seconds for which one statement may keep calls waiting
# The server's words for the part of an ALTER that follows its first lock.
_AT_WORK = ("altering table", "copy to tmp table", "enabling keys", "repair by sorting")


class StepWatch:
    def __init__(self, catalog: Catalog, client: Client, hold: CallHold, lock_timeout: int) -> None:
        self._hold = hold
        self._catalog, self._watcher, self._client = catalog, catalog.session, client
        self._lock_timeout, self._thread = lock_timeout, ThreadPoolExecutor(1)
        self._is_cancelled = False
        self.interrupted_with: LifekitError | None = None  # the server's word that it has failed

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def send(self, statement: Statement, label: str, ddl: Statement | None) -> Reply:
        """Send a statement and wait for its reply.

        `ddl` is the one DDL statement that it comes to, if any. That may be cancelled and sent
        again while it waits for its lock.
        """
        if (deputy := self._catalog.deputy) and deputy(self._client.rows, statement.text):
            return Reply()
        if not ddl:
            return self._attempt(statement, label, may_cancel=False).result()
        subject, deadline = ddl.objects[0], time.monotonic() + self._lock_timeout
        stays = ddl.verb != "DROP" and subject.kind in (Kind.TABLE, Kind.VIEW)
        tables = [each.name for each in ddl.objects if stays and not each.database]
        while True:
            self._wait_for_readers(tables, deadline - self._lock_timeout / 2)
            work = self._attempt(statement, label, may_cancel=True, subject=subject.name)
            if not (self._is_cancelled and was_blocked(work.exception())):
                self._hold.is_midway = bool(self._hold.routines)
                return work.result()
            if (left := deadline - time.monotonic()) <= 0:
                what = f" on the {subject.kind.lower()} {subject.name}, which is unchanged"
                holders = blockers.who_holds(self._watcher, subject.name, [self._client.id])
                raise BusyError(blockers.gave_up(self._lock_timeout, what, holders))
            self._hold.relieve() if self._hold.routines else time.sleep(min(_PAUSE, left))

    def _attempt(
        self, statement: Statement, label: str, *, may_cancel: bool, subject: str = ""
    ) -> Future[Reply]:
        send = partial(self._thread.submit, self._client.send, statement.data, ROWS_SHOWN)
        start = moved_at = held_since = time.monotonic()
        report_at, times_seen_working, self._is_cancelled = _FIRST_REPORT, 0, False
        with signals.started(send, self._abort) as work:
            while futures.wait([work], _GLANCE if may_cancel else _PAUSE).not_done:
                with signals.deferred():  # the watcher still has to record where the step stopped
                    state, now = state_of(self._watcher, self._client.id), time.monotonic()
                times_seen_working += state.lower() in _AT_WORK
                moved_at = moved_at if is_lock_wait(state) else now
                # Waiting DDL holds up all who come after it, but finished work is worth the wait.
                if may_cancel and times_seen_working < 2 and now - moved_at > _PATIENCE:
                    self._cancel(work)
                elif self._hold.routines and now - held_since > _LONGEST_HELD:
                    self._hold.relieve()  # a waiting caller may have locked a row that it needs
                    held_since = time.monotonic()
                elif now - start > report_at:
                    doing = blockers.progress_of(self._watcher, self._client.id)
                    is_held_up = subject and is_lock_wait(state)
                    ours = [self._client.id]
                    holders = blockers.who_holds(self._watcher, subject, ours) if is_held_up else ""
                    log.info("%s: %d s so far%s. %s", label, now - start, doing, holders)
                    report_at += _NEXT_REPORT
        return work

    def _abort(self, work: Future[Reply]) -> None:
        """Cancel the statement, or end its connection if the watcher's own is lost."""
        try:
            self._cancel(work)
        except LifekitError:
            self._watcher.kill_other(self._client.id)
        if isinstance(error := work.exception(), REFUSALS):
            self.interrupted_with = error

    def _cancel(self, work: Future[Reply]) -> None:
        """Cancel the statement, and return once it has ended, which may still be by success."""
        self._is_cancelled = True
        while not work.done():
            self._watcher.run(f"KILL QUERY {self._client.id:d}")
            if futures.wait([work], 0.1).done and not work.exception():
                with suppress(*REFUSALS):
                    self._client.send("DO 0")  # takes a KILL that came too late

    def _wait_for_readers(self, tables: list[str], deadline: float) -> None:
        """Wait for transactions that have read a table, which would deadlock on writing it."""
        since = time.monotonic()
        while tables and self._has_readers(tables):
            if self._hold.routines and time.monotonic() - since > _PATIENCE:
                self._hold.relieve()
                since = time.monotonic()
            if time.monotonic() > deadline:
                log.warning(
                    "Warning: the table %s is never free, so lifekit queues for its lock. A "
                    "transaction that has read it and now writes it gets error 1213.",
                    tables.pop(0),
                )
                tables.clear()
            time.sleep(0.001)

    def _has_readers(self, tables: list[str]) -> bool:
        if self._client.is_in_transaction:  # the file itself may be one
            return False
        if not self._catalog.is_mariadb:
            return self._sees_locks and blockers.TableLocks(self._watcher).has_readers(tables)
        try:
            self._watcher.rows(f"LOCK TABLES {quote(tables[0])} WRITE NOWAIT")
        except (BusyError, *REFUSALS) as error:
            return isinstance(error, BusyError)
        self._watcher.rows("UNLOCK TABLES")
        return False

    @cached_property
    def _sees_locks(self) -> bool:
        return blockers.sees_locks(self._watcher)
