"""A project's revisions and their frozen SQL, and what they add up to."""

import json
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from alembic.script import Script, ScriptDirectory
from alembic.util import to_tuple

from lifekit.deploy.config import Site
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.kinds.trigger import Chains, Group, expected_order
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import notes
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from lifekit.sql.adapting import adapted
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.file_text import decoded, read_bytes, read_text
from lifekit.sql.rows import FROZEN_SUFFIX, RowSet, note_in, read_rows, rows_definition
from lifekit.sql.schemas import mapped
from lifekit.sql.server import Server
from lifekit.sql.sources import read_definition, read_folder
from lifekit.sql.statement import Statement
from lifekit.sql.step_file import Reading, StepFile

MANIFEST = "changes.json"
_MOST_ROW_SETS = 16  # that stay in memory
Revisions: TypeAlias = str | tuple[str, ...] | frozenset[str]  # a set lists all that are applied


def declared_in(revision: Script) -> list[Change]:
    """The changes in a revision's module: its list `changes`, and any other list of them."""
    members = vars(revision.module)
    lists = (
        listed
        for listed in (members.get("changes"), *members.values())
        if isinstance(listed, list | tuple) and all(isinstance(each, Change) for each in listed)
    )
    return list(dict.fromkeys(change for listed in lists for change in listed))


