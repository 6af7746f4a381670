"""The board, drawn for this terminal."""

import shutil

import click

from lifekit.cli.output import has_colour, speaks_unicode
from lifekit.generation import Generation
from lifekit.plane import Box
from lifekit.render import terminal


def picture(generation: Generation, box: Box | None = None) -> str:
    """Draw a generation to fit the terminal, leaving one line for the prompt."""
    columns, lines = shutil.get_terminal_size()
    caption, cells = terminal.draw(generation, columns, lines - 1, box, speaks_unicode())
    if has_colour():
        caption[0] = click.style(caption[0], bold=True)
        cells = [click.style(line, fg="green") for line in cells]
    return "\n".join(caption + cells)
