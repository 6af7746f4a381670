"""Recognise errors that a statement gets when prepared alone, but may not get in its program."""

import re
from functools import cached_property

from lifekit.lint.program import Program
from lifekit.lint.verdicts import FAULTS, Verdict
from lifekit.sql.blocks import Fragment

_BY_THE_MODE = (1055, 1140, 1264, 1364, 1406, 3065)
_LOOKS_FOR_A_NAME = re.compile(r"(?i)information_schema|\w*exist\w*|show|has_\w+")


def name_in_error(message: str) -> str:
    """The first name that a message quotes, in lower case."""
    named = re.search(r"(?<!\w)'([^']*+)'|(?:PROCEDURE|FUNCTION) ([^ ;]++)", message)
    return (named[1] or named[2] or "").lower() if named else ""


class FalseAlarms:
    def __init__(self, program: Program) -> None:
        self._program = program

    def reason_to_doubt(self, verdict: Verdict) -> str | None:
        """Why the error may not occur when the program runs, or None if it will."""
        fragment, number = verdict.fragment, verdict.outcome
        rule = FAULTS.get(number, "") if isinstance(number, int) else ""
        name = name_in_error(verdict.message).rpartition(".")[2]
        if rule.startswith("unknown") and name in self._tested_names:
            return "the program looks whether it exists"
        if number in _BY_THE_MODE and self._sets_its_mode:
            return "the program sets its own sql_mode"
        if rule == "reopened-table" and "mariadb" in self._program.definition.rest.lower():
            return "it speaks of MariaDB, which can"
        if rule == "collation-clash" and not {"CAST", "CONVERT", "@"}.isdisjoint(fragment.words):
            return "a collation may come from the session"
        if number in (1055, 3065) and _groups_by_a_variable(fragment):
            return "it goes by a variable"
        if rule == "wrong-count" and not fragment.scope.rows.isdisjoint(_whole_names(fragment)):
            return "a variable may be a whole row"
        sets_columns = fragment.words[0] in ("INSERT", "REPLACE", "UPDATE")
        if number == 1054 and name_in_error(verdict.message) in fragment.scope.variables:
            return None if sets_columns else "it may be the variable"
        return None

    @cached_property
    def _tested_names(self) -> set[str]:
        """The strings in statements that seem to test whether an object exists."""
        return {
            word[1:-1].lower()
            for fragment in self._program.fragments
            if any(_LOOKS_FOR_A_NAME.fullmatch(name) for name in fragment.names if name != "exists")
            for word in fragment.words
            if word[0] in "'\""
        }

    @cached_property
    def _sets_its_mode(self) -> bool:
        statements = self._program.statements
        return any(each.words[0] == "SET" and "SQL_MODE" in each.words for each in statements)


def _groups_by_a_variable(fragment: Fragment) -> bool:
    """Whether a variable follows BY. The server cannot tell that two placeholders are equal."""
    names = fragment.names[fragment.words.index("BY") :] if "BY" in fragment.words else []
    return not {"new", "old", "?", *fragment.scope.variables}.isdisjoint(names)


def _whole_names(fragment: Fragment) -> list[str]:
    names = [*fragment.names, ""]
    return [name for at, name in enumerate(names[:-1]) if names[at + 1] != "."]
