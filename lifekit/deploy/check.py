"""`check`, for `runner.inspect`."""

from typing import TYPE_CHECKING

from lifekit import moved

if TYPE_CHECKING:
    from lifekit.deploy.commands.check import Finding, Report, Status, check

__all__ = ["Finding", "Report", "Status", "check"]
__getattr__ = moved.names_of(__name__)
