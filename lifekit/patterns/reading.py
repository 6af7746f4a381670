"""Detect a pattern file's format from its content, and read it."""

import io
import os
from pathlib import Path
from typing import BinaryIO

from lifekit.errors import PatternError
from lifekit.patterns import life105, life106, macrocell, plaintext, rle, table
from lifekit.patterns.decoding import read_lines
from lifekit.patterns.pattern import MAX_CELLS, Collector, Pattern, refusal
from lifekit.plane import whole_number
from lifekit.text import excerpt, printable

# Tried in order. Formats with a signature or header come first.
_FORMATS = [
    ("table", table.opens_with_header, None),
    ("macrocell", macrocell.recognises, macrocell.read),
    ("Life 1.06", life106.recognises, life106.read),
    ("RLE", rle.has_header, rle.read),
    ("Life 1.05", life105.recognises, life105.read),
    ("RLE", rle.is_bare_data, rle.read),
    ("plaintext", plaintext.recognises, plaintext.read),
]


def read(
    source: str | os.PathLike[str] | BinaryIO, *, gen: int | None = None, max_cells: int = MAX_CELLS
) -> Pattern:
    """Read a path or a binary stream. `gen` picks one generation from a table of several."""
    max_cells = whole_number(max_cells, "max_cells")
    is_path = isinstance(source, str | os.PathLike)
    name = printable(str(source if is_path else getattr(source, "name", "the pattern")))
    try:
        if isinstance(source, str | os.PathLike):
            with Path(source).open("rb") as stream:
                return _read(stream, gen, max_cells)
        return _read(source, gen, max_cells)
    except OSError as error:
        raise PatternError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    except PatternError as error:
        raise PatternError(f"Cannot read {name}: {error}") from None


def parse(text: str | bytes, *, gen: int | None = None, max_cells: int = MAX_CELLS) -> Pattern:
    """Read a pattern that is already in memory."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return read(io.BytesIO(data), gen=gen, max_cells=max_cells)


def _read(stream: BinaryIO, gen: int | None, max_cells: int) -> Pattern:
    lines, found = read_lines(stream, max_cells), Collector(max_cells)
    name, reader = next(((n, r) for n, knows, r in _FORMATS if knows(lines)), ("table", None))
    if reader and gen is not None:
        raise PatternError(f"this is {name}, which holds one generation. Leave out --gen.")
    if reader:
        reader(lines, found)
    elif layout := table.find_layout(lines):
        table.read(lines, layout, found, gen)
    else:
        number, line = next((n, text) for n, text in enumerate(lines, 1) if text.strip())
        raise refusal(
            number,
            f"{excerpt(line.strip())} is not the start of a pattern",
            "Give RLE, plaintext, Life 1.05 or 1.06, macrocell, or a table with columns x and y",
        )
    return Pattern(frozenset(found.cells), name, tuple(found.warnings))
