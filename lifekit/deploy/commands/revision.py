"""Write a revision, which needs no server."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from alembic.util import rev_id as new_id

from lifekit.deploy.bridge.driving import configuration
from lifekit.deploy.bridge.operations import DEPLOY, RoutinesOp, write_manifest
from lifekit.deploy.commands.init import refuse_many_databases
from lifekit.deploy.revisions import branches, coherence, notes
from lifekit.deploy.revisions.freezing import Pending, freeze
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from lifekit.sql.definition import Kind


def write_revision(
    history: RevisionHistory,
    found: list[Pending],
    message: str,
    revision: str | None = None,
    steps: Mapping[str, Sequence[Path]] | None = None,
    head: str | None = None,
) -> Path:
    """Freeze edits and steps, and return the revision's Python file. No `head` merges all heads."""
    identifier = revision or new_id()
    folder = history.folder / identifier
    if not identifier.replace("_", "").isalnum() or len(identifier) > 32:
        raise DeployError("Give a revision's id as up to 32 letters, digits and underscores.")
    if identifier in ("base", "head", "heads", "current"):
        raise DeployError(f"To Alembic, {identifier} has a meaning of its own. Choose another id.")
    if folder.exists() or any(s.revision == identifier for s in history.leading_to("heads")):
        raise DeployError(f"There is a revision {identifier} already. Choose another id.")
    refuse_many_databases(history.project.migrations)
    if not head and branches.are_permanent(history):
        heads = ", ".join(sorted(history.scripts.get_heads()))
        raise DeployError(f"The revisions have labelled branches: {heads}. Name one with --head.")
    parents = history.scripts.get_revisions(head or tuple(history.scripts.get_heads()))
    if head and (inner := [each.revision for each in parents if not each.is_head]):
        raise DeployError(
            f"Later revisions follow {inner[0]}, and the files hold their edits. To release on top "
            f"of {inner[0]} alone, check out the git commit that has it as its newest, and run "
            "`lifekit revision` there. The manual has the recipe, under Hotfixes."
        )
    managed = {key for key in history.paths_at("heads") if key[0] is not Kind.TABLE}
    managed |= {
        item.definition.key
        for item in found
        if item.file and item.definition.kind is not Kind.TABLE
    }
    managed -= {item.definition.key for item in found if not item.file}
    try:
        notes.freeze_steps(folder, steps or {}, managed, history.project.own_names)
        coherence.check(history, found, identifier)
        changes = freeze(history, found, identifier)
        if history.project.alembic:
            write_manifest(history, identifier, changes)
        script = history.scripts.generate_revision(
            identifier,
            message,
            head=tuple(parent.revision for parent in parents) or "head",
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
