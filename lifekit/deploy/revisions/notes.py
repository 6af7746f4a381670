"""What a revision's folder holds beside its frozen objects: steps, and a note about itself."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lifekit.errors import DeployError
from lifekit.files import write_whole
from lifekit.sql import step_rules
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.file_text import read_text
from lifekit.sql.merging import refuse_conflict_marks
from lifekit.sql.references import comparable
from lifekit.sql.sources import file_stem
from lifekit.sql.step_file import Reading, StepFile, as_text

PHASES = BEFORE, AFTER, UNDO, UNDO_AFTER = ("before", "after", "undo", "undo_after")
UNDOING = (UNDO, UNDO_AFTER)
NOTE = "revision.json"  # which hotfixes its author had pulled
PULLED = "pulled.json"  # the hotfixes that `pull` has brought in since the last revision


def steps_in(folder: Path, phase: str) -> list[Path]:
    return sorted((folder / phase).glob("*.sql"))


def freeze_steps(
    folder: Path,
    steps: Mapping[str, Sequence[Path]],
    managed: Collection[Key],
    own_names: Collection[str],
) -> None:
    """Check the step files, and copy them into a revision's folder.

    A file with an up and a down half, as goose and dbmate write them, is its own undo.
    """
    two_way: list[Path] = []
    has_undo = any(map(steps.get, UNDOING))
    for phase in PHASES:
        paths = steps.get(phase) or (two_way[::-1] if phase == UNDO and not has_undo else [])
        for number, path in enumerate(paths, 1):
            data = step_rules.to_freeze(path)
            file = StepFile(path, Reading(is_undo=phase in UNDOING), as_text(data))
            refuse_conflict_marks(file.text, path)
            step_rules.refuse_unnamed_code_page(file, data)
            if faults := list(step_rules.faults(file, managed, own_names)):
                raise DeployError("\n".join(faults))
            two_way += [path] * (file.has_down_half and phase not in UNDOING)
            (folder / phase).mkdir(parents=True, exist_ok=True)
            place = str(number).zfill(len(str(len(paths))))
            (folder / phase / f"{place}_{file_stem(path.stem, set())}.sql").write_bytes(data)
        if two_way and not has_undo and phase == AFTER:
            _refuse_partial_undo([*steps.get(BEFORE, ()), *steps.get(AFTER, ())], two_way)


def _refuse_partial_undo(forward: list[Path], two_way: list[Path]) -> None:
    if one_way := [str(path) for path in forward if path not in two_way]:
        raise DeployError(
            f"{two_way[0]} has a half that undoes it, and {one_way[0]} has none. Give each one, "
            "or name the whole undo with --undo."
        )


def fingerprint(definition: Definition) -> str:
    words = comparable(definition.rest, definition.context.sql_mode)
    return hashlib.sha256(json.dumps([*definition.key, words]).encode()).hexdigest()


def note_pulled(sql_folder: Path, hotfixes: Iterable[Definition], blocking: Iterable[Key]) -> None:
    """Record pulled hotfixes, so that the next revision may replace exactly those texts."""
    if new := {str(each).lower(): fingerprint(each) for each in hotfixes}:
        keys = sorted({*blocking_hotfixes(sql_folder), *blocking})
        _write(sql_folder / PULLED, read(sql_folder / PULLED) | new | {"blocking": keys})


def blocking_hotfixes(sql_folder: Path) -> list[Key]:
    """The objects whose pulled hotfixes stop a pending revision from being deployed.

    The next revision has to include each, even if its file is unchanged.
    """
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
