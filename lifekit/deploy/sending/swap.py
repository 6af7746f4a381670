"""Drop and create a routine on MySQL so that no caller gets in between.

MySQL grants waiting exclusive metadata locks, in order, before any waiting shared one. So hold a
shared lock, queue the DROP behind it and the CREATE behind that, and let go. The DROP brings a
spare CREATE along in its packet, which the server runs even if lifekit is killed in between.
"""

import time
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from threading import Lock
from typing import TypeAlias

from lifekit.db.connection import Row, Session
from lifekit.db.diagnosis import error_number
from lifekit.deploy.database import blockers
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.sending.workers import Worker, was_blocked
from lifekit.errors import DeployError, LifekitError
from lifekit.sql.definition import Definition

Watch: TypeAlias = Callable[[Callable[[], bool]], bool]
_EXISTS_ALREADY = 1304
_GLANCE, _LONGEST_PARSE = 0.005, 30
_HEAD_START = 0.0002  # for the other thread to send its statement, which saves asking twice


class QueuedSwap:
    def __init__(
        self,
        gate: Session,
        dropper: Worker,
        creator: Worker,
        *,
        contested: Lock,
        sees_locks: bool,
        timeout: int,
    ) -> None:
        """It holds `contested` for as long as its DROP may be waiting for a caller."""
        self._contested = contested
        self._sees_locks, self._longest_parse = sees_locks, max(_LONGEST_PARSE, timeout)
        self._gate, self._dropper, self._creator = gate, dropper, creator

    def attempt(
        self, wanted: Definition, patience: float, verify: Callable[[Row], None], may_go_on: Watch
    ) -> bool:
        """Swap the routine. Returns False, with it unchanged, if it stays in use past `patience`.

        `verify` gets its SHOW CREATE once nobody can change it. `may_go_on` is asked while the DROP
        waits, and is given a function that tells whether the DROP is still waiting.
        """
        for worker in (self._dropper, self._creator):
            worker.sender.enter(wanted.context)
        with ExitStack() as contest:
            try:
                return self._attempt(wanted, patience, verify, may_go_on, contest)
            finally:
                self._dropper.wait()
                self._creator.wait()

    def _attempt(
        self,
        wanted: Definition,
        patience: float,
        verify: Callable[[Row], None],
        may_go_on: Watch,
        contest: ExitStack,
    ) -> bool:
        kind, gate, creating = KINDS[wanted.kind], self._gate, None
        try:
            *_, (shown,) = gate.script(["START TRANSACTION", kind.show(wanted.name)])
            verify(shown)
            contest.enter_context(self._contested)
            dropping, spare = self._dropper.start_both(
                kind.drop(wanted.name), wanted.statement(if_missing=True)
            )
            is_queued = self._is_queued(self._dropper, dropping)
            if is_queued and self._drains(wanted, time.monotonic() + patience):
                if self._sees_locks:
                    contest.close()  # no caller is left, and no new one gets past the DROP
                creating = self._creator.start(wanted.statement())
            is_ready = creating and self._is_queued(self._creator, creating)
            is_parsing = creating and not (is_ready or creating.done())
            deadline = time.monotonic() + patience
            if not (is_ready and may_go_on(lambda: True)):
                self._dropper.cancel(dropping, gate)
        finally:
            gate.rows("COMMIT")
        # Once the spare CREATE is what waits, the DROP has erased the grants already.
        is_waiting = partial(self._dropper.is_waiting, gate, "DROP")
        while futures.wait([dropping], _GLANCE).not_done:
            if (not may_go_on(is_waiting) or time.monotonic() > deadline) and is_waiting():
                self._dropper.cancel(dropping, gate)

        failure = dropping.exception()
        if creating and was_blocked(failure):
            self._creator.cancel(creating, gate)
        if failure:
            is_swapped = self._after_failed_drop(failure, creating)
            if is_parsing and not is_swapped:
                raise DeployError(
                    f"The server takes over {self._longest_parse} s to parse the new {wanted}, and "
                    "callers wait meanwhile. The old one stays. Split it, or allow more with "
                    "--lock-timeout (alembic: -x lock_timeout=SECONDS)."
                )
            return is_swapped
        refusal = (creating or self._creator.start(wanted.statement())).exception()
        if not refusal and futures.wait([spare], _GLANCE).not_done:
            self._dropper.cancel(spare, gate)  # it would wait for callers, and they for it
        if refusal and (not isinstance(refusal, LifekitError) or spare.exception()):
            raise refusal
        return True

    def _drains(self, routine: Definition, deadline: float) -> bool:
        """Wait until no caller holds the routine, where that can be seen. False at the deadline."""
        while self._sees_locks and blockers.is_in_use(self._gate, routine.kind, routine.name):
            if time.monotonic() > deadline:
                return False
            time.sleep(_HEAD_START)
        return True

    def _is_queued(self, worker: Worker, work: Future[object]) -> bool:
        """Wait until the statement is in the lock's queue. The server parses a long text first."""
        pause, deadline = _HEAD_START, time.monotonic() + self._longest_parse
        while not work.done() and time.monotonic() < deadline:
            time.sleep(pause)
            if worker.is_waiting(self._gate):
                return True
            pause = min(_GLANCE, pause * 1.5)
        return False

    def _after_failed_drop(self, failure: BaseException, creating: Future[object] | None) -> bool:
        refusal = creating.exception() if creating else None
        if creating and not refusal and isinstance(failure, LifekitError):
            return True  # only the DROP's answer was lost
        if not was_blocked(failure):
            raise failure
        if refusal and not was_blocked(refusal) and error_number(refusal) != _EXISTS_ALREADY:
            raise refusal
        return False
