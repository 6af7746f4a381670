"""Compare the files under rows/ with their frozen copies, and write the frozen form of an edit."""

import hashlib
import logging
from pathlib import Path

from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key
from lifekit.sql.file_text import decoded, read_bytes
from lifekit.sql.rows import note_in, read_rows, rows_definition
from lifekit.sql.sources import sql_files
from lifekit.text import CODE_PAGE

log = logging.getLogger("lifekit.deploy")


def working_rows(folder: Path | None) -> dict[Key, Definition]:
    found: dict[Key, Definition] = {}
    for path in sql_files(folder) if folder and folder.is_dir() else ():
        if (file := decoded(read_bytes(path), path)).is_guessed:
            log.warning("Warning: %s is not UTF-8, and was read as %s.", path, CODE_PAGE)
        definition = rows_definition(file.text, path)
        if (first := found.setdefault(definition.key, definition)) is not definition:
            raise DeployError(f"{first.place} and {path} both hold the {first}. Make them one.")
    return found


def is_frozen_as(history: RevisionHistory, path: str, working: Definition) -> bool:
    """Whether a frozen file has the same rows. An unchanged file is not even parsed."""
    if note_in(history[path], "sha256") == _digest(working):
        return True
    return not note_in(working, "base") and read_rows(working).is_like(history.rows(path))


def frozen_text(history: RevisionHistory, working: Definition, base: str | None) -> str:
    if working.place and working.place.path.is_relative_to(history.folder):
        return working.rest  # of a revision that is being amended
    earlier = history.rows(base) if base else None
    return read_rows(working).frozen_text(_digest(working), base, earlier)


def _digest(working: Definition) -> str:
    return hashlib.sha256(working.rest.encode()).hexdigest()
