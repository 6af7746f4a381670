"""Life 1.05: blocks of dots and stars, each placed by a #P line."""

import re

from lifekit.patterns import plaintext, rules
from lifekit.patterns.pattern import Collector, refusal, two_integers

_SIGNATURE = re.compile(r"(?i)\s*#\s*Life\s*1\.05")
_BLOCK = re.compile(r"(?i)\s*#P\s+-?\d")


def recognises(lines: list[str]) -> bool:
    """Detect the signature, or #P above rows of cells. #P alone could be RLE."""
    return any(map(_SIGNATURE.match, lines)) or (
        any(map(_BLOCK.match, lines)) and plaintext.recognises(lines)
    )


def read(lines: list[str], found: Collector) -> None:
    start = next((n for n, line in enumerate(lines) if _SIGNATURE.match(line)), 0)
    left = top = 0
    for number, line in enumerate(map(str.strip, lines[start:]), start + 1):
        if re.match(r"(?i)#P(?![a-z])", line):
            corner = two_integers(line[2:].strip() or "0 0")
            if corner is None:
                raise refusal(number, "the position is not two integers", "Write it as #P X Y")
            left, top = corner
        elif line.startswith("#"):
            rules.check_comment(line, number)
        elif line:  # empty lines are skipped; a dead row is written as one dot
            plaintext.read_row(line, left, -top, number, found)
            top += 1
