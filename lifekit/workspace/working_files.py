"""Read a project's working files again and again, as they are edited."""

import re
from pathlib import Path
from typing import NamedTuple

from lifekit.deploy.revisions.freezing import inheriting
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.sources import definitions_of, scan_folder


class FileError(NamedTuple):
    """Why a file could not be deployed."""

    message: str  # it names the place too
    file: Path | None = None
    line: int | None = None

    def __str__(self) -> str:
        return self.message


class WorkingFiles:
    """It parses a file again only when that has changed."""

    def __init__(self, history: RevisionHistory) -> None:
        self._history, self._newest = history, history.paths_at("heads")
        self._parsed: dict[Path, tuple[bytes, list[Definition]]] = {}
        self.errors: list[FileError] = []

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
                line = re.search(rf"{re.escape(path.name)}, line (\d+)", str(error))
                self.errors.append(FileError(str(error), path, int(line[1]) if line else 1))
        return definitions

    def _as_deployed(self, definition: Definition) -> Definition:
        history = self._history
        if history.project.keeps_context and definition.key in self._newest:
            definition = inheriting(definition, history.written[self._newest[definition.key]])
        return history.adapted(definition)
