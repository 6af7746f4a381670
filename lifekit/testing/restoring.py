"""Put a database back as it was, at a cost that follows what a test changed."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Set
from dataclasses import replace
from enum import IntEnum

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.exact_tables import exactly
from lifekit.deploy.database.kinds import KINDS, STORED
from lifekit.deploy.database.kinds.trigger import live_order, placed
from lifekit.deploy.database.ledger import batches
from lifekit.deploy.database.statements import PINNED
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import as_valid_text, quote
from lifekit.sql.ordering import used_first
from lifekit.sql.table_text import without_counter

_LENIENT = PINNED._replace(sql_mode="NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES")
_COLUMNS = """
    SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE = 'float' FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA = DATABASE() AND IFNULL(GENERATION_EXPRESSION, '') = ''
"""
_COUNTERS = """
    SELECT TABLE_NAME, AUTO_INCREMENT FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE()
"""
_COUNTS = re.compile(r"(?m)^  `.* AUTO_INCREMENT\b")
_VERSIONED = re.compile(r"(?m)^\).* WITH SYSTEM VERSIONING")
_PERIOD = re.compile(r"PERIOD FOR SYSTEM_TIME \((`.+?`), (`.+?`)\)")


class ChangeLevel(IntEnum):
    """What a test may have changed. Each level includes those before it."""

    ROWS = 1
    TABLES = 2
    OBJECTS = 3


class Restorer:
    """Remembers a database's tables, rows and objects as they are when it is made."""

    def __init__(self, catalog: Catalog, ignored: Collection[str]) -> None:
        self._catalog, self._session, self._ignored = catalog, catalog.session, ignored
        self._session.run(f"SET SESSION foreign_key_checks = 0, group_concat_max_len = {2**24}")
        if not catalog.is_mariadb:
            self._session.run("SET SESSION information_schema_stats_expiry = 0")
        self._types = self._list_tables()
        self._shapes = self._read_shapes(self._types)
        self._texts = {  # with any emoji, which a shape lacks
            each.name: exactly(catalog, each.definition).statement()
            for each in catalog.objects(Kind.TABLE)
            if "?" in self._shapes.get(each.name, "") and each.definition
        }
        self._columns: dict[str, list[tuple[str, bool]]] = defaultdict(list)
        for table, column, is_float in self._session.rows(catalog.harmlessly(_COLUMNS)):
            self._columns[table].append((quote(column), is_float))
        self._versioned = {name for name, shape in self._shapes.items() if _VERSIONED.search(shape)}
        self._digests = self._read_digests(set(self._shapes))
        self._counters, self._options = self._read_counters(), self._read_options()
        self.objects = self._read_objects()
        self._refills = self._copy_rows()
        views = (each for each in self.objects.values() if each.kind is Kind.VIEW)
        self._under_views = {name for view in views for name in view.uses[0]}

    def restore(self, level: ChangeLevel) -> None:
        if level >= ChangeLevel.OBJECTS and self._read_options() != self._options:
            self._restore_options()
        remade = self._altered_tables() if level >= ChangeLevel.TABLES else set()
        kept = self._shapes.keys() - remade
        digests = self._read_digests(self._digests.keys() & kept, kept - self._digests.keys())
        changed = {name for name in kept if digests.get(name) != self._digests.get(name)}
        for name in sorted(changed | remade):
            self._restore_rows(name, is_altered=name in remade)
        for name, counter in self._read_counters().items():
            if counter != (wanted := self._counters.get(name, counter)):
                self._run(f"ALTER TABLE {quote(name)} AUTO_INCREMENT = {wanted:d}")
        self._catalog.sender.enter()
        if level >= ChangeLevel.OBJECTS or remade:
            self._make_objects(self.objects)

    def replace_texts(self, texts: Mapping[Key, str]) -> None:
        """Give programs another `rest`, until the objects are restored."""
        self._make_objects(
            {k: replace(each, rest=texts.get(k, each.rest)) for k, each in self.objects.items()}
        )

    def _altered_tables(self) -> set[str]:
        """Drop the tables that are new, and return those that were altered or dropped."""
        now = self._read_shapes(self._list_tables())
        odd = {name for name, shape in self._shapes.items() if now.get(name) != shape}
        for name in now.keys() - self._shapes.keys():
            self._run(f"DROP TABLE {quote(name)}")
        return odd

    def _remake(self, table: str) -> None:
        self._run(f"DROP {self._catalog.relation_kind(table) or 'TABLE'} IF EXISTS {quote(table)}")
        self._run(self._texts.get(table, self._shapes[table]))

    def _restore_rows(self, table: str, *, is_altered: bool) -> None:
        """Refill a table without firing a trigger. DELETE is the quickest way, where it is safe."""
        triggers = [each for each in self.objects.values() if _is_on(each, table)]
        refill = self._refills.get(table)
        is_plain = self._types[table] != "SEQUENCE" and table not in self._versioned
        # To ALTER a counter, MySQL goes through each view of the table. TRUNCATE resets it at once.
        is_slow_to_alter = table in self._counters and table.lower() in self._under_views
        if (
            is_altered
            or not is_plain
            or (refill and any("INSERT" in t.trigger.moment for t in triggers))
        ):
            self._remake(table)
        elif is_slow_to_alter or any("DELETE" in each.trigger.moment for each in triggers):
            self._run(f"TRUNCATE {quote(table)}")
            triggers = []
        else:
            self._run(f"DELETE FROM {quote(table)}")
            triggers = []
        if refill:
            self._run(refill)
        self._create(triggers)

    def _make_objects(self, objects: Mapping[Key, Definition]) -> None:
        now = self._read_objects()
        odd = {key for key in {*now, *objects} if now.get(key) != objects.get(key)}
        # Triggers with the same texts may still fire in another order.
        found, wanted = ([key for key in each if key not in odd] for each in (now, objects))
        odd |= {key for key, other in zip(found, wanted, strict=True) if key != other}
        either = (now.get(key) or objects[key] for key in odd if key[0] is Kind.TRIGGER)
        for table in {each.trigger.table for each in either}:  # all anew, to keep their order
            odd |= {key for key, each in objects.items() if _is_on(each, table)}
        for key in odd & now.keys():
            self._run(KINDS[key[0]].drop(now[key].name))
        self._create(used_first([each for key, each in objects.items() if key in odd]))

    def _create(self, definitions: list[Definition]) -> None:
        for each in (placed(d, None) if d.kind is Kind.TRIGGER else d for d in definitions):
            self._catalog.sender.run(each.with_definer(None).statement(), each.context)
        self._catalog.sender.enter()

    def _copy_rows(self) -> dict[str, str]:
        """Copy all rows into temporary tables, and return the statement that refills each table."""
        refills = {}
        for number, table in enumerate(self._digests):
            period = self._period_of(table)
            names = [*(name for name, _ in self._columns[table]), *period]
            plain = [f"c{n}" for n in range(len(names))]  # a generated key's name is reserved
            copy, selected = f"lk_rows_{number}", map(" AS ".join, zip(names, plain, strict=True))
            ever = " FOR SYSTEM_TIME ALL" if period else ""
            dated = "SET STATEMENT system_versioning_insert_history = 1 FOR " if period else ""
            self._run(
                f"CREATE TEMPORARY TABLE {copy} (n BIGINT PRIMARY KEY AUTO_INCREMENT) "
                f"SELECT NULL AS n, {', '.join(selected)} FROM {quote(table)}{ever}"
            )
            refills[table] = (
                f"{dated}INSERT INTO {quote(table)} ({', '.join(names)}) "
                f"SELECT {', '.join(plain)} FROM {copy} ORDER BY n"
            )
        self._catalog.sender.enter()
        return refills

    def _period_of(self, table: str) -> tuple[str, ...]:
        """The columns that date a versioned table's rows, if MariaDB lets them be written."""
        shape = self._shapes[table]
        if table not in self._versioned or "unsigned GENERATED ALWAYS AS ROW START" in shape:
            return ()
        if not self._catalog.variable("system_versioning_insert_history"):
            return ()
        return named.groups() if (named := _PERIOD.search(shape)) else ("ROW_START", "ROW_END")

    def _list_tables(self) -> dict[str, str]:
        rows = self._session.rows("SHOW FULL TABLES")
        kinds = ("BASE TABLE", "SEQUENCE", "SYSTEM VERSIONED")
        return {name: kind for name, kind in rows if kind in kinds and name not in self._ignored}

    def _read_shapes(self, tables: Collection[str]) -> dict[str, str]:
        queries = [f"SHOW CREATE TABLE {quote(name)}" for name in tables]
        shown = list(self._session.script(queries)) if queries else []
        return {rows[0][0]: without_counter(as_valid_text(rows[0][1])) for rows in shown}

    def _read_digests(self, tables: Set[str], empty: Set[str] = frozenset()) -> dict[str, object]:
        """A digest of each table that has rows. Those in `empty` are only tested for a row.

        CHECKSUM TABLE would not do: it cannot tell ('ab', 'c') from ('a', 'bc').
        """
        names, queries = [*tables, *empty], list[str]()
        for name in names:
            values = (
                f"{each} + 0e0" if is_float else each for each, is_float in self._columns[name]
            )
            row = ", ".join(f"IFNULL(SHA2(CAST({each} AS BINARY), 224), '-')" for each in values)
            number = f"CAST(CONV(LEFT(SHA2(CONCAT({row}), 224), 15), 16, 10) AS UNSIGNED)"
            # With no key, the order of rows is that of their insertion, and a test can change it.
            order = "''" if "PRIMARY KEY" in self._shapes[name] else f"GROUP_CONCAT({number})"
            source = quote(name) + " FOR SYSTEM_TIME ALL" * (name in self._versioned)
            digest = f"SELECT CONCAT(SUM({number}), SHA2({order}, 224)) FROM {source}"
            value = digest if name in tables else f"SELECT 1 FROM {source} LIMIT 1"
            queries.append(f"SELECT {len(queries)}, ({value})")
        rows = (
            row for some in batches(queries) for row in self._session.rows(" UNION ALL ".join(some))
        )
        return {names[at]: digest for at, digest in rows if digest is not None}

    def _read_options(self) -> str:
        """The database's own options, such as its collation."""
        name = quote(self._catalog.database)
        return str(self._session.rows(f"SHOW CREATE DATABASE {name}")[0][1].partition(name)[2])

    def _restore_options(self) -> None:
        unset = "COMMENT ''" if self._catalog.is_mariadb else "READ ONLY = 0"
        for options in (unset, self._options):
            self._run(f"ALTER DATABASE {quote(self._catalog.database)} {options}")

    def _read_counters(self) -> dict[str, int]:
        counting = {name for name, shape in self._shapes.items() if _COUNTS.search(shape)}
        rows = self._session.rows(self._catalog.harmlessly(_COUNTERS)) if counting else []
        return {name: counter or 1 for name, counter in rows if name in counting}

    def _read_objects(self) -> dict[Key, Definition]:
        """Every stored program and view, with the triggers in their order of firing."""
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
