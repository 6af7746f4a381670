"""The places in a stored program that coverage, a stack, a trace and a profile point at."""

import os
from typing import NamedTuple

from lifekit.lint.program import Program
from lifekit.sql.blocks import HANDLER, Fragment, Node
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import Token, with_strings_as

PROBED_KINDS = (Kind.PROCEDURE, Kind.FUNCTION, Kind.TRIGGER)
_WIDTH = 100


class Site(NamedTuple):
    """A statement, or one condition of a compound statement."""

    file: str
    line: int
    position: int  # in its program's text; one line may hold several statements
    text: str

    @property
    def place(self) -> str:
        return f"{os.path.relpath(self.file)}:{self.line}" if self.file else "(no file)"

    def __str__(self) -> str:
        return f"{self.place}: {self.text}"


def one_line(text: str) -> str:
    """A statement's start, on one line and without comments."""
    shown = " ".join(with_strings_as("", text[: _WIDTH * 20], marks="").split())
    return shown if len(shown) <= _WIDTH else f"{shown[: _WIDTH - 3]}..."


def site_of(program: Program, node: Node) -> Site:
    """The site of a plain statement, or of the head of a compound one."""
    if not node.arms:
        return _between(program, node.first, node.last)
    if node.kind == HANDLER:
        return _between(program, node.first, program.token_before(node.arms[0][0].first))
    if node.head_end:
        return _between(program, node.first, node.head_end)
    has_head = node.own and node.kind != "REPEAT"
    return _between(program, node.first, node.own[0].tokens[-1] if has_head else node.first)


def condition_site(program: Program, condition: Fragment) -> Site:
    """The site of a condition, with the word before it, such as ELSEIF or UNTIL."""
    keyword = program.token_before(condition.tokens[0])
    return _between(program, keyword, condition.tokens[-1])


def head_site(program: Program) -> Site:
    """The site of a program's CREATE."""
    place = program.definition.place
    file, line = (str(place.path), place.line) if place else ("", 1)
    return Site(file, line, 0, str(program.definition))


def conditions_of(node: Node) -> list[Fragment]:
    """The true-or-false expressions of a compound statement. A simple CASE has none."""
    is_simple_case = node.kind == "CASE" and len(node.own) > len(node.arms) - node.has_else
    return node.own if node.kind in ("IF", "CASE", "WHILE", "REPEAT") and not is_simple_case else []


def reads_diagnostics(fragment: Fragment) -> bool:
    """Whether it reads the errors and warnings of the statement before it."""
    words = fragment.words
    if (words[:1] == ["GET"] and words[1] != "STACKED") or not {
        "WARNING_COUNT",
        "ERROR_COUNT",
    }.isdisjoint(words):
        return True
    return words[:1] == ["SHOW"] and words[-1] in ("WARNINGS", "ERRORS")


def _between(program: Program, first: Token, last: Token) -> Site:
    start = first.start()
    text = one_line(first.string[start : last.end()])
    return Site(head_site(program).file, program.line(start), start, text)
