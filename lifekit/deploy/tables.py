"""The rules for the built-in project's tables live with that project. This is their old address."""

from importlib import import_module


def __getattr__(name: str) -> object:
    return getattr(import_module("lifekit.life.tables"), name)
