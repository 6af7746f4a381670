"""Split a step into the statements that the mysql client would send for it."""

import hashlib
import re
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from lifekit.sql import blocks
from lifekit.sql.adapting import adapted
from lifekit.sql.anatomy import Cursor
from lifekit.sql.definition import Kind, SessionSettings, parse_qualified
from lifekit.sql.file_text import read_bytes
from lifekit.sql.lexer import (
    Piece,
    Splitter,
    comments_in,
    has_escapes,
    scan,
    with_strings_as,
)
from lifekit.sql.schemas import has_dynamic_sql, mapped
from lifekit.sql.server import Server
from lifekit.sql.statement import NO_CONSENT, SECRET_WORD, Consent, Statement

ALLOW_LOSS, RAN_AS = "allow loss", "ran as"
SHORT_HASH = 12
NO_ESCAPES = "NO_BACKSLASH_ESCAPES"
DIRECTIVE = re.compile(r"(?i)(?:--|#)[ \t]*+lifekit:[ \t]*+(.*)")
# As goose, sql-migrate and dbmate mark the halves of a migration.
_HALF = re.compile(r"(?i)--[ \t]*+(?:\+goose[ \t]++|\+migrate[ \t]++|migrate:)(up|down)\b")
_ROWS = re.compile(r"(?i)(?:INSERT|REPLACE|UPDATE|DELETE)\s")
_USE = re.compile(r"(?i)USE[\s`]")
_SETS_MODE = re.compile(r"(?is)\bsql_mode\s*+:?=\s*+(.*)")


def digest_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@dataclass(frozen=True)
class Reading:
    """What a step's statements depend on, besides the file's bytes."""

    schemas: Mapping[str, str] = field(default_factory=dict)
    is_undo: bool = False  # of a file with two halves, take the one that goes down
    server: Server | None = None
    disables_events: bool = False
    # By statement number: whether a backslash escapes from there on, as the server reported.
    escapes: Mapping[int, bool] = field(default_factory=dict)


