"""One stored generation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lifekit.errors import CoordinateError, InvalidInputError, LimitError
from lifekit.plane import Box, Cell, as_cell

if TYPE_CHECKING:
    from numpy import bool_
    from numpy.typing import NDArray

MAX_SITES = 10**8


@dataclass(frozen=True, repr=False)
class Generation:
    """The live cells at one time. A seeded board starts at number 1."""

    number: int
    cells: frozenset[Cell]

    @classmethod
    def from_grid(
        cls, grid: Iterable[Iterable[object]], left: int = 0, top: int = 0
    ) -> "Generation":
        """Make a generation from rows of truth values, top row first, such as a NumPy array."""
        try:
            cells = frozenset(
                as_cell((left + column, top - line))
                for line, row in enumerate(grid)
                for column, is_alive in enumerate(row)
                if _as_bool(is_alive)
            )
        except CoordinateError:
            raise
        except (TypeError, ValueError):
            raise InvalidInputError(
                "Give the grid as rows of 0 and 1, or of booleans, such as [[0, 1], [1, 1]]."
            ) from None
        return cls(1, cells)

    def __len__(self) -> int:
        return len(self.cells)

    def __bool__(self) -> bool:
        return True  # otherwise __len__ would make an empty generation false

    def __iter__(self) -> Iterator[Cell]:
        return iter(self.cells)

    def __contains__(self, cell: object) -> bool:
        return cell in self.cells

    @property
    def box(self) -> Box | None:
        return Box.around(self.cells) if self.cells else None

    def to_text(self, box: Box | None = None) -> str:
        """Draw `box`, by default the bounding box, as rows of O and ., top row first."""
        width, height, places = self._grid_positions(box)
        rows = [bytearray(b"." * width) for _ in range(height)]
        for line, column in places:
            rows[line][column] = ord("O")
        return b"\n".join(rows).decode()

    def to_numpy(self, box: Box | None = None) -> "NDArray[bool_]":
        """Return `box`, by default the bounding box, as a boolean array, top row first."""
        try:
            import numpy
        except ImportError:
            raise InvalidInputError("A grid needs NumPy: pip install numpy") from None
        width, height, places = self._grid_positions(box)
        grid = numpy.zeros((height, width), bool)
        for place in places:
            grid[place] = True
        return grid

    def __repr__(self) -> str:
        count = len(self.cells)
        return f"<Generation {self.number}: {count} cell{'' if count == 1 else 's'}>"

    def _repr_png_(self) -> bytes:
        """Return the picture that notebooks display."""
        from lifekit.render import images

        return images.png(self, side=400)

    def _grid_positions(self, corners: Box | None) -> tuple[int, int, Iterator[tuple[int, int]]]:
        """Return the box's width and height, and the row and column of each live cell in it."""
        box = Box.around([corners[:2], corners[2:]]) if corners else self.box
        if box is None:
            return 0, 0, iter(())
        width, height = box.width, box.height
        if width * height > MAX_SITES:
            raise LimitError(f"That is {width:,} by {height:,} sites. Pass a smaller box.")
        places = ((box.max_y - y, x - box.min_x) for x, y in self.cells)
        return width, height, (p for p in places if 0 <= p[0] < height and 0 <= p[1] < width)


def _as_bool(value: object) -> bool:
    if isinstance(value, str | list | tuple):  # bool() would take even "0" or [0] for alive
        raise TypeError
    return bool(value)
