"""Send a deployment's statements to a server that is in use, holding nobody up for long."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property, partial

from lifekit import signals
from lifekit.connection import Session, quote
from lifekit.deploy import blockers, statements
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.definition import Context, Definition, Kind
from lifekit.deploy.grant_safety import Grant, grant_statements
from lifekit.deploy.hands import Hands, lock_tables
from lifekit.deploy.kinds import KINDS
from lifekit.deploy.live import Live
from lifekit.deploy.sessions import another_session
from lifekit.deploy.settings import Settings
from lifekit.deploy.statements import PINNED, TRIAL
from lifekit.deploy.swap import Swap
from lifekit.deploy.workers import Worker, was_blocked
from lifekit.diagnosis import REFUSALS
from lifekit.errors import BusyError, LifekitError

# Waiting DDL holds up everyone who comes after it, so it waits this long and then steps aside.
_FIRST_WAIT, _LONGEST_WAIT, _PAUSE = 0.2, 0.5, 0.5
_WORTH_SHARING = 50


class LiveHands(Hands):
    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self._catalog, self._settings = catalog, settings
        self._engine = catalog.session.connection.engine
        self._main = Worker(catalog.session)
        self._resources = ExitStack()
        self._resources.callback(self._main.close)
        self.line = self._main.line

    def close(self) -> None:
        self._resources.close()

    def alter(self, statement: str, subject: Definition | Live, context: Context = PINNED) -> None:
        self.line.enter(context)
        self._persist(partial(self._attempt, statement), str(subject), subject.name)

    def create_early(self, routines: Sequence[Definition], created: Callable[[int], None]) -> None:
        """On three connections at once, which share the server's waits for the disk.

        It stops at a refusal, and leaves that routine and the rest to be created one by one.
        """
        if len(routines) < _WORTH_SHARING:
            return
        idle, waiting = [self._main, self._second, self._third], list(enumerate(routines))[::-1]
        running: dict[futures.Future[None], tuple[Worker, int]] = {}
        failures: list[BaseException] = []
        try:
            while running or (waiting and not failures):
                while idle and waiting and not failures:
                    worker, (at, routine) = idle.pop(), waiting.pop()
                    worker.line.enter(routine.context)
                    running[worker.start(routine.statement())] = worker, at
                for work in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                    worker, at = running.pop(work)
                    idle.append(worker)
                    if failure := work.exception():
                        failures.append(failure)
                    else:
                        created(at)
        finally:
            for worker, _ in running.values():
                worker.session.kill()
                worker.wait()
        for failure in failures:
            if not isinstance(failure, REFUSALS):
                raise failure
        self._second.line.enter()

    @contextmanager
    def locked(self, tables: list[str]) -> Iterator[None]:
        self.line.enter()
        self._persist(partial(self._attempt, lock_tables(tables)), f"table {tables[0]}", tables[0])
        with signals.deferred():
            try:
                yield
            finally:
                with suppress(LifekitError):  # a lost connection has let go already
                    self.run(["UNLOCK TABLES"])

    def swap_keeping(self, old: Live, wanted: Definition, grants: list[Grant]) -> None:
        """Parked on the server rather than in memory, the grants outlive a crash."""
        self.line.enter()
        previous = old.definition  # read while it is still there
        if grants:
            parking = f"ON PROCEDURE {statements.grant_holder(wanted)}"
            self.run([statements.create_holder(wanted), *grant_statements(grants, parking)])
        swap = Swap(self._catalog.session, self._second, self._third)

        def attempt(patience: float) -> bool:
            with signals.deferred():
                try:
                    is_swapped = swap.attempt(wanted, patience)
                except LifekitError:
                    self._rescue(previous or wanted, grants)
                    raise
                if is_swapped and grants:
                    self.unpark(wanted, grants)
                return is_swapped

        try:
            self._persist(attempt, str(old), old.name)
        except BusyError:
            if grants:
                self.unpark(wanted, grants)
            raise

    def unpark(self, routine: Definition, grants: list[Grant]) -> None:
        self.run(grant_statements(grants, f"ON {routine.kind} {quote(routine.name)}"))
        self.run([statements.drop(Kind.PROCEDURE, statements.grant_holder(routine))])

    def render(self, definition: Definition, live: Live) -> str | None:
        """What the server would make of a definition, learnt under a scratch name."""
        kind = KINDS[definition.kind]
        if not (trial := kind.trial(definition, TRIAL)):
            return None
        with suppress(*REFUSALS):
            self.run([kind.drop(TRIAL)])
            self.line.run(trial, definition.context.or_else(live.context))
            self.line.enter()
            made = self._catalog.find(definition.kind, TRIAL)
            self.run([kind.drop(TRIAL)])
            if made and made.rendering:
                return kind.rendering_from_trial(definition, made.rendering, live.rendering or "")
        self.line.enter()
        return None

    @cached_property
    def _second(self) -> Worker:
        return self._another_worker()

    @cached_property
    def _third(self) -> Worker:
        return self._another_worker()

    def _another_worker(self) -> Worker:
        worker = Worker(self._resources.enter_context(self._another_session()))
        self._resources.callback(worker.close)
        return worker

    def _another_session(self) -> AbstractContextManager[Session]:
        return another_session(self._engine, self._settings, self._catalog.database)

    def _rescue(self, routine: Definition, grants: list[Grant]) -> None:
        """See to it that there is a routine, although any connection may have been lost."""
        with suppress(LifekitError), self._another_session() as session:
            hands = LiveHands(Catalog(session), self._settings)
            if not hands._catalog.find(routine.kind, routine.name):
                hands.line.run(routine.statement(), routine.context)
            if grants:
                hands.unpark(routine, grants)

    def _attempt(self, statement: str, patience: float) -> bool:
        work = self._main.start(statement)
        try:
            while futures.wait([work], patience).not_done:
                if self._main.is_waiting(self._second.session):
                    self._main.cancel(work, self._second.session)
        except BaseException:
            self._catalog.session.kill()
            futures.wait([work])
            raise
        if was_blocked(work.exception()):
            return False
        work.result()
        return True

    def _persist(self, attempt: Callable[[float], bool], subject: str, name: str) -> None:
        seconds, patience = self._settings.lock_timeout, _FIRST_WAIT
        deadline = time.monotonic() + seconds
        while not attempt(patience):
            if (left := deadline - time.monotonic()) <= 0:
                self.line.enter()
                holders = blockers.who_holds(self._catalog.session, name)
                what = f" on the {subject}, which is unchanged"
                raise BusyError(blockers.gave_up(seconds, what, holders))
            time.sleep(min(_PAUSE, left))
            patience = min(_LONGEST_WAIT, patience * 1.5)
