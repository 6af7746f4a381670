"""Fold new edits and steps into the newest revision."""

import ast
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from alembic.script import Script

from lifekit import signals
from lifekit.deploy.bridge.operations import DEPLOY, write_manifest
from lifekit.deploy.revisions import coherence, notes, row_files
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.freezing import Pending, freeze
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.errors import DeployError
from lifekit.files import write_whole
from lifekit.sql.definition import Kind
from lifekit.sql.file_text import read_text
from lifekit.sql.ordering import used_first

_IMPORT = re.compile(r"(?m)^from lifekit\.deploy import ([\w, ]+)$")


def amend(
    history: RevisionHistory, found: list[Pending], steps: Mapping[str, Sequence[Path]]
) -> Path:
    """Add edits to the newest revision, and return its Python file.

    Its id, message and own code stay. Steps that are given replace those of their phase.
    """
    if len(heads := history.scripts.get_heads()) != 1:
        raise DeployError("There is no one newest revision to amend. Run this without --amend.")
    script = history.scripts.get_revision(heads[0])
    file, folder = Path(script.path), history.folder / script.revision
    source = read_text(file)
    has_manifest = history.manifest(script.revision) is not None and DEPLOY in source
    if not (has_manifest or (_list_in(source) and _IMPORT.search(source))):
        raise DeployError(f"{file} has no list of changes to add to. Run this without --amend.")
    managed = {*history.paths_at("heads"), *(item.definition.key for item in found)}
    managed -= {item.definition.key for item in found if not item.file}
    with signals.deferred(), tempfile.TemporaryDirectory() as name:
        old = Path(name) / "old"
        shutil.copytree(folder, old) if folder.exists() else old.mkdir()
        merged = _merged(history, script, found, old)
        try:
            for stale in (*folder.glob("*.sql"), *(folder / p for p in steps if steps[p])):
                stale.unlink() if stale.is_file() else shutil.rmtree(stale, ignore_errors=True)
            objects = {key for key in managed if key[0] is not Kind.TABLE}
            notes.freeze_steps(folder, steps, objects, history.project.own_names)
            coherence.check(history, found, script.revision)
            changes = freeze(history, merged, script.revision)
            if has_manifest:
                write_manifest(history, script.revision, changes)
            else:
                write_whole(file, [_with_changes(source, changes).encode()])
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(old, folder)
            raise
    history.forget()
    return file


def _merged(
    history: RevisionHistory, script: Script, found: list[Pending], old: Path
) -> list[Pending]:
    """The revision's changes together with the new edits, relative to the revisions before it."""
    items = {}
    for change in history.changes_in(script):
        copy = old / Path(change.after).name if change.after else None
        items[history.key_of(change)] = Pending(history.subject(change), change.before, copy)
    for item in found:
        key = item.definition.key
        before = items[key].frozen_path if key in items else item.frozen_path
        items[key] = Pending(item.definition, before, item.file)
        is_as_before = item.file and before and history[before] == item.definition
        if item.file and before and key[0] is Kind.ROWS:
            is_as_before = row_files.is_frozen_as(history, before, item.definition)
        if (is_as_before and not script.is_merge_point) or not (item.file or before):
            del items[key]
    kept = used_first([item.definition for item in items.values() if item.file])
    gone = used_first([item.definition for item in items.values() if not item.file])
    return [items[each.key] for each in (*kept, *reversed(gone))]


def _list_in(source: str) -> ast.Assign | None:
    """The assignment to `changes` in a revision's Python file."""
    assignments = (each for each in ast.parse(source).body if isinstance(each, ast.Assign))
    return next((a for a in assignments if ast.unparse(a.targets[0]) == "changes"), None)


def _with_changes(source: str, changes: list[Change]) -> str:
    listed, lines = _list_in(source), source.split("\n")
    assert listed
    new = ["changes = [", *(f"    {change}," for change in changes), "]"]
    lines[listed.lineno - 1 : listed.end_lineno] = new if changes else ["changes = ()"]

    def importing(found: re.Match[str]) -> str:
        names = set(found[1].replace(",", " ").split()) - {"create", "replace", "drop"}
        names |= {change.verb for change in changes}
        return f"from lifekit.deploy import {', '.join(sorted(names))}"

    return _IMPORT.sub(importing, "\n".join(lines), count=1)
