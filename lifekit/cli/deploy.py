"""The DBA's commands."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import click

from lifekit import target
from lifekit.cli.options import TAKES_NUMBERS, json_option, url_option
from lifekit.cli.output import EXIT_DIFFERENCE, EXIT_ERROR, counted, data, data_as_json, note
from lifekit.connection import Database
from lifekit.deploy import check as checking
from lifekit.deploy import repair as repairing
from lifekit.deploy import roles, runner
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.exclusive import open_catalog
from lifekit.deploy.settings import MAX_TIMEOUT, Settings
from lifekit.errors import AccessDeniedError, CannotConnectError

_Command = TypeVar("_Command", bound=Callable[..., None])

_sql_option = click.option(
    "--sql", is_flag=True, help="Print the SQL and use no server. REV may be FROM:TO."
)


def _settings_options(command: _Command) -> _Command:
    seconds: dict[str, Any] = {
        "type": click.IntRange(1, MAX_TIMEOUT),
        "metavar": "SECONDS",
        "show_default": True,
    }
    for option in (
        url_option,
        click.option("--lose-grants", is_flag=True, help="Replace routines even at that cost."),
        click.option(
            "--queue-timeout",
            default=Settings.queue_timeout,
            help="How long to wait for another deployer.",
            **seconds,
        ),
        click.option(
            "--lock-timeout",
            default=Settings.lock_timeout,
            help="How long to wait for others' transactions.",
            **seconds,
        ),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("rev", default="head")
@_sql_option
@_settings_options
def upgrade(rev: str, sql: bool, **options: Any) -> None:
    """Migrate up to REV (default: head), creating the database if need be."""
    settings = Settings(**options)
    if sql:
        _print_script(runner.script(settings, rev))
    else:
        runner.upgrade(settings, rev)
        _report_revision(settings)


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("rev")
@click.option("--drop-cells", is_flag=True, help="Allow dropping the stored generations.")
@_sql_option
@_settings_options
def downgrade(rev: str, sql: bool, **options: Any) -> None:
    """Migrate down to REV: a revision, -1 or base."""
    settings = Settings(**options)
    if sql and ":" not in rev:
        raise click.UsageError("With --sql, give the starting revision too, as in head:0002.")
    if sql:
        _print_script(runner.script(settings, rev, down=True))
    else:
        runner.downgrade(settings, rev)
        _report_revision(settings)


@click.command()
@json_option
@url_option
def check(as_json: bool, url: str | None) -> None:
    """Compare the server with its revision.

    Exits 0 if all is equal, 1 if something differs, and 2 if something could not be seen.
    """
    with runner.frozen_sql() as frozen, open_catalog(Settings(url)) as catalog:
        report = checking.check(catalog, frozen)
    if as_json:
        findings = [
            {"kind": f.subject.kind.lower(), "name": f.subject.name}
            | {"status": f.status.value, "detail": f.detail, "diff": f.diff}
            for f in report.findings
        ]
        data_as_json({"revision": report.revision, "ok": not findings, "findings": findings})
    else:
        _print_report(report)
    if report.differences:
        note("`lifekit repair` redeploys routines, views and the rows of dxdy.")
    _exit_by(report)


@click.command()
@_settings_options
def repair(**options: Any) -> None:
    """Redeploy drifted or missing routines, views and dxdy rows. Never touches cells."""
    settings = Settings(**options)
    with runner.frozen_sql() as frozen, open_catalog(settings) as catalog:
        mended, report = repairing.repair(catalog, frozen, settings)
    for definition in mended:
        note(f"Redeployed the {definition}.")
    _print_report(report)
    if report.differences:
        note("Tables may hold data, so what is left is for you to alter by hand or to restore.")
    _exit_by(report)


@click.command()
@click.argument("role", type=click.Choice(roles.ROLES))
@click.argument("account")
@click.option("--database", metavar="NAME", help="Default: the target's database.")
@url_option
def grants(role: str, account: str, database: str | None, url: str | None) -> None:
    """Print least-privilege SQL for a role.

    ACCOUNT is NAME or NAME@HOST, and must exist before the SQL runs.

    \b
    viewer    reads the board and its history
    player    also steps and advances it
    operator  also seeds, prunes and checks it
    deployer  migrates and repairs it
    """
    grantee = roles.Account.parse(account)
    database = database or target.database_name(target.resolve(url))
    for statement in roles.grants(role, grantee, database, _dialect(url)):
        data(statement)


def _dialect(url: str | None) -> roles.Dialect:
    with (
        suppress(CannotConnectError, AccessDeniedError),
        Database(url, whole_server=True) as server,
        server.session() as session,
    ):
        return roles.Dialect.of(Catalog(session))
    note("No server could be asked, so this is for MySQL with partial_revokes off.")
    return roles.Dialect()


def _print_script(script: str) -> None:
    sys.stdout.buffer.write(script.encode())  # UTF-8 in any locale, as the script declares


def _report_revision(settings: Settings) -> None:
    with open_catalog(settings) as catalog:
        note(f"{catalog.database} is at revision {', '.join(catalog.revisions()) or 'base'}.")


def _print_report(report: checking.Report) -> None:
    for finding in report.findings:
        data(f"{finding.status}: {finding.subject}: {finding.detail}")
        if finding.diff:
            data(finding.diff)
    if not report.findings:
        data(f"All {counted(len(report.objects), 'object')} match revision {report.revision}.")


def _exit_by(report: checking.Report) -> None:
    if report.findings:
        raise click.exceptions.Exit(EXIT_DIFFERENCE if report.differences else EXIT_ERROR)
