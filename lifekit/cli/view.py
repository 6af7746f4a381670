"""Commands that draw the board in the terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

import click
from rich.console import Console
from rich.control import Control
from rich.text import Text

from lifekit import Board, Generation
from lifekit.cli.options import Integer, box_option, gen_option, url_option
from lifekit.cli.pictures import picture
from lifekit.errors import NotSeededError
from lifekit.plane import Box


@click.command()
@gen_option
@box_option
@url_option
def show(gen: int | None, box: Box | None, url: str | None) -> None:
    """Draw a generation, zoomed out as far as the terminal needs."""
    with Board(url) as board:
        print(picture(board.last_gen() if gen is None else board.generation(gen), box))


@click.command()
@click.option("--follow", is_flag=True, help="Only read, and show what other clients do.")
@click.option("--steps", type=Integer(least=0), metavar="N", help="Stop after N. Default: Ctrl-C.")
@click.option("--fps", type=click.IntRange(1, 1000), default=10, help="Frames a second: 10.")
@box_option
@url_option
def watch(follow: bool, steps: int | None, fps: int, box: Box | None, url: str | None) -> None:
    """Animate the board while stepping it."""
    with Board(url) as board, suppress(KeyboardInterrupt), _screen() as display:
        generations = (_followed if follow else _stepped)(board, _ticks(fps))
        view = box
        for generation in islice(generations, None if steps is None else min(steps + 1, 2**62)):
            view = box or _steady_view(view, generation)
            display(picture(generation, view) if generation else "Waiting for a seed.")


def _ticks(fps: int) -> Iterator[None]:
    while True:
        due = time.monotonic() + 1 / fps
        yield
        time.sleep(max(0, due - time.monotonic()))


def _stepped(board: Board, ticks: Iterator[None]) -> Iterator[Generation | None]:
    next(ticks)
    generation = board.last_gen()
    yield generation
    for _ in ticks:
        if not generation.cells:
            return  # the colony has died
        generation = board.step()
        yield generation


def _followed(board: Board, ticks: Iterator[None]) -> Iterator[Generation | None]:
    shown: object = object()
    for _ in ticks:
        generation = None
        with suppress(NotSeededError):
            generation = board.last_gen()
        if generation != shown:
            shown = generation
            yield generation


def _steady_view(view: Box | None, generation: Generation | None) -> Box | None:
    """Return the box to draw: the same one while the colony fits it, so that movement shows."""
    if not generation or not generation.cells:
        return view
    colony = Box.around(generation.cells)
    margin = 3 + min(colony.width, colony.height) // 8
    roomy = Box(*(edge - margin for edge in colony[:2]), *(edge + margin for edge in colony[2:]))
    if view and Box.enclosing([view, colony]) == view and view.width < 8 * roomy.width:
        return view
    return roomy


@contextmanager
def _screen() -> Iterator[Callable[[str], None]]:
    """Yield a function that displays a frame.

    A terminal gets its alternate screen, and keeps the last frame. A pipe gets every frame.
    """
    console = Console()
    if not sys.stdout.isatty() or console.is_dumb_terminal:
        yield lambda frame: print(frame, end="\n\n", flush=True)
        return
    last = ""
    try:
        with console.screen() as screen:

            def display(frame: str) -> None:
                nonlocal last
                last = frame
                console.control(Control.home())
                screen.update(Text.from_ansi(frame, no_wrap=True))

            yield display
    finally:
        print(last)
