"""End a test's statement on the server, at its time limit or at Ctrl-C."""

import select
import signal
import socket
import threading
from collections.abc import Callable
from typing import Self

from lifekit.signals import Stopped

_STOPS = {getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")}


class Watchdog:
    """A thread that watches one test. Signals reach it by a socket, as the driver may block."""

    def __init__(self, seconds: int, end_statements: Callable[[], bool]) -> None:
        """`end_statements` kills the running statements, and returns whether there was one."""
        self._seconds, self._end_statements = seconds, end_statements
        self._has_stopped_one, self._interruptions = False, list[Stopped]()
        self._lock = threading.Lock()
        self._is_main = threading.current_thread() is threading.main_thread()

    def __enter__(self) -> Self:
        self._sender, receiver = socket.socketpair()
        self._sender.setblocking(False)
        self._old_wakeup_fd = signal.set_wakeup_fd(self._sender.fileno()) if self._is_main else -1
        self._thread = threading.Thread(target=self._watch, args=[receiver], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_main:
            signal.set_wakeup_fd(self._old_wakeup_fd)
        self._sender.send(b"\0")
        self._thread.join()
        self._sender.close()

    def verdict(self) -> str | None:
        """A message if the time limit stopped the test. Raises a Ctrl-C that the driver hid."""
        with self._lock:
            if self._interruptions:
                raise self._interruptions[0]
            if not self._has_stopped_one:
                return None
        return (
            f"It still ran after {self._seconds} s, and was stopped. Look for an endless loop, or "
            "allow more with --time-limit (pytest: --lifekit-time-limit)."
        )

    def _watch(self, receiver: socket.socket) -> None:
        received, timeout = b"", self._seconds
        with receiver:
            while 0 not in received:
                received = (
                    receiver.recv(64) if select.select([receiver], [], [], timeout)[0] else b""
                )
                self._interruptions += [Stopped(number) for number in received if number in _STOPS]
                if not received or self._interruptions:
                    timeout = 1
                    with self._lock:
                        self._has_stopped_one |= self._end_statements()
