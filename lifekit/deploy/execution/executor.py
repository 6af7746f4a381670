"""Send operations as statements. A subclass sends them to a server, or into a script."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager

from lifekit.deploy.database import statements
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.sender import Sender
from lifekit.deploy.database.statements import PINNED, TRIAL
from lifekit.deploy.database.table_records import Doings
from lifekit.deploy.execution.own_calls import OwnCalls
from lifekit.deploy.planning.plan import Operation, Plan, Step, Verb
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import Move, Route
from lifekit.deploy.settings import Settings
from lifekit.sql.definition import Definition, Kind, SessionSettings
from lifekit.sql.grants import Grant
from lifekit.sql.lexer import quote
from lifekit.sql.server import Server
from lifekit.sql.statement import Statement


class Executor(ABC):
    def __init__(
        self, sender: Sender, server: Server, project: Project, settings: Settings
    ) -> None:
        self.sender, self.server = sender, server
        self.project, self.settings = project, settings
        self.blamed: Definition | None = None  # the one in hand, for an error's message

    @abstractmethod
    def begin(self, route: Route, plan: Plan) -> None:
        """The run's first writes."""

    @abstractmethod
    def finish(self, route: Route) -> None: ...

    @abstractmethod
    def working(self, *, after_failure: bool = False) -> AbstractContextManager[None]:
        """Round lifekit's statements, which a revision's own may precede and follow."""

    @abstractmethod
    def open_entry(self, move: Move, objects: Sequence[str]) -> None:
        """In the log."""

    @abstractmethod
    def amend_entry(self, objects: Sequence[str], overwritten: Mapping[str, str]) -> None: ...

    @abstractmethod
    def close_entry(self, outcome: str) -> None: ...

    @abstractmethod
    def guard(self, operations: Sequence[Operation], move: Move) -> None:
        """The last chance to stop before a revision's objects change."""

    @abstractmethod
    def run_step(self, move: Move, step: Step) -> None: ...

    @abstractmethod
    def end_move(self, move: Move, doings: Doings) -> None:
        """Its steps, code and objects are done."""

    def has_run_code(self, move: Move) -> bool:
        """Whether an earlier run got to the end of the revision's own statements."""
        return False

    def half_done(self, history: RevisionHistory) -> str:
        """What a failed run leaves, in words."""
        return ""

    def own_calls(self, move: Move, code: Callable[..., None]) -> OwnCalls:
        return OwnCalls(code, autocommits=True)

    def check_call(self, move: Move, calls: OwnCalls, statement: Statement) -> bool:
        """Just before one of the revision's own statements is sent. Returns whether it is done."""
        return False

    def end_calls(self, move: Move, calls: OwnCalls, *, is_whole: bool) -> None:  # noqa: B027
        """The revision's own statements have ended, or failed."""

    @abstractmethod
    def locked(self, tables: list[str], triggers: list[LiveObject]) -> AbstractContextManager[None]:
        """No row can be written meanwhile, so none escapes one of the triggers."""

    @abstractmethod
    def swap(self, operation: Operation, old: LiveObject) -> None:
        """MySQL has no CREATE OR REPLACE for routines, and its DROP erases their grants."""

    def create_early(self, routines: Sequence[Definition], created: Callable[[int], None]) -> None:  # noqa: B027
        """May create some of these, in any order. `created` hears of each, by its index."""

    def alter(
        self, statement: str, subject: Definition | LiveObject, context: SessionSettings = PINNED
    ) -> None:
        """Send DDL, which may have to wait for those who use the subject."""
        self.sender.run(statement, context)

    def run(self, steps: Iterable[str]) -> None:
        for statement in steps:
            self.sender.run(statement)

    def create(self, wanted: Definition) -> None:
        self.alter(wanted.statement(), wanted, wanted.context)

    def drop(self, live: LiveObject) -> None:
        self.alter(statements.drop(live.kind, live.name), live)

    def grant(self, grant: Grant) -> None:
        self.run([grant.granting])

    def revoke(self, grant: Grant) -> None:
        self.run([grant.revoking])

    def replace_trigger(
        self, old: LiveObject, new: Definition, dropped: Callable[[], None]
    ) -> None:
        self.drop(old)
        dropped()
        self.create(new)

    def try_out(self, wanted: Definition) -> None:
        """Have the server take a text while the old one still stands."""
        clear = statements.drop(wanted.kind, TRIAL)
        for statement in (clear, KINDS[wanted.kind].dry_run(wanted, TRIAL), clear):
            self.sender.run(statement, wanted.context)

    def do(self, operation: Operation) -> None:
        """For any kind but triggers, which change a table at a time."""
        wanted, live = operation.wanted, operation.live
        self.run(operation.first)
        if wanted.kind is Kind.GRANT:
            (self.grant if operation.verb is Verb.CREATE else self.revoke)(Grant.of(wanted))
        elif wanted.kind is Kind.TABLE:
            self._do_table(operation)
        elif operation.verb is Verb.CREATE:
            self.create(wanted)
        elif live and operation.verb is Verb.DROP:
            self.drop(live)
        elif live and operation.statement:
            if (
                KINDS[live.kind].has_cased_name
                and self.server.case_counts
                and live.name != wanted.name
            ):
                self.try_out(wanted)
                self.drop(live)  # the new name is another's
                self.create(wanted)
            else:
                self.alter(operation.statement, live, wanted.context)
        elif live and operation.is_swap:
            self.swap(operation, live)
        self.run(operation.then)

    def _do_table(self, operation: Operation) -> None:
        table = operation.source
        if operation.statement:
            self.alter(operation.statement, table)
        if operation.verb not in (Verb.CREATE, Verb.DROP):
            return
        self.run(["SET SESSION foreign_key_checks = 0"])  # tables may refer to each other in a ring
        if operation.verb is Verb.DROP:
            self.drop(LiveObject.made_from(table))
        else:
            self.alter(table.statement(), table, table.context.or_else(PINNED))
        self.run(["SET SESSION foreign_key_checks = 1"])


def lock_tables(tables: list[str]) -> str:
    return "LOCK TABLES " + ", ".join(f"{quote(table)} WRITE" for table in tables)
