"""A class for each kind of object: how to find, compare, create and replace it."""

from lifekit.deploy.database.kinds.base import TRIAL, Difference, ObjectKind, Pair
from lifekit.deploy.database.kinds.event import Event
from lifekit.deploy.database.kinds.routine import Function, Procedure
from lifekit.deploy.database.kinds.table import Table
from lifekit.deploy.database.kinds.trigger import Trigger
from lifekit.deploy.database.kinds.view import View
from lifekit.sql.definition import Kind

__all__ = ["KINDS", "STORED", "TRIAL", "Difference", "ObjectKind", "Pair"]

KINDS: dict[Kind, ObjectKind] = {
    each.kind: each for each in (Table(), View(), Function(), Procedure(), Trigger(), Event())
}
STORED = [kind for kind in KINDS if kind is not Kind.TABLE]
