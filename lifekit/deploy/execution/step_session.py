"""What a file of steps has made of its connection, and how to make that again after a cut."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field

from lifekit.connection import Session, quote
from lifekit.deploy.database.sender import send_and_drain
from lifekit.deploy.sql.anatomy import Cursor
from lifekit.deploy.sql.lexer import each_token
from lifekit.deploy.sql.statement import Statement
from lifekit.diagnosis import REFUSALS
from lifekit.errors import DeployError

_NAMES = ("character_set_client", "collation_connection", "character_set_results")
_COUNTERS = re.compile(rb"(?i)\b(?:ROW_COUNT|FOUND_ROWS)\s*\(\s*\)")
_VARIABLE = re.compile(r"(?<![@\w'`\"])@[\w$.]+")
# A value as the server writes it out for us: NULL, a number, or bytes in a character set.
_VALUE = re.compile(r"NULL|ON|OFF|[-+.\de]+|_\w+ X'[\dA-F]*' COLLATE `\w+`")
_SAVED_NAME = re.compile(r"@[\w$.]+|@`[^`]+`|@@SESSION\.\w+|LAST_INSERT_ID\(\)")


@dataclass
class Saved:
    values: dict[str, str] = field(default_factory=dict)  # of variables and settings, as SQL
    prepared: dict[str, str] = field(default_factory=dict)
    replayed: list[int] = field(default_factory=list)  # statements that are simply run again
    lock: int | None = None  # the LOCK TABLES that holds
    temporary: list[str] = field(default_factory=list)
    counters: dict[str, int] = field(default_factory=dict)  # ROW_COUNT and FOUND_ROWS


class StepSession:
    def __init__(self, session: Session, stored: bytes | None, keeps_insert_id: bool) -> None:
        self._session = session
        self.saved = Saved(**json.loads(stored)) if stored else Saved()
        self._names = dict.fromkeys([*self.saved.values, *["LAST_INSERT_ID()"] * keeps_insert_id])
        self._is_stale, self._keeps_insert_id = False, keeps_insert_id

    def restore(self) -> None:
        """But for locks and temporary tables."""
        for name, value in self.saved.values.items():
            if not (_SAVED_NAME.fullmatch(name) and _VALUE.fullmatch(value)):
                raise DeployError("The saved session of this step is damaged. Add --resume forget.")
            is_id = name == "LAST_INSERT_ID()"
            self.send(f"DO LAST_INSERT_ID({value})" if is_id else f"SET {name} = {value}")
        for name, text in self.saved.prepared.items():
            with suppress(*REFUSALS):  # what it names may be gone, and then nothing runs it
                self.send(f"SET @lk_text = _utf8mb4 X'{text.encode().hex()}'")
                self.send(f"PREPARE {quote(name)} FROM @lk_text")

    def send(self, statement: str | bytes) -> None:
        send_and_drain(self._session, statement)

    def meant_by(self, statement: Statement) -> Statement:
        """What an EXECUTE runs, as far as that is known."""
        if statement.verb != "EXECUTE":
            return statement
        cursor = Cursor(statement.text)
        cursor.take()
        text = self.saved.prepared.get(cursor.name()[1].lower())
        return statement if text is None else Statement(text.encode(), statement.line)

    def with_counters(self, statement: Statement) -> bytes:
        """lifekit's own statements stand between it and the one whose count it asks for."""
        if not (self.saved.counters and asks_for_counters(statement)):
            return statement.data
        text = statement.data.decode("ascii", "surrogateescape")
        starts = {token.start() for token in each_token(text)}

        def counted(call: re.Match[bytes]) -> bytes:
            name = call[0].partition(b"(")[0].strip().decode().upper()
            return b"(%d)" % self.saved.counters[name] if call.start() in starts else call[0]

        return _COUNTERS.sub(counted, statement.data)

    def follow(self, number: int, statement: Statement, following: Statement | None) -> None:
        """Straight after the statement has run."""
        saved, cursor = self.saved, Cursor(statement.text)
        saved.counters = {}
        if following and asks_for_counters(following):
            counts = self._session.probe("SELECT ROW_COUNT(), FOUND_ROWS() LIMIT 1")[0]
            saved.counters = dict(zip(("ROW_COUNT", "FOUND_ROWS"), map(int, counts), strict=True))
        if cursor.accept("PREPARE"):
            name, _ = cursor.name()[1].lower(), cursor.accept("FROM")
            saved.prepared[name] = self._text_of(cursor.remainder())
        elif cursor.accept("DEALLOCATE PREPARE", "DROP PREPARE"):
            saved.prepared.pop(cursor.name()[1].lower(), None)
        elif cursor.accept("SET SESSION TRANSACTION", "SET ROLE"):
            saved.replayed.append(number)
        elif statement.verb == "SET":
            self._names |= dict.fromkeys(_settings_in(cursor))
        self.watch(statement.text if statement.verb != "INSERT" or b":=" in statement.data else "")
        self._is_stale |= self._keeps_insert_id or statement.verb not in (
            "INSERT",
            "ALTER",
            "CREATE",
        )

    def watch(self, text: str) -> None:
        """Keep the user variables that a text names."""
        if "@" in text:
            code = "".join(
                "''" if t[0][0] in "'\"" else t[0] + " " * (t[0] not in "@.")
                for t in each_token(text)
            )
            found = [
                *_VARIABLE.findall(code.replace(" .", ".")),
                *re.findall(r"(?<!@)@`[^`]+`", code),
            ]
            self._names |= dict.fromkeys(name.lower() for name in found)
            self._is_stale = True

    def stored(self) -> bytes:
        if self._is_stale and self._names:
            listed = ", ".join(map(_as_sql, self._names))
            row = self._session.probe(f"SELECT {listed} LIMIT 1")[0]
            self.saved.values = dict(zip(self._names, map(_as_text, row), strict=True))
        self._is_stale = False
        return json.dumps(vars(self.saved)).encode()

    def _text_of(self, expression: str) -> str:
        query = f"SELECT HEX(CONVERT({expression}\n USING utf8mb4)) LIMIT 1"
        return bytes.fromhex(_as_text(self._session.probe(query)[0][0])).decode()


