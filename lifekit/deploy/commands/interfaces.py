"""What applications see of an object: its parameters, and the names of its result columns."""

import re
from collections.abc import Iterator
from contextlib import suppress

from lifekit.lint.mock_tables import column_name, select_list
from lifekit.lint.program import Program
from lifekit.sql.blocks import STATEMENT, Fragment, split, walk
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import scan, unquote
from lifekit.sql.nesting import outermost
from lifekit.sql.references import comparable

_SYNONYMS = {
    r"\bbool(ean)?\b": "tinyint",
    r"\binteger\b": "int",
    r"\b(numeric|dec)\b": "decimal",
    r"\b(tinyint|smallint|mediumint|int|bigint) \( \d+ \)": r"\1",  # a display width
    r"(?<=[(,]) in ": " ",
}


def changes(old: Definition, new: Definition) -> Iterator[str]:
    """A sentence for each way in which the new text looks different from outside."""
    if new.kind in (Kind.PROCEDURE, Kind.FUNCTION) and _plain(old) != _plain(new):
        yield f"the signature changes from {_signature(old)} to {_signature(new)}"
    if new.kind in (Kind.PROCEDURE, Kind.VIEW):
        with suppress(ValueError):  # a body that is not SQL
            then, now = _results(old), _results(new)
            if then != now:
                what = "columns" if new.kind is Kind.VIEW else "result columns"
                before, after = (" and ".join(each) or "none" for each in (then, now))
                yield f"the {what} change from {before} to {after}"


def _signature(routine: Definition) -> str:
    returns = routine.routine.returns and f" RETURNS {routine.routine.returns}"
    return " ".join(f"{routine.routine.parameters}{returns}".split())


def _plain(routine: Definition) -> str:
    """The signature, with one spelling for each type."""
    text = " ".join(comparable(_signature(routine))).lower()
    for synonym, usual in _SYNONYMS.items():
        text = re.sub(synonym, usual, text)
    return text


def _results(definition: Definition) -> list[str]:
    """The column names of each different result that the text can give, in order."""
    if definition.kind is Kind.VIEW and definition.view.columns:
        names = (token[0] for token in scan(definition.view.columns) if token[0] not in "(,)")
        return [f"({', '.join(map(unquote, names))})"]
    statements = (node.own[0] for node in walk(Program(definition).nodes) if node.kind == STATEMENT)
    return list(dict.fromkeys(_columns(each) for each in statements if _gives_rows(each)))


def _gives_rows(statement: Fragment) -> bool:
    words = statement.words
    is_query = words[:1] in (["SELECT"], ["WITH"], ["("]) and "SELECT" in words
    return is_query and outermost(words, ["INTO", "UPDATE", "DELETE"]) >= len(words) - 1


def _columns(query: Fragment) -> str:
    if query.words[0] == "(":
        return _columns(query.part(1))
    items = select_list(query)
    if items is None:  # it has a *, which stands for itself
        start = outermost(query.words, ["SELECT"]) + 1
        items = split(query, start, outermost(query.words, ["FROM"], start))
    return (
        f"({', '.join(x.text if x.words[-1] == '*' else column_name(x) or x.text for x in items)})"
    )
