"""Procedures and functions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from lifekit.deploy.database.kinds.base import (
    PROGRAM_CONTEXT,
    Difference,
    ObjectKind,
    Pair,
    attribute,
    comment,
    text_diff,
)
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import each_token, has_escapes, literal, quote, value_of
from lifekit.sql.server import Server

_COLUMNS = PROGRAM_CONTEXT | {
    "name": "ROUTINE_NAME",
    "security": "SECURITY_TYPE",
    "extra": "CAST(UNIX_TIMESTAMP(CREATED) AS CHAR)",
}


class Routine(ObjectKind):
    privileges = ("CREATE ROUTINE", "ALTER ROUTINE", "EXECUTE")
    has_grants = True

    def tidy(self, shown: Definition, server: Server) -> Definition:
        """The definition without the database's name on its libraries, and with a valid COMMENT.

        SHOW CREATE escapes a COMMENT with backslashes, even under NO_BACKSLASH_ESCAPES.
        """
        mode = shown.context.sql_mode
        if "USING" in shown.rest and (listed := shown.routine.libraries):
            ours = listed.replace(f"{quote(server.database)}.", "")
            shown = replace(shown, rest=shown.rest.replace(listed, ours, 1))
        if has_escapes(mode) or "\\" not in shown.routine.comment:
            return shown
        tokens = each_token(shown.rest[: -len(shown.routine.body)], mode)
        *_, text = (token for token in tokens if token[0].startswith("'"))
        mended = literal(value_of(text[0]), mode)
        return replace(shown, rest=shown.rest[: text.start()] + mended + shown.rest[text.end() :])

    def body(self, definition: Definition) -> str:
        return definition.routine.body

    def differences(self, pair: Pair) -> Iterator[Difference]:
        if pair.expected.rest == pair.found.rest:
            return
        expected, found = pair.expected.routine, pair.found.routine
        if not _has_the_code(pair):
            diff = text_diff(pair.expected.code, pair.found.code)
            yield Difference("its parameters or body differ", diff)
        if not _returns_the_same(pair):
            yield Difference(f"it returns {found.returns}, not {expected.returns}")
        yield from attribute("SQL SECURITY", expected.security, found.security)
        yield from attribute("determinism", expected.determinism, found.determinism)
        yield from attribute("data access", expected.data_access, found.data_access)
        yield from comment(expected.comment, found.comment)

    def in_one_statement(self, wanted: Definition, old: Pair | None, server: Server) -> str | None:
        if (
            old
            and old.has_context
            and (old.expected.name, old.expected.code) == (old.found.name, old.found.code)
            and (new := wanted.routine).determinism == old.found.routine.determinism
            and new.libraries == old.found.routine.libraries
            and _returns_the_same(old)
            and (new.comment or not old.found.routine.comment)  # MySQL ignores an empty one
        ):
            return (
                f"ALTER {self.kind} {quote(wanted.name)} {new.data_access} SQL SECURITY "
                f"{new.security} COMMENT {literal(new.comment, wanted.context.sql_mode)}"
            )
        return wanted.statement(or_replace=True) if server.is_mariadb else None


def _has_the_code(pair: Pair) -> bool:
    ours, theirs = pair.expected.routine, pair.found.routine
    if ours.language == theirs.language == "SQL":
        return pair.is_same(pair.expected.code, pair.found.code)
    heads = (f"{each.parameters} {each.language} {each.libraries}" for each in (ours, theirs))
    mode = pair.found.context.sql_mode
    return pair.is_same(*heads) and ours.foreign_code(mode) == theirs.foreign_code(mode)


def _returns_the_same(pair: Pair) -> bool:
    is_spelled_alike = pair.is_same(pair.expected.routine.returns, pair.found.routine.returns)
    return is_spelled_alike or (
        pair.rendering is not None and pair.rendering == pair.live.rendering
    )


class Procedure(Routine):
    kind = Kind.PROCEDURE
    source = "ROUTINES WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_TYPE = 'PROCEDURE'"
    columns: ClassVar = _COLUMNS


class Function(Routine):
    kind = Kind.FUNCTION
    folder = "functions"
    source = "ROUTINES WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_TYPE = 'FUNCTION'"
    columns: ClassVar = _COLUMNS | {
        "rendering": "CONCAT_WS(' ', CONVERT(DTD_IDENTIFIER USING utf8mb4), "
        "CONVERT(COLLATION_NAME USING utf8mb4))"
    }

    def rewritten(self, definition: Definition) -> str:
        return definition.routine.returns

    def trial(self, definition: Definition, name: str) -> str:
        returns = definition.routine.returns
        return f"CREATE FUNCTION {quote(name)}() RETURNS {returns} NO SQL RETURN NULL"
