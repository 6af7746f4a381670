"""Commands that move the board on, or say where it is."""

import click

from lifekit import Board, Generation, history
from lifekit.cli.options import TAKES_NUMBERS, Integer, json_option, url_option
from lifekit.cli.output import data, data_as_json, progress
from lifekit.connection import Database


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("n", type=Integer(least=0), default=1)
@url_option
def step(n: int, url: str | None) -> None:
    """Call NextGen N times (default 1), storing every generation."""
    with Board(url) as board, progress() as bars:
        if bars.disable or n < 2:
            generation = board.step(n)
        else:
            task = bars.add_task("Stepping", total=n)
            for _ in range(n):
                generation = board.step()
                bars.advance(task)
    _report(generation)


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("n", type=Integer(least=0))
@click.option("--max-cells", type=Integer(least=0), metavar="N", help="Raise the result's limit.")
@click.option("--max-blocks", type=Integer(least=0), metavar="N", help="Raise the working limit.")
@url_option
def advance(n: int, max_cells: int | None, max_blocks: int | None, url: str | None) -> None:
    """Jump N generations (1000, 1e12 or 2^40), storing only the last."""
    with Board(url) as board, progress() as bars:
        bars.add_task("Advancing", total=None)
        generation = board.advance(n, max_cells=max_cells, max_blocks=max_blocks)
    _report(generation)


@click.command()
@json_option
@url_option
def status(as_json: bool, url: str | None) -> None:
    """Show target, revision, generation, population and bounding box."""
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
