"""One stored generation."""

from dataclasses import dataclass

from lifekit.plane import Cell


@dataclass(frozen=True, repr=False)
class Generation:
    """The live cells at one time. A seeded board starts at number 1."""

    number: int
    cells: frozenset[Cell]

    def __repr__(self) -> str:
        count = len(self.cells)
        return f"<Generation {self.number}: {count} cell{'' if count == 1 else 's'}>"

    def _repr_png_(self) -> bytes:
        """Notebooks show this picture."""
        from lifekit.render import images

        return images.png(self, side=400)
