"""One statement of a step, and what can be told from its text alone."""

import re
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto
from functools import cached_property
from typing import NamedTuple

from lifekit.sql.anatomy import Cursor, Options
from lifekit.sql.blocks import Fragment
from lifekit.sql.definition import KIND_WORDS, Kind
from lifekit.sql.lexer import scan, unwrap, with_strings_as
from lifekit.sql.server import Server
from lifekit.sql.set_list import is_server_wide, set_list

# Marks text that is known only at run time. A byte that is not UTF-8 decodes to this too.
UNKNOWN = "\ufffd"
SECRET_WORD = re.compile(
    r"(?i)identified|passw|pwd\b|secret|token|crypt|\b(?:sha\d?|md5)\s*+\(|@\w*(?:key|pw|pass)"
    r"|\b(?:create|alter|replace)\s++user\b|\b(?:en|de)code\s*+\("
)

_READING = {
    *("", "SELECT", "(", "TABLE", "VALUES", "DO", "SHOW", "EXPLAIN", "DESC", "DESCRIBE", "HELP"),
    *("GET", "SIGNAL", "RESIGNAL", "CHECKSUM", "PREPARE", "DEALLOCATE", "SAVEPOINT", "RELEASE"),
    *("OPEN", "FETCH", "CLOSE", "LEAVE", "ITERATE", "RETURN", "HANDLER"),
    *("CALL", "EXECUTE"),  # the statements that they run are classified one by one
}
_WRITING = {"INSERT", "REPLACE", "UPDATE", "DELETE"}
_COMPOUND = {"IF", "CASE", "WHILE", "LOOP", "REPEAT", "FOR"}
_PLAIN_VERB = re.compile(r"[A-Za-z]++(?=\s)")
_SHOWN = 200


class Effect(Enum):
    """What a statement does to the database and to an open transaction."""

    READS = auto()  # it changes nothing that outlives the connection
    ROWS = auto()  # it changes rows, within whatever transaction is open
    TRANSACTION = auto()  # it may end a transaction, and does nothing else
    COMMITS = auto()  # it commits by itself, as DDL does; assumed of unknown statements


class Consent(Flag):
    """What a comment such as `-- lifekit: allow loss` above a statement allows."""

    LOSS = auto()
    BLOCKING = auto()
    UNTRIED = auto()

    @classmethod
    def given_by(cls, directive: str) -> "Consent":
        found = re.match(r"(?i)allow\s++(loss|blocking|untried)\b", directive)
        return cls[found[1].upper()] if found else NO_CONSENT


NO_CONSENT = Consent(0)


class Name(NamedTuple):
    kind: Kind
    database: str | None
    name: str


