"""Write a run as a script for the mysql client."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lifekit.db.connection import SQL_MODE
from lifekit.deploy.database import statements
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.sender import Sender
from lifekit.deploy.database.statements import DEPLOY_LOCK, GRANT_COPIER
from lifekit.deploy.database.step_records import UNKNOWABLE
from lifekit.deploy.database.table_records import Doings
from lifekit.deploy.execution import script_guards, script_hotfixes
from lifekit.deploy.execution.executor import Executor, lock_tables
from lifekit.deploy.planning.plan import Operation, Plan, Step
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.route import DOWN, UP, Move, Route
from lifekit.deploy.settings import MAX_TIMEOUT, Settings
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import literal
from lifekit.sql.server import Server
from lifekit.sql.sources import read_definition
from lifekit.sql.step_file import digest_of

# A live run gives each file a connection of its own.
_AS_NEW = (
    "UNLOCK TABLES",
    "SET SESSION foreign_key_checks = 1, unique_checks = 1, time_zone = DEFAULT",
)


class ScriptExecutor(Executor):
    def __init__(
        self, write: Callable[[str], None], project: Project, settings: Settings, version_table: str
    ) -> None:
        """`version_table` is quoted."""
        super().__init__(Sender(write), Server(), project, settings)
        self._version_table = version_table
        self._with_steps: set[str] = set()

    def begin(self, route: Route, plan: Plan) -> None:
        self._with_steps = {each.move.revision for each in plan.stages if each.before or each.after}
        with self.working():
            self.run(statements.pin_session(self.settings.lock_timeout))
            self.run([f"DO GET_LOCK({DEPLOY_LOCK}, {MAX_TIMEOUT})"])
            self.run(script_guards.of_revision(route.heads, self._version_table, self.project))
            if self.project.environments:
                self.run(self.project.label(self.settings).statements())
            self.run(script_hotfixes.guards(plan, self.project, self.settings))
            if route.moves:
                self.run([self.project.ledger.create(), self.project.log.create()])
            for revision in sorted(self._with_steps):
                self.run(script_guards.of_steps(revision, route, self.project))

    def finish(self, route: Route) -> None:
        if route.moves and not route.end and route.moves[-1].undoing:
            self.run(self.project.clean_up())
        self.run([f"DO RELEASE_LOCK({DEPLOY_LOCK})"])

    @contextmanager
    def working(self, *, after_failure: bool = False) -> Iterator[None]:
        """A joined project's own statements keep the mode that the client has."""
        if self.project.alembic:
            self.run([f"SET @lk_saved_mode = @@SESSION.sql_mode, SESSION sql_mode = '{SQL_MODE}'"])
        yield
        self.sender.enter()
        if self.project.alembic:
            self.run(["SET SESSION sql_mode = @lk_saved_mode"])

    def open_entry(self, move: Move, objects: Sequence[str]) -> None:
        with self.working():
            self.run([self.project.log.begin(move.action, move.revision, objects, {})])

    def amend_entry(self, objects: Sequence[str], overwritten: Mapping[str, str]) -> None:
        self.run([self.project.log.amend(objects, overwritten)])

    def close_entry(self, outcome: str) -> None:
        self.run([self.project.log.end(outcome)])

    def guard(self, operations: Sequence[Operation], move: Move) -> None:
        self.run(script_guards.guards(operations, self.project, self.settings, move.undoing))
        for operation in operations:  # every new body compiles before any old one goes
            if operation.is_swap:
                self.try_out(operation.wanted)
        if self.settings.overwrite:
            self.run(script_hotfixes.logging_bodies(operations, self.project))

    def run_step(self, move: Move, step: Step) -> None:
        """As it stands, and with no record of how far it comes."""
        records, where = self.project.steps, (move.revision, move.action, step.name)
        with self.working():
            self.run([*records.begin(*where), records.update(*where, started=UNKNOWABLE)])
            self.run(["SET SESSION sql_mode = DEFAULT"])
            for statement in () if step.is_skipped else step.file:
                self.sender.send(statement.data.decode(errors="surrogateescape"))
            self.run([*_AS_NEW, *statements.pin_session(self.settings.lock_timeout)])
            hashes = {
                "done_sha256": step.file.digest().hexdigest(),
                "file_sha256": digest_of(step.file.path),
            }
            self.run([records.update(*where, done=len(step.file), started=None, **hashes)])

    def end_move(self, move: Move, doings: Doings) -> None:
        if move.revision in self._with_steps:
            records = self.project.steps
            self.run([records.forget(move.revision, UP if move.undoing else DOWN)])

    @contextmanager
    def locked(self, tables: list[str], triggers: list[LiveObject]) -> Iterator[None]:
        self.run([lock_tables(tables)])
        yield
        self.run(["UNLOCK TABLES"])

    def swap(self, operation: Operation, old: LiveObject) -> None:
        wanted, holder = operation.wanted, statements.grant_holder(operation.wanted)
        own, parked = f"'{wanted.kind}', {literal(wanted.name)}", f"'PROCEDURE', '{holder}'"
        if operation.keeps_grants:
            copier = read_definition(Path(__file__).with_name(f"{GRANT_COPIER}.sql"))
            self.run([statements.drop(Kind.PROCEDURE, GRANT_COPIER), copier.statement()])
            self.run([statements.create_holder(wanted), f"CALL {GRANT_COPIER}({own}, {parked})"])
        self.drop(old)
        self.create(wanted)
        if operation.keeps_grants:
            self.run([f"CALL {GRANT_COPIER}({parked}, {own})"])
            self.run(statements.drop(Kind.PROCEDURE, name) for name in (GRANT_COPIER, holder))
