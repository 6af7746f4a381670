"""Commands that write a project's files."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import click

from lifekit.cli.aiming import here
from lifekit.cli.deploy_options import target_options
from lifekit.cli.output import EXIT_DIFFERENCE, data, data_as_diff, note
from lifekit.deploy import runner
from lifekit.deploy.commands import amend as amending
from lifekit.deploy.commands import init as scaffold
from lifekit.deploy.commands.revision import write_revision
from lifekit.deploy.guards.other_databases import misplaced
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import branches, freezing

_ONLY_UNSHIPPED = (
    "Warning: amend only a revision that has not been shipped. A database that has run it will "
    "not get these edits from `lifekit upgrade`."
)
_STEP: dict[str, Any] = {
    "multiple": True,
    "metavar": "FILE",
    "type": click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
}


def _undo_files(
    context: click.Context, option: click.Parameter, names: tuple[str, ...]
) -> tuple[Path, ...]:
    return tuple(_STEP["type"].convert(name or os.devnull, option, context) for name in names)


@click.command()
@click.option("--migrations", default="migrations", metavar="DIR", help="For the revisions.")
def init(migrations: str) -> None:
    """Start a project here, or join the Alembic project that is here."""
    changes = scaffold.init(Path.cwd(), migrations)
    for change in changes:
        note(change)
    note(
        "Next: `lifekit pull` a database, or add files to procedures/ and run `lifekit revision`."
        if changes
        else "This is a lifekit project already."
    )


@click.command()
@click.option("--overwrite", is_flag=True, help="Replace files that have local edits too.")
@click.option("--skip", multiple=True, metavar="NAME", help="Leave out the objects of this name.")
@click.option("--rows", multiple=True, metavar="TABLE", help="Write all its rows into rows/.")
@click.option("--grants", is_flag=True, help="Write the database's grants too.")
@target_options
def pull(skip: tuple[str, ...], rows: tuple[str, ...], grants: bool, **options: Any) -> None:
    """Write the database's objects into procedures/, the first time with a baseline revision.

    Exits 1 if it kept a local edit that the database contradicts.
    """
    from lifekit.deploy.commands import pull as pulling  # loaded late, to speed up `revision`

    Project.containing(Path.cwd())  # raises outside a project
    project, settings = here(options)
    pulled = runner.inspect(
        settings, project, partial(pulling.pull, choices=pulling.Choices(skip, rows, grants))
    )
    for line in (*pulled.changes, *(f"Warning: {warning}" for warning in pulled.warnings)):
        note(line)
    for heading, diff in pulled.table_diffs.items():
        data(heading, bold=True)
        data_as_diff(diff)
    if pulled.baseline:
        note(f"Wrote {os.path.relpath(pulled.baseline)}. `lifekit upgrade` records that baseline.")
    elif pulled.changes:
        note("`lifekit revision` freezes these edits.")
    elif not (pulled.kept or pulled.table_diffs):
        note("The database holds nothing new.")
    if pulled.kept:
        for edit in pulled.kept:
            note(f"Kept your edit of {edit}, although the live one changed too.")
        note("Commit your edits, run this with --overwrite, and merge the two.")
        raise click.exceptions.Exit(EXIT_DIFFERENCE)


@click.command()
@click.option("-m", "--message", default="", help="What the revision does.")
@click.option("--rev-id", metavar="ID", help="Default: a random one.")
@click.option("--before", help="Steps to run before the objects change.", **_STEP)
@click.option("--after", help="Steps to run once they have.", **_STEP)
@click.option(
    "--undo",
    multiple=True,
    metavar="FILE",
    callback=_undo_files,
    help="Steps with which a downgrade begins. An empty one says that there are none.",
)
@click.option(
    "--undo-after",
    multiple=True,
    metavar="FILE",
    callback=_undo_files,
    help="Steps with which a downgrade ends, once the objects are restored.",
)
@click.option("--head", metavar="REV", help="The branch to add to. Default: merge all.")
@click.option("--amend", is_flag=True, help="Fold them into the newest revision instead.")
def revision(
    message: str, rev_id: str | None, head: str | None, amend: bool, **steps: tuple[Path, ...]
) -> None:
    """Freeze the edits in the files, and any steps, as a new revision. Needs no server."""
    if amend and (message or rev_id or head):
        raise click.UsageError("--amend keeps the newest revision's message, id and place.")
    project, _ = here()
    if not Path.cwd().resolve().is_relative_to(project.root.resolve()):
        Project.containing(Path.cwd())  # raises: the board's revisions need its own checkout
    with runner.frozen_sql(project) as history:
        heads = [] if head else sorted(history.scripts.get_heads())
        found = freezing.pending(history, project.procedures, merging=not head)
        summary = [f"merge {' and '.join(heads)}"] * (len(heads) > 1)
        summary += [" ".join(item.to_diff_tuple()) for item in found]
        summary += [
            f"run {path.name} ({phase.replace('_', '-')})"
            for phase, paths in steps.items()
            for path in paths
        ]
        if not summary or (branches.are_permanent(history) and len(summary) == 1 and not head):
            note("Nothing to freeze: each file is as its last revision has it.")
            return
        title = message or summary[0][0].upper() + summary[0][1:]
        if amend:
            path = amending.amend(history, found, steps)
            summary.append(_ONLY_UNSHIPPED)
        else:
            path = write_revision(history, found, title, rev_id, steps, head)
        newest = (each for each in history.leading_to("heads") if Path(each.path) == path)
        can_undo = all(history.can_undo(each.revision) for each in newest)
    written = [item.definition for item in found if item.file and item.definition.kind.has_code]
    summary += [f"Note: {each}" for each in misplaced(written, project.own_names)]
    for line in (*summary, f"Wrote {os.path.relpath(path)}"):
        note(line)
    if not (can_undo or amend):
        note("It has no --undo, so no downgrade can pass it.")
