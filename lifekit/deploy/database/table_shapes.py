"""A table's definition in a form that changes only when the table does."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.exact_tables import EMOJI, STRING, with_exact_columns
from lifekit.deploy.database.kinds.table import without_counter
from lifekit.deploy.database.statements import PINNED, TRIAL, drop
from lifekit.sql import merging
from lifekit.sql.definition import Definition, Kind, parse
from lifekit.sql.lexer import as_valid_text, quote, unquote

Part = tuple[str, str]  # column, key, constraint or other; and its name

_NAMED = re.compile(r"  (?:(?:\w+ )?(KEY|CONSTRAINT) )?(`(?:[^`]|``)++`)")
_MOMENT = re.compile(r"(` timestamp\b[^'\n]* DEFAULT ')([-\d]+ [:.\d]+)(?=')")
_INTRODUCED = re.compile(rf"\b_[a-z\d]+({STRING})")
_USUAL_COLLATION = re.compile(r"(?m)^\).* COLLATE=(\w+)")
_OPTION = re.compile(rf" ((?:DEFAULT )?[\w`]++=(?:{STRING}|\S++))")
_TEXT_COLUMN = re.compile(
    rf"(?m)^  `(?:[^`]|``)++` (?:\w*char\(\d+\)|\w*text\b|(?:enum|set)\((?:{STRING},?)++\))"
    r"(?! COLLATE| CHARACTER SET)"
)
_CONSTRAINT = re.compile(r"(?i)\b(CONSTRAINT|(?:DROP|ALTER)\s++(?:FOREIGN\s++KEY|CHECK))\s++(`?)")


def shape_of(catalog: Catalog, text: str) -> str:
    """For what follows the name in SHOW CREATE TABLE, or for a shape of any release's making."""

    def in_utc(found: re.Match[str]) -> str:
        query = "SELECT CONCAT(CONVERT_TZ(%s, @@time_zone, '+00:00'), '+00:00')"
        return f"{found[1]}{catalog.session.value(query, found[2]) or found[2]}"

    shape = re.sub(r"(?s)\n\(?\s*PARTITION (?!BY).*|\n(SUB)?PARTITIONS \d+[ */]*", "", text)
    shape = re.sub(r" CHARACTER SET \w+(?= COLLATE)", "", without_counter(shape))
    shape = _without_usual_collation(shape)
    if not catalog.is_mariadb:  # a rebuild respells the strings of expressions
        shape = _INTRODUCED.sub(lambda found: re.sub(r"[^ ->@-~]+", "?", found[1]), shape)
    shape = _MOMENT.sub(in_utc, shape.removesuffix(" */"))
    return _in_order(line.rstrip(",") for line in shape.strip().splitlines())


def exact_shape(catalog: Catalog, table: Definition, recorded: str | None = None) -> str:
    """With the emoji that the server shows as question marks, unless its record has those too."""
    shape = shape_of(catalog, table.rest)
    if "?" not in shape or shape == recorded:
        return shape
    try:
        return shape_of(catalog, with_exact_columns(catalog.session, table).rest)
    except REFUSALS:  # it takes a temporary table, which a mere reader may not make
        return recorded if recorded and EMOJI.sub("?", recorded) == shape else shape


def without_drift(recorded: str, drift: str, now: str, is_declared: Callable[[Part], bool]) -> str:
    """What a revision would have made of `recorded`, given that it made `now` of `drift`."""
    old, found, new = map(_parts, (recorded, drift, now))
    made = list(new)
    for part in (p for p in {*old, *found} if old.get(p) != found.get(p) and not is_declared(p)):
        if part not in old:
            new.pop(part, None)
        elif new.get(part) == found.get(part):
            new[part] = old[part]
        elif part in new and part in found:  # both changed it
            words = merging.merged(*(each[part].replace(" ", "\n") for each in (found, new, old)))
            new[part] = words.replace("\n", " ") if words else new[part]
    order = [part for part in made if part in new]
    kept = [p for p in old if p[0] == "column" and p in found and p in order and not is_declared(p)]
    if [p for p in order if p in kept] == [p for p in found if p in kept]:  # the step moved none
        places = iter(kept)
        order = [next(places) if part in kept else part for part in order]
    previous = order[0]
    for part in (each for each in old if each in new):  # a missing column stands where it stood
        order[(at := order.index(previous) + 1) : at] = [] if part in order else [part]
        previous = part
    return _without_usual_collation(_in_order(new[part] for part in order).replace("\n\t", " "))


def _parts(shape: str) -> dict[Part, str]:
    """Each table option gets a line of its own, and each text column names its collation."""
    if usual := _USUAL_COLLATION.search(shape):
        shape = _TEXT_COLUMN.sub(rf"\g<0> COLLATE {usual[1]}", shape)
    shape = re.sub(r"(?m)^\).*", lambda line: _OPTION.sub(r"\n\t\1", line[0]), shape)
    return {_part(line): line for line in shape.splitlines()}


def _without_usual_collation(shape: str) -> str:
    usual = _USUAL_COLLATION.search(shape)
    return re.sub(rf" COLLATE {usual[1]}\b", "", shape) if usual else shape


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
    """Their names have to be unique in the database."""
    unnamed = r"(?!(?i:FOREIGN|CHECK|UNIQUE|PRIMARY|IF)\b)"
    return re.sub(_CONSTRAINT.pattern + unnamed, rf"\g<0>{TRIAL}__", text)


def _part(line: str) -> Part:
    if named := _NAMED.match(line):
        return (named[1] or "column").lower(), unquote(named[2]).lower()
    return "other", "".join(line.split()[:1]).partition("=")[0].lower()


def _in_order(lines: Iterable[str]) -> str:
    """The order of keys and constraints is only that of their making."""
    listed = list(lines)
    keys = sorted(x for x in listed if x.startswith("  ") and _part(x)[0] != "column")
    others = [line for line in listed if line not in keys]
    end = next((at for at, line in enumerate(others) if line.startswith(")")), len(others))
    return "\n".join([*others[:end], *keys, *others[end:]])
