"""Put a database back as it was, at a cost that follows what a test changed."""

import re
from collections.abc import Collection
from enum import IntEnum

from lifekit.connection import quote
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS, STORED
from lifekit.deploy.database.kinds.trigger import live_order, placed
from lifekit.deploy.database.statements import PINNED
from lifekit.deploy.sql.definition import Definition, Key, Kind
from lifekit.deploy.sql.ordering import used_first

_LENIENT = PINNED._replace(sql_mode="NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES")
_COLUMNS = """
    SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA = DATABASE() AND IFNULL(GENERATION_EXPRESSION, '') = ''
"""
_COUNTERS = """
    SELECT TABLE_NAME, AUTO_INCREMENT FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE()
"""
_COUNTER = re.compile(r"(?m)^(\) ENGINE=\w+) AUTO_INCREMENT=\d+")


class Suspicion(IntEnum):
    """What may have changed. Each includes those before it."""

    ROWS = 1
    TABLES = 2
    OBJECTS = 3


class Restorer:
    def __init__(self, catalog: Catalog, ignored: Collection[str]) -> None:
        self._catalog, self._session, self._ignored = catalog, catalog.session, ignored
        self._session.run("SET SESSION foreign_key_checks = 0")
        if not catalog.is_mariadb:
            self._session.run("SET SESSION information_schema_stats_expiry = 0")
        self._types = self._list_tables()
        self._shapes = self._read_shapes(self._types)
        self._checksums, self._counters = self._read_checksums(), self._read_counters()
        self._objects = self._read_objects()
        self._refills = self._copy_rows()

    def restore(self, suspicion: Suspicion) -> None:
        remade = self._altered_tables() if suspicion >= Suspicion.TABLES else set()
        checksums = self._read_checksums()
        changed = {name for name in self._shapes if checksums[name] != self._checksums[name]}
        for name in sorted(changed | remade):
            self._restore_rows(name, is_altered=name in remade)
        for name, counter in self._read_counters().items():
            if counter != (wanted := self._counters.get(name, counter)):
                self._run(f"ALTER TABLE {quote(name)} AUTO_INCREMENT = {wanted:d}")
        self._catalog.sender.enter()
        if suspicion >= Suspicion.OBJECTS or remade:
            self._restore_objects()

    def _altered_tables(self) -> set[str]:
        """It drops those that are new."""
        now = self._read_shapes(self._list_tables())
        odd = {name for name, shape in self._shapes.items() if now.get(name) != shape}
        for name in now.keys() - self._shapes.keys():
            self._run(f"DROP TABLE {quote(name)}")
        return odd

    def _remake(self, table: str) -> None:
        self._run(
            f"DROP {'VIEW' if self._catalog.view(table) else 'TABLE'} IF EXISTS {quote(table)}"
        )
        self._run(self._shapes[table])

    def _restore_rows(self, table: str, *, is_altered: bool) -> None:
        """No trigger may fire. A DELETE is the quickest way, where none would."""
        triggers = [each for each in self._objects.values() if _is_on(each, table)]
        refill = self._refills.get(table)
        is_plain = self._types[table] == "BASE TABLE"  # and no sequence or history of MariaDB's
        if (
            is_altered
            or not is_plain
            or (refill and any("INSERT" in t.trigger.moment for t in triggers))
        ):
            self._remake(table)
        elif any("DELETE" in each.trigger.moment for each in triggers):
            self._run(f"TRUNCATE {quote(table)}")
            triggers = []
        else:
            self._run(f"DELETE FROM {quote(table)}")
            triggers = []
        if refill:
            self._run(refill)
        self._create(triggers)

    def _restore_objects(self) -> None:
        now = self._read_objects()
        odd = {key for key in {*now, *self._objects} if now.get(key) != self._objects.get(key)}
        either = (now.get(key) or self._objects[key] for key in odd if key[0] is Kind.TRIGGER)
        for table in {each.trigger.table for each in either}:  # all anew, to keep their order
            odd |= {key for key, each in self._objects.items() if _is_on(each, table)}
        for key in odd & now.keys():
            self._run(KINDS[key[0]].drop(now[key].name))
        self._create(used_first([each for key, each in self._objects.items() if key in odd]))

    def _create(self, definitions: list[Definition]) -> None:
        for each in (placed(d, None) if d.kind is Kind.TRIGGER else d for d in definitions):
            self._catalog.sender.run(each.with_definer(None).statement(), each.context)
        self._catalog.sender.enter()

    def _copy_rows(self) -> dict[str, str]:
        """Into temporary tables, which no test sees. Gives the statement that refills each."""
        filled, refills = {name for name, checksum in self._checksums.items() if checksum}, {}
        rows = self._session.rows(_COLUMNS) if filled else []
        for number, table in enumerate(filled):
            columns = ", ".join(quote(column) for name, column in rows if name == table)
            copy, source = f"lk_rows_{number}", quote(table)
            self._run(f"CREATE TEMPORARY TABLE {copy} SELECT {columns} FROM {source}")
            refills[table] = f"INSERT INTO {source} ({columns}) SELECT {columns} FROM {copy}"
        self._catalog.sender.enter()
        return refills

    def _list_tables(self) -> dict[str, str]:
        rows = self._session.rows("SHOW FULL TABLES")
        kinds = ("BASE TABLE", "SEQUENCE", "SYSTEM VERSIONED")
        return {name: kind for name, kind in rows if kind in kinds and name not in self._ignored}

    def _read_shapes(self, tables: Collection[str]) -> dict[str, str]:
        queries = [f"SHOW CREATE TABLE {quote(name)}" for name in tables]
        shown = list(self._session.probe_each(queries)) if queries else []
        return {rows[0][0]: _COUNTER.sub(r"\1", rows[0][1]) for rows in shown}

    def _read_checksums(self) -> dict[str, int]:
        listed = ", ".join(map(quote, self._shapes))
        rows = self._session.probe(f"CHECKSUM TABLE {listed}") if listed else []
        return {name: checksum for name, (_, checksum) in zip(self._shapes, rows, strict=True)}

    def _read_counters(self) -> dict[str, int]:
        counting = {name for name, shape in self._shapes.items() if "AUTO_INCREMENT" in shape}
        rows = self._session.probe(_COUNTERS) if counting else []
        return {name: counter or 1 for name, counter in rows if name in counting}

    def _read_objects(self) -> dict[Key, Definition]:
        """Triggers stand in their order of firing."""
        lives = [live for kind in STORED for live in self._catalog.objects(kind)]
        self._catalog.read_ahead(lives)
        groups = live_order([live for live in lives if live.kind is Kind.TRIGGER]).values()
        order = {name: at for group in groups for at, name in enumerate(group)}
        lives.sort(key=lambda live: order.get(live.name, 0) if live.kind is Kind.TRIGGER else 0)
        return {live.key: live.definition for live in lives if live.definition}

    def _run(self, statement: str) -> None:
        self._catalog.sender.run(statement, _LENIENT)


def _is_on(definition: Definition, table: str) -> bool:
    return definition.kind is Kind.TRIGGER and definition.trigger.table.lower() == table.lower()
