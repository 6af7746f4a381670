"""Which tables and columns a statement reads and writes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lifekit.deploy.database.catalog import Catalog
from lifekit.lint.placeholders import BEFORE_AN_OPERAND, row_references
from lifekit.sql.blocks import Fragment
from lifekit.sql.nesting import outermost
from lifekit.sql.references import NO_ALIAS, Call, calls, table_positions
from lifekit.sql.statement import Statement

_AS = ["as", "("]  # after the name of a common table expression
_INSERTING = ("INSERT", "REPLACE")
_ALTERING = ("TRUNCATE", "ALTER", "DROP", "RENAME")
_BEFORE_THE_NOUN = {*_ALTERING, "CREATE", "TEMPORARY", "LOCK", "ANALYZE", "OPTIMIZE", "CHECK"}
_BEFORE_THE_NOUN |= {"CHECKSUM", "REPAIR", "FLUSH", "INTO", "IGNORE"}
_CLAUSES = {"SELECT", "FROM", "WHERE", "ON", "HAVING", "BY", "LIMIT", "INTO", "SET", "VALUES"}
_BEFORE_A_STAR = {"SELECT", "DISTINCT", "ALL", "SQL_CALC_FOUND_ROWS", "SQL_NO_CACHE", ","}
_BEFORE_A_STAR |= {"RETURNING"}
_BEFORE_A_COLUMN = {*BEFORE_AN_OPERAND, "RETURNING"}
_COLUMNS = """
    SELECT LOWER(TABLE_NAME), LOWER(COLUMN_NAME) FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA = DATABASE()
"""


class Schema:
    """The names of a database's tables, views and columns, in lower case."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self.database = catalog, catalog.database.lower()

    @cached_property
    def relations(self) -> set[str]:
        """The tables and views, also those that no longer open."""
        return {name.lower() for (name,) in self._catalog.session.rows("SHOW TABLES")}

    @cached_property
    def columns(self) -> dict[str, set[str]]:
        """The columns of each table and view."""
        found = defaultdict(set)
        for table, column in self._catalog.session.rows(self._catalog.harmlessly(_COLUMNS)):
            found[table].add(column)
        return {name: found[name] for name in self.relations}

    def calls_in(self, fragment: Fragment) -> Iterator[Call]:
        """The fragment's calls that name no other database."""
        found = calls(fragment.tokens)
        return (c for c in found if (c.database or self.database).lower() == self.database)


class Use(NamedTuple):
    """One read or write of a table, or of one of its columns."""

    table: str
    column: str | None
    at: int  # the token
    writes: bool = False
    how: str = ""  # *, LIKE, NEW., OLD. or NATURAL
    is_hidden: bool = False  # a variable of that name is used in its place


@dataclass
class _Block:
    """One SELECT, or the statement itself."""

    outer: "_Block | None" = None
    is_test: bool = False  # of EXISTS, which reads no column
    tables: dict[str, str | None] = field(default_factory=dict)  # by alias; None if not ours


class _Place(NamedTuple):
    """Where a token stands within its statement."""

    block: _Block
    clause: str
    depth: int  # of parentheses, within the block


def uses_in(fragment: Fragment, schema: Schema, trigger_table: str | None = None) -> Iterator[Use]:
    words = [*fragment.words, "", "", ""]
    for at in row_references(fragment) if trigger_table else ():
        writes = words[0] == "SET" and words[at - 1] in ("SET", ",") and words[at + 3] in "=:"
        yield Use(trigger_table or "", fragment.names[at + 2], at, writes, f"{words[at]}.")
    if words[0] == "ALTER" or (words[0] == "CREATE" and "INDEX" in words[1:3]):
        yield from _altered(fragment, schema)
    elif words[0] != "FETCH":
        yield from _Statement(fragment, schema).uses()


def _altered(fragment: Fragment, schema: Schema) -> Iterator[Use]:
    """A table that DDL changes, and each of its columns that the statement names."""
    text = " ".join(token[0] for token in fragment.tokens)
    for _, database, name in Statement(text.encode()).objects:
        table, is_here = name.lower(), (database or schema.database).lower() == schema.database
        if is_here and table in schema.relations:
            yield Use(table, None, 0, True)
            named = (each for each in enumerate(fragment.names) if each[1] in schema.columns[table])
            yield from (Use(table, column, at, True) for at, column in named)


