"""Conway's Life inside MySQL."""

from lifekit.board import Board
from lifekit.errors import LifekitError
from lifekit.generation import Generation

__all__ = ["Board", "Generation", "LifekitError"]
