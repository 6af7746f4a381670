"""Find the variables that a statement assigns, and the strings that they may then hold."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise, product

from lifekit.sql.blocks import Fragment, split
from lifekit.sql.lexer import quote, value_of
from lifekit.sql.nesting import closing, outermost
from lifekit.sql.set_list import is_server_wide, set_list
from lifekit.sql.statement import UNKNOWN

Texts = frozenset[str]  # the values that a string may have; empty for NULL
ANYTHING = Texts([UNKNOWN])
SETTING = "@@SESSION."

_MOST_TEXTS = 32
_VARIABLE = re.compile(r"""(?<![@\w'`"])@(?:[\w$.]++|`[^`]++`|"[^"]++")|@@(?:\w++\.)?(\w++)""")
_OF_NAMES = ("character_set_client", "character_set_results", "collation_connection")
_AFTER_A_COLUMN = ("FROM", "INTO", "WHERE", "LIMIT", "FOR", "AS", ",")


def variables_in(code: str) -> set[str]:
    """The user variables and settings that `Statement.code` names."""
    found = _VARIABLE.finditer(code) if "@" in code else ()
    return {SETTING + each[1] if each[1] else _user_variable(each[0][1:]) for each in found}


def name_of(variable: Fragment) -> str | None:
    """The name of a user variable or a local variable. None for any other expression."""
    words = variable.words
    if words[:1] == ["@"] != words[1:2] and all("." in pair for pair in pairwise(words[1:])):
        return _user_variable("".join(token[0] for token in variable.tokens[1:]) or "``")
    return variable.names[0] if len(words) == 1 and _is_local(variable) else None


def assignments(statement: Fragment) -> Iterator[tuple[str, Fragment | None]]:
    """Each variable or setting that a statement may assign, with the expression if it is known."""
    words = statement.words
    if words[0] == "SET":
        yield from _of_set(statement)
    elif words[0] == "GET":
        for at in (at for at, word in enumerate(words) if word == "="):
            yield from ((name, None) for name in _variable_before(statement, at))
    elif words[0] != "INSERT" and (into := outermost(words, ["INTO"])) < len(words):
        columns = split(statement, 1, outermost(words, ["INTO", "FROM"]))
        targets = split(statement, into + 1, outermost(words, _AFTER_A_COLUMN[:-1], into + 1))
        is_plain = words[0] == "SELECT" and len(columns) == len(targets) and "UNION" not in words
        for at, name in enumerate(map(name_of, targets)):
            yield from [(name, columns[at] if is_plain else None)] if name else []
    for at in (at for at in range(len(words)) if words[at : at + 2] == [":", "="]):
        value = statement.part(at + 2, outermost(words, _AFTER_A_COLUMN, at + 2))
        yield from ((name, value) for name in _variable_before(statement, at))


def texts_of(expression: Fragment, known: Mapping[str, Texts], sql_mode: str | None) -> Texts:
    """The strings that an expression may yield, with UNKNOWN for each part that cannot be told."""

    def of(part: Fragment) -> Texts:
        return texts_of(part, known, sql_mode)

    words, tokens = expression.words, [token[0] for token in expression.tokens]
    if name := name_of(expression):
        return known.get(name, ANYTHING)
    if words in ([], ["NULL"]):
        return Texts()
    if len(words) > 2 and words[-2] in ("AS", "COLLATE", "USING"):
        return of(expression.part(0, -2))
    strings = tokens[words[0][0] == "_" or words[0] == "N" :]
    if strings and all(token[0] in "'\"" for token in strings):
        return Texts(["".join(value_of(token, sql_mode) for token in strings)])
    if len(words) == 1:
        return Texts(tokens) if tokens[0].isdecimal() else ANYTHING
    if words[0] == "SELECT" and "UNION" not in words:
        return of(expression.part(1, outermost(words, _AFTER_A_COLUMN, 1)))
    if words[0] == "CASE" and words.count("CASE") == 1 and words[-1] == "END":
        starts = (at + 1 for at, word in enumerate(words) if word in ("THEN", "ELSE"))
        results = (expression.part(s, outermost(words, ("WHEN", "ELSE", "END"), s)) for s in starts)
        return Texts().union(*map(of, results))
    opening = int(words[0] != "(")
    if words[opening] != "(" or closing(words, opening) != len(words) - 1:
        return ANYTHING
    if not opening:
        return of(expression.part(1, -1))
    start = 2 + (words[2] == "DISTINCT")
    arguments = split(expression, start, outermost(words, ("ORDER", "SEPARATOR"), start))
    return _result_of(words[0], list(map(of, arguments)))


def _result_of(function: str, arguments: list[Texts]) -> Texts:
    if function in ("IF", "IFNULL", "COALESCE", "CONVERT"):
        return Texts().union(*arguments[function == "IF" :])
    if function == "CONCAT_WS":
        arguments = [each or Texts([""]) for each in arguments]
    choices = list(islice(product(*arguments), _MOST_TEXTS + 1))
    if len(choices) > _MOST_TEXTS or not arguments:
        return ANYTHING
    if function in ("CONCAT", "GROUP_CONCAT"):
        return Texts(map("".join, choices))
    if function == "CONCAT_WS":
        return Texts(separator.join(parts) for separator, *parts in choices)
    if function == "REPLACE" and len(arguments) == 3:
        return Texts(UNKNOWN if UNKNOWN in old else s.replace(old, new) for s, old, new in choices)
    return ANYTHING


def _of_set(statement: Fragment) -> Iterator[tuple[str, Fragment | None]]:
    for each in set_list(statement):
        target, value = each
        if each.sets_character_set:
            yield from ((SETTING + name, None) for name in _OF_NAMES)
        elif not value.tokens:
            continue
        elif name := name_of(target):
            yield name, value
        elif not is_server_wide(target) and target.words[0] != "NEW":
            yield SETTING + target.names[-1], None


def _variable_before(statement: Fragment, end: int) -> Iterator[str]:
    start = end - 1
    while start > 1 and statement.words[start - 1] == ".":
        start -= 2
    start -= statement.words[start - 1] == "@"
    if name := name_of(statement.part(start, end)):
        yield name


def _is_local(variable: Fragment) -> bool:
    return variable.names[0] in variable.scope.variables


def _user_variable(spelled: str) -> str:
    name = value_of(spelled).lower()
    return "@" + (name if re.fullmatch(r"[\w$.]+", name) else quote(name))
