"""`lifekit upgrade`, `downgrade` and `repair`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import click

from lifekit.cli.aiming import Aim, aim
from lifekit.cli.check import print_report, status_of
from lifekit.cli.deploy_options import migration_options, writing_options
from lifekit.cli.edits import note_edits
from lifekit.cli.fleet.jobs import Job, Outcome
from lifekit.cli.fleet.survey import survey
from lifekit.cli.options import TAKES_NUMBERS
from lifekit.cli.output import note
from lifekit.cli.whereabouts import (
    HAS_OBJECTS_AND_NO_BOARD,
    is_in_a_project,
    refuse_to_add_the_board,
)
from lifekit.db.connection import Database
from lifekit.deploy import repair as repairing
from lifekit.deploy import runner
from lifekit.deploy.bridge import driving
from lifekit.deploy.check import Report
from lifekit.deploy.database.statements import stop_if
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.route import DOWN, REPAIR, UP
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError, NotMigratedError


@click.command()
@click.argument("rev", default="head")
@click.option("--board", is_flag=True, help="Add the board to a database that holds other things.")
@click.option(
    "--plan",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="Refuse unless the plan is still this one, from `diff --json`.",
)
@migration_options
def upgrade(rev: str, sql: bool, board: bool, keep_going: bool, **options: Any) -> None:
    """Migrate up to REV (default: head), creating the database if need be."""
    if board and is_in_a_project():
        raise click.UsageError("--board deploys Conway's Life. Run it outside your project.")
    if sql and options["plan"]:
        raise click.UsageError("--plan needs a server to compare with, so it cannot go with --sql.")
    where, may_be_astray = aim(options, says_where=not sql), not (board or is_in_a_project())
    if not sql:
        job = partial(_upgrade, rev, creates=not where.urls)
        first_check = _refuse_if_astray if may_be_astray else None
        _change(where, UP, rev, job, keep_going=keep_going, first_check=first_check)
    message = "STOP: this script adds Life and the database holds other things. Use --board"
    guard = f"{stop_if(HAS_OBJECTS_AND_NO_BOARD, message)};\n\n" if may_be_astray else ""
    script = runner.script(where.settings, rev, migrations=where.project)
    _print_script(script.replace("\n\n", f"\n\n{guard}", 1))
    note_edits(where.project, "deployed")


def _upgrade(revision: str, project: Project, settings: Settings, *, creates: bool) -> Outcome:
    return _arrival(driving.upgrade(project, settings, revision, creates=creates))


def _refuse_if_astray(settings: Settings) -> None:
    with (
        suppress(NotMigratedError, AccessDeniedError),  # the run creates it, or says why not
        Database(settings.url) as database,
        database.session() as session,
    ):
        refuse_to_add_the_board(session)


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("rev")
@click.option("--drop-cells", is_flag=True, help="Allow dropping the board's generations.")
@click.option("--drop-adopted", is_flag=True, help="Also drop what lifekit did not create.")
@migration_options
def downgrade(rev: str, sql: bool, keep_going: bool, **options: Any) -> None:
    """Migrate down to REV: a revision, -1 or base."""
    where = aim(options, says_where=not sql)
    if not sql:
        _change(where, DOWN, rev, partial(_downgrade, rev), keep_going=keep_going)
    if ":" not in rev:
        raise click.UsageError("With --sql, give the starting revision too, as in head:0002.")
    _print_script(runner.script(where.settings, rev, down=True, migrations=where.project))


def _downgrade(revision: str, project: Project, settings: Settings) -> Outcome:
    return _arrival(driving.downgrade(project, settings, revision))


@click.command()
@writing_options
def repair(keep_going: bool, **options: Any) -> None:
    """Redeploy what has drifted or is missing. Never touches your rows."""
    _change(aim(options), REPAIR, "", _repair, keep_going=keep_going)


def _repair(project: Project, settings: Settings) -> Outcome:
    mended, report = runner.inspect(settings, project, repairing.repair)
    for definition in mended:
        note(f"Redeployed the {definition}.")
    show = partial(_show_what_is_left, report)
    return Outcome("done", status_of(report), show=show, is_notable=bool(report.findings))


def _show_what_is_left(report: Report) -> None:
    print_report(report)
    if report.differences:
        note("Tables may hold data, so what is left is for you to alter by hand or to restore.")


def _change(
    where: Aim,
    action: str,
    revision: str,
    job: Job,
    *,
    keep_going: bool,
    first_check: Callable[[Settings], None] | None = None,
) -> NoReturn:
    """Run the job on each target, once `first_check` has passed them all."""
    if where.urls:
        from lifekit.cli.fleet.rollout import Release, roll_out  # loaded late, as in `survey`

        status = roll_out(where, Release(action, revision, job, first_check), keep_going=keep_going)
    else:
        if first_check:
            first_check(where.settings)
        status = survey(where, job, as_json=False)
    note_edits(where.project, "deployed")
    raise click.exceptions.Exit(status)


def _arrival(reached: driving.Reached | None) -> Outcome:
    if not reached:
        return Outcome("done")
    said = f"{reached[0]} is at revision {', '.join(reached[1]) or 'base'}."
    return Outcome("done", show=partial(note, said), is_notable=False)


def _print_script(script: str) -> None:
    """As UTF-8 in any locale, which is what the script declares."""
    sys.stdout.buffer.write(script.encode(errors="surrogateescape"))
