"""Warn of a comparison with NULL, and of one that cannot use its column's index."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lifekit.lint.expression_types import ExpressionTypes
from lifekit.lint.verdicts import WARNING, Verdict
from lifekit.sql.blocks import Fragment, split
from lifekit.sql.data_types import Family
from lifekit.sql.nesting import outermost

_CLAUSES = {"SELECT", "FROM", "WHERE", "ON", "HAVING", "BY", "LIMIT", "INTO", "SET", "UPDATE"}
_BEFORE_AN_OPERAND = {*_CLAUSES, "AND", "OR", "XOR", "NOT", "CASE", "WHEN", "THEN", "ELSE", ","}
_BEFORE_AN_OPERAND |= {"RETURN", "DO", "DISTINCT", "&", "|"}
_AFTER_AN_OPERAND = {*_BEFORE_AN_OPERAND, "END", "AS", "GROUP", "ORDER", "UNION", "FOR", "LOCK"}
_AFTER_AN_OPERAND |= {"JOIN", "INNER", "LEFT", "RIGHT", "CROSS", "STRAIGHT_JOIN", "RETURNING"}
_ASSIGNS_ONLY = ("GET", "ALTER", "SHOW")


class Comparison(NamedTuple):
    left: Fragment
    operator: str
    right: Fragment
    clause: str


@dataclass
class _Level:
    """What is known of one depth of parentheses."""

    clause: str
    start: int  # of the current operand
    is_set_list: bool = False
    assigns: bool = False  # the next = does


def verdicts(statement: Fragment, types: ExpressionTypes) -> Iterator[Verdict]:
    seen = set()
    for left, operator, right, clause in _comparisons(statement):
        if operator in ("=", "<>", "!=") and ["NULL"] in (left.words, right.words):
            remedy = "IS NULL" if operator == "=" else "IS NOT NULL"
            message = f"A comparison with {operator} NULL is never true. Write {remedy}"
            subject = (right if left.words == ["NULL"] else left).names[-1]
            yield Verdict(left, message, WARNING, "null-comparison", subject)
        for ours, other in ((left, right), (right, left)) if clause in ("WHERE", "ON") else ():
            column, name = types.column(ours), ours.names[-1]
            if not (column and column.is_indexed) or ours.position() in seen:
                continue
            held, given = types.of(ours), types.of(other)
            if held and held.family is Family.TEXT and given and given.is_number:
                seen.add(ours.position())
                message = (
                    f"The text column '{name}' is compared with a number ({other.text[:40]}), "
                    "so its index cannot be used"
                )
                yield Verdict(ours, message, WARNING, "number-for-text", name)


def _comparisons(statement: Fragment) -> Iterator[Comparison]:
    words, levels = [*statement.words, ""], [_Level("", 0)]
    for at, word in enumerate(statement.words if words[0] not in _ASSIGNS_ONLY else ()):
        level, before = levels[-1], words[at - 1]
        if word == "(":
            levels.append(_Level(level.clause, at + 1))
        elif word == ")" and len(levels) > 1:
            levels.pop()
        elif before in (".", "@"):
            continue
        elif word in _BEFORE_AN_OPERAND:
            if word in _CLAUSES and before != "CHARACTER":
                level.clause, level.is_set_list = word, word == "SET" or before == "KEY"
            level.start = at + 1
            level.assigns = level.is_set_list and word in ("SET", "UPDATE", ",")
        elif word in ("=", "<", ">", "!", "IN", "BETWEEN") and at >= level.start:
            end = at + 1
            while words[end] in ("=", ">"):
                end += 1
            if not (level.assigns or before == ":") and at > level.start:
                operator, left = "".join(words[at:end]), statement.part(level.start, at)
                for right in _right_sides(statement, operator, end):
                    yield Comparison(left, operator, right, level.clause)
            level.start, level.assigns = end, False


def _right_sides(statement: Fragment, operator: str, start: int) -> list[Fragment]:
    right = statement.part(start, outermost(statement.words, _AFTER_AN_OPERAND, start))
    if operator == "IN" and right.words[:1] == ["("] and right.words[1:2] != ["SELECT"]:
        return split(right, 1, len(right.words) - 1)
    return [right] if right.tokens else []
