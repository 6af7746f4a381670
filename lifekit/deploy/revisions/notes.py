"""What a revision's folder holds beside its frozen objects: steps, and a note about itself."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lifekit.deploy.sql.definition import Definition, Key, Kind
from lifekit.deploy.sql.merging import refuse_conflict_marks
from lifekit.deploy.sql.references import comparable
from lifekit.deploy.sql.sources import file_stem, read_text
from lifekit.deploy.sql.step_file import StepFile, to_freeze
from lifekit.errors import DeployError
from lifekit.files import write_whole

BEFORE, AFTER, UNDO = "before", "after", "undo"
NOTE = "revision.json"  # a revision that has one is held to the refusals that came with it
PULLED = "pulled.json"  # the hotfixes that `pull` has brought in since the last revision


def steps_in(folder: Path, phase: str) -> list[Path]:
    return sorted((folder / phase).glob("*.sql"))


def freeze_steps(folder: Path, steps: Mapping[str, Sequence[Path]], managed: Iterable[Key]) -> None:
    managed = set(managed)
    for phase, paths in steps.items():
        for number, path in enumerate(paths, 1):
            data = to_freeze(path)
            file = StepFile(path, data)
            refuse_conflict_marks(file.text, path)
            file.check()
            refuse_managed_objects(file, managed)
            (folder / phase).mkdir(parents=True, exist_ok=True)
            place = str(number).zfill(len(str(len(paths))))
            (folder / phase / f"{place}_{file_stem(path.stem, set())}.sql").write_bytes(data)


def refuse_managed_objects(file: StepFile, managed: set[Key]) -> None:
    for statement in file:
        for kind, database, name in statement.objects if statement.verb != "DROP" else ():
            if (kind, name.lower()) in managed:
                raise DeployError(
                    f"{file.path}, line {statement.line}: this defines the {kind.lower()} "
                    f"{database + '.' if database else ''}{name}, which a file in the project's "
                    "procedures holds. Change it there, and take this out of the step."
                )


def fingerprint(definition: Definition) -> str:
    words = comparable(definition.rest, definition.context.sql_mode)
    return hashlib.sha256(json.dumps([*definition.key, words]).encode()).hexdigest()


def note_pulled(sql_folder: Path, hotfixes: Iterable[Definition], blocking: Iterable[Key]) -> None:
    """The next revision of each hotfix may replace that very text."""
    if new := {str(each).lower(): fingerprint(each) for each in hotfixes}:
        keys = sorted({*blocking_hotfixes(sql_folder), *blocking})
        _write(sql_folder / PULLED, read(sql_folder / PULLED) | new | {"blocking": keys})


def blocking_hotfixes(sql_folder: Path) -> list[Key]:
    """They hold up a pending revision, so a further one must settle them, even with its text."""
    return [(Kind(kind), name) for kind, name in read(sql_folder / PULLED).get("blocking", ())]


def write_note(folder: Path, changed: Iterable[Definition]) -> None:
    pulled = read(folder.parent / PULLED)
    names = (str(each).lower() for each in changed)
    folder.mkdir(parents=True, exist_ok=True)
    settled = read(folder / NOTE).get("settles", [])  # of a revision that is amended
    _write(folder / NOTE, {"settles": settled + [pulled[n] for n in names if n in pulled]})


def read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(file))) if file.exists() else {}
    except (ValueError, TypeError) as error:
        raise DeployError(f"Cannot read {file}: {error}. Restore it.") from None


def _write(file: Path, value: Mapping[str, object]) -> None:
    write_whole(file, [json.dumps(value).encode(), b"\n"])
