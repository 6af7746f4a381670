"""Find out, before the first change, whether a grant can be given or taken with no harm."""

from collections.abc import Iterator
from functools import cache, partial

from lifekit.deploy.actions.transition import Transition
from lifekit.deploy.config import CONFIG
from lifekit.deploy.database.accounts import Account, Dialect, database_grant
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.held_grants import HeldGrants
from lifekit.deploy.database.visibility import grant_to_see_every_table, grants_to_read
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.project import Project
from lifekit.sql.definition import is_same_account, quote_account
from lifekit.sql.grants import GRANT_OPTION, Grant, On


class GrantPreflight:
    def __init__(self, catalog: Catalog, project: Project, *, may_try: bool) -> None:
        self._catalog, self._project, self._held = catalog, project, HeldGrants(catalog)
        self._account = Account.parse(catalog.account)
        self._exists = cache(partial(self._held.account_exists, may_try=may_try))

    def of(self, transition: Transition) -> Iterator[Hazard]:
        """At most one hazard: the first that an administrator has to see to."""
        source, grant = transition.source, Grant.of(transition.wanted)
        place, stated, account = str(source), Grant.of(source), self._account
        named = [(stated.account, grant.account)]
        named += [(stated.privilege, grant.privilege)] * (grant.on is On.NOTHING)
        missing = [pair for pair in named if transition.creates and self._exists(pair[1]) is False]
        if missing:
            in_the_file, here = (each.rstrip("@") for each in missing[0])
            said = (
                f"The account {here} does not exist on this server, and the {source} "
                "needs it. Nothing was changed. Create it, or name another under "
                f"[tool.lifekit.accounts] in {self._project.root / CONFIG}:\n"
                f'  "{in_the_file}" = "NAME@HOST"'
            )
            yield Hazard(Risk.NO_GRANTEE, place, said)
        elif (
            transition.removes
            and grant.on in (On.DATABASE, On.NOTHING)
            and is_same_account(grant.account, self._catalog.account)
        ):
            said = (
                f"This would take the {source} from the account that deploys, which could then "
                "neither finish nor go back. Nothing was changed. Deploy it as another account."
            )
            yield Hazard(Risk.PRIVILEGES, "its own grants", said)
        elif lacking := self._lacking(grant):
            said = f"{account} may not give or take the {source}. An administrator runs:"
            yield Hazard(Risk.PRIVILEGES, place, f"{said}\n  {lacking}")
        elif self._held.on_columns(grant) is None:
            said = (
                f"Taking back the {source} would take any grants on its columns too, and this "
                "account may not see them. An administrator runs:\n"
                f"  GRANT SELECT ON mysql.tables_priv TO {account};\n"
                f"  GRANT SELECT ON mysql.columns_priv TO {account};"
            )
            yield Hazard(Risk.COLUMN_GRANTS, place, said)
        elif not grant.routine and self._held.holds(grant) is None:
            said = (
                f"This account may not see whether the {source} is held, so a downgrade could "
                "take what was there before. An administrator runs:\n"
                f"  GRANT SELECT ON mysql.{self._held.table_of(grant)} TO {account};"
            )
            yield Hazard(Risk.PRIVILEGES, place, said)
        elif pattern := transition.creates and self._held.would_hide_a_pattern(grant):
            said = (
                f"The {source} would hide that account's privileges on `{pattern}`.*, since the "
                "server uses only one such grant, and that name is a pattern. Nothing was changed. "
                "Take the line out, or first give the account the same privileges on exactly this "
                f"database: {Dialect.of(self._catalog).whole(self._catalog.database)}.*"
            )
            yield Hazard(Risk.HIDDEN_GRANTS, place, said)
        elif transition.removes and grant.on is On.NOTHING:
            yield from self._of_other_holders(place)

    def _of_other_holders(self, place: str) -> Iterator[Hazard]:
        """A role is granted for the whole server, so other databases' ledgers have to be read."""
        catalog, ledger = self._catalog, self._project.grant_ledger
        said = (
            f"This would revoke the {place}, and this account cannot see whether another database "
            "has deployed that too. An administrator runs:"
        )
        if reads := grants_to_read(catalog, ledger.in_other_databases(catalog)):
            yield Hazard(Risk.PRIVILEGES, place, "\n  ".join([said, *reads]))
        elif needed := grant_to_see_every_table(catalog):
            yield Hazard(Risk.UNSEEN_HOLDERS, place, f"{said}\n  {needed}")

    def _lacking(self, grant: Grant) -> str | None:
        """The GRANT that this account needs in order to pass that one on."""
        catalog = self._catalog
        if grant.on is On.NOTHING:
            needed = f"GRANT {quote_account(grant.privilege)} TO {self._account} WITH ADMIN OPTION;"
            return None if self._held.may_pass_on(grant.privilege) else needed
        wanted = [GRANT_OPTION, *[grant.privilege] * (not grant.routine)]
        if missing := catalog.privileges.missing(wanted, catalog.database, grant.name or "*"):
            privileges = [each for each in missing if each != GRANT_OPTION] or ["USAGE"]
            return database_grant(catalog, privileges, self._account, grant_option=True)
        return None
