"""The databases that a text names, and the text with others in their place."""

import re
from collections.abc import Iterator, Mapping, Sequence

from lifekit.connection import quote
from lifekit.deploy.sql.lexer import Token, has_ansi_quotes, scan, unquote, unwrap
from lifekit.deploy.sql.references import table_positions, unqualified

OWN = "DATABASE()"  # in a map: whichever database the project is deployed to
OF_THE_SERVER = frozenset({"information_schema", "mysql", "performance_schema", "sys"})
_BEFORE_AN_OBJECT = {"call", "references", "procedure", "function", "view", "trigger", "event"}
_DATABASE = ("database", "schema")
_VERSIONED = re.compile(r"(?s)(/\*M?!\d*+)(.*)(\*/)")


def mapped(text: str, schemas: Mapping[str, str], sql_mode: str | None = None) -> str:
    """Strings, comments and aliases stay, and so does each line's place."""
    lower = text.lower().replace("``", "`") if schemas else ""
    if not (due := {old.lower(): new for old, new in schemas.items() if old.lower() in lower}):
        return text
    for old in (old for old, new in due.items() if new == OWN):
        text = unqualified(text, old, sql_mode)  # which keeps a CTE from hiding a table
    tokens, edits = scan(text, sql_mode), []
    for at, _ in _qualifiers(tokens, sql_mode):
        if new := due.get(unquote(tokens[at][0]).lower()):
            last = tokens[at + (new == OWN and _spelled(tokens, at + 1) == ".")]
            edits.append((tokens[at].start(), last.end(), "" if new == OWN else quote(new)))
    for token in tokens:
        if comment := _VERSIONED.fullmatch(token[0]):
            inside = mapped(comment[2], schemas, sql_mode)
            edits.append((*token.span(), f"{comment[1]}{inside}{comment[3]}"))
    pieces, position = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])


def databases_named(text: str, sql_mode: str | None = None) -> set[str]:
    """But for the server's own."""
    if "." not in text:
        return set()
    tokens = scan(unwrap(text, sql_mode), sql_mode)
    names = {unquote(tokens[at][0]) for at, is_sure in _qualifiers(tokens, sql_mode) if is_sure}
    return {name for name in names if name.lower() not in OF_THE_SERVER}


def named_in_strings(text: str, databases: Sequence[str], sql_mode: str | None) -> list[str]:
    """As dynamic SQL would name them."""
    if not (suspects := [name for name in databases if name in text]):
        return []
    strings = " ".join(token[0] for token in scan(text, sql_mode) if token[0][0] == "'")
    return [name for name in suspects if re.search(rf"\b{re.escape(name)}`?\.", strings)]


def _qualifiers(tokens: Sequence[Token], sql_mode: str | None) -> Iterator[tuple[int, bool]]:
    """Where a database may be named, and whether its place alone proves that."""
    words, tables = [*(token[0].lower() for token in tokens), "", "", ""], table_positions(tokens)
    # A name that also stands alone may be a table's or an alias.
    alone = {unquote(word) for at, word in enumerate(words[:-3]) if words[at + 1] != "."}
    strings = "'" if has_ansi_quotes(sql_mode) else "'\""
    is_of_a_database = words[0] in ("create", "alter", "drop") and words[1] in _DATABASE
    for at, word in enumerate(words[:-3]):
        if word[0] in strings or word.isdecimal() or words[at - 1] in (".", "@"):
            continue
        if words[at + 1] == ".":
            is_sure = at in tables or words[at + 3] in (".", "(")
            is_sure |= words[at - 1] in _BEFORE_AN_OBJECT
            if is_sure or unquote(word) not in alone:
                yield at, is_sure and word not in ("new", "old")
        elif is_of_a_database and word != "if" and words[at - 1] in (words[1], "exists"):
            yield at, True


def _spelled(tokens: Sequence[Token], at: int) -> str:
    return tokens[at][0] if at < len(tokens) else ""
