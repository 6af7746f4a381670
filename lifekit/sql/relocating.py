"""Rewrite SQL so that it names other tables: the empty copies on which a release is tried."""

import re
from collections.abc import Callable
from typing import NamedTuple

from lifekit.sql.definition import Kind
from lifekit.sql.lexer import Token, quote, scan, spliced, unquote
from lifekit.sql.references import table_positions, unqualified
from lifekit.sql.statement import UNKNOWN, Statement

# With any of these, a statement reads rows, or reaches more than the tables that it names.
_REACHES_FURTHER = re.compile(
    r"\b(select|sequence|nextval|(exchange|convert)\s++partition|(import|discard)\b[^,]*tablespace"
    r"|union\s*+=?\s*+\(|(directory|connection)\s*+=?\s*+'|next\s++value|values\s*+row"
    r"|engine\s*+(=\s*+(?!(innodb|myisam|aria|memory|csv|archive|blackhole)\b)|federated|connect))"
)
_CONSTRAINT_NAMES = (
    ["CONSTRAINT"],
    ["DROP", "FOREIGN", "KEY"],
    ["DROP", "CHECK"],
    ["ALTER", "CHECK"],
)


class TableDdl(NamedTuple):
    """A CREATE, ALTER, RENAME or DROP of tables or indexes, with every table that it names."""

    text: str
    tokens: list[Token]
    places: list[int]  # the tokens that name tables; the first is its subject

    @classmethod
    def of(cls, statement: Statement, database: str) -> "TableDdl | None":
        """None unless it is sure to touch no more than those tables of this database."""
        is_table = any(each.kind is Kind.TABLE for each in statement.objects)
        if not is_table or statement.verb == "TRUNCATE" or UNKNOWN in statement.text:
            return None
        text = unqualified(statement.text, database, statement.sql_mode)
        tokens = scan(text, statement.sql_mode)
        words = [*(token[0].upper() for token in tokens), "", "", ""]
        places = _table_places(words)
        is_further = bool(_REACHES_FURTHER.search(re.sub(r"`[^`]*+`", "`x`", statement.code)))
        is_further = is_further or words.count("TABLE") + words.count("TABLES") > 1
        is_cut_short = not places or max(places) >= len(tokens)
        if is_further or is_cut_short or any(words[at + 1] == "." for at in places):
            return None
        return cls(text, tokens, places)

    @property
    def tables(self) -> list[str]:
        return [unquote(self.tokens[at][0]) for at in self.places]

    @property
    def new_constraints(self) -> set[str]:
        """The foreign keys and checks that it names and defines, in lower case."""
        words = [token[0].upper() for token in self.tokens]
        return {
            unquote(words[at - 1]).lower()
            for at, word in enumerate(words)
            if word in ("FOREIGN", "CHECK") and words[at - 2] in ("CONSTRAINT", "EXISTS")
        }

    def relocated(
        self, table: Callable[[str], str], constraint: Callable[[str], str], options: str = ""
    ) -> str:
        """The text with other names for its tables and constraints, and any ALGORITHM or LOCK."""
        tokens, words = self.tokens, [token[0].upper() for token in self.tokens]
        names = {at: table(unquote(tokens[at][0])) for at in self.places}
        for at in range(len(words)):
            before = [
                word for word in words[max(0, at - 5) : at] if word not in ("IF", "NOT", "EXISTS")
            ]
            if any(before[-len(each) :] == each for each in _CONSTRAINT_NAMES):
                name = unquote(tokens[at][0])
                names |= {at: new} if (new := constraint(name)) != name else {}
        edits = [(*tokens[at].span(), quote(name)) for at, name in names.items()]
        if options and words[0] == "ALTER":
            at = self.places[0] + 1
            at += {"WAIT": 2, "NOWAIT": 1}.get("".join(words[at : at + 1]), 0)
            is_list = words[at : at + 1] not in ([], ["PARTITION"], ["REMOVE"])
            end = tokens[at - 1].end()
            edits.append((end, end, f" {', '.join(options.split())}{',' if is_list else ''} "))
        elif options:
            edits.append((tokens[-1].end(), tokens[-1].end(), f" {options}"))
        return spliced(self.text, edits)


def _table_places(words: list[str]) -> list[int]:
    noun = next((at for at, w in enumerate(words) if w in ("TABLE", "TABLES", "INDEX")), None)
    if noun is None or (words[noun] == "INDEX" and "ON" not in words):
        return []
    first = (words.index("ON") if words[noun] == "INDEX" else noun) + 1
    first += {"NOT": 3, "EXISTS": 2}.get(words[first + 1], 0) if words[first] == "IF" else 0
    places = [first]
    for at, word in enumerate(words[first + 1 : -3], first + 1):
        is_in_a_list = words[0] in ("DROP", "RENAME") and word in (",", "TO")
        is_like = words[0] == "CREATE" and word == "LIKE" and at <= first + 2
        if is_in_a_list or is_like or word == "REFERENCES":
            places.append(at + 1)
        elif word == "RENAME" and words[at + 1] not in ("COLUMN", "INDEX", "KEY"):
            places.append(at + 1 + (words[at + 1] in ("TO", "AS", "=")))
    return places


def relocated(
    text: str, sql_mode: str | None, database: str, table: Callable[[str], str | None]
) -> str:
    """A query or a write, with the name that `table` gives for each table of this database."""
    text = unqualified(text, database, sql_mode)
    tokens = scan(text, sql_mode)
    words, places = [*(token[0].upper() for token in tokens), "", ""], table_positions(tokens)
    qualifiers = {unquote(words[at]) for at in range(len(tokens)) if words[at + 1] == "."}
    edits = []
    for at, token in enumerate(tokens):
        if (
            words[at - 1] in (".", "@")
            or token[0][0] == "'"
            or not (new := table(unquote(token[0])))
        ):
            continue
        is_table = (at in places and words[at + 1] != ".") or words[at - 1] == "DELETE"
        is_table |= (words[0], words[at - 1]) == ("CREATE", "LIKE") and words[at + 1] != "."
        is_qualifier = words[at + 1] == "." and at not in places and words[at + 3] != "."
        # An alias or a common table expression may have a table's name.
        is_alias = (at - 1 in places or words[at - 1] in ("AS", ")")) and unquote(
            words[at]
        ) in qualifiers
        if is_table or is_qualifier or is_alias or words[at + 1 : at + 3] == ["AS", "("]:
            edits.append((*token.span(), quote(new)))
    return spliced(text, edits)
