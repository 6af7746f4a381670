"""Run a project's migrations from Python, with no `alembic` command. By default, the board's."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeAlias, TypeVar

from lifekit.deploy.bridge import driving
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.defaults import at_migrations
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.packaged import MIGRATIONS as MIGRATIONS

Where: TypeAlias = Path | Project  # a project, or its folder of migrations
_Result = TypeVar("_Result")


def upgrade(settings: Settings, revision: str = "head", migrations: Where = MIGRATIONS) -> None:
    """Migrate forward, first creating the database if it is missing."""
    driving.upgrade(_project(migrations), settings, revision)


def downgrade(settings: Settings, revision: str, migrations: Where = MIGRATIONS) -> None:
    driving.downgrade(_project(migrations), settings, revision)


def script(
    settings: Settings, revisions: str, *, down: bool = False, migrations: Where = MIGRATIONS
) -> str:
    """The SQL of a migration, made with no server. `revisions` is TO or FROM:TO."""
    return driving.script(_project(migrations), settings, revisions, down=down)


def inspect(
    settings: Settings,
    migrations: Where,
    work: Callable[[Catalog, RevisionHistory, Settings], _Result],
) -> _Result:
    """Do some work on the project's database, such as `check.check`."""
    return driving.inspect(_project(migrations), settings, work)


def frozen_sql(migrations: Where = MIGRATIONS) -> AbstractContextManager[RevisionHistory]:
    """The revisions and their files. Naming an unknown revision raises DeployError."""
    return driving.history_of(_project(migrations))


def _project(where: Where) -> Project:
    return where if isinstance(where, Project) else at_migrations(where)
