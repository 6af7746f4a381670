"""`lifekit diff`."""

from dataclasses import asdict
from functools import partial
from typing import Any

import click

from lifekit.cli.aiming import aim
from lifekit.cli.deploy_options import fleet_options, permissions
from lifekit.cli.fleet.jobs import Outcome
from lifekit.cli.fleet.survey import survey
from lifekit.cli.options import json_option
from lifekit.cli.output import EXIT_DIFFERENCE, data, data_as_diff, note
from lifekit.deploy import runner
from lifekit.deploy.commands import diff as diffing
from lifekit.deploy.commands.diff import Entry, Preview
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import branches
from lifekit.deploy.settings import Settings
from lifekit.errors import CannotConnectError, NotMigratedError
from lifekit.text import some


@click.command()
@click.argument("rev", required=False)
@click.option("--exit-code", is_flag=True, help="Exit 1 for anything to do, or a refusal.")
@json_option
@permissions
@fleet_options
def diff(rev: str | None, exit_code: bool, as_json: bool, **options: Any) -> None:
    """Show the plan of `upgrade`, and the edits that are in no revision yet."""
    where = aim(options)
    with runner.frozen_sql(where.project) as history:
        if not rev:
            branches.expect_merged(history)
        edits = diffing.edits(history)
    job = partial(_diff, revision=rev or "heads", exit_code=exit_code)
    try:
        status = survey(where, job, as_json=as_json, edits=list(map(asdict, edits)))
    except CannotConnectError:
        _print_entries("Not yet in a revision:", [] if as_json else edits)
        raise
    _print_entries("\nNot yet in a revision:", [] if as_json else edits)
    raise click.exceptions.Exit(max(status, EXIT_DIFFERENCE if exit_code and edits else 0))


def _diff(project: Project, settings: Settings, *, revision: str, exit_code: bool) -> Outcome:
    try:
        preview = runner.inspect(settings, project, partial(diffing.preview, revision=revision))
    except NotMigratedError:
        note("The database does not exist yet. `lifekit upgrade` creates it, with everything.")
        with runner.frozen_sql(project) as history:
            preview = diffing.preview_of_all(history, revision, settings)
    summary = f"would run {some(preview.revisions)}" if preview.revisions else "nothing to do"
    return Outcome(
        "would be refused" if preview.plan.verdict.refusals else summary,
        EXIT_DIFFERENCE
        if exit_code and (preview.revisions or preview.plan.verdict.refusals)
        else 0,
        _plan_as_json(preview),
        partial(_print_plan, preview),
        is_notable=bool(preview.revisions),
    )


def _plan_as_json(preview: Preview) -> dict[str, Any]:
    plan = preview.plan
    moves = [stage.summary() for stage in plan.stages]
    notes = {
        "refusals": list(map(str, plan.verdict.refusals)),
        "warnings": plan.verdict.warnings,
        "assumptions": plan.assumptions,
        "hazards": [each.summary() for each in plan.hazards],
    }
    return {"moves": moves, "changes": list(map(asdict, preview.entries))} | notes


def _print_plan(preview: Preview) -> None:
    moves = [stage.move for stage in preview.plan.stages]
    for move in moves:
        if not move.alembic:
            data(
                f"Upgrading would first take back the half-done change of revision {move.revision}."
            )
    if revisions := [move.revision for move in moves if move.alembic]:
        data(f"Upgrading would run {some(revisions, 10)}.")
    if not moves:
        data("Upgrading would do nothing.")
    _print_entries("", preview.entries)
    for refusal in preview.plan.verdict.refusals:
        data(f"\nUpgrading would be refused. {refusal}", fg="red")
    for warning in preview.plan.verdict.warnings:
        note(f"Warning: {warning}")


def _print_entries(title: str, entries: list[Entry]) -> None:
    if title and entries:
        data(title)
    for entry in entries:
        data(f"\n{entry.heading}", bold=True)
        for flag in entry.flags:
            data(f"! {flag}", fg="yellow")
        if entry.diff:
            data_as_diff(entry.diff)
