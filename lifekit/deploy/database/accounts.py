"""Accounts, and GRANT statements for them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.objects import LiveObject
from lifekit.errors import DeployError, InvalidInputError
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import quote, unquote

_ACCOUNT_PART = r"'(?:[^']|'')*'|`(?:[^`]|``)*`|\"[^\"]*\""
_LONGEST_ACCOUNT = 1000


class Account(NamedTuple):
    user: str
    host: str

    @classmethod
    def parse(cls, text: str) -> "Account":
        """`name`, `name@host`, or either with MySQL's quotes."""
        form = rf"({_ACCOUNT_PART}|.+?)(?:@({_ACCOUNT_PART}|[^@]*))?"
        match = re.fullmatch(form, text) if len(text) < _LONGEST_ACCOUNT else None
        if not match or not text.isprintable() or not (user := _bare(match[1])):
            raise InvalidInputError("Give the account as NAME or NAME@HOST.")
        return cls(user, "%" if match[2] is None else _bare(match[2]))

    def __str__(self) -> str:
        return f"{quote(self.user)}@{quote(self.host)}"


@dataclass(frozen=True)
class Dialect:
    """The facts about a server that its GRANT statements depend on."""

    is_mariadb: bool = False
    has_wildcards: bool = True
    version_table: str = "alembic_version"
    release: tuple[int, ...] = (8, 4)

    @classmethod
    def of(cls, catalog: Catalog) -> "Dialect":
        version_table, release = unquote(catalog.version_table), catalog.server.release
        return cls(catalog.is_mariadb, catalog.has_grant_wildcards, version_table, release)

    @property
    def role_table(self) -> str:
        """The table of the database mysql that says who has which role."""
        return "roles_mapping" if self.is_mariadb else "role_edges"

    def name_definers(self, account: Account) -> str:
        """The GRANT that lets an account name other definers, a SYSTEM_USER such as root too."""
        on_mysql = "SET_ANY_DEFINER" if self.release >= (8, 2) else "SET_USER_ID"
        privileges = "SET USER" if self.is_mariadb else f"{on_mysql}, SYSTEM_USER"
        return f"GRANT {privileges} ON *.* TO {account};"

    def whole(self, database: str) -> str:
        """The pattern for a grant on one database. Unescaped, life_1 would also cover life21."""
        return quote(re.sub(r"[\\_%]", r"\\\g<0>", database) if self.has_wildcards else database)

    def read_locks(self, account: Account) -> list[str]:
        """The GRANT that lets an account see metadata locks. MariaDB needs none."""
        grant = f"GRANT SELECT ON performance_schema.metadata_locks TO {account};"
        return [] if self.is_mariadb else [grant]

    def read_calls(self, account: Account) -> list[str]:
        """The GRANT that lets an account see which routines are running, but no SQL text."""
        columns = "THREAD_ID, EVENT_ID, END_EVENT_ID, EVENT_NAME, OBJECT_SCHEMA, OBJECT_NAME"
        table = "performance_schema.events_statements_current"
        return [] if self.is_mariadb else [f"GRANT SELECT ({columns}) ON {table} TO {account};"]

    def read_routines(self, account: Account) -> str:
        what = "SELECT ON mysql.proc" if self.is_mariadb else "SHOW_ROUTINE ON *.*"
        return f"GRANT {what} TO {account};"


def database_grant(
    catalog: Catalog, privileges: Iterable[str], account: Account, *, grant_option: bool = False
) -> str:
    """A GRANT of more privileges on the connected database.

    It spells the name as the account's present grant does, which another spelling would hide.
    """
    database = catalog.database
    whole = catalog.privileges.pattern_for(database) or Dialect.of(catalog).whole(database)
    return on_database(whole, privileges, account, grant_option=grant_option)


def on_database(
    pattern: str, privileges: Iterable[str], account: Account, *, grant_option: bool = False
) -> str:
    option = " WITH GRANT OPTION" if grant_option else ""
    return f"GRANT {', '.join(privileges)} ON {pattern}.* TO {account}{option};"


def unreadable(catalog: Catalog, live: LiveObject | Definition) -> DeployError:
    account = Account.parse(catalog.account)
    grant = Dialect.of(catalog).read_routines(account)
    if live.kind is Kind.VIEW:
        grant = database_grant(catalog, ["SELECT", "SHOW VIEW"], account)
    return DeployError(
        f"The {live} exists already, and {account} cannot read it to compare it with its file. "
        f"An administrator runs:\n  {grant}"
    )


def _bare(part: str) -> str:
    if not re.fullmatch(_ACCOUNT_PART, part):
        return part
    return part[1:-1].replace("''", "'") if part[0] == "'" else unquote(part)
