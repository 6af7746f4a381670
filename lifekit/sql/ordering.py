"""Sort objects so that each comes after those that it uses."""

import re
from collections.abc import Iterator, Sequence, Set

from lifekit.sql.definition import Definition, Kind

_WORD = re.compile(r"[\w$]+")
# Where dependencies leave a choice, the likeliest to fail come first.
_BY_DEFAULT = (
    *(Kind.TABLE, Kind.ROWS, Kind.VIEW, Kind.FUNCTION, Kind.PROCEDURE),
    *(Kind.TRIGGER, Kind.EVENT, Kind.GRANT),
)


def may_use(definition: Definition, names: Set[str]) -> bool:
    """A cheap test before `Definition.uses`: False if the text surely has none of the names."""
    text = definition.rest.lower()
    is_quoted = "`" in text or '"' in text or not text.isascii()
    return is_quoted or not names.isdisjoint(_WORD.findall(text))


def used_first(definitions: Sequence[Definition]) -> list[Definition]:
    """The definitions, each after the routines that it calls, and a view after its views.

    Routines may call each other in a cycle, which is broken anywhere: the server does not check a
    routine's calls when it creates it.
    """
    by_key = {definition.key: definition for definition in definitions}
    names = {name for _, name in by_key}

    def needs(definition: Definition) -> Iterator[Definition]:
        if not definition.kind.has_code or len(by_key) == 1 or not may_use(definition, names):
            return iter(())
        tables, called = definition.uses
        keys = [(kind, name) for name in sorted(called) for kind in (Kind.FUNCTION, Kind.PROCEDURE)]
        if definition.kind is Kind.VIEW:
            keys += [(Kind.VIEW, name) for name in sorted(tables)]
        return (by_key[key] for key in keys if key in by_key)

    ranks = {kind: rank for rank, kind in enumerate(_BY_DEFAULT)}
    ordered, begun = [], set()
    for root in sorted(definitions, key=lambda definition: ranks[definition.kind]):
        path = [] if root.key in begun else [(root, needs(root))]
        begun.add(root.key)
        while path:  # depth first, without recursion, as chains can be long
            needed = next((each for each in path[-1][1] if each.key not in begun), None)
            if needed:
                begun.add(needed.key)
                path.append((needed, needs(needed)))
            else:
                ordered.append(path.pop()[0])
    return ordered
