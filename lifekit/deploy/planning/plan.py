"""What a run will do. `diff` prints it, a script renders it, and every run carries it out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from lifekit.deploy.database.kinds import KINDS, Difference
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.step_records import HalfDone
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.route import Move
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.server import Server
from lifekit.sql.statement import Statement
from lifekit.sql.step_file import StepFile


class Verb(StrEnum):
    CREATE = "create"
    REPLACE = "replace"
    DROP = "drop"
    ADOPT = "adopt"  # it is there already, and stays untouched
    RELEASE = "release"  # it was there before lifekit, and is handed back
    MEND = "mend"  # a table, by its project's own statements


@dataclass(frozen=True)
class Operation:
    verb: Verb
    change: Change
    source: Definition  # as it is frozen
    wanted: Definition  # with its definer and session settings filled in
    live: LiveObject | None = None
    statement: str | None = None  # a replacement in one step, or what brings a table into shape
    is_foreign: bool = False  # someone else made what is there
    overwrites: tuple[Difference, ...] = ()  # how what is there differs from every revision
    is_settled: bool = False  # the new text was written in knowledge of that
    keeps_grants: bool = False  # they are to be carried over a DROP and CREATE
    has_grants: bool = False  # when it was planned
    has_parked_grants: bool = False  # from a run that was cut off
    first: tuple[str, ...] = ()  # statements that go before it
    then: tuple[str, ...] = ()
    way_back: tuple[str, ...] = ()  # those that follow its inverse

    def __str__(self) -> str:
        return f"{self.verb} {self.source}"

    @property
    def key(self) -> Key:
        return self.source.key

    @property
    def is_swap(self) -> bool:
        """A routine that has to be dropped and created."""
        return self.verb is Verb.REPLACE and self.is_routine and not self.statement

    @property
    def is_routine(self) -> bool:
        return self.source.kind in (Kind.PROCEDURE, Kind.FUNCTION)

    @property
    def removes(self) -> bool:
        """Whether what is there goes, or gives way to another text."""
        return bool(self.live) and self.verb in (Verb.REPLACE, Verb.DROP)

    def summary(self) -> dict[str, object]:
        """For JSON."""
        what = {"verb": self.verb.value, "kind": self.source.kind.lower(), "name": self.source.name}
        return what | {"file": self.change.after, "overwrites": [d.detail for d in self.overwrites]}

    def inverse(self, old: Definition | None, server: Server) -> "Operation | None":
        """What takes this back, given the text that it removed. A table stays as it is."""
        change, now = (
            Change(self.change.after, self.change.before),
            LiveObject.made_from(self.wanted),
        )
        if self.source.kind is Kind.TABLE or self.verb in (Verb.ADOPT, Verb.RELEASE):
            return None
        if self.source.kind is Kind.GRANT:
            verb = Verb.DROP if self.verb is Verb.CREATE else Verb.CREATE
            return Operation(
                verb, change, self.source, self.wanted, now if verb is Verb.DROP else None
            )
        if self.verb is Verb.CREATE:
            return Operation(Verb.DROP, change, self.source, self.wanted, now)
        if not old:
            return None
        if self.verb is Verb.DROP:
            return Operation(Verb.CREATE, change, old, old, then=self.way_back)
        statement = KINDS[old.kind].in_one_statement(old, None, server)
        back = Operation(Verb.REPLACE, change, old, old, now, statement)
        return replace(back, keeps_grants=self.keeps_grants)


class Destroys(NamedTuple):
    line: int
    what: str
    is_allowed: bool  # by a comment above it


class OwnCode(NamedTuple):
    """A revision's op calls."""

    statements: tuple[Statement, ...]
    destroys: tuple[Destroys, ...]
    is_all: bool  # nothing else can come of them


@dataclass(frozen=True)
class Step:
    """A file of statements."""

    name: str  # in its revision's folder
    file: StepFile
    start: int = 0  # the number of statements that have run
    destroys: tuple[Destroys, ...] = ()
    is_skipped: bool = False  # someone has run it by hand

    def __str__(self) -> str:
        return f"{'skip' if self.is_skipped else 'run'} step {self.name}"

    def summary(self) -> dict[str, object]:
        """For JSON."""
        what = {"verb": "skip" if self.is_skipped else "run", "kind": "step", "name": self.name}
        left = {"statements": len(self.file) - self.start, "done": self.start}
        return what | left | {"destroys": [each._asdict() for each in self.destroys]}


@dataclass(frozen=True)
class Stage:
    """The work of one move."""

    move: Move
    operations: tuple[Operation, ...]
    reached: Mapping[Key, str | None]  # the frozen file that each of its objects is at afterwards
    before: tuple[Step, ...] = ()
    code: OwnCode | None = None
    after: tuple[Step, ...] = ()

    @property
    def work(self) -> list[Operation | Step]:
        return [*self.before, *self.operations, *self.after]


@dataclass(frozen=True)
class Plan:
    stages: tuple[Stage, ...]
    refusals: tuple[DeployError, ...] = ()
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()  # what was taken for granted, and not looked at
    half_done: tuple[HalfDone, ...] = ()

    def refuse(self) -> None:
        """Raise all refusals at once, since a flag that lifts one may lift another."""
        if len(self.refusals) > 1:
            raise DeployError("\n\n".join(dict.fromkeys(map(str, self.refusals))))
        for refusal in self.refusals:
            raise refusal

    @property
    def operations(self) -> list[Operation]:
        return [operation for stage in self.stages for operation in stage.operations]
