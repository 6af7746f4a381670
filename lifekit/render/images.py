"""Draw generations as PNG and GIF images."""

import io
from collections.abc import Iterable, Iterator
from typing import Protocol

from PIL import Image

from lifekit.plane import Box, Cell
from lifekit.render.frame import Frame

PNG_SIDE = 1024
GIF_SIDE = 512
_DEAD, _LIVE, _NEARLY_DEAD = 0, 1, 2
_PALETTE = [250, 250, 247, 23, 82, 62, 250, 250, 246]
_LARGEST_DOT = 16
_LONGEST_DELAY_MS = 10 * (2**16 - 1)


class Colony(Protocol):
    @property
    def cells(self) -> frozenset[Cell]: ...


def png(generation: Colony, box: Box | None = None, side: int = PNG_SIDE) -> bytes:
    """Return a PNG of at most about `side` pixels a side, zoomed out if necessary."""
    frame = Frame.fitting(box or Box.around(generation.cells), side, side)
    output = io.BytesIO()
    _image(generation, frame, side).save(output, "PNG")
    return output.getvalue()


def gif(generations: Iterable[Colony], box: Box, milliseconds: int) -> bytes:
    """Return a looping GIF that shows the same box of each generation."""
    frame = Frame.fitting(box, GIF_SIDE, GIF_SIDE)
    images = _break_up_repeats(
        (_image(generation, frame, GIF_SIDE) for generation in generations),
        every=_LONGEST_DELAY_MS // max(1, milliseconds),
    )
    output = io.BytesIO()
    next(images).save(
        output, "GIF", save_all=True, append_images=images, duration=milliseconds, loop=0
    )
    return output.getvalue()


def _break_up_repeats(images: Iterable[Image.Image], every: int) -> Iterator[Image.Image]:
    """Yield the images, toggling one pixel's shade after each `every` of them.

    Pillow merges identical frames and adds up their delays, which would overflow 16 bits.
    """
    for number, image in enumerate(images):
        if number // every % 2:
            image.putpixel((0, 0), _NEARLY_DEAD)
        yield image


def _image(generation: Colony, frame: Frame, side: int) -> Image.Image:
    dot = max(1, min(_LARGEST_DOT, side // (max(frame.columns, frame.rows) + 2)))
    # Zoomed out, a lone glider would be one pixel and easy to miss.
    ink = 3 if frame.zoom > 1 and len(generation.cells) < side * 8 else dot - (dot >= 5)
    border = max(dot, 4)
    size = (frame.columns * dot + 2 * border, frame.rows * dot + 2 * border)
    image = Image.new("P", size, _DEAD)
    image.putpalette(_PALETTE)
    for column, row in frame.dots(generation.cells):
        left, top = border + column * dot, border + row * dot
        image.paste(_LIVE, (left, top, left + ink, top + ink))
    return image
