"""What callers feel of a replacement."""

import random
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import heading, row
from benchmarks.shop import Shop, procedure
from lifekit.db.connection import Database, Session
from lifekit.deploy import runner
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.errors import LifekitError
from lifekit.server import LocalServer

_REPLACEMENTS = 40
_TRIGGER = "CREATE TRIGGER p0 BEFORE UPDATE ON rents FOR EACH ROW SET @version = {1}"


def run(server: LocalServer) -> None:
    print(f"An object is replaced {_REPLACEMENTS} times while clients use it.\n")
    heading("clients", "method", "calls", "failed", "longest call")
    by_hand = ("DROP PROCEDURE p0", "{}")
    _measure(server, "8 call a procedure", procedure, by_hand, _call, 8)
    by_queueing = ("LOCK TABLES rents WRITE", "DROP TRIGGER p0", "{}", "UNLOCK TABLES")
    _measure(server, "4 read, then update", _TRIGGER.format, by_queueing, _read_then_write, 4)


def _call(session: Session) -> None:
    session.run("CALL p0(1)")


def _read_then_write(session: Session) -> None:
    with session.transaction():
        session.rows("SELECT amount FROM rents")
        time.sleep(random.random() / 50)
        session.run("UPDATE rents SET amount = 1 WHERE id = %s", session.id)
    time.sleep(random.random() / 50)


def _measure(
    server: LocalServer,
    title: str,
    text: Callable[[int, int], str],
    plain_way: tuple[str, ...],
    work: Callable[[Session], None],
    clients: int,
) -> None:
    with tempfile.TemporaryDirectory() as name:
        shop = Shop(server, Path(name) / "busy")
        for version in (1, 2):
            (shop.folder / "procedures" / "p0.sql").write_text(text(0, version))
            shop.run(f"revision --rev-id v{version}")
        settings, project = Settings(shop.url), Project.containing(shop.folder)
        runner.upgrade(settings, "v1", project)
        with Database(shop.url) as database, database.session() as session:

            def by_lifekit() -> None:
                runner.upgrade(settings, "v2", project)
                runner.downgrade(settings, "v1", project)

            def plainly() -> None:
                for version in (2, 1):
                    for statement in plain_way:
                        session.run(statement.format(text(0, version)))
                    time.sleep(0.1)

            methods = {"lifekit": by_lifekit, f"`{plain_way[0].split()[0]}` and `CREATE`": plainly}
            for method, replace_twice in methods.items():
                felt = under_load(database, work, clients, replace_twice, _REPLACEMENTS // 2)
                row(title, method, f"{felt.calls:,}", len(felt.failures), felt.longest)


class Felt(NamedTuple):
    waits: list[float]  # the seconds of each call
    failures: list[LifekitError]

    @property
    def calls(self) -> int:
        return len(self.waits)

    @property
    def longest(self) -> str:
        return f"{1000 * max(self.waits):.0f} ms"


def under_load(
    database: Database,
    work: Callable[[Session], object],
    clients: int,
    change: Callable[[], None],
    rounds: int,
) -> Felt:
    """What clients feel who repeat their work while the change is made that many times."""
    waits: list[float] = []
    failures: list[LifekitError] = []
    stopping = threading.Event()

    def call() -> None:
        with database.session() as session:
            while not stopping.is_set():
                start = time.perf_counter()
                try:
                    work(session)
                except LifekitError as error:
                    failures.append(error)
                waits.append(time.perf_counter() - start)

    threads = [threading.Thread(target=call) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        while len(waits) < clients:
            time.sleep(0.01)
        for _ in range(rounds):
            change()
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
    return Felt(waits, failures)
