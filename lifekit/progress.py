"""A progress bar on stderr, which shows on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each item."""
    if not is_shown():
        yield lambda: None
        return
    from rich.console import Console  # loaded late: it is slow, and most runs have no terminal
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        yield partial(bars.advance, bars.add_task(label, total=total))


def is_shown() -> bool:
    return sys.stderr.isatty()
