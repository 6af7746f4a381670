"""`lifekit history`, `verify` and `prune`."""

import shutil
from collections.abc import Set
from typing import Any

import click

from lifekit import history
from lifekit import verify as judge
from lifekit.cli.options import Integer, env_option, json_option, url_option, x_option
from lifekit.cli.output import EXIT_DIFFERENCE, counted, data, note, speaks_unicode
from lifekit.cli.whereabouts import is_in_a_project
from lifekit.db.connection import Database
from lifekit.errors import NotSeededError
from lifekit.plane import Cell
from lifekit.progress import tracked
from lifekit.render.chart import population_chart


@click.command("history")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, a row for each generation.")
@json_option
@env_option
@x_option
@url_option
def show_history(as_csv: bool, as_json: bool, url: str | None, **options: Any) -> None:
    """List a project's revisions, or chart the population of a board's stored generations."""
    if is_in_a_project() and not as_csv:
        from lifekit.cli import project_history, project_status  # loaded late: the engine is slow

        if as_json or options["environment"] or not project_status.is_only_a_board(url):
            raise click.exceptions.Exit(project_history.show(as_json=as_json, url=url, **options))
    if as_json:
        raise click.UsageError("--json is for a project's revisions. For a board, use --csv.")
    with Database(url) as database, database.session() as session, session.transaction():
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
