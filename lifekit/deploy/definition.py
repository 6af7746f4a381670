"""One table, view or procedure, as its SQL file defines it."""

import hashlib
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TypeAlias

from lifekit.connection import quote
from lifekit.deploy.sqltext import scan, split_script, unquote, words
from lifekit.errors import DeployError


class Kind(StrEnum):
    TABLE = "TABLE"
    VIEW = "VIEW"
    PROCEDURE = "PROCEDURE"


Key: TypeAlias = tuple[Kind, str]

_UNSUPPORTED = {"FUNCTION", "TRIGGER", "EVENT"}
_CHARACTERISTICS = [
    ["language", "sql"],
    ["deterministic"],
    ["not", "deterministic"],
    ["contains", "sql"],
    ["no", "sql"],
    ["reads", "sql", "data"],
    ["modifies", "sql", "data"],
    ["sql", "security", "definer"],
    ["sql", "security", "invoker"],
]


@dataclass(frozen=True)
class Definition:
    """A CREATE statement, cut round the object's name so that it can run under another."""

    kind: Kind
    name: str
    options: str  # between CREATE and the kind, such as DEFINER = ...
    rest: str  # after the name
    fills: tuple[str, ...] = ()  # repeatable statements that put a table's fixed rows in

    def __str__(self) -> str:
        return f"{self.kind.lower()} {self.name}"

    @property
    def key(self) -> Key:
        return self.kind, self.name.lower()

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.statement().encode()).hexdigest()

    @property
    def security(self) -> str:
        header = self.options if self.kind is Kind.VIEW else self._procedure_parts()[1]
        return "INVOKER" if "invoker" in words(header) else "DEFINER"

    @property
    def code(self) -> str:
        """A procedure's parameters and body, without the characteristics that servers reorder."""
        parameters, _, body = self._procedure_parts()
        return f"{parameters}\n{body}"

    def has_code_of(self, other: "Definition", *, hints_count: bool = True) -> bool:
        """Clients may strip comments on the way, so only the tokens count."""
        ours, theirs = (
            [word for word in words(code) if hints_count or not word.startswith("/*+")]
            for code in (self.code, other.code)
        )
        return ours == theirs

    def statement(self, name: str | None = None) -> str:
        verb = "CREATE OR REPLACE" if self.kind is Kind.VIEW else "CREATE"
        head = filter(None, [verb, self.options, self.kind, quote(name or self.name)])
        return " ".join(head) + self.rest

    def _procedure_parts(self) -> tuple[str, str, str]:
        """Parameters, characteristics and body."""
        tokens = scan(self.rest)
        spelled = [token[0].lower() for token in tokens]
        depth = at = 0
        while at < len(tokens) and (depth or not at):
            depth += {"(": 1, ")": -1}.get(spelled[at], 0)
            at += 1
        parameters_end = tokens[at - 1].end() if tokens else 0
        while True:
            if spelled[at : at + 1] == ["comment"] and spelled[at + 1 : at + 2] != [":"]:
                at += 2
            elif known := [c for c in _CHARACTERISTICS if spelled[at : at + len(c)] == c]:
                at += len(known[0])
            else:
                break
        body_start = tokens[at].start() if at < len(tokens) else len(self.rest)
        rest = self.rest
        return rest[:parameters_end].strip(), rest[parameters_end:body_start], rest[body_start:]


def read_text(path: Path) -> str:
    """A file's text as the mysql client would send it: no byte order mark, no CRLF."""
    try:
        data = path.read_bytes()
        encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        return data.decode(encoding).replace("\r\n", "\n")
    except OSError as error:
        raise DeployError(f"Cannot read {path}: {error.strerror}. Restore the file.") from None
    except UnicodeError:
        raise DeployError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_definition(path: Path) -> Definition:
    """Read a file that creates one object. A DROP of it may stand first, and is ignored."""
    script = read_text(path)
    statements = list(split_script(script))
    while statements and words(statements[0])[0] == "drop":
        del statements[0]
    try:
        if not statements:
            raise ValueError("it holds no CREATE statement")
        first, *others = statements
        definition = parse(first, tuple(others))
        if others and definition.kind is Kind.PROCEDURE and _lacks_delimiter(script, others):
            whole = script[script.index(first) :]
            last = [token for token in scan(whole) if token[0] != ";"][-1]
            return parse(whole[: last.end()])
        if others and definition.kind is not Kind.TABLE:
            raise ValueError("it holds more than one statement")
    except ValueError as error:
        raise DeployError(
            f"Cannot deploy {path}: {error}. Keep one CREATE PROCEDURE or CREATE VIEW in each file."
        ) from None
    return definition


def parse(statement: str, fills: tuple[str, ...] = ()) -> Definition:
    """Cut up a CREATE statement, from a file or from SHOW CREATE."""
    tokens = scan(statement)
    spelled = [token[0].upper() for token in tokens]
    kinds = (at for at, word in enumerate(spelled) if word in {*Kind, *_UNSUPPORTED})
    kind_at = next(kinds, None)
    if spelled[0] != "CREATE" or kind_at is None:
        raise ValueError(f"it starts with {tokens[0][0]}, and creates no procedure or view")
    if spelled[kind_at] in _UNSUPPORTED:
        raise ValueError(f"creating a {spelled[kind_at].lower()} is not supported")
    options_at = 3 if spelled[1:3] == ["OR", "REPLACE"] else 1
    name_at = kind_at + (4 if spelled[kind_at + 1 : kind_at + 4] == ["IF", "NOT", "EXISTS"] else 1)
    if name_at + 1 >= len(tokens):
        raise ValueError("the statement is cut short")
    if spelled[name_at + 1] == ".":
        raise ValueError("the name includes a database, which the URL alone must choose")
    return Definition(
        kind=Kind(spelled[kind_at]),
        name=unquote(tokens[name_at][0]),
        options=statement[tokens[options_at].start() : tokens[kind_at].start()].strip(),
        rest=statement[tokens[name_at].end() :],
        fills=fills,
    )


def _lacks_delimiter(script: str, pieces: list[str]) -> bool:
    """Editors save a lone procedure with no DELIMITER, so its own semicolons split it."""
    if re.search(r"(?im)^\s*delimiter\s", script) or words(pieces[-1])[0] != "end":
        return False
    return not any(words(piece)[0] == "create" and "procedure" in words(piece) for piece in pieces)
