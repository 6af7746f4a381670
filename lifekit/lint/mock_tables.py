"""Mock the tables that programs create as they run, with empty temporary ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice, product

from lifekit.db.diagnosis import REFUSALS
from lifekit.lint.placeholders import BEFORE_AN_OPERAND
from lifekit.sql.anatomy import Cursor
from lifekit.sql.blocks import Fragment, split
from lifekit.sql.calls import key_of
from lifekit.sql.definition import Key
from lifekit.sql.lexer import quote, unquote
from lifekit.sql.nesting import outermost
from lifekit.sql.references import calls, table_positions

_MOST_COMBINATIONS = 8
_LONGEST_NAME = 64
_QUERY_STARTS = ("SELECT", "WITH", "TABLE", "VALUES")
_ENDS_A_SELECT_LIST = ("FROM", "UNION", "INTO", "WHERE", "LIMIT", "ORDER", "FOR", "EXCEPT")
_CREATES = re.compile(r"(?i)\bcreate\b")


@dataclass(frozen=True)
class Shape:
    """A table that a program creates. `body` follows its name, and is None if it cannot be told."""

    name: str
    body: str | None
    sql_mode: str | None = None
    like: str | None = None
    is_temporary: bool = True


@dataclass
class TableEffects:
    """The tables and indexes that one program creates, and the procedures that it calls."""

    shapes: list[Shape] = field(default_factory=list)
    calls: set[Key] = field(default_factory=set)
    creates_dynamically: bool = False
    indexes: set[str] = field(default_factory=set)


def query_start(words: list[str]) -> int:
    """The index of the query that fills a new table or view, or else `len(words)`."""
    for at, word in enumerate(words[3:], 3):
        if word in ("SELECT", "WITH") and words[at + 1 : at + 2] != ["PARSER"]:
            while words[at - 1] == "(":
                at -= 1
            return at
    return len(words)


def select_list(query: Fragment) -> list[Fragment] | None:
    """A query's selected expressions, or None where a * or an unusual form hides them."""
    words = query.words
    start = outermost(words, ["SELECT"]) + 1
    start += words[start : start + 1] in (["DISTINCT"], ["ALL"])
    items = split(query, start, outermost(words, _ENDS_A_SELECT_LIST, start))
    return items if items and all(item.words[-1] != "*" for item in items) else None


def table_effects_of(fragments: list[Fragment], sql_mode: str | None) -> TableEffects:
    effects = TableEffects()
    for fragment in fragments:
        words = fragment.words
        effects.creates_dynamically |= any(w[0] in "'\"" and _CREATES.search(w) for w in words)
        if fragment.is_expression or not words:
            continue
        cursor = Cursor(fragment.text, sql_mode)
        if words[0] == "CALL":
            effects.calls |= {key_of(each) for each in calls(fragment.tokens) if each.first == 1}
        elif cursor.accept("CREATE OR REPLACE", "CREATE"):
            cursor.skip_to(["TABLE", "VIEW", "INDEX"])
            kind = cursor.accept("TABLE", "VIEW", "INDEX")
            cursor.accept("IF NOT EXISTS")
            name = cursor.name()[1]
            if kind == "INDEX":
                effects.indexes.add(name.lower())
            elif kind:
                shape = (kind == "TABLE" and _shape(name, cursor, fragment)) or Shape(name, None)
                effects.shapes.append(replace(shape, is_temporary="TEMPORARY" in words[:4]))
        elif words[0] in ("ALTER", "RENAME") and {"COLUMN", "ADD", "CHANGE", "TO"} & set(words):
            named = table_positions(fragment.tokens) | {
                n + 1 for n, w in enumerate(words[:-1]) if w == "TO"
            }
            effects.shapes += [Shape(unquote(fragment.tokens[at][0]), None) for at in sorted(named)]
    return effects


def _shape(name: str, cursor: Cursor, creation: Fragment) -> Shape | None:
    """The shape in a CREATE TABLE. Of a query that fills it, only the columns' names are used."""
    mode = cursor.sql_mode
    if cursor.accept("LIKE", "( LIKE"):
        start, like = cursor.start, cursor.name()[1]
        return Shape(name, f"LIKE {cursor.text[start : cursor.end]}", mode, like)
    columns = "" if cursor.peek(1) in _QUERY_STARTS else cursor.parenthesised()[1:-1]
    query = creation.part(query_start(creation.words))
    if not query.tokens:
        return Shape(name, f"({columns})", mode) if columns else None
    if (items := select_list(query)) is None:
        words = query.words
        is_copy = words[:3] == ["SELECT", "*", "FROM"] and words[4:5] in ([], ["WHERE"], ["LIMIT"])
        source = query.tokens[3][0] if is_copy and not columns else None
        return Shape(name, f"LIKE {source}", mode, unquote(source)) if source else None
    declared = {word.lower() for word in re.findall(r"\w+", columns)}
    names = [column_name(item) or f"lk_{n}" for n, item in enumerate(items)]
    added = [f"{quote(each)} TEXT" for each in names if each.lower() not in declared]
    return Shape(name, f"({', '.join(filter(None, [columns, *added]))})", mode)


