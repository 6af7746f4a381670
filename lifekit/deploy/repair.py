"""`repair`, for `runner.inspect`."""

from lifekit.deploy.commands.repair import repair

__all__ = ["repair"]
