"""Deploy routines and views safely. Revisions import the five names below."""

from lifekit.deploy.changes import create, drop, replace
from lifekit.deploy.deployer import apply, undo

__all__ = ["apply", "create", "drop", "replace", "undo"]
