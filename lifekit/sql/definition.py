"""One table, view, routine, trigger or event, as a CREATE statement defines it."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

from lifekit.sql.anatomy import (
    CURRENT_USER,
    Cursor,
    EventParts,
    Options,
    RoutineParts,
    TriggerParts,
    ViewParts,
)
from lifekit.sql.lexer import quote, unwrap
from lifekit.sql.references import comparable, names_used
from lifekit.text import excerpt


class Kind(StrEnum):
    TABLE = "TABLE"
    VIEW = "VIEW"
    PROCEDURE = "PROCEDURE"
    FUNCTION = "FUNCTION"
    TRIGGER = "TRIGGER"
    EVENT = "EVENT"
    GRANT = "GRANT"  # one privilege or role, for one account
    ROWS = "ROWS"  # those of one lookup table

    @property
    def has_code(self) -> bool:
        return self not in (Kind.TABLE, Kind.GRANT, Kind.ROWS)


KIND_WORDS = tuple(kind.value for kind in Kind if kind not in (Kind.GRANT, Kind.ROWS))
Key: TypeAlias = tuple[Kind, str]


class SessionSettings(NamedTuple):
    """The session settings that an object is created with and keeps. None means not stated."""

    sql_mode: str | None = None
    charset: str | None = None
    collation: str | None = None
    time_zone: str | None = None

    def or_else(self, other: "SessionSettings") -> "SessionSettings":
        """These settings, with the other's for any that are not stated."""
        return SessionSettings(*(b if a is None else a for a, b in zip(self, other, strict=True)))


class Place(NamedTuple):
    """Where a statement stands in its file."""

    path: Path
    line: int
    start: int
    end: int
    end_line: int
    database: str | None = None  # the one that stands before the object's name

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}"


@dataclass(frozen=True)
class Definition:
    """A CREATE statement, cut round the object's name so that it can run under another name."""

    kind: Kind
    name: str
    options: str  # between CREATE and the kind, such as DEFINER = ...
    rest: str  # after the name
    fills: tuple[str, ...] = ()  # repeatable statements that put a table's fixed rows in
    context: SessionSettings = field(default_factory=SessionSettings)
    place: Place | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.kind.lower()}{' of' * (self.kind is Kind.ROWS)} {self.name}"

    @cached_property
    def key(self) -> Key:
        """What identifies the object within a project: its kind, and its name in lower case."""
        if self.kind is Kind.GRANT:  # its name can be long, and its account's letter case counts
            # Databases store this key, from a time when the only relations were views.
            spelled = re.sub(r"^([A-Z ]+ on) table ", r"\1 view ", self.name)
            what, _, account = spelled.rpartition(" to ")
            return self.kind, hashlib.sha256(f"{what.lower()} {account}".encode()).hexdigest()
        return self.kind, self.name.lower()

    @cached_property
    def sha256(self) -> str:
        """The statement's hash. Databases store it, so it must never change for a frozen file."""
        return hashlib.sha256(self.statement().encode()).hexdigest()

    @cached_property
    def header(self) -> Options:
        return _header(self.options, self.context.sql_mode)

    @cached_property
    def routine(self) -> RoutineParts:
        return RoutineParts.read(self._cursor())

    @cached_property
    def trigger(self) -> TriggerParts:
        return TriggerParts.read(self._cursor())

    @cached_property
    def event(self) -> EventParts:
        return EventParts.read(self._cursor())

    @cached_property
    def view(self) -> ViewParts:
        return ViewParts.read(self._cursor())

    @cached_property
    def uses(self) -> tuple[set[str], set[str]]:
        """The tables that it reads or writes, and the routines that it may call, in lower case."""
        return names_used(self.rest, self.context.sql_mode)

    @property
    def definer(self) -> str | None:
        """The definer as user@host, with % for a missing host. `header.definer` is as written."""
        written = self.header.definer
        return f"{written}%" if written and written.endswith("@") else written

    @property
    def security(self) -> str:
        if self.kind in (Kind.PROCEDURE, Kind.FUNCTION):
            return self.routine.security
        return self.header.security or "DEFINER"

    @property
    def code(self) -> str:
        """A routine's parameters and body, without the characteristics that servers reorder."""
        return f"{self.routine.parameters}\n{self.routine.body}"

    def has_code_of(self, other: "Definition", *, hints_count: bool = True) -> bool:
        """Whether two routines have the same tokens. Clients may strip comments on the way."""
        ours, theirs = (
            comparable(each.code, each.context.sql_mode, hints_count=hints_count)
            for each in (self, other)
        )
        return ours == theirs

    def statement(
        self, name: str | None = None, *, or_replace: bool = False, if_missing: bool = False
    ) -> str:
        if self.kind is Kind.GRANT:
            return f"GRANT{self.rest}"
        if self.kind is Kind.ROWS:
            return self.rest
        verb = "CREATE OR REPLACE" if or_replace or self.kind is Kind.VIEW else "CREATE"
        kind = self.kind + " IF NOT EXISTS" * if_missing
        head = filter(None, [verb, self.options, kind, quote(name or self.name)])
        return " ".join(head) + self.rest

    def with_definer(self, definer: str | None) -> "Definition":
        if definer in (self.definer, self.header.definer):
            return self
        header = self.header
        clauses = [
            header.algorithm and f"ALGORITHM={header.algorithm}",
            definer and f"DEFINER={quote_account(definer)}",
            header.security and f"SQL SECURITY {header.security}",
            header.variety,
        ]
        return replace(self, options=" ".join(filter(None, clauses)))

    def as_run_by(self, runs: Callable[[bool, int], bool]) -> "Definition":
        """The definition as a server stores it, with each version comment opened or dropped."""
        rest = unwrap(self.rest, self.context.sql_mode, runs)
        return self if rest == self.rest else replace(self, rest=rest)

    def _cursor(self) -> Cursor:
        return Cursor(self.rest, self.context.sql_mode)


