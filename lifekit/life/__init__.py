"""The board as a project of the deployment engine."""

from collections.abc import Iterator, Set
from pathlib import Path

from lifekit import history
from lifekit.db.connection import SQL_MODE
from lifekit.deploy.database.accounts import Account, Dialect, unreadable
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS, Difference
from lifekit.deploy.database.ledger import Ledger
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import create_version_table, drop
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.project import DEPLOYER_PRIVILEGES, Project
from lifekit.errors import DeployError
from lifekit.life import roles, tables
from lifekit.life.ledger import BoardLedger
from lifekit.packaged import MIGRATIONS
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import unquote

_PUBLIC = {"cells", "dxdy", "LastGen", "NextGen", "Census", "Advance", "Classics", "Edits"}
_PUBLIC |= {"Seed", "Place", "Erase", "Rewind", "Draw", "Export", "Forecast", "Fate"}


def project(migrations: Path | None = None) -> "BoardProject":
    """Return the board's project: the packaged one, or a clone's with the given migrations."""
    migrations = migrations or MIGRATIONS
    root = migrations.parent
    return BoardProject(root, migrations, root / "procedures", sql_mode=SQL_MODE)


class BoardProject(Project):
    table_prefix = "lk_board"
    keeps_context = False
    checks_tables = True
    tries_first = False  # a released revision cannot be given a comment that allows blocking
    unknown_revision_advice = "If the database names another, use the lifekit that deployed it."
    needs_always = DEPLOYER_PRIVILEGES
    deployer_privileges = (*DEPLOYER_PRIVILEGES, *KINDS[Kind.TRIGGER].privileges)

    @property
    def ledger(self) -> Ledger:
        return BoardLedger(super().ledger.name)

    def version_table_in(self, catalog: Catalog) -> str:
        return history.version_table(catalog.session)

    def check_server(self, catalog: Catalog) -> None:
        if (catalog.variable("log_bin"), catalog.variable("binlog_format")) == ("ON", "STATEMENT"):
            raise DeployError(
                "binlog_format is STATEMENT, under which replicas can store other generations than "
                "the primary. An administrator runs: SET GLOBAL binlog_format = 'ROW'; and sets it "
                "in the server's option file."
            )

    def owns(self, definition: Definition) -> bool:
        return definition.name in _PUBLIC or definition.name.startswith("lk_")

    def risk_without(self, definition: Definition) -> str | None:
        if definition.key != (Kind.TRIGGER, "lk_refuse_stale_step"):
            return None
        return "a bare CALL NextGen() that is two or more generations behind can spoil the history"

    def check_takeover(self, catalog: Catalog, definition: Definition, live: LiveObject) -> None:
        """Refuse to adopt an existing object unless it matches the published Life schema."""
        if definition.kind is Kind.TABLE:
            tables.adoption(catalog, definition.name)
            return
        if live.kind is Kind.PROCEDURE:
            if not live.definition:
                raise unreadable(catalog, live)
            if live.definition.has_code_of(definition):
                return
        is_last_gen = (live.kind, definition.name) == (Kind.VIEW, "LastGen")
        if is_last_gen and catalog.column_names(live.name) == ["x", "y", "gen"]:
            return
        raise DeployError(
            f"A different {live} exists already, and deploying would destroy it. Save and drop it, "
            f"or use another database. See it with: {KINDS[live.kind].show(live.name)};"
        )

    def table_adoption(self, catalog: Catalog, table: Definition) -> str | None:
        return tables.adoption(catalog, table.name)

    def table_differences(
        self, catalog: Catalog, table: Definition, applied: Set[str]
    ) -> Iterator[Difference]:
        return tables.differences(catalog, table.name, has_markers="0008" in applied)

    def table_repair(self, catalog: Catalog, table: Definition) -> list[str] | None:
        return tables.repair(catalog, table)

    def hazards_of_dropping(self, table: Definition) -> list[Hazard]:
        if not self.owns(table):
            return super().hazards_of_dropping(table)
        if table.name != "cells" or self.is_rehearsal:
            return []
        said = "This downgrade would drop the table cells and every stored generation."
        return [Hazard(Risk.TABLE_DROP, str(table), said, own_consent="drop_cells")]

    def set_up(self, catalog: Catalog) -> list[str]:
        """Return the statements that create the bookkeeping tables, lk_board_version first.

        Without it, the other tables would make another project's alembic_version look like ours.
        """
        version_table = unquote(catalog.version_table)
        is_needed = version_table != self.version_table and not catalog.relation_kind(version_table)
        return [create_version_table(version_table)] * is_needed + super().set_up(catalog)

    def clean_up(self) -> list[str]:
        return [drop(Kind.TABLE, name) for name in reversed(self.bookkeeping)]

    def grants(self, role: str, account: Account, database: str, dialect: Dialect) -> list[str]:
        return roles.grants(role, account, database, dialect)
