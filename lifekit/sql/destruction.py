"""Find the rows and values that a statement may destroy. An unknown form counts as a loss."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from lifekit.sql.anatomy import Cursor, data_type
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import scan
from lifekit.sql.nesting import outermost
from lifekit.sql.references import table_positions
from lifekit.sql.statement import UNKNOWN, Effect, Statement

WHOLE_DATABASE, NOT_NULL, NUMBERED = "*", "NOT NULL", "AUTO_INCREMENT"
_KEEPING_DATA = (
    *("CREATE", "ALTER", "RENAME", "GRANT", "REVOKE", "SET", "FLUSH", "OPTIMIZE", "CHECK"),
    *("SELECT", "TABLE", "INSTALL", "CACHE", "LOAD INDEX"),
    *(f"ANALYZE {word}" for word in ("TABLE", "TABLES", "LOCAL", "NO_WRITE_TO_BINLOG")),
    *(f"DROP {what}" for what in ("VIEW", "PROCEDURE", "FUNCTION", "TRIGGER", "EVENT", "INDEX")),
    *(f"DROP {what}" for what in ("USER", "ROLE", "PACKAGE", "LIBRARY")),
)
_CLAUSES_KEEPING_DATA = (
    *("ALTER", "ALGORITHM", "LOCK", "FORCE", "ENABLE KEYS", "DISABLE KEYS"),
    *(f"DROP {what}" for what in ("INDEX", "KEY", "PRIMARY", "FOREIGN", "CHECK", "CONSTRAINT")),
    *("DROP PERIOD FOR", "RENAME INDEX", "RENAME KEY", "WITH VALIDATION", "WITHOUT VALIDATION"),
    *(f"{verb} PARTITION" for verb in ("COALESCE", "ANALYZE", "CHECK", "OPTIMIZE", "REBUILD")),
    "REMOVE PARTITIONING",
)
_DATABASE = ("DATABASE", "SCHEMA")
_TABLE_OPTIONS = {
    *("ENGINE", "AUTO_INCREMENT", "COMMENT", "DEFAULT", "CHARSET", "CHARACTER", "COLLATE"),
    *("ROW_FORMAT", "KEY_BLOCK_SIZE", "TABLESPACE", "ENCRYPTION", "COMPRESSION", "CHECKSUM"),
    *("STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES", "PACK_KEYS", "MAX_ROWS"),
    *("MIN_ROWS", "AVG_ROW_LENGTH", "DELAY_KEY_WRITE", "PAGE_COMPRESSED", "PAGE_CHECKSUM"),
    *("TRANSACTIONAL", "ENCRYPTED", "AUTOEXTEND_SIZE"),
}
_ENGINE_THAT_FORGETS = re.compile(r"(?i)\bENGINE\W++(?!InnoDB|MyISAM|Aria|RocksDB)")


class Store(NamedTuple):
    """A table, or one column of it."""

    database: str | None
    table: str
    column: str | None = None

    def __str__(self) -> str:
        return ".".join(filter(None, self)).replace(UNKNOWN, "?")


class Loss(NamedTuple):
    """Data that a statement may destroy."""

    store: Store
    partitions: str = ""  # as they are written
    new_type: str = ""  # values are lost only if this changes them; a table gets a character set
    clause: str = ""  # the unknown form of statement, if that is why it counts as a loss

    @property
    def is_partial(self) -> bool:
        """Whether the table itself may keep its rows."""
        return bool(self.store.column or self.new_type or self.clause)

    def __str__(self) -> str:
        store = self.store
        if store.table == UNKNOWN:
            unread = "read all of the dynamic SQL or routines that this runs"
            reason = f"know what {self.clause} does" if self.clause else unread
            return f"rows that cannot be told beforehand, as lifekit cannot {reason}"
        if store.table == WHOLE_DATABASE:
            return f"the database {store.database}"
        if self.new_type:
            return f"values of {store} that do not fit {self.new_type.replace(UNKNOWN, '?')}"
        if store.column:
            return f"the values of {store}"
        where = self.partitions and f" in {self.partitions}"
        return f"the rows of {store}{where}" + (
            self.clause and f", for all that {self.clause} tells"
        )


class Creation(NamedTuple):
    store: Store
    is_sure: bool  # it has no IF NOT EXISTS


class Renaming(NamedTuple):
    pairs: list[tuple[Store, Store]]  # old and new names, which change at once


class Exchange(NamedTuple):
    """An ALTER TABLE ... EXCHANGE PARTITION."""

    table: Store
    partition: str
    other: Store


Event: TypeAlias = Loss | Creation | Renaming | Exchange


def events_of(statement: Statement) -> Iterator[Event]:
    """What a statement destroys, creates, renames and exchanges, in that statement's order."""
    if statement.verb == "DELETE":
        yield from _of_delete(statement)
    if statement.effect is not Effect.COMMITS:
        return
    cursor = statement.cursor()
    tables = [Store(*each[1:]) for each in statement.objects if each.kind is Kind.TABLE]
    if cursor.accept("DROP TABLE", "DROP TABLES", "DROP SEQUENCE", "TRUNCATE"):
        yield from map(Loss, tables)
    elif cursor.accept(*(f"{v} {n}" for v in ("DROP", "CREATE OR REPLACE") for n in _DATABASE)):
        cursor.accept("IF EXISTS")
        yield Loss(Store(cursor.name()[1], WHOLE_DATABASE))
    elif tables and cursor.accept("CREATE OR REPLACE TABLE", "CREATE OR REPLACE SEQUENCE"):
        yield from (Loss(tables[0]), Creation(tables[0], False))
    elif tables and cursor.accept("CREATE TABLE"):
        yield Creation(tables[0], not cursor.accept("IF NOT EXISTS"))
    elif statement.verb == "RENAME":
        yield from (Renaming([pair]) for pair in zip(tables[::2], tables[1::2], strict=False))
    elif tables and statement.verb == "ALTER" and cursor.peek(1) != "SEQUENCE":
        yield from _of_alteration(cursor, tables[0])
    elif UNKNOWN in cursor.peek(1) or not cursor.accept(*_KEEPING_DATA):
        said = "" if UNKNOWN in statement.verb else f"{statement.verb} {cursor.peek(1)}".strip()
        yield Loss(Store(None, UNKNOWN), clause=said.replace(UNKNOWN, "?"))


