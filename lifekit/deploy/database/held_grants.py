"""What is granted on a database and on the things in it, and who has which role."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain

from lifekit.db.connection import Row
from lifekit.db.diagnosis import REFUSALS, error_number
from lifekit.deploy.database.accounts import Dialect
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.granting import (
    IS_ONLY_THIS_DATABASE,
    IS_THIS_DATABASE,
    ODD_COLUMNS,
    is_account,
)
from lifekit.deploy.database.objects import LedgerRow
from lifekit.errors import AccessDeniedError
from lifekit.sql.definition import quote_account
from lifekit.sql.grants import NO_NEW_ACCOUNT, Grant, On, grants_in, read_grants, with_any_host
from lifekit.sql.lexer import literal

_NO_SUCH_ACCOUNT = (1133, 1410)
_HERE = "WHERE Db = DATABASE()"
_ON_TABLES = (
    f"SELECT 'TABLE', Table_name, User, Host, CONCAT(Table_priv) FROM mysql.tables_priv {_HERE}"
)
_ON_COLUMNS = (
    "SELECT 'TABLE', Table_name, User, Host, CONCAT(Column_priv), Column_name "
    f"FROM mysql.columns_priv {_HERE}"
)
ROLES = {  # by table: the role, the grantee, and whether that may pass the role on
    "role_edges": "CONCAT(FROM_USER, '@', FROM_HOST), CONCAT(TO_USER, '@', TO_HOST), "
    "WITH_ADMIN_OPTION",
    "roles_mapping": "CONCAT(Role, '@'), CONCAT(User, '@', Host), Admin_option",
}
_COLUMNS = (
    "SELECT LOWER(COLUMN_NAME) FROM information_schema.COLUMNS "
    "WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = %s"
)


def missing_part(grant: Grant, columns: Sequence[str]) -> str | None:
    """The table or column that a grant is on, if it is not there. `columns` are the table's."""
    if not columns:
        return f"table {grant.name}"
    is_there = not grant.column or grant.column.lower() in columns
    return None if is_there else f"column {grant.name}.{grant.column}"


def left_with_another(
    record: LedgerRow | None, grant: Grant, holds: Callable[[Grant], bool | None]
) -> str | None:
    """A message if lifekit gave a grant under another map of accounts, and that one is held."""
    if not (record and record.rendering and not record.adopted_as):
        return None
    given = read_grants(record.rendering)[1][0]
    if given.on is On.NOTHING or given.definition.key == grant.definition.key or not holds(given):
        return None
    return (
        f"lifekit gave it to {given.account.rstrip('@')} under another map of accounts. Run "
        f"REVOKE {given.what()} FROM {quote_account(given.account)}; or restore that map"
    )


