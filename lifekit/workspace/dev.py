"""The parts of `lifekit dev` that lint what changed and watch for saves."""

from collections.abc import Iterator, Set
from pathlib import Path

from lifekit.deploy.config import CONFIG
from lifekit.deploy.project import Project
from lifekit.lint.linter import lint_some
from lifekit.lint.report import Report, apply_baseline
from lifekit.sql.definition import Key, Kind
from lifekit.sql.ordering import may_use
from lifekit.workspace.syncing import Synced, Syncer


def lint_after(synced: Synced, syncer: Syncer, *, is_first: bool, also: Set[Key]) -> Report:
    """Lint the changed objects and their users. Lint all at first, as tables may have changed."""
    programs, history = syncer.programs(), syncer.history
    changed = {each.key for each in (*synced.deployed, *synced.dropped)}
    keys: set[Key] = set(programs) if is_first else changed & programs.keys()
    names = {name for _, name in changed} if not is_first else set()
    while names:
        users = {
            key
            for key, program in programs.items()
            if key not in keys and may_use(program.definition, names)
            if any(not names.isdisjoint(used) for used in program.definition.uses)
        }
        keys |= users
        names = {name for kind, name in users if kind not in (Kind.TRIGGER, Kind.EVENT)}
    keys |= also & programs.keys()
    report = lint_some(syncer.catalog, programs, sorted(keys)) if keys else Report()
    apply_baseline(report, history.project)
    report.stale = []  # only a full lint can tell which baseline entries are stale
    return report


def saves(project: Project) -> Iterator[bool]:
    """Yield once when the watch starts, and then after each save.

    The value is True if more than routines changed, so that the tables may need migrating.
    """
    from watchfiles import watch  # loaded late: only this needs it

    folders = [project.procedures, project.migrations, *filter(None, [project.rows])]
    others = [project.root / CONFIG, *project.stand_ins.values()]
    is_watching, state = False, _state(folders, others)
    while True:
        there = [each for each in folders if each.is_dir()] or [project.root / CONFIG]
        for changes in watch(
            *there, debounce=150, step=15, rust_timeout=200, yield_on_timeout=True
        ):
            if state != (state := _state(folders, others)):
                break  # restart the watch: a git checkout may have replaced its folder
            if changes or not is_watching:
                yield any(Path(path).is_relative_to(project.migrations) for _, path in changes)
            is_watching = True
        yield True


def _state(folders: list[Path], files: list[Path]) -> list[int]:
    return [each.is_dir() and each.stat().st_ino for each in folders] + [
        each.is_file() and each.stat().st_mtime_ns for each in files
    ]
