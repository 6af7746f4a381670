"""Least-privilege grants for the kinds of account that a project has."""

from lifekit.deploy.accounts import Account as Account
from lifekit.deploy.accounts import Dialect as Dialect
from lifekit.deploy.accounts import database_grant as database_grant
from lifekit.deploy.accounts import on_database
from lifekit.deploy.project import DEPLOYER_PRIVILEGES as DEPLOYER_PRIVILEGES
from lifekit.deploy.project import Project, built_in
from lifekit.errors import InvalidInputError
from lifekit.text import printable

ROLES = ("viewer", "player", "operator", "deployer")


def grants(
    role: str, account: Account, database: str, dialect: Dialect, project: Project | None = None
) -> list[str]:
    """The statements that give an existing account a role."""
    project = project or built_in()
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
        dialect.read_routines(account),
    ]
