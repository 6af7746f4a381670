"""Tell the type of an expression, where its columns, variables and literals leave no doubt."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property

from lifekit.lint.column_uses import Schema, uses_in
from lifekit.lint.live_types import Column, LiveTypes
from lifekit.lint.mock_tables import select_list
from lifekit.lint.program import Program
from lifekit.sql.blocks import Fragment, split
from lifekit.sql.data_types import DataType, Family
from lifekit.sql.definition import Key, Kind
from lifekit.sql.nesting import closing, outermost, with_depth

_NUMBER = re.compile(r"[-+]?(\d{1,65}\.?\d{0,30}|\.\d{1,30})")
_OF_THE_FIRST_ARGUMENT = {"MIN", "MAX", "ABS", "IFNULL", "COALESCE", "NULLIF", "UPPER", "LOWER"}
_COUNTING = {"COUNT", "LAST_INSERT_ID", "ROW_COUNT"}
_DEEPEST = 20


class ExpressionTypes:
    """The types within one statement of a program."""

    def __init__(
        self,
        statement: Fragment,
        program: Program,
        programs: Mapping[Key, Program],
        schema: Schema,
        live: LiveTypes,
    ) -> None:
        self._statement, self._program, self._programs = statement, program, programs
        self._schema, self._live = schema, live

    @cached_property
    def _columns(self) -> dict[int, tuple[str, str]]:
        """Each table and column that the statement names, by the position of its last token."""
        statement, definition = self._statement, self._program.definition
        table = definition.trigger.table.lower() if definition.kind is Kind.TRIGGER else None
        return {
            statement.position(use.at + 2 * use.how.endswith(".")): (use.table, use.column)
            for use in uses_in(statement, self._schema, table)
            if use.column and not use.is_hidden and use.how in ("", "NEW.", "OLD.")
        }

    def column(self, expression: Fragment) -> Column | None:
        """The column of a table, if the expression is nothing else."""
        is_name = len(expression.words) % 2 and set(expression.words[1::2]) <= {"."}
        key = self._columns.get(expression.position(-1)) if is_name else None
        return self._live.columns.get(key) if key else None

    def variable(self, expression: Fragment) -> DataType | None:
        is_name = len(expression.names) == 1 and expression.words[0][0] not in "'\""
        declared = expression.scope.types.get(expression.names[0]) if is_name else None
        return self._live.type_in(self._program.definition, declared) if declared else None

    def of(self, expression: Fragment, depth: int = 0) -> DataType | None:
        words = expression.words
        if not words or depth > _DEEPEST:
            return None
        if column := self.column(expression):
            return self._live.type_in(self._program.definition, column.declared)
        if found := self.variable(expression) or self.literal(expression):
            return found
        if words[0] == "(" and closing(words, 0) == len(words) - 1:
            inside = expression.part(1, -1)
            items = selected(inside) if words[1] == "SELECT" else [inside]
            return self.of(items[0], depth + 1) if len(items) == 1 else None
        if words[1:2] == ["("] and closing(words, 1) == len(words) - 1:
            return self._of_call(expression, depth + 1)
        return self._of_arithmetic(expression, depth + 1)

    def literal(self, expression: Fragment) -> DataType | None:
        if (text := self._program.string(expression)) is not None:
            value, length = (
                Decimal(text) if _NUMBER.fullmatch(text) else None,
                len(text.rstrip(" ")),
            )
            return DataType(Family.TEXT, expression.text[:40], length, value=value, text=text)
        if not _NUMBER.fullmatch(number := "".join(expression.words)):
            return None
        scale = len(number.partition(".")[2].rstrip("0"))
        return DataType(
            Family.DECIMAL, number, scale=scale, value=Decimal(number), text=f"{Decimal(number):f}"
        )

    def _of_call(self, call: Fragment, depth: int) -> DataType | None:
        name, arguments = call.words[0], split(call, 2, len(call.words) - 1)
        first = self.of(arguments[0], depth) if arguments else None
        if name in _OF_THE_FIRST_ARGUMENT:
            return first
        if name == "SUM":
            return _of_any_size([first])
        if name in _COUNTING:
            return DataType(Family.DECIMAL, "a number")
        if function := self._programs.get((Kind.FUNCTION, call.names[0])):
            return self._live.type_in(function.definition, function.definition.routine.returns)
        return None

    def _of_arithmetic(self, expression: Fragment, depth: int) -> DataType | None:
        levels = enumerate(with_depth(expression.words))
        signs = [at for at, (word, level) in levels if at and not level and word in "+-*"]
        spans = zip([-1, *signs], [*signs, None], strict=True) if signs else ()
        return _of_any_size([self.of(expression.part(a + 1, b), depth) for a, b in spans])


def selected(query: Fragment) -> list[Fragment]:
    """What a SELECT gives, without aliases. Nothing if a * or a UNION hides that."""
    if outermost(query.words, ["UNION"]) < len(query.words):
        return []
    items = select_list(query) or []
    return [each.part(0, -2) if each.words[-2:-1] == ["AS"] else each for each in items]


def _of_any_size(operands: list[DataType | None]) -> DataType | None:
    """The type of a sum or product. Only its digits after the point are known."""
    numbers = [each for each in operands if each and each.is_number]
    if not numbers or len(numbers) < len(operands):
        return None
    finest = max(numbers, key=lambda each: (each.family is Family.FLOAT, each.scale))
    family = Family.FLOAT if finest.family is Family.FLOAT else Family.DECIMAL
    return DataType(family, f"computed from {finest.shown}", scale=finest.scale)
