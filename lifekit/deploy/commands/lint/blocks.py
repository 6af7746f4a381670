"""Walk a program's blocks, down to its plain statements and expressions."""

from collections.abc import Collection, Generator, Iterator
from dataclasses import dataclass, field, replace

from lifekit.deploy.sql.lexer import Token, unquote, value_of

_CLOSERS = ("", "END", "ELSE", "ELSEIF", "WHEN", "UNTIL")


@dataclass(frozen=True)
class Scope:
    variables: frozenset[str] = frozenset()
    cursors: dict[str, "Fragment"] = field(default_factory=dict)
    conditions: dict[str, str] = field(default_factory=dict)  # a number or an SQLSTATE, by name
    expected_errors: frozenset[str] = frozenset()  # those that a handler names


@dataclass(frozen=True)
class Fragment:
    tokens: list[Token]
    scope: Scope
    is_expression: bool = False

    @property
    def words(self) -> list[str]:
        return [token[0].upper() for token in self.tokens]

    def part(
        self, start: int, end: int | None = None, *, is_expression: bool = False
    ) -> "Fragment":
        return Fragment(self.tokens[start:end], self.scope, is_expression)


def fragments(tokens: list[Token], parameters: Collection[str]) -> list[Fragment]:
    """Raises ValueError for a structure that it does not know."""
    walker = _Walker(tokens)
    found = list(walker.statements(Scope(frozenset(parameters))))
    if walker.peek():
        raise ValueError(f"{walker.peek()} was not expected")
    return found


def split(fragment: Fragment, start: int = 0, end: int | None = None) -> list[Fragment]:
    """At the commas outside parentheses."""
    parts, depth = [], 0
    for at, token in enumerate(fragment.tokens[start:end], start):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == "," and not depth:
            parts.append(fragment.part(start, at))
            start = at + 1
    return [part for part in (*parts, fragment.part(start, end)) if part.tokens]


def outermost(words: list[str], wanted: Collection[str], start: int = 0) -> int:
    """Where the first such word stands outside parentheses, or where the enclosing ones end."""
    depth = 0
    for at in range(start, len(words)):
        if not depth and words[at] in wanted and (not at or words[at - 1] not in ".@"):
            return at
        if (depth := depth + {"(": 1, ")": -1}.get(words[at], 0)) < 0:
            return at
    return len(words)


class _Walker:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens, self._at = tokens, 0
        self._words = [token[0].upper() for token in tokens]

    def peek(self, distance: int = 0) -> str:
        at = self._at + distance
        return self._words[at] if at < len(self._words) else ""

    def statements(self, scope: Scope) -> Iterator[Fragment]:
        while self.peek() not in _CLOSERS or self.peek(1) == ":":
            if self._accept("DECLARE"):
                scope = yield from self._declaration(scope)
            else:
                yield from self._statement(scope)
            self._accept(";")

    def _statement(self, scope: Scope) -> Iterator[Fragment]:
        if self.peek(1) == ":" and self.peek(2) != "=":
            self._at += 2
        if self._accept("BEGIN"):
            self._accept("NOT", "ATOMIC")
            yield from self.statements(scope)
        elif self._accept("IF") or self._accept("CASE"):
            yield from self._branches(scope)
        elif self._accept("WHILE"):
            yield self._until(scope, "DO")
            self._expect("DO")
            yield from self.statements(scope)
        elif self._accept("LOOP") or self._accept("REPEAT"):
            yield from self.statements(scope)
            if self._accept("UNTIL"):
                yield self._until(scope, "END")
        else:
            yield replace(self._until(scope, ";"), is_expression=False)
            return
        self._expect("END")
        while self.peek() not in ("", ";"):  # IF, LOOP and so on, and a label
            self._at += 1

    def _branches(self, scope: Scope) -> Iterator[Fragment]:
        while self.peek() != "END":
            if not self._accept("ELSE"):
                _ = self._accept("WHEN") or self._accept("ELSEIF")
                yield self._until(scope, "THEN", "WHEN")
                if self.peek() == "WHEN":
                    continue  # that was what CASE compares
                self._expect("THEN")
            yield from self.statements(scope)
            if self.peek() in ("", "UNTIL"):
                raise ValueError("a branch never ends")

    def _declaration(self, scope: Scope) -> Generator[Fragment, None, Scope]:
        if self.peek(1) == "HANDLER":
            self._at += 3
            errors = {self._condition(scope)}
            while self._accept(","):
                errors.add(self._condition(scope))
            yield from self._statement(scope)
            return replace(scope, expected_errors=scope.expected_errors | errors)
        names = [self._name()]
        if self._accept("CONDITION", "FOR"):
            return replace(scope, conditions=scope.conditions | {names[0]: self._condition(scope)})
        if self._accept("CURSOR", "FOR"):
            query = replace(self._until(scope, ";"), is_expression=False)
            yield query
            return replace(scope, cursors=scope.cursors | {names[0]: query})
        while self._accept(","):
            names.append(self._name())
        self._until(scope, "DEFAULT", ";")
        scope = replace(scope, variables=scope.variables | set(names))
        if self._accept("DEFAULT"):
            yield self._until(scope, ";")
        return scope

    def _condition(self, scope: Scope) -> str:
        self._accept("NOT")
        if self._accept("SQLSTATE"):
            self._accept("VALUE")
            return value_of(self._name().upper())
        name = self._name()
        return scope.conditions.get(name, name)

    def _name(self) -> str:
        if not self.peek():
            raise ValueError("a declaration is cut short")
        self._at += 1
        return unquote(self._words[self._at - 1]).lower()

    def _until(self, scope: Scope, *ends: str) -> Fragment:
        """An expression, which may hold a CASE with words like those that end it."""
        start, depth, cases = self._at, 0, 0
        while (word := self.peek()) and word != ";":
            if self._at == start or self._words[self._at - 1] not in ".@":
                if word in ends and not (depth or cases):
                    break
                cases = max(0, cases + {"CASE": 1, "END": -1}.get(word, 0))
            depth += {"(": 1, ")": -1}.get(word, 0)
            self._at += 1
        return Fragment(self._tokens[start : self._at], scope, is_expression=True)

    def _accept(self, *words: str) -> bool:
        if self._words[self._at : self._at + len(words)] != list(words):
            return False
        self._at += len(words)
        return True

    def _expect(self, word: str) -> None:
        if not self._accept(word):
            raise ValueError(f"{word} was expected, and not {self.peek() or 'the end'}")