class StepFile:
    """A step's statements. Each is cut from the text on demand, since a dump can be large."""

    def __init__(self, path: Path, reading: Reading | None = None, text: str | None = None) -> None:
        self.path, self.reading = path, reading or Reading()
        self.text = as_text(read_bytes(path)) if text is None else text
        self.databases_used: list[tuple[int, str]] = []  # the line and name of each USE
        self.bad_directives: list[int] = []  # their lines
        self.ran_as: dict[str, int] = {}  # by an earlier text's hash: the statement to resume at
        self.has_down_half = False
        self._is_near_secrets = False
        self._is_dynamic = bool(self.reading.schemas) and has_dynamic_sql(self.text)
        self._split(down=self.reading.is_undo)
        if self.reading.is_undo and not self.has_down_half:
            self._split(down=False)

    def __len__(self) -> int:
        return len(self._places) // 5

    def __getitem__(self, number: int) -> Statement:
        start, end, line, escapes, allows = self._places[5 * number : 5 * number + 5]
        data, mode = _as_bytes(self.text[start:end]), None if escapes else NO_ESCAPES
        reading = self.reading
        return adapted(
            Statement(data, line, mode, Consent(allows), self._is_near_secrets, reading.server),
            reading.schemas,
            disables_events=reading.disables_events,
            is_dynamic=self._is_dynamic,
        )

    def __iter__(self) -> Iterator[Statement]:
        return self.statements()

    def statements(self, start: int = 0, end: int | None = None) -> Iterator[Statement]:
        return map(self.__getitem__, range(len(self))[start:end])

    def with_escapes(self, escapes: Mapping[int, bool]) -> "StepFile":
        """The file split again, with the server's further reports on backslash escapes."""
        if not escapes:
            return self
        reading = replace(self.reading, escapes={**self.reading.escapes, **escapes})
        return StepFile(self.path, reading, self.text)

    def digest(self, count: int | None = None) -> "hashlib._Hash":
        """The hash of the first `count` statements. Comments between them do not count."""
        digest = hashlib.sha256()
        for statement in self.statements(0, count):
            digest.update(statement.data + b"\0")
        return digest

    def place_after(self, count: int, digest: str | None) -> int | None:
        """The number of the statement to resume at, given a database's recorded count and hash.

        None if the statements that it ran have been edited since.
        """
        if not count or self.digest(count).hexdigest() == digest:
            return min(count, len(self))
        found = self.ran_as.get((digest or "")[:SHORT_HASH])
        return self._place_after_whole_chunks(count, digest) if found is None else found

    def _place_after_whole_chunks(self, count: int, digest: str | None) -> int | None:
        """The same for older records, which count all between two delimiters as one statement."""
        splitter, theirs, end = Splitter(self.text), hashlib.sha256(), 0
        chunks = (p for p in iter(splitter.next_statement, None) if not self._is_use(p))
        for start, end, *_ in islice(chunks, count):
            text = _as_bytes(self.text[start:end]).decode(errors="surrogateescape")
            theirs.update(mapped(text, self.reading.schemas).encode(errors="surrogateescape"))
            theirs.update(b"\0")
        if theirs.hexdigest() != digest:
            return None
        return sum(start < end for start in self._places[::5])

    def _split(self, *, down: bool) -> None:
        self._places = array("q")  # start, end, line, escapes and consent of each statement
        text, splitter, line, counted, is_down = self.text, Splitter(self.text), 1, 0, False
        is_guessing = False
        while True:
            if (told := self.reading.escapes.get(len(self))) is not None:
                splitter.sql_mode = None if told else NO_ESCAPES
            elif is_guessing:
                _choose_escapes(splitter)
            gap, piece = splitter.position, splitter.next_statement(at_semicolons=True)
            allows = NO_CONSENT
            for comment in comments_in(text, gap, piece.start if piece else len(text)):
                if half := _HALF.match(comment[0]):
                    is_down = half[1].lower() == "down"
                    self.has_down_half |= is_down
                allows |= self._obey(comment)
            if not piece:
                return
            line, counted = line + text.count("\n", counted, piece.start), piece.start
            escapes = has_escapes(splitter.sql_mode)
            if not _ROWS.match(text, piece.start):
                piece = _whole_program(splitter, piece)
                is_guessing |= _guess_escapes(splitter, text[piece.start : piece.end])
            self._is_near_secrets |= bool(
                SECRET_WORD.search(text, piece.start, min(piece.end, piece.start + 10_000))
            )
            if is_down == down and self._is_use(piece):
                name = _as_bytes(text[piece.start + 3 : piece.end]).decode(errors="replace")
                self.databases_used.append((line, Cursor(name).name()[1]))
            elif is_down == down:
                self._places.extend((piece.start, piece.end, line, escapes, allows.value))

    def _obey(self, comment: re.Match[str]) -> Consent:
        """Note a `-- lifekit:` comment, and return what it allows."""
        if not (directive := DIRECTIVE.match(comment[0])):
            return NO_CONSENT
        words, start = " ".join(directive[1].lower().split()), comment.start()
        is_alone = not self.text[self.text.rfind("\n", 0, start) + 1 : start].strip()
        if is_alone and (consent := Consent.given_by(words)):
            return consent
        if is_alone and (earlier := re.match(rf"{RAN_AS} ([0-9a-f]{{{SHORT_HASH}}})\b", words)):
            self.ran_as[earlier[1]] = len(self)
        else:
            self.bad_directives.append(1 + self.text.count("\n", 0, start))
        return NO_CONSENT

    def _is_use(self, piece: Piece) -> bool:
        return bool(_USE.match(self.text, piece.start, piece.end))


def as_text(data: bytes) -> str:
    """A step's bytes as text, one character each. CRLF becomes LF, as in the mysql client."""
    data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return data.decode("ascii", "surrogateescape")


def _as_bytes(text: str) -> bytes:
    return text.encode("ascii", "surrogateescape")


