"""A private MySQL for people who have none."""

from lifekit.server.local import LocalServer

__all__ = ["LocalServer"]
