"""Write a revision, which needs no server."""

import shutil
from pathlib import Path

from alembic.util import rev_id as new_id

from lifekit.deploy.bridge.driving import configuration
from lifekit.deploy.bridge.operations import DEPLOY, RoutinesOp, write_manifest
from lifekit.deploy.commands.init import refuse_many_databases
from lifekit.deploy.revisions.freezing import Pending, freeze
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError


def write_revision(
    history: RevisionHistory, found: list[Pending], message: str, revision: str | None = None
) -> Path:
    """Returns the revision's Python file."""
    identifier = revision or new_id()
    folder = history.folder / identifier
    if not identifier.replace("_", "").isalnum() or len(identifier) > 32:
        raise DeployError("Give a revision's id as up to 32 letters, digits and underscores.")
    if folder.exists() or any(s.revision == identifier for s in history.leading_to("heads")):
        raise DeployError(f"There is a revision {identifier} already. Choose another id.")
    refuse_many_databases(history.project.migrations)
    if len(history.scripts.get_heads()) > 1:
        raise DeployError("The revisions have several heads. Run `alembic merge heads` first.")
    try:
        changes = freeze(history, found, identifier)
        if history.project.alembic:
            write_manifest(history, identifier, changes)
        script = history.scripts.generate_revision(
            identifier,
            message,
            config=configuration(history.project, Settings()),
            freeze=lambda _: changes,
            imports="",
            upgrades=RoutinesOp(DEPLOY, False, lambda: identifier).call(),
            downgrades=RoutinesOp(DEPLOY, True, lambda: identifier).call(),
        )
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    assert script
    history.forget()
    return Path(script.path)
