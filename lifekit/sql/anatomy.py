"""Cut each kind of CREATE statement into the parts that are compared or rewritten."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from lifekit.sql.lexer import Token, each_token, unquote, unwrap, value_of
from lifekit.sql.nesting import with_depth

CURRENT_USER = "CURRENT_USER"
_ACCESS = ("CONTAINS SQL", "NO SQL", "READS SQL DATA", "MODIFIES SQL DATA")
_TYPE_WORDS = {"UNSIGNED", "SIGNED", "ZEROFILL", "BINARY", "ASCII", "UNICODE", "BYTE", "PRECISION"}
_TYPE_WORDS |= {"VARYING", "CHAR", "CHARACTER", "VARCHAR", "VARBINARY"}
_STATUSES = ("ENABLE", "DISABLE ON SLAVE", "DISABLE ON REPLICA", "DISABLE")


@cache
def _by_first_word(phrases: tuple[str, ...]) -> dict[str, list[tuple[str, list[str]]]]:
    found: dict[str, list[tuple[str, list[str]]]] = {}
    for phrase in phrases:
        found.setdefault(phrase.split()[0], []).append((phrase, phrase.split()))
    return found


class Cursor:
    """Reads a text's tokens from the left. It scans lazily, so reading a head is cheap."""

    def __init__(self, text: str, sql_mode: str | None = None) -> None:
        self.text, self.sql_mode = text, sql_mode
        self.end = 0  # of the last token taken
        self._unread: Iterator[Token] = each_token(text, sql_mode)
        self._ahead: list[Token] = []
        self._words: list[str] = []  # of those ahead, in capitals

    @property
    def start(self) -> int:
        """The position of the next token."""
        return self._ahead[0].start() if self.peek() else len(self.text)

    def peek(self, distance: int = 0) -> str:
        """A coming token in capitals, or "" past the end."""
        while len(self._words) <= distance:
            if not (token := next(self._unread, None)):
                return ""
            self._ahead.append(token)
            self._words.append(token[0].upper())
        return self._words[distance]

    def take(self) -> str:
        """Consume the next token, and return it as written."""
        if not self.peek():
            return ""
        token, _ = self._ahead.pop(0), self._words.pop(0)
        self.end = token.end()
        return token[0]

    def accept(self, *phrases: str) -> str:
        """Consume and return the first phrase that comes next, or "". A label is no match."""
        for phrase, wanted in _by_first_word(phrases).get(self.peek(), ()):
            is_next = all(self.peek(at) == word for at, word in enumerate(wanted) if at)
            if is_next and (not phrase.isalpha() or self.peek(1) != ":" or self.peek(2) == "="):
                for _ in wanted:
                    self.take()
                return phrase
        return ""

    def skip_to(self, ends: Collection[str]) -> str:
        """Consume and return the text before the first of `ends` outside parentheses."""
        start = self.start
        for word, depth in with_depth(iter(self.peek, "")):
            if depth <= 0 and word in ends:
                break
            self.take()
        return self.text[start : self.end]

    def remainder(self) -> str:
        """The unread text. A leading comment stays, since the server stores it too."""
        return self.text[self.end :].lstrip()

    def parenthesised(self) -> str:
        """Consume and return a group in parentheses, or "" if none comes next."""
        start = self.start
        if not self.accept("("):
            return ""
        self.skip_to([")"])
        self.take()
        return self.text[start : self.end]

    def name(self) -> tuple[str | None, str]:
        """Consume a name. Return its database, if it has one, and the name itself."""
        first = unquote(self.take() or "``")
        return (first, unquote(self.take() or "``")) if self.accept(".") else (None, first)

    def string(self) -> str:
        return value_of(self.take() or "''", self.sql_mode)

    def account(self) -> str:
        """Consume an account. Return user@host, or user@ if it has no host."""
        if self.accept("CURRENT_USER ( )", "CURRENT_USER", "CURRENT_ROLE"):
            return CURRENT_USER
        user, host = self.string(), ""
        if self.accept("@"):
            host = self.string() or "%"
            while self.peek() and self.start == self.end and self.text[self.end - 1] not in "'\"`":
                host += self.take()  # an unquoted host, such as 10.0.0.1
        return f"{user}@{host.lower()}"