@dataclass(frozen=True)
class Statement:
    data: bytes  # as it is sent
    line: int = 0
    sql_mode: str | None = None
    allows: Consent = NO_CONSENT
    is_near_secrets: bool = False  # another statement of its file handles a password or key
    server: Server | None = None  # with none, every version comment counts as code

    def __str__(self) -> str:
        """One short line, with no password in it."""
        text = self.data[: 4 * _SHOWN].decode(errors="replace")
        text = with_strings_as("'...'", text, self.sql_mode) if self.has_secrets else text
        text = " ".join(text.split())
        return text if len(text) <= _SHOWN else text[: _SHOWN - 3] + "..."

    def without_secrets(self, message: str) -> str:
        """The server's error message, without any quotation that may hold a password."""
        return re.sub(r"(?s)'.*'", "...", message) if self.has_secrets else message

    def running(self, text: str) -> "Statement":
        """A statement that this one runs. It inherits the line and the consent."""
        return replace(self, data=text.encode())

    def cursor(self) -> Cursor:
        return Cursor(self.text, self.sql_mode)

    def mentions(self, name: str) -> bool:
        """Whether the name occurs as a whole word outside strings and comments."""
        word = re.escape(name.lower().replace("`", "``"))
        return bool(re.search(rf"(?<![\w$@]){word}(?![\w$])", self.code))

    @cached_property
    def text(self) -> str:
        """The statement with its version comments opened or dropped."""
        runs = self.server.runs if self.server else lambda _, version: version < 999_999
        return unwrap(self.data.decode(errors="replace"), self.sql_mode, runs).strip()

    @cached_property
    def code(self) -> str:
        """The text in lower case, without comments and with empty strings, for quick searches."""
        return with_strings_as("''", self.text, self.sql_mode, marks="'").lower()

    @cached_property
    def verb(self) -> str:
        """The first word in capitals. For WITH, the verb after the common table expressions."""
        plain = _PLAIN_VERB.match(self.text)
        if (verb := plain[0].upper() if plain else self.cursor().peek()) != "WITH":
            return verb
        (cursor := self.cursor()).skip_to(["SELECT", "UPDATE", "DELETE"])
        return cursor.peek() or "SELECT"

    @cached_property
    def is_compound(self) -> bool:
        """Whether it is a block, loop or branch, which MariaDB can run outside a routine."""
        if self.verb in _WRITING:
            return False
        second = self.cursor().peek(1)
        is_block = self.verb == "BEGIN" and second not in ("", "WORK", ";")
        return is_block or self.verb in _COMPOUND or second == ":"

    @cached_property
    def effect(self) -> Effect:
        if (verb := self.verb) in _WRITING:
            return Effect.ROWS
        cursor = self.cursor()
        if self.temporary_table or cursor.accept("DROP TEMPORARY", "LOAD DATA", "LOAD XML"):
            return Effect.ROWS
        if verb == "SET":
            assignments = set_list(Fragment(scan(self.text, self.sql_mode)))
            if any(is_server_wide(target) for target, value in assignments if value.tokens):
                return Effect.COMMITS
            if cursor.peek(1) in ("PASSWORD", "DEFAULT", "STATEMENT", "GLOBAL"):
                return Effect.COMMITS
            return Effect.TRANSACTION if self.mentions("autocommit") else Effect.READS
        if cursor.accept("ROLLBACK TO", "ROLLBACK WORK TO", "DROP PREPARE"):
            return Effect.READS
        if cursor.accept("START TRANSACTION", "BEGIN", "COMMIT", "ROLLBACK", "LOCK", "UNLOCK"):
            return Effect.COMMITS if self.is_compound else Effect.TRANSACTION
        writes_a_file = re.search(r"\binto\s++(outfile|dumpfile)\b", self.code)
        return Effect.READS if verb in _READING and not writes_a_file else Effect.COMMITS

    @cached_property
    def objects(self) -> list[Name]:
        """The objects that it creates, alters, renames, truncates or drops."""
        if self.verb in _WRITING:
            return []
        cursor = self.cursor()
        if cursor.accept("TRUNCATE TABLE", "TRUNCATE"):
            return [Name(Kind.TABLE, *cursor.name())]
        if not cursor.accept("CREATE OR REPLACE", "CREATE", "ALTER", "DROP", "RENAME"):
            return []
        Options.read(cursor)
        while cursor.accept("UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR", "ONLINE", "IGNORE"):
            pass
        if cursor.accept("INDEX"):
            cursor.skip_to(["ON"])
            cursor.take()
            return [Name(Kind.TABLE, *cursor.name())]
        if not (word := cursor.accept(*KIND_WORDS, "TABLES", "SEQUENCE")):
            return []
        kind = Kind(word) if word in KIND_WORDS else Kind.TABLE
        cursor.accept("IF NOT EXISTS", "IF EXISTS")
        found = [Name(kind, *cursor.name())]
        while self.verb in ("DROP", "RENAME") and cursor.peek():
            cursor.skip_to([",", "TO"])  # MariaDB's WAIT
            found += [Name(kind, *cursor.name())] if cursor.take() else []
        return found

    @cached_property
    def temporary_table(self) -> str | None:
        """The name of the temporary table that it creates, if any."""
        if self.verb != "CREATE":
            return None
        cursor = self.cursor()
        if not cursor.accept("CREATE TEMPORARY TABLE", "CREATE OR REPLACE TEMPORARY TABLE"):
            return None
        cursor.accept("IF NOT EXISTS")
        return cursor.name()[1]

    @property
    def has_secrets(self) -> bool:
        """Whether it may hold a password or key, perhaps for another statement of its file."""
        is_ddl = self.verb in ("CREATE", "ALTER")
        return (self.is_near_secrets and not is_ddl) or bool(SECRET_WORD.search(self.text))
