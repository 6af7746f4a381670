"""The variables whose values a trace shows at each statement of a program."""

from collections.abc import Iterator
from typing import NamedTuple

from lifekit.lint.placeholders import row_references
from lifekit.lint.program import Program
from lifekit.sql.blocks import Node, walk
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import quote, scan, unquote


class Variable(NamedTuple):
    name: str  # as it is written
    sql: str  # an expression for its value
    declared_at: int = 0  # tells it from an outer one of the same name


class Variables:
    def __init__(self, program: Program) -> None:
        self._program = program
        head = (
            scan(program.definition.routine.parameters, program.sql_mode)
            if program.parameters
            else []
        )
        written = {unquote(token[0]).lower(): unquote(token[0]) for token in reversed(head)}
        self._parameters = {
            each.name: written.get(each.name, each.name) for each in program.parameters
        }
        self._declared = [  # each name, and the stretch in which it holds
            (unquote(token[0]), each.last.end(), block.last.end())
            for block in walk(program.nodes)
            for each in (block.arms[0] if block.kind == "BEGIN" else ())
            for token in each.variables
        ]
        self._undeclared = list(dict.fromkeys(self._user_variables_and_fields()))

    def at(self, node: Node) -> Iterator[Variable]:
        scope, position = node.scope, node.first.start()
        found = {name: (written, 0) for name, written in self._parameters.items()}
        found |= {
            n.lower(): (n, start) for n, start, end in self._declared if start <= position < end
        }
        found |= {name: (name, 0) for name in sorted(scope.variables - found.keys())}  # of a FOR
        for name, (written, start) in found.items():
            is_bits = scope.types.get(name, "").upper().startswith("BIT")
            if name not in scope.rows:
                yield Variable(written, f"({quote(name)}{' + 0' * is_bits})", start)
        for row, text in self._undeclared:
            if not row or row in scope.rows:
                yield Variable(text, text)

    def _user_variables_and_fields(self) -> Iterator[tuple[str, str]]:
        """Each @x, NEW.x, OLD.x and field of a row variable in the text, after that row's name."""
        is_trigger = self._program.definition.kind is Kind.TRIGGER
        for fragment in self._program.fragments:
            words, tokens = [*fragment.words, "@", ""], fragment.tokens
            for at in row_references(fragment) if is_trigger else ():
                yield "", f"{unquote(words[at])}.{tokens[at + 2][0]}"
            for at, name in enumerate(fragment.names):
                if words[at] == "@" and "@" not in (words[at - 1], words[at + 1]):
                    yield "", f"@{tokens[at + 1][0]}"
                elif name in fragment.scope.rows and words[at + 1] == "." != words[at - 1]:
                    yield name, f"{tokens[at][0]}.{tokens[at + 2][0]}"
