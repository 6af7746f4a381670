"""Least-privilege grants for the kinds of account that a project has."""

from collections.abc import Iterator

from lifekit.deploy.database.accounts import Account, Dialect, on_database
from lifekit.deploy.database.visibility import SEE_EVERY_TABLE
from lifekit.deploy.planning.comparison import stated_definer
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import InvalidInputError
from lifekit.sql.anatomy import CURRENT_USER
from lifekit.sql.definition import Kind, quote_account
from lifekit.sql.grants import On
from lifekit.text import printable, some


def grants(
    role: str, account: Account, database: str, dialect: Dialect, project: Project
) -> list[str]:
    """The statements that give an existing account a role."""
    if printable(database) != database or "\n" in database:
        raise InvalidInputError(
            "The database's name holds a control character, which cannot be printed. Rename it."
        )
    if role != "deployer":
        return project.grants(role, account, database, dialect)
    privileges = project.deployer_privileges
    return [
        on_database(dialect.whole(database), privileges, account, grant_option=True),
        f"GRANT SELECT ON mysql.procs_priv TO {account};",
        f"GRANT SELECT ON mysql.tables_priv TO {account};",
        f"GRANT SELECT ON mysql.columns_priv TO {account};",
        f"GRANT SELECT ON mysql.db TO {account};",
        f"GRANT SELECT ON mysql.{dialect.role_table} TO {account};",
        *dialect.read_locks(account),
        *dialect.read_calls(account),
        dialect.read_routines(account),
    ]


def for_objects(
    account: Account, dialect: Dialect, history: RevisionHistory, settings: Settings
) -> Iterator[str]:
    """The further statements that a deployer needs for this project's definers and functions."""
    changes = (c for script in history.leading_to("heads") for c in history.changes_in(script))
    objects = [history[change.after] for change in changes if change.after]
    stated = {stated_definer(each, history.project, settings) for each in objects}
    if others := sorted(filter(None, stated - {CURRENT_USER, f"{account.user}@{account.host}"})):
        yield printable(f"-- For the objects whose definer is {some(others)}:").replace("\n", " ")
        yield dialect.name_definers(account)
        yield f"GRANT SELECT (User, Host) ON mysql.user TO {account};"
    granted = (history.project.grant_for(o, settings) for o in objects if o.kind is Kind.GRANT)
    roles = sorted({each.privilege for each in granted if each.on is On.NOTHING})
    for role in roles:
        yield printable(f"GRANT {quote_account(role)} TO {account} WITH ADMIN OPTION;")
    if roles or any(each.kind is Kind.ROWS for each in objects):
        yield "-- To see whether another database needs a row or role that a release takes away:"
        yield f"{SEE_EVERY_TABLE} TO {account};"
    if any(each.kind in (Kind.FUNCTION, Kind.TRIGGER) for each in objects):
        scope = "GLOBAL" if dialect.is_mariadb else "PERSIST"
        yield "-- With the binary log on, functions and triggers need SUPER, or else:"
        yield f"-- SET {scope} log_bin_trust_function_creators = ON;"
