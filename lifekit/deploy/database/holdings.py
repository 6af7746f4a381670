"""Ask the server whether the data that a statement may destroy exists."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from lifekit.db.connection import Row
from lifekit.db.diagnosis import REFUSALS, error_number
from lifekit.sql.destruction import NOT_NULL, NUMBERED, WHOLE_DATABASE, Loss, Store
from lifekit.sql.lexer import as_valid_text, quote
from lifekit.sql.statement import UNKNOWN

Ask: TypeAlias = Callable[[str], list[Row]]

_NOT_THERE = (1049, 1054, 1146, 1735, 1747)  # such a database, column, table or partition
_FIT = "lk_fit"


def holds_data(ask: Ask, loss: Loss) -> bool:
    """Whether the loss would destroy anything. Data that cannot be read is assumed to exist."""
    if UNKNOWN in repr(loss):
        is_named = UNKNOWN not in f"{loss.store.database}{loss.store.table}"
        return not is_named or holds_data(ask, Loss(loss.store._replace(column=None)))
    try:
        return _holds_data(ask, loss)
    except REFUSALS as error:
        return error_number(error) not in _NOT_THERE


def _holds_data(ask: Ask, loss: Loss) -> bool:
    store = loss.store
    if store.table == WHOLE_DATABASE:
        return bool(ask(f"SHOW TABLES FROM {quote(store.database or '')}"))
    which = f" PARTITION ({loss.partitions})" if loss.partitions else ""
    if not (store.column or loss.new_type):
        which += " FOR SYSTEM_TIME ALL" * (" WITH SYSTEM VERSIONING" in _shown(ask, store))
        return bool(ask(f"SELECT 1 FROM {_table(store)}{which} LIMIT 1"))
    for name, old_type, collation, may_be_null, *_, extra, _, _ in _columns(ask, _table(store)):
        column = store._replace(column=name)
        if re.search("VIRTUAL|STORED", extra):  # it can be computed again
            continue
        if not store.column:  # the whole table gets another character set
            is_at_risk = collation and not re.search(r"(?i)\butf8mb4\b", loss.new_type)
            if is_at_risk and _changes(
                ask, column, f"LONGTEXT {loss.new_type}", old_type, collation
            ):
                return True
        elif name.lower() == store.column.lower():
            if not loss.new_type:
                return bool(ask(f"SELECT 1 {_values_of(column)} LIMIT 1"))
            new_type = re.sub(rf"( ?({NUMBERED}|{NOT_NULL}))+$", "", loss.new_type)
            replaced = ["IS NULL"] * (new_type != loss.new_type and may_be_null == "YES")
            replaced += ["= 0"] * (NUMBERED in loss.new_type and NUMBERED not in extra.upper())
            return any(
                ask(f"SELECT 1 FROM {_table(store)} WHERE {quote(name)} {each} LIMIT 1")
                for each in replaced
            ) or bool(new_type and _changes(ask, column, new_type, old_type, collation))
    return False


def _changes(ask: Ask, column: Store, new_type: str, old_type: str, collation: str | None) -> bool:
    """Whether any value would be altered by the new type. Each is tried in one temporary row."""
    shown = _shown(ask, column)
    default = re.search(r"(?m)^\).*?( DEFAULT CHARSET=\w+(?: COLLATE=\w+)?)", shown)
    is_bytes = re.match("varbinary|[a-z]*blob", old_type)
    roomy = f"LONGTEXT COLLATE {collation}" if collation else "LONGBLOB" if is_bytes else old_type
    ask(f"DROP TEMPORARY TABLE IF EXISTS {_FIT}")
    try:
        ask(
            f"CREATE TEMPORARY TABLE {_FIT} (lk_new {new_type} NULL, lk_old {roomy} NULL, "
            f"lk_changed BOOL DEFAULT 0, lk_id INT PRIMARY KEY){default[1] if default else ''}"
        )
        _, spelled, new_collation, *_ = _columns(ask, _FIT)[0]
        if _only_grows(old_type, spelled) and _charset(collation) == _charset(new_collation):
            return False
        value = f"source.{quote(column.column or '')}"
        back = "CONCAT(VALUES(lk_new))" if spelled.startswith(("enum", "set")) else "VALUES(lk_new)"
        ask(f"INSERT INTO {_FIT} (lk_id) VALUES (1)")
        ask(
            f"INSERT IGNORE INTO {_FIT} (lk_id, lk_new, lk_old) "
            f"SELECT 1, {value}, {value} {_values_of(column)} "
            f"ON DUPLICATE KEY UPDATE lk_old = {back}, lk_changed = lk_changed "
            f"OR NOT {_exactly('lk_old', old_type)} <=> {_exactly('VALUES(lk_old)', old_type)}"
        )
        return bool(ask(f"SELECT 1 FROM {_FIT} WHERE lk_changed LIMIT 1"))
    except REFUSALS:
        return bool(ask(f"SELECT 1 {_values_of(column)} LIMIT 1"))
    finally:
        with suppress(*REFUSALS):
            ask(f"DROP TEMPORARY TABLE IF EXISTS {_FIT}")


def _exactly(value: str, column_type: str) -> str:
    """An expression that compares a value exactly: a float as a number, anything else as bytes."""
    is_float = column_type.startswith(("float", "double"))
    return value if is_float else f"CAST({value} AS BINARY)"


def _only_grows(old: str, new: str) -> bool:
    """Whether the new type surely holds every value of the old, so that no row need be read."""
    old, new = (re.sub(r"(?<=int)\(\d+\)", "", each) for each in (old, new))
    if old.startswith(("enum(", "set(")):
        return old == new or new.startswith(f"{old[:-1]},")
    before, after = (re.fullmatch(r"(varchar|varbinary)\((\d+)\)", each) for each in (old, new))
    if before and after:
        return before[1] == after[1] and int(before[2]) <= int(after[2])
    return old == new


def _charset(collation: str | None) -> str:
    return (collation or "").partition("_")[0]


def _shown(ask: Ask, store: Store) -> str:
    return as_valid_text(ask(f"SHOW CREATE TABLE {_table(store)}")[0][1])


def _columns(ask: Ask, table: str) -> list[Row]:
    rows = ask(f"SHOW FULL COLUMNS FROM {table}")
    return [tuple(v and as_valid_text(v) for v in row) for row in rows]


def _values_of(column: Store) -> str:
    return f"FROM {_table(column)} AS source WHERE source.{quote(column.column or '')} IS NOT NULL"


def _table(store: Store) -> str:
    return ".".join(quote(name) for name in (store.database, store.table) if name)
