"""Judge a stored history by a Life that shares nothing with the SQL."""

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from itertools import pairwise

from lifekit.generation import Generation
from lifekit.plane import Cell

_GAPS_LISTED = 20


@dataclass(frozen=True)
class Mismatch:
    generation: int
    missing: Set[Cell]
    surplus: Set[Cell]


@dataclass
class Verdict:
    steps_checked: int = 0
    gap_count: int = 0
    first_gaps: list[tuple[int, int]] = field(default_factory=list)  # the stored ends of each
    mismatch: Mismatch | None = None


def successor(cells: Set[Cell]) -> set[Cell]:
    """A cell lives if its 3 by 3 block holds three cells, or four with itself among them."""
    blocks = Counter((x + dx, y + dy) for x, y in cells for dx in (-1, 0, 1) for dy in (-1, 0, 1))
    return {cell for cell, count in blocks.items() if count == 3 or (count == 4 and cell in cells)}


def verify(history: Iterable[Generation]) -> Verdict:
    """Stop at the first generation that does not follow from the one before."""
    verdict = Verdict()
    for before, after in pairwise(history):
        if after.number != before.number + 1:
            verdict.gap_count += 1
            if verdict.gap_count <= _GAPS_LISTED:
                verdict.first_gaps.append((before.number, after.number))
        elif (expected := successor(before.cells)) != after.cells:
            verdict.mismatch = Mismatch(
                after.number, expected - after.cells, after.cells - expected
            )
            break
        else:
            verdict.steps_checked += 1
    return verdict
