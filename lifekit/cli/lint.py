"""Commands that find what is broken before a caller does."""

import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import click

from lifekit.cli.aiming import aim, here
from lifekit.cli.deploy_options import fleet_options
from lifekit.cli.edits import note_edits
from lifekit.cli.fleet.jobs import Outcome
from lifekit.cli.fleet.survey import survey
from lifekit.cli.options import json_option, server_option, x_option
from lifekit.cli.output import (
    EXIT_DIFFERENCE,
    EXIT_ERROR,
    counted,
    data,
    note,
)
from lifekit.deploy import lint as linting
from lifekit.deploy import runner
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.lint.report import BASELINE, Finding, Report
from lifekit.lint.report import accept as accept_findings
from lifekit.workspace import rehearse as rehearsal

_LISTS = ("findings", "warnings", "accepted", "waived", "unchecked", "cannot_see")
strict_option = click.option("--strict", is_flag=True, help="Fail for a warning too.")


@click.command()
@json_option
@click.option("-v", "--verbose", is_flag=True, help="Also list what is waived or unchecked.")
@strict_option
@click.option("--accept", is_flag=True, help=f"Record today's findings in {BASELINE}.")
@fleet_options
def lint(as_json: bool, verbose: bool, strict: bool, accept: bool, **options: Any) -> None:
    """Have the server resolve every statement inside each object, running none.

    Exits 0 if nothing is wrong, 1 for a finding, and 2 if something could not be seen.
    """
    where = aim(options)
    if accept and (where.urls or options["targets"]):
        raise click.UsageError("--accept takes the findings of one database. Name it with --url.")
    job = partial(_lint, verbose=verbose, strict=strict, accept=accept)
    status = survey(where, job, as_json=as_json)
    note_edits(where.project, "linted")
    raise click.exceptions.Exit(status)


def _lint(
    project: Project, settings: Settings, *, verbose: bool, strict: bool, accept: bool
) -> Outcome:
    report = runner.inspect(settings, project, linting.lint)
    if accept and not report.cannot_see:
        note(f"Wrote {os.path.relpath(accept_findings(report, project))}. Commit it.")
    return Outcome(
        counted(len(report.findings), "finding"),
        status_of(report, strict=strict),
        report_as_json(report, strict=strict),
        partial(print_findings, report, verbose=verbose),
        is_notable=bool(verbose or report.findings or report.warnings or report.cannot_see),
    )


def status_of(report: Report, *, strict: bool = False) -> int:
    if report.findings or (strict and report.warnings):
        return EXIT_DIFFERENCE
    return EXIT_ERROR if report.cannot_see else 0


def report_as_json(report: Report, *, strict: bool) -> dict[str, Any]:
    lists = {name: list(map(_as_json, getattr(report, name))) for name in _LISTS}
    counts = {"objects": report.objects, "statements": report.statements}
    return {"ok": not status_of(report, strict=strict)} | counts | lists | {"stale": report.stale}


@click.command()
@click.option("--down-to", default="base", metavar="REV", help="How far back to go. Default: base.")
@strict_option
@x_option
@server_option
def rehearse(down_to: str, x_arguments: tuple[str, ...], url: str | None, strict: bool) -> None:
    """Migrate a throwaway database up, lint it, go down and up again. Exits 1 if that fails."""
    project, _ = here({"x_arguments": x_arguments})
    result = rehearsal.rehearse(project, Settings(url, x_arguments=x_arguments), down_to)
    if result.linted.objects:
        print_findings(result.linted)
    for line in (*result.remarks, *result.failures):
        data(line)
    if result.failures or status_of(result.linted, strict=strict) == EXIT_DIFFERENCE:
        data("The rehearsal failed.")
        raise click.exceptions.Exit(EXIT_DIFFERENCE)
    data("The rehearsal passed.")


def print_findings(
    report: Report, *, verbose: bool = False, say: Callable[[str], None] = data
) -> None:
    shown = {"": report.findings, "warning: ": report.warnings, "cannot see: ": report.cannot_see}
    if verbose:
        shown |= {"accepted: ": report.accepted, "waived: ": report.waived}
        shown |= {"unchecked: ": report.unchecked}
    for label, findings in shown.items():
        for each in findings:
            where, rule = _shown(each) or "(live text)", each.rule and f" [{each.rule}]"
            say(
                f"{where}:{each.line}: {label}{each.kind.lower()} {each.name}: {each.message}{rule}"
            )
    for entry in report.stale:
        say(f"{BASELINE}: stale: {entry}. `lifekit lint --accept` takes it out.")
    more = [counted(len(report.warnings), "warning")] * bool(report.warnings)
    more += [f"{len(report.accepted)} accepted"] * bool(report.accepted)
    say(
        f"{counted(len(report.findings), 'finding')} in {counted(report.statements, 'statement')} "
        f"of {counted(report.objects, 'object')}; {len(report.unchecked)} unchecked, "
        f"{', '.join([f'{len(report.waived)} waived', *more])}."
    )


def _shown(finding: Finding) -> str | None:
    return os.path.relpath(finding.file) if finding.file else None


def _as_json(finding: Finding) -> dict[str, Any]:
    return asdict(finding) | {"kind": finding.kind.lower(), "file": _shown(finding)}
