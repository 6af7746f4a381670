"""Recognise the spellings of Conway's Life, and refuse other rules."""

import re

from lifekit.patterns.pattern import refusal
from lifekit.text import excerpt

_LIFE = re.compile(
    r"b3[/_]?s(23|32)|s(23|32)[/_]?b3|(23|32)/3(/2)?|(conway'?s?)?(gameof)?life|conway"
)
_HISTORY = re.compile(r"(life|b3/?s23)history")
# LifeHistory colours its cells. Odd states are alive; state 6 kills its neighbours.
_HISTORY_STATES = 6


def count_states(rule: str, line: int) -> int:
    """Return the rule's number of cell states. Refuse any rule but Life on an unbounded plane."""
    name, _, grid = re.sub(r"\s", "", rule).lower().partition(":")
    if grid and not re.fullmatch(r"[pt]0(,0)?", grid):
        raise refusal(
            line,
            f"{excerpt(rule)} asks for a bounded grid, and the plane here has no edges",
            "To run it unbounded anyway, remove the part from the colon on",
        )
    if _HISTORY.fullmatch(name):
        return _HISTORY_STATES
    if name and not _LIFE.fullmatch(name):
        raise refusal(
            line,
            f"the rule {excerpt(rule)} is not Conway's Life",
            "To run these cells under Life anyway, change it to B3/S23",
        )
    return 2


def is_alive(state: int, states: int, line: int, spelled: str) -> bool:
    if state >= states:
        raise refusal(
            line,
            f"the cell state {excerpt(spelled)} does not exist in plain Life",
            "Convert the pattern to B3/S23 in Golly first",
        )
    return state % 2 == 1


def has_rule_form(word: str) -> bool:
    """Return whether a word looks like a rule, such as B36/S23, 23/36 or b36s23."""
    has_slash = "/" in word and any(map(str.isdigit, word))
    return has_slash or bool(re.fullmatch(r"(?i)b\d*+_?s\d++|s\d*+_?b\d++", word))


def named_in(comment: str) -> str | None:
    """Return the rule that a #R line gives, or None."""
    if rule := re.match(r"(?i)#R(?:ule\b[:=\s]*+|(?![a-z])\s*+)(.*)", comment):
        return rule[1]
    is_glued = comment[:2].upper() == "#R" and len(comment.split(maxsplit=1)) == 1
    is_rule = has_rule_form(comment[2:]) or "life" in comment.lower()
    return comment[2:] if is_glued and is_rule else None


def check_comment(comment: str, line: int) -> None:
    """Refuse a comment that names another rule, which is where Life 1.05 and 1.06 put it."""
    if rule := named_in(comment):
        count_states(rule, line)
