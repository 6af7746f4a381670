"""Recover the emoji and bytes for which SHOW CREATE TABLE prints a question mark."""

import re
from dataclasses import replace
from functools import partial
from itertools import count

from lifekit.db.connection import Session
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS, TRIAL
from lifekit.sql.definition import Definition, parse
from lifekit.sql.lexer import as_valid_text, literal, quote
from lifekit.sql.table_text import STRING

_COPY = f"{TRIAL}_column"
EMOJI = re.compile("[^\0-\uffff]")  # and all else that utf8mb3 lacks
_COLUMN = re.compile(
    rf"(?m)^(?P<start>  (?P<name>`(?:[^`]|``)++`) )"
    rf"(?:(?P<list>enum|set)\((?P<members>(?:{STRING},?)++)\))?"
    rf"(?:(?P<between>[^'\n]*? DEFAULT )(?P<default>{STRING}))?"
)


def exactly(catalog: Catalog, table: Definition) -> Definition:
    """A live table's definition with its true characters."""
    if "?" not in table.rest:
        return table
    session, kind = catalog.session, KINDS[table.kind]
    session.run("SET SESSION character_set_results = binary")
    try:
        shown = as_valid_text(session.rows(kind.show(table.name))[0][kind.show_column])
    finally:
        session.run("SET SESSION character_set_results = utf8mb4")
    rest = kind.tidy(parse(shown), catalog.server).rest
    return with_exact_columns(session, replace(table, rest=rest))


def with_exact_columns(session: Session, table: Definition) -> Definition:
    """The definition with the true defaults, and the true members of ENUMs and SETs."""
    return replace(table, rest=_COLUMN.sub(partial(_mended, session, table), table.rest))


def _mended(session: Session, table: Definition, column: re.Match[str]) -> str:
    """One column's text with its true values, which are read back from a temporary copy of it."""
    members, default = re.findall(STRING, column["members"] or ""), column["default"]
    if "?" not in "".join([*members, default or ""]):
        return column[0]
    numbers = count(1) if column["list"] == "enum" else (2**n for n in count())
    values = ["DEFAULT"] * bool(default) + [str(next(numbers)) for _ in members]
    session.run(
        f"CREATE TEMPORARY TABLE {_COPY} (lk_n INT PRIMARY KEY AUTO_INCREMENT) "
        f"SELECT {column['name']} FROM {quote(table.name)} LIMIT 0"
    )
    try:
        session.run(f"INSERT INTO {_COPY} ({column['name']}) VALUES ({'), ('.join(values)})")
        rows = session.rows(f"SELECT CONCAT({column['name']}) FROM {_COPY} ORDER BY lk_n")
    finally:
        session.run(f"DROP TEMPORARY TABLE {_COPY}")
    texts = [literal(v) if isinstance(v, str) else f"X'{v.hex()}'" for (v,) in rows]
    ending = f"{column['between']}{texts.pop(0)}" if default else ""
    return column["start"] + (f"{column['list']}({','.join(texts)})" if members else "") + ending
