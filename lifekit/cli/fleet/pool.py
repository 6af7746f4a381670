"""Processes that each work on one target at a time, and never outlive this one.

Alembic's `context` and `op` are global, so threads could not migrate two databases at once.
"""

import multiprocessing
import os
import signal
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, Self, TypeVar

from lifekit import signals
from lifekit.cli.fleet.targets import Target

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class Pool(Generic[_Job, _Result]):
    """Forked processes, which share the project as it was read. With no fork, it works in line."""

    def __init__(self, size: int, work: Callable[[_Job, Target], _Result]) -> None:
        self._size, self._work = size * hasattr(os, "fork"), work
        self._processes: list[Any] = []
        self._idle: list[Connection] = []
        self.running: dict[Connection | None, Target] = {}

    def __enter__(self) -> Self:
        self._lifeline = os.pipe()
        for _ in range(self._size):
            ours, theirs = multiprocessing.Pipe()
            fork = multiprocessing.get_context("fork").Process(target=self._serve, args=[theirs])
            with signals.deferred():
                fork.start()
                self._processes.append(fork)
            theirs.close()
            self._idle.append(ours)
        return self

    def __exit__(self, *exception: object) -> None:
        """Stop each process as Ctrl-C stops a single run, and wait for it."""
        with signals.deferred():
            for end in self._lifeline:
                os.close(end)
            for process in self._processes:
                process.join()

    def map(
        self, job: _Job, targets: Sequence[Target], may_go_on: Callable[[], bool] = lambda: True
    ) -> Iterator[tuple[Target, _Result | None]]:
        """Yields the results as they come. One is None if its process was killed."""
        queues: dict[int, deque[Target]] = defaultdict(deque)
        for each in targets:
            queues[each.server].append(each)
        while True:
            while may_go_on() and (self._idle or not self._size) and (due := self._next(queues)):
                if self._size:
                    self.running[pipe := self._idle.pop()] = due
                    with suppress(OSError):
                        pipe.send((job, due))
                else:
                    self.running[None] = due
                    result = self._work(job, due)
                    yield self.running.pop(None), result
            if not self.running:
                return
            ready = wait(list(filter(None, self.running)))
            yield from (self._answer(each) for each in ready if isinstance(each, Connection))

    def _next(self, queues: dict[int, deque[Target]]) -> Target | None:
        """The next target, on the server that has the least to do."""
        busy = Counter(each.server for each in self.running.values())
        free = (q for server, q in queues.items() if q and busy[server] < q[0].slots)
        queue = min(free, key=lambda q: busy[q[0].server], default=None)
        return queue.popleft() if queue else None

    def _answer(self, pipe: Connection) -> tuple[Target, _Result | None]:
        try:
            result = pipe.recv()
        except (EOFError, OSError):
            return self.running.pop(pipe), None
        self._idle.append(pipe)
        return self.running.pop(pipe), result

    def _serve(self, pipe: Connection) -> None:
        os.setpgid(0, 0)  # a terminal's signals are for the parent, which passes them on
        os.close(self._lifeline[1])
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        with suppress(KeyboardInterrupt, EOFError, OSError), signals.as_interrupts():
            threading.Thread(target=self._stop_with_the_parent, daemon=True).start()
            while True:
                pipe.send(self._work(*pipe.recv()))

    def _stop_with_the_parent(self) -> None:
        """Interrupt this process once the parent closes the pipe, or is killed."""
        os.read(self._lifeline[0], 1)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
