"""Commands that look at a deployment and change nothing."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from lifekit.cli.deploy_options import (
    fleet_options,
    here,
    note_edits,
    one_or_survey,
    permissions,
    target_options,
)
from lifekit.cli.options import json_option
from lifekit.cli.output import (
    EXIT_DIFFERENCE,
    EXIT_ERROR,
    Outcome,
    counted,
    data,
    data_as_diff,
    data_as_json,
    note,
)
from lifekit.cli.whereabouts import is_in_a_project
from lifekit.deploy import check as checking
from lifekit.deploy import runner
from lifekit.deploy.actions.base import listed
from lifekit.deploy.bridge import driving
from lifekit.deploy.commands.check_release import unfinished
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import branches
from lifekit.deploy.settings import Settings
from lifekit.errors import CannotConnectError, NotMigratedError
from lifekit.sql.definition import Definition
from lifekit.text import some

if TYPE_CHECKING:
    from lifekit.deploy.commands.diff import Entry, Preview


@click.command()
@json_option
@fleet_options
def check(as_json: bool, **options: Any) -> None:
    """Compare the server with its revision.

    Exits 0 if all is equal, 1 if something differs, and 2 if something could not be seen.
    """
    project, settings = one_or_survey(_check_one, options, "checked", as_json=as_json)
    report = runner.inspect(settings, project, checking.check)
    if as_json:
        data_as_json(_report_as_json(report))
    else:
        print_report(report)
    note_edits(project, "checked")
    if any(isinstance(each.subject, Definition) for each in report.differences):
        keep = " To keep a change instead, `lifekit pull` it." if is_in_a_project() else ""
        note(f"`lifekit repair` redeploys what differs.{keep}")
    exit_by(report)


def _check_one(project: Project, settings: Settings) -> Outcome:
    report = runner.inspect(settings, project, checking.check)
    if report.findings or report.unmanaged or report.left_out:
        print_report(report)
    is_hotfix = any(isinstance(each.subject, Definition) and each.diff for each in report.findings)
    state = ("clean", "has a hotfix" if is_hotfix else "differs", "not all seen")[status_of(report)]
    pending = f", {len(report.pending)} pending" * bool(report.pending)
    return Outcome(
        f"at {report.revision}, {state}{pending}", status_of(report), _report_as_json(report)
    )


def _report_as_json(report: checking.Report) -> dict[str, Any]:
    findings = [
        {"kind": f.subject.kind.lower(), "name": f.subject.name}
        | {"status": f.status.value, "detail": f.detail, "diff": f.diff}
        for f in report.findings
    ]
    unmanaged = [{"kind": each.kind.lower(), "name": each.name} for each in report.unmanaged]
    verdict = {"revision": report.revision, "ok": not findings, "findings": findings}
    left_out = [{"kind": each.kind.lower(), "name": each.name} for each in report.left_out]
    return verdict | {"pending": report.pending, "unmanaged": unmanaged, "left_out": left_out}


def print_report(report: checking.Report) -> None:
    for finding in report.findings:
        data(f"{finding.status}: {finding.subject}: {finding.detail}")
        if finding.diff:
            data_as_diff(finding.diff)
    if not report.findings:
        data(f"All {counted(len(report.objects), 'object')} match revision {report.revision}.")
    for definition, risk in report.left_out.items():
        data(f"left out: {definition}, so {risk}. `lifekit repair` adds it, or says what it needs.")
    for revision in report.pending:
        data(f"pending: revision {revision}")
    for live in report.unmanaged:
        data(f"unmanaged: {live}")


def exit_by(report: checking.Report) -> None:
    if report.findings:
        raise click.exceptions.Exit(status_of(report))


def status_of(report: checking.Report) -> int:
    return EXIT_DIFFERENCE if report.differences else EXIT_ERROR if report.findings else 0


@click.command()
@click.argument("rev", required=False)
@click.option("--exit-code", is_flag=True, help="Exit 1 if there is anything to show.")
@json_option
@permissions
@fleet_options
def diff(rev: str | None, exit_code: bool, as_json: bool, **options: Any) -> None:
    """Show the plan of `upgrade`, and the edits that are in no revision yet."""
    from lifekit.deploy.commands import diff as diffing  # `check` needs no planner

    job = partial(_diff_one, revision=rev, exit_code=exit_code)
    project, settings = one_or_survey(job, options, "shown", as_json=as_json, edits_count=exit_code)
    with runner.frozen_sql(project) as history:
        if not rev:
            branches.expect_merged(history)
        rev, edits = rev or "heads", diffing.edits(history)
        try:
            preview = runner.inspect(settings, project, partial(diffing.preview, revision=rev))
        except NotMigratedError:
            note("The database does not exist yet. `lifekit upgrade` creates it, with everything.")
            preview = diffing.preview_of_all(history, rev, settings)
        except CannotConnectError:
            _print_entries("Not yet in a revision:", [] if as_json else edits)
            raise
    if as_json:
        data_as_json(plan_as_json(preview) | {"edits": list(map(asdict, edits))})
    else:
        print_plan(preview)
        _print_entries("\nNot yet in a revision:", edits)
    if exit_code and (preview.revisions or edits):
        raise click.exceptions.Exit(EXIT_DIFFERENCE)


def _diff_one(
    project: Project, settings: Settings, *, revision: str | None, exit_code: bool
) -> Outcome:
    from lifekit.deploy.commands import diff as diffing

    with runner.frozen_sql(project) as history:
        if not revision:
            branches.expect_merged(history)
    work = partial(diffing.preview, revision=revision or "heads")
    preview = runner.inspect(settings, project, work)
    if preview.revisions:
        print_plan(preview)
    summary = f"would run {some(preview.revisions)}" if preview.revisions else "nothing to do"
    status = EXIT_DIFFERENCE * bool(exit_code and preview.revisions)
    return Outcome(
        "would be refused" if preview.plan.verdict.refusals else summary,
        status,
        plan_as_json(preview),
    )


def plan_as_json(preview: "Preview") -> dict[str, Any]:
    plan = preview.plan
    moves = [
        {"action": stage.move.action, "revision": stage.move.revision}
        | {"operations": [each.summary() for each in listed(stage.actions)]}
        for stage in plan.stages
    ]
    notes = {
        "refusals": list(map(str, plan.verdict.refusals)),
        "warnings": plan.verdict.warnings,
        "assumptions": plan.assumptions,
    }
    return {"moves": moves, "changes": list(map(asdict, preview.entries))} | notes


def print_plan(preview: "Preview") -> None:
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


def _print_entries(title: str, entries: list["Entry"]) -> None:
    if title and entries:
        data(title)
    for entry in entries:
        data(f"\n{entry.heading}", bold=True)
        for flag in entry.flags:
            data(f"! {flag}", fg="yellow")
        if entry.diff:
            data_as_diff(entry.diff)


@click.command("log")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), default=20, help="How many: 20.")
@json_option
@target_options
def show_log(limit: int, as_json: bool, **options: Any) -> None:
    """Tell who deployed what, when, and how it ended, with any text that was overwritten."""
    project, settings = here(options)
    look = partial(driving.inspect, project, settings, in_any_environment=True)
    entries = look(lambda catalog, *_: project.log.read(catalog, limit))
    if as_json:
        times = ("started_at", "ended_at")
        data_as_json(
            [
                row | {name: row[name] and f"{row[name].isoformat()}Z" for name in times}
                for row in map(asdict, entries)
            ]
        )
        return
    for entry in entries:
        who = f"{entry.account} ({entry.operator or 'a script'})"
        started = f"{entry.started_at:%Y-%m-%d %H:%M:%S} UTC"
        data(f"{started}  {entry.action} {entry.revision}  by {who}: {entry.outcome}", bold=True)
        for line in entry.objects:
            data(f"    {line}")
        for name, text in entry.overwritten.items():
            data(f"    overwrote the {name}, which was:")
            data("".join(f"        {line}" for line in text.splitlines(keepends=True)))
    if entries and entries[0].outcome != "done":
        for half in look(lambda catalog, history, _: unfinished(catalog, history)):
            data(f"Now {half}.")
    if not entries:
        note("Nothing has been logged in this database.")
