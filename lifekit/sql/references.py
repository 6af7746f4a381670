"""Find the tokens of a statement that name tables and routines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import punctuation
from typing import NamedTuple

from lifekit.sql.lexer import (
    Edit,
    Token,
    has_ansi_quotes,
    quote,
    scan,
    spliced,
    unquote,
    with_escaped_returns,
)
from lifekit.sql.nesting import closing, outermost

_OPEN_A_LIST = {"from", "join", "straight_join", "update", "tables", "table"}
_BEFORE_A_TABLE = {"into", "insert", "replace", "truncate"}
_MODIFIERS = {
    "low_priority",
    "high_priority",
    "delayed",
    "ignore",
    "if",
    "not",
    "exists",
    "lateral",
}
_CLOSE_A_LIST = {"where", "set", "group", "having", "order", "limit", "window", "union", "select"}
_CLOSE_A_LIST |= {"into", "for", "values", "with", "except", "intersect", "returning", ";"}
NO_ALIAS = {"", ",", ")", "on", "using", "inner", "left", "right", "cross", "natural"}
NO_ALIAS |= _OPEN_A_LIST | _CLOSE_A_LIST
_TAKE_FROM = {"extract", "trim", "substring", "substr", "mid"}
_BEFORE_A_TABLE_AND_ITS_COLUMNS = {"into", "insert", "replace", "table"}
_STARTS_NO_NAME = set(punctuation) - set('_$`"')


@dataclass
class _Level:
    """What is being read at one depth of parentheses."""

    is_list: bool = False  # of tables
    is_function: bool = False  # one such as TRIM, whose FROM names no table


def table_positions(tokens: Sequence[Token]) -> set[int]:
    """The indexes of the tokens that name a table or view. For `db.t` it is that of `db`."""
    found: set[int] = set()
    levels, expecting, previous = [_Level()], False, ""
    for at, token in enumerate(tokens):
        word, level = token[0].lower(), levels[-1]
        if previous == ".":
            word = "name"  # after a dot even a reserved word is one
        if word == "(":
            expecting = expecting and previous not in ("insert", "replace", "truncate")
            levels.append(_Level(expecting, previous in _TAKE_FROM))
        elif word == ")":
            expecting = False
            if len(levels) > 1:
                levels.pop()
        elif word in _OPEN_A_LIST and not level.is_function and previous not in ("key", "for"):
            level.is_list = expecting = True
        elif word == "for" and _following(tokens, at) in ("join", "order", "group", "system_time"):
            expecting = False  # the list goes on after an index hint or a period
        elif word in ("order", "group") and previous == "for":
            pass
        elif word in _CLOSE_A_LIST or word in _BEFORE_A_TABLE:
            level.is_list, expecting = False, word in _BEFORE_A_TABLE
        elif word == ",":
            expecting = level.is_list
        elif expecting and word not in _MODIFIERS:
            found.add(at)
            expecting = False
        previous = word
    return found


def _following(tokens: Sequence[Token], at: int) -> str:
    return "".join(token[0].lower() for token in tokens[at + 1 : at + 2])


class Call(NamedTuple):
    """A place where a routine may be called. Names are as written, without their quotes."""

    is_procedure: bool
    database: str | None
    name: str
    at: int  # the index of the name's token

    @property
    def first(self) -> int:
        """The index of the first token, which is the database's if one is named."""
        return self.at if self.database is None else self.at - 2


def calls(tokens: Sequence[Token]) -> Iterator[Call]:
    """Each name after CALL, and each name before a parenthesis unless it is surely a table's.

    So built-in functions and keywords such as IN count too. Look the names up among the routines.
    """
    words = [*(token[0].lower() for token in tokens), "", "", ""]
    for at, token in enumerate(tokens):
        first = at - 2 if at > 1 and words[at - 1] == "." else at
        is_procedure = words[first - 1] == "call" and words[at + 1] != "."
        is_function = words[at + 1] == "(" and not _is_table_before_columns(words, first)
        if (is_procedure or is_function) and token[0][0] not in _STARTS_NO_NAME:
            database = unquote(tokens[first][0]) if first < at else None
            yield Call(is_procedure, database, unquote(token[0]), at)


def _is_table_before_columns(words: list[str], at: int) -> bool:
    """Stricter than `table_positions`, since a call that is overlooked would go unguarded."""
    while words[at - 1] in _MODIFIERS:
        at -= 1
    return words[at - 1] in _BEFORE_A_TABLE_AND_ITS_COLUMNS and words[at - 2] not in ("@", ".")


def names_used(text: str, sql_mode: str | None) -> tuple[set[str], set[str]]:
    """The tables that a text reads or writes, and the routines that it may call, in lower case."""
    tokens = scan(text, sql_mode)
    names = [*(unquote(token[0]).lower() for token in tokens), "", ""]
    tables = {names[at + 2 * (names[at + 1] == ".")] for at in table_positions(tokens)}
    places = range(len(tokens))
    common_tables = {names[at] for at in places if names[at + 1 : at + 3] == ["as", "("]}
    qualified = {names[at + 2] for at in places if names[at + 1] == "."}
    return tables - (common_tables - qualified), {call.name.lower() for call in calls(tokens)}