def column_name(item: Fragment) -> str:
    """The name of a selected column: its alias, or else its text."""
    *_, before, last = ["", *item.words]
    is_expression = last in (")", "END", "NULL") or before in {"@", "IS", *BEFORE_AN_OPERAND}
    is_expression |= last.isdecimal()
    name = item.text if is_expression else unquote(item.tokens[-1][0].strip("'") or "``")
    return name if len(name) <= _LONGEST_NAME else ""


class MockTables:
    """Creates the mocks that a statement needs.

    A program sees the tables that it and its callees create, or failing that any other program's.
    """

    def __init__(
        self,
        effects: Mapping[Key, TableEffects],
        permanent: set[str],
        run: Callable[[str, str | None], None] | None,
    ) -> None:
        """`run` sends a statement under an sql_mode. Without it, no mock is created."""
        self._effects, self._permanent, self._run = effects, permanent, run
        self._callers: dict[Key, list[Key]] = defaultdict(list)
        self._makers: dict[str, dict[Shape, list[Key]]] = defaultdict(lambda: defaultdict(list))
        for key, each in effects.items():
            for called in each.calls:
                self._callers[called].append(key)
            for shape in each.shapes:
                self._makers[shape.name.lower()][shape].append(key)
        self._dynamic = self._leading_to(
            k for k, each in effects.items() if each.creates_dynamically
        )
        self._visible: dict[str, dict[Key | None, dict[Shape, int]]] = {}
        self._installed: dict[str, Shape] = {}
        self._program: Key | None = None

    def enter(self, program: Key) -> None:
        self._program = program

    @property
    def may_be_created_dynamically(self) -> bool:
        return self._program in self._dynamic

    def each_combination(self, tables: set[str]) -> Iterator[bool]:
        """Create each combination of these tables' shapes, and yield whether that succeeded."""
        for name in tables & self._installed.keys():
            if not self._choices(name):
                self._remove(name)
        choices = [shapes for name in sorted(tables) if (shapes := self._choices(name))]
        combinations = list(islice(product(*choices), _MOST_COMBINATIONS + 1))
        for combination in combinations[:_MOST_COMBINATIONS]:
            yield all(self._install(shape) for shape in combination)
        if len(combinations) > _MOST_COMBINATIONS:
            yield False

    def covers(self, table: str) -> bool:
        """Whether the table has a mock in the current program."""
        return bool(self._choices(table.lower()))

    def are_temporary(self, tables: set[str]) -> bool:
        """Whether each of these tables that has a mock is temporary in the programs too."""
        return all(shape.is_temporary for name in tables for shape in self._choices(name))

    def creates_index(self, name: str) -> bool:
        return any(name in each.indexes for each in self._effects.values())

    def clear(self) -> None:
        for name in list(self._installed):
            self._remove(name)

    def _choices(self, name: str) -> list[Shape]:
        """The shapes that a table may have in the current program."""
        shapes = list(self._makers.get(name, {}))
        if shapes and name in self._permanent:
            return self._reached(name)
        return (self._reached(name) or shapes) if len(shapes) > 1 else shapes

    def _reached(self, name: str) -> list[Shape]:
        """The shapes that the program, or what it calls, gives this table. The nearest first."""
        if name not in self._visible:
            self._visible[name] = defaultdict(dict)
            for shape, makers in self._makers[name].items():
                for program, distance in self._leading_to(makers).items():
                    self._visible[name][program][shape] = distance
        distances = self._visible[name][self._program]
        return sorted(distances, key=distances.__getitem__)

    def _leading_to(self, programs: Iterable[Key]) -> dict[Key, int]:
        """These programs and all their callers, each with the number of calls between."""
        distances = dict.fromkeys(programs, 0)
        for called in (pending := list(distances)):
            new = [each for each in self._callers[called] if each not in distances]
            distances |= dict.fromkeys(new, distances[called] + 1)
            pending += new
        return distances

    def _install(self, shape: Shape, depth: int = 0) -> bool:
        name = shape.name.lower()
        if self._installed.get(name) == shape:
            return True
        self._remove(name)
        sources = self._choices(shape.like.lower()) if shape.like else []
        if not self._run or shape.body is None or depth > _MOST_COMBINATIONS:
            return False
        if sources and not self._install(sources[0], depth + 1):
            return False
        try:
            self._run(f"CREATE TEMPORARY TABLE {quote(shape.name)} {shape.body}", shape.sql_mode)
        except REFUSALS:
            return False
        self._installed[name] = shape
        return True

    def _remove(self, name: str) -> None:
        if self._run and (shape := self._installed.pop(name, None)):
            self._run(f"DROP TEMPORARY TABLE {quote(shape.name)}", None)
