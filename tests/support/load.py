"""Clients that keep a database busy while something is deployed."""

import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

import mysql.connector


@dataclass
class Tally:
    calls: int = 0
    longest_wait: float = 0
    failures: list = field(default_factory=list)


@contextmanager
def busy(sandbox, statement, clients=8, url=None):
    """`statement` may be a function, which is given the client."""
    tally, stopping = Tally(), threading.Event()

    def work(client):
        while not stopping.is_set():
            start = time.monotonic()
            try:
                statement(client) if callable(statement) else client(statement)
            except mysql.connector.Error as error:
                tally.failures.append(error.errno)
            tally.calls += 1
            tally.longest_wait = max(tally.longest_wait, time.monotonic() - start)

    threads = [threading.Thread(target=work, args=[sandbox.client(url)]) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield tally
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
