"""Guess which tables some revisions may have changed, since a script keeps no table records."""

import re
from collections.abc import Callable, Collection
from itertools import chain, product

from alembic.script.revision import RevisionError
from alembic.util import CommandError

from lifekit.deploy.revisions import notes, own_code
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.sql.definition import Kind
from lifekit.sql.statement import Effect


def changed_between(
    history: RevisionHistory, then: str, now: Collection[str]
) -> Callable[[str, str], bool]:
    """A function that tells, from a table's name and earlier text, if it may have changed.

    `then` and `now` are the heads at the two points; `then` has them joined by commas.
    """
    try:
        scripts = {*history.leading_to(tuple(then.split(", ")))} ^ {*history.leading_to(tuple(now))}
    except (CommandError, RevisionError):
        return lambda *_: True
    codes = (getattr(each.module, name) for each in scripts for name in ("upgrade", "downgrade"))
    is_any = not all(map(own_code.only_deploys_objects, codes))
    keys = (history.key_of(change) for each in scripts for change in history.changes_in(each))
    names = {name for kind, name in keys if kind is Kind.TABLE}
    for script, phase in product(scripts, notes.PHASES):
        for each in chain(*map(history.step_file, history.steps(script.revision, phase))):
            is_any |= each.verb in ("CALL", "EXECUTE") or each.is_compound
            if each.effect is Effect.COMMITS:
                names |= {name.strip("`") for name in re.findall(r"`[^`]+`|[\w$]+", each.code)}

    def may_have_changed(table: str, shape: str) -> bool:
        parents = re.findall(r"REFERENCES `([^`]+)`", shape)
        return is_any or any(name.lower() in names for name in (table, *parents))

    return may_have_changed
