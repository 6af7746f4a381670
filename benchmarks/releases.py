"""What callers feel of whole releases and their rollbacks, and what trying first costs."""

import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.callers import under_load
from benchmarks.harness import heading, row, timed
from benchmarks.shop import Shop, piped
from lifekit.db.connection import Database
from lifekit.deploy import runner
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from lifekit.server import LocalServer

_ROUNDS, _CLIENTS = 10, 6
_MIXED = "mixed versions"
_OUTER = f"""CREATE PROCEDURE p0() BEGIN
    DO SLEEP(0.002); CALL helper(@v{{more}}); DO SLEEP(0.002);
    IF @v <> {{version}} THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = '{_MIXED}'; END IF;
END"""
_HELPER = "CREATE PROCEDURE helper(OUT v INT{}) SELECT {} + 0 * COUNT({}) INTO v FROM rents"
_INSERT = "CREATE PROCEDURE p0() REPLACE INTO rents (id, amount) VALUES (CONNECTION_ID(), 1)"
_FILL = "CREATE TRIGGER fill BEFORE INSERT ON rents FOR EACH ROW SET NEW.fee = 1"
_WITHOUT_TRIAL = (
    "import runpy; from lifekit.deploy.project import Project; Project.tries_first = {}; "
    "runpy.run_module('lifekit', run_name='__main__')"
)


@dataclass(frozen=True)
class Release:
    title: str
    old: dict[str, str]
    new: dict[str, str]
    steps: dict[str, str] = field(default_factory=dict)


def _pair(version: int, column: str = "amount", *, takes_more: bool = False) -> dict[str, str]:
    return {
        "p0": _OUTER.format(version=version, more=", 1" * takes_more),
        "helper": _HELPER.format(", more INT" * takes_more, version, column),
    }


_RENAME = "ALTER TABLE rents RENAME COLUMN {} TO {};"
_NEW_COLUMN = Release(
    "a required column with its trigger",
    {"p0": _INSERT},
    {"fill": _FILL},
    {
        "before": "ALTER TABLE rents ADD fee INT;",
        "after": "UPDATE rents SET fee = 1; ALTER TABLE rents MODIFY fee INT NOT NULL;",
        "undo": "ALTER TABLE rents MODIFY fee INT;",
        "undo-after": "ALTER TABLE rents DROP fee;",
    },
)
_RELEASES = (
    Release(
        "a renamed column",
        _pair(1),
        _pair(2, "price"),
        {"before": _RENAME.format("amount", "price"), "undo": _RENAME.format("price", "amount")},
    ),
    _NEW_COLUMN,
    Release("a helper's new parameter", _pair(1), _pair(2, takes_more=True)),
    Release("a helper's new result", _pair(1), _pair(2)),
)


def run(server: LocalServer) -> None:
    print(f"Each release goes up and down {_ROUNDS} times under {_CLIENTS} clients.\n")
    heading("release", "method", "calls", "failed", "mixed", "longest call")
    for release in _RELEASES:
        with tempfile.TemporaryDirectory() as name:
            _measure(release, _prepared(server, Path(name), release))
    with tempfile.TemporaryDirectory() as name:
        _cost_of_trying(_prepared(server, Path(name), _NEW_COLUMN))


def _prepared(server: LocalServer, parent: Path, release: Release) -> Shop:
    """A project with the revisions v1 and v2, whose database is at v1."""
    shop = Shop(server, parent / "released")
    for phase, text in release.steps.items():
        (shop.folder / f"{phase}.sql").write_text(text)
    steps = "".join(f" --{phase} {phase}.sql" for phase in release.steps)
    for files, command in ((release.old, "v1"), (release.new, f"v2{steps}")):
        for name, text in files.items():
            (shop.folder / "procedures" / f"{name}.sql").write_text(text)
        shop.run(f"revision --rev-id {command}")
    shop.run("upgrade v1")
    return shop


def _measure(release: Release, shop: Shop) -> None:
    settings, project = Settings(shop.url, drop_tables=True), Project.containing(shop.folder)

    def by_lifekit(settings: Settings) -> None:
        runner.upgrade(settings, "v2", project)
        runner.downgrade(settings, "v1", project)

    scripts = []
    for command in ("upgrade v1:v2", "downgrade v2:v1"):
        scripts.append(shop.script(f"{command} --sql --drop-tables --break-callers"))

    def by_script() -> None:
        for script in scripts:
            piped(shop.server, shop.folder.name, script)

    try:
        _report(shop, release.title, "lifekit", partial(by_lifekit, settings))
    except DeployError:
        row(release.title, "lifekit", "refused", "", "", "")
        forced = partial(by_lifekit, replace(settings, break_callers=True))
        _report(shop, release.title, "`--break-callers`", forced)
    _report(shop, release.title, "a `--sql` script", by_script)


def _report(shop: Shop, title: str, method: str, up_and_down: Callable[[], None]) -> None:
    with Database(shop.url) as database:
        felt = under_load(
            database, lambda session: session.run("CALL p0()"), _CLIENTS, up_and_down, _ROUNDS
        )
    mixed = Counter(_MIXED in str(each) for each in felt.failures)
    row(title, method, f"{felt.calls:,}", mixed[False], mixed[True], felt.longest)


def _cost_of_trying(shop: Shop) -> None:
    seconds: dict[bool, list[float]] = {True: [], False: []}
    for tries_first in (True, False) * 7:
        code = _WITHOUT_TRIAL.format(tries_first)
        command = [sys.executable, "-c", code, "upgrade", "--drop-tables"]
        there: dict[str, Any] = {"cwd": shop.folder, "env": shop.environment}
        upgrade = partial(subprocess.run, command, capture_output=True, check=True, **there)
        seconds[tries_first].append(timed(upgrade))
        shop.run("downgrade v1 --drop-tables")
    tried, untried = (statistics.median(seconds[each]) for each in (True, False))
    print(f"\nAn upgrade takes {tried:.2f} s, and {untried:.2f} s untried: {tried / untried:.2f}x.")
