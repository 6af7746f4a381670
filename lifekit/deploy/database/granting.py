"""The statements that give or take one grant. They are the same online and in a script."""

from collections.abc import Sequence

from lifekit.sql.definition import quote_account
from lifekit.sql.grants import NO_NEW_ACCOUNT, Grant, On
from lifekit.sql.lexer import literal

# In a grant, _ and % in a database's name are wildcards, unless partial_revokes is on.
_ESCAPED = r"REPLACE(REPLACE(REPLACE(DATABASE(), '\\', '\\\\'), '_', '\\_'), '%', '\\%')"
_EXACT_NAME = f"IF(FALSE /*!80016 OR @@partial_revokes */, DATABASE(), {_ESCAPED})"
IS_THIS_DATABASE = f"CAST(Db AS BINARY) IN (DATABASE(), {_EXACT_NAME})"  # for a row of mysql.db


def is_account(account: str, user: str = "User", host: str = "Host") -> str:
    """A condition on a grant table. An account with no host is a MariaDB role, or else at %."""
    name, _, at = account.rpartition("@")
    return f"{user} = {literal(name)} AND {host} IN ({literal(at)}, {literal(at or '%')})"


def giving(grant: Grant, columns: Sequence[str] = ()) -> list[str]:
    return _statements(f"{NO_NEW_ACCOUNT}GRANT", grant, "TO", columns)


def taking(grant: Grant, kept_columns: Sequence[str] = ()) -> list[str]:
    """REVOKE takes a privilege from each column too, so the kept ones are granted again."""
    again = giving(grant, kept_columns) if kept_columns else []
    return [*_statements("REVOKE", grant, "FROM"), *again]


def _statements(verb: str, grant: Grant, to: str, columns: Sequence[str] = ()) -> list[str]:
    ending = f" {to} {quote_account(grant.account)}"
    if grant.on is not On.DATABASE:
        return [f"{verb} {grant.what(columns)}{ending}"]
    # The server uses only one row of mysql.db for an account, so the name is spelled as there.
    held = f"SELECT Db FROM mysql.db WHERE {is_account(grant.account)} AND {IS_THIS_DATABASE}"
    spellings = (f"({held} ORDER BY LENGTH(Db) DESC LIMIT 1)", _EXACT_NAME)
    name = f"IFNULL({', '.join(f'CONVERT({each} USING utf8mb4)' for each in spellings)})"
    start, end = literal(f"{verb} {grant.privilege} ON `"), literal(f"`.*{ending}")
    return [
        f"SET @lk_grant = CONCAT({start}, REPLACE({name}, '`', '``'), {end})",
        "PREPARE lk_grant FROM @lk_grant",
        "EXECUTE lk_grant",
    ]
