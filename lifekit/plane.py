"""The plane that cells live on: all pairs of BIGINT, with y pointing up."""

import operator
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple, SupportsIndex, TypeAlias

from lifekit.errors import CoordinateError, InvalidInputError
from lifekit.text import excerpt

BIGINT_MIN = -(2**63)
BIGINT_MAX = 2**63 - 1

Cell: TypeAlias = tuple[int, int]
CellLike: TypeAlias = Iterable[SupportsIndex]


class Box(NamedTuple):
    """A rectangle that includes its edges."""

    min_x: int
    min_y: int
    max_x: int
    max_y: int

    @classmethod
    def around(cls, cells: Collection[Cell]) -> "Box":
        """Return the cells' bounding box, or a box at the origin if there are none."""
        xs = [x for x, _ in cells] or [0]
        ys = [y for _, y in cells] or [0]
        return cls(min(xs), min(ys), max(xs), max(ys))

    @classmethod
    def enclosing(cls, boxes: Iterable["Box"]) -> "Box":
        return cls.around([corner for box in boxes for corner in (box[:2], box[2:])])

    @property
    def width(self) -> int:
        return self.max_x - self.min_x + 1

    @property
    def height(self) -> int:
        return self.max_y - self.min_y + 1

    def __str__(self) -> str:
        return f"x {self.min_x}..{self.max_x}, y {self.min_y}..{self.max_y}"


def as_cell(value: CellLike) -> Cell:
    """Convert a pair of integers, NumPy's too, to a cell, or raise CoordinateError."""
    try:
        x, y = map(_integer, value)
    except (TypeError, ValueError):
        raise CoordinateError(
            f"The cell {excerpt(value)} is not a pair of integers. Pass cells such as (3, -1)."
        ) from None
    if not (BIGINT_MIN <= x <= BIGINT_MAX and BIGINT_MIN <= y <= BIGINT_MAX):
        raise CoordinateError(
            f"The cell {excerpt((x, y), 60)} is outside the range of BIGINT. "
            "Keep coordinates from -2**63 to 2**63 - 1."
        )
    return x, y


def in_batches(cells: Iterable[CellLike], size: int) -> Iterator[list[Cell]]:
    """Yield validated cells in lists of up to `size`, reading the input lazily."""
    if not isinstance(cells, Iterable) or isinstance(cells, str | bytes):
        raise CoordinateError(
            f"{excerpt(cells)} is not a collection of cells. Pass pairs such as [(0, 0), (1, 0)]."
        )
    checked = map(as_cell, cells)
    while batch := list(islice(checked, size)):
        yield batch


def whole_number(value: SupportsIndex, what: str, least: int = 0) -> int:
    """Return an argument as an int from `least` to BIGINT_MAX. `what` names it in the error."""
    try:
        number = _integer(value)
    except TypeError:
        raise InvalidInputError(f"Give {what} as an integer, not {excerpt(value)}.") from None
    if not least <= number <= BIGINT_MAX:
        raise InvalidInputError(
            f"Give {what} from {least} to 2**63 - 1, the end of BIGINT, not {excerpt(number)}."
        )
    return number


def _integer(value: SupportsIndex) -> int:
    if isinstance(value, bool):
        raise TypeError
    return operator.index(value)


def as_text(pattern: str) -> str:
    """Return a pattern argument with a ? for each character that UTF-8 cannot encode."""
    if not isinstance(pattern, str):
        raise InvalidInputError(f"Give the pattern as RLE or a name, not {excerpt(pattern)}.")
    return pattern.encode(errors="replace").decode()