def qualifiers(text: str, database: str, sql_mode: str | None = None) -> list[tuple[int, int]]:
    """The span of each `database.` in a text. A table or alias of that name does not count."""
    if database.lower() not in text.lower().replace("``", "`"):
        return []
    tokens = scan(text, sql_mode)
    spelled, tables = [*(token[0] for token in tokens), "", "", ""], table_positions(tokens)
    return [
        (token.start(), tokens[at + 2].start())
        for at, token in enumerate(tokens[:-2])
        if unquote(token[0]).lower() == database.lower()
        and spelled[at + 1] == "."
        and spelled[at - 1] != "."
        and (at in tables or spelled[at + 3] in (".", "(") or spelled[at - 1].lower() == "call")
    ]


def unqualified(text: str, database: str, sql_mode: str | None = None) -> str:
    """The text without the database's name, so that it means the same in any database."""
    edits = [(start, end, "") for start, end in qualifiers(text, database, sql_mode)]
    if edits and (hidden := hidden_tables(text, database, sql_mode)):
        edits += _renaming_ctes(scan(text, sql_mode), hidden)
    return spliced(text, edits)


def hidden_tables(text: str, database: str, sql_mode: str | None = None) -> set[str]:
    """The tables that a common table expression would hide if they lost their database's name."""
    if "with" not in text.lower():
        return set()
    tokens = scan(text, sql_mode)
    names = [*(unquote(token[0]).lower() for token in tokens), "", ""]
    qualified = (
        at for at in table_positions(tokens) if names[at : at + 2] == [database.lower(), "."]
    )
    return {names[at + 2] for at in qualified} & {names[at] for at in _cte_scopes(tokens)}


def _cte_scopes(tokens: Sequence[Token]) -> dict[int, range]:
    """For the index of each common table expression's name, the tokens that can refer to it."""
    spelled = [*(token[0].lower() for token in tokens), "", "", ""]
    scopes = {}
    for start in (at for at, word in enumerate(spelled) if word == "with"):
        is_recursive = spelled[start + 1] == "recursive"
        name = start + 1 + is_recursive
        while True:
            end = closing(spelled, name + 1) if spelled[name + 1] == "(" else name
            if spelled[end + 1 : end + 3] != ["as", "("]:
                break
            if (end := closing(spelled, end + 2)) > len(tokens):
                break
            scopes[name] = range(name if is_recursive else end, outermost(spelled, [";"], start))
            if spelled[end + 1] != ",":
                break
            name = end + 2
    return scopes


def _renaming_ctes(tokens: Sequence[Token], hidden: set[str]) -> Iterator[Edit]:
    """Edits that rename these common table expressions. The old name stays as an alias."""
    spelled = [*(token[0].lower() for token in tokens), ""]
    names, tables = [unquote(word) for word in spelled[:-1]], table_positions(tokens)
    scopes = _cte_scopes(tokens)
    for name in hidden:
        new, own = f"{name}_cte", {at: scope for at, scope in scopes.items() if names[at] == name}
        while new in names:
            new += "_"
        yield from ((*tokens[at].span(), quote(new)) for at in own)
        for at in tables:
            if names[at] == name and spelled[at + 1] != "." and any(at in s for s in own.values()):
                alias = f" {tokens[at][0]}" if spelled[at + 1] in NO_ALIAS else ""
                yield *tokens[at].span(), quote(new) + alias


def comparable(
    text: str, sql_mode: str | None = None, *, case_counts: bool = True, hints_count: bool = True
) -> list[str]:
    """Tokens that are equal if two texts behave alike, whatever their layout and comments."""
    comments = ("/*M!",) if hints_count else ("/*M!", "/*+")  # MySQL keeps /*M! as a comment
    tokens = [token for token in scan(text, sql_mode) if not token[0].startswith(comments)]
    while tokens and tokens[-1][0] == ";":  # the server drops it
        tokens.pop()
    spelled = [*(token[0] for token in tokens), "", ""]
    tables = table_positions(tokens) if case_counts else set()
    tables |= {at + 2 for at in tables if spelled[at + 1] == "."}
    string_marks = "'" if has_ansi_quotes(sql_mode) else "'\""

    def form(at: int) -> str:
        word = spelled[at]
        if word[0] in string_marks:
            return with_escaped_returns(word, sql_mode)
        is_qualifier = spelled[at + 1] == "." and word.lower() not in ("new", "old")
        is_heading = spelled[at - 1].lower() == "as" and spelled[at + 1] not in ("(", ")")
        keeps_case = at in tables or is_heading or (case_counts and is_qualifier)
        return unquote(word) if keeps_case else unquote(word).lower()

    return [form(at) for at in range(len(tokens))]
