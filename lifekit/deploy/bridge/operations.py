"""Alembic operations for a project that has tables of its own, and the stock revision template."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass

from alembic.autogenerate import renderers
from alembic.autogenerate.api import AutogenContext
from alembic.operations import MigrateOperation, Operations

from lifekit.deploy.bridge.calls import current
from lifekit.deploy.revisions.changes import Change, reverse
from lifekit.deploy.revisions.history import MANIFEST, RevisionHistory
from lifekit.errors import DeployError
from lifekit.sql.definition import Kind

log = logging.getLogger("lifekit.deploy")
DEPLOY, RETIRE = "deploy_routines", "retire_routines"
# These would stand in the way of a change to a table.
RETIRED_FIRST = (Kind.VIEW, Kind.TRIGGER)


@Operations.register_operation(DEPLOY)
@Operations.register_operation(RETIRE)
@dataclass
class RoutinesOp(MigrateOperation):
    name: str
    undo: bool
    revision: Callable[[], str]  # called last, since env.py may still choose another id

    @classmethod
    def deploy_routines(cls, operations: Operations, revision: str, *, undo: bool = False) -> None:
        """Carry out the changes that sql/<revision>/changes.json lists, or undo them."""
        operations.invoke(cls(DEPLOY, undo, lambda: revision))

    @classmethod
    def retire_routines(cls, operations: Operations, revision: str, *, undo: bool = False) -> None:
        """Only drop the views and triggers that are to go, before their tables change."""
        operations.invoke(cls(RETIRE, undo, lambda: revision))

    def to_diff_tuple(self) -> tuple[str]:
        return (self.name,)

    def call(self, prefix: str = "op.") -> str:
        undo = ", undo=True" if self.undo else ""
        return f"{prefix}{self.name}({json.dumps(self.revision())}{undo})"


@renderers.dispatch_for(RoutinesOp)
def _render(autogen_context: AutogenContext, operation: RoutinesOp) -> str:
    return operation.call(autogen_context.opts["alembic_module_prefix"] or "")


@Operations.implementation_for(RoutinesOp)
def _carry_out(operations: Operations, operation: RoutinesOp) -> None:
    if not is_mysql(operations.get_context().dialect.name):
        log.warning("Warning: this database is not MySQL, so no routine is deployed to it.")
        return
    run, revision = current(), operation.revision()
    changes = run.history.manifest(revision)
    if changes is None:
        raise DeployError(f"{run.history.folder / revision / MANIFEST} is missing. Restore it.")
    changes = reverse(changes) if operation.undo else changes
    if operation.name == RETIRE:
        changes = [
            change
            for change in changes
            if not change.after and run.history.subject(change).kind in RETIRED_FIRST
        ]
    run.carry_out(changes)


def is_mysql(dialect: str) -> bool:
    return dialect in ("mysql", "mariadb")


def write_manifest(history: RevisionHistory, revision: str, changes: list[Change]) -> None:
    lines = ",\n".join(f"  {json.dumps(asdict(change))}" for change in changes)
    (history.folder / revision).mkdir(parents=True, exist_ok=True)
    (history.folder / revision / MANIFEST).write_bytes(f"[\n{lines}\n]\n".encode())
