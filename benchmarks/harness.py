"""A server of the benchmarks' own, and ways to measure it."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from lifekit.db.connection import Database, Session
from lifekit.deploy import runner
from lifekit.deploy.settings import Settings
from lifekit.server import LocalServer

MEGABYTE = 2**20


@contextmanager
def default_server() -> Iterator[LocalServer]:
    """Default settings: the binary log is on, and every commit is flushed."""
    with tempfile.TemporaryDirectory() as home:
        server = LocalServer(Path(home), LocalServer().mysqld)
        try:
            server.start()
            for url in (server.url(), server.url("fresh")):
                runner.upgrade(Settings(url))
            with session_on(server) as session:
                print(f"Server {session.value('SELECT VERSION()')}, {psutil.cpu_count()} cores")
            yield server
        finally:
            server.stop()


@contextmanager
def session_on(server: LocalServer, name: str = "lifekit") -> Iterator[Session]:
    with Database(server.url(name)) as database, database.session() as session:
        yield session


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@dataclass
class Memory:
    """Resident megabytes."""

    before: float
    peak: float


@contextmanager
def watching_memory(process: psutil.Process) -> Iterator[Memory]:
    resident = process.memory_info().rss / MEGABYTE
    memory, done = Memory(resident, resident), threading.Event()

    def sample() -> None:
        with suppress(psutil.NoSuchProcess):
            while not done.wait(0.01):
                memory.peak = max(memory.peak, process.memory_info().rss / MEGABYTE)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield memory
    finally:
        done.set()
        sampler.join()


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))
