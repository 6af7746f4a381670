"""Cut the list that follows SET into its assignments."""

from typing import NamedTuple

from lifekit.sql.blocks import Fragment, split
from lifekit.sql.nesting import outermost

_SERVER_WIDE = ("GLOBAL", "PERSIST", "PERSIST_ONLY")


class Assignment(NamedTuple):
    """`target = value`. An item with no `=`, such as NAMES utf8mb4, has a value with no tokens."""

    target: Fragment
    value: Fragment

    @property
    def sets_character_set(self) -> bool:
        return not self.value.tokens and self.target.words[0] in ("NAMES", "CHARACTER", "CHARSET")


def set_list(statement: Fragment, start: int = 1) -> list[Assignment]:
    """The assignments from the token at `start` on, which is the one after SET."""
    found = []
    for item in split(statement, start):
        equals = outermost(item.words, ["="])
        target = item.part(0, equals - (item.words[equals - 1] == ":"))
        if target.tokens:
            found.append(Assignment(target, item.part(equals + 1, is_expression=True)))
    return found


def is_server_wide(variable: Fragment) -> bool:
    """Whether it is written as `GLOBAL name` or `@@global.name`, or likewise with PERSIST."""
    words = variable.words[2:] if variable.words[:2] == ["@", "@"] else variable.words
    return len(words) > 1 and words[0] in _SERVER_WIDE
