"""A lookup table's rows, as statements that can be run twice."""

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.ledger import batches
from lifekit.errors import DeployError
from lifekit.sql.lexer import quote, with_escaped_returns

MOST_ROWS = 100_000
_NUMBERS = {"tinyint", "smallint", "mediumint", "int", "bigint", "decimal"}
_TIMES = {"date", "time", "datetime", "timestamp", "year", "json", "uuid", "inet4", "inet6"}
_COLUMNS = """
    SELECT COLUMN_NAME, CAST(DATA_TYPE AS CHAR), CHARACTER_SET_NAME, CAST(COLUMN_KEY AS CHAR)
    FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = %s AND IFNULL(GENERATION_EXPRESSION, '') = ''
    ORDER BY ORDINAL_POSITION
"""
_BEFORE = (
    "SET @lk_mode = @@sql_mode, @lk_zone = @@time_zone, sql_mode = 'NO_AUTO_VALUE_ON_ZERO', "
    "time_zone = '+00:00', foreign_key_checks = 0"
)
_AFTER = "SET sql_mode = @lk_mode, time_zone = @lk_zone, foreign_key_checks = 1"


def inserts(catalog: Catalog, table: str) -> tuple[str, ...]:
    """The statements that fill a table with the rows that it has now."""
    session = catalog.session
    columns = session.rows(_COLUMNS, table)
    if not (key := [quote(name) for name, *_, role in columns if role == "PRI"]):
        raise DeployError(
            f"The table {table} has no primary key, so its rows cannot be pulled. Use a step."
        )
    values = ", ".join(_as_sql(quote(name), kind, charset) for name, kind, charset, _ in columns)
    order = f"ORDER BY {', '.join(key)} LIMIT {MOST_ROWS + 1}"
    session.run("SET SESSION time_zone = '+00:00'")
    rows = session.rows(f"SELECT CONCAT_WS(', ', {values}) FROM {quote(table)} {order}")
    session.run("SET SESSION time_zone = DEFAULT")
    if len(rows) > MOST_ROWS:
        raise DeployError(
            f"The table {table} has over {MOST_ROWS:,} rows. Put a dump of them in a step."
        )
    head = f"INSERT INTO {quote(table)} ({', '.join(quote(name) for name, *_ in columns)}) VALUES\n"
    tail = f"\nON DUPLICATE KEY UPDATE {key[0]} = {key[0]}"
    listed = (",\n".join(f"({row})" for (row,) in batch) for batch in batches(rows, 200))
    return (_BEFORE, *(with_escaped_returns(head + each + tail) for each in listed), _AFTER)


def _as_sql(column: str, kind: str, charset: str | None) -> str:
    """An expression that gives a column's value as an SQL literal."""
    if kind in _NUMBERS or kind in ("float", "double"):
        value = f"CAST({column}{'' if kind in _NUMBERS else ' + 0e0'} AS CHAR)"
    elif charset or kind in _TIMES:
        value = f"QUOTE(CONVERT({column} USING utf8mb4))"
    else:
        value = f"CONCAT('X''', HEX(CAST({column} AS BINARY)), '''')"
    return f"IFNULL(CONVERT({value} USING utf8mb4), 'NULL')"
