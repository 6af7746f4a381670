"""Write a row as a test's comments do, and tell whether a written row is that row."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import TypeAlias

Row: TypeAlias = Sequence[str | None]
_VALUE = re.compile(r"'(?:[^']|'')*+'(?!\S)|\S++")
_QUOTED = re.compile(r"'(?:[^']|'')*+'")
_ESCAPES = str.maketrans({"'": "''", "\\": "\\\\", "\n": "\\n", "\t": "\\t"})


def as_text(value: bytes | None) -> str | None:
    """A value as the server spells it, or in hexadecimal if it is not printable text."""
    if value is None:
        return None
    with suppress(UnicodeError):
        if not re.search(rb"[\0-\x08\x0b-\x1f\x7f]", value):
            return value.decode()
    return f"0x{value.hex().upper()}"


def spelled(row: Row) -> str:
    def spell(cell: str) -> str:
        return cell if re.fullmatch(r"[^\s']\S*", cell) and cell != "NULL" else _quoted(cell)

    return " ".join("NULL" if cell is None else spell(cell) for cell in row)


def names_in(line: str) -> list[str]:
    """The names in a list of columns. One with a space stands in single quotes."""
    words = _VALUE.findall(line)
    return [each[1:-1].replace("''", "'") if _QUOTED.fullmatch(each) else each for each in words]


def word_counts(line: str, row: Row) -> list[int] | None:
    """How many words outside quotes stand for each cell, or None if the line is not this row."""
    values, counts = _VALUE.findall(line), []
    for cell in row:
        bare = ["NULL"] if cell is None else [] if cell == "NULL" else _VALUE.findall(cell)
        if cell is not None and values[:1] == [_quoted(cell)]:
            bare = []
        elif not bare or values[: len(bare)] != bare or _QUOTED.fullmatch(bare[0]):
            return None
        counts.append(len(bare))
        del values[: len(bare) or 1]
    return None if values else counts


def is_ambiguous(counts: Sequence[int], is_text: Sequence[bool]) -> bool:
    """Whether a row with these `word_counts` would still match if a word changed its column."""
    for is_bare, cells in groupby(zip(counts, is_text, strict=True), lambda cell: cell[0] > 0):
        texts = [count for count, is_of_text in cells if is_of_text]
        if is_bare and len(texts) > 1 and max(texts) > 1:
            return True
    return False


def _quoted(cell: str) -> str:
    return f"'{cell.translate(_ESCAPES)}'"
