"""Draw a generation in characters."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lifekit.generation import Generation
from lifekit.plane import Box
from lifekit.render.frame import Frame


@dataclass(frozen=True)
class _Font:
    """Glyphs for blocks of dots. A live dot adds `bits[row][column]` to the glyph's index."""

    bits: Sequence[Sequence[int]]
    glyphs: Sequence[str]

    def frame(self, box: Box, columns: int, lines: int) -> Frame:
        across = max(1, columns // len(self.glyphs[0]))
        return Frame.fitting(box, across * len(self.bits[0]), max(1, lines) * len(self.bits))

    def draw(self, frame: Frame, generation: Generation) -> list[str]:
        down, across = len(self.bits), len(self.bits[0])
        index: defaultdict[tuple[int, int], int] = defaultdict(int)
        for column, row in frame.dots(generation.cells):
            index[column // across, row // down] |= self.bits[row % down][column % across]
        places = range(-(-frame.columns // across))
        return [
            "".join(self.glyphs[index[place, line]] for place in places).rstrip()
            for line in range(-(-frame.rows // down))
        ]


_BRAILLE = [" ", *(chr(0x2800 + dots) for dots in range(1, 256))]
# From the largest cells to the smallest.
_UNICODE_FONTS = [
    _Font([[1]], ["· ", "██"]),
    _Font([[1], [2]], " ▀▄█"),
    _Font([[1, 8], [2, 16], [4, 32], [64, 128]], _BRAILLE),
]
_ASCII_FONTS = [_Font([[1]], [". ", "##"]), _Font([[1], [2]], " ',#")]


class Picture(NamedTuple):
    caption: list[str]
    lines: list[str]


def draw(
    generation: Generation, columns: int, lines: int, box: Box | None = None, unicode: bool = True
) -> Picture:
    """Return the largest picture that fits with its caption. `box` defaults to the colony's."""
    title = f"Generation {generation.number:,}, population {len(generation.cells):,}"
    if not generation.cells and not box:
        return Picture(textwrap.wrap(title, columns), [])
    box = box or Box.around(generation.cells)

    def caption(zoom: int) -> list[str]:
        where = f"{box}, 1 dot = {zoom:,} x {zoom:,} cells" if zoom > 1 else str(box)
        return textwrap.wrap(title, columns) + textwrap.wrap(where, columns)

    for font in _UNICODE_FONTS if unicode else _ASCII_FONTS:
        frame = font.frame(box, columns, lines - len(caption(1)))
        if frame.zoom == 1:
            break
    else:
        # Naming the zoom lengthens the caption, so leave room for the longest one.
        frame = font.frame(box, columns, lines - len(caption(max(box.width, box.height))))
    return Picture(caption(frame.zoom), font.draw(frame, generation))
