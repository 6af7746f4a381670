"""`lint`, for `runner.inspect`."""

from typing import TYPE_CHECKING

from lifekit import moved

if TYPE_CHECKING:
    from lifekit.deploy.commands.lint import Finding, Report, lint

__all__ = ["Finding", "Report", "lint"]
__getattr__ = moved.names_of(__name__)
__path__: list[str] = []  # it was a package, whose modules still import