class HeldGrants:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.role_table = Dialect(catalog.is_mariadb).role_table
        self._read: dict[str, dict[Grant, Grant] | None] = {}
        self._columns: dict[str, list[str]] = {}

    def table_of(self, grant: Grant) -> str:
        """The table of the database mysql that holds such grants."""
        tables = {On.TABLE: "tables_priv", On.DATABASE: "db", On.NOTHING: self.role_table}
        return "columns_priv" if grant.column else tables.get(grant.on, "procs_priv")

    def holds(self, grant: Grant) -> bool | None:
        """Whether the grant is in place, or None if this account may not see it."""
        held = self._held_in(self.table_of(grant))
        return None if held is None else self._folded(grant) in held

    def all(self) -> tuple[list[Grant], list[str]]:
        """Every grant that this account can see, and the tables in which it can see none."""
        tables = ("db", "tables_priv", "columns_priv", "procs_priv", self.role_table)
        found = {table: self._held_in(table) for table in tables}
        grants = [each for held in found.values() for each in sorted((held or {}).values())]
        return grants, [table for table, held in found.items() if held is None]

    def columns_of(self, relation: str) -> list[str]:
        """The columns of a table or view, in lower case. A view that does not open has one, ""."""
        if relation not in self._columns:
            catalog = self._catalog
            rows = catalog.session.rows(catalog.harmlessly(_COLUMNS), relation)
            self._columns[relation] = [name for (name,) in rows] or [""] * bool(
                catalog.relation_kind(relation)
            )
        return self._columns[relation]

    @cached_property
    def by_wildcard(self) -> dict[str, str]:
        """For each account whose grant on the database names it by a pattern, that pattern."""
        query = "SELECT User, Host, Db FROM mysql.db WHERE DATABASE() LIKE Db"
        query += f" AND NOT {IS_THIS_DATABASE}"
        rows = self._rows(query) if self._catalog.has_grant_wildcards else None
        return {with_any_host(f"{user}@{host}"): pattern for user, host, pattern in rows or ()}

    def would_hide_a_pattern(self, grant: Grant) -> str | None:
        """The pattern of an account's grant, if a first one on this database would hide it."""
        if grant.on is not On.DATABASE or not self._catalog.has_grant_wildcards:
            return None
        query = f"SELECT Db, {IS_ONLY_THIS_DATABASE} FROM mysql.db WHERE DATABASE() LIKE Db"
        rows = self._rows(f"{query} AND {is_account(grant.account)}") or []
        return None if any(is_exact for _, is_exact in rows) or not rows else str(rows[0][0])

    @cached_property
    def role_administrators(self) -> set[Grant]:
        """The grants of roles that have WITH ADMIN OPTION."""
        rows = self._rows(f"SELECT {ROLES[self.role_table]} FROM mysql.{self.role_table}")
        return {Grant(role, On.NOTHING, "", to) for role, to, admin in rows or () if admin == "Y"}

    def may_pass_on(self, role: str) -> bool:
        catalog = self._catalog
        if not catalog.is_mariadb and any(map(catalog.privileges.holds, ("SUPER", "ROLE_ADMIN"))):
            return True
        query = (
            "SELECT ROLE_NAME FROM information_schema.APPLICABLE_ROLES WHERE IS_GRANTABLE = 'YES'"
        )
        return (role.rpartition("@")[0],) in map(tuple, catalog.session.rows(query))

    def account_exists(self, account: str, *, may_try: bool) -> bool | None:
        """Whether an account exists, or None if that cannot be told.

        If mysql.user is hidden, `may_try` allows a GRANT USAGE, which fails for a missing account.
        """
        catalog = self._catalog
        exists = catalog.account_exists(with_any_host(account))
        if exists is not None or not may_try:
            return exists
        whole = catalog.privileges.pattern_for(catalog.database)
        whole = whole or Dialect.of(catalog).whole(catalog.database)
        try:
            catalog.session.run(
                f"{NO_NEW_ACCOUNT}GRANT USAGE ON {whole}.* TO {quote_account(account)}"
            )
        except REFUSALS as error:
            return False if error_number(error) in _NO_SUCH_ACCOUNT else None
        return True

    def on_columns(self, grant: Grant) -> list[str] | None:
        """The columns on which the account holds a table's privilege too. None if hidden."""
        where = (
            f"{_HERE} AND Table_name = {literal(grant.name)} AND {is_account(grant.account)} "
            f"AND FIND_IN_SET('{grant.privilege.lower()}', LOWER(Column_priv))"
        )
        any_one = (
            self._rows(f"SELECT 1 FROM mysql.tables_priv {where}") if grant.covers_columns else []
        )
        rows = any_one and self._rows(f"SELECT Column_name FROM mysql.columns_priv {where}")
        return None if rows is None else [name for (name,) in rows]

    def _held_in(self, table: str) -> dict[Grant, Grant] | None:
        if table not in self._read:
            self._read[table] = None
            with suppress(AccessDeniedError):
                if (found := self._grants_in(table)) is not None:
                    self._read[table] = {self._folded(each): each for each in found}
        return self._read[table]

    def _grants_in(self, table: str) -> Iterable[Grant] | None:
        rows = self._catalog.session.rows
        if table == "procs_priv":
            found = self._catalog.all_routine_grants()
            return None if found is None else chain(*found.values())
        if table in ROLES:
            listed = rows(f"SELECT {ROLES[table]} FROM mysql.{table}")
            return (Grant(role, On.NOTHING, "", account) for role, account, _ in listed)
        if table != "db":
            return grants_in(rows(_ON_TABLES if table == "tables_priv" else _ON_COLUMNS))
        columns = [row[0] for row in rows("SHOW COLUMNS FROM mysql.db") if row[0].endswith("_priv")]
        names = [re.sub("_priv$", "", each).replace("_", " ").upper() for each in columns]
        held = (
            f"IF({c} = 'Y', '{ODD_COLUMNS.get(n, n)}', NULL)"
            for c, n in zip(columns, names, strict=True)
        )
        query = (
            f"SELECT 'DATABASE', '', User, Host, CONCAT_WS(',', {', '.join(held)}) FROM mysql.db"
        )
        return grants_in(rows(f"{query} WHERE {IS_THIS_DATABASE}"))

    def _rows(self, query: str) -> list[Row] | None:
        with suppress(AccessDeniedError):
            return self._catalog.session.rows(query)
        return None

    def _folded(self, grant: Grant) -> Grant:
        is_cased = grant.on is On.TABLE and self._catalog.server.case_counts
        return Grant(
            with_any_host(grant.privilege),
            grant.on,
            grant.name if is_cased else grant.name.lower(),
            with_any_host(grant.account),
            grant.column.lower(),
        )
