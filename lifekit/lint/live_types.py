"""What the server knows of types: those of columns, and the collation of each program."""

import re
from typing import NamedTuple

from lifekit.deploy.database.catalog import Catalog
from lifekit.sql.blocks import Fragment
from lifekit.sql.data_types import DataType, Family, data_type
from lifekit.sql.definition import Definition, Kind

_COLUMNS = """
    SELECT LOWER(TABLE_NAME), LOWER(COLUMN_NAME), COLUMN_TYPE, COLLATION_NAME
    FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE()
"""
_INDEXED = """
    SELECT LOWER(TABLE_NAME), LOWER(COLUMN_NAME) FROM information_schema.STATISTICS
    WHERE TABLE_SCHEMA = DATABASE() AND INDEX_TYPE <> 'FULLTEXT'
"""
_COLLATIONS = (
    "SELECT ROUTINE_TYPE, LOWER(ROUTINE_NAME), DATABASE_COLLATION FROM information_schema.ROUTINES "
    "WHERE ROUTINE_SCHEMA = DATABASE()",
    "SELECT 'TRIGGER', LOWER(TRIGGER_NAME), DATABASE_COLLATION FROM information_schema.TRIGGERS "
    "WHERE TRIGGER_SCHEMA = DATABASE()",
    "SELECT '', '', DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA "
    "WHERE SCHEMA_NAME = DATABASE()",
)
_NAMES_A_COLLATION = re.compile(r"(?i)^N|\b(CHARSET|SET|COLLATE|BINARY|ASCII|UNICODE)\b")


class Column(NamedTuple):
    declared: str  # its type, with any collation
    is_indexed: bool


class LiveTypes:
    def __init__(self, catalog: Catalog) -> None:
        rows = catalog.session.rows
        indexed = set(map(tuple, rows(catalog.harmlessly(_INDEXED))))
        self.columns: dict[tuple[str, str], Column] = {}
        listed = rows(catalog.harmlessly(_COLUMNS))
        self._column_collations = {collation for *_, collation in listed if collation}
        for table, name, declared, collation in listed:
            text = declared if isinstance(declared, str) else declared.decode()
            text += f" COLLATE {collation}" * bool(collation)
            self.columns[table, name] = Column(text, (table, name) in indexed)
        self._collations = {(k, n): each for query in _COLLATIONS for k, n, each in rows(query)}

    def collation_of(self, program: Definition) -> str:
        """That of the variables which name none: the database's, when the program was made."""
        return str(self._collations.get(program.key) or self._collations["", ""])

    def type_in(self, program: Definition, declared: str) -> DataType | None:
        return data_type(declared, self.collation_of(program).partition("_")[0])

    def has_several_collations(self, program: Definition, statement: Fragment) -> bool:
        """Whether a statement's variables and columns may differ in their collations."""
        declared = (statement.scope.types.get(name, "") for name in statement.names)
        is_uniform = self._column_collations <= {self.collation_of(program)}
        return (
            not is_uniform
            or "." in statement.words
            or any(map(_NAMES_A_COLLATION.search, declared))
        )

    def text_stand_in(self, program: Definition, variable: Fragment) -> str | None:
        """An expression that compares as a text variable does, or None for any other type.

        A literal would give way to a column's collation, and a column would give way to COLLATE.
        """
        declared = variable.scope.types.get(variable.names[0], "")
        if len(variable.names) > 1:  # NEW.x, or a field of a row
            table = program.trigger.table.lower() if program.kind is Kind.TRIGGER else ""
            column = self.columns.get((table, variable.names[-1]))
            declared = column.declared if column and not declared else ""
        declared = re.sub(r"(?is)^(ENUM|SET)\s*\(.*\)", "VARCHAR(255)", declared)
        found = self.type_in(program, declared)
        if not found or found.family is not Family.TEXT:
            return None
        if not _NAMES_A_COLLATION.search(declared):
            declared += f" COLLATE {self.collation_of(program)}"
        return f"(SELECT v FROM JSON_TABLE('[]', '$' COLUMNS (v {declared} PATH '$')) AS lk_value)"
