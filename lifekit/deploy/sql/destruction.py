"""The rows and values that statements would destroy."""

from collections.abc import Iterator
from typing import NamedTuple

from lifekit.connection import quote
from lifekit.deploy.sql.anatomy import Cursor
from lifekit.deploy.sql.definition import Kind
from lifekit.deploy.sql.statement import Statement

_NOT_A_COLUMN = (
    *("INDEX", "KEY", "PRIMARY", "FOREIGN", "CHECK", "CONSTRAINT", "SYSTEM VERSIONING"),
    "PERIOD FOR",
)


class Loss(NamedTuple):
    table: str
    database: str | None = None
    column: str | None = None
    partitions: str = ""  # as they are written

    def __str__(self) -> str:
        table = ".".join(filter(None, [self.database, self.table]))
        if self.column:
            return f"the values of {table}.{self.column}"
        return f"the rows of {table}" + (self.partitions and f" in {self.partitions}")

    @property
    def query(self) -> str:
        """It finds a row if there is anything to lose."""
        table = ".".join(quote(name) for name in (self.database, self.table) if name)
        which = f" PARTITION ({self.partitions})" if self.partitions else ""
        where = f" WHERE {quote(self.column)} IS NOT NULL" if self.column else ""
        return f"SELECT 1 FROM {table}{which}{where} LIMIT 1"


class Destruction:
    """Follows a run's statements in order, and tells each loss by the names from before it."""

    def __init__(self) -> None:
        self._tables: dict[str, str] = {}
        self._columns: dict[tuple[str, str], str] = {}

    def of(self, statement: Statement) -> list[Loss]:
        if statement.verb in ("INSERT", "UPDATE", "REPLACE"):
            return []
        return [loss for each in statement.inner() for loss in self._of(each)]

    def _of(self, statement: Statement) -> Iterator[Loss]:
        cursor = Cursor(statement.text)
        tables = [each for each in statement.objects if each.kind is Kind.TABLE]
        if cursor.accept("DROP TABLE", "DROP TABLES", "TRUNCATE", "CREATE OR REPLACE TABLE"):
            yield from (Loss(self._original(each.name), each.database) for each in tables)
        elif cursor.accept("DROP DATABASE", "DROP SCHEMA"):
            cursor.accept("IF EXISTS")
            yield Loss("*", cursor.name()[1])
        elif cursor.accept("DELETE FROM"):
            database, name = cursor.name()
            if not cursor.peek():  # with a WHERE, someone has chosen the rows
                yield Loss(self._original(name), database)
        elif statement.verb == "RENAME":
            for old, new in zip(tables[::2], tables[1::2], strict=False):
                self._tables[new.name.lower()] = self._original(old.name)
        elif statement.verb == "ALTER" and tables:
            yield from self._of_alteration(
                cursor, self._original(tables[0].name), tables[0].database
            )

    def _of_alteration(self, cursor: Cursor, table: str, database: str | None) -> Iterator[Loss]:
        cursor.skip_to(["TABLE"])
        cursor.accept("TABLE IF EXISTS", "TABLE")
        cursor.name()
        while cursor.peek():
            if cursor.accept("DROP PARTITION", "TRUNCATE PARTITION"):
                cursor.accept("IF EXISTS")
                listed = "" if cursor.accept("ALL") else cursor.skip_to([])
                yield Loss(table, database, partitions=listed)
            elif cursor.accept("DROP COLUMN") or (
                cursor.accept("DROP") and not cursor.accept(*_NOT_A_COLUMN)
            ):
                cursor.accept("IF EXISTS")
                yield Loss(table, database, self._original_column(table, cursor.name()[1]))
            elif cursor.accept("RENAME COLUMN", "CHANGE COLUMN", "CHANGE"):
                old = self._original_column(table, cursor.name()[1])
                cursor.accept("TO")
                self._columns[table, cursor.name()[1].lower()] = old
            elif cursor.accept("RENAME TO", "RENAME AS", "RENAME") and not cursor.accept(
                "INDEX", "KEY"
            ):
                self._tables[cursor.name()[1].lower()] = table
            cursor.skip_to([","])
            cursor.take()

    def _original(self, table: str) -> str:
        return self._tables.get(table.lower(), table)

    def _original_column(self, table: str, column: str) -> str:
        return self._columns.get((table, column.lower()), column)
