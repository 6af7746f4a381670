"""Write changes to lookup rows as a script, which knows no column's type and no foreign key.

The rows go into temporary tables with the real columns' types, where the server compares them.
Foreign keys are off, so that nothing cascades and any order will do. The script looks for rows
without a parent before and after, and stops before its COMMIT if there is a new one.
"""

from collections.abc import Iterable, Iterator, Sequence

from lifekit.db.connection import SQL_MODE
from lifekit.deploy.database.ledger import batches
from lifekit.deploy.database.lookup_table import ROWS_MODE
from lifekit.deploy.database.row_edits import Direction, RowChange, RowEdits
from lifekit.deploy.database.row_records import RowRecords, digest_of
from lifekit.deploy.database.statements import stop_if
from lifekit.deploy.settings import Settings
from lifekit.sql.lexer import literal, quote
from lifekit.sql.rows import NamedRow

_NAMES = ("TABLE_SCHEMA", "TABLE_NAME", "COLUMN_NAME")
_QUOTED = {
    name: f"'`', REPLACE({name}, '`', '``'), '`'"
    for name in (*_NAMES, *(f"REFERENCED_{each}" for each in _NAMES))
}
# It counts the rows without a parent, for each foreign key and value. The counts that are higher
# than in @lk_before go into @lk_orphans as a JSON object, which is NULL if there are none.
_ORPHAN_QUERY = """SET @lk_query = CONCAT(
'SELECT JSON_OBJECTAGG(id, n) INTO @lk_orphans FROM (SELECT id, COUNT(*) AS n FROM (',
'SELECT ''k'' AS id FROM DUAL WHERE FALSE', IFNULL((
SELECT GROUP_CONCAT(term SEPARATOR '') FROM (
    SELECT CONCAT(
        ' UNION ALL SELECT CONCAT(''k'', SHA2(CONCAT_WS('' '', ',
        QUOTE(HEX(CONCAT(TABLE_SCHEMA, '.', TABLE_NAME, '.', CONSTRAINT_NAME))),
        GROUP_CONCAT(', HEX(CAST(c.', {COLUMN_NAME}, ' AS BINARY))' SEPARATOR ''),
        '), 224)) FROM ', {TABLE_SCHEMA}, '.', {TABLE_NAME}, ' AS c WHERE ',
        GROUP_CONCAT('c.', {COLUMN_NAME}, ' IS NOT NULL AND ' SEPARATOR ''),
        'NOT EXISTS (SELECT 1 FROM ', {REFERENCED_TABLE_SCHEMA}, '.', {REFERENCED_TABLE_NAME},
        ' AS p WHERE ',
        GROUP_CONCAT('p.', {REFERENCED_COLUMN_NAME}, ' = c.', {COLUMN_NAME} SEPARATOR ' AND '),
        ')') AS term
    FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_NAME IS NOT NULL
    GROUP BY TABLE_SCHEMA, TABLE_NAME, CONSTRAINT_NAME,
        REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME
    HAVING MAX({may_break})
) AS terms), ''),
') AS orphans GROUP BY id) AS counts ',
'WHERE n > IFNULL(JSON_EXTRACT(@lk_before, CONCAT(''$.'', id)) + 0, 0)')"""


def row_statements(
    changes: Sequence[tuple[RowChange, RowEdits, bool]], records: RowRecords, settings: Settings
) -> Iterator[str]:
    """Each change comes with its edits, and with whether it may overwrite what is live."""
    parts = [
        _Part(number, change, edits, may_overwrite=is_settled or settings.overwrite)
        for number, (change, edits, is_settled) in enumerate(changes)
        if edits.due
    ]
    may_break = " OR ".join(each for part in parts for each in part.foreign_keys_at_risk())
    yield records.create()
    yield f"SET SESSION sql_mode = '{ROWS_MODE}', group_concat_max_len = {2**24}"
    for part in parts:
        yield from part.preparation()
    yield _ORPHAN_QUERY.format(may_break=may_break or "FALSE", **_QUOTED)
    yield "SET @lk_before = '{}'"
    yield from ("PREPARE lk_orphans FROM @lk_query", "SET SESSION foreign_key_checks = 0")
    yield from ("EXECUTE lk_orphans", "SET @lk_before = IFNULL(@lk_orphans, '{}')")
    yield "START TRANSACTION"
    for part in parts:
        yield from part.changes(records, settings)
    yield from (records.forget(c.path) for c, *_ in changes if c.direction is Direction.DOWN)
    # This first plain read makes the transaction's snapshot, now that it has locked its rows.
    yield "EXECUTE lk_orphans"
    said = "STOP: a row that others refer to would be deleted or a new one refers to none"
    yield from (stop_if("@lk_orphans IS NOT NULL", said), "COMMIT")
    yield from (f"DROP TEMPORARY TABLE {part.olds}, {part.news}" for part in parts)
    yield f"SET SESSION foreign_key_checks = 1, time_zone = DEFAULT, sql_mode = '{SQL_MODE}'"


