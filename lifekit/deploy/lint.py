"""`lint`, for `runner.inspect`."""

from lifekit.deploy.commands.lint import Finding, Report, lint

__all__ = ["Finding", "Report", "lint"]
