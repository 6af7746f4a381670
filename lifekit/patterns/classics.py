"""The named patterns, and random soups."""

import difflib
import random
import re
from typing import NamedTuple

from lifekit.errors import LimitError, PatternError
from lifekit.packaged import PROCEDURES
from lifekit.patterns.pattern import MAX_CELLS, Pattern
from lifekit.patterns.reading import parse
from lifekit.plane import whole_number
from lifekit.text import excerpt


class Classic(NamedTuple):
    description: str
    rle: str


def _listed_in_the_view() -> dict[str, Classic]:
    """Read the named patterns from the SQL of the view Classics, which is their only list."""
    rows = (PROCEDURES / "Classics.sql").read_text(encoding="utf-8").split("SELECT ")[1:]
    texts = (re.findall(r"'([^']*)'", row) for row in rows)
    return {name: Classic(description, "".join(rle)) for name, description, *rle in texts}


CLASSICS = _listed_in_the_view()


def named(name: str) -> Pattern:
    """Return one of the CLASSICS, with its top left corner at the origin."""
    key = name.lower().replace("_", "-").replace(" ", "-")
    if key not in CLASSICS:
        close = difflib.get_close_matches(key[:100], CLASSICS, n=1)
        hint = f"Did you mean {close[0]}?" if close else "`lifekit patterns` lists the names."
        raise PatternError(f"There is no file or pattern called {excerpt(name, 200)}. {hint}")
    return parse(CLASSICS[key].rle)


def soup(size: int, density: float = 0.35, seed: int = 1, *, max_cells: int = MAX_CELLS) -> Pattern:
    """Return a random square with its bottom left at (0, 0). Equal arguments give equal cells."""
    size = whole_number(size, "the soup's size", least=1)
    if not 0 <= density <= 1:
        raise PatternError(f"Give the density from 0 to 1, such as 0.35, not {density}.")
    # Every position costs a random number, so the limit assumes a density of at least 10%.
    if size * size * max(density, 0.1) > max_cells:
        raise LimitError(
            f"A soup of size {size:,} is over the limit of {max_cells:,} cells. "
            "Raise it with --max-cells (max_cells in Python)."
        )
    draw = random.Random(seed).random
    cells = frozenset((x, y) for x in range(size) for y in range(size) if draw() < density)
    return Pattern(cells, "soup")
