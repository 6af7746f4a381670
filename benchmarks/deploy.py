"""Deploying against the mysql client, and what callers feel of a replacement."""

import subprocess
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import MEGABYTE, heading, row, session_on, timed
from lifekit.connection import Database
from lifekit.deploy import autogenerate, runner, scaffold
from lifekit.deploy.check import check
from lifekit.deploy.lint import lint
from lifekit.deploy.project import Project
from lifekit.deploy.revising import write_revision
from lifekit.deploy.settings import Settings
from lifekit.errors import LifekitError
from lifekit.server import LocalServer
from lifekit.server.binaries import find_tool

_SIZES = (500, 5000)
_CLIENTS, _REPLACEMENTS = 8, 20
_PROCEDURE = """CREATE PROCEDURE p{n}(in_id INT)
BEGIN
    DECLARE v_total INT DEFAULT {version};
    SELECT SUM(amount) INTO v_total FROM rents WHERE id = in_id + {n};
    IF v_total > {n} THEN
        UPDATE rents SET amount = amount - {version} WHERE id = in_id;
    END IF;
END"""


def run(server: LocalServer) -> None:
    print("In one process, so without start-up; in brackets, against the same piped to `mysql`.\n")
    heading("procedures", "create", "replace", "`check`", "`lint`", "memory of `check`")
    for size in _SIZES:
        with tempfile.TemporaryDirectory() as folder:
            _measure_speed(server, _Shop(server, Path(folder), size))
    print(f"\n{_CLIENTS} clients call a procedure while it is replaced {_REPLACEMENTS} times.\n")
    heading("method", "calls", "failed", "longest call")
    with tempfile.TemporaryDirectory() as folder:
        _measure_calls(server, _Shop(server, Path(folder), 1))


class _Shop:
    """A project whose procedures have two versions, and two empty databases for it."""

    def __init__(self, server: LocalServer, folder: Path, size: int) -> None:
        scaffold.init(folder)
        self.project, self.size = Project.containing(folder), size
        self.settings = Settings(server.url("ours"))
        with session_on(server) as session:
            for name in ("ours", "piped"):
                session.run(f"DROP DATABASE IF EXISTS {name}")
                session.run(f"CREATE DATABASE {name}")
                session.run(f"CREATE TABLE {name}.rents (id INT PRIMARY KEY, amount INT)")
        for version in (1, 2):
            for n, text in enumerate(self.texts(version)):
                (self.project.procedures / f"p{n}.sql").write_text(text)
            with runner.frozen_sql(self.project) as frozen:
                found = autogenerate.pending(frozen, self.project.procedures)
                write_revision(frozen, found, "", f"v{version}")

    def texts(self, version: int) -> list[str]:
        return [_PROCEDURE.format(n=n, version=version) for n in range(self.size)]


def _measure_speed(server: LocalServer, shop: _Shop) -> None:
    client = [
        str(find_tool(server.mysqld, "mysql", "mariadb")),
        f"--defaults-file={server.option_file}",
    ]
    columns = []
    for version in (1, 2):
        drop = "DROP PROCEDURE p{}$$\n" if version == 2 else ""
        script = "".join(
            f"{drop.format(n)}{text}$$\n" for n, text in enumerate(shop.texts(version))
        )
        pipe = partial(subprocess.run, input=f"DELIMITER $$\n{script}".encode(), check=True)
        piped = timed(partial(pipe, [*client, "piped"]))
        ours = timed(partial(runner.upgrade, shop.settings, f"v{version}", shop.project))
        columns.append(f"{ours:.2f} s ({ours / piped:.2f}x)")
    checking, linting = (
        partial(runner.inspect, shop.settings, shop.project, w) for w in (check, lint)
    )
    columns += [f"{timed(checking):.2f} s", f"{timed(linting):.2f} s"]
    tracemalloc.start()
    checking()
    row(f"{shop.size:,}", *columns, f"{tracemalloc.get_traced_memory()[1] / MEGABYTE:.0f} MB")
    tracemalloc.stop()


def _measure_calls(server: LocalServer, shop: _Shop) -> None:
    runner.upgrade(shop.settings, "v1", shop.project)
    with Database(shop.settings.url) as database, database.session() as session:

        def plainly() -> None:
            for version in (2, 1):
                session.run("DROP PROCEDURE p0")
                session.run(shop.texts(version)[0])
                time.sleep(0.1)

        def by_lifekit() -> None:
            runner.upgrade(shop.settings, "v2", shop.project)
            runner.downgrade(shop.settings, "v1", shop.project)

        row("lifekit", *_under_load(database, by_lifekit))
        row("`DROP` and `CREATE`", *_under_load(database, plainly))


def _under_load(database: Database, replace_twice: Callable[[], None]) -> tuple[str, int, str]:
    waits: list[float] = []
    failures: list[LifekitError] = []
    stopping = threading.Event()

    def call() -> None:
        with database.session() as session:
            while not stopping.is_set():
                start = time.perf_counter()
                try:
                    session.run("CALL p0(1)")
                except LifekitError as error:
                    failures.append(error)
                waits.append(time.perf_counter() - start)

    clients = [threading.Thread(target=call) for _ in range(_CLIENTS)]
    for client in clients:
        client.start()
    try:
        for _ in range(_REPLACEMENTS // 2):
            replace_twice()
    finally:
        stopping.set()
        for client in clients:
            client.join()
    return f"{len(waits):,}", len(failures), f"{1000 * max(waits):.0f} ms"
