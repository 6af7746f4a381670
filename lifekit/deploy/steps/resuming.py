"""Tell whether a statement that was cut off has taken effect, where the server can show it."""

import hashlib
import json
import re
from collections.abc import Iterable

from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS, TRIAL
from lifekit.deploy.database.table_shapes import tried_on_a_copy
from lifekit.sql.definition import Kind, parse
from lifekit.sql.destruction import Exchange, Loss, Renaming, events_of, tables_in
from lifekit.sql.lexer import as_valid_text, quote, scan, unquote
from lifekit.sql.statement import Effect, Statement
from lifekit.sql.table_text import anonymous, without_counter

Shapes = list[str | None]  # SHOW CREATE of each of a statement's objects, or None if it is missing

_REPEATABLE = re.compile(
    r"(analyze|optimize|check|flush|grant|unlock|lock|set\s++(global|persist|@@global))\b"
    r"|alter\s++table\s++\S++\s++(disable|enable)\s++keys$"
    r"|create\s++or\s++replace\s++(?!table|database|schema|sequence)"
)


def is_repeatable(statement: Statement) -> bool:
    """Whether running it twice comes to the same as running it once."""
    is_counting = statement.verb == "SET" and "@@" in statement.code.partition("=")[2]
    return bool(_REPEATABLE.match(statement.code.strip())) and not is_counting


def shapes_of(catalog: Catalog, statement: Statement) -> Shapes:
    shapes: Shapes = []
    for kind, database, name in statement.objects:
        full = ".".join(quote(part) for part in (database, name) if part)
        try:
            row = catalog.session.rows(f"SHOW CREATE {kind} {full}")[0]
            shapes.append(without_counter(as_valid_text(row[KINDS[kind].show_column])))
        except REFUSALS:
            shapes.append(None)
    return shapes


def mark_of(statement: Statement, shapes: Shapes) -> str:
    """A hash of the statement, and then one of its objects."""
    shown = json.dumps([each for each in shapes if each is not None])
    return "".join(
        hashlib.sha256(each).hexdigest()[:32] for each in (statement.data, shown.encode())
    )


def has_run(catalog: Catalog, statement: Statement, before: Shapes) -> bool | None:
    """Whether a DDL statement has taken effect, by its objects. None if they cannot tell."""
    now, expected = shapes_of(catalog, statement), _expected(catalog, statement, before)
    if now != before:
        is_made = statement.verb == "CREATE" and _is_made_by(catalog, statement, now[0])
        return True if is_made or (expected and _bare(now) == _bare(expected)) else None
    if expected and _bare(expected) != _bare(before):
        return False
    # It leaves no trace in their shapes. Running it again must then move or destroy nothing.
    events = list(events_of(statement))
    moves = any(isinstance(e, Exchange) or (isinstance(e, Renaming) and e.pairs) for e in events)
    destroys = any(isinstance(e, Loss) and not e.new_type for e in events) and any(before)
    return None if moves or destroys else False


def outlives_a_rollback(catalog: Catalog, statements: Iterable[Statement]) -> bool:
    """Whether one may have written a table that has no transactions, such as MyISAM's."""
    plain = catalog.tables_without_transactions()
    for each in (each for each in statements if plain and each.effect is Effect.ROWS):
        written = tables_in(each)[: 1 if each.verb in ("INSERT", "REPLACE") else None]
        if any((s.database or catalog.database, s.table.lower()) in plain for s in written):
            return True
    return False


def _expected(catalog: Catalog, statement: Statement, before: Shapes) -> Shapes | None:
    objects = statement.objects
    if statement.verb == "RENAME":
        shapes = dict(zip(objects, before, strict=True))
        for old, new in zip(objects[::2], objects[1::2], strict=False):
            shapes[old], shapes[new] = None, shapes[old]
        return [shapes[each] for each in objects]
    if statement.verb == "DROP" and statement.cursor().peek(1) != "INDEX":
        return [None] * len(objects)
    if objects[0].kind is not Kind.TABLE or statement.verb == "TRUNCATE":
        return None
    return _tried_on_a_copy(catalog, statement, before[0])


def _tried_on_a_copy(catalog: Catalog, statement: Statement, before: str | None) -> Shapes | None:
    reaches_further = r"\b(select|exchange|directory|union|convert\s++(table|partition))\b"
    reaches_further += r"|\brename\b(?!\s++(column|index|key)\b)"
    name, tokens = statement.objects[0], scan(statement.text, statement.sql_mode)
    words = [token[0].upper() for token in tokens]
    head = next((at for at, word in enumerate(words) if word in ("TABLE", "ON")), None)
    if head is None or name.database or re.search(reaches_further, statement.code):
        return None
    own = next(token for token in tokens[head + 1 :] if unquote(token[0]) == name.name)
    trial = statement.text[: own.start()] + TRIAL + statement.text[own.end() :]
    copy = before and before.replace(quote(name.name), TRIAL, 1)
    made = tried_on_a_copy(catalog, name.name, filter(None, (copy, trial)))
    return [made] if made else None


def _bare(shapes: Shapes) -> list[str | None]:
    return [each and anonymous(each) for each in shapes]


def _is_made_by(catalog: Catalog, statement: Statement, shown: str | None) -> bool:
    """Whether a routine, trigger or event has the body that the statement gives it."""
    kind = KINDS[statement.objects[0].kind]
    if not shown or kind.has_cased_name:
        return False
    try:
        return catalog.server.is_same(kind.body(parse(statement.text)), kind.body(parse(shown)))
    except ValueError:
        return False
