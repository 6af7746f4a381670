"""Carry out a run on a server that is in use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial

from sqlalchemy import Connection

from lifekit import signals
from lifekit.db.connection import Row, Session
from lifekit.db.diagnosis import (
    TOO_MANY_CONNECTIONS,
    diagnose_plainly,
    error_number,
    server_message,
)
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.held_grants import HeldGrants
from lifekit.deploy.database.holdings import holds_data
from lifekit.deploy.database.kinds import KINDS, STORED
from lifekit.deploy.database.log import DONE, operator
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.programs import LivePrograms
from lifekit.deploy.database.sessions import another_session
from lifekit.deploy.database.statements import PINNED, TRIAL, drop
from lifekit.deploy.database.step_records import HalfDone, half_done
from lifekit.deploy.database.table_records import Doings
from lifekit.deploy.execution.executor import Executor, lock_tables
from lifekit.deploy.execution.locks import Locks
from lifekit.deploy.execution.own_calls import OwnCalls
from lifekit.deploy.execution.parking import Parking
from lifekit.deploy.execution.swap import Swap
from lifekit.deploy.execution.table_work import TableWork
from lifekit.deploy.execution.workers import Worker, create_together
from lifekit.deploy.planning import losses
from lifekit.deploy.planning.plan import Operation, Plan, Step, Verb
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import own_code
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import Move, Route
from lifekit.deploy.settings import Settings
from lifekit.errors import (
    AccessDeniedError,
    BusyError,
    CannotConnectError,
    DeployError,
    LifekitError,
)
from lifekit.sql import step_rules
from lifekit.sql.definition import Definition, Kind, SessionSettings, is_same_account
from lifekit.sql.expansion import Expander
from lifekit.sql.grants import Grant
from lifekit.sql.statement import Statement

_WORTH_SHARING = 50


class OnlineExecutor(Executor):
    def __init__(
        self,
        catalog: Catalog,
        project: Project,
        settings: Settings,
        theirs: Connection | None = None,
    ) -> None:
        """`theirs` is the connection on which revisions send their own statements."""
        super().__init__(catalog.sender, catalog.server, project, settings)
        self._catalog, self._engine = catalog, catalog.session.connection.engine
        self._theirs = None if theirs is catalog.session.connection else theirs
        self._main = Worker(catalog.session, catalog.sender)
        self._resources = ExitStack()
        self._helpers: list[Worker] = []
        self._limit = ""  # why there can be no more of them
        self._locks = Locks(catalog, self._main, self._watcher, settings.lock_timeout)
        self._table_work = TableWork(catalog, project, settings)
        self._expander, self._has_begun_calls = Expander(LivePrograms(catalog)), False
        self._holds_tables = False
        self._entry: int | None = None

    def close(self) -> None:
        self._dismiss_helpers()
        self._main.close()

    def begin(self, route: Route, plan: Plan) -> None:
        catalog = self._catalog
        if any(each.is_swap for each in plan.operations) and len(self._helping(2)) < 2:
            raise DeployError(
                "Replacing a routine with no failed call takes three connections at once, and the "
                f"server says: {self._limit}. Nothing was changed. Raise max_user_connections, or "
                "close other connections of the account."
            )
        if any(each.before or each.after for each in plan.stages) and not self._helping(1):
            raise DeployError(
                f"Steps take a second connection, and the server says: {self._limit}. Nothing was "
                "changed. Raise max_user_connections, or close other connections of the account."
            )
        may_wait = any(each.removes or each.key[0] is Kind.TRIGGER for each in plan.operations)
        if may_wait and not self._helping(1):
            self.run(["SET SESSION lock_wait_timeout = 1"])  # as nobody could cancel a statement
        with suppress(AccessDeniedError):  # what a cut-off trial left
            self.run(drop(kind, TRIAL) for kind in STORED if catalog.find(kind, TRIAL))
        if route.moves:
            self.run(self.project.set_up(catalog))
        with suppress(AccessDeniedError):
            self.project.label(self.settings).write(catalog)
        with suppress(AccessDeniedError):
            self._table_work.begin(route, plan.half_done)

    def finish(self, route: Route) -> None:
        self._table_work.finish(route)
        if not self._catalog.revisions() and self._catalog.relation_kind(self.project.ledger.name):
            self.run(self.project.clean_up())

    @contextmanager
    def working(self, *, after_failure: bool = False) -> Iterator[None]:
        """The revision's own writes would hold locks against lifekit's connection."""
        if self._theirs:
            self._theirs.exec_driver_sql("ROLLBACK" if after_failure else "COMMIT")
        self.sender.enter()
        yield
        self.sender.enter()

    def open_entry(self, move: Move, objects: Sequence[str]) -> None:
        self.run([self.project.log.begin(move.action, move.revision, objects, {}, operator())])
        self._entry = self._catalog.session.value("SELECT LAST_INSERT_ID()")

    def amend_entry(self, objects: Sequence[str], overwritten: Mapping[str, str]) -> None:
        self.run([self.project.log.amend(objects, overwritten, self._entry)])

    def close_entry(self, outcome: str) -> None:
        statement = self.project.log.end(outcome, self._entry)
        if outcome == DONE:
            with self.working():
                self._table_work.arrived()
                self.run([statement])
        elif self._entry:
            self._come_what_may(lambda catalog: catalog.session.run(statement))
        self._entry = None

    def run_step(self, move: Move, step: Step) -> None:
        self._dismiss_helpers()  # the step takes one of their connections
        with self.working():
            self._table_work.run_step(move, step)

    def end_move(self, move: Move, doings: Doings) -> None:
        with self.working():
            self._table_work.end_move(move, doings)

    def has_run_code(self, move: Move) -> bool:
        return self._table_work.has_run_code(move)

    def own_calls(self, move: Move, code: Callable[..., None]) -> OwnCalls:
        theirs = self._theirs or self._catalog.session.connection
        autocommits = bool(theirs.exec_driver_sql("SELECT @@autocommit + 0").scalar())
        self._expander, self._has_begun_calls = Expander(LivePrograms(self._catalog)), False
        return OwnCalls(code, autocommits, self._table_work.earlier_calls(move))

    def check_call(self, move: Move, calls: OwnCalls, statement: Statement) -> bool:
        """It looks on the revision's own connection, which sees what that has not committed."""
        theirs = Session(self._theirs, diagnose_plainly) if self._theirs else self._catalog.session
        guard, expansion = (
            self._table_work.guard,
            self._expander.expand_live(statement, theirs.rows),
        )
        is_done = calls.is_last_noted and len(calls.sent) <= calls.earlier[0]
        where = f"{own_code.file_of(calls.code)}, line {statement.line}"
        unfit = step_rules.fault_of_a_call(statement, shares_connection=not self._theirs)
        for fault in filter(None, (unfit, *self._table_work.bounds.breaches(expansion.statements))):
            raise DeployError(f"{where}: {fault}.")
        if is_done or statement.allows_loss or self.settings.drop_tables:
            guard.has_run(expansion)
        elif lost := guard.now(expansion, partial(holds_data, theirs.rows)):
            raise DeployError(losses.refusal(f"{where}: this would destroy {x}." for x in lost))
        if calls.is_last_noted and not self._has_begun_calls:
            self._has_begun_calls = True
            self._table_work.code_begins(move)
        deputy = self.project.deputy
        return is_done or bool(deputy and deputy(theirs.rows, statement.data.decode()))

    def end_calls(self, move: Move, calls: OwnCalls, *, is_whole: bool) -> None:
        if self._has_begun_calls:
            self._table_work.code_ends(move, calls, is_whole=is_whole)

    def half_done(self, history: RevisionHistory) -> str:
        found: list[HalfDone] = []

        def look(catalog: Catalog) -> None:
            catalog.version_table = self._catalog.version_table
            applied = {script.revision for script in history.leading_to(catalog.revisions())}
            found.extend(half_done(self.project.steps.read(catalog), applied))

        self._come_what_may(look)
        return str(found[0]) if found else ""

    def guard(self, operations: Sequence[Operation], move: Move) -> None:
        if any(each.key[0] is Kind.TABLE for each in operations):
            self._table_work.will_change(move)
        self._table_work.guard.put_to_use(each.wanted.rest for each in operations)
        for operation in operations:
            if operation.live and operation.removes:
                _ = operation.live.definition  # read now, to be put back if the revision fails
        for operation in filter(self._might_be_lost, operations):
            self.blamed = operation.source
            self.try_out(operation.wanted)

    def do(self, operation: Operation) -> None:
        """Grants that a cut-off run left parked go back as soon as there is a routine."""
        parking = Parking(self._catalog, operation.source)
        if operation.has_parked_grants and operation.live:
            self.sender.enter()
            parking.settle(may_grant=operation.keeps_grants)
        super().do(operation)
        if operation.has_parked_grants and not operation.live:
            parking.settle(may_grant=operation.keeps_grants)

    def alter(
        self, statement: str, subject: Definition | LiveObject, context: SessionSettings = PINNED
    ) -> None:
        if self._holds_tables:
            self.sender.run(statement, context)
            return

        def verify() -> None:
            if isinstance(subject, LiveObject):
                self._verify(subject)
            self.sender.enter(context)

        tables = _spared_by(statement, subject)
        self._locks.send(statement, str(subject), next(iter(tables), subject.name), tables, verify)

    def revoke(self, grant: Grant) -> None:
        """The server takes the same privilege from each column too."""
        columns = HeldGrants(self._catalog).on_columns(grant)
        self.sender.enter()
        back = [grant.granting_on(columns)] if columns else []
        list(self._catalog.session.script([grant.revoking, *back]))

    def replace_trigger(
        self, old: LiveObject, new: Definition, dropped: Callable[[], None]
    ) -> None:
        self.sender.enter(new.context)
        packet = self._catalog.session.script([drop(old.kind, old.name), new.statement()])
        next(packet)
        dropped()
        next(packet)

    def create_early(self, routines: Sequence[Definition], created: Callable[[int], None]) -> None:
        if len(routines) >= _WORTH_SHARING:
            create_together([self._main, *self._helping(2)], routines, created)

    @contextmanager
    def locked(self, tables: list[str], triggers: list[LiveObject]) -> Iterator[None]:
        self.sender.enter()
        self._locks.send(lock_tables(tables), f"table {tables[0]}", tables[0], tables)
        with signals.deferred():
            self._holds_tables = True
            try:
                for trigger in triggers:
                    self._verify(trigger)
                yield
            finally:
                self._holds_tables = False
                with suppress(LifekitError):  # a lost connection has let go already
                    self.run(["UNLOCK TABLES"])

    def swap(self, operation: Operation, old: LiveObject) -> None:
        self.sender.enter()
        wanted, parking = operation.wanted, Parking(self._catalog, operation.wanted)
        sees_locks = operation.keeps_grants and self._locks.are_seen
        swap = Swap(
            self._catalog.session,
            *self._helping(2),
            sees_locks=sees_locks,
            timeout=self.settings.lock_timeout,
        )
        grants = parking.held() if operation.has_grants else []

        def is_still_parked(is_current: Callable[[], bool]) -> bool:
            """Asked while the DROP waits, so that it erases just the grants that are kept."""
            nonlocal grants
            if operation.keeps_grants and (held := parking.held()) != grants and is_current():
                grants = held
            return grants == parking.parked

        def attempt(patience: float) -> bool:
            while True:
                parking.park(old, grants)
                with signals.deferred():
                    try:
                        verify = partial(self._verify, old)
                        is_swapped = swap.attempt(wanted, patience, verify, is_still_parked)
                    except LifekitError:
                        self._come_what_may(partial(_rescue, old.definition or wanted, parking))
                        raise
                    if is_swapped:
                        parking.give_back(grants)
                    if is_swapped or grants == parking.parked:
                        return is_swapped

        try:
            self._locks.persist(attempt, str(old), old.name)
        except (DeployError, BusyError):
            parking.discard()
            raise

    def _might_be_lost(self, operation: Operation) -> bool:
        """Whether the old routine could not be put back, were the new one refused."""
        live = operation.live
        if not live or operation.verb is not Verb.REPLACE or not operation.is_routine:
            return False
        is_in_place = (operation.statement or "").startswith("ALTER")
        has_definer = is_same_account(
            operation.wanted.definer or self._catalog.account, live.definer
        )
        # The binary log may forbid today a function that it once allowed.
        return not (
            is_in_place or (has_definer and live.definition and live.kind is Kind.PROCEDURE)
        )

    def _verify(self, live: LiveObject, shown: Row | None = None) -> None:
        self.sender.enter()
        if self._catalog.has_changed(live, shown):
            raise DeployError(
                f"Someone changed the {live} while this run was going, and it stays so. "
                "`lifekit check` shows how."
            )

    def _watcher(self) -> Session | None:
        return next((helper.session for helper in self._helping(1)), None)

    def _helping(self, count: int) -> list[Worker]:
        """As many of them as the account may have."""
        while len(self._helpers) < count and not self._limit:
            try:
                session = self._resources.enter_context(self._another_session())
            except CannotConnectError as error:
                if error_number(error) not in TOO_MANY_CONNECTIONS:
                    raise
                self._limit = server_message(error.__cause__ or error)
            else:
                self._helpers.append(Worker(session))
                self._resources.callback(self._helpers[-1].close)
        return self._helpers[:count]

    def _dismiss_helpers(self) -> None:
        self._resources.close()
        self._helpers, self._limit = [], ""

    def _another_session(self) -> AbstractContextManager[Session]:
        return another_session(self._engine, self.settings, self._catalog.database)

    def _come_what_may(self, work: Callable[[Catalog], object]) -> None:
        """Any connection may have been lost, and the account may be allowed no other."""
        with suppress(LifekitError), ExitStack() as stack:
            catalog = self._catalog
            with suppress(CannotConnectError):
                catalog = Catalog(stack.enter_context(self._another_session()))
            catalog.sender.enter()
            work(catalog)


