"""Commands that find what is broken before a caller does."""

import os
from dataclasses import asdict
from typing import Any

import click

from lifekit.cli.deploy_options import here, note_edits, target_options, x_option
from lifekit.cli.options import inherit_url, json_option
from lifekit.cli.output import EXIT_DIFFERENCE, EXIT_ERROR, counted, data, data_as_json
from lifekit.deploy import runner
from lifekit.deploy.commands import lint as linting
from lifekit.deploy.commands import rehearse as rehearsal
from lifekit.deploy.settings import Settings

_LISTS = ("findings", "waived", "unchecked", "cannot_see")


@click.command()
@json_option
@click.option("-v", "--verbose", is_flag=True, help="Also list what is waived or unchecked.")
@target_options
def lint(as_json: bool, verbose: bool, **options: Any) -> None:
    """Have the server resolve every statement inside each object, running none.

    Exits 0 if nothing is wrong, 1 for a finding, and 2 if something could not be seen.
    """
    project, settings = here(options)
    report = runner.inspect(settings, project, linting.lint)
    note_edits(project, "linted")
    if as_json:
        lists = {name: list(map(_as_json, getattr(report, name))) for name in _LISTS}
        counts = {"objects": report.objects, "statements": report.statements}
        data_as_json({"ok": not (report.findings or report.cannot_see)} | counts | lists)
    else:
        _print(report, verbose=verbose)
    if report.findings or report.cannot_see:
        raise click.exceptions.Exit(EXIT_DIFFERENCE if report.findings else EXIT_ERROR)


@click.command()
@click.option("--down-to", default="base", metavar="REV", help="How far back to go. Default: base.")
@x_option
@click.option(
    "--url",
    metavar="URL",
    multiple=True,
    callback=inherit_url,
    help="A server to rehearse on. Default: the local one, never LIFEKIT_URL.",
)
def rehearse(down_to: str, x_arguments: tuple[str, ...], url: str | None) -> None:
    """Migrate a throwaway database up, lint it, go down and up again. Exits 1 if that fails."""
    project, _ = here({"x_arguments": x_arguments})
    result = rehearsal.rehearse(project, Settings(url, x_arguments=x_arguments), down_to)
    if result.linted.objects:
        _print(result.linted)
    for line in (*result.remarks, *result.failures):
        data(line)
    if result.failures or result.linted.findings:
        data("The rehearsal failed.")
        raise click.exceptions.Exit(EXIT_DIFFERENCE)
    data("The rehearsal passed.")


def _print(report: linting.Report, *, verbose: bool = False) -> None:
    shown = {"": report.findings, "cannot see: ": report.cannot_see}
    if verbose:
        shown |= {"waived: ": report.waived, "unchecked: ": report.unchecked}
    for label, findings in shown.items():
        for each in findings:
            where = _shown(each) or "(live text)"
            data(f"{where}:{each.line}: {label}{each.kind.lower()} {each.name}: {each.message}")
    data(
        f"{counted(len(report.findings), 'finding')} in {counted(report.statements, 'statement')} "
        f"of {counted(report.objects, 'object')}; {len(report.unchecked)} unchecked, "
        f"{len(report.waived)} waived."
    )


def _shown(finding: linting.Finding) -> str | None:
    return os.path.relpath(finding.file) if finding.file else None


def _as_json(finding: linting.Finding) -> dict[str, Any]:
    return asdict(finding) | {"kind": finding.kind.lower(), "file": _shown(finding)}
