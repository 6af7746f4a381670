"""`check`, for `runner.inspect`."""

from lifekit.deploy.commands.check import Finding, Report, Status, check

__all__ = ["Finding", "Report", "Status", "check"]
