"""The table that tells what the other tables looked like."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress

from lifekit.connection import quote
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.ledger import create_table
from lifekit.deploy.sql.definition import Definition, Kind
from lifekit.errors import AccessDeniedError

_ABSENT = ""


def shape_of(table: Definition) -> str:
    """With no counter and no list of partitions, and alike after a dump and restore."""
    shape = re.sub(r"(?s)\n\(?\s*PARTITION (?!BY).*", "", table.rest)
    shape = re.sub(r" CHARACTER SET \w+(?= COLLATE)", "", shape)
    if usual := re.search(r"(?m)^\).* COLLATE=(\w+)", shape):
        shape = re.sub(rf" COLLATE {usual[1]}\b", "", shape)
    return "\n".join(line.rstrip(",") for line in shape.strip().splitlines())


class TableRecords:
    def __init__(self, name: str, is_watched: Callable[[str], bool]) -> None:
        self.name = name
        self._table, self._is_watched = quote(name), is_watched

    def revisions(self, catalog: Catalog) -> str | None:
        """Those that the record is of. A script, or an older lifekit, leaves it behind."""
        rows = catalog.rows_if_any(f"SELECT shape FROM {self._table} WHERE name = ''")
        return rows[0][0] if rows else None

    def is_current(self, catalog: Catalog) -> bool:
        return self.revisions(catalog) == _listed(catalog.revisions())

    def recorded(self, catalog: Catalog) -> dict[str, str]:
        return {name: shape for name, (shape, _) in self._rows(catalog).items() if shape}

    def live(self, catalog: Catalog) -> dict[str, str | None]:
        """None for one that this account may not read."""
        version_table = catalog.version_table.rpartition("`.")[2]
        tables = [
            each
            for each in catalog.objects(Kind.TABLE)
            if self._is_watched(each.name) and quote(each.name) != version_table
        ]
        catalog.read_ahead(tables)
        return {
            each.name: shape_of(shown) if (shown := each.definition) else None for each in tables
        }

    def note_drift(self, catalog: Catalog) -> list[str]:
        """Before a revision changes tables. Returns those that differ from their record."""
        rows, live = self._rows(catalog), self.live(catalog)
        drifted = []
        for name in rows.keys() | live.keys():
            (shape, drift), now = rows.get(name, (None, None)), live.get(name) or _ABSENT
            if (new := None if now == (shape or _ABSENT) else now) != drift:
                self._write(catalog, name, shape, new)
            drifted += [name] * bool(shape and new is not None)
        return sorted(drifted)

    def record(self, catalog: Catalog, named: Collection[str] | None = None) -> None:
        """The tables that have changed since `note_drift`, and the named ones. By default all."""
        with suppress(AccessDeniedError):
            catalog.sender.run(create_table("lk_tables", self.name))
            rows, live = self._rows(catalog), self.live(catalog)
            for name in rows.keys() | live.keys():
                (shape, drift), now = rows.get(name, (None, None)), live.get(name) or _ABSENT
                is_ours = named is None or name.lower() in named or now != drift
                if is_ours and (now, None) != (shape, drift):
                    self._write(catalog, name, now, None)

    def mark(self, catalog: Catalog) -> None:
        with suppress(AccessDeniedError):
            self._write(catalog, "", _listed(catalog.revisions()), None)

    def _rows(self, catalog: Catalog) -> dict[str, tuple[str | None, str | None]]:
        rows = catalog.rows_if_any(f"SELECT name, shape, drift FROM {self._table} WHERE name <> ''")
        return {name: (shape, drift) for name, shape, drift in rows if self._is_watched(name)}

    def _write(self, catalog: Catalog, name: str, shape: str | None, drift: str | None) -> None:
        if shape or drift:
            catalog.session.run(
                f"REPLACE INTO {self._table} VALUES (%s, %s, %s)", name, shape, drift
            )
        else:
            catalog.session.run(f"DELETE FROM {self._table} WHERE name = %s", name)


def _listed(revisions: Collection[str]) -> str:
    return ", ".join(sorted(revisions))
