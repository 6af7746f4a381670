"""A routine's signature, and the arguments that its callers pass."""

from typing import NamedTuple

from lifekit.sql.anatomy import Cursor
from lifekit.sql.blocks import Fragment, split
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import scan
from lifekit.sql.nesting import closing
from lifekit.sql.references import Call, calls


class Parameter(NamedTuple):
    mode: str
    name: str
    type: str  # its first word, so with no length
    declared: str  # the whole type


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    returns: str

    def fits(self, other: "Signature") -> bool:
        """Whether callers of this signature still work with the other.

        A parameter may be renamed, but not to another parameter's name, which suggests a swap.
        """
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
        mode = mode or cursor.accept("IN OUT", "IN", "OUT") or "IN"  # Oracle mode: after the name
        first_word = _SPELLINGS.get(cursor.peek(), cursor.peek())
        parameters.append(Parameter(mode, name, first_word, cursor.skip_to([",", "DEFAULT"])))
        cursor.skip_to([","])
        cursor.take()
    returns = Cursor(routine.routine.returns).peek()
    return Signature(tuple(parameters), _SPELLINGS.get(returns, returns))


def keeps_signature(old: Definition, new: Definition) -> bool:
    ours, theirs = old.routine, new.routine
    is_same = (ours.parameters, ours.returns) == (theirs.parameters, theirs.returns)
    return is_same or signature_of(old).fits(signature_of(new))


def key_of(call: Call) -> Key:
    return Kind.PROCEDURE if call.is_procedure else Kind.FUNCTION, call.name.lower()


def arguments_of(call: Call, fragment: Fragment) -> list[Fragment]:
    """The arguments of a call that was found in the fragment's tokens."""
    opening = call.at + 1
    if fragment.words[opening : opening + 1] != ["("]:
        return []
    return split(fragment, opening + 1, closing(fragment.words, opening))


def argument_counts(caller: Definition, routine: Key) -> list[int]:
    """How many arguments the caller passes, for each of its calls of the routine."""
    text = Fragment(scan(caller.rest, caller.context.sql_mode))
    return [len(arguments_of(each, text)) for each in calls(text.tokens) if key_of(each) == routine]
