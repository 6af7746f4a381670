"""Commands that change a database's objects, or say who may."""

import os
import sys
from contextlib import suppress
from typing import Any

import click

from lifekit.cli.deploy_options import aim, migration_options, note_edits, writing_options
from lifekit.cli.options import TAKES_NUMBERS, env_option, url_option
from lifekit.cli.output import data, note
from lifekit.cli.review import exit_by, print_report
from lifekit.cli.whereabouts import (
    HAS_OBJECTS_AND_NO_BOARD,
    is_in_a_project,
    refuse_to_add_the_board,
)
from lifekit.db import target
from lifekit.db.connection import Database
from lifekit.db.diagnosis import diagnose_plainly
from lifekit.deploy import repair as repairing
from lifekit.deploy import runner
from lifekit.deploy.bridge import driving
from lifekit.deploy.commands import grants as granting
from lifekit.deploy.database.accounts import Account, Dialect
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.statements import stop_if
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.route import DOWN, REPAIR, UP
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError, CannotConnectError, LifekitError, NotMigratedError
from lifekit.sql.lexer import quote


@click.command()
@click.argument("rev", default="head")
@click.option("--board", is_flag=True, help="Add the board to a database that holds other things.")
@migration_options
def upgrade(rev: str, sql: bool, board: bool, **options: Any) -> None:
    """Migrate up to REV (default: head), creating the database if need be."""
    if board and is_in_a_project():
        raise click.UsageError("--board deploys Conway's Life. Run it outside your project.")
    may_be_astray = not (board or is_in_a_project())
    project, settings = _one_or_roll_out(UP, rev, options, sql=sql, may_be_astray=may_be_astray)
    if sql:
        message = "STOP: this script adds Life and the database holds other things. Use --board"
        guard = f"{stop_if(HAS_OBJECTS_AND_NO_BOARD, message)};\n\n" * may_be_astray
        header, _, rest = runner.script(settings, rev, migrations=project).partition("\n\n")
        _print_script(f"{header}\n\n{guard}{rest}")
    else:
        if may_be_astray:
            with (
                suppress(
                    NotMigratedError, AccessDeniedError
                ),  # the run creates it, or says why not
                Database(settings.url) as database,
                database.session() as session,
            ):
                refuse_to_add_the_board(session)
        _report_revision(driving.upgrade(project, settings, rev))
    note_edits(project, "deployed")


@click.command(context_settings=TAKES_NUMBERS)
@click.argument("rev")
@click.option("--drop-cells", is_flag=True, help="Allow dropping the board's generations.")
@click.option("--drop-adopted", is_flag=True, help="Also drop what lifekit did not create.")
@migration_options
def downgrade(rev: str, sql: bool, **options: Any) -> None:
    """Migrate down to REV: a revision, -1 or base."""
    project, settings = _one_or_roll_out(DOWN, rev, options, sql=sql)
    if sql and ":" not in rev:
        raise click.UsageError("With --sql, give the starting revision too, as in head:0002.")
    if sql:
        _print_script(runner.script(settings, rev, down=True, migrations=project))
    else:
        _report_revision(driving.downgrade(project, settings, rev))


@click.command()
@writing_options
def repair(**options: Any) -> None:
    """Redeploy what has drifted or is missing. Never touches your rows."""
    project, settings = _one_or_roll_out(REPAIR, "", options)
    mended, report = runner.inspect(settings, project, repairing.repair)
    for definition in mended:
        note(f"Redeployed the {definition}.")
    print_report(report)
    note_edits(project, "deployed")
    if report.differences:
        note("Tables may hold data, so what is left is for you to alter by hand or to restore.")
    exit_by(report)


@click.command()
@click.argument("role", type=click.Choice(("viewer", "player", "operator", "deployer")))
@click.argument("account")
@click.option("--database", metavar="NAME", help="Default: the target's database.")
@env_option
@url_option
def grants(
    role: str, account: str, database: str | None, url: str | None, environment: str | None
) -> None:
    """Print least-privilege SQL for a role.

    ACCOUNT is NAME or NAME@HOST, and must exist before the SQL runs.

    \b
    viewer    reads, draws and forecasts the board
    player    also steps and advances it
    operator  also seeds, edits, prunes and checks it
    deployer  migrates and repairs it, or the project that you are in
    """
    project, settings, *_ = aim(
        {"url": url or os.environ.get("LIFEKIT_URL") or None, "environment": environment},
        says_where=False,
    )
    grantee = Account.parse(account)
    if project.alembic and not (settings.url or database):
        database, dialect = driving.inspect(
            project, settings, lambda on, *_: (on.database, Dialect.of(on)), in_any_environment=True
        )
    else:
        database = database or target.database_name(target.resolve(url))
        dialect = _dialect(url, database, project)
    for statement in granting.grants(role, grantee, database, dialect, project):
        data(statement)
    if role == "deployer" and is_in_a_project():
        with runner.frozen_sql(project) as history:
            for statement in granting.for_objects(grantee, dialect, history, settings):
                data(statement)


def _one_or_roll_out(
    action: str,
    revision: str,
    options: dict[str, Any],
    *,
    sql: bool = False,
    may_be_astray: bool = False,
) -> tuple[Project, Settings]:
    """With many targets, it does the whole command."""
    keep_going = options.pop("keep_going", False)
    project, settings, urls, jobs = aim(options, says_where=not sql)
    if not urls:
        return project, settings
    from lifekit.cli.fleet.rollout import roll_out  # loaded late: most runs have one target

    status = roll_out(
        action,
        revision,
        project,
        settings,
        urls,
        jobs=jobs,
        keep_going=keep_going,
        may_be_astray=may_be_astray,
    )
    note_edits(project, "deployed")
    raise click.exceptions.Exit(status)


def _dialect(url: str | None, database: str, project: Project) -> Dialect:
    with (
        suppress(CannotConnectError, AccessDeniedError),
        Database(url, whole_server=True, diagnoser=diagnose_plainly) as server,
        server.session() as session,
    ):
        catalog = Catalog(session)
        with suppress(LifekitError):  # the database may not exist yet
            session.run(f"USE {quote(database)}")
            catalog.version_table = quote(project.version_table_in(catalog))
        return Dialect.of(catalog)
    note("No server could be asked, so this is for MySQL with partial_revokes off.")
    return Dialect()


def _print_script(script: str) -> None:
    sys.stdout.buffer.write(
        script.encode(errors="surrogateescape")
    )  # UTF-8 in any locale, as the script declares


def _report_revision(reached: driving.Reached | None) -> None:
    if reached:
        database, revisions = reached
        note(f"{database} is at revision {', '.join(revisions) or 'base'}.")
