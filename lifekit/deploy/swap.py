"""Drop and create a routine on MySQL so that no caller gets in between.

MySQL grants waiting exclusive metadata locks, in order, before any waiting shared one. So hold a
shared lock, queue the DROP behind it and the CREATE behind that, and let go.
"""

import time
from concurrent import futures
from concurrent.futures import Future

from lifekit.connection import Session
from lifekit.deploy.definition import Definition
from lifekit.deploy.kinds import KINDS
from lifekit.deploy.workers import Worker, was_blocked
from lifekit.diagnosis import error_number
from lifekit.errors import LifekitError

_EXISTS_ALREADY = 1304
_HEAD_START = 0.0002  # for the other thread to send its statement, which saves asking twice


class Swap:
    def __init__(self, gate: Session, dropper: Worker, creator: Worker) -> None:
        self._gate, self._dropper, self._creator = gate, dropper, creator

    def attempt(self, wanted: Definition, patience: float) -> bool:
        """False if someone used the routine for longer than `patience`, and it is unchanged."""
        self._creator.line.enter(wanted.context)
        try:
            return self._attempt(wanted, patience)
        finally:
            self._dropper.wait()
            self._creator.wait()

    def _attempt(self, wanted: Definition, patience: float) -> bool:
        kind, gate, creating = KINDS[wanted.kind], self._gate, None
        gate.probe("START TRANSACTION")
        try:
            gate.probe(kind.show(wanted.name))
            deadline = time.monotonic() + patience
            dropping = self._dropper.start(kind.drop(wanted.name))
            if self._is_queued(self._dropper, dropping, deadline):
                creating = self._creator.start(wanted.statement())
            if not (creating and self._is_queued(self._creator, creating, deadline)):
                self._dropper.cancel(dropping, gate)  # nothing would follow it
        finally:
            gate.run("COMMIT")
        while futures.wait([dropping], max(0.01, deadline - time.monotonic())).not_done:
            if self._dropper.is_waiting(gate):
                self._dropper.cancel(dropping, gate)

        failure = dropping.exception()
        if creating and was_blocked(failure):
            self._creator.cancel(creating, gate)
        if failure:
            return self._after_failed_drop(failure, creating)
        (creating or self._creator.start(wanted.statement())).result()
        return True

    def _is_queued(self, worker: Worker, work: Future[None], deadline: float) -> bool:
        while not work.done() and time.monotonic() < deadline:
            time.sleep(_HEAD_START)
            if worker.is_waiting(self._gate):
                return True
        return False

    def _after_failed_drop(self, failure: BaseException, creating: Future[None] | None) -> bool:
        refusal = creating.exception() if creating else None
        if creating and not refusal and isinstance(failure, LifekitError):
            return True  # only the DROP's answer was lost
        if not was_blocked(failure):
            raise failure
        if refusal and not was_blocked(refusal) and error_number(refusal) != _EXISTS_ALREADY:
            raise refusal
        return False
