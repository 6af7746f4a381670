"""Record each table's shape in lk_tables, so that a change by hand can be noticed."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.ledger import create_table
from lifekit.deploy.database.table_shapes import exact_shape, shape_of
from lifekit.errors import AccessDeniedError
from lifekit.sql.definition import Kind
from lifekit.sql.destruction import renamed_tables
from lifekit.sql.lexer import quote
from lifekit.sql.statement import Effect, Statement
from lifekit.sql.table_text import Part, without_drift

_Rows = dict[str, tuple[str | None, str | None]]  # by table: recorded shape, and drifted shape
_ABSENT = ""
_BEFORE_A_NAME = {"column": "add|column|modify|change|drop", "table": r"create\s++table"}


@dataclass
class DeclaredChanges:
    """A revision's statements about tables. They tell its changes from those made by hand."""

    texts: list[str] = field(default_factory=list)  # its statements, in lower case
    approved: set[str] = field(default_factory=set)  # tables that are right as they are
    old_names: dict[str, str] = field(default_factory=dict)  # of renamed tables, by new name

    def note_all(self, statements: Iterable[Statement], *, is_by_hand: bool = False) -> None:
        """Add statements. `is_by_hand` means that they were skipped, as someone had run them."""
        for each in (each for each in statements if each.effect is not Effect.ROWS):
            self.texts += each.text.lower().replace("`", " ").split(";")
            if is_by_hand or each.cursor().accept("DROP TABLE"):
                self.approved |= {o.name.lower() for o in each.objects if o.kind is Kind.TABLE}
            for old, new in renamed_tables(each):
                self.old_names[new.table] = self.old_names.get(old.table, old.table)

    def declares(self, table: str, part: Part) -> bool:
        """Whether a statement names this part of the table, if only with IF NOT EXISTS."""
        kind, name = part
        words = _BEFORE_A_NAME.get(kind, "index|key|constraint|unique")
        said = rf"\b(?:{words})\s++(?:if\s++(?:not\s++)?exists\s++)?{re.escape(name)}(?![\w$])"
        said += rf"|^call\b.*'{re.escape(name)}'"
        names = "|".join(re.escape(n.lower()) for n in (table, self.old_names.get(table, table)))
        about = (
            rf"\b(?:table|on|exists)\s++(?:[\w$]++\s*+\.\s*+)?(?:{names})(?![\w$])|'(?:{names})'"
        )
        return any(re.search(about, t) and re.search(said, t, re.DOTALL) for t in self.texts)


class TableRecords:
    def __init__(self, name: str, is_watched: Callable[[str], bool]) -> None:
        self.name = name
        self._table, self.is_watched = quote(name), is_watched

    def revisions(self, catalog: Catalog) -> str | None:
        """The revisions at which the record was made. A script does not update it."""
        rows = catalog.rows_if_any(f"SELECT shape FROM {self._table} WHERE name = ''")
        return rows[0][0] if rows else None

    def is_current(self, catalog: Catalog) -> bool:
        return self.revisions(catalog) == _listed(catalog.revisions())

    def recorded(self, catalog: Catalog) -> dict[str, str]:
        return {name: shape for name, (shape, _) in self._rows(catalog).items() if shape}

    def live(self, catalog: Catalog, recorded: Mapping[str, str]) -> dict[str, str | None]:
        """Each watched table's live shape, or None for one that this account may not read."""
        version_table = catalog.version_table.rpartition("`.")[2]
        tables = [
            each
            for each in catalog.objects(Kind.TABLE)
            if self.is_watched(each.name) and quote(each.name) != version_table
        ]
        catalog.read_ahead(tables)
        return {
            t.name: exact_shape(catalog, t.definition, recorded.get(t.name))
            if t.definition
            else None
            for t in tables
        }

    def note_drift(self, catalog: Catalog) -> list[str]:
        """Store how tables differ from their record, before a revision runs. Return their names."""
        rows, live = self._rows_and_live(catalog)
        drifted = []
        for name in rows.keys() | live.keys():
            (shape, drift), now = rows.get(name, (None, None)), live.get(name) or _ABSENT
            if (new := None if now == (shape or _ABSENT) else now) != drift:
                self._write(catalog, name, shape, new)
            drifted += [name] * bool(shape and new is not None)
        return sorted(drifted)

    def record(self, catalog: Catalog, declared: DeclaredChanges | None = None) -> None:
        """Record the changes since `note_drift`. With no `declared`, accept all as it is."""
        with suppress(AccessDeniedError):
            catalog.sender.run(create_table("lk_tables", self.name))
            rows, live = self._rows_and_live(catalog)
            for name in rows.keys() | live.keys():
                stored, now = rows.get(name, (None, None)), live.get(name) or _ABSENT
                shape, drift = (
                    rows.get(declared.old_names.get(name, name), stored) if declared else stored
                )
                if not declared or drift is None or name.lower() in declared.approved:
                    shape = now
                elif shape and drift and now:
                    shape = without_drift(shape, drift, now, partial(declared.declares, name))
                elif now != drift or declared.declares(name, ("table", name.lower())):
                    shape = now
                if (row := (shape or None, None if (shape or _ABSENT) == now else now)) != stored:
                    self._write(catalog, name, *row)

    def catch_up(self, catalog: Catalog, may_have_changed: Callable[[str, str], bool]) -> None:
        """Bring the record up to date with the revisions that a script has run."""
        self.note_drift(catalog)
        rows = self._rows(catalog).items()
        names = (name for name, (shape, _) in rows if may_have_changed(name, shape or ""))
        self.record(catalog, DeclaredChanges(approved={name.lower() for name in names}))
        self.mark(catalog)

    def mark(self, catalog: Catalog) -> None:
        """Note that the record belongs to the database's current revisions."""
        with suppress(AccessDeniedError):
            self._write(catalog, "", _listed(catalog.revisions()), None)

    def _rows_and_live(self, catalog: Catalog) -> tuple[_Rows, dict[str, str | None]]:
        rows = self._rows(catalog)
        return rows, self.live(catalog, {name: shape or "" for name, (shape, _) in rows.items()})

    def _rows(self, catalog: Catalog) -> _Rows:
        rows = catalog.rows_if_any(f"SELECT name, shape, drift FROM {self._table} WHERE name <> ''")
        return {
            name: (shape and shape_of(catalog, shape), drift and shape_of(catalog, drift))
            for name, shape, drift in rows
            if self.is_watched(name)
        }

    def _write(self, catalog: Catalog, name: str, shape: str | None, drift: str | None) -> None:
        if shape or drift:
            catalog.session.run(
                f"REPLACE INTO {self._table} (name, shape, drift) VALUES (%s, %s, %s)",
                name,
                shape,
                drift,
            )
        else:
            catalog.session.run(f"DELETE FROM {self._table} WHERE name = %s", name)


def _listed(revisions: Collection[str]) -> str:
    return ", ".join(sorted(revisions))