def _guess_escapes(splitter: Splitter, statement: str) -> bool:
    """Guess whether a SET turns backslash escapes on or off, and tell the splitter.

    Returns whether it sets the mode from an expression, which makes the guess unsure. A run asks
    the server instead, and splits the file again if the guess was wrong.
    """
    is_set = re.match(r"(?i)(?:/\*M?!\d*+\s*+)?SET\b", statement)
    if not (found := is_set and _SETS_MODE.search(statement)):
        return False
    value = found[1].upper()
    if NO_ESCAPES in re.sub(r"['\",\s]", "", value):
        splitter.sql_mode = None if re.search("REPLACE|LIST_DROP", value) else NO_ESCAPES
    elif not re.search(r"@@[\w.]*SQL_MODE", value):
        splitter.sql_mode = None
    return not value.startswith(("'", '"', "DEFAULT", "@OLD_SQL_MODE", "@SAVED_SQL_MODE"))


def _choose_escapes(splitter: Splitter) -> None:
    """Switch backslash escapes on or off if the next statement makes sense only that way."""
    start, guess = splitter.skip_blanks(splitter.position), splitter.sql_mode
    for mode in (guess, None if guess else NO_ESCAPES, guess):
        splitter.sql_mode = mode
        text = splitter.script[start : splitter.piece_at(start, at_semicolons=True).end]
        if "\\" not in text:
            return
        bare = with_strings_as("", f"{text}\n;", mode, marks="'\"`")
        if bare.endswith(";") and not re.search(r"\\(?!N)", bare):
            return


def _whole_program(splitter: Splitter, first: Piece) -> Piece:
    """The statement that begins with this piece, with its whole body, whatever the delimiter is."""
    pieces, mode = [first], splitter.sql_mode
    while first.ended_by == ";":
        text = splitter.script[first.start : pieces[-1].end]
        if (count := _semicolons_within(text, mode)) is not None:
            pieces = pieces[: count + 1]
            break
        if not (more := list(islice(_pieces_after(splitter, pieces[-1]), len(pieces)))):
            # The body is not understood, so split as the client does and let the server judge.
            pieces = pieces[:1] if splitter.delimiter == ";" else pieces
            break
        pieces += more  # doubling, so that a long body is read in linear time
    splitter.position = pieces[-1].resume
    return first._replace(end=max(piece.end for piece in pieces if piece.end > piece.start))


def _pieces_after(splitter: Splitter, piece: Piece) -> Iterator[Piece]:
    while piece.ended_by == ";":
        yield (piece := splitter.piece_at(splitter.skip_blanks(piece.resume), at_semicolons=True))


def _semicolons_within(text: str, sql_mode: str | None) -> int | None:
    """How many semicolons lie within the text's first statement.

    None if that statement goes on past the text, or is not understood.
    """
    statement = Statement(_as_bytes(text), sql_mode=sql_mode)
    cursor, body = statement.cursor(), statement.text
    if statement.verb == "DECLARE" or "PACKAGE" in map(cursor.peek, range(1, 4)):
        return None  # MariaDB's Oracle mode
    kinds = {each.kind for each in statement.objects if statement.verb in ("CREATE", "ALTER")}
    if kinds == {Kind.EVENT}:
        cursor.skip_to(["DO"])
        cursor.take()
        body = cursor.remainder()
    elif statement.verb == "CREATE" and kinds - {Kind.TABLE, Kind.VIEW}:
        with suppress(ValueError):
            program = parse_qualified(body, SessionSettings(sql_mode))[1]
            body = program.trigger.body if Kind.TRIGGER in kinds else program.routine.body
    elif not statement.is_compound:
        return 0
    if not (tokens := scan(body, sql_mode)):
        return 0
    if tokens[0][0].upper() in ("AS", "IS", "DECLARE") and "JAVASCRIPT" not in text.upper():
        return None  # Oracle mode again
    try:
        length = blocks.length_of_first(tokens)
    except (ValueError, RecursionError):
        return None
    is_in_a_comment = ";" not in (token[0] for token in scan(text, sql_mode))
    return 0 if is_in_a_comment else sum(token[0] == ";" for token in tokens[:length])
