"""Whether an account sees the tables of other databases, which may need a row or a role of ours.

information_schema leaves out each table on which the account has no privilege.
"""

from collections.abc import Iterable

from lifekit.deploy.database.accounts import Account
from lifekit.deploy.database.catalog import Catalog
from lifekit.sql.lexer import literal, quote

# Any of these, held on the whole server, lists every table. The first gives no access to rows.
_LISTING = ("SHOW VIEW", "SELECT", "REFERENCES")
SEE_EVERY_TABLE = f"GRANT {_LISTING[0]} ON *.*"
# For a script. USER_PRIVILEGES shows neither roles nor partial revokes, so it stops for both.
SEES_EVERY_TABLE = (
    "(TRUE /*!80016 AND NOT @@partial_revokes */) AND "
    "EXISTS (SELECT 1 FROM information_schema.USER_PRIVILEGES WHERE PRIVILEGE_TYPE IN "
    f"({', '.join(map(literal, _LISTING))}) AND "
    "CAST(REPLACE(GRANTEE, '''', '') AS BINARY) = CAST(CURRENT_USER() AS BINARY))"
)


def grant_to_see_every_table(catalog: Catalog) -> str | None:
    """The GRANT that this account lacks for that, if any."""
    if any(map(catalog.privileges.holds_everywhere, _LISTING)):
        return None
    return f"{SEE_EVERY_TABLE} TO {Account.parse(catalog.account)};"


def grants_to_read(catalog: Catalog, tables: Iterable[tuple[str, str]]) -> list[str]:
    """The GRANTs that this account lacks to read these tables, each a database and a name."""
    return [
        f"GRANT SELECT ON {quote(database)}.{quote(table)} TO {Account.parse(catalog.account)};"
        for database, table in sorted(set(tables))
        if not catalog.privileges.holds("SELECT", database, table)
    ]
