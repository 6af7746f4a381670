"""Normalise the text of SHOW CREATE TABLE, so that two of them can be compared."""

import re
from collections.abc import Callable, Iterable

from lifekit.sql import merging
from lifekit.sql.lexer import unquote

Part = tuple[str, str]  # column, key, constraint or other; and its name

STRING = r"'(?:[^'\\]|''|\\.)*+'"
_NAMED = re.compile(r"  (?:(?:\w+ )?(KEY|CONSTRAINT) )?(`(?:[^`]|``)++`)")
_MOMENT = re.compile(r"(` timestamp\b[^'\n]* DEFAULT ')([-\d]+ [:.\d]+)(?=')")
_INTRODUCED = re.compile(rf"\b_[a-z\d]+({STRING})")
_USUAL_COLLATION = re.compile(r"(?m)^\).* COLLATE=(\w+)")
_OPTION = re.compile(rf" ((?:DEFAULT )?[\w`]++=(?:{STRING}|\S++))")
_TEXT_COLUMN = re.compile(
    rf"(?m)^  `(?:[^`]|``)++` (?:\w*char\(\d+\)|\w*text\b|(?:enum|set)\((?:{STRING},?)++\))"
    r"(?! COLLATE| CHARACTER SET)"
)
_CHARSET_OF_A_COLLATION = re.compile(r" CHARACTER SET \w+(?= COLLATE)")


def without_counter(shown: str) -> str:
    """The text without the next AUTO_INCREMENT value, which any INSERT changes."""
    return re.sub(r"(?m)^(\).*? ENGINE=\w+.*?) AUTO_INCREMENT=\d+", r"\1", shown)


def canonical(text: str, in_utc: Callable[[str], str], *, is_mariadb: bool) -> str:
    """A table's shape: its text in a form that changes only when its definition does.

    `text` is what follows the table's name, or a shape. The list of partitions does not count.
    Databases keep shapes in lk_tables, so old ones must still compare equal.
    """
    shape = re.sub(r"(?s)\n\(?\s*PARTITION (?!BY).*|\n(SUB)?PARTITIONS \d+[ */]*", "", text)
    shape = _without_usual_collation(_CHARSET_OF_A_COLLATION.sub("", without_counter(shape)))
    if not is_mariadb:  # a rebuild respells the strings of expressions
        shape = _INTRODUCED.sub(lambda found: re.sub(r"[^ ->@-~]+", "?", found[1]), shape)
    shape = _MOMENT.sub(lambda found: found[1] + in_utc(found[2]), shape.removesuffix(" */"))
    return _in_order(line.rstrip(",") for line in shape.strip().splitlines())


def anonymous(shown: str) -> str:
    """The text without the names of the table and its constraints, to compare it with a copy.

    Unlike a shape it keeps the partitions and the order of keys, which show whether an ALTER ran.
    """
    names_and_introducers = r"^CREATE TABLE `.*?` \(|CONSTRAINT `.*?`|_\w+(?=')"
    return re.sub(names_and_introducers, "", _CHARSET_OF_A_COLLATION.sub("", shown))


def without_drift(recorded: str, drift: str, now: str, is_declared: Callable[[Part], bool]) -> str:
    """What a revision would have made of the shape `recorded`, as it made `now` of `drift`.

    `drift` is the table as someone had changed it by hand. Parts that the revision declares are
    taken from `now`.
    """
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
    if [p for p in order if p in kept] == [p for p in found if p in kept]:  # none was moved
        places = iter(kept)
        order = [next(places) if part in kept else part for part in order]
    previous = order[0]
    for part in (each for each in old if each in new):  # a missing column stands where it stood
        order[(at := order.index(previous) + 1) : at] = [] if part in order else [part]
        previous = part
    return _without_usual_collation(_in_order(new[part] for part in order).replace("\n\t", " "))


def _parts(shape: str) -> dict[Part, str]:
    """A shape's lines by part. Each table option gets a line, and each text column a collation."""
    if usual := _USUAL_COLLATION.search(shape):
        shape = _TEXT_COLUMN.sub(rf"\g<0> COLLATE {usual[1]}", shape)
    shape = re.sub(r"(?m)^\).*", lambda line: _OPTION.sub(r"\n\t\1", line[0]), shape)
    return {_part(line): line for line in shape.splitlines()}


def _without_usual_collation(shape: str) -> str:
    usual = _USUAL_COLLATION.search(shape)
    return re.sub(rf" COLLATE {usual[1]}\b", "", shape) if usual else shape


def _part(line: str) -> Part:
    if named := _NAMED.match(line):
        return (named[1] or "column").lower(), unquote(named[2]).lower()
    return "other", "".join(line.split()[:1]).partition("=")[0].lower()


def _in_order(lines: Iterable[str]) -> str:
    """The lines joined, with keys and constraints sorted, since their order means nothing."""
    listed = list(lines)
    keys = sorted(x for x in listed if x.startswith("  ") and _part(x)[0] != "column")
    others = [line for line in listed if line not in keys]
    end = next((at for at, line in enumerate(others) if line.startswith(")")), len(others))
    return "\n".join([*others[:end], *keys, *others[end:]])