class ThrowawayExecutor(OnlineExecutor):
    """No caller needs sparing, and a lock would keep the project's deputy out."""

    replace_trigger = Executor.replace_trigger
    create_early = Executor.create_early

    @contextmanager
    def locked(self, tables: list[str], triggers: list[LiveObject]) -> Iterator[None]:
        yield

    def swap(self, operation: Operation, old: LiveObject) -> None:
        self.try_out(operation.wanted)
        self.drop(old)
        self.create(operation.wanted)


def executor_for(
    catalog: Catalog, project: Project, settings: Settings, theirs: Connection | None = None
) -> OnlineExecutor:
    kind = ThrowawayExecutor if project.is_rehearsal else OnlineExecutor
    return kind(catalog, project, settings, theirs)


def _rescue(routine: Definition, parking: Parking, catalog: Catalog) -> None:
    """See to it that there is a routine, and that it has its grants."""
    if not catalog.find(routine.kind, routine.name):
        catalog.sender.run(routine.statement(), routine.context)
        Parking(catalog, routine).give_back(parking.parked)
    if parking.parked:
        catalog.sender.enter()
        Parking(catalog, routine).settle(may_grant=True)


def _spared_by(statement: str, subject: Definition | LiveObject) -> list[str]:
    """The table or view that callers are to go on using after the statement."""
    if subject.kind is Kind.TRIGGER:
        trigger = subject if isinstance(subject, Definition) else subject.definition
        return [trigger.trigger.table] if trigger else []
    stays = isinstance(subject, LiveObject) and statement.startswith("CREATE")
    is_relation = KINDS[subject.kind].has_cased_name
    return [subject.name] if is_relation and (stays or statement.startswith("ALTER")) else []
