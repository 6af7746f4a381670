"""Actions for the SQL that users write: step files, and a revision's op calls."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from lifekit.deploy.actions.base import Action, Execution
from lifekit.deploy.database import statements
from lifekit.deploy.database.step_records import UNKNOWABLE
from lifekit.deploy.revisions.route import Move
from lifekit.deploy.sending.channel import Channel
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


@dataclass(eq=False)
class RunStep(Action):
    move: Move
    name: str  # of the file, in its revision's folder
    file: StepFile
    start: int = 0  # the number of statements that an earlier run has sent
    is_skipped: bool = False  # someone has run it by hand
    destroys: list[Destroys] = field(default_factory=list)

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
            "destroys": [each._asdict() for each in self.destroys],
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
        execution.connections.dismiss_helpers()  # the file takes one of their connections
        execution.steps.run(self.move, self.name, self.file, self.start, is_skipped=self.is_skipped)


@dataclass(eq=False)
class OpCalls(Action):
    """Statements that a revision's own Python sends, as far as they render with no server."""

    move: Move
    statements: tuple[Statement, ...]
    is_all: bool = True  # the code can send nothing else
    destroys: list[Destroys] = field(default_factory=list)

    def __str__(self) -> str:
        return "run op calls"

    def summary(self) -> dict[str, object]:
        return {
            "verb": "run",
            "kind": "op",
            "name": "calls",
            "statements": len(self.statements) if self.is_all else None,
            "destroys": [each._asdict() for each in self.destroys],
            **super().summary(),
        }

    def write(self, script: Channel) -> None:
        """Alembic sends them by itself, when the run calls the revision's function."""