class _Statement:
    def __init__(self, fragment: Fragment, schema: Schema) -> None:
        self._fragment, self._schema = fragment, schema
        self._words, self._names = [*fragment.words, "", "", ""], [*fragment.names, "", "", ""]
        verbs = ("SELECT", "UPDATE", "DELETE")
        is_with = self._words[0] == "WITH"
        self._verb = self._words[outermost(self._words, verbs) % len(self._words) * is_with]
        names = self._names
        self._common = {name for at, name in enumerate(names) if names[at + 1 : at + 3] == _AS}
        self._named: dict[int, tuple[str, str]] = {}  # each of our tables, with its alias
        self._taken: set[int] = set()  # the tokens that name tables

    def uses(self) -> Iterator[Use]:
        if not (positions := sorted(table_positions(self._fragment.tokens))):
            return
        self._places = list(self._find_places())
        if self._verb == "CREATE":
            yield from self._copied()
        for at in positions:
            self._add_table(at)
        columns = list(self._columns()) if self._named else []
        for at, (table, alias) in self._named.items():
            is_own = not self._places[at].block.outer
            is_set = is_own and any(use.writes and use.table == table for use in columns)
            is_target = self._is_target(at, alias, positions[0])
            yield Use(table, None, at, is_target or (is_set and self._verb == "UPDATE"))
            if is_target and self._verb in _INSERTING and not self._lists_columns(at):
                yield from self._all_of(table, at, writes=True)
            if self._words[at - 1] == "TABLE" and self._words[at - 2] not in _BEFORE_THE_NOUN:
                yield from self._all_of(table, at, writes=False)
        yield from columns

    def _copied(self) -> Iterator[Use]:
        """The uses of b in CREATE TABLE a LIKE b."""
        words, names = self._words, self._names
        if "LIKE" in words[:12] and "SELECT" not in words[: (at := words.index("LIKE") + 1)]:
            at += 2 * (names[at : at + 2] == [self._schema.database, "."])
            if names[at] in self._schema.relations and words[at + 1] != ".":
                yield Use(names[at], None, at)
                yield from (
                    u._replace(how="LIKE") for u in self._all_of(names[at], at, writes=False)
                )

    def _find_places(self) -> Iterator[_Place]:
        words, top = self._words, _Block()
        places = [_Place(top, "", 0)]
        for at, word in enumerate(self._fragment.words):
            block, clause, depth = places[-1]
            if words[at - 1] in (".", "@"):
                pass
            elif word == "(":
                is_query = words[at + 1] in ("SELECT", "WITH")
                inner = _Block(block, words[at - 1] == "EXISTS")
                is_filling = self._verb in _INSERTING and block is top and clause in ("", "INTO")
                inner.outer = None if is_filling else block
                places.append(
                    _Place(inner, "", 0) if is_query else _Place(block, clause, depth + 1)
                )
            elif word == ")" and len(places) > 1:
                places.pop()
            elif word in ("UNION", "EXCEPT", "INTERSECT"):
                places[-1] = _Place(_Block(block.outer, block.is_test), "", 0)
            elif word == "SELECT" and block is top and self._verb in (*_INSERTING, "CREATE"):
                places[-1] = _Place(_Block(), word, 0)
            elif word == "RETURNING" and len(places) == 1:
                places[-1] = _Place(top, "SELECT", 0)
            elif word == "UPDATE" and words[at - 1] == "KEY":
                places[-1] = _Place(_Block(block, tables=top.tables), "SET", 0)
            elif word in _CLAUSES and not depth and (word, clause) != ("VALUES", "SET"):
                places[-1] = _Place(block, word, 0)
            yield places[-1]

    def _add_table(self, at: int) -> None:
        names, (block, clause, _) = self._names, self._places[at]
        if clause == "INTO" and self._verb not in _INSERTING:
            return
        last = at + 2 * (names[at + 1] == ".")
        after = last + 1 + (names[last + 1] == "as")
        has_alias = names[after] not in {*NO_ALIAS, "(", "force", "use", "ignore", "partition"}
        table, alias = names[last], names[after if has_alias else last]
        is_ours = table not in self._common if last == at else names[at] == self._schema.database
        is_ours &= table in self._schema.relations
        block.tables[alias] = table if is_ours else None
        self._taken |= set(range(at, (after if has_alias else last) + 1))
        if is_ours:
            self._named[at] = table, alias

    def _is_target(self, at: int, alias: str, first: int) -> bool:
        """Whether the table at this token is inserted into, deleted from or altered."""
        if self._verb != "DELETE":
            return self._verb in _ALTERING or (self._verb in _INSERTING and at == first)
        start = outermost(self._words, ["DELETE"]) + 1
        listed = set(self._names[start : outermost(self._words, ["FROM"], start)])
        listed -= {"low_priority", "quick", "ignore"}
        is_own = not self._places[at].block.outer
        return is_own and (alias in listed if listed else self._words[at - 1] == "FROM")

    def _lists_columns(self, at: int) -> bool:
        after = at + 1 + 2 * (self._words[at + 1] == ".")
        is_list = self._words[after] == "(" and self._words[after + 1] not in ("SELECT", "WITH")
        return is_list or self._words[after] == "SET"

    def _columns(self) -> Iterator[Use]:
        words, names = self._words, self._names
        for at, (block, clause, depth) in enumerate(self._places):
            word, before = words[at], words[at - 1]
            if at in self._taken or words[at + 1] in (".", "(") or before == "@":
                continue
            first = at - 2 if before == "." else at
            is_listed = self._verb in _INSERTING and clause in ("", "INTO") and depth == 1
            is_set = clause == "SET" and not depth and words[first - 1] in ("SET", ",", "UPDATE")
            if word == "NATURAL":
                yield from self._shared(block, at)
            elif word == "*" and clause == "SELECT" and not block.is_test:
                tables = self._aliased(block, first) if first < at else block.tables.values()
                for table in filter(None, tables if before in (".", *_BEFORE_A_STAR) else ()):
                    yield from self._all_of(table, at, writes=False)
            elif first < at:
                for table in self._aliased(block, first):
                    yield Use(table, names[at], at, is_set)
            elif is_listed or is_set:
                yield from (Use(t, names[at], at, True) for t in self._having(block, names[at]))
            elif before in _BEFORE_A_COLUMN and clause not in ("INTO", "LIMIT") and word[0] != "'":
                is_hidden = names[at] in self._fragment.scope.variables
                is_hidden &= words[at - 2] not in ("USING", "VALUES") or clause == "VALUES"
                for table in () if clause == "VALUES" else self._having(block, names[at]):
                    yield Use(table, names[at], at, is_hidden=is_hidden)

    def _aliased(self, block: _Block | None, at: int) -> list[str]:
        """The table that the alias at this token means, as a list of one or none."""
        if self._words[at - 1] == "." and self._names[at - 2] != self._schema.database:
            return []
        while block and self._names[at] not in block.tables:
            block = block.outer
        return [table] if block and (table := block.tables[self._names[at]]) else []

    def _having(self, block: _Block | None, column: str) -> list[str]:
        """The tables with this column, in the innermost block that has any."""
        while block:
            tables = dict.fromkeys(filter(None, block.tables.values()))
            found = [table for table in tables if column in self._schema.columns[table]]
            if found or None in block.tables.values():
                return found
            block = block.outer
        return []

    def _all_of(self, table: str, at: int, *, writes: bool) -> Iterator[Use]:
        return (Use(table, name, at, writes, "*") for name in sorted(self._schema.columns[table]))

    def _shared(self, block: _Block, at: int) -> Iterator[Use]:
        """The columns that a NATURAL JOIN compares."""
        tables = list(filter(None, block.tables.values()))
        counts = Counter(name for table in tables for name in self._schema.columns[table])
        for table in tables:
            shared = (name for name in sorted(self._schema.columns[table]) if counts[name] > 1)
            yield from (Use(table, name, at, how="NATURAL") for name in shared)