@lru_cache
def _header(options: str, sql_mode: str | None) -> Options:
    return Options.read(Cursor(options, sql_mode))


def quote_account(account: str) -> str:
    user, _, host = account.rpartition("@")
    if account == CURRENT_USER:
        return account
    return f"{quote(user)}@{quote(host)}" if host else quote(user)  # a MariaDB role has no host


def with_host(definer: str | None) -> str | None:
    """The definer with its @. MariaDB lists a role as `name` for routines, else as `name@`."""
    return f"{definer}@" if definer and "@" not in definer else definer


def is_same_account(ours: str | None, live: str | None) -> bool:
    """Whether two definers match. One with no host is a MariaDB role, or else that user at %."""
    return ours == live or f"{ours}%" == live or ours == f"{live}%"


def parse(statement: str, fills: tuple[str, ...] = ()) -> Definition:
    """The definition in a CREATE statement, from a file or from SHOW CREATE."""
    return replace(parse_qualified(statement, SessionSettings())[1], fills=fills)


def parse_qualified(statement: str, context: SessionSettings) -> tuple[str | None, Definition]:
    """The database that a CREATE names, if any, and its definition without that name."""
    cursor = Cursor(statement, context.sql_mode)
    options, kind = read_head(cursor)
    if not kind:
        what = "no routine, view, trigger or event" if cursor.end else "nothing"
        raise ValueError(f"{excerpt(statement)} creates {what}")
    cursor.accept("IF NOT EXISTS")
    database, name = cursor.name()
    rest = statement[cursor.end :]
    if not (name and cursor.peek()):
        raise ValueError("the statement is cut short")
    return database, Definition(kind, name, options, rest, context=context)


def read_head(cursor: Cursor) -> tuple[str, Kind | None]:
    """Read a CREATE up to the name. Return its options as written, and the kind that it creates."""
    if not cursor.accept("CREATE OR REPLACE", "CREATE"):
        return "", None
    start = cursor.start
    Options.read(cursor)
    options = cursor.text[start : cursor.start].strip()
    return options, Kind(word) if (word := cursor.accept(*KIND_WORDS)) else None
