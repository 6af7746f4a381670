"""A progress bar on stderr, which shows on a terminal only."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

_Item = TypeVar("_Item")


@contextmanager
def progress(
    label: str, total: int | None = None, *, fewest: int = 20
) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each item. Fewer items than `fewest` get no bar."""
    if not is_shown() or (total is not None and total < fewest):
        yield lambda: None
        return
    from rich.console import Console  # loaded late: it is slow, and most runs have no terminal
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        yield partial(bars.advance, bars.add_task(label, total=total))


def tracked(label: str, items: Iterable[_Item]) -> Generator[_Item, None, None]:
    with progress(label, len(items) if isinstance(items, Sized) else None) as advance:
        for item in items:
            yield item
            advance()


def is_shown() -> bool:
    return sys.stderr.isatty()
