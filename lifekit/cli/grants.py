"""`lifekit grants`."""

import os
from contextlib import suppress

import click

from lifekit.cli.aiming import aim
from lifekit.cli.options import env_option, url_option
from lifekit.cli.output import data, note
from lifekit.cli.whereabouts import is_in_a_project
from lifekit.db import target
from lifekit.db.connection import Database
from lifekit.db.diagnosis import diagnose_plainly
from lifekit.deploy import runner
from lifekit.deploy.bridge import driving
from lifekit.deploy.commands import grants as granting
from lifekit.deploy.database.accounts import Account, Dialect
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.project import Project
from lifekit.errors import AccessDeniedError, CannotConnectError, LifekitError
from lifekit.sql.lexer import quote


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
