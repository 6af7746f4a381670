"""The connections of a run on a server that is in use: a main one, and helpers on demand."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Self

from lifekit import signals
from lifekit.db.connection import Row, Session
from lifekit.db.diagnosis import TOO_MANY_CONNECTIONS, error_number, server_message
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.sessions import another_session, spare_connections
from lifekit.deploy.database.statements import PINNED
from lifekit.deploy.project import Project
from lifekit.deploy.sending.channel import Channel, lock_tables
from lifekit.deploy.sending.hold import CallHold
from lifekit.deploy.sending.locks import Locks
from lifekit.deploy.sending.workers import Worker
from lifekit.deploy.settings import Settings
from lifekit.errors import CannotConnectError, DeployError, LifekitError
from lifekit.sql.definition import Definition, Kind, SessionSettings


class Connections(Channel):
    def __init__(self, catalog: Catalog, project: Project, settings: Settings) -> None:
        super().__init__(catalog.sender, project, settings)
        self.catalog, self.main = catalog, Worker(catalog.session, catalog.sender)
        self.locks = Locks(catalog, self.main, self._watcher, settings.lock_timeout)
        self.hold = CallHold(catalog, self.locks, self._another_session)
        self.limit = ""  # the server's reason for refusing another connection
        self._helpers: list[Worker] = []
        self._resources = ExitStack()
        self._holds_tables = False
        # Held while a swap waits for callers. Two such swaps could deadlock two callers.
        self.contested = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.hold.open()
        self.dismiss_helpers()
        self.main.close()

    def ddl(
        self, statement: str, subject: Definition | LiveObject, context: SessionSettings = PINNED
    ) -> None:
        """Ask for the lock in short tries, and check before each that the subject is unchanged."""
        if self._holds_tables:
            self.sender.run(statement, context)
            return

        def verify() -> None:
            if isinstance(subject, LiveObject):
                self.verify(subject)
            self.sender.enter(context)

        tables = _kept_in_service(statement, subject)
        self.locks.send(statement, str(subject), next(iter(tables), subject.name), tables, verify)

    def together(self, listed: Sequence[str], context: SessionSettings) -> Iterator[object]:
        if self.catalog.deputy:  # which takes one statement at a time
            return super().together(listed, context)
        self.sender.enter(context)
        return self.catalog.session.script(listed)

    @contextmanager
    def locked(self, tables: Sequence[str], triggers: Sequence[LiveObject]) -> Iterator[None]:
        self.sender.enter()
        self.locks.send(lock_tables(tables), f"table {tables[0]}", tables[0], tables)
        with signals.deferred():
            self._holds_tables = True
            try:
                for trigger in triggers:
                    self.verify(trigger)
                yield
            finally:
                self._holds_tables = False
                with suppress(LifekitError):  # a lost connection has let go already
                    self.run(["UNLOCK TABLES"])

    def verify(self, live: LiveObject, shown: Row | None = None) -> None:
        """Stop if an object has changed since it was planned. `shown` is a fresh SHOW CREATE."""
        self.sender.enter()
        if self.catalog.has_changed(live, shown):
            raise DeployError(
                f"Someone changed the {live} while this run was going, and it stays so. "
                "`lifekit check` shows how."
            )

    def helpers(self, count: int) -> list[Worker]:
        """That many more connections, or as many as the server allows the account."""
        while len(self._helpers) < count and not self.limit:
            try:
                session = self._resources.enter_context(self._another_session())
            except CannotConnectError as error:
                if error_number(error) not in TOO_MANY_CONNECTIONS:
                    raise
                self.limit = server_message(error.__cause__ or error)
            else:
                self._helpers.append(Worker(session))
                self.locks.own_connections.add(session.id)
                self._resources.callback(self._helpers[-1].close)
        return self._helpers[:count]

    @contextmanager
    def lanes(self, count: int, each: int) -> Iterator[list["Connections"]]:
        """Up to that many sets of `each` connections, of which this is the first.

        The others are only for speed. Runs on other databases may need those connections, so an
        account with a limit gets none, and nor does a server that is nearly full.
        """
        with ExitStack() as stack:
            session = self.catalog.session
            is_limited = session.value("SELECT @@SESSION.max_user_connections > 0")
            lanes, spare = [self], 0 if is_limited else spare_connections(session) // 2
            with suppress(CannotConnectError):
                for _ in range(min(count - 1, spare // each - 1)):
                    catalog = self.catalog.on(stack.enter_context(self._another_session()))
                    lane = stack.enter_context(Connections(catalog, self.project, self.settings))
                    lane.contested = self.contested
                    self.locks.own_connections |= lane.locks.own_connections
                    lane.locks.own_connections = self.locks.own_connections
                    if len(lane.helpers(each - 1)) == each - 1:
                        lanes.append(lane)
            yield lanes

    def dismiss_helpers(self) -> None:
        self._resources.close()
        self._helpers, self.limit = [], ""

    def after_failure(self, work: Callable[[Catalog], object]) -> None:
        """Try some work on a new connection, since the main one may be lost. Errors are ignored.

        If the account may have no other connection, the main one has to do.
        """
        with suppress(LifekitError), ExitStack() as stack:
            catalog = self.catalog
            with suppress(CannotConnectError):
                session = stack.enter_context(self._another_session())
                catalog = catalog.on(session)
            catalog.sender.enter()
            work(catalog)

    def _watcher(self) -> Session | None:
        return next((helper.session for helper in self.helpers(1)), None)

    def _another_session(self) -> AbstractContextManager[Session]:
        engine = self.catalog.session.connection.engine
        return another_session(engine, self.settings, self.catalog.database)


def _kept_in_service(statement: str, subject: Definition | LiveObject) -> list[str]:
    """The table or view that the statement locks and that applications go on using, if any."""
    if subject.kind is Kind.TRIGGER:
        trigger = subject if isinstance(subject, Definition) else subject.definition
        return [trigger.trigger.table] if trigger else []
    is_replaced = isinstance(subject, LiveObject) and statement.startswith("CREATE")
    is_relation = KINDS[subject.kind].has_cased_name
    return [subject.name] if is_relation and (is_replaced or statement.startswith("ALTER")) else []