def renamed_tables(statement: Statement) -> list[tuple[Store, Store]]:
    events = events_of(statement) if statement.verb in ("ALTER", "RENAME") else ()
    return [
        p for each in events if isinstance(each, Renaming) for p in each.pairs if not p[0].column
    ]


def tables_in(statement: Statement) -> list[Store]:
    """The tables that a statement reads or writes. Only the start of a long one is searched."""
    tokens = scan(statement.text[:10_000], statement.sql_mode)
    positions = sorted(table_positions(tokens))
    return [Store(*Cursor(statement.text[tokens[at].start() :][:300]).name()) for at in positions]


def _of_delete(statement: Statement) -> Iterator[Loss]:
    """The tables that a DELETE empties: none if a condition, join or LIMIT chooses its rows."""
    words = [token[0].upper() for token in scan(statement.text, statement.sql_mode)]
    where = outermost(words, ["WHERE"])
    condition = words[where + 1 : outermost(words, ["ORDER", "LIMIT", "RETURNING"], where)]
    names_something = any(word[0].isalpha() or word[0] in f'`_@"{UNKNOWN}' for word in condition)
    is_inner_join = outermost(words, ["LEFT", "RIGHT"]) == len(words) and (
        outermost(words, ["ON", "NATURAL"]) < len(words) or "USING (" in " ".join(words)
    )
    takes_the_first = all(outermost(words, [word]) < len(words) for word in ("ORDER", "LIMIT"))
    if (names_something and condition != ["TRUE"]) or is_inner_join or takes_the_first:
        return
    tables = tables_in(statement.running(re.sub(r"(?i)\bUSING\b", "FROM", statement.text)))
    yield from map(Loss, dict.fromkeys(tables or [Store(None, UNKNOWN)]))


