"""What is granted on a database's routines and views."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import chain

from lifekit.db.diagnosis import REFUSALS, error_number
from lifekit.deploy.database.accounts import Dialect
from lifekit.deploy.database.catalog import Catalog
from lifekit.errors import AccessDeniedError
from lifekit.sql.definition import Kind, quote_account
from lifekit.sql.grants import NO_NEW_ACCOUNT, Grant, grants_in

_NO_SUCH_ACCOUNT = (1133, 1410)


class HeldGrants:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def holds(self, grant: Grant) -> bool | None:
        """Whether the grant is in place, or None if this account may not see it."""
        held = self._on_views if grant.kind is Kind.VIEW else self._on_routines
        spellings = (grant, grant._replace(account=f"{grant.account}%"))
        return None if held is None else any(_folded(each) in held for each in spellings)

    def all(self) -> list[Grant] | None:
        """Every grant that this account can see, or None if those on routines are hidden."""
        if self._on_routines is None:
            return None
        return sorted([*self._on_routines.values(), *(self._on_views or {}).values()])

    def account_exists(self, account: str, *, may_try: bool) -> bool | None:
        """Whether an account exists, or None if that cannot be told.

        If mysql.user is hidden, `may_try` allows a GRANT USAGE, which fails for a missing account.
        """
        catalog = self._catalog
        exists = catalog.account_exists(account + "%" * account.endswith("@"))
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
        """The view's columns on which the account holds the same privilege. None if that is hidden.

        A REVOKE on the view takes those away too.
        """
        user, _, host = grant.account.rpartition("@")
        where = (
            "WHERE Db = DATABASE() AND Table_name = %s AND User = %s AND Host IN (%s, %s) "
            "AND FIND_IN_SET(%s, LOWER(Column_priv))"
        )
        values = (grant.name, user, host, host or "%", grant.privilege.lower())
        rows = self._catalog.session.rows
        with suppress(AccessDeniedError):
            if grant.covers_columns and rows(f"SELECT 1 FROM mysql.tables_priv {where}", *values):
                query = f"SELECT Column_name FROM mysql.columns_priv {where}"
                return [name for (name,) in rows(query, *values)]
            return []
        return None

    @cached_property
    def _on_routines(self) -> dict[Grant, Grant] | None:
        found = self._catalog.all_routine_grants()
        return None if found is None else _indexed(chain(*found.values()))

    @cached_property
    def _on_views(self) -> dict[Grant, Grant] | None:
        with suppress(AccessDeniedError):
            rows = self._catalog.session.rows(
                "SELECT 'VIEW', Table_name, User, Host, CONCAT(Table_priv) "
                "FROM mysql.tables_priv WHERE Db = DATABASE()"
            )
            return _indexed(grants_in(rows))
        return None


def _indexed(grants: Iterable[Grant]) -> dict[Grant, Grant]:
    return {_folded(each): each for each in grants}


def _folded(grant: Grant) -> Grant:
    return grant._replace(name=grant.name.lower())
