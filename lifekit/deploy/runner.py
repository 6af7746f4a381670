"""Run a project's migrations from Python, with no `alembic` command."""

import io
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from alembic import command
from alembic.config import Config
from alembic.runtime.environment import EnvironmentContext
from alembic.script import ScriptDirectory
from alembic.script.revision import RevisionError
from alembic.util import CommandError
from sqlalchemy import Engine, event
from sqlalchemy.exc import SQLAlchemyError

from lifekit import driver, target
from lifekit.connection import Database, quote
from lifekit.deploy import frameworks, preflight
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Frozen
from lifekit.deploy.exclusive import open_catalog
from lifekit.deploy.project import CONFIG, Project, at_migrations
from lifekit.deploy.settings import Settings
from lifekit.diagnosis import diagnose_login, diagnose_plainly
from lifekit.errors import AccessDeniedError, DeployError, LifekitError
from lifekit.packaged import MIGRATIONS as MIGRATIONS

Where: TypeAlias = Path | Project  # a project, or its folder of migrations
_Result = TypeVar("_Result")


def upgrade(settings: Settings, revision: str = "head", migrations: Where = MIGRATIONS) -> None:
    """Migrate forward, first creating the database if it is missing."""
    project = _project(migrations)
    with _alembic(settings, project) as config:
        if not any(sign in revision for sign in "+-:"):
            ScriptDirectory.from_config(config).get_revisions(revision)  # before creating anything
        if settings.url or not project.alembic:
            create_database(settings, project)
        with _environment(config, settings, project):
            command.upgrade(config, revision)


def downgrade(settings: Settings, revision: str, migrations: Where = MIGRATIONS) -> None:
    project = _project(migrations)
    with _alembic(settings, project) as config, _environment(config, settings, project):
        command.downgrade(config, revision)


def script(
    settings: Settings, revisions: str, *, down: bool = False, migrations: Where = MIGRATIONS
) -> str:
    """The SQL of a migration, made with no server. `revisions` is TO or FROM:TO."""
    output, project = io.StringIO(), _project(migrations)
    with _alembic(settings, project) as config, _environment(config, settings, project):
        config.output_buffer = output
        (command.downgrade if down else command.upgrade)(config, revisions, sql=True)
    return output.getvalue()


def inspect(
    settings: Settings, migrations: Where, work: Callable[[Catalog, Frozen, Settings], _Result]
) -> _Result:
    """Do some work on the project's database, which a joined project's env.py has to open."""
    project = _project(migrations)
    with _alembic(settings, project) as config:
        frozen = Frozen(ScriptDirectory.from_config(config), project)
        if not project.alembic:
            with open_catalog(settings, project) as catalog:
                return work(catalog, frozen, settings)
        results = []
        config.attributes["lifekit_work"] = lambda found: results.append(
            work(found, frozen, settings)
        )
        with (
            _environment(config, settings, project),
            EnvironmentContext(config, frozen.scripts, fn=lambda *_: [], dont_mutate=True),
        ):
            frozen.scripts.run_env()
        return results[0]


@contextmanager
def frozen_sql(migrations: Where = MIGRATIONS) -> Iterator[Frozen]:
    """The revisions and their files. Naming an unknown revision raises DeployError."""
    project = _project(migrations)
    with _alembic(Settings(), project) as config:
        yield Frozen(ScriptDirectory.from_config(config), project)


def create_database(settings: Settings, project: Project) -> None:
    server = Database(settings.url, whole_server=True, diagnoser=diagnose_plainly)
    with server, server.session() as session:
        name = target.database_name(server.url)
        if session.rows("SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = %s", name):
            return
        catalog = Catalog(session)
        catalog.database = name
        preflight.check_server(catalog, project)
        preflight.check_privileges(catalog, project.needs_always)
        text = (
            f"COLLATE {quote(project.collation)}" if project.collation else "CHARACTER SET utf8mb4"
        )
        try:
            session.run(f"CREATE DATABASE IF NOT EXISTS {quote(name)} {text}")
        except AccessDeniedError as error:
            raise DeployError(
                f"This account may not create the database. An administrator runs: "
                f"CREATE DATABASE {quote(name)};"
            ) from error


def configuration(project: Project, settings: Settings) -> Config:
    options: dict[str, Any] = {
        "attributes": {"settings": settings, "lifekit_project": project},
        "cmd_opts": Namespace(x=list(settings.x_arguments), quiet=True),
    }
    toml = project.root / CONFIG
    if project.alembic:
        ini = project.alembic if project.alembic.suffix == ".ini" else project.root / "alembic.ini"
        config = Config(ini, toml_file=toml, **options)
        if config.get_alembic_option("script_location"):  # Flask-Migrate's has none
            return config
    else:
        config = Config(toml_file=toml if toml.is_file() else None, **options)
        table = config.toml_alembic_config
        for name in {"version_locations", "prepend_sys_path"} & table.keys():
            # `alembic` is run at the project's top, and `lifekit` anywhere in it.
            paths = (
                each.replace("%(here)s", ".") for each in config.get_alembic_option(name) or ()
            )
            table[name] = [str(project.root / each).replace("%", "%%") for each in paths]  # type: ignore[index]
    config.set_main_option("script_location", str(project.migrations).replace("%", "%%"))
    return config


def _project(where: Where) -> Project:
    return where if isinstance(where, Project) else at_migrations(where)


@contextmanager
def _alembic(settings: Settings, project: Project) -> Iterator[Config]:
    config = configuration(project, settings)
    # The paths in someone's alembic.ini are relative to where they run `alembic`.
    with chdir(project.root) if project.alembic else nullcontext():
        try:
            yield config
        except (CommandError, RevisionError) as error:
            if isinstance(error.__cause__, LifekitError):
                raise error.__cause__ from error.__cause__.__cause__
            raise DeployError(f"{str(error).rstrip('.')}. {_advice(config, project)}") from error
        except SyntaxError as error:
            raise DeployError(f"Cannot load {error.filename}: {error}. Correct it.") from None


def _advice(config: Config, project: Project) -> str:
    if not project.migrations.is_dir():
        return f"Restore the folder {project.migrations}."
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    listed = ", ".join(["base", *["..."] * (len(known) > 10), *reversed(known[:10])])
    return f"This project knows {listed} and head. {project.unknown_revision_advice}"


@contextmanager
def _environment(config: Config, settings: Settings, project: Project) -> Iterator[None]:
    """Let a joined project's env.py reach the given URL, by lifekit's way of logging in."""
    if not project.alembic:
        yield
        return
    env_file = project.migrations / "env.py"
    if env_file.exists() and b"lifekit" not in env_file.read_bytes():
        raise DeployError(f"{env_file} lacks the line that joins lifekit. Run `lifekit init`.")

    def log_in(_dialect: object, _record: object, _args: object, given: dict[str, Any]) -> Any:
        if given.get("host") != frameworks.STAND_IN_HOST:
            return None
        del given["host"]
        return driver.connect(given | target.connect_arguments(target.resolve(settings.url)))

    if settings.url:
        config.set_main_option("sqlalchemy.url", frameworks.STAND_IN_URL)
    event.listen(Engine, "do_connect", log_in)
    application = frameworks.flask_application(has_url=bool(settings.url))
    try:
        with application if frameworks.is_for_flask(env_file) else nullcontext():
            yield
    except SQLAlchemyError as error:
        raise diagnose_login(error, f"the database of {env_file}") from error
    finally:
        event.remove(Engine, "do_connect", log_in)