def _of_alteration(cursor: Cursor, table: Store) -> Iterator[Event]:
    """The events of an ALTER TABLE. Renamings come last, as every clause uses the old names."""
    if "IGNORE" in cursor.skip_to(["TABLE"]).upper():  # which deletes rows that break a new key
        yield Loss(table, clause="ALTER IGNORE")
    cursor.accept("TABLE IF EXISTS", "TABLE")
    cursor.name()
    if cursor.accept("NOWAIT", "WAIT") == "WAIT":
        cursor.take()
    events: list[Event] = []
    while cursor.peek():
        events += _of_clause(cursor, table)
        cursor.skip_to([","])
        cursor.take()
    renamings = [pair for each in events if isinstance(each, Renaming) for pair in each.pairs]
    yield from (each for each in events if isinstance(each, Loss | Exchange))
    yield Renaming([pair for pair in renamings if pair[0].column])
    yield Renaming([pair for pair in renamings if not pair[0].column])


def _of_clause(cursor: Cursor, table: Store) -> Iterator[Event]:
    def column() -> Store:
        cursor.accept("COLUMN")
        cursor.accept("IF EXISTS", "IF NOT EXISTS")
        return table._replace(column=cursor.name()[1])

    start = f"{cursor.peek()} {cursor.peek(1)}".strip().replace(UNKNOWN, "?")
    if cursor.peek() == "ADD":
        cursor.skip_to([",", "PRIMARY"])
        if cursor.accept("PRIMARY KEY") and (
            listed := re.search(r"\((.*)\)", cursor.skip_to([","]))
        ):
            names = (Cursor(each).name()[1] for each in listed[1].split(","))
            yield from (Loss(table._replace(column=name), new_type=NOT_NULL) for name in names)
    elif cursor.accept("ORDER BY", "PARTITION BY"):
        cursor.skip_to([])
    elif cursor.accept(*_CLAUSES_KEEPING_DATA):
        return
    elif verb := cursor.accept("DROP PARTITION", "TRUNCATE PARTITION"):
        cursor.accept("IF EXISTS")
        is_all = verb.startswith("TRUNCATE") and cursor.accept("ALL")
        yield Loss(table, "" if is_all else cursor.skip_to([]))
    elif cursor.accept("EXCHANGE PARTITION"):
        partition = cursor.skip_to(["WITH"])
        cursor.accept("WITH TABLE")
        yield Exchange(table, partition, Store(*cursor.name()))
    elif cursor.accept("REORGANIZE PARTITION"):
        if re.search(r"(?i)\bVALUES\s++IN\b", cursor.skip_to([])):  # a value left out loses rows
            yield Loss(table, clause=start)
    elif cursor.accept("CONVERT TO"):
        yield Loss(table, new_type=cursor.skip_to([","]))
    elif verb := cursor.accept("MODIFY", "CHANGE"):
        old = column()
        if verb == "CHANGE":
            yield Renaming([(old, table._replace(column=cursor.name()[1]))])
        yield _of_redefinition(cursor, old)
    elif cursor.accept("RENAME COLUMN"):
        old, _ = column(), cursor.accept("TO")
        yield Renaming([(old, column())])
    elif cursor.accept("RENAME TO", "RENAME AS", "RENAME"):
        yield Renaming([(table, Store(*cursor.name()))])
    elif start != "DROP SYSTEM" and cursor.accept("DROP"):
        yield Loss(column())
    elif cursor.peek() not in _TABLE_OPTIONS or _ENGINE_THAT_FORGETS.search(cursor.skip_to([","])):
        yield Loss(table, clause=start)


def _of_redefinition(cursor: Cursor, column: Store) -> Loss:
    """The loss that a MODIFY or CHANGE of a column may cause."""
    new_type = data_type(cursor)
    needs = set()
    while True:
        cursor.skip_to([",", "AS", "COLLATE", "NOT", "PRIMARY", NUMBERED])
        if cursor.accept("COLLATE"):
            new_type += f" COLLATE {cursor.take()}"
        elif word := cursor.accept("NOT", "PRIMARY", NUMBERED):
            needs.add(word if word == NUMBERED else NOT_NULL)
        else:
            break
    # A generated column's values take the place of the stored ones.
    return Loss(
        column, new_type="" if cursor.accept("AS") else " ".join([new_type, *sorted(needs)])
    )
