"""A GRANT, as one definition for each privilege or role and each account."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from lifekit.sql.anatomy import CURRENT_USER, Cursor
from lifekit.sql.definition import Definition, Key, Kind, quote_account
from lifekit.sql.lexer import quote, scan, unquote

GRANT_OPTION = "GRANT OPTION"
# Without this, MariaDB would create a missing account, with no password.
NO_NEW_ACCOUNT = "/*M! SET STATEMENT sql_mode = 'NO_AUTO_CREATE_USER' FOR */ "


class On(StrEnum):
    PROCEDURE = "PROCEDURE"
    FUNCTION = "FUNCTION"
    TABLE = "TABLE"  # or a view, which the server does not tell apart here
    DATABASE = "DATABASE"
    NOTHING = "ROLE"  # a role is granted, and no privilege


_ON_COLUMNS = ("SELECT", "INSERT", "UPDATE", "REFERENCES")
_ON_ROUTINES = ("EXECUTE", "ALTER ROUTINE")
_ON_TABLES = (
    *_ON_COLUMNS,
    "DELETE",
    "CREATE",
    "DROP",
    "INDEX",
    "ALTER",
    "CREATE VIEW",
    "SHOW VIEW",
    "TRIGGER",
)
_ONLY_ON_DATABASES = ("CREATE TEMPORARY TABLES", "LOCK TABLES", "CREATE ROUTINE", "EVENT")
_ALL = {  # what ALL PRIVILEGES means on every server
    On.PROCEDURE: _ON_ROUTINES,
    On.FUNCTION: _ON_ROUTINES,
    On.TABLE: _ON_TABLES,
    On.DATABASE: (*_ON_TABLES, *_ON_ROUTINES, *_ONLY_ON_DATABASES),
}


class Grant(NamedTuple):
    """One privilege on one thing, or one role, for one account."""

    privilege: str  # or the role, in the form of an account
    on: On
    name: str  # of the routine, table or view
    account: str  # user@host, or user@ where no host is given
    column: str = ""

    @classmethod
    def of(cls, definition: Definition) -> "Grant":
        return read_grants(definition.statement())[1][0]

    @property
    def definition(self) -> Definition:
        if self.on is On.NOTHING:
            what = f"role {with_any_host(self.privilege)}"
        else:
            place = "the database" if self.on is On.DATABASE else f"{self.on.lower()} {self.name}"
            what = f"{self.privilege}{self.column and f' ({self.column})'} on {place}"
        rest = f" {self.what()} TO {quote_account(self.account)}"
        return Definition(Kind.GRANT, f"{what} to {with_any_host(self.account)}", "", rest)

    @property
    def routine(self) -> Key | None:
        is_on_one = self.on in (On.PROCEDURE, On.FUNCTION)
        return (Kind(self.on), self.name.lower()) if is_on_one else None

    @property
    def allowed(self) -> Sequence[str]:
        """The privileges that a file may grant on such a thing."""
        of_mariadb = ["DELETE HISTORY"] * (not self.routine)
        return _ON_COLUMNS if self.column else [*_ALL.get(self.on, ()), *of_mariadb, GRANT_OPTION]

    @property
    def covers_columns(self) -> bool:
        """Whether it is on a whole table, and could also be held on single columns."""
        return self.on is On.TABLE and not self.column and self.privilege in _ON_COLUMNS

    @property
    def place(self) -> str:
        """What follows ON. A lone * is the connection's database."""
        kind = f"{self.on} " if self.routine else ""
        return "*" if self.on is On.DATABASE else f"{kind}{quote(self.name)}"

    def what(self, columns: Sequence[str] = ()) -> str:
        """What stands between GRANT and TO."""
        if self.on is On.NOTHING:
            return quote_account(self.privilege)
        listed = ", ".join(map(quote, columns or filter(None, [self.column])))
        return f"{self.privilege}{listed and f' ({listed})'} ON {self.place}"


def with_any_host(account: str) -> str:
    return account + "%" * account.endswith("@")


