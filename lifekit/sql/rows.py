"""A lookup table's rows as a file of INSERTs, and the frozen form of an edit to such a file."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from lifekit.errors import DeployError
from lifekit.sql.anatomy import Cursor
from lifekit.sql.definition import Definition, Kind, Place
from lifekit.sql.lexer import (
    Splitter,
    comments_in,
    has_ansi_quotes,
    has_escapes,
    quote,
    scan,
    unquote,
    unwrap,
)
from lifekit.sql.merging import refuse_conflict_marks
from lifekit.sql.session_script import SessionScript
from lifekit.text import excerpt

Row: TypeAlias = tuple[str, ...]  # SQL literals, as they are written
NamedRow: TypeAlias = dict[str, str]  # the same, by the column's name in lower case

MOST_ROWS = 100_000
FROZEN_SUFFIX = ".rows.sql"
# With these, any client stores the values that lifekit does.
_SETTINGS = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'NO_AUTO_VALUE_ON_ZERO';"
_STRING = r"""'(?:[^'\\]++|\\.|'')*+'|"(?:[^"\\]++|\\.|"")*+\""""
_LITERAL = re.compile(
    rf"""(?isx) {_STRING} | 0x[0-9a-f]++ | [-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d{{1,3}})?
    | NULL | TRUE | FALSE | x'(?:[0-9a-f]{{2}})*+' | b'[01]*+'
    | (?:_binary\s*+|_utf8mb4\s*+|n(?='))(?:{_STRING})"""
)
_ONE = _LITERAL.pattern.removeprefix("(?isx)")
_ROW = re.compile(rf"(?isx) \(\s*+ (?:{_ONE}) (?:\s*+,\s*+(?:{_ONE}))*+ \s*+\)")
_NOTE = re.compile(r"(?m)^-- (table|key|base|sha256|removed): (.*)")
_IGNORED = ("START TRANSACTION", "BEGIN", "COMMIT", "LOCK TABLES", "UNLOCK TABLES", "USE")
_FORM = "Write each row as INSERT INTO name (columns) VALUES (...); with plain values."


class Comments(NamedTuple):
    above: str = ""
    beside: str = ""


@dataclass(frozen=True)
class RowSet:
    table: str
    columns: tuple[str, ...] = ()
    stated_key: tuple[str, ...] = ()  # as a comment in the file names it
    rows: Mapping[Row, int] = field(default_factory=dict)  # each with its line
    comments: Mapping[Row, Comments] = field(default_factory=dict)  # under (): those at the end

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name.lower() for name in self.columns)

    @property
    def key(self) -> tuple[str, ...]:
        """The key's columns in lower case, for where no server can be asked."""
        return tuple(name.lower() for name in self.stated_key or self.columns[:1])

    def named(self, rows: Iterable[Row] | None = None) -> Iterator[NamedRow]:
        names = self.names
        return (dict(zip(names, row, strict=True)) for row in (self.rows if rows is None else rows))

    def not_in(self, other: "RowSet") -> list[Row]:
        """The rows that the other set does not have in just this form."""
        theirs = other.rows if self.names == other.names else ()
        return [row for row in self.rows if row not in theirs]

    def is_like(self, other: "RowSet") -> bool:
        return self.stated_key == other.stated_key and not (
            self.not_in(other) or other.not_in(self)
        )

    def inserts(self, rows: Iterable[Row]) -> Iterator[str]:
        head = f"INSERT INTO {quote(self.table)} ({', '.join(map(quote, self.columns))}) VALUES"
        return (f"{head} ({', '.join(row)});" for row in rows)

    def text(self) -> str:
        """The working file."""
        lines = [*self._heading(), _SETTINGS]
        for row, insert in zip(self.rows, self.inserts(self.rows), strict=True):
            above, beside = self.comments.get(row, Comments())
            lines += filter(None, [above, f"{insert}  {beside}".rstrip()])
        return "\n".join([*lines, *filter(None, self.comments.get((), ())), ""])

    def frozen_text(self, sha256: str, base_path: str | None, base: "RowSet | None") -> str:
        """The frozen file: only what differs from the base, where the columns are the same."""
        lines, added = [*self._heading(), f"-- sha256: {sha256}"], list(self.rows)
        if base and base.columns == self.columns:
            added = self.not_in(base)
            lines += [f"-- base: {base_path}"]
            lines += [f"-- removed: ({', '.join(row)})" for row in base.not_in(self)]
        return "\n".join([*lines, *self.inserts(added), ""])

    def with_edit(self, frozen: Definition) -> "RowSet":
        """These rows after the edit that a frozen file holds, whose base they are."""
        edit, rows = read_rows(frozen), dict(self.rows)
        for name, text in _NOTE.findall(frozen.rest):
            if name == "removed" and rows.pop(tuple(_LITERAL.findall(text)), None) is None:
                raise DeployError(
                    f"{frozen.place} removes a row that its base lacks: {excerpt(text, 80)}. "
                    "Restore the earlier frozen file, or correct this one in the same way."
                )
        return replace(edit, columns=edit.columns or self.columns, rows=rows | dict(edit.rows))

    def _heading(self) -> list[str]:
        key = ", ".join(map(quote, self.stated_key))
        return [f"-- table: {quote(self.table)}", *[f"-- key: {key}"] * bool(key)]


