"""Compare procedures/ with the newest frozen copies, for `alembic check` and `--autogenerate`."""

import re
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from alembic.autogenerate import renderers
from alembic.operations import MigrateOperation, MigrationScript
from sqlalchemy import MetaData

from lifekit.deploy.changes import Change, Frozen
from lifekit.deploy.definition import Definition, Key, Kind, read_definition, read_text
from lifekit.deploy.sqltext import words
from lifekit.errors import DeployError


@dataclass
class Pending(MigrateOperation):
    """An object whose file is new, edited or gone."""

    definition: Definition
    frozen_path: str | None
    file: Path | None

    def to_diff_tuple(self) -> tuple[str, str]:
        verb = "drop" if not self.file else "replace" if self.frozen_path else "create"
        return verb, str(self.definition)


@renderers.dispatch_for(Pending)
def _render_nothing(*_: object) -> list[str]:
    return []  # the revision template lists the changes itself


def options(frozen: Frozen, procedures: Path) -> dict[str, Any]:
    """The arguments that make `context.configure` look at files instead of tables."""
    found: list[Pending] = []

    def compare(_context: object, _revision: object, scripts: list[MigrationScript]) -> None:
        found[:] = pending(frozen, procedures)
        for upgrade in scripts[0].upgrade_ops_list:
            upgrade.ops.extend(found)

    return {
        "target_metadata": MetaData(),
        "include_name": lambda _name, kind, _parents: kind == "schema",
        "process_revision_directives": compare,
        # Only the template calls this, so `alembic check` writes nothing.
        "template_args": {"freeze": lambda revision: freeze(frozen, found, revision)},
    }


def pending(frozen: Frozen, procedures: Path) -> list[Pending]:
    """What the next revision has to do, in an order that works in both directions."""
    newest = {key: path for key, path in frozen.paths_at("heads").items() if key[0] != Kind.TABLE}
    files = _current_files(procedures)
    edited = [
        Pending(definition, newest.get(key), file)
        for key, (definition, file) in files.items()
        if key not in newest or read_text(file) != read_text(frozen.folder / newest[key])
    ]
    gone = [Pending(frozen[path], path, None) for key, path in newest.items() if key not in files]
    return _used_first(edited) + _used_first(gone)[::-1]


def freeze(frozen: Frozen, found: list[Pending], revision: str) -> list[Change]:
    """Copy each new or edited file into the revision's own folder."""
    changes: list[Change] = []
    for item in found:
        path = None
        if item.file:
            stem = re.sub(r"[^\w$-]", "_", item.definition.name)
            while (frozen.folder / revision / f"{stem}.sql").exists():
                stem += "_"  # a view and a procedure may share a name
            path = f"{revision}/{stem}.sql"
            (frozen.folder / revision).mkdir(parents=True, exist_ok=True)
            (frozen.folder / path).write_bytes(read_text(item.file).encode())
        changes.append(Change(item.frozen_path, path))
    return changes


def _current_files(procedures: Path) -> dict[Key, tuple[Definition, Path]]:
    if not procedures.is_dir():
        raise DeployError(f"The folder {procedures} is missing. Restore it.")
    files: dict[Key, tuple[Definition, Path]] = {}
    for file in sorted(procedures.rglob("[!.]*.[sS][qQ][lL]")):
        definition = read_definition(file)
        if definition.kind is Kind.TABLE:
            raise DeployError(f"{file} creates a table. Write a revision for it with Alembic's op.")
        if definition.key in files:
            raise DeployError(
                f"{files[definition.key][1]} and {file} both create the {definition}. Remove one."
            )
        files[definition.key] = definition, file
    return files


def _used_first(items: list[Pending]) -> list[Pending]:
    """A view needs the views that it reads. A procedure should not appear before its helpers."""
    for kinds in ({Kind.VIEW, Kind.PROCEDURE}, {Kind.VIEW}):
        order: TopologicalSorter[int] = TopologicalSorter()
        for at, item in enumerate(items):
            used = set(words(item.definition.rest)) if item.definition.kind in kinds else set()
            others = (n for n, other in enumerate(items) if other.definition.key[1] in used)
            order.add(at, *(n for n in others if n != at and items[n].definition.kind in kinds))
        try:
            return [items[at] for at in order.static_order()]
        except CycleError:
            continue  # procedures may call each other
    return items
