"""`lifekit history`, `verify` and `prune`."""

import shutil
from collections.abc import Set

import click

from lifekit import history
from lifekit import verify as judge
from lifekit.cli.options import Integer, url_option
from lifekit.cli.output import EXIT_DIFFERENCE, counted, data, note, speaks_unicode
from lifekit.cli.whereabouts import is_in_a_project
from lifekit.db.connection import Database
from lifekit.errors import InvalidInputError, NotSeededError
from lifekit.plane import Cell
from lifekit.progress import tracked
from lifekit.render.chart import population_chart


@click.command("history")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, a row for each generation.")
@url_option
def show_history(as_csv: bool, url: str | None) -> None:
    """Chart the population of the stored generations."""
    with Database(url) as database, database.session() as session, session.transaction():
        if is_in_a_project() and not session.rows("SHOW TABLES LIKE 'cells'"):
            raise InvalidInputError(
                "`lifekit history` charts a Life board, and this database has none. For your "
                "project, `lifekit log` tells what was deployed, and `lifekit status` what is due."
            )
        if history.last_number(session) is None:
            raise NotSeededError("Nothing seeded: run `lifekit load glider`.")
        points = ((count.generation, count.population) for count in history.census(session))
        if as_csv:
            data("generation,population")
            for generation, population in points:
                data(f"{generation},{population}")
        else:
            columns = shutil.get_terminal_size().columns
            data("\n".join(population_chart(list(points), columns, speaks_unicode())))


@click.command()
@url_option
def verify(url: str | None) -> None:
    """Check that each stored generation follows from the one before. Exits 1 if not."""
    with Database(url) as database, database.session() as session, session.transaction():
        verdict = judge.verify(history.generations(session), history.edits(session))
    for before, after in verdict.first_gaps:
        data(f"Not checked: the gap from generation {before} to {after}.")
    if unlisted := verdict.gap_count - len(verdict.first_gaps):
        data(f"Not checked: {counted(unlisted, 'more gap')}.")
    for number in verdict.edited:
        data(f"Generation {number} was edited by Place or Erase.")
    data(f"{counted(verdict.steps_checked, 'step')} checked and right.")
    if wrong := verdict.mismatch:
        data(
            f"Generation {wrong.generation} does not follow from the one before: "
            f"{_summary(wrong.missing)} missing, {_summary(wrong.surplus)} too many."
        )
        note(
            "Concurrent bare calls of NextGen, or your own INSERT or DELETE, can do that. To go "
            f"on from the last right one: CALL Rewind({wrong.generation - 1});"
        )
        raise click.exceptions.Exit(EXIT_DIFFERENCE)


@click.command()
@click.option("--keep", type=Integer(least=1), required=True, metavar="N", help="How many stay.")
@url_option
def prune(keep: int, url: str | None) -> None:
    """Delete all but the newest N generations, in batches."""
    with Database(url) as database, database.session() as session:
        deleted = sum(tracked("Pruning", history.prune(session, keep)))
    note(f"Deleted {counted(deleted, 'row')}.")


def _summary(cells: Set[Cell]) -> str:
    return counted(len(cells), "cell") + (f" such as {min(cells)}" if cells else "")