@dataclass(frozen=True)
class Options:
    """The clauses between CREATE and the kind of object."""

    definer: str | None = None
    algorithm: str | None = None
    security: str | None = None
    variety: str | None = None  # AGGREGATE for a function, JSON DUALITY for a view

    @classmethod
    def read(cls, cursor: Cursor) -> "Options":
        found: dict[str, str] = {}
        while True:
            if cursor.accept("DEFINER ="):
                found["definer"] = cursor.account()
            elif cursor.accept("ALGORITHM ="):
                found["algorithm"] = cursor.take().upper()
            elif cursor.accept("SQL SECURITY"):
                found["security"] = cursor.take().upper()
            elif cursor.peek().startswith(("/*!", "/*M!")):
                inside = vars(cls.read(Cursor(unwrap(cursor.take()))))
                found |= {name: value for name, value in inside.items() if value}
            elif variety := cursor.accept("AGGREGATE", "JSON RELATIONAL DUALITY", "JSON DUALITY"):
                found["variety"] = variety
            else:
                return cls(**found)


@dataclass
class RoutineParts:
    parameters: str
    returns: str = ""
    determinism: str = "NOT DETERMINISTIC"
    data_access: str = "CONTAINS SQL"
    security: str = "DEFINER"
    comment: str = ""
    body: str = ""
    language: str = "SQL"
    libraries: str = ""

    @classmethod
    def read(cls, cursor: Cursor) -> "RoutineParts":
        parts = cls(cursor.parenthesised())
        if cursor.accept("RETURNS"):
            parts.returns = data_type(cursor)
        while True:
            if cursor.accept("COMMENT"):
                parts.comment = cursor.string()
            elif cursor.accept("SQL SECURITY"):
                parts.security = cursor.take().upper()
            elif phrase := cursor.accept("DETERMINISTIC", "NOT DETERMINISTIC"):
                parts.determinism = phrase
            elif phrase := cursor.accept(*_ACCESS):
                parts.data_access = phrase
            elif cursor.accept("LANGUAGE"):
                parts.language = cursor.take().upper()
            elif cursor.accept("USING"):
                parts.libraries = cursor.parenthesised()
            else:
                parts.body = cursor.text[cursor.start :]
                return parts

    def foreign_code(self, sql_mode: str | None) -> str:
        """The code of a routine that is not in SQL, without the AS and the quotes round it."""
        quoted = self.body[len("AS") :].strip().removesuffix(";").rstrip()
        if tag := re.match(r"\$\w*\$", quoted):
            return quoted[tag.end() : -tag.end()].replace("\r\n", "\n")
        return value_of(quoted or "''", sql_mode).replace("\r\n", "\n")


def data_type(cursor: Cursor) -> str:
    """Consume a data type with its length, character set and collation, and return its text."""
    start = cursor.start
    cursor.take()
    while True:
        if cursor.accept("CHARSET", "CHARACTER SET", "CHAR SET", "COLLATE"):
            cursor.take()
        elif not (cursor.parenthesised() or cursor.accept(*_TYPE_WORDS)):
            return cursor.text[start : cursor.end]


@dataclass(frozen=True)
class TriggerParts:
    moment: str  # such as BEFORE INSERT
    table: str
    placement: tuple[str, str] | None  # FOLLOWS or PRECEDES, and the other trigger
    body: str

    @classmethod
    def read(cls, cursor: Cursor) -> "TriggerParts":
        moment = " ".join(cursor.skip_to(["ON"]).upper().split())
        cursor.take()
        table = cursor.name()[1]
        cursor.accept("FOR EACH ROW")
        side = cursor.accept("FOLLOWS", "PRECEDES")
        placement = (side, cursor.string()) if side else None
        return cls(moment, table, placement, cursor.remainder())


@dataclass(frozen=True)
class EventParts:
    schedule: str
    completion: str
    status: str
    comment: str
    body: str

    @classmethod
    def read(cls, cursor: Cursor) -> "EventParts":
        cursor.accept("ON SCHEDULE")
        schedule = cursor.skip_to(["ON", "ENABLE", "DISABLE", "COMMENT", "DO"])
        cursor.accept("ON COMPLETION")
        completion = cursor.accept("NOT PRESERVE", "PRESERVE") or "NOT PRESERVE"
        status = cursor.accept(*_STATUSES) or "ENABLE"
        comment = cursor.string() if cursor.accept("COMMENT") else ""
        cursor.accept("DO")
        return cls(schedule, completion, status, comment, cursor.remainder())


@dataclass(frozen=True)
class ViewParts:
    columns: str
    query: str
    check_option: str

    @classmethod
    def read(cls, cursor: Cursor) -> "ViewParts":
        columns = cursor.parenthesised()
        cursor.accept("AS")
        start, end, check_option = cursor.start, cursor.start, "NONE"
        while cursor.peek() not in ("", ";"):
            if cursor.accept("WITH LOCAL CHECK OPTION"):
                check_option = "LOCAL"
            elif cursor.accept("WITH CASCADED CHECK OPTION", "WITH CHECK OPTION"):
                check_option = "CASCADED"
            else:
                cursor.take()
                end = cursor.end
        return cls(columns, cursor.text[start:end], check_option)
