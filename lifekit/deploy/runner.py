"""Run the packaged migrations, with no checkout and no configuration file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.script.revision import RevisionError
from alembic.util import CommandError

from lifekit import target
from lifekit.connection import Database, quote
from lifekit.deploy import preflight
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Frozen
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError, DeployError, LifekitError

_PACKAGE = Path(__file__).parent.parent
MIGRATIONS = next(
    folder
    for folder in (_PACKAGE / "migrations", _PACKAGE.parent / "migrations")
    if folder.is_dir()
)


def upgrade(settings: Settings, revision: str = "head", migrations: Path = MIGRATIONS) -> None:
    """Migrate forward, first creating the database if it is missing."""
    with _alembic(settings, migrations) as config:
        if not any(sign in revision for sign in "+-:"):
            ScriptDirectory.from_config(config).get_revisions(revision)  # before creating anything
        _create_database(settings)
        command.upgrade(config, revision)


def downgrade(settings: Settings, revision: str, migrations: Path = MIGRATIONS) -> None:
    with _alembic(settings, migrations) as config:
        command.downgrade(config, revision)


def script(settings: Settings, revisions: str, *, down: bool = False) -> str:
    """The SQL of a migration, made with no server. `revisions` is TO or FROM:TO."""
    output = io.StringIO()
    with _alembic(settings, MIGRATIONS) as config:
        config.output_buffer = output
        (command.downgrade if down else command.upgrade)(config, revisions, sql=True)
    return output.getvalue()


@contextmanager
def frozen_sql(migrations: Path = MIGRATIONS) -> Iterator[Frozen]:
    """The revisions and their files. Naming an unknown revision raises DeployError."""
    with _alembic(Settings(), migrations) as config:
        yield Frozen(ScriptDirectory.from_config(config))


@contextmanager
def _alembic(settings: Settings, migrations: Path) -> Iterator[Config]:
    config = Config(attributes={"settings": settings})
    config.set_main_option("script_location", str(migrations).replace("%", "%%"))
    try:
        yield config
    except (CommandError, RevisionError) as error:
        if isinstance(error.__cause__, LifekitError):
            raise error.__cause__ from error.__cause__.__cause__
        known = [s.revision for s in ScriptDirectory.from_config(config).walk_revisions()]
        raise DeployError(
            f"{str(error).rstrip('.')}. This lifekit knows base, {', '.join(reversed(known))} and "
            "head. If the database names another revision, use the lifekit that deployed it."
        ) from error


def _create_database(settings: Settings) -> None:
    with Database(settings.url, whole_server=True) as server, server.session() as session:
        name = target.database_name(server.url)
        if session.rows("SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = %s", name):
            return
        catalog = Catalog(session)
        catalog.database = name
        preflight.check_server(catalog)
        preflight.check_privileges(catalog)
        try:
            session.run(f"CREATE DATABASE IF NOT EXISTS {quote(name)} CHARACTER SET utf8mb4")
        except AccessDeniedError as error:
            raise DeployError(
                f"This account may not create the database. An administrator runs: "
                f"CREATE DATABASE {quote(name)};"
            ) from error