class _Part:
    """The statements for one table."""

    def __init__(
        self, number: int, change: RowChange, edits: RowEdits, *, may_overwrite: bool
    ) -> None:
        self._change, self._shape, self._may_overwrite = change, edits.shape, may_overwrite
        self._edits = edits
        self.name, self._table = edits.shape.name, quote(edits.shape.name)
        self.olds, self.news = f"lk_old_{number}", f"lk_new_{number}"
        self.old = [each.found for each in edits.due.values() if each.found]
        self.new = [each.wanted for each in edits.due.values() if each.wanted]
        # A step may have dropped a column that only the old file has.
        self._new_names = list(change.new.names or self._shape.key)
        kept = self._new_names if change.new.rows else change.old.names
        self._old_names = [name for name in kept if not self.old or name in self.old[0]]

    def foreign_keys_at_risk(self) -> Iterator[str]:
        """Conditions on KEY_COLUMN_USAGE for the keys that these edits could break."""
        name = literal(self.name)
        if self.new:
            yield f"TABLE_SCHEMA = DATABASE() AND TABLE_NAME = {name}"
        if self.old or self._may_overwrite:
            steady = set(self._new_names) - self._edits.updated_columns()
            if self._may_overwrite or self._edits.of("delete"):
                steady = set()
            listed = ", ".join(map(literal, ["", *sorted(steady)]))
            yield (
                f"REFERENCED_TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME = {name} AND "
                f"LOWER(REFERENCED_COLUMN_NAME) NOT IN ({listed})"
            )

    def preparation(self) -> Iterator[str]:
        here = f"TABLE_SCHEMA = DATABASE() AND TABLE_NAME = {literal(self.name)}"
        key = ", ".join(map(literal, self._shape.key))
        other_key = (
            f"EXISTS (SELECT 1 FROM information_schema.COLUMNS WHERE {here} "
            f"AND (COLUMN_KEY = 'PRI') <> (LOWER(COLUMN_NAME) IN ({key})))"
        )
        said = f"STOP: the primary key of {self.name} is not its file's. Name it there with -- key:"
        yield stop_if(other_key, said)
        engine = f"(SELECT MAX(ENGINE) FROM information_schema.TABLES WHERE {here})"
        yield stop_if(f"NOT {engine} <=> 'InnoDB'", f"STOP: there is no InnoDB table {self.name}")
        names = ", ".join(map(literal, self._change.names))
        yield (
            f"SET @{self.news}_zone = IF(EXISTS (SELECT 1 FROM information_schema.COLUMNS WHERE "
            f"{here} AND DATA_TYPE = 'timestamp' AND LOWER(COLUMN_NAME) IN ({names})), '+00:00', "
            "@@GLOBAL.time_zone)"
        )
        yield f"SET SESSION time_zone = @{self.news}_zone"
        yield from self._filling(self.olds, self._old_names, self.old)
        yield from self._filling(self.news, self._new_names, self.new)

    def changes(self, records: RowRecords, settings: Settings) -> Iterator[str]:
        table, olds, news, direction = self._table, self.olds, self.news, self._change.direction
        as_old, as_new = self._equal("o", self._old_names), self._equal("n", self._new_names)
        first_key = self._shape.listed(self._shape.key[:1], "t.")
        for name in self._change.taken_over:  # it may hold an application's values
            is_unset = f"{self._shape.listed([name], 't.')} IS NULL"
            as_old += f" AND (n.lk_digest IS NULL OR {is_unset} OR {self._equal('n', [name])})"
        yield f"SET SESSION time_zone = @{news}_zone"
        if direction is Direction.DOWN and not settings.drop_adopted:
            yield (
                f"DELETE o FROM {olds} AS o LEFT JOIN {news} AS n ON {self._same_key('o', 'n')} "
                f"LEFT JOIN {records.table} AS r ON r.digest = o.lk_digest "
                "WHERE n.lk_digest IS NULL AND r.digest IS NULL"
            )
        old_rows = f"{olds} AS o LEFT JOIN {table} AS t ON {self._same_key('o')}"
        new_rows = f"{news} AS n LEFT JOIN {table} AS t ON {self._same_key('n')}"
        if not self._may_overwrite:
            said = f"a live row of {self.name} is not as its revision has it. Use lifekit check"
            yield from _stopping(
                f"{old_rows} LEFT JOIN {news} AS n ON {self._same_key('n', 'o')} WHERE NOT IF("
                f"{first_key} IS NULL, n.lk_digest IS NULL, {as_old} OR {as_new})",
                said,
            )
            yield from _stopping(
                f"{new_rows} LEFT JOIN {olds} AS o ON {self._same_key('o', 'n')} "
                f"WHERE {first_key} IS NOT NULL AND o.lk_digest IS NULL AND NOT ({as_new})",
                said,
            )
        yield (
            f"DELETE t FROM {old_rows} LEFT JOIN {news} AS n ON {self._same_key('n', 'o')} "
            "WHERE n.lk_digest IS NULL"
        )
        if self.new:
            yield from self._writing(records, new_rows, f"{first_key} IS NULL", as_new)

    def _writing(
        self, records: RowRecords, rows: str, is_missing: str, is_right: str
    ) -> Iterator[str]:
        listed, names = self._shape.listed, self._new_names
        assignments = ", ".join(f"{listed([n], 't.')} = {listed([n], 'n.')}" for n in names)
        yield f"UPDATE {rows} SET {assignments} WHERE NOT ({is_missing} OR {is_right})"
        if self._change.direction is Direction.UP:
            yield (
                f"REPLACE INTO {records.table} (digest, file) "
                f"SELECT n.lk_digest, {literal(self._change.path)} FROM {rows} WHERE {is_missing}"
            )
        yield (
            f"INSERT INTO {self._table} ({listed(names)}) "
            f"SELECT {listed(names, 'n.')} FROM {rows} WHERE {is_missing}"
        )
        said = f"a trigger has changed a row of {self.name}. Leave its column out of the file"
        yield from _stopping(f"{rows} WHERE NOT ({is_right})", said)

    def _filling(self, table: str, names: Sequence[str], rows: Sequence[NamedRow]) -> Iterator[str]:
        listed = self._shape.listed(names)
        yield (
            f"CREATE TEMPORARY TABLE {table} (lk_digest CHAR(32) CHARACTER SET ascii PRIMARY KEY) "
            f"SELECT '' AS lk_digest, {listed} FROM {self._table} LIMIT 0"
        )
        for batch in batches(rows, 200):
            values = ",\n".join(
                f"('{digest_of(self._change.path, row)}', {', '.join(row[n] for n in names)})"
                for row in batch
            )
            yield f"INSERT INTO {table} (lk_digest, {listed}) VALUES\n{values}"

    def _same_key(self, alias: str, other: str = "t") -> str:
        listed = self._shape.listed
        pairs = (
            (listed([name], f"{alias}."), listed([name], f"{other}.")) for name in self._shape.key
        )
        return " AND ".join(f"{ours} = {theirs}" for ours, theirs in pairs)

    def _equal(self, alias: str, names: Iterable[str]) -> str:
        """By value, for a float's last digits, and by bytes, for letter case."""
        listed = self._shape.listed
        pairs = ((listed([name], "t."), listed([name], f"{alias}.")) for name in names)
        return " AND ".join(
            f"{a} <=> {b} AND CAST({a} AS BINARY) <=> CAST({b} AS BINARY)" for a, b in pairs
        )


def _stopping(rows: str, reason: str) -> Iterator[str]:
    yield f"SELECT COUNT(*) INTO @lk_found FROM {rows} FOR UPDATE"
    yield stop_if("@lk_found", f"STOP: {reason}")
