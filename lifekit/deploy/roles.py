"""Least-privilege grants for the four kinds of account."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from lifekit.connection import quote
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.sqltext import unquote
from lifekit.errors import InvalidInputError

ROLES = ("viewer", "player", "operator", "deployer")

# Routines run with their definer's rights, so the last few serve the players, not the migration.
DEPLOYER_PRIVILEGES = (
    *("CREATE", "ALTER", "DROP", "CREATE VIEW", "SHOW VIEW", "CREATE ROUTINE", "ALTER ROUTINE"),
    *("SELECT", "INSERT", "UPDATE", "DELETE", "EXECUTE", "CREATE TEMPORARY TABLES"),
)
_READABLE = ("cells", "dxdy", "LastGen", "Census", "alembic_version")
_PLAYABLE = ("NextGen", "Advance", "lk_begin_turn", "lk_end_turn")
_ACCOUNT_PART = r"'(?:[^']|'')*'|`(?:[^`]|``)*`|\"[^\"]*\""


class Account(NamedTuple):
    user: str
    host: str

    @classmethod
    def parse(cls, text: str) -> "Account":
        """`name`, `name@host`, or either with MySQL's quotes."""
        match = re.fullmatch(rf"({_ACCOUNT_PART}|.+?)(?:@({_ACCOUNT_PART}|[^@]*))?", text)
        if not match or not text.isprintable() or not (user := _bare(match[1])):
            raise InvalidInputError("Give the account as NAME or NAME@HOST.")
        return cls(user, "%" if match[2] is None else _bare(match[2]))

    def __str__(self) -> str:
        return f"{quote(self.user)}@{quote(self.host)}"


@dataclass(frozen=True)
class Dialect:
    """What GRANT statements depend on."""

    is_mariadb: bool = False
    has_wildcards: bool = True

    @classmethod
    def of(cls, catalog: Catalog) -> "Dialect":
        return cls(catalog.is_mariadb, catalog.has_grant_wildcards)

    def whole(self, database: str) -> str:
        """Unescaped, the grant on life_1 would also cover life21."""
        return quote(re.sub(r"[\\_%]", r"\\\g<0>", database) if self.has_wildcards else database)

    def read_routines(self, account: Account) -> str:
        what = "SELECT ON mysql.proc" if self.is_mariadb else "SHOW_ROUTINE ON *.*"
        return f"GRANT {what} TO {account};"


def grants(role: str, account: Account, database: str, dialect: Dialect) -> list[str]:
    """The statements that give an existing account a role. Each role includes the one before."""

    def grant(privileges: str, name: str, kind: str = "") -> str:
        return f"GRANT {privileges} ON {kind}{quote(database)}.{quote(name)} TO {account};"

    if role == "deployer":
        return [
            _on_database(dialect.whole(database), DEPLOYER_PRIVILEGES, account, grant_option=True),
            f"GRANT SELECT ON mysql.procs_priv TO {account};",
            dialect.read_routines(account),
        ]
    statements = [grant("SELECT", name) for name in _READABLE]
    if role in ("player", "operator"):
        statements += [grant("EXECUTE", name, "PROCEDURE ") for name in _PLAYABLE]
    if role == "operator":
        statements += [
            grant("INSERT, DELETE", "cells"),
            grant("EXECUTE", "lk_lock_board", "PROCEDURE "),
            _on_database(dialect.whole(database), ["SELECT", "SHOW VIEW"], account),
            dialect.read_routines(account),
        ]
    return statements


def database_grant(
    catalog: Catalog, privileges: Iterable[str], account: Account, *, grant_option: bool = False
) -> str:
    """More privileges on the connected database. Another spelling would hide those held now."""
    database = catalog.database
    whole = catalog.privileges.pattern_for(database) or Dialect.of(catalog).whole(database)
    return _on_database(whole, privileges, account, grant_option=grant_option)


def _on_database(
    pattern: str, privileges: Iterable[str], account: Account, *, grant_option: bool = False
) -> str:
    option = " WITH GRANT OPTION" if grant_option else ""
    return f"GRANT {', '.join(privileges)} ON {pattern}.* TO {account}{option};"


def _bare(part: str) -> str:
    if not re.fullmatch(_ACCOUNT_PART, part):
        return part
    return part[1:-1].replace("''", "'") if part[0] == "'" else unquote(part)
