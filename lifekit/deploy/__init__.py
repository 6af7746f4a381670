"""Deploy routines, views, triggers and events safely. Revisions import the names below."""

from lifekit.deploy.bridge.calls import apply, undo
from lifekit.deploy.revisions.changes import create, drop, replace

__all__ = ["apply", "create", "drop", "replace", "undo"]
