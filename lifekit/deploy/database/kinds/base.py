"""The interface that each kind of object implements, and helpers that report differences."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from lifekit.deploy.database.objects import LiveObject
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import quote
from lifekit.sql.server import Server

TRIAL = "lk_trial"  # the name under which a text is tried out
COLUMNS = (
    *("name", "definer", "sql_mode", "charset", "collation", "time_zone"),
    *("database_collation", "rendering", "security", "extra"),
)
CREATION_CONTEXT = {"charset": "CHARACTER_SET_CLIENT", "collation": "COLLATION_CONNECTION"}
PROGRAM_CONTEXT = CREATION_CONTEXT | {
    "sql_mode": "CONCAT(SQL_MODE)",
    "database_collation": "DATABASE_COLLATION",
}
_MARGIN = 3  # unchanged lines on each side of an edit in a diff


class Difference(NamedTuple):
    detail: str
    diff: str = ""


@dataclass(frozen=True)
class Pair:
    """A definition, and the live object that should equal it."""

    expected: Definition
    found: Definition
    live: LiveObject
    server: Server
    rendering: str | None  # `expected` in the server's own words, if that is known
    rendered_in: str  # the database's name when that rendering was made
    has_context: bool = False  # the definer and session settings need no change

    def is_same(self, expected: str, found: str) -> bool:
        return self.server.is_same(expected, found, self.found.context.sql_mode)


class ObjectKind:
    kind: ClassVar[Kind]
    folder: ClassVar[str] = ""  # where `pull` puts it
    privileges: ClassVar[tuple[str, ...]]
    source: ClassVar[str]  # its rows in information_schema
    columns: ClassVar[Mapping[str, str]]
    show_column: ClassVar[int] = 2  # of SHOW CREATE
    has_cased_name: ClassVar[bool] = False
    has_grants: ClassVar[bool] = False  # which a DROP erases

    def select(self) -> str:
        """The query that lists the database's objects of this kind, with `COLUMNS`."""
        known = {"definer": "DEFINER", "security": "'DEFINER'", **self.columns}
        listed = ", ".join(f"{known.get(name, 'NULL')} AS live_{name}" for name in COLUMNS)
        return f"SELECT {listed}\nFROM information_schema.{self.source}"

    def show(self, name: str) -> str:
        return f"SHOW CREATE {self.kind} {quote(name)}"

    def drop(self, name: str) -> str:
        return f"DROP {self.kind} IF EXISTS {quote(name)}"

    def unambiguous(self, shown: Definition, live: LiveObject, server: Server) -> Definition:
        """SHOW CREATE's definition, with any name restored that it shortens too far."""
        return shown

    def tidy(self, shown: Definition, server: Server) -> Definition:
        """SHOW CREATE's definition, changed so that it creates the same object in any database."""
        return shown

    def body(self, definition: Definition) -> str:
        """The part of a definition that can use other objects."""
        return ""

    def rewritten(self, definition: Definition) -> str:
        """The part of a definition that the server stores in words of its own."""
        return ""

    def differences(self, pair: Pair) -> Iterator[Difference]:
        return iter(())

    def trial(self, definition: Definition, name: str) -> str | None:
        """A CREATE of a scratch object that shows how the server renders the `rewritten` part."""
        return None

    def dry_run(self, definition: Definition, name: str) -> str:
        """A CREATE of the whole object under another name, in a form that never runs by itself."""
        return definition.statement(name)

    def rendering_from_trial(self, definition: Definition, trial: str, live: str) -> str:
        """The rendering to expect of the live object, given that of the scratch object."""
        return trial

    def in_one_statement(self, wanted: Definition, old: Pair | None, server: Server) -> str | None:
        """A statement that replaces the object with no gap, or None if the server has none."""
        return None

    def disabled(self, definition: Definition) -> Definition:
        """The definition, changed so that the server never runs it on a schedule."""
        return definition

    def may_vanish(self, definition: Definition, rendering: str | None, now: str) -> bool:
        """Whether the server may have dropped the object by itself before `now`."""
        return False


def attribute(label: str, expected: object, found: object) -> Iterator[Difference]:
    """A difference, if the two values of an attribute are unequal."""
    if expected != found:
        yield Difference(f"its {label} is {found}, not {expected}")


def comment(expected: str, found: str) -> Iterator[Difference]:
    """A difference, if two COMMENTs are unequal beyond what the server changes in storing one."""
    stored = re.sub("[\U00010000-\U0010ffff]", "?", expected)  # the catalog is in utf8mb3
    if found.rstrip() not in (expected.rstrip(), stored.rstrip()):
        yield from attribute("comment", repr(expected), repr(found))


def text_diff(expected: str, found: str, names: tuple[str, str] = ("expected", "live")) -> str:
    """A unified diff of two texts. difflib would take seconds on a long, repetitive routine."""
    if expected == found:
        return ""
    old, new = expected.splitlines(), found.splitlines()
    lines = []
    for hunk in _hunks(old, new):
        before = min(_MARGIN, hunk[0].start)
        start, new_start = hunk[0].start - before, hunk[0].new_start - before
        body, position = [], start
        for edit in hunk:
            body += [f" {line}" for line in old[position : edit.start]]
            body += [f"-{line}" for line in old[edit.start : edit.end]]
            body += [f"+{line}" for line in new[edit.new_start : edit.new_end]]
            position = edit.end
        body += [f" {line}" for line in old[position : position + _MARGIN]]
        size, new_size = (sum(line[0] != other for line in body) for other in "+-")
        heading = f"@@ -{start + bool(size)},{size} +{new_start + bool(new_size)},{new_size} @@"
        lines += [heading, *body]
    return "\n".join([f"--- {names[0]}", f"+++ {names[1]}", *lines]) if lines else ""


class _Edit(NamedTuple):
    start: int
    end: int
    new_start: int
    new_end: int


def _hunks(old: list[str], new: list[str]) -> list[list[_Edit]]:
    """The runs of changed lines, grouped where their lines of context would touch."""
    from rapidfuzz.distance import Levenshtein  # loaded late: most commands show no difference

    hunks: list[list[_Edit]] = []
    start = new_start = 0
    for same in Levenshtein.opcodes(old, new).as_matching_blocks():
        if (start, new_start) != (same.a, same.b):
            if not hunks or start - hunks[-1][-1].end > 2 * _MARGIN:
                hunks.append([])
            hunks[-1].append(_Edit(start, same.a, new_start, same.b))
        start, new_start = same.a + same.size, same.b + same.size
    return hunks
