"""Compare procedures/ with the newest frozen copies, and freeze what differs."""

import os
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, replace
from pathlib import Path

from alembic.operations import MigrateOperation

from lifekit.db import target
from lifekit.deploy.database.kinds.trigger import group_of
from lifekit.deploy.revisions import notes, row_files
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.errors import DeployError
from lifekit.files import write_whole
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.file_text import decoded, read_bytes
from lifekit.sql.grants import Grant
from lifekit.sql.merging import refuse_conflict_marks
from lifekit.sql.ordering import used_first
from lifekit.sql.rows import FROZEN_SUFFIX
from lifekit.sql.schemas import OWN
from lifekit.sql.sources import file_stem, freezes_as, scan_folder, script_for


@dataclass
class Pending(MigrateOperation):
    """An object whose file is new, edited or gone."""

    definition: Definition
    frozen_path: str | None
    file: Path | None  # None if it is to be dropped

    def to_diff_tuple(self) -> tuple[str, str]:
        verb = "drop" if not self.file else "replace" if self.frozen_path else "create"
        if self.definition.kind is Kind.ROWS:
            verb = "change" if self.file else "release"
        return verb, str(self.definition)


def pending(history: RevisionHistory, procedures: Path, *, merging: bool = False) -> list[Pending]:
    """The objects for the next revision. If that is `merging`, also the heads' conflicts."""
    history = history.written
    newest = {key: path for key, path in history.paths_at("heads").items() if key[0] != Kind.TABLE}
    unsettled = set(notes.blocking_hotfixes(history.folder))
    if merging or len(history.scripts.get_heads()) == 1:
        unsettled |= history.conflicts_at("heads").keys()
    # Only the files that differ from their frozen copies are parsed, and those of triggers.
    settled = (
        key for key in newest.keys() - unsettled if key[0].has_code and key[0] is not Kind.TRIGGER
    )
    files = scan_folder(procedures, {history.content(newest[key]): key for key in settled})
    parsed = {key: each for key, each in files.items() if isinstance(each, Definition)}
    _check_placements(parsed, newest)
    _check_grants(parsed, files.keys())
    edited = {}
    for key, definition in parsed.items():
        old = history[newest[key]] if key in newest else None
        if old and key[0].has_code and history.project.keeps_context:
            definition = inheriting(definition, old)
        is_same = old and (definition == old or key[0] is Kind.GRANT)  # a grant has no text
        if not is_same or key in unsettled:
            edited[key] = definition
    for key, rows in row_files.working_rows(history.project.rows).items():
        files[key] = rows
        if key in unsettled or not (
            key in newest and row_files.is_frozen_as(history, newest[key], rows)
        ):
            edited[key] = rows
    gone = [history[path] for key, path in newest.items() if key not in files]
    return [
        *(
            Pending(each, newest.get(each.key), each.place and each.place.path)
            for each in used_first(list(edited.values()))
        ),
        *(Pending(each, newest[each.key], None) for each in reversed(used_first(gone))),
    ]


def inheriting(definition: Definition, old: Definition) -> Definition:
    """The definition, with the old one's DEFINER and session settings where it has none."""
    stated, kept = definition.context, old.context
    if (stated.charset or kept.charset) != kept.charset or not (
        definition.rest.isascii() or stated.charset or kept.charset == "utf8mb4"
    ):
        kept = kept._replace(charset=None, collation=None)  # they would garble the new text
    definition = replace(definition, context=stated.or_else(kept))
    return definition.with_definer(definition.definer or old.header.definer)


