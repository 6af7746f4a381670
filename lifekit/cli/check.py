"""`lifekit check`."""

from functools import partial
from typing import Any

import click

from lifekit.cli.aiming import aim
from lifekit.cli.deploy_options import fleet_options
from lifekit.cli.edits import note_edits
from lifekit.cli.fleet.jobs import Outcome
from lifekit.cli.fleet.survey import survey
from lifekit.cli.options import json_option
from lifekit.cli.output import EXIT_DIFFERENCE, EXIT_ERROR, counted, data, data_as_diff, note
from lifekit.cli.whereabouts import is_in_a_project
from lifekit.deploy import check as checking
from lifekit.deploy import runner
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.sql.definition import Definition


@click.command()
@json_option
@fleet_options
def check(as_json: bool, **options: Any) -> None:
    """Compare the server with its revision.

    Exits 0 if all is equal, 1 if something differs, and 2 if something could not be seen.
    """
    where = aim(options)
    status = survey(where, _check, as_json=as_json)
    note_edits(where.project, "checked")
    raise click.exceptions.Exit(status)


def _check(project: Project, settings: Settings) -> Outcome:
    report = runner.inspect(settings, project, checking.check)
    is_hotfix = any(isinstance(each.subject, Definition) and each.diff for each in report.findings)
    state = ("clean", "has a hotfix" if is_hotfix else "differs", "not all seen")[status_of(report)]
    pending = f", {len(report.pending)} pending" if report.pending else ""
    return Outcome(
        f"at {report.revision}, {state}{pending}",
        status_of(report),
        _report_as_json(report),
        partial(_show, report),
        is_notable=bool(report.findings or report.unmanaged or report.left_out),
    )


def _show(report: checking.Report) -> None:
    print_report(report)
    if any(isinstance(each.subject, Definition) for each in report.differences):
        keep = " To keep a change instead, `lifekit pull` it." if is_in_a_project() else ""
        note(f"`lifekit repair` redeploys what differs.{keep}")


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


def status_of(report: checking.Report) -> int:
    return EXIT_DIFFERENCE if report.differences else EXIT_ERROR if report.findings else 0
