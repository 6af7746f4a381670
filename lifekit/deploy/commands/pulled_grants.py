"""Choose the live grants that `pull --grants` writes, and name those that no file can carry."""

from collections.abc import Iterator, Mapping, Set
from contextlib import suppress

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.held_grants import HeldGrants, missing_part
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.project import OTHER_TOOLS_TABLES
from lifekit.errors import AccessDeniedError, DeployError
from lifekit.sql.definition import Key, Kind
from lifekit.sql.grants import Grant, On, with_any_host
from lifekit.sql.lexer import unquote
from lifekit.text import some

_SERVER_WIDE = """
    SELECT DISTINCT GRANTEE FROM information_schema.USER_PRIVILEGES
    WHERE PRIVILEGE_TYPE <> 'USAGE'
"""


class GrantPull:
    def __init__(
        self, catalog: Catalog, lives: Mapping[Key, LiveObject], skipped: Set[str]
    ) -> None:
        """`lives` are the objects that get files, and `skipped` the names that were left out."""
        self._catalog, self._lives, self._held = catalog, lives, HeldGrants(catalog)
        self._skipped = {*skipped, unquote(catalog.version_table), *OTHER_TOOLS_TABLES}
        self._all, self._hidden = self._held.all()
        self._views = {each.name for each in catalog.objects(Kind.VIEW)}

    def run(self, known: Set[Key], *, is_wanted: bool) -> tuple[list[Grant], list[str]]:
        """The grants that are not `known` from the files, and the warnings."""
        hidden = some([f"mysql.{table}" for table in self._hidden], 5)
        if is_wanted and "procs_priv" in self._hidden:
            raise DeployError(f"--grants needs SELECT on {hidden}.")
        found, left_out = [], dict[str, list[str]]()
        for grant in (each for each in self._relevant() if each.definition.key not in known):
            if reason := self._reason_to_leave_out(grant):
                left_out.setdefault(reason, []).append(grant.definition.name)
            else:
                live = self._lives.get(grant.routine) if grant.routine else None
                found.append(grant._replace(name=live.name) if live else grant)
        if is_wanted:
            warnings = [f"Left out {why}: {some(names, 50)}." for why, names in left_out.items()]
            warnings += [
                f"Left out the grants in {hidden}, which this account may not read."
            ] * bool(hidden)
            return found, [*warnings, *self._beyond_the_database(found)]
        if "procs_priv" in self._hidden:
            return [], ["Any grants were left out: this account may not see them."]
        others = [each for each in found if each.account != self._catalog.account]
        count = f"{len(others)} grant{'s' * (len(others) > 1)}"
        return [], [f"Left out {count}. --grants writes them into files."] * bool(others)

    def is_revoked(self, grant: Grant) -> bool:
        return self._held.holds(grant) is False

    def _relevant(self) -> Iterator[Grant]:
        """All that are on this database, and the grants of each role that leads to one."""
        holders = set()
        for grant in (each for each in self._all if each.on is not On.NOTHING):
            live = self._lives.get(grant.routine) if grant.routine else None
            if not (live and grant.account == live.definer):  # MySQL adds a definer's own
                holders.add(with_any_host(grant.account))
                yield grant
        roles = [each for each in self._all if each.on is On.NOTHING]
        while reached := [each for each in roles if with_any_host(each.privilege) in holders]:
            holders |= {with_any_host(each.account) for each in reached}
            roles = sorted({*roles} - {*reached})
            yield from reached

    def _reason_to_leave_out(self, grant: Grant) -> str | None:
        if grant.on is On.NOTHING:
            is_special = grant in self._held.role_administrators
            return "roles that are granted WITH ADMIN OPTION" if is_special else None
        if grant.privilege not in grant.allowed:
            return "privileges that lifekit does not know"
        if grant.on is On.DATABASE:
            is_ours = grant.account == self._catalog.account
            return "this account's own grants on the database" if is_ours else None
        is_skipped = {grant.name, grant.name.lower()} & self._skipped or grant.name.startswith(
            "lk_"
        )
        is_view = grant.on is On.TABLE and grant.name in self._views
        needs = (Kind.VIEW, grant.name.lower()) if is_view else grant.routine
        if is_skipped or (needs and needs not in self._lives):
            return "grants on what the project does not hold"
        is_gone = not needs and missing_part(grant, self._held.columns_of(grant.name))
        return "grants on tables and columns that do not exist" if is_gone else None

    def _beyond_the_database(self, found: list[Grant]) -> Iterator[str]:
        if patterns := [
            f"`{name}`.* to {account}" for account, name in self._held.by_wildcard.items()
        ]:
            yield f"Left out grants whose patterns cover other databases too: {some(patterns, 50)}."
        accounts = {with_any_host(each.account) for each in found}
        with suppress(AccessDeniedError):
            wide = {
                with_any_host(name.replace("'", ""))
                for (name,) in self._catalog.session.rows(_SERVER_WIDE)
            }
            if names := sorted(wide & accounts):
                yield f"Left out the privileges on *.* of {some(names, 50)}."
        if any(each.on is On.NOTHING for each in found):
            yield "Default roles are settings of an account, and are left out."
