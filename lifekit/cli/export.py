"""`lifekit export`."""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import click

from lifekit import Board, Generation, history
from lifekit.cli.options import Integer, box_option, gen_option, url_option
from lifekit.cli.output import note
from lifekit.db.connection import Database
from lifekit.errors import LimitError, NoSuchGenerationError
from lifekit.files import write_whole
from lifekit.patterns import life106, plaintext, rle, table
from lifekit.plane import BIGINT_MAX, BIGINT_MIN, Box
from lifekit.render import images

_WRITERS = {
    "rle": rle.write,
    "cells": plaintext.write,
    "life106": life106.write,
    "csv": table.write,
}
_FORMATS = [*_WRITERS, "png", "gif"]
_EXTENSIONS = {f".{name}": name for name in _FORMATS} | {".lif": "life106", ".life": "life106"}
_MAX_FRAMES = 2_000


@click.command()
@gen_option
@click.option(
    "--format",
    "format_name",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="Default: by FILE's extension, else rle.",
)
@click.option("-o", "--output", default="-", metavar="FILE", help="Default: stdout.")
@click.option("--from", "first", type=Integer(), metavar="G", help="A GIF's first generation.")
@click.option("--to", "last", type=Integer(), metavar="G", help="A GIF's last generation.")
@click.option("--fps", type=click.IntRange(1, 50), default=10, help="A GIF's frames a second: 10.")
@box_option
@url_option
def export(
    gen: int | None,
    format_name: str | None,
    output: str,
    first: int | None,
    last: int | None,
    fps: int,
    box: Box | None,
    url: str | None,
) -> None:
    """Write a pattern file, a PNG or an animated GIF."""
    if output.endswith(("/", os.sep, "/.")) or not output:
        raise click.UsageError("-o names a folder. Add the file's name, as in pictures/board.png.")
    format_name = format_name or _format_of(output)
    if (first, last) != (None, None) and (format_name != "gif" or gen is not None):
        raise click.UsageError("--from and --to are for a GIF, and replace --gen.")
    if box and format_name in _WRITERS:
        raise click.UsageError("--box is for a PNG or a GIF.")
    if format_name not in _WRITERS and output == "-" and sys.stdout.isatty():
        raise click.UsageError("An image would garble the terminal. Name a file with -o.")

    chunks: Iterable[bytes]
    if format_name == "gif":
        span = (first, last) if gen is None else (gen, gen)
        chunks = [_animation(url, *span, box, fps)]
    else:
        with Board(url) as board:
            generation = board.last_gen() if gen is None else board.generation(gen)
        is_png = format_name == "png"
        chunks = [images.png(generation, box)] if is_png else _text(generation, format_name)

    if output == "-":
        sys.stdout.buffer.writelines(chunks)
    else:
        write_whole(Path(output), chunks)


def _format_of(output: str) -> str:
    extension = Path(output).suffix.lower()
    if extension and extension not in _EXTENSIONS:
        raise click.UsageError(f"Give --format, or a FILE that ends in {', '.join(_EXTENSIONS)}.")
    return _EXTENSIONS.get(extension, "rle")


def _text(generation: Generation, format_name: str) -> Iterator[bytes]:
    if format_name == "rle" and max(map(abs, Box.around(generation.cells))) > rle.GOLLY_REACH:
        note("Warning: Golly cannot open cells over 10^9 from the origin. `lifekit load` can.")
    return map(str.encode, _WRITERS[format_name](generation))


def _animation(
    url: str | None, first: int | None, last: int | None, box: Box | None, fps: int
) -> bytes:
    span = BIGINT_MIN if first is None else first, BIGINT_MAX if last is None else last
    with Database(url) as database, database.session() as session, session.transaction():
        counts = list(islice(history.census(session, *span), _MAX_FRAMES + 1))
        if not counts:
            raise NoSuchGenerationError(
                "No generation is stored in that range. `lifekit history` lists those that are."
            )
        if len(counts) > _MAX_FRAMES:
            raise LimitError(f"A GIF takes {_MAX_FRAMES:,} frames at most. Give --from and --to.")
        box = box or Box.enclosing(count.box for count in counts if count.box)
        return images.gif(history.generations(session, *span), box, round(100 / fps) * 10)
