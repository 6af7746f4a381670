"""The statements that give or take one grant. They are the same online and in a script."""

from collections.abc import Sequence

from lifekit.sql.definition import quote_account
from lifekit.sql.grants import NO_NEW_ACCOUNT, Grant, On
from lifekit.sql.lexer import literal

# In a grant, _ and % in a database's name are wildcards, unless partial_revokes is on.
_ESCAPED = r"REPLACE(REPLACE(REPLACE(DATABASE(), '\\', '\\\\'), '_', '\\_'), '%', '\\%')"
_EXACT_NAME = f"IF(FALSE /*!80016 OR @@partial_revokes */, DATABASE(), {_ESCAPED})"
# Conditions on a row of mysql.db. Many people write the name with its wildcards unescaped.
IS_ONLY_THIS_DATABASE = f"CAST(Db AS BINARY) = {_EXACT_NAME}"
IS_THIS_DATABASE = f"CAST(Db AS BINARY) IN (DATABASE(), {_EXACT_NAME})"
ODD_COLUMNS = {"CREATE TMP TABLE": "CREATE TEMPORARY TABLES", "GRANT": "GRANT OPTION"}


def is_account(account: str, user: str = "User", host: str = "Host") -> str:
    """A condition on a grant table. An account with no host is a MariaDB role, or else at %."""
    name, _, at = account.rpartition("@")
    return f"{user} = {literal(name)} AND {host} IN ({literal(at)}, {literal(at or '%')})"


def held_on_the_database(grant: Grant) -> str:
    """The rows of mysql.db that hold a grant, as a FROM and a WHERE."""
    name = next(
        (odd for odd, each in ODD_COLUMNS.items() if each == grant.privilege), grant.privilege
    )
    is_held = f"{name.replace(' ', '_')}_priv = 'Y'"
    return f"FROM mysql.db WHERE {is_account(grant.account)} AND {IS_THIS_DATABASE} AND {is_held}"


def giving(grant: Grant, columns: Sequence[str] = ()) -> list[str]:
    verb, to = f"{NO_NEW_ACCOUNT}GRANT", f"TO {quote_account(grant.account)}"
    if grant.on is On.DATABASE:
        return _on_a_database(f"{verb} {grant.privilege}", _EXACT_NAME, to)
    return [f"{verb} {grant.what(columns)} {to}"]


def taking(grant: Grant, kept_columns: Sequence[str] = ()) -> list[str]:
    """REVOKE takes a privilege from each column too, so the kept ones are granted again."""
    account = f"FROM {quote_account(grant.account)}"
    if grant.on is On.DATABASE:  # once for each spelling of the name
        name = f"(SELECT Db {held_on_the_database(grant)} LIMIT 1)"
        return 2 * _on_a_database(f"REVOKE {grant.privilege}", name, account)
    return [
        f"REVOKE {grant.what()} {account}",
        *(giving(grant, kept_columns) if kept_columns else ()),
    ]


def taking_unless_shared(role: Grant) -> list[str]:
    """For a script, in which @lk_holder names another database that has the role, or is NULL."""
    stays = literal(f"The {role.definition} stays, as this database has it too: ")
    notice = literal(f"SELECT CONCAT({stays}, @lk_holder) AS Warning")
    return _executing(f"IF(@lk_holder IS NULL, {literal(taking(role)[0])}, {notice})")


def _on_a_database(start: str, name: str, end: str) -> list[str]:
    """`name` is an expression. If it is NULL, the statements do nothing."""
    quoted = f"REPLACE(CONVERT({name} USING utf8mb4), '`', '``')"
    text = f"CONCAT({literal(f'{start} ON `')}, {quoted}, {literal(f'`.* {end}')})"
    return _executing(f"IFNULL({text}, 'DO 0')")


def _executing(expression: str) -> list[str]:
    return [f"SET @lk_grant = {expression}", "PREPARE lk_grant FROM @lk_grant", "EXECUTE lk_grant"]
