"""Patterns that need no file."""

import difflib
import random
from typing import NamedTuple

from lifekit.errors import LimitError, PatternError
from lifekit.patterns.pattern import MAX_CELLS, Pattern
from lifekit.patterns.reading import parse
from lifekit.plane import whole_number
from lifekit.text import excerpt


class Classic(NamedTuple):
    description: str
    rle: str


_PULSAR_BAR, _PULSAR_POSTS = "2b3o3b3o", "o4bobo4bo$" * 3
CLASSICS = {
    "block": Classic("still life", "2o$2o!"),
    "beehive": Classic("still life", "b2o$o2bo$b2o!"),
    "blinker": Classic("oscillator, period 2", "3o!"),
    "toad": Classic("oscillator, period 2", "b3o$3o!"),
    "beacon": Classic("oscillator, period 2", "2o$2o$2b2o$2b2o!"),
    "phoenix": Classic(
        "oscillator, period 2; no cell survives a step", "3bo$3bobo$bo$6b2o$2o$6bo$2bobo$4bo!"
    ),
    "pulsar": Classic(
        "oscillator, period 3",
        f"{_PULSAR_BAR}2${_PULSAR_POSTS}{_PULSAR_BAR}2${_PULSAR_BAR}${_PULSAR_POSTS}${_PULSAR_BAR}!",
    ),
    "pentadecathlon": Classic("oscillator, period 15", "2bo4bo$2ob4ob2o$2bo4bo!"),
    "glider": Classic("spaceship, one cell diagonally in 4 steps", "bo$2bo$3o!"),
    "lwss": Classic("lightweight spaceship, two cells in 4 steps", "bo2bo$o$o3bo$4o!"),
    "r-pentomino": Classic("settles after 1,103 steps", "b2o$2o$bo!"),
    "acorn": Classic("settles after 5,206 steps", "bo$3bo$2o2b3o!"),
    "diehard": Classic("vanishes after 130 steps", "6bo$2o$bo3b3o!"),
    "gosper-gun": Classic(
        "fires a glider every 30 steps",
        "24bo$22bobo$12b2o6b2o12b2o$11bo3bo4b2o12b2o$2o8bo5bo3b2o$2o8bo3bob2o4bobo$"
        "10bo5bo7bo$11bo3bo$12b2o!",
    ),
}


def named(name: str) -> Pattern:
    """One of the CLASSICS, with its top left corner at the origin."""
    key = name.lower().replace("_", "-").replace(" ", "-")
    if key not in CLASSICS:
        close = difflib.get_close_matches(key[:100], CLASSICS, n=1)
        hint = f"Did you mean {close[0]}?" if close else "`lifekit patterns` lists the names."
        raise PatternError(f"There is no file or pattern called {excerpt(name, 200)}. {hint}")
    return parse(CLASSICS[key].rle)


def soup(size: int, density: float = 0.35, seed: int = 1, *, max_cells: int = MAX_CELLS) -> Pattern:
    """A random square from (0, 0) up and to the right. The same arguments give the same cells."""
    size = whole_number(size, "the soup's size", least=1)
    if not 0 <= density <= 1:
        raise PatternError(f"Give the density from 0 to 1, such as 0.35, not {density}.")
    # Every site costs a draw, so a thin soup counts as one of ten percent.
    if size * size * max(density, 0.1) > max_cells:
        raise LimitError(
            f"A soup of size {size:,} is over the limit of {max_cells:,} cells. "
            "Raise it with --max-cells (max_cells in Python)."
        )
    draw = random.Random(seed).random
    cells = frozenset((x, y) for x in range(size) for y in range(size) if draw() < density)
    return Pattern(cells, "soup")
