"""Read and write the SQL files of a project."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lifekit.errors import DeployError
from lifekit.sql.anatomy import Cursor
from lifekit.sql.definition import (
    KIND_WORDS,
    Definition,
    Key,
    Kind,
    Place,
    parse_qualified,
    read_head,
)
from lifekit.sql.file_text import FileText, decoded, read_bytes
from lifekit.sql.grants import read_grants
from lifekit.sql.lexer import Piece, Splitter, each_token, for_client, literal, unwrap
from lifekit.sql.merging import refuse_conflict_marks
from lifekit.sql.references import unqualified
from lifekit.sql.session_script import SessionScript
from lifekit.text import CODE_PAGE, excerpt

_PROGRAMS = (Kind.PROCEDURE, Kind.FUNCTION, Kind.TRIGGER, Kind.EVENT)
_CLOSES_A_BLOCK = re.compile(r"(?i)(?:end|until)\b")
_NEWER_THAN_ANY_SERVER = 999_999
_REMEDY = (
    "A file may hold CREATE and DROP of routines, views, triggers and events; GRANT, SET, USE."
)
_FOR_A_DUMP = "To start from a whole dump, load it into a database and `lifekit pull` that."
# Statements that dump tools and editors write round the definitions.
_IGNORED = (
    *("START TRANSACTION", "COMMIT", "LOCK TABLES", "UNLOCK TABLES", "SHOW WARNINGS"),
    *(f"{verb} {noun}" for verb in ("CREATE", "ALTER", "DROP") for noun in ("DATABASE", "SCHEMA")),
)
_LIQUIBASE_DELIMITER = re.compile(r"(?im)^-- ?changeset .*?\bendDelimiter:\"?([^\s\"]++)")
log = logging.getLogger("lifekit.deploy")


def read_folder(folder: Path) -> dict[Key, Definition]:
    """Every object that the .sql files under a folder create."""
    return {
        key: each for key, each in scan_folder(folder, {}).items() if isinstance(each, Definition)
    }


def scan_folder(
    folder: Path,
    known: Mapping[bytes, Key],
    parse: Callable[[bytes, Path], list[Definition]] | None = None,
) -> dict[Key, Definition | Path]:
    """Each object in a folder's .sql files, by key.

    A file whose content is in `known` is not parsed, and its path takes the definition's place.
    """
    if not folder.is_dir():
        raise DeployError(f"The folder {folder} is missing. Restore it.")
    found: dict[Key, Definition | Path] = {}
    for file in sql_files(folder):
        data = read_bytes(file)
        listed: list[tuple[Key, Definition | Path]]
        if data in known and b"\r" not in data:
            listed = [(known[data], file)]
        else:
            listed = [(each.key, each) for each in (parse or definitions_of)(data, file)]
        for key, each in listed:
            if key[0] is Kind.TABLE:
                raise DeployError(
                    f"{_place_of(each)} creates a table. Do that in a step of a revision. "
                    f"{_FOR_A_DUMP}"
                )
            if (first := found.setdefault(key, each)) is not each:
                raise DeployError(
                    f"{_place_of(first)} and {_place_of(each)} both create the {key[0].lower()} "
                    f"{each.name if isinstance(each, Definition) else key[1]}. Remove one."
                )
    return found


def _place_of(found: Definition | Path) -> str:
    return str(found.place if isinstance(found, Definition) else found)


def read_definitions(path: Path) -> list[Definition]:
    return definitions_of(read_bytes(path), path)


def definitions_of(data: bytes, path: Path) -> list[Definition]:
    file = decoded(data, path)
    if file.is_guessed:
        log.warning("Warning: %s is not UTF-8, and was read as %s.", path, CODE_PAGE)
    return _Reader(file, path).read()


def sql_files(folder: Path) -> list[Path]:
    """The .sql files under a folder, by path. Triggers with no FOLLOWS fire in this order."""
    found = []
    for entry in sorted(os.scandir(folder), key=lambda entry: os.path.normcase(entry.name)):
        if entry.is_dir():
            found += [] if entry.is_symlink() else sql_files(folder / entry.name)
        elif entry.name.lower().endswith(".sql") and not entry.name.startswith("."):
            found.append(folder / entry.name)
    return found


def read_definition(path: Path, data: bytes | None = None) -> Definition:
    """Read a file that creates one object, as every frozen file does."""
    file = decoded(read_bytes(path) if data is None else data, path, is_frozen=True)
    first, *others = _Reader(file, path, has_fills=True).read()
    if others:
        raise DeployError(f"Cannot deploy {path}: it holds more than one object. Keep one in it.")
    return first


def freezes_as(text: str, definition: Definition) -> bool:
    """Whether a frozen file with this text would hold this definition and nothing else."""
    with suppress(DeployError):
        file = FileText(text.replace("\r\n", "\n"))
        return _Reader(file, Path(), has_fills=True).read() == [definition]
    return False


def definitions_in(text: str, path: Path, encoding: str = "utf-8") -> list[Definition]:
    """The objects that would exist after the mysql client ran the text in an empty database."""
    recoded = () if encoding.startswith("utf-8") else (range(len(text)),)
    return _Reader(FileText(text, recoded), path).read()


def script_for(definition: Definition) -> str:
    """The text of a file from which lifekit and the mysql client both create this object."""
    if definition.kind is Kind.ROWS:
        return definition.rest
    mode, charset, collation, time_zone = definition.context
    lines = []
    if charset:
        lines.append(f"SET NAMES {charset};")
    if collation:
        lines.append(f"SET collation_connection = {literal(collation)};")
    if time_zone:
        lines.append(f"SET time_zone = {literal(time_zone)};")
    if mode is not None:
        lines.append(f"SET sql_mode = {literal(mode)};")
    statements = [for_client(each) for each in (definition.statement(), *definition.fills)]
    return "\n\n".join(filter(None, ["\n".join(lines), *statements])) + "\n"


def file_stem(name: str, taken: set[str]) -> str:
    """A file name that is valid on any system and is not in `taken`, to which it is added."""
    stem = re.sub(r"[^\w$-]", "_", name)[:100]
    while stem.lower() in taken or re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", stem):
        stem += "_"
    taken.add(stem.lower())
    return stem


class _Reader:
    """Collects the definitions in one file, following its SET, USE and DROP statements."""

    def __init__(self, file: FileText, path: Path, *, has_fills: bool = False) -> None:
        self.found: dict[Key, Definition] = {}
        self.line = 1
        self._text, self._path = _without_liquibase_delimiters(file.text), path
        self._recoded = file.recoded
        self._splitter = Splitter(self._text)
        self._session = SessionScript()
        self._database: str | None = None
        self._counted_to = 0
        self._has_fills = has_fills  # whatever follows a CREATE TABLE belongs to the table

    def read(self) -> list[Definition]:
        try:
            while piece := self._splitter.next_statement(at_semicolons=True):
                self.line += self._text.count("\n", self._counted_to, piece.start)
                self._counted_to = piece.start
                if kind := self._kind_created_by(piece):
                    piece = self._with_semicolon(
                        self._whole_program(piece) if kind in _PROGRAMS else piece
                    )
                (self._create if kind else self._obey)(self._statement(piece), piece)
        except (ValueError, RecursionError) as error:
            refuse_conflict_marks(self._text, self._path)
            where = f"{self._path}, line {self.line}"
            is_dump = any(kind is Kind.TABLE for kind, _ in self.found)
            remedy = _FOR_A_DUMP if is_dump else _REMEDY
            raise DeployError(f"Cannot deploy {where}: {error}. {remedy}") from None
        if not self.found:
            raise DeployError(
                f"Cannot deploy {self._path}: it holds no CREATE or GRANT. Delete the file."
            )
        return list(self.found.values())

    def _statement(self, piece: Piece) -> str:
        """A piece's text, out of any version comments that a dump wrapped it in."""
        text = self._text[piece.start : piece.end]
        if text.startswith(("/*!", "/*M!")) or (
            "/*" in text and text[:6].upper() == "CREATE" and not read_head(Cursor(text))[1]
        ):
            mode = self._splitter.sql_mode
            return unwrap(text, mode, lambda _, version: version < _NEWER_THAN_ANY_SERVER).strip()
        return text

    def _kind_created_by(self, piece: Piece) -> Kind | None:
        statement = self._statement(piece)  # most are a body's, and are not worth scanning
        return read_head(Cursor(statement))[1] if statement[:6].upper() == "CREATE" else None

    def _whole_program(self, first: Piece) -> Piece:
        """The whole stored program that begins with this piece.

        Editors save programs with no DELIMITER, so one runs to the last END before the next
        program.
        """
        splitter, whole, last = self._splitter, first, first
        for last in self._pieces_after(first):
            if _CLOSES_A_BLOCK.match(self._text, last.start, last.end):
                whole = last
        if whole is first and splitter.delimiter != ";":
            tokens = each_token(self._text[first.start : first.end], splitter.sql_mode)
            # A BEGIN with no END is sent whole, so that the server reports the error.
            whole = last if any(token[0].upper() == "BEGIN" for token in tokens) else first
        splitter.position = whole.resume
        return whole._replace(start=first.start)

    def _with_semicolon(self, piece: Piece) -> Piece:
        """The piece with the semicolon of an END;$$, which the hashes of frozen files include."""
        splitter = self._splitter
        if splitter.delimiter != piece.ended_by == ";":
            following = splitter.skip_blanks(piece.resume)
            if self._text.startswith(splitter.delimiter, following) or following == len(self._text):
                return piece._replace(end=piece.resume)
        return piece

    def _pieces_after(self, piece: Piece) -> Iterator[Piece]:
        """The following pieces, up to a delimiter, a DELIMITER line or the next stored program."""
        splitter = self._splitter
        while piece.ended_by == ";":
            start = splitter.skip_blanks(piece.resume)
            piece = splitter.piece_at(start, at_semicolons=True)
            if splitter.is_command(start) or self._kind_created_by(piece) in _PROGRAMS:
                return
            if piece.end > piece.start:
                yield piece

    def _obey(self, statement: str, piece: Piece) -> None:
        """Follow a statement that creates no object, or refuse it."""
        cursor = Cursor(statement, self._splitter.sql_mode)
        if cursor.accept(*_IGNORED) or statement.upper() == "BEGIN":
            return
        if cursor.peek() == "CREATE":
            self._create(statement, piece)
        elif cursor.peek() == "GRANT":
            self._grant(statement, piece)
        elif cursor.peek() == "SET":
            self._session.obey(statement)
            self._splitter.sql_mode = self._session.context.sql_mode
        elif cursor.accept("USE"):
            self._name_database(cursor.name()[1])
        elif cursor.peek() == "DROP" and cursor.peek(1) in KIND_WORDS:
            self._drop(cursor)
        elif cursor.peek():
            raise ValueError(f"{excerpt(statement)} is not a definition")

    def _drop(self, cursor: Cursor) -> None:
        """Forget objects that the file itself created, such as a dump's placeholder for a view."""
        cursor.take()
        kind = Kind(cursor.take().upper())
        while cursor.accept("IF EXISTS", ",") or cursor.peek():
            self.found.pop((kind, cursor.name()[1].lower()), None)

    def _create(self, statement: str, piece: Piece) -> None:
        context = self._session.context
        is_recoded = any(piece.start in stretch for stretch in self._recoded)
        if is_recoded and not (statement.isascii() or (context.charset or "utf8")[:4] == "utf8"):
            context = context._replace(charset="utf8mb4")  # statements are sent as UTF-8
        database, definition = parse_qualified(statement, context)
        if database:
            self._name_database(database)
        if definition.kind is not Kind.EVENT and context.time_zone:
            definition = replace(definition, context=context._replace(time_zone=None))
        if definition.kind is Kind.VIEW and self._database:
            rest = unqualified(definition.rest, self._database, context.sql_mode)
            definition = replace(definition, rest=rest)
        if definition.kind is Kind.TABLE and self._has_fills:
            pieces = iter(self._splitter.next_statement, None)
            definition = replace(definition, fills=tuple(map(self._statement, pieces)))
        if definition.key in self.found and not Cursor(statement).accept("CREATE OR REPLACE"):
            raise ValueError(f"the {definition} is created a second time")
        self.found[definition.key] = replace(definition, place=self._place(piece, database))

    def _grant(self, statement: str, piece: Piece) -> None:
        database, grants = read_grants(statement)
        for definition in (grant.definition for grant in grants):
            self.found[definition.key] = replace(definition, place=self._place(piece, database))

    def _place(self, piece: Piece, database: str | None) -> Place:
        end_line = self.line + self._text.count("\n", piece.start, piece.end)
        return Place(self._path, self.line, piece.start, piece.end, end_line, database)

    def _name_database(self, database: str) -> None:
        if self._database and self._database.lower() != database.lower():
            raise ValueError(f"it names a second database, {excerpt(database)}; a project has one")
        self._database = database


def _without_liquibase_delimiters(text: str) -> str:
    """The text with a semicolon for each Liquibase endDelimiter that ends a line."""
    for mark in set(_LIQUIBASE_DELIMITER.findall(text)):
        text = re.sub(rf"(?m)(?<!\*){re.escape(mark)}(?=[ \t]*+$)", ";".ljust(len(mark)), text)
    return text
