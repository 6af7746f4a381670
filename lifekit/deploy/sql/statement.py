"""What one statement of a step does, as far as its text tells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from lifekit.deploy.sql.anatomy import Cursor, Options
from lifekit.deploy.sql.definition import KIND_WORDS, Kind
from lifekit.deploy.sql.lexer import each_token, unwrap, value_of

_ROW_VERBS = {"INSERT", "REPLACE", "UPDATE", "DELETE", "WITH", "SELECT", "DO", "LOAD", "(", "TABLE"}
_SESSION_VERBS = {
    "SET",
    "PREPARE",
    "DEALLOCATE",
    "SHOW",
    "EXPLAIN",
    "DESC",
    "DESCRIBE",
    "SAVEPOINT",
}
_REPEATABLE_VERBS = {"TRUNCATE", "ANALYZE", "OPTIMIZE", "CHECK", "CHECKSUM", "FLUSH", "GRANT"}
_SECRET = re.compile(r"(?is)\b(IDENTIFIED|\w*PASSWORD|AES_\w+)\b.*?(?=['\"]).*")
_PLAIN_VERB = re.compile(r"[A-Za-z]++(?=\s)")
_SHOWN = 200


class Effect(Enum):
    SESSION = auto()  # it changes nothing that outlives the connection
    ROWS = auto()  # it can commit together with the record of it
    SCHEMA = auto()  # it commits by itself; the shape of its objects tells whether it ran
    OPAQUE = auto()  # nothing tells whether it ran
    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    LOCK = auto()
    UNLOCK = auto()


class Name(NamedTuple):
    kind: Kind
    database: str | None
    name: str


@dataclass(frozen=True)
class Statement:
    data: bytes  # as it is sent
    line: int = 0

    def __str__(self) -> str:
        """One short line, with no password in it."""
        text = " ".join(self.data[: 4 * _SHOWN].decode(errors="replace").split())
        text = _SECRET.sub(r"\1 ...", text)
        return text if len(text) <= _SHOWN else text[: _SHOWN - 3] + "..."

    def without_secrets(self, message: str) -> str:
        """The server's complaint may quote it."""
        return re.sub(r"(?s)'.*'", "...", message) if _SECRET.search(self.text) else message

    @cached_property
    def text(self) -> str:
        """With its version comments opened. Of a long run of rows, the start is enough."""
        is_rows = (
            self.data[:7].upper() in (b"INSERT ", b"REPLACE") and b"VALUES" in self.data[:4000]
        )
        text = self.data[: 4000 if is_rows else None].decode(errors="replace")
        return unwrap(text, None, lambda _, version: version < 999_999).strip()

    @cached_property
    def verb(self) -> str:
        plain = _PLAIN_VERB.match(self.text)  # a file of rows asks this of thousands
        return plain[0].upper() if plain else Cursor(self.text).peek()

    @cached_property
    def effect(self) -> Effect:
        if (verb := self.verb) in _ROW_VERBS:
            return Effect.ROWS
        cursor = Cursor(self.text)
        if self.temporary_table or cursor.accept("DROP TEMPORARY"):
            return Effect.ROWS
        if cursor.accept("START TRANSACTION") or (verb == "BEGIN" and cursor.peek(1) != "NOT"):
            return Effect.BEGIN
        if verb == "SET" and cursor.peek(1) in ("PASSWORD", "STATEMENT", "DEFAULT"):
            return Effect.OPAQUE
        if verb == "SET" and "(" in self.text and cursor.peek(1) == "@" != cursor.peek(2):
            return Effect.ROWS  # it may call a function that writes
        is_partial = verb == "RELEASE" or re.match(r"(?i)ROLLBACK(\s+WORK)?\s+TO\b", self.text)
        if not verb or verb in _SESSION_VERBS or is_partial or cursor.accept("DROP PREPARE"):
            return Effect.SESSION
        if verb in ("COMMIT", "ROLLBACK", "LOCK", "UNLOCK"):
            return Effect[verb]
        # After a swap of two like tables, all looks as it did.
        names = [each.name for each in self.objects]
        is_swap = len(set(names)) < len(names) or re.search(
            r"(?i)\bEXCHANGE\s+PARTITION", self.text
        )
        return (
            Effect.SCHEMA if (names and not is_swap) or verb in _REPEATABLE_VERBS else Effect.OPAQUE
        )

    @cached_property
    def objects(self) -> list[Name]:
        """Those that it creates, alters, renames or drops."""
        if self.verb in _ROW_VERBS:
            return []
        cursor = Cursor(self.text)
        if cursor.accept("TRUNCATE TABLE", "TRUNCATE"):
            return [Name(Kind.TABLE, *cursor.name())]
        if not cursor.accept("CREATE OR REPLACE", "CREATE", "ALTER", "DROP", "RENAME"):
            return []
        Options.read(cursor)
        cursor.accept("UNIQUE", "FULLTEXT", "SPATIAL", "ONLINE", "IGNORE")
        if cursor.accept("INDEX"):
            cursor.skip_to(["ON"])
            cursor.take()
            return [Name(Kind.TABLE, *cursor.name())]
        if not (word := cursor.accept(*KIND_WORDS, "TABLES", "SEQUENCE")):
            return []
        kind = Kind(word) if word in KIND_WORDS else Kind.TABLE
        cursor.accept("IF NOT EXISTS", "IF EXISTS")
        found = [Name(kind, *cursor.name())]
        while self.verb in ("DROP", "RENAME") and cursor.accept(",", "TO"):
            found.append(Name(kind, *cursor.name()))
        return found

    @cached_property
    def temporary_table(self) -> str | None:
        """The one that it creates."""
        if self.verb != "CREATE":
            return None
        cursor = Cursor(self.text)
        if not cursor.accept("CREATE TEMPORARY TABLE", "CREATE OR REPLACE TEMPORARY TABLE"):
            return None
        cursor.accept("IF NOT EXISTS")
        return cursor.name()[1]

    def inner(self) -> Iterator["Statement"]:
        """Itself, and the statements in its strings or its body, which may come to be run."""
        yield self
        is_program = self.verb == "CREATE" and any(o.kind is Kind.PROCEDURE for o in self.objects)
        if not (is_program or self.verb in ("SET", "PREPARE", "EXECUTE", "SELECT", "BEGIN")):
            return
        start = None
        for token in each_token(f"{self.text}\n;"):
            word = token[0].upper()
            if word[0] in "'\"" and re.match(r".\s*(ALTER|DROP|TRUNCATE|DELETE|RENAME)\s", word):
                yield Statement(value_of(token[0]).encode(), self.line)
            elif start is None and word in ("ALTER", "DROP", "TRUNCATE", "DELETE", "RENAME"):
                start = token.start()
            elif start is not None and word == ";":
                yield Statement(self.text[start : token.start()].encode(), self.line)
                start = None
