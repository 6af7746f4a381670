"""Make `alembic revision --autogenerate` look at a project's files."""

from pathlib import Path
from typing import Any

from alembic.autogenerate import renderers
from alembic.operations import MigrationScript
from sqlalchemy import MetaData

from lifekit.deploy.revisions.freezing import Pending, freeze, pending
from lifekit.deploy.revisions.history import RevisionHistory


@renderers.dispatch_for(Pending)
def _render_nothing(*_: object) -> list[str]:
    return []  # the changes are listed elsewhere


def options(history: RevisionHistory, procedures: Path) -> dict[str, Any]:
    """The arguments that make `context.configure` look at files instead of tables."""
    found: list[Pending] = []

    def compare(_context: object, _revision: object, scripts: list[MigrationScript]) -> None:
        found[:] = pending(history, procedures)
        for upgrade in scripts[0].upgrade_ops_list:
            upgrade.ops.extend(found)

    return {
        "target_metadata": MetaData(),
        "include_name": lambda _name, kind, _parents: kind == "schema",
        "process_revision_directives": compare,
        # Only the template calls this, so `alembic check` writes nothing.
        "template_args": {"freeze": lambda revision: freeze(history, found, revision)},
    }
