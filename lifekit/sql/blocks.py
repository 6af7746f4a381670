"""Parse a stored program's blocks, down to its plain statements and expressions."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from lifekit.sql.lexer import Token, unquote, value_of
from lifekit.sql.nesting import with_depth

_CLOSERS = ("", "END", "ELSE", "ELSEIF", "WHEN", "UNTIL")
STATEMENT, DECLARE, HANDLER = "STATEMENT", "DECLARE", "HANDLER"


@dataclass(frozen=True)
class Scope:
    """What has been declared at one point of a program."""

    variables: frozenset[str] = frozenset()
    cursors: dict[str, "Fragment"] = field(default_factory=dict)
    conditions: dict[str, str] = field(default_factory=dict)  # a number or an SQLSTATE, by name
    expected_errors: frozenset[str] = frozenset()  # those that a handler names
    rows: frozenset[str] = frozenset()  # the variables that have fields, on MariaDB
    types: dict[str, str] = field(default_factory=dict)  # of the variables, as they are declared


@dataclass(frozen=True)
class Fragment:
    """A plain statement or an expression, or a part of one, as tokens."""

    tokens: list[Token]
    scope: Scope = field(default_factory=Scope)
    is_expression: bool = False
    offset: int = 0  # of the string that it stands in, if it is dynamic SQL

    @cached_property
    def words(self) -> list[str]:
        """The tokens in capitals."""
        return [token[0].upper() for token in self.tokens]

    @cached_property
    def names(self) -> list[str]:
        """The tokens in lower case, without backquotes."""
        return [unquote(token[0]).lower() for token in self.tokens]

    @property
    def text(self) -> str:
        """The fragment as it is written, from its first token to its last."""
        tokens = self.tokens
        return tokens[0].string[tokens[0].start() : tokens[-1].end()] if tokens else ""

    def position(self, at: int = 0) -> int:
        """The position of one of its tokens in the definition's `rest`."""
        return self.offset + self.tokens[at].start()

    def part(
        self, start: int, end: int | None = None, *, is_expression: bool = False
    ) -> "Fragment":
        return Fragment(self.tokens[start:end], self.scope, is_expression, self.offset)


@dataclass
class Node:
    """A statement in the tree of blocks. A compound statement's `kind` is its first word."""

    kind: str
    first: Token
    last: Token
    label: str = ""
    own: list[Fragment] = field(default_factory=list)  # its text, or else its conditions
    arms: list[list["Node"]] = field(default_factory=list)  # its body, or each branch's
    has_else: bool = False
    closer: Token | None = None  # its END
    head_end: Token | None = None  # of a FOR, the last token before DO
    variables: list[Token] = field(default_factory=list)  # those that it declares
    exits: bool = False  # a handler that leaves its block
    conditions: frozenset[str] = frozenset()  # those that a handler takes
    scope: Scope = field(default_factory=Scope)  # what is declared before it


def parse(tokens: list[Token], scope: Scope) -> list[Node]:
    """The tree of a program's statements. Raises ValueError for an unknown structure."""
    walker = _Walker(tokens)
    nodes = walker.statements(scope)
    if walker.peek():
        raise ValueError(f"{walker.peek()} was not expected")
    return nodes


def length_of_first(tokens: list[Token]) -> int:
    """How many tokens the first statement has. Raises ValueError if it does not end."""
    walker = _Walker(tokens)
    return tokens.index(walker.statement(Scope()).last) + 1


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        for arm in node.arms:
            yield from walk(arm)


def fragments_in(nodes: Iterable[Node]) -> list[Fragment]:
    found = (each for node in walk(nodes) for each in node.own if each.tokens)
    return sorted(found, key=Fragment.position)


def fragments(tokens: list[Token], parameters: Collection[str]) -> list[Fragment]:
    return fragments_in(parse(tokens, Scope(frozenset(parameters))))


def split(fragment: Fragment, start: int = 0, end: int | None = None) -> list[Fragment]:
    """The parts between the commas that stand outside parentheses."""
    parts = []
    for at, (word, depth) in enumerate(with_depth(fragment.words[start:end]), start):
        if word == "," and not depth:
            parts.append(fragment.part(start, at))
            start = at + 1
    return [part for part in (*parts, fragment.part(start, end)) if part.tokens]


