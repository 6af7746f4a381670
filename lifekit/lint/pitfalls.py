"""Warn of code that runs, but may not do what its author meant."""

from collections.abc import Iterator

from lifekit.lint.column_uses import Schema, uses_in
from lifekit.lint.program import Program, assignments, dynamic_source
from lifekit.lint.verdicts import WARNING, Verdict
from lifekit.sql.blocks import Fragment

_TEXT = {"CHAR", "VARCHAR", "NVARCHAR", "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT"}
_PASSING_ON = {"CONCAT", "CONCAT_WS", "IF", "IFNULL", "COALESCE", "TRIM", "LOWER", "UPPER"}


def verdicts(program: Program, schema: Schema) -> Iterator[Verdict]:
    for fragment in program.fragments:
        if not fragment.scope.variables.isdisjoint(fragment.names):
            yield from _hidden_columns(fragment, schema)
    yield from _unquoted_parameters(program)


def _hidden_columns(fragment: Fragment, schema: Schema) -> Iterator[Verdict]:
    """Warn of a variable that hides a column, except in the clear `t.id = id` and `SET id = id`."""
    uses = [use for use in uses_in(fragment, schema) if use.column and not use.how]
    meant = {use.column for use in uses if fragment.words[use.at - 1] == "."}
    assigned = {(use.column, use.at + 2) for use in uses if use.writes}
    hidden = {
        use.column: use.table
        for use in uses
        if use.is_hidden and use.column not in meant and (use.column, use.at) not in assigned
    }
    for column, table in hidden.items():
        message = f"The variable '{column}' hides that column of {table}"
        yield Verdict(fragment, message, WARNING, "hidden-column")


def _unquoted_parameters(program: Program) -> Iterator[Verdict]:
    """Warn of a text parameter that reaches dynamic SQL unquoted, directly or through variables."""
    values: dict[str, list[Fragment]] = {}
    for fragment in program.fragments if program.dynamic else ():
        for variable, value in assignments(fragment):
            values.setdefault("".join(variable.names), []).append(value)
    texts = {each.name for each in program.parameters if each.type in _TEXT} - values.keys()
    pending = list(filter(None, map(dynamic_source, program.fragments)))
    while pending:
        value = pending.pop()
        for name in dict.fromkeys(_joined_into(value)):
            pending += values.pop(name, [])
            if name in texts and len(value.tokens) > 1:
                message = f"The parameter '{name}' is joined into dynamic SQL with no QUOTE()"
                yield Verdict(value, message, WARNING, "unquoted-parameter")


def _joined_into(value: Fragment) -> Iterator[str]:
    """The variables whose text may become part of an expression's value unchanged."""
    words, is_passed_on = [*value.words, "", ""], [True]
    for at, word in enumerate(value.words):
        first = at - (words[at - 1] == "@")
        if word == "(":
            is_function = words[at - 1].isidentifier() and words[at - 1] not in ("THEN", "ELSE")
            is_passed_on.append(
                is_passed_on[-1] and (not is_function or words[at - 1] in _PASSING_ON)
            )
        elif word == ")" and len(is_passed_on) > 1:
            is_passed_on.pop()
        elif (
            is_passed_on[-1]
            and words[first - 1] in ("", "(", ",", "|", "THEN", "ELSE")
            and words[at + 1] in ("", ")", ",", "|", "WHEN", "ELSE", "END")
        ):
            yield "".join(value.names[first : at + 1])
