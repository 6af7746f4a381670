"""Keep a released name working at its old address, without an import that would form a cycle."""

from collections.abc import Callable
from importlib import import_module


def moved_to(home: str, *names: str) -> Callable[[str], object]:
    """A module's `__getattr__`."""

    def find(name: str) -> object:
        if name not in names:
            raise AttributeError(name)
        return getattr(import_module(home), name)

    return find
