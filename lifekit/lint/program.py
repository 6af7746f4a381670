"""A stored program or view, parsed once for lint, `uses` and coverage."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from lifekit.deploy.database.kinds import KINDS
from lifekit.lint.mock_tables import TableEffects, table_effects_of
from lifekit.sql.blocks import (
    STATEMENT,
    Fragment,
    Node,
    Scope,
    fragments_in,
    parse,
    walk,
)
from lifekit.sql.calls import Parameter, signature_of
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import Token, has_ansi_quotes, scan, value_of
from lifekit.sql.nesting import outermost
from lifekit.sql.set_list import Assignment, set_list


class Program:
    """A definition and its tree of statements. Raises ValueError if that cannot be parsed."""

    def __init__(self, definition: Definition) -> None:
        self.definition, self.sql_mode = definition, definition.context.sql_mode
        self.parameters: tuple[Parameter, ...] = ()
        rest, body = definition.rest, KINDS[definition.kind].body(definition)
        start = rest.rindex(body)
        self.tokens = [
            token
            for token in scan(rest, self.sql_mode)
            if start <= token.start() < start + len(body) and token[0][:2] != "/*"
        ]
        if definition.kind is Kind.VIEW:
            whole = [Fragment(self.tokens, Scope())]
            self.nodes = [Node(STATEMENT, self.tokens[0], self.tokens[-1], own=whole)]
            return
        if "ORACLE" in (self.sql_mode or "").upper():
            raise ValueError("it is written in Oracle mode")
        if KINDS[definition.kind].has_grants:
            if definition.routine.language != "SQL":
                raise ValueError(f"it is written in {definition.routine.language}")
            self.parameters = signature_of(definition).parameters
        names = frozenset(each.name for each in self.parameters)
        rows = frozenset(each.name for each in self.parameters if each.type == "ROW")
        types = {each.name: each.declared for each in self.parameters}
        try:
            self.nodes = parse(self.tokens, Scope(names, rows=rows, types=types))
        except RecursionError:
            raise ValueError("its blocks lie too deep") from None

    @cached_property
    def fragments(self) -> list[Fragment]:
        return fragments_in(self.nodes)

    @cached_property
    def dynamic(self) -> dict[int, Fragment | None]:
        """The text of each PREPARE and EXECUTE IMMEDIATE, by its position, if it is a literal."""
        arms = [self.nodes, *(arm for node in walk(self.nodes) for arm in node.arms)]
        return {position: text for arm in arms for position, text in self._dynamic_in(arm)}

    @cached_property
    def statements(self) -> list[Fragment]:
        """Its fragments, and its dynamic statements whose text is known."""
        return [*self.fragments, *filter(None, self.dynamic.values())]

    @cached_property
    def table_effects(self) -> TableEffects:
        return table_effects_of(self.fragments, self.sql_mode)

    def line(self, position: int) -> int:
        return line_of(self.definition, position)

    def token_before(self, token: Token) -> Token:
        return self.tokens[bisect_left(self.tokens, token.start(), key=re.Match.start) - 1]

    def string(self, fragment: Fragment) -> str | None:
        """A fragment's value, if it is nothing but string literals."""
        marks = "'" if has_ansi_quotes(self.sql_mode) else "'\""
        if not fragment.tokens or any(word[0] not in marks for word in fragment.words):
            return None
        return "".join(value_of(token[0], self.sql_mode) for token in fragment.tokens)

    def _dynamic_in(self, arm: list[Node]) -> Iterator[tuple[int, Fragment | None]]:
        values: dict[tuple[str, ...], Fragment] = {}  # what the statement before has assigned
        for node in arm:
            if node.kind != STATEMENT or not (statement := node.own[0]).tokens:
                values = {}
                continue
            if source := dynamic_source(statement):
                source = values.get(tuple(source.names), source)
                yield statement.position(), self._as_statement(source, statement.scope)
            values = {tuple(name.names): value for name, value in assignments(statement)}

    def _as_statement(self, source: Fragment, scope: Scope) -> Fragment | None:
        tokens = scan((self.string(source) or "").rstrip("; \n"), self.sql_mode)
        scope = replace(scope, variables=frozenset(), rows=frozenset(), types={})
        return Fragment(tokens, scope, offset=source.position() + 1) if tokens else None


def dynamic_source(statement: Fragment) -> Fragment | None:
    """The expression that gives a dynamic statement its text."""
    if statement.words[:2] == ["EXECUTE", "IMMEDIATE"]:
        return statement.part(2, outermost(statement.words, ["USING"]))
    return statement.part(3) if statement.words[0] == "PREPARE" else None


def assignments(statement: Fragment) -> list[Assignment]:
    """The assignments of a SET statement. Any other statement has none."""
    return set_list(statement) if statement.words[0] == "SET" else []


def line_of(definition: Definition, position: int) -> int:
    """The line of a position in `rest`: in the definition's file, or else in SHOW CREATE."""
    if definition.place:  # counted from the end, since the head may have been rewritten
        return definition.place.end_line - definition.rest.count("\n", position)
    return 1 + definition.rest.count("\n", 0, position)
