"""Actions for the SQL that users write: step files, and a revision's op calls."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from lifekit.deploy.actions.base import Action, Execution
from lifekit.deploy.database import statements
from lifekit.deploy.database.step_records import UNKNOWABLE
from lifekit.deploy.revisions.route import Move
from lifekit.deploy.sending.channel import Channel
from lifekit.sql.expansion import Expansion
from lifekit.sql.statement import Statement
from lifekit.sql.step_file import StepFile, digest_of

# A script has one connection for all files, where a live run gives each file a new one.
_RESET_SESSION = (
    "UNLOCK TABLES",
    "SET SESSION foreign_key_checks = 1, unique_checks = 1, time_zone = DEFAULT",
)


class Destroys(NamedTuple):
    line: int
    what: str
    is_allowed: bool  # by a comment above the statement


class Alters(NamedTuple):
    """How the server would carry out an ALTER."""

    line: int
    table: str
    rows: int  # an estimate, above 100,000
    method: str  # instant, online or blocks writers


class Due(NamedTuple):
    """A statement that is yet to be sent."""

    place: str
    statement: Statement
    expansion: Expansion


@dataclass(eq=False, kw_only=True)
class UsersSql(Action):
    due: list[Due] = field(default_factory=list)  # of statements for rows, only the first ones
    destroys: list[Destroys] = field(default_factory=list)
    alters: list[Alters] = field(default_factory=list)
    is_resumed: bool = False
    is_foreseen: bool = True  # it sends those statements and no others

    def summary(self) -> dict[str, object]:
        return {
            "destroys": [each._asdict() for each in self.destroys],
            "alters": [each._asdict() for each in self.alters],
            **super().summary(),
        }


@dataclass(eq=False)
class RunStep(UsersSql):
    move: Move
    name: str  # of the file, in its revision's folder
    file: StepFile
    start: int = 0  # the number of statements that an earlier run has sent
    is_skipped: bool = False  # someone has run it by hand

    connections: ClassVar = 2

    def __str__(self) -> str:
        return f"{'skip' if self.is_skipped else 'run'} step {self.name}"

    def summary(self) -> dict[str, object]:
        return {
            "verb": "skip" if self.is_skipped else "run",
            "kind": "step",
            "name": self.name,
            "statements": len(self.file) - self.start,
            "done": self.start,
            "sha256": self.file.digest().hexdigest(),
            **super().summary(),
        }

    def write(self, script: Channel) -> None:
        """A script records only that the file has begun and that it has ended."""
        records, where = script.project.steps, (self.move.revision, self.move.action, self.name)
        script.run([*records.begin(*where), records.update(*where, started=UNKNOWABLE)])
        script.run(["SET SESSION sql_mode = DEFAULT"])
        for statement in () if self.is_skipped else self.file:
            script.sender.send(statement.data.decode(errors="surrogateescape"))
        script.run([*_RESET_SESSION, *statements.pin_session(script.settings.lock_timeout)])
        hashes = {
            "done_sha256": self.file.digest().hexdigest(),
            "file_sha256": digest_of(self.file.path),
        }
        script.run([records.update(*where, done=len(self.file), started=None, **hashes)])

    def run(self, execution: Execution) -> None:
        if not execution.connections.hold.routines:  # callers would wait for the next logins
            execution.connections.dismiss_helpers()  # the file takes one of their connections
        execution.steps.run(self.move, self.name, self.file, self.start, is_skipped=self.is_skipped)


@dataclass(eq=False)
class OpCalls(UsersSql):
    """Statements that a revision's own Python sends, as far as they render with no server."""

    move: Move
    statements: tuple[Statement, ...]
    is_all: bool = True  # the code can send nothing else

    def __str__(self) -> str:
        return "run op calls"

    def summary(self) -> dict[str, object]:
        return {
            "verb": "run",
            "kind": "op",
            "name": "calls",
            "statements": len(self.statements) if self.is_all else None,
            **super().summary(),
        }

    def write(self, script: Channel) -> None:
        """Alembic sends them by itself, when the run calls the revision's function."""
