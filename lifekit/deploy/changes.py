"""What a revision declares, and what the declarations add up to."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from alembic.script import Script, ScriptDirectory
from alembic.util import to_tuple

from lifekit.deploy.definition import Definition, Key, Kind
from lifekit.deploy.kinds import KINDS
from lifekit.deploy.kinds.trigger import Group, expected_order
from lifekit.deploy.project import Project, at_migrations
from lifekit.deploy.sources import read_definition, read_text
from lifekit.errors import DeployError

MANIFEST = "changes.json"
Revisions: TypeAlias = str | tuple[str, ...] | frozenset[str]  # a set lists all that are applied


@dataclass(frozen=True)
class Change:
    """One object's frozen file before and after, relative to migrations/sql."""

    before: str | None
    after: str | None

    @property
    def verb(self) -> str:
        return "replace" if self.before and self.after else "create" if self.after else "drop"

    def __str__(self) -> str:
        paths = (json.dumps(path, ensure_ascii=False) for path in (self.before, self.after) if path)
        return f"{self.verb}({', '.join(paths)})"


def create(path: str) -> Change:
    """Add an object, or adopt the one that is there."""
    return Change(None, path)


def replace(old_path: str, new_path: str) -> Change:
    """Give a routine, view, trigger or event another definition."""
    return Change(old_path, new_path)


def drop(path: str) -> Change:
    """Remove an object. The path is its last definition, for the downgrade."""
    return Change(path, None)


def reverse(changes: Iterable[Change]) -> list[Change]:
    return [Change(change.after, change.before) for change in reversed(list(changes))]


def declared_in(revision: Script) -> list[Change]:
    """A revision's `changes`. One that is written by hand with `op` may have none."""
    listed = getattr(revision.module, "changes", ())
    is_ours = isinstance(listed, list | tuple) and all(isinstance(c, Change) for c in listed)
    return list(listed) if is_ours else []


class Frozen:
    """The frozen SQL of one migrations folder."""

    def __init__(self, scripts: ScriptDirectory, project: Project | None = None) -> None:
        self.scripts = scripts
        self.project = project or at_migrations(Path(scripts.dir))
        self.folder = Path(scripts.dir).absolute() / "sql"
        self._read: dict[str, Definition] = {}

    def __getitem__(self, path: str) -> Definition:
        if path not in self._read:
            definition = read_definition(self.folder / path)
            if self.project.is_rehearsal:
                definition = KINDS[definition.kind].disabled(definition)
            self._read[path] = definition
        return self._read[path]

    def path_of(self, definition: Definition) -> str:
        assert definition.place, "it has to be a frozen one"
        return definition.place.path.relative_to(self.folder).as_posix()

    def subject(self, change: Change) -> Definition:
        """The object that a change is about."""
        path = change.after or change.before
        assert path
        return self[path]

    def changes_in(self, revision: Script) -> list[Change]:
        return declared_in(revision) or self.manifest(revision.revision) or []

    def manifest(self, revision: str) -> list[Change] | None:
        """Alembic's stock template has no place for `changes`, so they stand beside the SQL."""
        file = self.folder / revision / MANIFEST
        if not file.exists():
            return None
        try:
            return [Change(**change) for change in json.loads(read_text(file))]
        except (ValueError, TypeError) as error:
            raise DeployError(f"Cannot read {file}: {error}. Restore it.") from None

    def history(self, revision: Revisions) -> list[Script]:
        """The revisions that lead to one, oldest first."""
        if not revision:
            return []
        if isinstance(revision, frozenset):
            return [script for script in self.history("heads") if script.revision in revision]
        return list(self.scripts.iterate_revisions(revision, "base", implicit_base=True))[::-1]

    def tips_at(self, revision: Revisions) -> dict[Key, list[str | None]]:
        """Each object's last file on each branch that no later revision has overruled."""
        ancestry: dict[str, int] = {}  # as bit masks
        tips: dict[Key, dict[int, str | None]] = {}
        for number, script in enumerate(self.history(revision)):
            parents = (*to_tuple(script.down_revision, ()), *to_tuple(script.dependencies, ()))
            mask = 1 << number
            for parent in self.scripts.get_revisions(parents):
                mask |= ancestry.get(parent.revision, 0)
            ancestry[script.revision] = mask
            for change in self.changes_in(script):
                key = self.subject(change).key
                others = {n: path for n, path in tips.get(key, {}).items() if not mask >> n & 1}
                tips[key] = others | {number: change.after}
        return {key: list(paths.values()) for key, paths in tips.items()}

    def paths_at(self, revision: Revisions) -> dict[Key, str]:
        """The file that defines each object at a revision, in order of first creation."""
        tips = self.tips_at(revision).items()
        return {key: kept[-1] for key, paths in tips if (kept := [p for p in paths if p])}

    def first_paths(self) -> dict[Key, str]:
        """The file with which each object began."""
        changes = (change for s in self.history("heads") for change in self.changes_in(s))
        paths: dict[Key, str] = {}
        for change in changes:
            if change.after:
                paths.setdefault(self[change.after].key, change.after)
        return paths

    def objects_at(self, revision: Revisions) -> list[Definition]:
        return [self[path] for path in self.paths_at(revision).values()]

    def conflicts_at(self, revision: Revisions) -> dict[Key, list[str | None]]:
        return {
            key: paths
            for key, paths in self.tips_at(revision).items()
            if len(paths) > 1 and len({path and self[path] for path in paths}) > 1
        }

    def refuse_conflicts(self, revision: Revisions) -> None:
        for (kind, name), paths in self.conflicts_at(revision).items():
            sides = " and ".join(path or "a drop" for path in paths)
            raise DeployError(
                f"Two branches both changed the {kind.lower()} {name}: {sides}. Make its file say "
                "what is right, and run `lifekit revision` after the merge to settle it."
            )

    def trigger_order(self, state: Mapping[Key, str]) -> dict[Group, list[str]]:
        keys = [key for key in state if key[0] is Kind.TRIGGER]
        keys.sort(key=lambda key: self._seniority.get(key, len(self._seniority)))
        return expected_order(self[state[key]] for key in keys)

    @cached_property
    def _seniority(self) -> dict[Key, int]:
        """Each object's rank by its first creation, which dropping it does not change."""
        return {key: rank for rank, key in enumerate(self.tips_at("heads"))}