class RevisionHistory:
    """A project's revisions. Each file is read on first use, so a long history costs little."""

    def __init__(self, scripts: ScriptDirectory, project: Project) -> None:
        self.scripts, self.project = scripts, project
        self.folder = Path(scripts.dir).absolute() / "sql"
        self.written, self.site = self, Site()
        self.forget()

    def forget(self) -> None:
        """Empty the caches, as is needed after a revision has been written."""
        self._read: dict[str, Definition] = {}
        self._views: list[RevisionHistory] = []
        self._contents: dict[str, bytes] = {}
        self._rows: dict[str, RowSet] = {}
        self._files: dict[Key, Definition] = {}
        self._keys: dict[str, Key] = {}
        self._changes: dict[str, list[Change]] = {}
        self._lines: dict[Revisions, list[Script]] = {}
        self._tips: dict[Revisions, dict[Key, list[str | None]]] = {}

    def __getitem__(self, path: str) -> Definition:
        if path not in self._read:
            is_written = self.written is self
            self._read[path] = self._parse(path) if is_written else self.adapted(self.written[path])
        return self._read[path]

    def _parse(self, path: str) -> Definition:
        file, data = self.folder / path, self.content(path)
        if path.endswith(FROZEN_SUFFIX):
            return rows_definition(decoded(data, file, is_frozen=True).text, file)
        return read_definition(file, data)

    def rows(self, path: str) -> RowSet:
        """All rows of a table at a frozen file, which may hold only an edit to an earlier one."""
        edits: dict[str, Definition] = {}
        while path not in self._rows and (base := note_in(self[path], "base")):
            if edits.setdefault(path, self[path]) and base in edits:
                raise DeployError(f"{self.folder / path} is its own base. Restore it.")
            path = base
        rows = self._rows.pop(path) if path in self._rows else read_rows(self[path])
        self._rows[path] = rows  # as the latest in use
        for later, edit in reversed(edits.items()):
            rows, path = rows.with_edit(edit), later
        self._rows[path] = rows
        while len(self._rows) > _MOST_ROW_SETS:
            del self._rows[next(iter(self._rows))]
        return rows

    def under(self, settings: Settings) -> "RevisionHistory":
        """The history with the chosen environment's map applied. Its `written` has no map."""
        if (site := self.project.site(settings)) == self.site:
            return self
        if not (view := next((each for each in self._views if each.site == site), None)):
            self._views.append(view := copy(self.written))
            view.site, view._read = site, {}
        return view

    def adapted(self, definition: Definition) -> Definition:
        if definition.kind in (Kind.ROWS, Kind.GRANT):
            return definition
        if self.site.disables_events and definition.kind in KINDS:
            definition = KINDS[definition.kind].disabled(definition)
        rest = mapped(definition.rest, self.site.schemas, definition.context.sql_mode)
        return definition if rest == definition.rest else replace(definition, rest=rest)

    def working_files(self) -> dict[Key, Definition]:
        """The definitions in the project's working files, which are read only once."""
        self._files |= {} if self._files else read_folder(self.project.procedures)
        return self._files

    def step_file(self, path: Path, server: Server | None = None) -> StepFile:
        site, is_undo = self.site, path.parent.name in notes.UNDOING
        return StepFile(path, Reading(site.schemas, is_undo, server, site.disables_events))

    def adapted_call(self, statement: Statement) -> Statement:
        """An op call's statement, with the environment's map applied."""
        site = self.site
        return adapted(
            statement, site.schemas, disables_events=site.disables_events, is_dynamic=False
        )

    def content(self, path: str) -> bytes:
        if path not in self._contents:
            self._contents[path] = read_bytes(self.folder / path)
        return self._contents[path]

    def path_of(self, definition: Definition) -> str:
        assert definition.place, "it has to be a frozen one"
        return definition.place.path.relative_to(self.folder).as_posix()

    def subject(self, change: Change) -> Definition:
        """The object that a change is about."""
        path = change.after or change.before
        assert path
        return self[path]

    def key_of(self, change: Change) -> Key:
        """The kind and name of a change's object, found by parsing at most one of its files."""
        key = self._keys.get(change.after or "") or self._keys.get(change.before or "")
        key = key or self.subject(change).key
        for path in (change.before, change.after):
            if path:
                self._keys[path] = key
        return key

    def changes_in(self, revision: Script) -> list[Change]:
        name = revision.revision
        if name not in self._changes:
            self._changes[name] = declared_in(revision) or self.manifest(name) or []
        return self._changes[name]

    def steps(self, revision: str, phase: str) -> list[Path]:
        return notes.steps_in(self.folder / revision, phase)

    def can_undo(self, revision: str) -> bool:
        forward = self.steps(revision, notes.BEFORE) or self.steps(revision, notes.AFTER)
        return not forward or any(self.steps(revision, phase) for phase in notes.UNDOING)

    def settles(self, path: str | None, hotfix: Definition | None) -> bool:
        """Whether a frozen file was written by someone who had pulled that live text."""
        if not (path and hotfix):
            return False
        note = notes.read((self.folder / path).with_name(notes.NOTE))
        return notes.fingerprint(hotfix) in note.get("settles", ())

    def manifest(self, revision: str) -> list[Change] | None:
        """The changes in a revision's changes.json, which a joined project's revisions use."""
        file = self.folder / revision / MANIFEST
        if not file.exists():
            return None
        try:
            return [Change(**change) for change in json.loads(read_text(file))]
        except (ValueError, TypeError) as error:
            raise DeployError(f"Cannot read {file}: {error}. Restore it.") from None

    def leading_to(self, revision: Revisions) -> list[Script]:
        """The revisions that lead to one, oldest first."""
        if not revision:
            return []
        if isinstance(revision, frozenset):
            return [script for script in self.leading_to("heads") if script.revision in revision]
        if revision not in self._lines:
            found = self.scripts.iterate_revisions(revision, "base", implicit_base=True)
            self._lines[revision] = list(found)[::-1]
        return list(self._lines[revision])

    def parents_of(self, script: Script) -> list[str]:
        """The revisions that it follows or depends on."""
        names = (*to_tuple(script.down_revision, ()), *to_tuple(script.dependencies, ()))
        named = map(self.scripts.get_revision, names)  # a name may be a label
        return [each.revision for each in named]

    def tips_at(self, revision: Revisions) -> dict[Key, list[str | None]]:
        """Each object's newest frozen file on each branch, or None where a branch dropped it."""
        if revision not in self._tips:
            scripts = self.leading_to(revision)
            applied = frozenset(script.revision for script in scripts)
            self._tips[revision] = self._tips.get(applied) or self._tips_of(scripts)
            self._tips.setdefault(applied, self._tips[revision])
        return self._tips[revision]

    def _tips_of(self, scripts: list[Script]) -> dict[Key, list[str | None]]:
        for script in reversed(scripts):  # the newest files are those that are needed anyway
            for change in self.changes_in(script):
                self.key_of(change)
        ancestry: dict[str, int] = {}  # as bit masks
        tips: dict[Key, dict[int, str | None]] = {}
        for number, script in enumerate(scripts):
            mask = 1 << number
            for parent in self.parents_of(script):
                mask |= ancestry.get(parent, 0)
            ancestry[script.revision] = mask
            for change in self.changes_in(script):
                key = self.key_of(change)
                others = {n: path for n, path in tips.get(key, {}).items() if not mask >> n & 1}
                tips[key] = others | {number: change.after}
        return {key: list(paths.values()) for key, paths in tips.items()}

    def paths_at(self, revision: Revisions) -> dict[Key, str]:
        """The file that defines each object at a revision, in order of first creation."""
        tips = self.tips_at(revision).items()
        return {key: kept[-1] for key, paths in tips if (kept := [p for p in paths if p])}

    def first_paths(self) -> dict[Key, str]:
        """The file with which each object began."""
        changes = (change for s in self.leading_to("heads") for change in self.changes_in(s))
        paths: dict[Key, str] = {}
        for change in changes:
            if change.after:
                paths.setdefault(self.key_of(change), change.after)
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

    def firing_order(self, triggers: Iterable[Definition]) -> dict[Group, Chains]:
        """The order that the triggers have if each is created when its first revision runs."""
        given = {each.key: each for each in triggers}
        keys = dict.fromkeys(key for key in (*self.tips_at("heads"), *given) if key in given)
        return expected_order(given[key] for key in keys)
