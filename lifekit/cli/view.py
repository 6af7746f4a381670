"""Commands that draw the board in the terminal."""

import click

from lifekit import Board
from lifekit.cli.options import Integer, Integers, url_option
from lifekit.cli.output import picture
from lifekit.plane import Box


def _as_box(
    _context: click.Context, _option: click.Parameter, corners: tuple[int, ...] | None
) -> Box | None:
    return Box.around([(corners[0], corners[1]), (corners[2], corners[3])]) if corners else None


box_option = click.option(
    "--box",
    type=Integers("X1,Y1,X2,Y2"),
    callback=_as_box,
    help="Draw only what lies between two opposite corners.",
)


@click.command()
@click.option("--gen", type=Integer(), metavar="G", help="A stored generation. Default: the last.")
@box_option
@url_option
def show(gen: int | None, box: Box | None, url: str | None) -> None:
    """Draw a generation, zoomed out as far as the terminal needs."""
    with Board(url) as board:
        print(picture(board.last_gen() if gen is None else board.generation(gen), box))


COMMANDS = [show]