def read_grants(statement: str) -> tuple[str | None, list[Grant]]:
    """The database that a GRANT names, if any, and its grants.

    Errors never quote the statement, which may hold a password.
    """
    (ahead := Cursor(statement)).skip_to(["ON", "TO"])
    cursor = Cursor(statement)
    database, granted = _privileges(cursor) if ahead.peek() == "ON" else (None, _roles(cursor))
    accounts: list[str] = []
    while cursor.accept("," if accounts else "TO"):
        accounts.append(cursor.account())
    if granted[0].on is not On.NOTHING and cursor.accept("WITH GRANT OPTION"):
        granted.append(granted[0]._replace(privilege=GRANT_OPTION, column=""))
    cursor.accept(";")
    if not accounts or cursor.peek() or CURRENT_USER in accounts:
        raise ValueError("a GRANT has to end with TO and named accounts, or WITH GRANT OPTION")
    grants = (each._replace(account=account) for account in accounts for each in granted)
    return database, list(dict.fromkeys(grants))


def _roles(cursor: Cursor) -> list[Grant]:
    roles: list[Grant] = []
    while cursor.accept("," if roles else "GRANT"):
        roles.append(Grant(cursor.account(), On.NOTHING, "", ""))
    return roles


def _privileges(cursor: Cursor) -> tuple[str | None, list[Grant]]:
    listed: list[tuple[str, list[str]]] = []  # each privilege, with its columns
    while cursor.accept("," if listed else "GRANT"):
        privilege = " ".join(cursor.skip_to([",", "ON", "("]).upper().split())
        listed.append(
            (privilege, [unquote(each[0]) for each in scan(cursor.parenthesised())[1::2]])
        )
    cursor.accept("ON")
    on = On(cursor.accept("PROCEDURE", "FUNCTION", "TABLE") or On.TABLE)
    database, name = cursor.name()
    if database == "*" or (name == "*" and on is not On.TABLE):
        raise ValueError("a GRANT has to be ON a routine, view or table, or ON * for the database")
    on, name = (On.DATABASE, "") if name == "*" else (on, name)
    grants = [
        Grant(each, on, name, "", column)
        for privilege, columns in listed
        for each in (_ALL[on] if privilege in ("ALL", "ALL PRIVILEGES") else [privilege])
        for column in columns or [""]
    ]
    for each in grants:
        if each.column and on is not On.TABLE:
            raise ValueError("only a table or view has columns to grant on")
        if each.privilege not in each.allowed:
            noun = "column" if each.column else on.lower()
            raise ValueError(f"a GRANT on a {noun} may give only {', '.join(each.allowed)}")
    return database, grants


def grants_in(rows: Iterable[Sequence[str]]) -> list[Grant]:
    """The grants in rows of kind, name, user, host, list of privileges, and perhaps a column."""
    spellings = {"GRANT": GRANT_OPTION, "DELETE VERSIONING ROWS": "DELETE HISTORY"}
    return [
        Grant(spellings.get(privilege, privilege), On(on), name, f"{user}@{host}", *column)
        for on, name, user, host, listed, *column in rows
        for privilege in listed.upper().split(",")
        if privilege
    ]


def grant_lines(grants: Iterable[Grant]) -> Iterator[str]:
    """Statements for a file: one for each thing and account, and one for each role."""
    grouped: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(dict)
    for each in grants:
        if each.on is On.NOTHING:
            yield f"{each.definition.statement()};"
        else:
            privilege = f"{each.privilege} ({{}})" if each.column else each.privilege
            grouped[each.place, each.account].setdefault(privilege, []).append(each.column)
    for (place, account), held in grouped.items():
        listed = (each.format(", ".join(map(quote, columns))) for each, columns in held.items())
        yield f"GRANT {', '.join(listed)} ON {place} TO {quote_account(account)};"


def grant_statements(grants: Iterable[Grant], on: str, *, revoke: bool = False) -> list[str]:
    """The fewest statements that give these privileges on the object that `on` names.

    Callers are denied until the last one has run.
    """
    privileges, accounts = defaultdict(list), defaultdict(list)
    for account, privilege in dict.fromkeys((each.account, each.privilege) for each in grants):
        privileges[account].append(privilege)
    for account, held in privileges.items():
        accounts[",".join(held)].append(quote_account(account))
    verb, to = ("REVOKE", "FROM") if revoke else ("GRANT", "TO")
    return [f"{verb} {held} {on} {to} {', '.join(who)}" for held, who in accounts.items()]
