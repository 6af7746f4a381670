"""What a project is: its folders, its settings, and its rules."""

import os
import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar

from lifekit.db import target
from lifekit.deploy.config import CONFIG, Site, project_fields, read_config, text_of
from lifekit.deploy.database.accounts import Account, Dialect
from lifekit.deploy.database.catalog import Catalog, Deputy
from lifekit.deploy.database.dropped_grants import DroppedGrants
from lifekit.deploy.database.environment_label import EnvironmentLabel
from lifekit.deploy.database.kinds import Difference
from lifekit.deploy.database.ledger import Ledger
from lifekit.deploy.database.log import DeployLog
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.row_records import RowRecords
from lifekit.deploy.database.step_records import StepRecords
from lifekit.deploy.database.table_records import TableRecords
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError, InvalidInputError
from lifekit.sql.anatomy import CURRENT_USER
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.grants import Grant, On, with_any_host
from lifekit.sql.lexer import quote
from lifekit.sql.schemas import OWN

# Routines run with their definer's rights, so the last few serve the callers, not the migration.
DEPLOYER_PRIVILEGES = (
    *("CREATE", "ALTER", "DROP", "CREATE VIEW", "SHOW VIEW", "CREATE ROUTINE", "ALTER ROUTINE"),
    *("SELECT", "INSERT", "UPDATE", "DELETE", "EXECUTE", "CREATE TEMPORARY TABLES"),
)
# In these, Flyway, Liquibase and goose keep the history that lifekit's revisions take over.
OTHER_TOOLS_TABLES = (
    *("flyway_schema_history", "goose_db_version"),
    *("DATABASECHANGELOG", "DATABASECHANGELOGLOCK", "databasechangelog", "databasechangeloglock"),
)


