"""Data goes to stdout, everything else to stderr."""

import json
import os
import sys
from contextlib import suppress
from typing import Any

import click

from lifekit.errors import BrokenObjectsError
from lifekit.text import printable

EXIT_DIFFERENCE = 1
EXIT_ERROR = 2


def status_for(error: Exception) -> int:
    return EXIT_DIFFERENCE if isinstance(error, BrokenObjectsError) else EXIT_ERROR


def data(text: str, **style: Any) -> None:
    text = printable(text)
    print(click.style(text, **style) if style and has_colour() else text)


def data_as_diff(diff: str) -> None:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for line in diff.split("\n"):
        data(line, **({"fg": colours[line[0]]} if line[:1] in colours else {}))


def data_as_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def note(text: str) -> None:
    with suppress(OSError):  # after SIGHUP the terminal is gone
        print(printable(text), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def speaks_unicode() -> bool:
    return (sys.stdout.encoding or "").lower().startswith("utf")


def has_colour() -> bool:
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return is_wanted and sys.stdout.isatty()
