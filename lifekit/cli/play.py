"""Commands that step, edit and query the board, and `lifekit status`."""

import os
import sys
from typing import Any

import click

from lifekit import Board, Generation, history, progress
from lifekit.cli.options import (
    TAKES_NUMBERS,
    Integer,
    env_option,
    jobs_option,
    json_option,
    targets_option,
    url_option,
    x_option,
)
from lifekit.cli.output import data, data_as_json, note
from lifekit.cli.whereabouts import is_in_a_project
from lifekit.db import target
from lifekit.db.connection import Database

_FATES = {
    "dies": "It dies after {after_steps:,} steps.",
    "still": "It is still after {after_steps:,} steps.",
    "oscillator": "It is an oscillator of period {period} after {after_steps:,} steps.",
    "spaceship": "It is a spaceship after {after_steps:,} steps: ({dx}, {dy}) in every {period}.",
    "settles": "It settles after {after_steps:,} steps: its population then repeated with period "
    "{period} for {watched_steps} steps.",
    "unknown": "Its fate is unknown after {max_steps:,} steps.",
}


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("n", type=Integer(least=0), default=1)
@url_option
def step(n: int, url: str | None) -> None:
    """Call NextGen N times (default 1), storing every generation."""
    with Board(url) as board, progress.progress("Stepping", n, fewest=2) as advance:
        if n < 2 or not progress.is_shown():
            generation = board.step(n)  # which reads only the last generation
        else:
            for _ in range(n):
                generation = board.step()
                advance()
    _report(generation)


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("n", type=Integer(least=0))
@click.option("--max-cells", type=Integer(least=0), metavar="N", help="Raise the result's limit.")
@click.option("--max-blocks", type=Integer(least=0), metavar="N", help="Raise the working limit.")
@url_option
def advance(n: int, max_cells: int | None, max_blocks: int | None, url: str | None) -> None:
    """Jump N generations (1000, 1e12 or 2^40), storing only the last."""
    with Board(url) as board, progress.progress("Advancing"):
        generation = board.advance(n, max_cells=max_cells, max_blocks=max_blocks)
    _report(generation)


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("source", metavar="FILE|NAME|RLE|-")
@click.argument("x", type=Integer())
@click.argument("y", type=Integer())
@url_option
def place(source: str, x: int, y: int, url: str | None) -> None:
    """Add a pattern to the newest generation, with its top left corner at X, Y."""
    if source == "-" or os.path.isfile(source):  # noqa: PTH113 - Path raises for long RLE
        from lifekit.patterns import read, rle

        pattern = read(sys.stdin.buffer if source == "-" else source)
        for warning in pattern.warnings:
            note(f"Warning: {warning}")
        source = "".join(rle.write(Generation(1, pattern.cells)))
    with Board(url) as board:
        _report(board.place(source, x, y))


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("corners", metavar="X1 Y1 X2 Y2", type=Integer(), nargs=4)
@url_option
def erase(corners: tuple[int, int, int, int], url: str | None) -> None:
    """Clear a box of the newest generation."""
    with Board(url) as board:
        _report(board.erase(*corners))


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("gen", type=Integer())
@url_option
def rewind(gen: int, url: str | None) -> None:
    """Make GEN the newest generation again, deleting those after it."""
    with Board(url) as board:
        _report(board.rewind(gen))


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("n", type=Integer(least=0))
@click.option("--every", type=Integer(least=1), metavar="N", help="Default: only at the end.")
@url_option
def forecast(n: int, every: int | None, url: str | None) -> None:
    """Print the population up to N steps ahead, as CSV, storing nothing."""
    with Board(url) as board:
        rows = board.forecast(n, every)
    data("generation,population")
    for generation, population in rows:
        data(f"{generation},{population}")


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("max_steps", type=Integer(least=0), default=6000)
@json_option
@url_option
def fate(max_steps: int, as_json: bool, url: str | None) -> None:
    """Say what the colony becomes within MAX_STEPS (default 6000), storing nothing."""
    with Board(url) as board:
        found = board.fate(max_steps)._asdict()
    if as_json:
        data_as_json(found)
    else:
        data(_FATES[found["fate"]].format(max_steps=max_steps, **found))


@click.command()
@json_option
@targets_option
@jobs_option
@env_option
@x_option
@url_option
def status(as_json: bool, url: str | None, **options: Any) -> None:
    """Show where your project stands in the database, or else where the board does."""
    names_targets = options.get("targets") or options.get("environment")
    names_targets = names_targets or (
        (url or os.environ.get("LIFEKIT_URL")) and target.is_pattern(url)
    )
    if names_targets or is_in_a_project():
        from lifekit.cli import project_status  # loaded late: it imports Alembic

        if names_targets or not project_status.is_only_a_board(url):
            project_status.show(url, as_json=as_json, **options)
            return
    with Database(url) as database, database.session() as session, session.transaction():
        revision = ", ".join(history.revisions(session)) or None
        last = history.last_number(session) if revision else None
        count = None if last is None else next(history.census(session, last, last))
    box = count.box if count else None
    if as_json:
        data_as_json(
            {
                "target": str(database),
                "revision": revision,
                "generation": last,
                "population": count.population if count else 0,
                "bounding_box": box._asdict() if box else None,
            }
        )
        return
    data(f"target        {database}")
    data(f"revision      {revision or 'none: run `lifekit upgrade`'}")
    if count:
        data(f"generation    {count.generation}")
        data(f"population    {count.population}")
        data(f"bounding box  {box or 'none'}")
    elif revision:
        data("generation    none: run `lifekit load glider`")


def _report(generation: Generation) -> None:
    data(f"Generation {generation.number}, population {len(generation.cells)}")
