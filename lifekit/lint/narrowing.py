"""Find a value that loses digits or characters in a variable, a parameter or a return type."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from lifekit.lint.column_uses import Schema
from lifekit.lint.expression_types import ExpressionTypes, selected
from lifekit.lint.live_types import LiveTypes
from lifekit.lint.program import Program, assignments
from lifekit.lint.verdicts import WARNING, Verdict
from lifekit.sql.blocks import DECLARE, Fragment, split, walk
from lifekit.sql.calls import arguments_of, key_of
from lifekit.sql.data_types import DataType, does_not_fit, what_is_lost
from lifekit.sql.definition import Key, Kind
from lifekit.sql.nesting import outermost

_TOO_LONG, _OUT_OF_RANGE = 1406, 1264
_AFTER_INTO = ("FROM", "WHERE", "FOR", "LOCK", "LIMIT")


class _Move(NamedTuple):
    """A value on its way into a variable, a parameter or a function's result."""

    place: Fragment
    source: DataType | None
    name: str
    target: DataType | None
    is_literal: bool = False
    receiver: Program | None = None  # if it is another program


class Narrowing:
    def __init__(
        self,
        program: Program,
        programs: Mapping[Key, Program],
        schema: Schema,
        live: LiveTypes,
        types_in: Callable[[Fragment], ExpressionTypes],
    ) -> None:
        self._program, self._programs, self._schema = program, programs, schema
        self._live, self._types_in = live, types_in

    def verdicts(self) -> Iterator[Verdict]:
        for move in self._moves():
            source, target = move.source, move.target
            if not (source and target):
                continue
            into = f"'{move.name}', which is {target.shown}"
            if move.is_literal and does_not_fit(source, target):
                error = _OUT_OF_RANGE if target.is_number else _TOO_LONG
                outcome = error if self._is_strict(move) else WARNING
                message = f"{source.shown} does not fit into {into}"
            elif lost := what_is_lost(source, target):
                outcome, message = WARNING, f"A value ({source.shown}) may lose {lost} in {into}"
            else:
                continue
            yield Verdict(move.place, message, outcome, "lossy-assignment", move.name.lower())

    def _is_strict(self, move: _Move) -> bool:
        modes = (each.sql_mode or "" for each in (self._program, move.receiver) if each)
        return all("STRICT" in mode for mode in modes) and "IGNORE" not in move.place.words[:4]

    def _moves(self) -> Iterator[_Move]:
        for node in walk(self._program.nodes):
            if node.kind == DECLARE and node.variables and node.own:
                variable = Fragment(node.variables[:1], node.own[0].scope)
                yield self._into_variable(node.own[0], variable, node.own[0], node.own[0])
        for statement in self._program.fragments:
            yield from self._arguments(statement)
            if not statement.is_expression:
                yield from self._of_statement(statement)

    def _of_statement(self, statement: Fragment) -> Iterator[_Move]:
        words, definition = statement.words, self._program.definition
        for variable, value in assignments(statement):
            yield self._into_variable(variable, variable, value, statement)
        if words[0] == "RETURN":
            returns = self._live.type_in(definition, definition.routine.returns)
            yield self._of_value(statement, statement.part(1), statement, definition.name, returns)
        if words[0] not in ("SELECT", "FETCH") or (into := outermost(words, ["INTO"])) == len(
            words
        ):
            return
        cursor = statement.scope.cursors.get(statement.names[into - 1])
        query = cursor if words[0] == "FETCH" else statement
        variables = split(statement, into + 1, outermost(words, _AFTER_INTO, into))
        if query and len(values := selected(query)) == len(variables):
            for variable, value in zip(variables, values, strict=True):
                yield self._into_variable(variable, variable, value, query)

    def _arguments(self, statement: Fragment) -> Iterator[_Move]:
        for call in self._schema.calls_in(statement):
            if not (callee := self._programs.get(key_of(call))):
                continue
            given = arguments_of(call, statement)
            for parameter, argument in zip(callee.parameters, given, strict=False):
                declared = self._live.type_in(callee.definition, parameter.declared)
                if parameter.mode != "OUT":
                    name = parameter.name
                    move = self._of_value(statement, argument, statement, name, declared)
                    yield move._replace(receiver=callee)
                if parameter.mode != "IN" and callee.definition.kind is Kind.PROCEDURE:
                    held = self._types_in(statement).variable(argument)
                    yield _Move(argument, declared, argument.text, held)

    def _into_variable(
        self, place: Fragment, variable: Fragment, value: Fragment, statement: Fragment
    ) -> _Move:
        held = self._types_in(statement).variable(variable)
        return self._of_value(place, value, statement, variable.names[0], held)

    def _of_value(
        self,
        place: Fragment,
        value: Fragment,
        statement: Fragment,
        name: str,
        held: DataType | None,
    ) -> _Move:
        if not (held and value.tokens):
            return _Move(place, None, name, held)
        types = self._types_in(statement)
        return _Move(place, types.of(value), name, held, bool(types.literal(value)))
