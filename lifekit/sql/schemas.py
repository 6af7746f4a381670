"""Find the databases that a text names, and replace them with others."""

import re
from collections.abc import Iterator, Mapping, Sequence

from lifekit.sql.lexer import Edit, Token, quote, scan, spliced, unquote, unwrap
from lifekit.sql.references import table_positions, unqualified

OWN = "DATABASE()"  # in a map: whichever database the project is deployed to
OF_THE_SERVER = frozenset({"information_schema", "mysql", "performance_schema", "sys"})
_BEFORE_AN_OBJECT = {"call", "references", "procedure", "function", "view", "trigger", "event"}
_BEFORE_AN_OBJECT |= {"like", "describe", "handler", "sequence", "of", "oj", "using", "for", "to"}
_QUERIES = {"select", "update", "delete", "insert", "replace"}
_LISTING = {"grant", "revoke", "create", "drop", "rename"}
_SHOWN = {"tables", "status", "triggers", "events"}
_NO_NAMES = {"if", "not", "exists", "default", "character", "charset", "collate", "read", "comment"}
_OF_A_SEQUENCE = {"nextval", "lastval", "setval"}
_DYNAMIC = re.compile(r"(?i)\b(?:PREPARE\s++\S++\s++FROM|EXECUTE\s++IMMEDIATE)\b")
_DATABASE = ("database", "schema")
_VERSIONED = re.compile(r"(?s)(/\*M?!\d*+)(.*)(\*/)")


def has_dynamic_sql(text: str) -> bool:
    return bool(_DYNAMIC.search(text))


def mapped(
    text: str, schemas: Mapping[str, str], sql_mode: str | None = None, *, is_dynamic: bool = False
) -> str:
    """The text with its databases renamed by `schemas`. Comments, aliases and data do not change.

    Strings are searched too if the text has dynamic SQL, or if `is_dynamic` says that its file has.
    """
    lower = text.lower().replace("``", "`") if schemas else ""
    if not (due := {old.lower(): new for old, new in schemas.items() if old.lower() in lower}):
        return text
    for old in (old for old, new in due.items() if new == OWN):
        text = unqualified(text, old, sql_mode)  # which keeps a CTE from hiding a table
    tokens, has_sql = scan(text, sql_mode), is_dynamic or has_dynamic_sql(text)
    edits, is_data = list(_edits(tokens, due, must_be_sure=False)), False
    for at, token in enumerate(tokens):
        word = token[0].lower()
        is_write = (
            word in ("insert", "update", "replace", "signal") and _spelled(tokens, at + 1) != "("
        )
        is_data = word != ";" and (is_data or is_write) and word not in ("begin", "row")
        if comment := _VERSIONED.fullmatch(token[0]):
            inside = mapped(comment[2], schemas, sql_mode, is_dynamic=has_sql)
            edits.append((*token.span(), f"{comment[1]}{inside}{comment[3]}"))
        elif has_sql and word[0] in "'\"" and not is_data:
            shift, within = token.start() + 1, scan(token[0][1:-1], sql_mode)
            found = _edits(within, due, must_be_sure=True)
            edits += [(start + shift, end + shift, new) for start, end, new in found]
    return spliced(text, edits)


def databases_named(text: str, sql_mode: str | None = None) -> set[str]:
    """The databases that a text surely names, except system ones such as mysql."""
    if not re.search(r"(?i)[^\d\s(,=+-]\d*+\s*+\.|database|schema|\bshow\b", text):
        return set()
    tokens = scan(unwrap(text, sql_mode), sql_mode)
    names = {unquote(tokens[at][0]) for at, is_sure in _qualifiers(tokens) if is_sure}
    return {name for name in names if name.lower() not in OF_THE_SERVER}


def _edits(
    tokens: Sequence[Token], due: Mapping[str, str], *, must_be_sure: bool
) -> Iterator[Edit]:
    for at, is_sure in _qualifiers(tokens):
        if (new := due.get(unquote(tokens[at][0]).lower())) and is_sure >= must_be_sure:
            is_qualifier = _spelled(tokens, at + 1) == "."
            if new != OWN:
                yield *tokens[at].span(), quote(new)
            elif is_qualifier or tokens[at - 1][0].lower() in _DATABASE:
                yield tokens[at].start(), tokens[at + is_qualifier].end(), ""


def _qualifiers(tokens: Sequence[Token]) -> Iterator[tuple[int, bool]]:
    """The index of each token that may name a database, and whether it surely does.

    Only within a query can `a.b` be a column, and only if `a` also stands alone, as a table does.
    """
    words, tables = [*(token[0].lower() for token in tokens), "", "", ""], table_positions(tokens)
    alone = {unquote(word) for at, word in enumerate(words[:-3]) if words[at + 1] != "."}
    start, is_in_query = 0, False
    for at, word in enumerate(words[:-3]):
        before = words[at - 1]
        if word == ";":
            start, is_in_query = at + 1, False
        elif word in ("row", "begin", "do"):  # a body begins
            start = at + 1
        elif word in (*_LISTING, "show") and before != ".":
            start, is_in_query = at, False
        elif word in _QUERIES and before not in ("on", "before", "after", "or"):
            is_in_query |= words[start] not in ("grant", "revoke")
        # No string can stand in these places, so double quotes there are ANSI_QUOTES.
        if word[0] == "'" or word.isdecimal() or before in (".", "@"):
            continue
        if words[at + 1] == ".":
            is_sure = at in tables or words[at + 3] in (".", "(")
            is_sure |= before in _BEFORE_AN_OBJECT and not (before == "like" and is_in_query)
            is_sure |= before == "(" and words[at - 2] in _OF_A_SEQUENCE
            is_sure |= before == "delete" and words[at + 2] != "*"
            is_listed = before == "on" or (before == "," and words[start] != "create")
            is_sure |= is_listed and not is_in_query and words[start] in _LISTING
            if is_sure or not (is_in_query and unquote(word) in alone):
                yield at, is_sure and word not in ("new", "old")
        elif _is_a_bare_name(words, at, start):
            yield at, True


def _is_a_bare_name(words: list[str], at: int, start: int) -> bool:
    """Whether a word names a database with no dot, as in DROP DATABASE a or SHOW TABLES FROM a."""
    head = at - 1
    while words[head] in ("if", "not", "exists") and head > 0:
        head -= 1
    if words[head] in _DATABASE and words[head - 1] in ("create", "alter", "drop", "replace"):
        return words[at] not in _NO_NAMES
    is_shown = words[start] == "show" and words[at - 1] in ("from", "in")
    return is_shown and (words[at - 2] in _SHOWN or words[at - 3] in ("from", "in"))


def _spelled(tokens: Sequence[Token], at: int) -> str:
    return tokens[at][0] if at < len(tokens) else ""
