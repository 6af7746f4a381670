"""Map a box of the plane onto a grid of dots."""

from collections.abc import Iterable
from dataclasses import dataclass

from lifekit.plane import Box, Cell


@dataclass(frozen=True)
class Frame:
    """Each dot stands for `zoom` by `zoom` cells. Row 0 is the top, where y is greatest."""

    box: Box
    zoom: int = 1

    @classmethod
    def fitting(cls, box: Box, columns: int, rows: int) -> "Frame":
        """Return the least zoomed-out frame in which the box fits `columns` by `rows` dots."""
        return cls(box, max(_ceil(box.width, columns), _ceil(box.height, rows)))

    @property
    def columns(self) -> int:
        return _ceil(self.box.width, self.zoom)

    @property
    def rows(self) -> int:
        return _ceil(self.box.height, self.zoom)

    def dots(self, cells: Iterable[Cell]) -> set[tuple[int, int]]:
        """Return the column and row of each dot that contains a live cell."""
        min_x, min_y, max_x, max_y = self.box
        return {
            ((x - min_x) // self.zoom, (max_y - y) // self.zoom)
            for x, y in cells
            if min_x <= x <= max_x and min_y <= y <= max_y
        }


def _ceil(length: int, unit: int) -> int:
    return -(-length // unit)
