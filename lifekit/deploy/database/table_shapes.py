"""A table's definition in a form that changes only when the table does."""

import re
from collections.abc import Iterable
from contextlib import suppress

from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.exact_tables import EMOJI, with_exact_columns
from lifekit.deploy.database.statements import PINNED, TRIAL, drop
from lifekit.sql.definition import Definition, Kind, parse
from lifekit.sql.lexer import as_valid_text, quote
from lifekit.sql.table_text import canonical, without_counter

_CONSTRAINT = re.compile(r"(?i)\b(CONSTRAINT|(?:DROP|ALTER)\s++(?:FOREIGN\s++KEY|CHECK))\s++(`?)")


def shape_of(catalog: Catalog, text: str) -> str:
    """For what follows the name in SHOW CREATE TABLE, or for a shape of any release's making."""

    def in_utc(moment: str) -> str:
        query = "SELECT CONCAT(CONVERT_TZ(%s, @@time_zone, '+00:00'), '+00:00')"
        return str(catalog.session.value(query, moment) or moment)

    return canonical(text, in_utc, is_mariadb=catalog.is_mariadb)


def exact_shape(catalog: Catalog, table: Definition, recorded: str | None = None) -> str:
    """With the emoji that the server shows as question marks, unless its record has those too."""
    shape = shape_of(catalog, table.rest)
    if "?" not in shape or shape == recorded:
        return shape
    try:
        return shape_of(catalog, with_exact_columns(catalog.session, table).rest)
    except REFUSALS:  # it takes a temporary table, which a mere reader may not make
        return recorded if recorded and EMOJI.sub("?", recorded) == shape else shape


def tried_on_a_copy(
    catalog: Catalog, name: str, statements: Iterable[str], *, is_exact: bool = False
) -> str | None:
    """SHOW CREATE of what these make of the scratch table, as if it had this name."""
    sender, made = catalog.sender, None
    with suppress(*REFUSALS):
        sender.run(drop(Kind.TABLE, TRIAL))
        sender.run("SET SESSION foreign_key_checks = 0")
        try:
            for text in statements:
                sender.run(_with_own_constraints(text), PINNED._replace(sql_mode=""))
            sender.enter()
            made = as_valid_text(catalog.session.probe(f"SHOW CREATE TABLE {TRIAL}")[0][1])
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
    """Their names have to be unique in the database."""
    unnamed = r"(?!(?i:FOREIGN|CHECK|UNIQUE|PRIMARY|IF)\b)"
    return re.sub(_CONSTRAINT.pattern + unnamed, rf"\g<0>{TRIAL}__", text)
