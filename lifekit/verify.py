"""Check the stored history against an implementation of Life that is independent of the SQL."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Set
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
    first_gaps: list[tuple[int, int]] = field(default_factory=list)  # generations around each gap
    mismatch: Mismatch | None = None
    edited: list[int] = field(default_factory=list)  # generations that Place or Erase changed


def successor(cells: Set[Cell]) -> set[Cell]:
    """Return the next generation's cells.

    A cell lives if its 3 by 3 block holds three live cells, or four including itself.
    """
    blocks = Counter((x + dx, y + dy) for x, y in cells for dx in (-1, 0, 1) for dy in (-1, 0, 1))
    return {cell for cell, count in blocks.items() if count == 3 or (count == 4 and cell in cells)}


def fingerprint(cells: Set[Cell]) -> int:
    """Return the same hash of the cells as the procedure lk_fingerprint."""
    combined = 0
    for x, y in cells:
        combined ^= int.from_bytes(hashlib.sha256(f"{x},{y}".encode()).digest()[:8])
    return combined


def verify(
    history: Iterable[Generation], edits: Mapping[int, tuple[int, int]] | None = None
) -> Verdict:
    """Check each step, up to the first that neither the rule nor a recorded edit explains."""
    verdict = Verdict()
    for before, after in pairwise(history):
        if after.number != before.number + 1:
            verdict.gap_count += 1
            if verdict.gap_count <= _GAPS_LISTED:
                verdict.first_gaps.append((before.number, after.number))
            continue
        if (expected := successor(before.cells)) != after.cells:
            edit = (edits or {}).get(after.number)
            if not edit or edit != (fingerprint(expected), fingerprint(after.cells)):
                missing, surplus = expected - after.cells, after.cells - expected
                verdict.mismatch = Mismatch(after.number, missing, surplus)
                break
            verdict.edited.append(after.number)
        verdict.steps_checked += 1
    return verdict
