"""Refuse to freeze rows or grants that would stay behind on a table or column that goes."""

from collections.abc import Iterator, Sequence

from lifekit.deploy.revisions import notes
from lifekit.deploy.revisions.freezing import Pending
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.step_effects import StepEffects
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.grants import Grant, On
from lifekit.sql.rows import read_rows


def check(history: RevisionHistory, found: Sequence[Pending], revision: str) -> None:
    """The revision's steps have to be frozen already."""
    if faults := dict.fromkeys(_left_behind(history, found, revision)):
        raise DeployError("\n".join(faults))


def _left_behind(
    history: RevisionHistory, found: Sequence[Pending], revision: str
) -> Iterator[str]:
    """The server moves no grant when a table is renamed, and drops none with it."""
    paths = [
        path for phase in (notes.BEFORE, notes.AFTER) for path in history.steps(revision, phase)
    ]
    effects, edited = StepEffects(history, paths), {item.definition.key for item in found}
    views = {i.definition.key[1] for i in found if i.definition.kind is Kind.VIEW and not i.file}
    frozen = history.paths_at("heads").items() if paths or views else ()
    kept = [
        history[p] for key, p in frozen if key[0] in (Kind.GRANT, Kind.ROWS) and key not in edited
    ]
    for each in (*kept, *(item.definition for item in found if item.file)):
        table, columns = _needs(history, each) if paths or views else ("", [])
        if effects.removes(table) or (table.lower() in views and not effects.makes(table)):
            is_renamed = effects.new_name(table) != table.lower()
            what = f"the table or view {table}"
            remedy = "Give it the table's new name" if is_renamed else "Delete that"
        elif gone := [name for name in columns if effects.removes_column(table, name)]:
            what, remedy = f"the column {table}.{gone[0]}", "Change or remove that column there"
        else:
            continue
        yield f"This drops or renames {what}, and a file still has the {each}. {remedy}."


def _needs(history: RevisionHistory, definition: Definition) -> tuple[str, Sequence[str]]:
    """The table that a grant or a file of rows is on, if any, and the columns that it names."""
    if definition.kind is Kind.ROWS:
        is_frozen = definition.place and definition.place.path.is_relative_to(history.folder)
        rows = history.rows(history.path_of(definition)) if is_frozen else read_rows(definition)
        return definition.name, rows.columns
    if definition.kind is Kind.GRANT and (grant := Grant.of(definition)).on is On.TABLE:
        return grant.name, [grant.column] * bool(grant.column)
    return "", []