def asks_for_counters(statement: Statement) -> bool:
    """A body that is being created keeps its calls."""
    is_definition = statement.verb in ("CREATE", "ALTER", "BEGIN") and not statement.temporary_table
    return not is_definition and bool(_COUNTERS.search(statement.data))


def _settings_in(cursor: Cursor) -> list[str]:
    names: list[str] = []
    while cursor.accept("SET", ","):
        if cursor.accept("NAMES", "CHARACTER SET", "CHARSET"):
            names += _NAMES
        elif cursor.accept("@ @") or cursor.peek() != "@":
            scope = cursor.accept("SESSION", "LOCAL", "GLOBAL", "PERSIST", "PERSIST_ONLY")
            cursor.accept(".")
            name = cursor.name()[1].lower()
            is_ours = scope in ("", "SESSION", "LOCAL") and cursor.peek() in ("=", ":")
            names += [name] * (is_ours and name != "gtid_purged")
        cursor.skip_to([","])
    return [f"@@SESSION.{name}" for name in names]


def _as_sql(name: str) -> str:
    """Only a number's HEX differs from that of its digits."""
    digits = f"CAST({name} AS BINARY)"
    text = (
        f"CONCAT('_', CHARSET({name}), ' X''', HEX({name}), ''' COLLATE `', COLLATION({name}), '`')"
    )
    return f"IFNULL(IF(HEX({name}) = HEX({digits}), CAST({text} AS BINARY), {digits}), 'NULL')"


def _as_text(value: str | bytes | bytearray) -> str:
    return value if isinstance(value, str) else value.decode()
