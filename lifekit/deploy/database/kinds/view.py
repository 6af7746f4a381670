"""Views, whose query the server rewrites."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from lifekit.deploy.database.kinds.base import (
    CREATION_CONTEXT,
    Difference,
    ObjectKind,
    Pair,
    attribute,
    text_diff,
)
from lifekit.deploy.database.objects import LiveObject
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import scan
from lifekit.sql.nesting import with_depth
from lifekit.sql.references import hidden_tables, unqualified
from lifekit.sql.server import Server

_STARTS_A_LINE = {"select", "from", "where", "group", "having", "order", "union", "limit"}


class View(ObjectKind):
    kind = Kind.VIEW
    folder = "views"
    privileges = ("CREATE VIEW", "SHOW VIEW", "DROP")
    source = "VIEWS WHERE TABLE_SCHEMA = DATABASE()"
    columns: ClassVar = CREATION_CONTEXT | {
        "name": "TABLE_NAME",
        "rendering": "VIEW_DEFINITION",
        "security": "SECURITY_TYPE",
        "extra": "IS_UPDATABLE",
    }
    show_column = 1
    has_cased_name = True

    def unambiguous(self, shown: Definition, live: LiveObject, server: Server) -> Definition:
        """The definition with its full query, if SHOW CREATE made a table look like a CTE."""
        if not hidden_tables(live.rendering or "", server.database):
            return shown
        return replace(shown, rest=shown.rest.replace(shown.view.query, live.rendering or "", 1))

    def tidy(self, shown: Definition, server: Server) -> Definition:
        return replace(shown, rest=in_lines(unqualified(shown.rest, server.database)))

    def body(self, definition: Definition) -> str:
        return definition.view.query

    def rewritten(self, definition: Definition) -> str:
        return definition.view.query

    def differences(self, pair: Pair) -> Iterator[Difference]:
        expected, found = pair.expected, pair.found
        if not pair.is_same(expected.view.query, found.view.query):
            then = unqualified(pair.rendering or expected.view.query, pair.rendered_in)
            now = unqualified(pair.live.rendering or "", pair.server.database)
            if not pair.is_same(then, now):
                yield Difference("its text differs", text_diff(in_lines(then), in_lines(now)))
        # MariaDB moves a list of column names into the query.
        if not (pair.server.is_mariadb or pair.is_same(expected.view.columns, found.view.columns)):
            names = (each.view.columns or "none" for each in (expected, found))
            yield from attribute("list of columns", *names)
        yield from attribute("CHECK OPTION", expected.view.check_option, found.view.check_option)
        yield from attribute("SQL SECURITY", expected.security, found.security)
        algorithms = [each.header.algorithm or "UNDEFINED" for each in (expected, found)]
        # The server stores UNDEFINED in place of MERGE for a query that cannot be merged.
        if algorithms != ["MERGE", "UNDEFINED"] or pair.live.extra == "YES":
            yield from attribute("ALGORITHM", *algorithms)

    def trial(self, definition: Definition, name: str) -> str:
        return definition.with_definer(None).statement(name)

    def in_one_statement(self, wanted: Definition, old: Pair | None, server: Server) -> str:
        return wanted.statement()


def in_lines(query: str) -> str:
    """The server's one long line, broken at its clauses and after each outermost column."""
    tokens, pieces, position, previous = scan(query), [], 0, ""
    for token, (word, depth) in zip(tokens, with_depth(each[0] for each in tokens), strict=True):
        gap = query[position : token.start()]
        if previous and "\n" not in gap:
            is_join = word in ("left", "right", "join") and previous[-1] in "`)"
            if depth == 0 and word in _STARTS_A_LINE and gap == " ":
                gap = "\n"
            elif (depth == 0 and previous == ",") or (is_join and gap == " "):
                gap = "\n    "
        pieces += [gap, word]
        position, previous = token.end(), word
    return "".join(pieces)
