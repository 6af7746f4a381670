"""`repair`, for `runner.inspect`."""

from typing import TYPE_CHECKING

from lifekit import moved

if TYPE_CHECKING:
    from lifekit.deploy.commands.repair import repair

__all__ = ["repair"]
__getattr__ = moved.names_of(__name__)