class _Walker:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens, self._at = tokens, 0
        self._words = [token[0].upper() for token in tokens]

    def peek(self, distance: int = 0) -> str:
        at = self._at + distance
        return self._words[at] if at < len(self._words) else ""

    def statements(self, scope: Scope) -> list[Node]:
        nodes = []
        while self.peek() not in _CLOSERS or self.peek(1) == ":":
            if self.peek() == DECLARE:
                nodes.append(node := self._open(DECLARE, scope))
                scope = self._declaration(node, scope)
                node.last = self._tokens[self._at - 1]
            else:
                nodes.append(self.statement(scope))
            self._accept(";")
        return nodes

    def _open(self, kind: str, scope: Scope) -> Node:
        if not self.peek():
            raise ValueError("a statement is missing")
        return Node(kind, self._tokens[self._at], self._tokens[self._at], scope=scope)

    def statement(self, scope: Scope) -> Node:
        node = self._open(STATEMENT, scope)
        if self.peek(1) == ":" and self.peek(2) != "=":
            node.label = self._name()
            self._at += 1
        if self.peek() in ("BEGIN", "IF", "CASE", "WHILE", "LOOP", "REPEAT", "FOR"):
            node.kind = self._name().upper()
            self._inside(node, scope)
            self._expect("END")
            node.closer = self._tokens[self._at - 1]
            while self.peek() not in ("", ";"):  # IF, LOOP and so on, and a label
                self._at += 1
        else:
            node.own.append(replace(self._until(scope, ";"), is_expression=False))
        node.last = self._tokens[self._at - 1]
        return node

    def _inside(self, node: Node, scope: Scope) -> None:
        if node.kind in ("IF", "CASE"):
            self._branches(node, scope)
            return
        if node.kind == "WHILE":
            node.own.append(self._until(scope, "DO"))
            self._expect("DO")
        elif node.kind == "FOR":
            scope = self._range(node, scope)
        self._accept("NOT", "ATOMIC")
        node.arms.append(self.statements(scope))
        if self._accept("UNTIL"):
            node.own.append(self._until(scope, "END"))

    def _range(self, node: Node, scope: Scope) -> Scope:
        """Read the head of a MariaDB FOR loop, and return the scope with its variable."""
        name = self._name()
        self._expect("IN")
        over = self._until(scope, "DO")
        self._expect("DO")
        if over.words[:2] in (["(", "SELECT"], ["(", "WITH"]):
            node.own.append(over.part(1, -1))
        counts = any(pair == (".", ".") for pair in pairwise(over.words))  # as in 1..10
        variables, rows = (
            scope.variables | {name},
            scope.rows - {name} if counts else scope.rows | {name},
        )
        node.head_end = self._tokens[self._at - 2]
        return replace(scope, variables=variables, rows=rows, types=scope.types | {name: ""})

    def _branches(self, node: Node, scope: Scope) -> None:
        while self.peek() != "END":
            node.has_else = self._accept("ELSE")
            if not node.has_else:
                _ = self._accept("WHEN") or self._accept("ELSEIF")
                node.own.append(self._until(scope, "THEN", "WHEN"))
                if self.peek() == "WHEN":
                    continue  # what was read is the value that a simple CASE compares
                self._expect("THEN")
            node.arms.append(self.statements(scope))
            if self.peek() in ("", "UNTIL"):
                raise ValueError("a branch never ends")

    def _declaration(self, node: Node, scope: Scope) -> Scope:
        """Read a DECLARE, and return the scope that holds after it."""
        self._expect(DECLARE)
        if self.peek(1) == HANDLER:
            node.kind, node.exits = HANDLER, self.peek() != "CONTINUE"
            self._at += 3
            errors = {self._condition(scope)}
            while self._accept(","):
                errors.add(self._condition(scope))
            node.conditions = frozenset(errors)
            node.arms.append([self.statement(scope)])
            return replace(scope, expected_errors=scope.expected_errors | errors)
        start, names = self._at, [self._name()]
        if self._accept("CONDITION", "FOR"):
            return replace(scope, conditions=scope.conditions | {names[0]: self._condition(scope)})
        if self._accept("CURSOR"):
            parameters = {part.names[0] for part in split(self._until(scope, "FOR"), 1, -1)}
            self._expect("FOR")
            types = scope.types | dict.fromkeys(parameters, "")
            inner = replace(scope, variables=scope.variables | parameters, types=types)
            node.own.append(replace(self._until(inner, ";"), is_expression=False))
            return replace(scope, cursors=scope.cursors | {names[0]: node.own[0]})
        while self._accept(","):
            names.append(self._name())
        node.variables = self._tokens[start : self._at : 2]
        rows = scope.rows | set(names) if self.peek() == "ROW" else scope.rows - set(names)
        types = scope.types | dict.fromkeys(names, self._until(scope, "DEFAULT", ";").text)
        scope = replace(scope, variables=scope.variables | set(names), rows=rows, types=types)
        if self._accept("DEFAULT"):
            node.own.append(self._until(scope, ";"))
        return scope

    def _condition(self, scope: Scope) -> str:
        """Read a handler's condition, and return its error number, SQLSTATE or name."""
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
        """Read an expression up to one of `ends`, passing over those of a CASE inside it."""
        start, cases = self._at, 0
        for word, depth in with_depth(iter(self.peek, "")):
            if word == ";":
                break
            if self._at == start or self._words[self._at - 1] not in ".@":
                if word in ends and not (depth or cases):
                    break
                cases = max(0, cases + {"CASE": 1, "END": -1}.get(word, 0))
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
