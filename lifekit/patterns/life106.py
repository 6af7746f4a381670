"""Life 1.06: a line of x and y for each cell, with y counted downward."""

import re
from collections.abc import Iterator

from lifekit.generation import Generation
from lifekit.patterns import rules
from lifekit.patterns.pattern import Collector, refusal, top_down, two_integers
from lifekit.text import excerpt

_SIGNATURE = re.compile(r"(?i)\s*#\s*Life\s*1\.06")


def recognises(lines: list[str]) -> bool:
    return any(map(_SIGNATURE.match, lines))


def read(lines: list[str], found: Collector) -> None:
    start = next(n for n, line in enumerate(lines) if _SIGNATURE.match(line))
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith("#"):
            rules.check_comment(line, number)
            if re.match(r"(?i)#P\s+-?\d", line):
                raise refusal(number, "#P belongs to Life 1.05", "Remove it, or the 1.06 line")
        elif cell := two_integers(line):
            found.add(cell[0], -cell[1], number)
        elif line and number > start:  # text above the signature is a title
            cause = f"{excerpt(line)} is not two integers in range"
            raise refusal(number, cause, "Write each cell as X Y")


def write(generation: Generation) -> Iterator[str]:
    yield "#Life 1.06\n"
    for x, y in top_down(generation.cells):
        yield f"{x} {-y}\n"
