"""Refuse to freeze rows or grants that would end up on the wrong table or database."""

import os
from collections.abc import Iterator, Sequence

from lifekit.db import target
from lifekit.deploy.revisions import notes
from lifekit.deploy.revisions.freezing import Pending
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.step_effects import StepEffects
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.grants import Grant, On
from lifekit.sql.schemas import OWN


def check(history: RevisionHistory, found: Sequence[Pending], revision: str) -> None:
    """The revision's steps have to be frozen already."""
    if faults := [*_other_databases(history, found), *_left_behind(history, found, revision)]:
        raise DeployError("\n".join(dict.fromkeys(faults)))


def _other_databases(history: RevisionHistory, found: Sequence[Pending]) -> Iterator[str]:
    """A grant goes on the target's database, which must not happen to one meant for another."""
    views = {*history.paths_at("heads"), *(item.definition.key for item in found)}
    for each in (item.definition for item in found if item.file):
        named = each.place.database if each.kind is Kind.GRANT and each.place else None
        if (
            not named
            or (grant := Grant.of(each)).routine
            or (Kind.VIEW, grant.name.lower()) in views
        ):
            continue
        usual = [target.resolve(url).database for url in filter(None, [os.getenv("LIFEKIT_URL")])]
        if named.replace("\\", "") not in (*history.project.own_names, *usual):
            yield (
                f"{each.place}: this grants on the database {named}, and a file may grant only on "
                f"the project's own. If that is meant, write ON {grant.place}, or map {named} to "
                f'"{OWN}" under [tool.lifekit.schemas]. If not, move the line into a step.'
            )


def _left_behind(
    history: RevisionHistory, found: Sequence[Pending], revision: str
) -> Iterator[str]:
    """The server moves no grant when a table is renamed, and drops none with it."""
    paths = [
        path for phase in (notes.BEFORE, notes.AFTER) for path in history.steps(revision, phase)
    ]
    effects, edited = StepEffects(history, paths), {item.definition.key for item in found}
    frozen = history.paths_at("heads").items() if paths else ()
    kept = [
        history[p] for key, p in frozen if key[0] in (Kind.GRANT, Kind.ROWS) and key not in edited
    ]
    for each in (*kept, *(item.definition for item in found if item.file)):
        if (table := _table_of(each)) and effects.removes(table):
            change = "Delete that" if effects.drops(table) else "Give it the table's new name"
            yield (
                f"A step drops or renames the table {table}, and a file still has the {each}. "
                f"{change}, and run this again."
            )


def _table_of(definition: Definition) -> str | None:
    if definition.kind is Kind.GRANT:
        grant = Grant.of(definition)
        return grant.name if grant.on is On.TABLE else None
    return definition.name if definition.kind is Kind.ROWS else None
