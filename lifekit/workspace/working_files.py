"""The files as they are now, in the place of the newest frozen copies."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from lifekit.deploy.revisions.freezing import inheriting
from lifekit.deploy.revisions.history import RevisionHistory, Revisions
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.sources import definitions_of, scan_folder


class WorkingFiles:
    """It parses a file again only when that has changed."""

    def __init__(self, history: RevisionHistory) -> None:
        self._history, self._newest = history, history.paths_at("heads")
        self._parsed: dict[Path, tuple[bytes, list[Definition]]] = {}
        self.errors: list[str] = []

    def read(self) -> dict[Key, Definition]:
        """But for the grants. A broken file counts as it last was, and is named in `errors`."""
        self.errors = []
        found = scan_folder(self._history.project.procedures, {}, self._parse).items()
        return {k: d for k, d in found if isinstance(d, Definition) and k[0] is not Kind.GRANT}

    def _parse(self, data: bytes, path: Path) -> list[Definition]:
        known, definitions = self._parsed.get(path, (None, []))
        if data != known:
            try:
                definitions = list(map(self._as_deployed, definitions_of(data, path)))
                self._parsed[path] = data, definitions
            except DeployError as error:
                self.errors.append(str(error))
        return definitions

    def _as_deployed(self, definition: Definition) -> Definition:
        history = self._history
        if history.project.keeps_context and definition.key in self._newest:
            definition = inheriting(definition, history.written[self._newest[definition.key]])
        return history.adapted(definition)


class WorkingHistory(RevisionHistory):
    """At every revision it has the given objects, so that a repair deploys those."""

    def __init__(
        self, history: RevisionHistory, wanted: Iterable[Definition], unwanted: Iterable[Definition]
    ) -> None:
        vars(self).update(vars(history))
        self._read = {path_for(each.key): each for each in wanted}
        self._keys = {path: each.key for path, each in self._read.items()}
        self._working: dict[Key, list[str | None]] = {k: [p] for p, k in self._keys.items()}
        for each in unwanted:
            self._read[path_for(each.key)] = replace(each, place=None)
            self._keys[path_for(each.key)] = each.key
        first = (key for key in history.tips_at("heads") if key in self._working)
        self._working = {
            key: self._working[key] for key in first
        } | self._working  # in the order of their creation

    def tips_at(self, revision: Revisions) -> dict[Key, list[str | None]]:
        return self._working

    def settles(self, path: str | None, hotfix: Definition | None) -> bool:
        return True


def path_for(key: Key) -> str:
    return " ".join(key)
