"""A pattern, and the checks that every reader shares."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from lifekit.errors import PatternError
from lifekit.plane import BIGINT_MAX, BIGINT_MIN, Box, Cell, as_cell
from lifekit.text import excerpt

MAX_CELLS = 10_000_000
INTEGER = r"[-+]?[0-9]{1,40}"  # bounded, since int() is quadratic and refuses very long text


@dataclass(frozen=True)
class Pattern:
    """Live cells in board coordinates, y up. Pass it, or its `cells`, to Board.seed."""

    cells: frozenset[Cell] = field(repr=False)
    format: str = ""
    warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Cell]:
        return iter(self.cells)

    def at(self, x: int, y: int) -> "Pattern":
        """Return the pattern moved, with the top left corner of its bounding box at (x, y)."""
        box = Box.around(self.cells)
        dx, dy = x - box.min_x, y - box.max_y
        as_cell((box.max_x + dx, box.min_y + dy))
        return replace(self, cells=frozenset((x + dx, y + dy) for x, y in self.cells))


class Collector:
    """Gathers the cells that a reader finds, and refuses too many or any beyond BIGINT."""

    def __init__(self, max_cells: int) -> None:
        self.max_cells = max_cells
        self.cells: set[Cell] = set()
        self.warnings: list[str] = []

    def expect(self, count: int, line: int) -> None:
        """Refuse a pattern of `count` cells if that is over the limit, before it is expanded."""
        if count > self.max_cells:
            shown = f"{count:,}" if count < 10**30 else "10^30"
            raise refusal(
                line,
                f"the pattern has at least {shown} cells, over the limit of {self.max_cells:,}",
                "Raise it with --max-cells (max_cells in Python)",
            )

    def add(self, x: int, y: int, line: int) -> None:
        if not (BIGINT_MIN <= x <= BIGINT_MAX and BIGINT_MIN <= y <= BIGINT_MAX):
            raise refusal(
                line,
                f"the cell {excerpt((x, y), 60)} is outside the range of BIGINT",
                "Move the pattern nearer the origin",
            )
        self.cells.add((x, y))
        if len(self.cells) > self.max_cells:
            self.expect(len(self.cells), line)


def refusal(line: int, cause: str, remedy: str) -> PatternError:
    return PatternError(f"line {line}: {cause}. {remedy}.")


def two_integers(text: str) -> Cell | None:
    match = re.fullmatch(rf"\s*({INTEGER})(?:\s*[,;]\s*|\s+)({INTEGER})\s*", text)
    return (int(match[1]), int(match[2])) if match else None


def top_down(cells: Iterable[Cell]) -> list[Cell]:
    """Sort cells by row from the top, then from the left, as every format lists them."""
    return sorted(cells, key=lambda cell: (-cell[1], cell[0]))
