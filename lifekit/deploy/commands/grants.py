"""Least-privilege grants for the kinds of account that a project has."""

from lifekit.deploy.database.accounts import Account, Dialect, on_database
from lifekit.deploy.project import Project
from lifekit.errors import InvalidInputError
from lifekit.text import printable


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
        *dialect.read_locks(account),
        dialect.read_routines(account),
    ]