@dataclass(frozen=True)
class Project:
    """A project's folders and options. A subclass may add rules by the methods below `is_empty`."""

    root: Path
    migrations: Path
    procedures: Path
    alembic: Path | None = None  # the configuration of an Alembic project that was joined
    rows: Path | None = None  # the folder for the rows of lookup tables
    sql_mode: str | None = None  # for new objects whose files set none; else the server's
    collation: str | None = None  # for a database that lifekit creates
    version_table: str = "alembic_version"
    definers: Mapping[str, str] = field(default_factory=dict)
    environments: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # their definers
    is_rehearsal: bool = False  # no event runs, and the deployer is the only definer
    accounts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by environment, or ""
    ignore_tables: tuple[str, ...] = ()
    schemas: Mapping[str, str] = field(default_factory=dict)  # mapped in every environment
    sites: Mapping[str, Site] = field(default_factory=dict)  # by environment
    stand_ins: Mapping[str, Path] = field(default_factory=dict)  # other databases' tables
    deputy: Deputy | None = field(default=None, compare=False)  # only a rehearsal has one

    table_prefix: ClassVar[str] = "lk"
    keeps_context: ClassVar[bool] = True  # the definer and session settings of what it replaces
    checks_tables: ClassVar[bool] = False
    tries_first: ClassVar[bool] = True  # its steps are tried on empty copies before a release
    unknown_revision_advice: ClassVar[str] = (
        "If the database names another revision, update this checkout. If another project keeps "
        "its revision in the same table, set version_table under [tool.lifekit]."
    )
    deployer_privileges: ClassVar[tuple[str, ...]] = (
        *DEPLOYER_PRIVILEGES,
        *("INDEX", "REFERENCES", "TRIGGER", "LOCK TABLES", "EVENT"),
    )
    needs_always: ClassVar[tuple[str, ...]] = ("CREATE", "SELECT", "INSERT", "UPDATE", "DELETE")

    @classmethod
    def containing(cls, path: str | Path) -> "Project":
        if project := find(Path(path)):
            return project
        raise lacks_configuration(path)

    def definer_for(self, stated: str | None, settings: Settings) -> str | None:
        """The account that the configuration puts in place of a file's, if any."""
        if self.is_rehearsal:
            return CURRENT_USER
        tables = (self.environments.get(self.environment(settings), {}), self.definers)
        return next((t[key] for t in tables for key in (stated or "*", "*") if key in t), None)

    def grant_for(self, definition: Definition, settings: Settings) -> Grant:
        """The grant, with the account and role that the configuration puts in the file's place."""
        grant, name = Grant.of(definition), self.environment(settings)
        own = (self.accounts.get(name, {}), self.environments.get(name, {}))
        tables = (*own, self.accounts.get("", {}), self.definers)

        def mapped(account: str) -> str:
            stated = with_any_host(account)
            found = (t[stated] for t in tables if t.get(stated, CURRENT_USER) != CURRENT_USER)
            return next(found, account)

        if grant.on is On.NOTHING:  # a role's name alone suits MariaDB too
            grant = grant._replace(privilege=re.sub("@%$", "@", mapped(grant.privilege)))
        return grant._replace(account=mapped(grant.account))

    def environment(self, settings: Settings) -> str:
        """The name of the chosen environment, or "" if there is none."""
        name = settings.environment or os.environ.get("LIFEKIT_ENVIRONMENT")
        if name and name not in self.environments and (self.environments or not self.alembic):
            raise InvalidInputError(
                f"There is no environment {name!r}. Add [tool.lifekit.environments.{name}] to "
                f"{self.root / CONFIG}, which has: {', '.join(self.environments) or 'none'}."
            )
        return name or ""

    def chosen_environment(self, settings: Settings) -> str:
        """As `environment`, but "" for a name that only a joined project's env.py knows."""
        name = "" if self.is_rehearsal else self.environment(settings)
        return name if name in self.environments else ""

    def label(self, settings: Settings) -> EnvironmentLabel:
        name, chosen = f"{self.table_prefix}_environment", self.chosen_environment(settings)
        return EnvironmentLabel(name, chosen, may_change=settings.relabel)

    def site(self, settings: Settings) -> Site:
        if self.is_rehearsal or not any(each != Site() for each in self.sites.values()):
            return Site((), self.schemas, self.is_rehearsal)
        site = self.sites.get(self.environment(settings), Site())
        return replace(site, schemas={**self.schemas, **site.schemas})

    def aimed(self, settings: Settings) -> Settings:
        """The settings, with the chosen environment's target unless they name one."""
        if settings.url or not (targets := self.site(settings).targets):
            return settings
        if len(targets) > 1 or target.is_pattern(targets[0]):
            raise InvalidInputError(
                f"The environment {self.environment(settings)} has many targets, and this acts on "
                "one. Name it with --url (alembic: -x url=)."
            )
        return replace(settings, url=targets[0])

    @property
    def own_names(self) -> set[str]:
        """The names by which files refer to the project's own database."""
        return {
            old
            for site in (Site(), *self.sites.values())
            for old, new in {**self.schemas, **site.schemas}.items()
            if new == OWN or any(target.resolve(url).database == new for url in site.targets)
        }

    @property
    def ledger(self) -> Ledger:
        return Ledger(f"{self.table_prefix}_objects")

    @property
    def log(self) -> DeployLog:
        return DeployLog(f"{self.table_prefix}_log")

    @property
    def dropped_grants(self) -> DroppedGrants:
        return DroppedGrants(f"{self.table_prefix}_dropped_grants")

    @property
    def grant_ledger(self) -> Ledger:
        return Ledger(f"{self.table_prefix}_grants")

    @property
    def row_records(self) -> RowRecords:
        return RowRecords(f"{self.table_prefix}_rows")

    @property
    def steps(self) -> StepRecords:
        return StepRecords(f"{self.table_prefix}_steps")

    @property
    def tables(self) -> TableRecords:
        patterns = ("lk_*", *OTHER_TOOLS_TABLES, *self.ignore_tables)
        return TableRecords(
            f"{self.table_prefix}_tables",
            lambda name: not any(fnmatchcase(name, p) for p in patterns),
        )

    @property
    def bookkeeping(self) -> tuple[str, ...]:
        """The names of lifekit's own tables."""
        kinds = (
            "objects",
            "log",
            "dropped_grants",
            "grants",
            "steps",
            "tables",
            "environment",
            "rows",
        )
        return tuple(f"{self.table_prefix}_{kind}" for kind in kinds)

    def is_empty(self, catalog: Catalog) -> bool:
        """Whether the database has no tables but lifekit's own."""
        ours = {*map(quote, self.bookkeeping), catalog.version_table}
        sees_all = catalog.privileges.holds("SELECT", catalog.database)
        return sees_all and all(quote(each.name) in ours for each in catalog.objects(Kind.TABLE))

    def version_table_in(self, catalog: Catalog) -> str:
        return self.version_table

    def check_server(self, catalog: Catalog) -> None:
        """Refuse a server that is unfit for this project."""

    def owns(self, definition: Definition) -> bool:
        """Whether an object of this name is the project's, even if someone else created it."""
        return False

    def risk_without(self, definition: Definition) -> str | None:
        """The price of leaving out a trigger that the server forbids. None if it must be there."""
        return None

    def check_takeover(self, catalog: Catalog, definition: Definition, live: LiveObject) -> None:
        """Refuse an object that only shares its name with one that the project owns."""

    def table_adoption(self, catalog: Catalog, table: Definition) -> str | None:
        """The statement that brings an existing table into shape."""
        return None

    def table_differences(
        self, catalog: Catalog, table: Definition, applied: Set[str]
    ) -> Iterator[Difference]:
        """How a table differs from what the applied revisions make of it."""
        return iter(())

    def table_repair(self, catalog: Catalog, table: Definition) -> list[str] | None:
        """The statements that mend a table that differs or is missing, if that is safe."""
        return None

    def hazards_of_dropping(self, table: Definition) -> list[Hazard]:
        """The hazards of dropping a table that may hold rows."""
        said = f"This would drop the {table} and its rows."
        return [] if self.is_rehearsal else [Hazard(Risk.TABLE_DROP, str(table), said)]

    def set_up(self, catalog: Catalog) -> list[str]:
        """Statements that come before a run's first change."""
        tables = (self.ledger, self.log)
        return [table.create() for table in tables if not catalog.relation_kind(table.name)]

    def clean_up(self) -> list[str]:
        """Statements for a database that is back at base. By default the log stays."""
        return []

    def grants(self, role: str, account: Account, database: str, dialect: Dialect) -> list[str]:
        raise InvalidInputError(f"The project in {self.root} has no role {role}. Use deployer.")


def lacks_configuration(path: str | Path) -> DeployError:
    return DeployError(
        f"No {CONFIG} with [tool.lifekit] stands in or above {path}. Go to your project's folder, "
        f"ship its {CONFIG} with its migrations, or start a project with `lifekit init`."
    )


def find(start: Path) -> Project | None:
    """The nearest project in or above a folder."""
    start = start.absolute()
    for folder in (start, *start.parents):
        file = folder / CONFIG
        # Someone else's broken file, further up, is no concern of ours.
        if file.is_file() and "lifekit" in text_of(file):
            options = read_config(file).get("tool", {}).get("lifekit")
            if options is not None:
                return Project(folder, **project_fields(folder, options))
    return None
