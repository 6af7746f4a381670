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
    """A driver may not return to Python for a signal, so a thread hears of it through a socket."""

    def __init__(self, seconds: int, end_statements: Callable[[], bool]) -> None:
        """`end_statements` tells whether there was one."""
        self._seconds, self._end_statements = seconds, end_statements
        self._has_struck, self._interruptions = False, list[Stopped]()
        self._striking = threading.Lock()
        self._is_main = threading.current_thread() is threading.main_thread()

    def __enter__(self) -> Self:
        self._bell, ear = socket.socketpair()
        self._bell.setblocking(False)
        self._earlier = signal.set_wakeup_fd(self._bell.fileno()) if self._is_main else -1
        self._thread = threading.Thread(target=self._watch, args=[ear], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_main:
            signal.set_wakeup_fd(self._earlier)
        self._bell.send(b"\0")
        self._thread.join()
        self._bell.close()

    def verdict(self) -> str | None:
        """The driver's error may have taken the place of an interruption, which is raised again."""
        with self._striking:
            if self._interruptions:
                raise self._interruptions[0]
            if not self._has_struck:
                return None
        return (
            f"It still ran after {self._seconds} s, and was stopped. Look for an endless loop, or "
            "allow more with --time-limit (pytest: --lifekit-time-limit)."
        )

    def _watch(self, ear: socket.socket) -> None:
        heard, patience = b"", self._seconds
        with ear:
            while 0 not in heard:
                heard = ear.recv(64) if select.select([ear], [], [], patience)[0] else b""
                self._interruptions += [Stopped(number) for number in heard if number in _STOPS]
                if not heard or self._interruptions:
                    patience = 1
                    with self._striking:
                        self._has_struck |= self._end_statements()
