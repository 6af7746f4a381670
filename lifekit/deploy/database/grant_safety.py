"""Make sure, before a routine is replaced, that this account may do it and can keep its grants."""

from functools import cached_property

from lifekit.db.diagnosis import error_number
from lifekit.deploy.database.accounts import Account, database_grant
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import grant_holder
from lifekit.errors import AccessDeniedError, DeployError
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.grants import Grant, grant_statements
from lifekit.sql.lexer import literal, quote
from lifekit.text import some

_SPECIFIC_ACCESS_DENIED = 1227


class GrantSafety:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._shielded: dict[str | None, bool] = {}

    @property
    def drop_erases_grants(self) -> bool:
        """Whether replacing a routine erases its grants. MariaDB replaces one without a DROP."""
        catalog = self._catalog
        return not catalog.is_mariadb and catalog.variable("automatic_sp_privileges") == "ON"

    @property
    def may_grant(self) -> bool:
        return self._catalog.privileges.holds("GRANT OPTION", self._catalog.database)

    @cached_property
    def _all(self) -> dict[Key, list[Grant]] | None:
        return self._catalog.all_routine_grants()

    def held(self, routine: Definition) -> list[Grant] | None:
        """The routine's grants, with any that an interrupted run parked. None if hidden."""
        if self._all is None:
            return None
        keys = (routine.key, (Kind.PROCEDURE, grant_holder(routine)))
        return [grant for key in keys for grant in self._all.get(key, ())]

    def risk(self, routine: Definition) -> str | None:
        """A message if this account would lose the routine's grants, with SQL to keep them."""
        if not self.drop_erases_grants:
            return None
        catalog, grants = self._catalog, self.held(routine)
        if grants == [] or (grants and self.may_grant):
            return None
        deployer = Account.parse(catalog.account)
        on = f"ON {routine.kind} {quote(catalog.database)}.{quote(routine.name)}"
        problem = f"Replacing {routine} erases its routine-level grants, and {deployer} cannot"
        allow = database_grant(catalog, ["USAGE"], deployer, grant_option=True)
        if grants is None:
            return (
                f"{problem} see them. To have them kept, an administrator runs:\n"
                f"  GRANT SELECT ON mysql.procs_priv TO {deployer};\n  {allow}\n"
                "To restore them by hand instead, an administrator first saves the output of:\n"
                "  SELECT CONCAT('GRANT ', REPLACE(Proc_priv, 'Grant', 'Grant Option'), "
                f"{literal(f' {on} TO ')}, QUOTE(User), '@', QUOTE(Host), ';') "
                f"FROM mysql.procs_priv WHERE Db = {literal(catalog.database)} "
                f"AND Routine_type = '{routine.kind}' AND Routine_name = {literal(routine.name)};"
            )
        restore = "\n".join(f"  {statement};" for statement in grant_statements(grants, on))
        return (
            f"{problem} restore them. To have them kept, an administrator runs:\n  {allow}\n"
            f"To restore them by hand instead, an administrator runs afterwards:\n{restore}"
        )

    def moment_of_denial(self, routines: list[Definition]) -> str | None:
        """A warning if callers with only a routine-level grant may be denied during the swap."""
        granted = {str(each): grants for each in routines if (grants := self.held(each))}
        if not (granted and self.drop_erases_grants):
            return None
        accounts = {
            str(Account(*each.account.rsplit("@", 1))) for held in granted.values() for each in held
        }
        return (
            f"While lifekit replaces {some(list(granted))}, {some(sorted(accounts))} may be denied "
            "for a moment, because MySQL erases routine-level grants on DROP. To avoid that, "
            "grant EXECUTE on the whole database, or turn automatic_sp_privileges OFF: with SET "
            "PERSIST, or on a managed service in its parameter group or flags."
        )

    def check_ownership(self, live: LiveObject) -> None:
        """Refuse to go on if this account may not replace or drop the routine."""
        if self.is_shielded(live):
            account = Account.parse(self._catalog.account)
            raise DeployError(
                f"The definer of {live} is a SYSTEM_USER, such as root, so {account} may not "
                "replace or drop it. Deploy as that definer, or have an administrator run this, "
                f"and revoke it afterwards:\n  GRANT SYSTEM_USER ON *.* TO {account};"
            )

    def is_shielded(self, live: LiveObject) -> bool:
        """Whether MySQL keeps this account from touching a SYSTEM_USER's routine."""
        catalog = self._catalog
        if catalog.is_mariadb or live.definer == catalog.account or not KINDS[live.kind].has_grants:
            return False
        if live.definer not in self._shielded:
            self._shielded[live.definer] = False
            try:
                if not catalog.privileges.holds("SYSTEM_USER"):
                    # Others' privileges are hidden, but an ALTER that alters nothing tells.
                    catalog.session.run(f"ALTER {live.kind} {quote(live.name)}")
            except AccessDeniedError as error:
                self._shielded[live.definer] = error_number(error) == _SPECIFIC_ACCESS_DENIED
        return self._shielded[live.definer]
