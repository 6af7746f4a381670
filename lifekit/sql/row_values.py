"""Write a column's value as a literal that restores it exactly, and compare two literals."""

import json
import re
import struct
from collections.abc import Hashable
from contextlib import suppress
from decimal import Decimal
from enum import Enum, auto
from typing import NamedTuple

from lifekit.sql.lexer import quote, value_of

NULL = "NULL"
_ESCAPES = {"\\": "\\\\", "'": "''", "\0": "\\0", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_ESCAPING = str.maketrans(_ESCAPES | {"\x1a": "\\Z", "\b": "\\b"})
_MOMENT = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?)?")
_DURATION = re.compile(r"(-?)(\d+):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?")
_LARGEST_FLOAT = struct.unpack("<f", b"\xff\xff\x7f\x7f")[0]


class Spelling(Enum):
    NUMBER = auto()
    FLOAT = auto()
    DOUBLE = auto()
    TEXT = auto()
    JSON = auto()  # which MySQL lays out in its own way; on MariaDB it is text
    MOMENT = auto()
    DURATION = auto()
    BYTES = auto()
    UNKNOWN = auto()  # no server has been asked


_BY_TYPE = {
    **dict.fromkeys(("tinyint", "smallint", "mediumint", "int", "bigint"), Spelling.NUMBER),
    **dict.fromkeys(("decimal", "year", "bit"), Spelling.NUMBER),
    **dict.fromkeys(("date", "datetime", "timestamp"), Spelling.MOMENT),
    **dict.fromkeys(("uuid", "inet4", "inet6"), Spelling.TEXT),
    **{"float": Spelling.FLOAT, "double": Spelling.DOUBLE},
    **{"json": Spelling.JSON, "time": Spelling.DURATION},
}


class Column(NamedTuple):
    name: str
    spelling: Spelling = Spelling.UNKNOWN
    data_type: str = ""
    default: str | None = None  # as information_schema has it
    charset: str | None = None

    @classmethod
    def of(cls, name: str, data_type: str, charset: str | None, default: str | None) -> "Column":
        spelling = _BY_TYPE.get(data_type, Spelling.TEXT if charset else Spelling.BYTES)
        return cls(name, spelling, data_type, default, charset)

    @property
    def in_hex(self) -> str:
        """An expression whose result `literal` takes. It has ! for a value too long to send."""
        name = quote(self.name)
        value = {
            Spelling.NUMBER: f"CONCAT({name} + 0)",
            Spelling.FLOAT: f"CONCAT({name} + 0e0)",  # alone, it would show only six digits
            Spelling.DOUBLE: f"CONCAT({name} + 0e0)",
            Spelling.BYTES: f"CAST({name} AS BINARY)",
        }.get(self.spelling, f"CONVERT({name} USING utf8mb4)")
        digits, stored = f"HEX({value})", f"CAST({name} AS BINARY)"
        if self.charset and not self.charset.startswith("utf"):  # cp932 has two codes for some
            back = f"CAST(CONVERT({value} USING {quote(self.charset)}) AS BINARY)"
            digits = f"IF({back} = {stored}, {digits}, CONCAT('x', HEX({stored})))"
        return f"IF({stored} IS NULL, '-', IFNULL({digits}, '!'))"

    def literal(self, in_hex: str) -> str:
        if in_hex == "-":
            return NULL
        if self.spelling is Spelling.BYTES or in_hex[:1] == "x":
            return f"X'{in_hex.removeprefix('x')}'"
        if (text := bytes.fromhex(in_hex).decode()) == "-0" and self.spelling is not Spelling.TEXT:
            return "-0e0"
        if self.spelling is Spelling.FLOAT:
            return _shortest(float(text))
        if self.spelling in (Spelling.NUMBER, Spelling.DOUBLE):
            return text
        return f"'{text.translate(_ESCAPING)}'"

    def is_same(self, one: str, other: str) -> bool:
        return one == other or self.meaning(one) == self.meaning(other)

    def is_unset(self, literal: str) -> bool:
        """Whether nobody need have written this value: it is NULL or the column's default."""
        default = self.default or ""
        quoted = default if default[:1] == "'" else f"'{default.translate(_ESCAPING)}'"
        return literal in (NULL, default) or self.is_same(literal, quoted)

    def meaning(self, literal: str) -> Hashable:
        """What a literal stands for in this column. Two spellings of one value give the same."""
        value = _value(literal)
        with suppress(ArithmeticError, ValueError):  # the server will refuse it, or store another
            return None if value is None else self._converted(value)
        return value

    def _converted(self, value: Decimal | str | bytes) -> Hashable:
        spelling = self.spelling
        if spelling is Spelling.UNKNOWN:
            return value
        if spelling is Spelling.BYTES:
            return value if isinstance(value, bytes) else str(value).encode()
        if spelling is Spelling.NUMBER:
            return Decimal(int.from_bytes(value) if isinstance(value, bytes) else value)
        text = value.decode() if isinstance(value, bytes) else str(value)
        if spelling in (Spelling.FLOAT, Spelling.DOUBLE):
            return _single(float(text)) if spelling is Spelling.FLOAT else float(text)
        if spelling is Spelling.JSON:
            exact = json.loads(text, parse_float=lambda each: [f"{Decimal(each).normalize()}", 0.0])
            return json.dumps(exact, sort_keys=True)
        pattern = {Spelling.MOMENT: _MOMENT, Spelling.DURATION: _DURATION}.get(spelling)
        if found := pattern and pattern.fullmatch(text):
            *parts, fraction = found.groups("")
            return *(each.lstrip("0") for each in parts), fraction.rstrip("0")
        return text


def _value(literal: str) -> Decimal | str | bytes | None:
    first = literal[0].lower()
    if first in "'\"":
        return value_of(literal)
    if literal[:2].lower() in ("0x", "x'"):
        digits = literal[2:].rstrip("'")
        return bytes.fromhex(digits.zfill(len(digits) + len(digits) % 2))
    if first == "b":
        bits = literal[2:-1]
        return int(bits or "0", 2).to_bytes((len(bits) + 7) // 8)
    if literal[-1] in "'\"":  # after an introducer, such as _binary
        return value_of(literal[literal.index(literal[-1]) :])
    return None if first == "n" else Decimal({"t": "1", "f": "0"}.get(first, literal))


def _single(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def _shortest(number: float) -> str:
    """The fewest digits that a FLOAT column stores as this number."""
    for digits in range(6, 10):
        text = f"{number:.{digits}g}"
        if abs(float(text)) <= _LARGEST_FLOAT and _single(float(text)) == number:
            return text
    return repr(number)
