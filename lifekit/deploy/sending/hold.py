"""Make new calls of some routines wait, on MySQL, while a release changes what they use.

One connection holds a shared metadata lock on each routine. For each, another queues for the
exclusive lock with a CREATE that is bound to fail, and MySQL lets no caller pass that request.
"""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, suppress

from lifekit import signals
from lifekit.db.connection import Session
from lifekit.db.diagnosis import error_number
from lifekit.deploy.database.blockers import sees_locks
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS, TRIAL
from lifekit.deploy.database.running_calls import RunningCalls, busy_connections, sees_calls
from lifekit.deploy.database.statements import drop
from lifekit.deploy.sending.locks import Locks
from lifekit.deploy.sending.workers import Worker
from lifekit.errors import DeployError, LifekitError
from lifekit.sql.definition import Key, Kind
from lifekit.sql.lexer import quote
from lifekit.text import some

log = logging.getLogger("lifekit.deploy")

_EXISTS_ALREADY, _GLANCE, _RELIEF = 1304, 0.001, 0.5
_BLIND_WAIT, _POLL = 3, 0.01  # seconds
_BODIES = {Kind.PROCEDURE: "DO 0", Kind.FUNCTION: "RETURNS INT NO SQL RETURN 0"}
# Any change to a routine empties every connection's cache of routines.
_EMPTY_THE_CACHES = (
    f"CREATE PROCEDURE IF NOT EXISTS {TRIAL}() SQL SECURITY INVOKER DO 0",
    drop(Kind.PROCEDURE, TRIAL),
)


class CallHold:
    def __init__(
        self, catalog: Catalog, locks: Locks, connect: Callable[[], AbstractContextManager[Session]]
    ) -> None:
        self._catalog, self._locks, self._connect = catalog, locks, connect
        self._resources = ExitStack()
        self._holder: Session | None = None
        self._blockers: list[Worker] = []
        self._requests: list[Future[object]] = []
        self.routines: list[Key] = []  # those that are held, each before the ones that call it
        self.is_midway = False  # a table has changed since the calls were held

    def close(self, routines: Sequence[Key]) -> None:
        """Hold new calls, and wait for the running ones, in short tries."""
        try:
            self._holder = self._resources.enter_context(self._connect())
            for _ in routines:
                self._blockers.append(Worker(self._resources.enter_context(self._connect())))
                self._resources.callback(self._blockers[-1].close)
            sessions = (self._holder, *(each.session for each in self._blockers))
            self._locks.own_connections |= {each.id for each in sessions}
            self._persist(routines)
        except BaseException:
            self.open()
            raise

    def open(self) -> None:
        """Let all calls go on."""
        with signals.deferred(), self._resources:
            self._let_go()
            self._holder, self._blockers, self.is_midway = None, [], False

    def abandon(self) -> None:
        """Let all calls go on, after a failure."""
        if self.is_midway and self.routines:
            log.warning(
                "Warning: the release is half done, so calls of %s may fail until it is finished.",
                describe(self.routines),
            )
        self.open()

    def hand_over(self, routine: Key) -> None:
        """Release a routine, whose lock a swap has taken by now, and those before it."""
        if self._holder and routine in self.routines:
            self.routines = self.routines[self.routines.index(routine) + 1 :]
            self._holder.run(f"ROLLBACK TO lk_{len(self.routines)}")

    def relieve(self) -> None:
        """Let the waiting calls pass for a moment, since one may hold a lock that a step needs."""
        if self.is_midway:
            log.warning(
                "Warning: a step is slow or waits for a lock, so the held calls go on for a "
                "moment, and may fail."
            )
        routines = self.routines
        self._let_go()
        time.sleep(_RELIEF)
        self._persist(routines)

    def _persist(self, routines: Sequence[Key]) -> None:
        def attempt(patience: float) -> bool:
            deadline = time.monotonic() + patience
            # Outermost first, so that a running call finds its helpers open. And one at a time,
            # as two requests that wait for callers could deadlock those.
            if all(self._hold(each, deadline) for each in reversed(routines)):
                return True
            self._let_go()
            return False

        self._locks.persist(attempt, describe(routines), routines[-1][1])

    def _hold(self, routine: Key, deadline: float) -> bool:
        (kind, name), catalog, number = routine, self._catalog, len(self.routines)
        assert self._holder
        # Rolling back to a savepoint releases the metadata locks that were taken after it.
        taking = [f"SAVEPOINT lk_{number}", KINDS[kind].show(name)]
        list(self._holder.script(taking if number else ["START TRANSACTION", *taking]))
        self.routines.insert(0, routine)
        blocker = self._blockers[number]
        with signals.deferred():  # `_let_go` has to know of every request
            request = blocker.start(f"CREATE {kind} {quote(name)}() {_BODIES[kind]}")
            self._requests.append(request)
        while not blocker.is_waiting(catalog.session):
            if request.done():
                self._requests.pop()
                raise DeployError(
                    f"Calls of the {describe([routine])} cannot be held. {request.exception()}"
                )
            time.sleep(_GLANCE)
        catalog.sender.enter()
        if kind is Kind.PROCEDURE:
            list(catalog.session.script(_EMPTY_THE_CACHES))
        calls = RunningCalls(catalog.session, [routine], are_held=True)
        while not calls.have_ended():
            if time.monotonic() > deadline:
                return False
            time.sleep(_GLANCE)
        return True

    def _let_go(self) -> None:
        requests, self._requests, self.routines = self._requests, [], []
        if self._holder:
            with suppress(LifekitError):  # a lost connection has let go already
                self._holder.run("COMMIT")
        failures = (each.exception() for each in requests)
        if [each for each in failures if each and error_number(each) != _EXISTS_ALREADY]:
            log.warning(
                "Warning: the calls were not held to the end, so some may have failed. They are "
                "held for --lock-timeout at most."
            )


def await_calls(catalog: Catalog, locks: Locks, procedures: Sequence[Key]) -> None:
    """Wait until the calls of these procedures that are running now have ended. New ones go on."""
    catalog.sender.enter()
    if not catalog.is_mariadb and sees_locks(catalog.session) and sees_calls(catalog.session):
        calls = RunningCalls(catalog.session, procedures, are_held=False)
        subject = f"old text of {describe(procedures)}"
        locks.persist(lambda seconds: _holds_within(seconds, calls.have_ended), subject, "")
    elif catalog.privileges.holds("PROCESS"):
        busy = busy_connections(catalog.session)

        def have_paused() -> bool:
            busy.intersection_update(busy_connections(catalog.session))
            return not busy

        _holds_within(_BLIND_WAIT, have_paused)
    else:
        time.sleep(_BLIND_WAIT)


def _holds_within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(_POLL)
    return holds


def describe(routines: Sequence[Key]) -> str:
    return some([f"{kind.lower()} {name}" for kind, name in reversed(routines)], 12)
