"""The connections of a run on a server that is in use: a main one, and helpers on demand."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Self

from lifekit import signals
from lifekit.db.connection import Row, Session
from lifekit.db.diagnosis import TOO_MANY_CONNECTIONS, error_number, server_message
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.sessions import another_session
from lifekit.deploy.database.statements import PINNED
from lifekit.deploy.project import Project
from lifekit.deploy.sending.channel import Channel, lock_tables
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
        self.limit = ""  # the server's reason for refusing another connection
        self._helpers: list[Worker] = []
        self._resources = ExitStack()
        self._holds_tables = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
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
                self._resources.callback(self._helpers[-1].close)
        return self._helpers[:count]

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
                catalog = Catalog(session, catalog.version_table)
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
