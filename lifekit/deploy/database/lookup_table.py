"""A table whose rows are kept in a file: its columns, its key, its rows and what refers to them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.ledger import batches
from lifekit.errors import DeployError
from lifekit.sql.definition import Kind, SessionSettings
from lifekit.sql.lexer import as_valid_text, quote
from lifekit.sql.row_values import Column, Spelling
from lifekit.sql.rows import NamedRow, RowSet

RowKey: TypeAlias = tuple[Hashable, ...]
# Strict, so that no value is cut. Any value that a table holds can be stored again.
ROWS_MODE = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES"
_HERE = "TABLE_SCHEMA = DATABASE() AND TABLE_NAME = %s"
_COLUMNS = f"""
    SELECT TABLE_NAME, COLUMN_NAME, CAST(DATA_TYPE AS CHAR), CHARACTER_SET_NAME, COLUMN_DEFAULT,
        IFNULL(GENERATION_EXPRESSION, ''), COLUMN_KEY = 'PRI'
    FROM information_schema.COLUMNS WHERE {_HERE} ORDER BY ORDINAL_POSITION
"""
_KEY = f"""
    SELECT LOWER(COLUMN_NAME) FROM information_schema.STATISTICS
    WHERE {_HERE} AND INDEX_NAME = 'PRIMARY' ORDER BY SEQ_IN_INDEX
"""
_INDEXED = f"SELECT LOWER(COLUMN_NAME) FROM information_schema.STATISTICS WHERE {_HERE}"
_HAS_TRANSACTIONS = f"""
    SELECT TRANSACTIONS = 'YES' FROM information_schema.TABLES
    JOIN information_schema.ENGINES USING (ENGINE) WHERE {_HERE}
"""
_REFERENCES = """
    SELECT TABLE_SCHEMA, TABLE_NAME, CONSTRAINT_NAME, COLUMN_NAME, REFERENCED_COLUMN_NAME
    FROM information_schema.KEY_COLUMN_USAGE
    WHERE REFERENCED_TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME = %s
"""
# This view lists a table even if the account may not see its columns.
_CHILDREN = """
    SELECT CONSTRAINT_SCHEMA, TABLE_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS
    WHERE UNIQUE_CONSTRAINT_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME = %s
"""
_PARENTS = f"""
    SELECT REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, CONSTRAINT_NAME, REFERENCED_COLUMN_NAME,
        COLUMN_NAME
    FROM information_schema.KEY_COLUMN_USAGE WHERE {_HERE} AND REFERENCED_TABLE_NAME IS NOT NULL
