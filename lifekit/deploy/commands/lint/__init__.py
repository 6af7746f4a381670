"""Have the server resolve every statement inside each stored program, and run none of them."""

from lifekit.deploy.commands.lint.linter import Finding, Report, lint

__all__ = ["Finding", "Report", "lint"]
