"""A GRANT on a routine or view, as one definition for each privilege and account."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lifekit.sql.anatomy import CURRENT_USER, Cursor
from lifekit.sql.definition import Definition, Kind, quote_account
from lifekit.sql.lexer import quote

_ON_ROUTINES = ("EXECUTE", "ALTER ROUTINE", "GRANT OPTION")
_ON_VIEWS = ("SELECT", "INSERT", "UPDATE", "DELETE", "SHOW VIEW", "GRANT OPTION")
# Without this, MariaDB would create a missing account, with no password.
NO_NEW_ACCOUNT = "/*M! SET STATEMENT sql_mode = 'NO_AUTO_CREATE_USER' FOR */ "


class Grant(NamedTuple):
    """One privilege on one routine or view, for one account."""

    privilege: str
    kind: Kind
    name: str
    account: str  # user@host, or user@ where no host is given

    @classmethod
    def of(cls, definition: Definition) -> "Grant":
        return read_grants(definition.statement())[1][0]

    @property
    def definition(self) -> Definition:
        on = f"{self.kind} " if self.kind is not Kind.VIEW else ""
        account = self.account + "%" * self.account.endswith("@")
        name = f"{self.privilege} on {self.kind.lower()} {self.name} to {account}"
        rest = f" {self.privilege} ON {on}{quote(self.name)} TO {quote_account(self.account)}"
        return Definition(Kind.GRANT, name, "", rest)

    @property
    def is_allowed(self) -> bool:
        """Whether a project's file may grant this privilege."""
        return self.privilege in (_ON_VIEWS if self.kind is Kind.VIEW else _ON_ROUTINES)

    @property
    def covers_columns(self) -> bool:
        """Whether the privilege can also be held on single columns."""
        return self.kind is Kind.VIEW and self.privilege in ("SELECT", "INSERT", "UPDATE")

    def granting_on(self, columns: list[str]) -> str:
        """The GRANT statement for these columns only."""
        listed = ", ".join(map(quote, columns))
        return self.granting.replace(" ON ", f" ({listed}) ON ", 1)

    @property
    def granting(self) -> str:
        """The GRANT statement."""
        return NO_NEW_ACCOUNT + self.definition.statement()

    @property
    def revoking(self) -> str:
        """The REVOKE statement."""
        account = quote_account(self.account)
        return f"REVOKE{self.definition.rest.removesuffix(f'TO {account}')}FROM {account}"


def read_grants(statement: str) -> tuple[str | None, list[Grant]]:
    """The database that a GRANT names, if any, and its grants.

    Errors never quote the statement, which may hold a password.
    """
    cursor, privileges, accounts = Cursor(statement), list[str](), list[str]()
    while cursor.accept("GRANT" if not privileges else ","):
        privileges.append(" ".join(cursor.skip_to([",", "ON", "TO"]).upper().split()))
    cursor.accept("ON")
    kind = Kind(cursor.accept("PROCEDURE", "FUNCTION") or Kind.VIEW)
    cursor.accept("TABLE")
    database, name = cursor.name()
    while cursor.accept("TO" if not accounts else ","):
        accounts.append(cursor.account())
    privileges += ["GRANT OPTION"] * bool(cursor.accept("WITH GRANT OPTION"))
    cursor.accept(";")
    allowed = _ON_VIEWS if kind is Kind.VIEW else _ON_ROUTINES
    if kind is not Kind.VIEW and (everything := {"ALL", "ALL PRIVILEGES"} & set(privileges)):
        privileges = [*_ON_ROUTINES[:2], *(p for p in privileges if p not in everything)]
    if name == "*" or not accounts or cursor.peek() or CURRENT_USER in accounts:
        raise ValueError("a GRANT has to be ON one routine or view, TO named accounts, and no more")
    if not set(privileges) <= set(allowed):
        raise ValueError(f"a GRANT on a {kind.lower()} may give only {', '.join(allowed)}")
    pairs = dict.fromkeys((each, account) for account in accounts for each in privileges)
    return database, [Grant(each, kind, name, account) for each, account in pairs]


def grants_in(rows: Iterable[Sequence[str]]) -> list[Grant]:
    """The grants in rows of the server's tables: kind, name, user, host and list of privileges."""
    return [
        Grant(privilege, Kind(kind), name, f"{user}@{host}")
        for kind, name, user, host, listed in rows
        for privilege in listed.upper().replace("GRANT", "GRANT OPTION").split(",")
        if privilege
    ]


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
