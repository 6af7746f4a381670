"""Data goes to stdout, everything else to stderr."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from lifekit.generation import Generation
from lifekit.plane import Box
from lifekit.render import terminal
from lifekit.text import printable

EXIT_DIFFERENCE = 1
EXIT_ERROR = 2
EXIT_INTERRUPTED = 130


def data(text: str) -> None:
    print(printable(text))


def data_as_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def note(text: str) -> None:
    with suppress(OSError):  # after SIGHUP the terminal is gone
        print(printable(text), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def speaks_unicode() -> bool:
    return (sys.stdout.encoding or "").lower().startswith("utf")


def picture(generation: Generation, box: Box | None = None) -> str:
    """A drawing that leaves one line of the terminal free, for the prompt."""
    columns, lines = shutil.get_terminal_size()
    caption, cells = terminal.draw(generation, columns, lines - 1, box, speaks_unicode())
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        caption[0] = click.style(caption[0], bold=True)
        cells = [click.style(line, fg="green") for line in cells]
    return "\n".join(caption + cells)


@contextmanager
def progress() -> Iterator[Progress]:
    """Progress bars, shown only on a terminal."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not sys.stderr.isatty()
    bars = Progress(*columns, console=Console(stderr=True), transient=True, disable=hidden)
    if hidden:
        yield bars
    else:
        with bars:
            yield bars
