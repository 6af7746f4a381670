"""Make sure, before a procedure is replaced, that its grants can be kept."""

from lifekit.connection import quote
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.definition import Definition
from lifekit.deploy.roles import Account, database_grant
from lifekit.deploy.sqltext import literal
from lifekit.deploy.statements import grant_holder


def grants_at_risk(catalog: Catalog, procedure: Definition) -> str | None:
    """Why this account would lose the procedure's grants, and the SQL that avoids or mends it."""
    deployer = Account.parse(catalog.account)
    grants = catalog.routine_grants(procedure.name, grant_holder(procedure))
    on = f"ON PROCEDURE {quote(catalog.database)}.{quote(procedure.name)}"
    if grants is None:
        return (
            f"Replacing {procedure} erases its routine-level grants, and {deployer} cannot see "
            "them. To have them kept, an administrator runs:\n"
            f"  GRANT SELECT ON mysql.procs_priv TO {deployer};\n"
            f"  {database_grant(catalog, ['USAGE'], deployer, grant_option=True)}\n"
            "To restore them by hand instead, an administrator first saves the output of:\n"
            "  SELECT CONCAT('GRANT ', REPLACE(Proc_priv, 'Grant', 'Grant Option'), "
            f"{literal(f' {on} TO ')}, QUOTE(User), '@', QUOTE(Host), ';') FROM mysql.procs_priv "
            f"WHERE Db = {literal(catalog.database)} AND Routine_name = {literal(procedure.name)};"
        )
    if grants and not catalog.privileges.holds("GRANT OPTION", catalog.database):
        restore = "\n".join(
            f"  GRANT {held.upper().replace('GRANT', 'GRANT OPTION')} {on} TO {Account(*who)};"
            for *who, held in grants
        )
        return (
            f"Replacing {procedure} erases its routine-level grants, and {deployer} cannot restore "
            "them. To have them kept, an administrator runs:\n"
            f"  {database_grant(catalog, ['USAGE'], deployer, grant_option=True)}\n"
            f"To restore them by hand instead, an administrator runs afterwards:\n{restore}"
        )
    return None
