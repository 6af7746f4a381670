"""LifeWiki's .cells: a picture of dots and Os, under comments that start with !."""

import re
from collections.abc import Iterator
from itertools import groupby, islice

from lifekit.errors import LimitError
from lifekit.generation import Generation
from lifekit.patterns import rules
from lifekit.patterns.pattern import Collector, refusal, top_down
from lifekit.plane import Box
from lifekit.text import excerpt

_LIVE = "Oo*Xx"
_MAX_TITLE_LINES = 3
_MAX_CHARACTERS = 10**8


def recognises(lines: list[str]) -> bool:
    """Detect a row of cells, perhaps after a short title. Only ! comments is an empty pattern."""
    content = (line.strip() for line in lines if line.strip() and not _is_comment(line))
    start = list(islice(content, _MAX_TITLE_LINES + 1))
    if not start:
        return any(line.lstrip().startswith("!") for line in lines)
    if start[0] in ("x", "X") and any(re.search(r"\d", line) for line in start):
        return False  # a table that lacks its y column
    first = next((line for line in start if not _is_title(line)), "?")
    return _is_row(first) or (_is_mostly_cells(first) and not re.search(r"[\d,;|]|[xX]\s", first))


def read(lines: list[str], found: Collector) -> None:
    rows: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        if _is_comment(line):
            if rule := re.match(r"(?i)\s*[!#]\s*rule\s*[:=]\s*(\S+)", line):
                rules.count_states(rule[1], number)
        elif rows or (line.strip() and not _is_title(line)):
            rows.append((number, line.rstrip()))
        elif line.strip():
            found.warnings.append(f"Took line {number}, {excerpt(line)}, for a title.")
    indent = min((len(row) - len(row.lstrip()) for _, row in rows if row), default=0)
    for y, (number, row) in enumerate(rows):
        read_row(row[indent:], 0, -y, number, found)


def read_row(row: str, left: int, y: int, line: int, found: Collector) -> None:
    if stray := re.search(f"[^.{_LIVE}]", row):
        raise refusal(
            line, f"{excerpt(stray[0])} is not a cell", "Draw dead cells as . and live ones as O"
        )
    found.expect(len(row) - row.count("."), line)
    for cell in re.finditer("[^.]", row):
        found.add(left + cell.start(), y, line)


def write(generation: Generation) -> Iterator[str]:
    """Yield the file's text. It has no position, so its top left reads back as (0, 0)."""
    box = Box.around(generation.cells)
    if box.width * box.height > _MAX_CHARACTERS:
        raise LimitError(
            f"The colony is {box.width:,} by {box.height:,} cells, too large to draw as "
            "plaintext. Use RLE, Life 1.06 or CSV."
        )
    yield f"!Name: Generation {generation.number}\n"
    next_y = box.max_y
    for y, cells in groupby(top_down(generation.cells), key=lambda cell: cell[1]):
        yield ".\n" * (next_y - y)
        next_x, next_y = box.min_x, y - 1
        for x, _ in cells:
            yield "." * (x - next_x) + "O"
            next_x = x + 1
        yield "\n"


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("!", "#"))


def _is_row(line: str) -> bool:
    return not line.strip("." + _LIVE)


def _is_mostly_cells(line: str) -> bool:
    return 2 * sum(map(line.count, "." + _LIVE)) > len(line.strip())


def _is_title(line: str) -> bool:
    """Return whether the line is words, as opposed to a row of cells with a typo."""
    return bool(re.search("[a-np-wyzA-NP-WYZ]", line)) and not _is_mostly_cells(line)
