"""A class for each kind of object: how to find, compare, create and replace it."""

from lifekit.deploy.definition import Kind
from lifekit.deploy.kinds.base import Difference, ObjectKind, Pair
from lifekit.deploy.kinds.event import Event
from lifekit.deploy.kinds.routine import Function, Procedure
from lifekit.deploy.kinds.table import Table
from lifekit.deploy.kinds.trigger import Trigger
from lifekit.deploy.kinds.view import View

__all__ = ["KINDS", "STORED", "Difference", "ObjectKind", "Pair"]

# In the order of creation, where dependencies leave a choice: the likeliest to fail come first.
KINDS: dict[Kind, ObjectKind] = {
    each.kind: each for each in (Table(), View(), Function(), Procedure(), Trigger(), Event())
}
STORED = [kind for kind in KINDS if kind is not Kind.TABLE]