def freeze(history: RevisionHistory, found: list[Pending], revision: str) -> list[Change]:
    """Give each new or edited object a file in the revision's own folder."""
    _refuse_other_databases(history, found)
    changes: list[Change] = []
    stems: set[str] = set()
    sharing = Counter(item.file for item in found)
    contents = {file: read_bytes(file) for file in sharing if file and file.is_file()}
    for file, data in contents.items():
        refuse_conflict_marks(data.decode(errors="replace"), file)
    (history.folder / revision).mkdir(parents=True, exist_ok=True)
    for item in found:
        path = None
        if item.file and item.definition.kind is Kind.ROWS:
            path = f"{revision}/{file_stem(item.definition.name, stems)}{FROZEN_SUFFIX}"
            text = row_files.frozen_text(history, item.definition, item.frozen_path)
            (history.folder / path).write_bytes(text.encode())
        elif item.file:
            path = f"{revision}/{file_stem(item.definition.name, stems)}.sql"
            data = contents.get(item.file, b"") if sharing[item.file] == 1 else b""
            text = _frozen_text(item.definition, data, item.file)
            (history.folder / path).write_bytes(text.encode())
        changes.append(Change(item.frozen_path, path))
    notes.write_note(history.folder / revision, (item.definition for item in found))
    (history.folder / notes.PULLED).unlink(missing_ok=True)
    mark_as_generated(history.project.root, history.folder)
    return changes


def mark_as_generated(root: Path, sql_folder: Path) -> list[str]:
    """Mark the frozen files in .gitattributes, and return a line on that if it did.

    A review then shows each edit once, and git leaves the frozen line ends alone.
    """
    file, folder = root / ".gitattributes", Path(os.path.relpath(sql_folder, root)).as_posix()
    old, folder = file.read_bytes() if file.exists() else b"", folder.replace(" ", "[[:space:]]")
    lines = (f"{folder}/** -text", f"{folder}/*/*.* linguist-generated=true")
    if not (missing := [line for line in lines if line.encode() not in old]):
        return []
    gap = b"\n" if old and not old.endswith(b"\n") else b""
    write_whole(file, [old, gap, "".join(f"{line}\n" for line in missing).encode()])
    return ["Marked the frozen files as generated in .gitattributes"]


def _check_grants(files: dict[Key, Definition], managed: Set[Key]) -> None:
    for definition in (each for each in files.values() if each.kind is Kind.GRANT):
        grant = Grant.of(definition)
        if grant.routine and grant.routine not in managed:
            raise DeployError(
                f"{definition.place}: this grants on the {grant.on.lower()} {grant.name}, "
                "which no file creates. Take it out."
            )


def _refuse_other_databases(history: RevisionHistory, found: list[Pending]) -> None:
    """A grant goes on the target's database, which must not happen to one meant for another."""
    managed = {*history.paths_at("heads"), *(item.definition.key for item in found)}
    for each in (i.definition for i in found if i.file and i.definition.kind is Kind.GRANT):
        named, grant = each.place and each.place.database, Grant.of(each)
        if not named or (grant.routine or (Kind.VIEW, grant.name.lower())) in managed:
            continue
        usual = [target.resolve(url).database for url in filter(None, [os.getenv("LIFEKIT_URL")])]
        if named.replace("\\", "") not in (*history.project.own_names, *usual):
            raise DeployError(
                f"{each.place}: this grants on the database {named}, and a file may grant only on "
                f"the project's own. If that is meant, write ON {grant.place}, or map {named} to "
                f'"{OWN}" under [tool.lifekit.schemas]. If not, move the line into a step.'
            )


def _frozen_text(definition: Definition, data: bytes, file: Path) -> str:
    """The author's own file with its comments, if it holds just this object. Else a new text."""
    text = decoded(data, file, is_frozen=b"\r" not in data).text
    return text if freezes_as(text, definition) else script_for(definition)


def _check_placements(files: dict[Key, Definition], newest: dict[Key, str]) -> None:
    for trigger in (each for each in files.values() if each.kind is Kind.TRIGGER):
        side, other = trigger.trigger.placement or ("", "")
        if (key := (Kind.TRIGGER, other.lower())) in newest and key not in files:
            raise DeployError(
                f"{trigger.place}: the {trigger} says {side} {other}, which no file creates any "
                "more. Name another trigger, or take that clause out."
            )
        if key in files and group_of(files[key]) != group_of(trigger):
            raise DeployError(
                f"{trigger.place}: the {trigger} says {side} {other}, which fires on another table "
                "or at another moment. Name another trigger, or take that clause out."
            )
