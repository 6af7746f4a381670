"""What a revision declares, and what the declarations add up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from alembic.script import Script, ScriptDirectory

from lifekit.deploy.definition import Definition, Key, read_definition


@dataclass(frozen=True)
class Change:
    """One object's frozen file before and after, relative to migrations/sql."""

    before: str | None
    after: str | None

    def __str__(self) -> str:
        verb = "replace" if self.before and self.after else "create" if self.after else "drop"
        paths = (path.replace('"', r"\"") for path in (self.before, self.after) if path)
        return "{}({})".format(verb, ", ".join(f'"{path}"' for path in paths))


def create(path: str) -> Change:
    """Add a table, view or procedure."""
    return Change(None, path)


def replace(old_path: str, new_path: str) -> Change:
    """Give a view or procedure another definition."""
    return Change(old_path, new_path)


def drop(path: str) -> Change:
    """Remove an object. The path is its last definition, for the downgrade."""
    return Change(path, None)


def reverse(changes: Iterable[Change]) -> list[Change]:
    return [Change(change.after, change.before) for change in reversed(list(changes))]


def declared_in(revision: Script) -> list[Change]:
    """A revision's `changes`. One that is written by hand with `op` may have none."""
    return list(getattr(revision.module, "changes", ()))


class Frozen:
    """The frozen SQL of one migrations folder."""

    def __init__(self, scripts: ScriptDirectory) -> None:
        self.scripts = scripts
        self.folder = Path(scripts.dir) / "sql"
        self._read: dict[str, Definition] = {}

    def __getitem__(self, path: str) -> Definition:
        if path not in self._read:
            self._read[path] = read_definition(self.folder / path)
        return self._read[path]

    def subject(self, change: Change) -> Definition:
        """The object that a change is about."""
        path = change.after or change.before
        assert path
        return self[path]

    def paths_at(self, revision: str | tuple[str, ...]) -> dict[Key, str]:
        """The file that defines each object at a revision, in order of creation."""
        paths: dict[Key, str] = {}
        for script in reversed(list(self.scripts.iterate_revisions(revision, "base"))):
            for change in declared_in(script):
                if change.after:
                    paths[self[change.after].key] = change.after
                else:
                    del paths[self.subject(change).key]
        return paths

    def objects_at(self, revision: str | tuple[str, ...]) -> list[Definition]:
        return [self[path] for path in self.paths_at(revision).values()]
