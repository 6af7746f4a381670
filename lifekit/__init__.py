"""Conway's Life inside MySQL, and a safe way to deploy stored routines."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lifekit.board import Board
    from lifekit.errors import LifekitError
    from lifekit.generation import Generation

__all__ = ["Board", "Generation", "LifekitError"]
_MODULES = {"Board": "board", "Generation": "generation", "LifekitError": "errors"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a public name on first use, so that deployments do not load the game."""
        if name in _MODULES:
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
