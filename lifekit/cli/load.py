"""`lifekit load` and `patterns`."""

import sys
from contextlib import closing
from pathlib import Path

import click
from click.core import ParameterSource

from lifekit import Board, patterns
from lifekit.cli.options import Integer, Integers, url_option
from lifekit.cli.output import counted, data, note
from lifekit.progress import tracked

_SOUP_OPTIONS = {"size", "density", "seed"}


@click.command()
@click.argument("source", metavar="FILE|NAME|-")
@click.option("--replace", is_flag=True, help="Delete the board's whole history first.")
@click.option("--at", type=Integers("X,Y"), help="Where its top left corner goes.")
@click.option("--gen", type=Integer(), metavar="G", help="The generation to take from a table.")
@click.option("--size", type=Integer(least=1), default=64, metavar="N", help="A soup's side: 64.")
@click.option("--density", type=float, default=0.35, metavar="P", help="A soup's density: 0.35.")
@click.option("--seed", type=Integer(), default=1, metavar="N", help="A soup's random seed: 1.")
@click.option(
    "--max-cells",
    type=Integer(least=0),
    default=patterns.MAX_CELLS,
    metavar="N",
    help=f"Raise the limit of {patterns.MAX_CELLS:,} cells.",
)
@url_option
@click.pass_context
def load(
    context: click.Context,
    source: str,
    replace: bool,
    at: tuple[int, int] | None,
    gen: int | None,
    size: int,
    density: float,
    seed: int,
    max_cells: int,
    url: str | None,
) -> None:
    """Seed the board from a file, a named pattern or stdin.

    Files may be RLE, plaintext, Life 1.05 or 1.06, macrocell or a table, gzipped or not.
    """
    is_file = source == "-" or (Path(source).exists() and not Path(source).is_dir())
    is_soup = not is_file and source.lower() == "soup"
    usable = {"gen"} if is_file else _SOUP_OPTIONS if is_soup else set()
    for name in sorted({"gen", *_SOUP_OPTIONS} - usable):
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(
                f"--{name} is only for a {'table' if name == 'gen' else 'soup'}."
            )

    with Board(url) as board:
        if is_file:
            file = sys.stdin.buffer if source == "-" else source
            pattern = patterns.read(file, gen=gen, max_cells=max_cells)
        elif is_soup:
            pattern = patterns.soup(size, density, seed, max_cells=max_cells)
        else:
            pattern = patterns.named(source)
        # Inserting in key order is much faster.
        cells = sorted(pattern.at(*at) if at else pattern)
        with closing(tracked("Loading", cells)) as loading:
            board.seed(loading, replace=replace)
    for warning in pattern.warnings:
        note(f"Warning: {warning}")
    note(f"Loaded {counted(len(cells), 'cell')} as generation 1.")


@click.command("patterns")
def list_patterns() -> None:
    """List the names that `lifekit load` knows."""
    for name, classic in patterns.CLASSICS.items():
        data(f"{name:15} {len(patterns.named(name).cells):3} cells  {classic.description}")
    data(f"{'soup':26} a random square; takes --size, --density and --seed")
