"""Make SIGTERM and SIGHUP do what Ctrl-C does, so that one path cleans up after all three."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

_Work = TypeVar("_Work")


class Stopped(KeyboardInterrupt):
    """Raised for SIGTERM or SIGHUP."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def exit_status(interruption: KeyboardInterrupt) -> int:
    """Return the exit status that a shell reports for a program killed by this signal."""
    return 128 + int(getattr(interruption, "signal_number", signal.SIGINT))


def interruption_behind(error: BaseException | None) -> KeyboardInterrupt | None:
    """Return the interruption whose clean-up raised this error, if there was one."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error


@contextmanager
def as_interrupts() -> Iterator[None]:
    """Raise Stopped on SIGTERM or SIGHUP, unless it is ignored (nohup) or already handled."""

    def stop(signal_number: int, _frame: object) -> None:
        for number in taken:  # a closing terminal sends several; ignore them during clean-up
            signal.signal(number, lambda *_: None)
        raise Stopped(signal_number)

    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in known if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def deferred() -> Iterator[None]:
    """Delay SIGINT, SIGTERM and SIGHUP until the block ends."""
    names = [name for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in names if is_main]
    arrived: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _frame: arrived.append(number))
        for number in numbers
        if signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


@contextmanager
def started(start: Callable[[], _Work], stop: Callable[[_Work], object]) -> Iterator[_Work]:
    """Start work in a thread, and stop it if the block fails or Ctrl-C comes, however soon."""
    with ExitStack() as on_failure:
        with deferred():
            work = start()
            on_failure.callback(stop, work)
        yield work
        on_failure.pop_all()


@contextmanager
def past_the_event_loop() -> Iterator[None]:
    """Let Ctrl-C interrupt blocking code that runs inside an asyncio event loop.

    asyncio's own handler waits for the next await, which such code never reaches.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, signal.default_int_handler if callable(handler) else handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
