"""The table in which a database remembers its environment."""

from contextlib import suppress

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.ledger import create_table
from lifekit.deploy.hazards import Probe
from lifekit.errors import AccessDeniedError, DeployError
from lifekit.sql.lexer import literal, quote


class EnvironmentLabel:
    """A database's stored environment. `chosen` is "" for a run under none."""

    def __init__(self, name: str, chosen: str, *, may_change: bool) -> None:
        self._name, self._table = name, quote(name)
        self._chosen, self._may_change = chosen, may_change

    def check(self, catalog: Catalog) -> None:
        if not self._may_change and (label := self._read(catalog)) not in ("", self._chosen):
            here = f"under {self._chosen}" if self._chosen else "under none"
            raise DeployError(
                f"The database {catalog.database} belongs to the environment {label}, and this "
                f"runs {here}. Nothing was changed. Add --env {label} (alembic: -x "
                f"environment={label}). If it is a copy that has moved, run `lifekit repair` with "
                "--relabel."
            )

    def is_written(self, catalog: Catalog) -> bool:
        return self._read(catalog) == self._chosen or bool(catalog.read_only)

    def write(self, catalog: Catalog) -> None:
        if not self.is_written(catalog):
            for statement in self.statements():
                catalog.sender.run(statement)

    def statements(self) -> list[str]:
        """Those that write the label."""
        chosen = literal(self._chosen)
        return [
            create_table("lk_environment", self._name),
            f"INSERT INTO {self._table} (name) VALUES ({chosen}) "
            f"ON DUPLICATE KEY UPDATE name = {chosen}",
        ]

    def probe(self) -> Probe:
        """How a script finds out whether the database has another label."""
        others = f"SELECT 1 FROM {self._table} WHERE name NOT IN ('', {literal(self._chosen)})"
        return Probe(f"EXISTS ({others})", (create_table("lk_environment", self._name),))

    def _read(self, catalog: Catalog) -> str:
        with suppress(AccessDeniedError):
            return "".join(
                name for (name,) in catalog.rows_if_any(f"SELECT name FROM {self._table}")
            )
        return ""
