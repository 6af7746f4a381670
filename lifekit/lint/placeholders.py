"""Make one statement of a program stand alone, with placeholders for its variables."""

from collections.abc import Callable
from dataclasses import dataclass

from lifekit.sql.blocks import Fragment
from lifekit.sql.lexer import quote, unquote
from lifekit.sql.references import table_positions

TARGET = "@lk_target"
_CLAUSES = {"SELECT", "FROM", "WHERE", "ON", "HAVING", "GROUP", "ORDER", "LIMIT", "INTO", "SET"}
_CLAUSES |= {"VALUES", "VALUE", "UPDATE", "UNION", "WITH", "CALL", "WINDOW", "INSERT", "REPLACE"}
# An operand follows these. After any other word, a name is an alias or a keyword such as DAY.
BEFORE_AN_OPERAND = {
    *("SELECT", "DISTINCT", "ALL", "WHERE", "ON", "HAVING", "BY", "LIMIT", "OFFSET", "INTO", "DO"),
    *("AND", "OR", "XOR", "NOT", "LIKE", "RLIKE", "REGEXP", "BETWEEN", "DIV", "MOD", "ESCAPE"),
    *("CASE", "WHEN", "THEN", "ELSE", "INTERVAL", "BINARY", "FROM", "FOR", "IN", "SEPARATOR"),
    *("LEADING", "TRAILING", "BOTH", "SQL_CALC_FOUND_ROWS", "SQL_NO_CACHE", "STRAIGHT_JOIN"),
    *"(,=<>+-*/%&|^~!",
}
_BEFORE_COLUMNS = {"USING", "INDEX", "KEY", "PARTITION", "MATCH", "COLUMNS"}
_AFTER_AN_ITEM = {"", ",", ")", "FROM", "UNION", "INTO", "WHERE", "LIMIT"}


@dataclass
class _Level:
    clause: str = ""
    lists_columns: bool = False
    is_arguments: bool = False  # of a CALL


def row_references(fragment: Fragment) -> list[int]:
    """The indexes of the tokens at which NEW.x and OLD.x begin."""
    words = ["", *(unquote(word) for word in fragment.words), "", ""]
    return [
        at - 1
        for at in range(1, len(words) - 3)
        if words[at] in ("NEW", "OLD") and words[at + 1] == "." and words[at - 1] not in (".", "@")
    ]


def standalone(
    fragment: Fragment,
    *,
    in_trigger: bool,
    typed: Callable[[Fragment], str | None] = lambda _: None,
) -> str:
    """The fragment as a statement that can be prepared, with a placeholder for each variable.

    `typed` may give an expression to stand for a variable instead.
    In an expression a variable wins over a column of its name. Elsewhere it does not.
    """
    tokens, words = fragment.tokens, [*fragment.words, "", "", ""]
    tables = table_positions(tokens)
    rows = set(row_references(fragment)) if in_trigger and not fragment.offset else set()
    rows |= {
        at
        for at, name in enumerate(fragment.names)
        if name in fragment.scope.rows and words[at + 1] == "." and words[at - 1] != "."
    }
    levels, pieces, at = [_Level()], [], 0
    while at < len(tokens):
        word, before, level = words[at], words[at - 1], levels[-1]
        text, length = tokens[at][0], 3 if at in rows else 1
        after = words[at + length]
        if at in rows or _is_variable(fragment, at, words, level, tables):
            is_whole = before in "(," and after in ("", ",", ")")
            is_target = level.clause == "INTO" or (level.is_arguments and is_whole)
            text = TARGET if is_target else typed(fragment.part(at, at + length)) or "?"
            if (
                level.clause == "SELECT"
                and before in ("SELECT", "DISTINCT", ",")
                and after in _AFTER_AN_ITEM
            ):
                text += f" AS {quote(unquote(tokens[at + length - 1][0]))}"  # it names its column
        elif word == "(":
            levels.append(_inner_level(at, words, level, tables))
        elif word == ")" and len(levels) > 1:
            levels.pop()
        elif (
            word in _CLAUSES
            and before not in (".", "@")
            and _opens_clause(word, before, after, level)
        ):
            level.clause, level.lists_columns = word, False
            if word == "INTO" and words[0] in ("INSERT", "REPLACE"):
                level.clause = "INSERT"
        is_apart = at and tokens[at].start() > tokens[at - 1].end()
        pieces.append(f" {text}" if is_apart else text)
        at += length
    return f"DO ({''.join(pieces)})" if fragment.is_expression else "".join(pieces)


def _opens_clause(word: str, before: str, after: str, level: _Level) -> bool:
    if word in ("VALUES", "VALUE"):
        return level.clause in ("", "INSERT", "REPLACE")
    if word in ("INSERT", "REPLACE"):
        return after != "("  # else it is the function
    return before != "CHARACTER"


def _inner_level(at: int, words: list[str], outer: _Level, tables: set[int]) -> _Level:
    before = words[at - 1]
    follows_table = at - 1 in tables or (at - 3 in tables and words[at - 2] == ".")
    lists_columns = (
        before in _BEFORE_COLUMNS
        or (follows_table and before != "JSON_TABLE")
        or (before in ("VALUES", "DEFAULT") and outer.clause != "VALUES")
        or (outer.clause == "WITH" and before != "AS")
    )
    return _Level(lists_columns=lists_columns, is_arguments=outer.clause == "CALL")


def _is_variable(
    fragment: Fragment, at: int, words: list[str], level: _Level, tables: set[int]
) -> bool:
    before, after = words[at - 1], words[at + 1]
    if unquote(words[at]).lower() not in fragment.scope.variables or words[at][0] == '"':
        return False
    if level.clause == "INTO" and before in ("INTO", ","):
        return True
    if after in (".", "(") or at in tables or level.lists_columns:
        return False
    is_assigned = level.clause in ("SET", "UPDATE") and before in (level.clause, ",")
    return not is_assigned and (not at or before in BEFORE_AN_OPERAND)
