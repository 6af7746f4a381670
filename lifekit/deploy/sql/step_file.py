"""A file of statements that change tables and rows, split as the mysql client splits it."""

import hashlib
import re
from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path

from lifekit.deploy.sql.file_text import decoded, read_bytes
from lifekit.deploy.sql.lexer import Splitter
from lifekit.deploy.sql.schemas import mapped
from lifekit.deploy.sql.statement import Effect, Statement
from lifekit.encoding import encoding_of_own
from lifekit.errors import DeployError

_SETS_MODE = re.compile(r"(?is)(?:/\*!\d*+\s*+)?SET\b.{0,200}?\bsql_mode\s*+=\s*+('[^']*+'|\S*+)")
_SPEAKS_FOR_ITS_BYTES = re.compile(rb"(?i)\b(?:SET\s++NAMES|character_set_client|_binary)\b")


def to_freeze(path: Path) -> bytes:
    """UTF-8, unless the file tells the server what its bytes are."""
    data = read_bytes(path)
    is_utf8 = encoding_of_own(data) == "utf-8"
    is_plain = not data.startswith(b"\xef\xbb\xbf") and data.count(b"\r") <= 2 * data.count(b"\n")
    if is_plain and (is_utf8 or _SPEAKS_FOR_ITS_BYTES.search(data)):
        return data
    return decoded(data, path).text.encode()


def digest_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class StepFile:
    """It keeps the text once, byte for byte, and cuts out each statement when it is asked for."""

    def __init__(
        self, path: Path, data: bytes | None = None, schemas: Mapping[str, str] | None = None
    ) -> None:
        self.path, self._schemas = path, schemas
        data = (read_bytes(path) if data is None else data).removeprefix(b"\xef\xbb\xbf")
        self.text = text = data.replace(b"\r\n", b"\n").decode("ascii", "surrogateescape")
        del data
        self._places = array("q")  # start, end and line of each
        splitter, line, counted = Splitter(text), 1, 0
        while piece := splitter.next_statement():
            line, counted = line + text.count("\n", counted, piece.start), piece.start
            # The URL alone chooses the database.
            if text[piece.start : piece.start + 4].upper() not in ("USE ", "USE`", "USE\t"):
                self._places.extend((piece.start, piece.end, line))
            if mode := _SETS_MODE.match(text, piece.start, piece.end):
                splitter.sql_mode = mode[1]

    def __len__(self) -> int:
        return len(self._places) // 3

    def __getitem__(self, number: int) -> Statement:
        start, end, line = self._places[3 * number : 3 * number + 3]
        data = self.text[start:end].encode("ascii", "surrogateescape")
        if self._schemas:
            text = mapped(data.decode(errors="surrogateescape"), self._schemas)
            data = text.encode(errors="surrogateescape")
        return Statement(data, line)

    def __iter__(self) -> Iterator[Statement]:
        return self.statements()

    def statements(self, start: int = 0, end: int | None = None) -> Iterator[Statement]:
        return map(
            self.__getitem__, range(start, len(self) if end is None else min(end, len(self)))
        )

    def digest(self, count: int | None = None) -> "hashlib._Hash":
        """Of the first statements. Comments between them do not count."""
        digest = hashlib.sha256()
        for statement in self.statements(0, count):
            digest.update(statement.data + b"\0")
        return digest

    def mentions(self, name: str, start: int) -> bool:
        """Whether a statement from that one on has the word."""
        word = re.escape(name.encode().decode("ascii", "surrogateescape"))
        found = re.compile(rf"(?i)(?<![\w$]){word}(?![\w$])")
        return start < len(self) and bool(found.search(self.text, self._places[3 * start]))

    def check(self) -> None:
        """Refuse what would fail halfway, or be lost without a word."""
        opened = None
        if not len(self):
            raise DeployError(f"{self.path} holds no statement. Leave that file out.")
        for statement in self:
            if statement.verb in ("SOURCE", "SYSTEM", "\\"):
                raise DeployError(
                    f"{self.path}, line {statement.line}: {statement} is a command of the mysql "
                    "client. Give each file as a step of its own."
                )
            is_call = statement.verb in ("CALL", "EXECUTE")
            if statement.effect not in (Effect.ROWS, Effect.SESSION) and not is_call:
                opened = statement if statement.effect is Effect.BEGIN else None
        if opened:
            raise DeployError(
                f"{self.path}, line {opened.line}: this transaction never ends, so its work would "
                "be lost. Add COMMIT."
            )
