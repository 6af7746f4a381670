"""What all kinds have in common."""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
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
    rendering: str | None  # what the server made of `expected`, if that is known
    rendered_in: str  # the database's name at that time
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
        known = {"definer": "DEFINER", "security": "'DEFINER'", **self.columns}
        listed = ", ".join(f"{known.get(name, 'NULL')} AS live_{name}" for name in COLUMNS)
        return f"SELECT {listed}\nFROM information_schema.{self.source}"

    def show(self, name: str) -> str:
        return f"SHOW CREATE {self.kind} {quote(name)}"

    def drop(self, name: str) -> str:
        return f"DROP {self.kind} IF EXISTS {quote(name)}"

    def unambiguous(self, shown: Definition, live: LiveObject, server: Server) -> Definition:
        """SHOW CREATE's text, with whatever it leaves out and needs."""
        return shown

    def tidy(self, shown: Definition, server: Server) -> Definition:
        """SHOW CREATE's text, made fit to create the same object anywhere."""
        return shown

    def body(self, definition: Definition) -> str:
        """The part that can use other objects."""
        return ""

    def rewritten(self, definition: Definition) -> str:
        """The part that the server stores in words of its own."""
        return ""

    def differences(self, pair: Pair) -> Iterator[Difference]:
        return iter(())

    def trial(self, definition: Definition, name: str) -> str | None:
        """A harmless stand-in from which to learn the server's rendering."""
        return None

    def dry_run(self, definition: Definition, name: str) -> str:
        """The whole text under another name, so that it does nothing by itself."""
        return definition.statement(name)

    def rendering_from_trial(self, definition: Definition, trial: str, live: str) -> str:
        return trial

    def in_one_statement(self, wanted: Definition, old: Pair | None, server: Server) -> str | None:
        """A replacement that leaves no gap, where the server has one."""
        return None

    def disabled(self, definition: Definition) -> Definition:
        """So that it never runs by itself."""
        return definition

    def may_vanish(self, definition: Definition, rendering: str | None, now: str) -> bool:
        return False


def attribute(label: str, expected: object, found: object) -> Iterator[Difference]:
    if expected != found:
        yield Difference(f"its {label} is {found}, not {expected}")


def comment(expected: str, found: str) -> Iterator[Difference]:
    stored = re.sub("[\U00010000-\U0010ffff]", "?", expected)  # the catalog is in utf8mb3
    if found.rstrip() not in (expected.rstrip(), stored.rstrip()):
        yield from attribute("comment", repr(expected), repr(found))


def text_diff(expected: str, found: str, names: tuple[str, str] = ("expected", "live")) -> str:
    """A unified diff. difflib's own matching takes seconds on a long routine."""
    if expected == found:
        return ""
    from rapidfuzz.distance import Levenshtein  # loaded late: most commands show no difference

    old, new, matcher = expected.splitlines(), found.splitlines(), difflib.SequenceMatcher()
    vars(matcher)["opcodes"] = Levenshtein.opcodes(old, new).as_list()
    lines = []
    for hunk in matcher.get_grouped_opcodes():
        (_, a, _, b, _), (_, _, a_end, _, b_end) = hunk[0], hunk[-1]
        lines.append(f"@@ -{a + (a < a_end)},{a_end - a} +{b + (b < b_end)},{b_end - b} @@")
        for is_equal, group in groupby(hunk, lambda opcode: opcode[0] == "equal"):
            parts = list(group)
            lines += [" -"[not is_equal] + line for line in old[parts[0][1] : parts[-1][2]]]
            lines += [f"+{line}" for line in new[parts[0][3] : parts[-1][4]] if not is_equal]
    return "\n".join([f"--- {names[0]}", f"+++ {names[1]}", *lines]) if lines else ""


CREATION_CONTEXT = {"charset": "CHARACTER_SET_CLIENT", "collation": "COLLATION_CONNECTION"}
PROGRAM_CONTEXT = CREATION_CONTEXT | {
    "sql_mode": "CONCAT(SQL_MODE)",
    "database_collation": "DATABASE_COLLATION",
}