"""


class Reference(NamedTuple):
    """The table at the other end of a foreign key."""

    database: str
    table: str
    columns: list[tuple[str, str]]  # each of its own, with the lookup table's


@dataclass
class TableShape:
    """What comparing rows needs to know of a table."""

    name: str
    columns: dict[str, Column]  # by their names in lower case
    key: Sequence[str]

    @classmethod
    def assumed(cls, old: RowSet, new: RowSet) -> "TableShape":
        """The shape that the files imply, where no server can be asked."""
        columns = {name.lower(): Column(name) for name in (*old.columns, *new.columns)}
        return cls(new.table, columns, (new if new.rows else old).key)

    def column(self, name: str) -> Column:
        return self.columns.get(name) or Column(name)

    def key_of(self, row: NamedRow) -> RowKey:
        return tuple(self.columns[name].meaning(row[name]) for name in self.key)

    def shown_key(self, row: NamedRow) -> str:
        return ", ".join(f"{self.columns[name].name} = {row[name]}" for name in self.key)

    def differing(self, wanted: NamedRow, found: NamedRow) -> list[str]:
        """The columns that both rows have, and in which they differ."""
        shared = (name for name in wanted if name in found)
        return [name for name in shared if not self.column(name).is_same(wanted[name], found[name])]

    def listed(self, names: Iterable[str], alias: str = "") -> str:
        return ", ".join(alias + quote(self.column(name).name) for name in names)

    def among(self, rows: Sequence[NamedRow], alias: str = "") -> str:
        """An SQL condition for the rows with these keys."""
        keys = ", ".join(f"({', '.join(row[name] for name in self.key)})" for row in rows)
        return f"({self.listed(self.key, alias)}) IN ({keys})"


@dataclass
class LookupTable(TableShape):
    catalog: Catalog

    @classmethod
    def find(cls, catalog: Catalog, name: str) -> "LookupTable | None":
        if not (live := catalog.find(Kind.TABLE, name)):
            return None
        columns, key = {}, []
        for table, column, kind, charset, default, generated, is_key in catalog.session.rows(
            _COLUMNS, name
        ):
            if table == live.name and not generated:
                columns[column.lower()] = Column.of(
                    column, kind, charset, default and as_valid_text(default)
                )
            # MariaDB adds the end of a row's period to the key of a versioned table.
            key += [column.lower()] * (table == live.name and is_key and generated != "ROW END")
        order = [each for (each,) in catalog.session.rows(_KEY, name) if each in key]
        return cls(live.name, columns, list(dict.fromkeys([*order, *key])), catalog)

    @property
    def obstacle(self) -> str | None:
        """Why this table's rows cannot be kept in a file, and the remedy."""
        spellings = {self.column(name).spelling for name in self.key}
        if not self.key:
            return f"The table {self.name} has no primary key. Give it one, or fill it in a step."
        if spellings & {Spelling.FLOAT, Spelling.UNKNOWN}:
            return (
                f"The primary key of {self.name} has a FLOAT or a generated column, by which a "
                "file cannot name a row. Give it another key, or fill it in a step."
            )
        if not self.catalog.session.value(_HAS_TRANSACTIONS, self.name):
            return (
                f"The table {self.name} has no transactions. Make it InnoDB, or fill it in a step."
            )
        return None

    def context(self, names: Iterable[str]) -> SessionSettings:
        """The session for these columns. Only a TIMESTAMP needs UTC, which would shift NOW()."""
        needs_utc = any(self.column(name).data_type == "timestamp" for name in names)
        return SessionSettings(ROWS_MODE, "utf8mb4", None, "+00:00" if needs_utc else None)

    def fetch(
        self, wanted: Sequence[NamedRow], names: Iterable[str], *, locks: bool = False
    ) -> dict[RowKey, NamedRow]:
        """The live rows that have the keys of these, with those of the named columns that exist."""
        known = [name for name in dict.fromkeys([*self.key, *names]) if name in self.columns]
        clauses = (f"WHERE {self.among(b)}{' FOR UPDATE' * locks}" for b in batches(wanted, 1000))
        return {self.key_of(row): row for each in clauses for row in self._select(known, each)}

    def first_rows(self, names: Sequence[str], most: int) -> list[NamedRow]:
        return list(self._select(names, f"ORDER BY {self.listed(self.key)} LIMIT {most:d}"))

    def count(self) -> int:
        return int(self.catalog.session.value(f"SELECT COUNT(*) FROM {quote(self.name)}"))

    @cached_property
    def references(self) -> list[Reference]:
        """The foreign keys that refer to this table."""
        return self._foreign_keys(_REFERENCES)

    def has_index_on(self, names: Iterable[str]) -> bool:
        """Whether one of the columns is in an index. A foreign key can refer to no other."""
        indexed = {name for (name,) in self.catalog.session.rows(_INDEXED, self.name)}
        return any(self.column(name).name.lower() in indexed for name in names)

    def children(self) -> list[tuple[str, str]]:
        """The database and name of each table that refers to this one."""
        listed = self.catalog.session.rows(_CHILDREN, self.name)
        return [(database, table) for database, table, *_ in (*listed, *self.references)]

    @cached_property
    def _parents(self) -> list[Reference]:
        return self._foreign_keys(_PARENTS)

    def has_parents(self, row: NamedRow) -> bool:
        """Whether the row with this key passes its foreign keys. Its parents get a shared lock."""
        for database, table, columns in self._parents:
            on = " AND ".join(f"parent.{quote(a)} = child.{quote(b)}" for a, b in columns)
            is_set = " AND ".join(f"child.{quote(ours)} IS NOT NULL" for _, ours in columns)
            parent = f"SELECT 1 FROM {quote(database)}.{quote(table)} AS parent WHERE {on}"
            orphan = f"{is_set} AND NOT EXISTS ({parent} LOCK IN SHARE MODE)"
            if any(self._select(self.key, f"AS child WHERE {self.among([row])} AND {orphan}")):
                return False
        return True

    def _foreign_keys(self, query: str) -> list[Reference]:
        found = defaultdict(list)
        for *constraint, ours, theirs in self.catalog.session.rows(query, self.name):
            found[tuple(constraint)].append((ours, theirs))
        return [Reference(database, table, pairs) for (database, table, _), pairs in found.items()]

    def first_referred(self, rows: Sequence[NamedRow], by: Reference, *, locks: bool) -> str | None:
        """The key of one of these rows to which some row refers by that foreign key."""
        on = " AND ".join(f"child.{quote(a)} = parent.{quote(b)}" for a, b in by.columns)
        if (by.database, by.table) == (self.catalog.database, self.name):
            ours, theirs = (self.listed(self.key, each) for each in ("parent.", "child."))
            on += f" AND ({ours}) <> ({theirs})"  # a row may refer to itself
        child = f"{quote(by.database)}.{quote(by.table)} AS child"
        lock = " LOCK IN SHARE MODE" * locks
        for batch in batches(rows, 1000):
            refers = f"EXISTS (SELECT 1 FROM {child} WHERE {on}{lock})"
            clause = f"AS parent WHERE {self.among(batch, 'parent.')} AND {refers} LIMIT 1"
            for row in self._select(self.key, clause):
                return self.shown_key(row)
        return None

    def first_with_typed_json(self, rows: Sequence[NamedRow], names: Iterable[str]) -> str | None:
        """The key of one of these rows whose JSON would be another value if read from its text."""
        columns = [self.listed([n]) for n in names if self.column(n).spelling is Spelling.JSON]
        pairs = ((each, f"CAST(CAST({each} AS CHAR) AS JSON)") for each in columns)
        differs = " OR ".join(
            f"{a} <> {b} OR CAST({a} AS BINARY) <> CAST({b} AS BINARY)" for a, b in pairs
        )
        for batch in batches(rows, 1000) if columns else ():
            for row in self._select(self.key, f"WHERE {self.among(batch)} AND ({differs}) LIMIT 1"):
                return self.shown_key(row)
        return None

    def _select(self, names: Sequence[str], clause: str) -> Iterator[NamedRow]:
        columns, catalog = [self.columns[name] for name in names], self.catalog
        # One text for a row: drivers differ in what they make of each type.
        values = ", ".join(column.in_hex for column in columns)
        catalog.sender.enter(self.context(names))
        try:
            rows = catalog.session.rows(
                f"SELECT CONCAT_WS(',', {values}) FROM {quote(self.name)} {clause}"
            )
        finally:
            catalog.sender.enter()
        for (text,) in rows:
            if text is None or "!" in (text := as_valid_text(text)):
                raise DeployError(
                    f"A row of {self.name} is over half of max_allowed_packet. Raise that setting, "
                    "or leave its long column out of the file."
                )
            parts = zip(names, columns, text.split(","), strict=True)
            yield {name: column.literal(value) for name, column, value in parts}
