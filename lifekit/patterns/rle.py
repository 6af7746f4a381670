"""Run-length encoding, the usual format of Golly and LifeWiki."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from string import digits

from lifekit.generation import Generation
from lifekit.patterns import rules
from lifekit.patterns.pattern import Collector, refusal, top_down, two_integers
from lifekit.plane import Box, Cell
from lifekit.text import excerpt

GOLLY_REACH = 10**9  # Golly places RLE cells only this far from the origin
_LINE_LENGTH = 70
_HEADER = re.compile(r"\s*(?:[xy]\s*=\s*-?\d|rule\s*=)", re.IGNORECASE)
_SIZE_FIELD = re.compile(r"\b[a-z]\s*=\s*-?\d+", re.IGNORECASE)
_RUN = re.compile(r"([0-9]*+)([^0-9])")
_MAX_COUNT_DIGITS = 30


@dataclass
class _File:
    """A parsed RLE file. Its pieces of run data must be joined: a line may wrap in a number."""

    corner: Cell = (0, 0)
    states: int = 2
    is_closed: bool = False
    pieces: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # the line number of each piece


def has_header(lines: list[str]) -> bool:
    return any(map(_HEADER.match, lines))


def is_bare_data(lines: list[str]) -> bool:
    """Detect RLE with no header, as pasted from a message. Rows of only o are plaintext."""
    data, end, _ = "\n".join(line for line in lines if not _is_comment(line)).partition("!")
    data = data.lower()
    if not re.fullmatch(r"[0-9a-fox-z$.\s]+", data) or not re.search("[abo]", data):
        return False
    is_closed = bool(end) and data[-1] in "bo"
    return "$" in data or ("." not in data and (is_closed or bool(re.search("[1-9][bo]", data))))


def read(lines: list[str], found: Collector) -> None:
    file = _parse_lines(lines, found)
    data, ends = "".join(file.pieces), list(accumulate(map(len, file.pieces)))

    def line_at(offset: int) -> int:
        return file.numbers[min(bisect_right(ends, offset), len(ends) - 1)]

    alive = {
        tag: _is_alive(tag, data, file.states, line_at(data.index(tag))) for tag in _tags(data)
    }
    if data[-1:].isdigit() and not file.is_closed:
        raise refusal(file.numbers[-1], "the pattern stops after a count", "Fetch it again")
    data = data.rstrip(digits)  # Golly ignores a count before the closing !

    # Count first, so that nothing huge is ever expanded.
    population = sum(data.count(tag) for tag, lives in alive.items() if lives)
    found.expect(population, file.numbers[0])
    for run in re.finditer("([0-9]++)(.)", data):
        if len(run[1]) > _MAX_COUNT_DIGITS or not int(run[1]):
            cause = f"a run of {excerpt(run[1])} cells is out of range"
            raise refusal(line_at(run.start()), cause, "Correct the count")
        if alive.get(run[2]):
            population += int(run[1]) - 1
            if population > found.max_cells:
                found.expect(population, line_at(run.start()))

    left, top = file.corner
    x, y = left, -top
    for run in _RUN.finditer(data):
        count = int(run[1] or 1)
        if run[2] == "$":
            x, y = left, y - count
            continue
        if alive[run[2]]:
            line = line_at(run.start())
            for cell_x in range(x, x + count):
                found.add(cell_x, y, line)
        x += count


def write(generation: Generation) -> Iterator[str]:
    box = Box.around(generation.cells)
    size = (box.width, box.height) if generation.cells else (0, 0)
    yield f"#CXRLE Pos={box.min_x},{-box.max_y}\n"
    yield f"#C Generation {generation.number}\n"
    yield "x = {}, y = {}, rule = B3/S23\n".format(*size)
    line = ""
    for count, tag in _runs(top_down(generation.cells), box):
        run = f"{count}{tag}" if count > 1 else tag * count
        if len(line) + len(run) > _LINE_LENGTH:
            yield line + "\n"
            line = ""
        line += run
    yield line + "\n"


def _runs(cells: list[Cell], box: Box) -> Iterator[tuple[int, str]]:
    next_x, row, live = box.min_x, box.max_y, 0
    for x, y in cells:
        if (x, y) != (next_x, row):
            yield live, "o"
            yield row - y, "$"
            yield x - (next_x if y == row else box.min_x), "b"
            live = 0
        next_x, row, live = x + 1, y, live + 1
    yield live, "o"
    yield 1, "!"


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _parse_lines(lines: list[str], found: Collector) -> _File:
    file = _File()
    header_at = next((n for n, line in enumerate(lines, 1) if _HEADER.match(line)), 0)
    start = _headerless_start(lines[: max(0, header_at - 1)]) or header_at
    for number, line in enumerate(map(str.strip, lines), 1):
        if _is_comment(line):
            _read_comment(line, number, file)
            continue
        if number < start:
            continue  # a title
        if _HEADER.match(line) and not file.pieces:
            line = _read_header(line, number, file)
        data, end, _ = line.partition("!")
        if (piece := "".join(data.split())) or end:
            file.pieces.append(piece)
            file.numbers.append(number)
        if end:
            file.is_closed = True
            if has_header(lines[number:]):
                found.warnings.append(f"Read the first pattern only, which ends on line {number}.")
            return file
    if not file.pieces:
        raise refusal(header_at, "nothing follows the header", "Fetch the whole file again")
    found.warnings.append("The closing ! is missing, so the file may be cut short.")
    return file


def _headerless_start(above_header: list[str]) -> int | None:
    """Return the line number of a complete pattern above the first header, or None."""
    start = 0
    for at, line in enumerate(above_header):
        if _is_comment(line):
            continue
        runs, end, _ = line.partition("!")
        is_plain = not runs.strip("0123456789bo$ \t")
        if not (is_plain or ("$" in runs and is_bare_data([runs]))):
            start = at + 1
        elif end and is_bare_data(above_header[start : at + 1]):
            return start + 1
        elif end:
            start = at + 1
    return None


def _read_comment(line: str, number: int, file: _File) -> None:
    if position := re.match(r"(?i)#CXRLE\b.*?\bPos\s*+=\s*+([^\s,]*+(?:\s*+,\s*+\S*)?)", line):
        corner = two_integers(position[1])
        if corner is None:
            raise refusal(number, "the position is not two integers", "Write it as Pos=X,Y")
        file.corner = corner
    elif line[:2].upper() in ("#P", "#R") and (corner := two_integers(line[2:])):
        file.corner = corner
    elif line[:2] in ("#r", "#R") and len(words := line[2:].split(maxsplit=1)) == 1:
        is_announced = line[:3].strip() == "#r"
        if is_announced or rules.has_rule_form(words[0]):
            file.states = rules.count_states(words[0], number)


def _read_header(line: str, number: int, file: _File) -> str:
    """Read the rule, and return any runs on the same line. Ignore the size, often wrong."""
    before, *rule = re.split(r"(?i)rule\s*=", _SIZE_FIELD.sub("", line), maxsplit=1)
    if not rule:
        return before.strip(",; \t")
    name = rule[0].strip(",; \t")
    runs = re.search(r"\s([0-9bo$]*[$!].*|[0-9bo]+)$", name[:10_000])
    file.states = rules.count_states(name[: runs.start()] if runs else name, number)
    return name[runs.start() :] if runs else ""


def _tags(data: str) -> list[str]:
    return [tag for tag in dict.fromkeys(data) if tag not in "0123456789$"]


def _is_alive(tag: str, data: str, states: int, line: int) -> bool:
    if not (tag == "." or (tag.isascii() and tag.isalpha())):
        raise refusal(line, f"{excerpt(tag)} has no meaning in RLE", "Remove it")
    # Multi-state files write . for dead and A, B, C... for the states from 1 up.
    lettered = states > 2 or "A" in data
    if tag in ".b" or (tag == "B" and not lettered):
        return False
    if tag in "oO" or (tag in "xyzXYZ" and not lettered):
        return True
    return rules.is_alive(ord(tag.upper()) - ord("A") + 1, states, line, tag)