def note_in(definition: Definition, name: str) -> str | None:
    """The value of a comment such as `-- base:` in the lines above a file's first row."""
    heading = definition.rest[:10_000].partition("\nINSERT")[0]
    return next((text.strip() for found, text in _NOTE.findall(heading) if found == name), None)


def rows_definition(text: str, path: Path) -> Definition:
    """A file of rows as an object of the project. Its rows are not read yet."""
    found = Definition(Kind.ROWS, path.stem, "", text, place=Place(path, 1, 0, len(text), 1))
    if stated := note_in(found, "table"):
        return replace(found, name=unquote(stated))
    cursor = Cursor(text)
    cursor.skip_to(["INSERT"])
    return replace(found, name=cursor.name()[1]) if cursor.accept("INSERT INTO") else found


def read_rows(definition: Definition) -> RowSet:
    return _Reader(definition).read()


class _Reader:
    def __init__(self, definition: Definition) -> None:
        self._definition, self._text = definition, definition.rest
        self._splitter, self._session = Splitter(self._text), SessionScript()
        self._at, self._line = 0, 1
        self._columns: tuple[str, ...] = ()
        self._head, self._order = "", list[int]()  # of the latest INSERT
        self._rows: dict[Row, int] = {}
        self._comments: dict[Row, Comments] = {}
        self._last: Row | None = None
        self._above: list[str] = []

    def read(self) -> RowSet:
        path = self._definition.place.path if self._definition.place else Path()
        try:
            while self._skip_blanks() < len(self._text):
                self._insert() if self._read_head() else self._other_statement()
            key = self._stated_key()
        except ValueError as error:
            refuse_conflict_marks(self._text, path)
            raise DeployError(f"Cannot deploy {path}, line {self._line}: {error}") from None
        comments = self._comments | {(): Comments("\n".join(self._above))}
        return RowSet(self._definition.name, self._columns, key, self._rows, comments)

    def _stated_key(self) -> tuple[str, ...]:
        listed = scan(note_in(self._definition, "key") or "")
        key = tuple(unquote(token[0]) for token in listed if token[0] != ",")
        names = [name.lower() for name in self._columns]
        if names and (missing := [name for name in key if name.lower() not in names]):
            raise ValueError(f"its rows lack {missing[0]}, which `-- key:` names. Correct one.")
        places, seen = [names.index(name.lower()) for name in key if names], dict[Row, int]()
        for row, line in self._rows.items() if places else ():
            self._line = line
            if (values := tuple(row[at] for at in places)) in seen:
                raise ValueError(f"line {seen[values]} has the same key. Take one row out.")
            seen[values] = self._line
        return key

    def _read_head(self) -> bool:
        """Read an INSERT up to its first row. False if another statement comes next."""
        if not (self._head and self._text.startswith(self._head, self._at)):
            cursor = Cursor(self._text[self._at : self._at + 300_000])
            if not cursor.accept("INSERT INTO"):
                return False
            self._name_columns(cursor.name()[1], cursor.parenthesised())
            if not cursor.accept("VALUES", "VALUE"):
                raise ValueError(f"VALUES has to follow the columns. {_FORM}")
            self._head = cursor.text[: cursor.end]
        self._move_to(self._at + len(self._head))
        return True

    def _name_columns(self, table: str, listed: str) -> None:
        if table != self._definition.name:
            raise ValueError(
                f"this is a row of {table}, in the file of {self._definition.name}. Give each "
                "table a file of its own."
            )
        columns = tuple(unquote(token[0]) for token in scan(listed)[1::2])
        self._columns = self._columns or columns
        names, first = ([name.lower() for name in each] for each in (columns, self._columns))
        if not names or len(set(names)) < len(names):
            raise ValueError(f"this does not name each of its columns once. {_FORM}")
        if sorted(names) != sorted(first):
            raise ValueError("this has other columns than the first row. Give all the same ones.")
        self._order = list(map(names.index, first))

    def _insert(self) -> None:
        ending = ","
        while ending == ",":
            self._add(self._values())
            ending = self._text[self._skip_blanks() : self._at + 1]
            if ending not in (",", ";", ""):
                raise ValueError(f"{self._excerpt()} may not follow a row. {_FORM}")
            self._at += 1

    def _values(self) -> list[str]:
        if not (found := _ROW.match(self._text, self._skip_blanks())):
            raise ValueError(
                f"{self._excerpt()} is not a list of plain values. For a computed one, insert the "
                "row into a database and run `lifekit pull --rows`, or leave its column out."
            )
        values = _LITERAL.findall(found[0])
        if len(values) != len(self._order):
            raise ValueError(f"this row has {len(values)} values for {len(self._order)} columns.")
        if "\n" in found[0] or "\r" in found[0]:  # each row has to fit on one line
            values = list(map(_on_one_line, values))
        self._move_to(found.end())
        return values

    def _add(self, values: list[str]) -> None:
        row = tuple(values[at] for at in self._order)
        if row in self._rows:
            raise ValueError(f"line {self._rows[row]} has the same row. Take one out.")
        if len(self._rows) == MOST_ROWS:
            raise ValueError(f"a file may hold {MOST_ROWS:,} rows. Load more than that in a step.")
        self._rows[row], self._last = self._line, row
        if self._above:
            self._comments[row], self._above = Comments("\n".join(self._above)), []

    def _other_statement(self) -> None:
        """Pass over what a dump writes round its rows, unless it would change their values."""
        piece = self._splitter.piece_at(self._at, at_semicolons=True)
        text = unwrap(self._text[piece.start : piece.end], None, lambda _, v: v < 999_999).strip()
        cursor = Cursor(text)
        if cursor.peek() == "SET":
            self._session.obey(text)
            mode, _, _, zone = self._session.context
            if (
                not has_escapes(mode)
                or has_ansi_quotes(mode)
                or zone not in (None, "+00:00", "UTC")
            ):
                raise ValueError(
                    "rows are read in UTC, and with MySQL's usual quotes. Remove this."
                )
        elif text and not cursor.accept(*_IGNORED) and not re.search(r"(?i)ABLE KEYS$", text):
            raise ValueError(f"{excerpt(text)} is not a plain INSERT. {_FORM}")
        self._move_to(piece.resume)

    def _skip_blanks(self) -> int:
        """Move on to the next token, and keep the comments on the way for a later rewriting."""
        end = self._splitter.skip_blanks(self._at)
        for comment in comments_in(self._text, self._at, end) if end > self._at + 1 else ():
            self._move_to(comment.start())
            if self._last and self._rows[self._last] == self._line:
                known = self._comments.get(self._last, Comments())
                self._comments[self._last] = known._replace(beside=comment[0])
            elif self._rows or not _NOTE.match(comment[0]):
                self._above.append(comment[0])
        self._move_to(end)
        return end

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _excerpt(self) -> str:
        return excerpt(self._text[self._at : self._at + 200].partition("\n")[0], 80)


def _on_one_line(literal: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        return found[1] or {"\n": "\\n", "\r": "\\r"}[found[0][-1]]

    start = re.search("['\"]", literal)
    prefix, rest = (literal[: start.start()], literal[start.start() :]) if start else ("", literal)
    return prefix.strip() + re.sub(r"(?s)\\?[\n\r]|(\\.)", escaped, rest)
