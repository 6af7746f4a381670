"""What a data type can hold, and what is lost when a value moves from one type to another."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from lifekit.sql.lexer import words as words_of

_INTEGER_BYTES = {"tinyint": 1, "bool": 1, "boolean": 1, "smallint": 2, "mediumint": 3}
_INTEGER_BYTES |= {"int": 4, "integer": 4, "bigint": 8}
_DECIMALS = ("decimal", "numeric", "dec", "fixed")
_FLOAT_DIGITS = {"float": 7, "double": 15, "real": 15}
_SHORT_TEXTS = ("char", "character", "varchar", "nchar", "nvarchar", "national")
_LENGTHS = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": 2**32 - 1}
_UNICODE = {"utf8mb3": 1, "ucs2": 1, "utf8mb4": 2, "utf16": 2, "utf16le": 2, "utf32": 2}


class Family(Enum):
    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    TEXT = auto()
    BYTES = auto()
    TIME = auto()


class DataType(NamedTuple):
    family: Family
    shown: str
    size: int = 0  # digits before the point, or characters; 0 if that is unknown
    scale: int = 0  # digits after the point
    charset: str = ""
    is_unsigned: bool = False
    bytes: int = 0  # of an integer
    value: Decimal | None = None  # of a literal that is a number, in quotes or not
    text: str | None = None  # of any literal

    @property
    def is_number(self) -> bool:
        return self.family in (Family.INTEGER, Family.DECIMAL, Family.FLOAT)


def data_type(text: str, default_charset: str = "") -> DataType | None:
    """The type that a declaration names, or None for one that is not judged, such as JSON."""
    name, *rest = words_of(text) or [""]
    numbers = [int(word) for word in rest if word.isdecimal()]
    length, scale = [*numbers, 0, 0][:2]
    shown = re.split(r"(?i)\s+(?:CHARSET|CHARACTER\s+SET|COLLATE)\b", " ".join(text.split()))[0]
    shown, is_unsigned = shown.upper(), "unsigned" in rest or "zerofill" in rest
    if size := _INTEGER_BYTES.get(name):
        digits = len(str(2 ** (8 * size - 1 + is_unsigned)))
        return DataType(Family.INTEGER, shown, digits, is_unsigned=is_unsigned, bytes=size)
    if name in _DECIMALS:
        return DataType(Family.DECIMAL, shown, (length or 10) - scale, scale, "", is_unsigned)
    if name in _FLOAT_DIGITS:
        is_double = len(numbers) == 1 and length > 24  # as in FLOAT(53)
        return DataType(Family.FLOAT, shown, _FLOAT_DIGITS["double" if is_double else name])
    if name in ("datetime", "timestamp", "time"):
        return DataType(Family.TIME, shown, scale=length)
    if name in ("binary", "varbinary") or name.removesuffix("blob") in _LENGTHS.keys() - {name}:
        return DataType(Family.BYTES, shown, length or _LENGTHS.get(name.removesuffix("blob"), 1))
    if name in _SHORT_TEXTS or name.removesuffix("text") in _LENGTHS.keys() - {name}:
        charset = _charset(rest) or ("utf8mb3" if name[0] == "n" else default_charset)
        most = length if name in _SHORT_TEXTS else _LENGTHS[name.removesuffix("text")]
        return DataType(Family.TEXT, shown, most or 1, charset=re.sub("^utf8$", "utf8mb3", charset))
    return None


def _charset(words: list[str]) -> str:
    for before, word in pairwise(words):
        if before in ("charset", "set", "collate"):
            return word.strip("'\"").partition("_")[0].lower()
    return "latin1" if "ascii" in words else ""


def does_not_fit(literal: DataType, target: DataType) -> bool:
    """Whether a value that is written out is too long or too large, which strict mode refuses."""
    if target.family in (Family.TEXT, Family.BYTES):
        text = literal.text or ""
        return (
            len(text.encode() if target.family is Family.BYTES else text.rstrip(" ")) > target.size
        )
    if literal.value is None or target.family not in (Family.INTEGER, Family.DECIMAL):
        return False
    step = Decimal(1).scaleb(-target.scale)
    whole = int(literal.value.quantize(step, ROUND_HALF_UP, Context(prec=200)))
    if target.family is Family.DECIMAL:
        return bool(abs(whole) >= 10**target.size or (target.is_unsigned and whole < 0))
    least = 0 if target.is_unsigned else -(2 ** (8 * target.bytes - 1))
    return not least <= whole < least + 2 ** (8 * target.bytes)


def what_is_lost(source: DataType, target: DataType) -> str | None:
    """What some value of the source's type would lose in the target's, or None."""
    if source.family in (Family.TEXT, Family.BYTES) and source.family is target.family:
        if source.size > target.size:
            return "characters" if source.family is Family.TEXT else "bytes"
        is_narrower = _UNICODE.get(source.charset, 0) > _UNICODE.get(target.charset, 0)
        return f"characters that {target.charset} lacks" if target.charset and is_narrower else None
    if source.family is target.family is Family.TIME:
        return "fractions of a second" if source.scale > target.scale else None
    if not (source.is_number and target.is_number):
        return None
    if target.family is Family.FLOAT:
        is_single = target.size == _FLOAT_DIGITS["float"] and source.value is None
        return "digits" if is_single and source.size + source.scale > target.size else None
    if source.family is Family.FLOAT:
        return "digits after the point" if target.family is Family.INTEGER else None
    if source.scale > target.scale:
        return "digits after the point"
    if source.bytes and target.bytes:  # a change of sign alone is too common to warn of
        return "digits" if source.bytes > target.bytes else None
    return "digits" if source.size > target.size else None
