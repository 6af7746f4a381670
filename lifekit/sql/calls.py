"""The routines that a text calls, and the signature that a caller relies on."""

from collections.abc import Iterator
from typing import NamedTuple

from lifekit.sql.anatomy import Cursor
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import scan, unquote
from lifekit.sql.references import table_positions


class Call(NamedTuple):
    key: Key
    database: str | None
    arguments: int
    position: int  # in the definition's `rest`


class Parameter(NamedTuple):
    mode: str
    name: str
    type: str  # its first word, so with no length


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    returns: str

    def fits(self, other: "Signature") -> bool:
        """A parameter may get another name, but not that of its neighbour."""
        places = {each.name: at for at, each in enumerate(self.parameters)}
        is_in_order = all(
            places.get(each.name, at) == at for at, each in enumerate(other.parameters)
        )
        ours, theirs = ([(p.mode, p.type) for p in each.parameters] for each in (self, other))
        return is_in_order and (ours, self.returns) == (theirs, other.returns)


_SPELLINGS = {"INTEGER": "INT", "BOOL": "TINYINT", "BOOLEAN": "TINYINT", "NUMERIC": "DECIMAL"}


def signature_of(routine: Definition) -> Signature:
    cursor, parameters = Cursor(routine.routine.parameters[1:-1], routine.context.sql_mode), []
    while cursor.peek():
        mode, name = cursor.accept("IN OUT", "INOUT", "IN", "OUT"), cursor.name()[1].lower()
        mode = mode or cursor.accept("IN OUT", "IN", "OUT") or "IN"  # Oracle's place for it
        parameters.append(Parameter(mode, name, _SPELLINGS.get(cursor.peek(), cursor.peek())))
        cursor.skip_to([","])
        cursor.take()
    returns = Cursor(routine.routine.returns).peek()
    return Signature(tuple(parameters), _SPELLINGS.get(returns, returns))


def keeps_signature(old: Definition, new: Definition) -> bool:
    ours, theirs = old.routine, new.routine
    is_same = (ours.parameters, ours.returns) == (theirs.parameters, theirs.returns)
    return is_same or signature_of(old).fits(signature_of(new))


def calls_in(definition: Definition) -> Iterator[Call]:
    """Any name before a parenthesis counts as a function, so built-in ones do too."""
    tokens = scan(definition.rest, definition.context.sql_mode)
    words, tables = [*(token[0].lower() for token in tokens), "", "", ""], table_positions(tokens)
    for at in (at for at in range(len(tokens)) if words[at + 1] != "."):
        first = at - 2 if words[at - 1] == "." else at
        is_procedure = words[first - 1] == "call"
        if is_procedure or (words[at + 1] == "(" and first not in tables and words[at][0] != "'"):
            key = (Kind.PROCEDURE if is_procedure else Kind.FUNCTION, unquote(words[at]))
            database = unquote(tokens[first][0]) if first < at else None
            yield Call(key, database, _count_arguments(words, at + 1), tokens[at].start())


def _count_arguments(words: list[str], start: int) -> int:
    if words[start] != "(" or words[start + 1] == ")":
        return 0
    depth, count = 0, 1
    for at in range(start, len(words)):
        if not (depth := depth + {"(": 1, ")": -1}.get(words[at], 0)):
            break
        count += depth == 1 and words[at] == ","
    return count
