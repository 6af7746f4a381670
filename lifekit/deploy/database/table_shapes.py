"""Ask the server for a table's shape, or for the table that some statements would make."""

import re
from collections.abc import Iterable
from contextlib import suppress

from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.exact_tables import EMOJI, with_exact_columns
from lifekit.deploy.database.kinds import TRIAL
from lifekit.deploy.database.statements import PINNED, drop
from lifekit.sql.definition import Definition, Kind, parse
from lifekit.sql.lexer import as_valid_text, quote
from lifekit.sql.table_text import canonical, without_counter

_CONSTRAINT = re.compile(r"(?i)\b(CONSTRAINT|(?:DROP|ALTER)\s++(?:FOREIGN\s++KEY|CHECK))\s++(`?)")


def shape_of(catalog: Catalog, text: str) -> str:
    """The shape of what follows the name in SHOW CREATE TABLE, or of a stored shape."""

    def in_utc(moment: str) -> str:
        query = "SELECT CONCAT(CONVERT_TZ(%s, @@time_zone, '+00:00'), '+00:00')"
        return str(catalog.session.value(query, moment) or moment)

    return canonical(text, in_utc, is_mariadb=catalog.is_mariadb)


def exact_shape(catalog: Catalog, table: Definition, recorded: str | None = None) -> str:
    """A live table's shape, with the emoji that the server shows as question marks.

    If `recorded` has the question marks too, they stay, so that the two compare equal.
    """
    shape = shape_of(catalog, table.rest)
    if "?" not in shape or shape == recorded:
        return shape
    try:
        return shape_of(catalog, with_exact_columns(catalog.session, table).rest)
    except REFUSALS:  # a read-only account may not create the temporary table
        return recorded if recorded and EMOJI.sub("?", recorded) == shape else shape


def tried_on_a_copy(
    catalog: Catalog, name: str, statements: Iterable[str], *, is_exact: bool = False
) -> str | None:
    """Run statements on the scratch table, and return its SHOW CREATE under the given name.

    None if the server refuses one.
    """
    sender, made = catalog.sender, None
    with suppress(*REFUSALS):
        sender.run(drop(Kind.TABLE, TRIAL))
        sender.run("SET SESSION foreign_key_checks = 0")
        try:
            for text in statements:
                sender.run(_with_own_constraints(text), PINNED._replace(sql_mode=""))
            sender.enter()
            made = as_valid_text(catalog.session.rows(f"SHOW CREATE TABLE {TRIAL}")[0][1])
            made = (
                with_exact_columns(catalog.session, parse(made)).statement() if is_exact else made
            )
        finally:
            sender.run(drop(Kind.TABLE, TRIAL))
    sender.run("SET SESSION foreign_key_checks = 1")
    return made and without_counter(made).replace(f"{TRIAL}__", "").replace(
        TRIAL, quote(name)[1:-1]
    )


def _with_own_constraints(text: str) -> str:
    """The statement with a prefix on each constraint's name, which must be unique in a database."""
    unnamed = r"(?!(?i:FOREIGN|CHECK|UNIQUE|PRIMARY|IF)\b)"
    return re.sub(_CONSTRAINT.pattern + unnamed, rf"\g<0>{TRIAL}__", text)
