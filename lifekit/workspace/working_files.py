"""Read a project's working files again and again, as they are edited."""

import re
from pathlib import Path
from typing import NamedTuple

from lifekit.deploy.revisions.freezing import inheriting
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key
from lifekit.sql.sources import definitions_of, scan_folder


class FileError(NamedTuple):
    """Why a file could not be deployed."""

    message: str  # it names the place too
    file: Path | None = None
    line: int | None = None

    @classmethod
    def of(cls, error: Exception) -> "FileError":
        """The error, at the last place in a file that its message names."""
        places = re.findall(r"((?:[A-Z]:)?[/\\].*?\.sql), line (\d+)", str(error))
        found = [(Path(file), int(line)) for file, line in places if Path(file).is_file()]
        return cls(str(error), *found[-1]) if found else cls(str(error))

    def __str__(self) -> str:
        return self.message


class WorkingFiles:
    """It parses a file again only when that has changed."""

    def __init__(self, history: RevisionHistory) -> None:
        self._history, self._newest = history, history.paths_at("heads")
        self._parsed: dict[Path, tuple[bytes, list[Definition]]] = {}
        self._last: dict[Key, Definition] = {}
        self.errors: list[FileError] = []

    def read(self) -> dict[Key, Definition]:
        """But for the grants. A broken file counts as it last was, and is named in `errors`."""
        self.errors = []
        try:
            found = scan_folder(self._history.project.procedures, {}, self._parse).items()
        except DeployError as error:  # such as an object in two files
            self.errors.append(FileError.of(error))
        else:
            self._last = {k: d for k, d in found if isinstance(d, Definition) and k[0].has_code}
        return self._last

    def _parse(self, data: bytes, path: Path) -> list[Definition]:
        known, definitions = self._parsed.get(path, (None, []))
        if data != known:
            try:
                definitions = list(map(self._as_deployed, definitions_of(data, path)))
                self._parsed[path] = data, definitions
            except DeployError as error:
                self.errors.append(FileError.of(error)._replace(file=path))
        return definitions

    def _as_deployed(self, definition: Definition) -> Definition:
        history = self._history
        if history.project.keeps_context and definition.key in self._newest:
            definition = inheriting(definition, history.written[self._newest[definition.key]])
        return history.adapted(definition)
