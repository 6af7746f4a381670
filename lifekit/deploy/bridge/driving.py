"""Run Alembic for a project, with no `alembic` command."""

import io
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from alembic.config import Config
from alembic.runtime.environment import EnvironmentContext
from alembic.runtime.migration import MigrationStep, RevisionStep
from alembic.script import ScriptDirectory
from alembic.script.revision import RevisionError
from alembic.util import CommandError
from sqlalchemy import Engine, event
from sqlalchemy.exc import SQLAlchemyError

from lifekit.db import driver, target
from lifekit.db.diagnosis import diagnose_login
from lifekit.deploy.bridge import alembic_internals
from lifekit.deploy.bridge.connecting import create_database, open_catalog
from lifekit.deploy.config import CONFIG, read_config
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import branches
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError, LifekitError

Reached: TypeAlias = tuple[str, tuple[str, ...]]  # a database, and its revisions
_Result = TypeVar("_Result")
_ALEMBIC = threading.RLock()  # its `context` and `op` are one for the whole process
_shared: ContextVar[list[RevisionHistory]] = ContextVar("histories")


def upgrade(
    project: Project, settings: Settings, revision: str, *, creates: bool = True
) -> Reached | None:
    settings = project.aimed(settings)
    with history_of(project) as history:
        if revision == "head" and (refusal := branches.unmerged(history)):
            raise refusal
        if not any(sign in revision for sign in "+-:"):
            history.scripts.get_revisions(revision)  # before creating anything
        if creates and settings.url and project.alembic:  # whose env.py is the first to connect
            create_database(settings, project)
        return _move(history, settings, revision, down=False, creates=creates)


def downgrade(project: Project, settings: Settings, revision: str) -> Reached | None:
    with history_of(project) as history:
        return _move(history, project.aimed(settings), revision, down=True)


def script(project: Project, settings: Settings, revisions: str, *, down: bool) -> str:
    output = io.StringIO()
    with history_of(project) as history:
        _move(history, settings, revisions, down=down, output=output)
    return output.getvalue()


def inspect(
    project: Project,
    settings: Settings,
    work: Callable[[Catalog, RevisionHistory, Settings], _Result],
    *,
    in_any_environment: bool = False,
) -> _Result:
    """Do some work on the project's database, which a joined project's env.py has to open."""
    settings = project.aimed(settings)

    def do(catalog: Catalog) -> _Result:
        if not in_any_environment:
            project.label(settings).check(catalog)
        return work(catalog, history, settings)

    with history_of(project) as written:
        history = written.under(settings)
        if not project.alembic:
            with open_catalog(settings, project) as catalog:
                return do(catalog)
        results, config = [], configuration(project, settings)
        config.attributes["lifekit_work"] = lambda found: results.append(do(found))
        _run_env(history, config, fn=lambda *_: [], dont_mutate=True)
        return results[0]


@contextmanager
def sharing_history() -> Iterator[list[RevisionHistory]]:
    """Within the block, each project's revisions and frozen files are read only once."""
    token = _shared.set(shared := _shared.get([]))
    try:
        yield shared
    finally:
        _shared.reset(token)


@contextmanager
def history_of(project: Project) -> Iterator[RevisionHistory]:
    """The project's history. Within the block, no other thread uses Alembic."""
    # The paths in someone's alembic.ini are relative to where they run `alembic`.
    folder = chdir(project.root) if project.alembic else nullcontext()
    with _ALEMBIC, folder, sharing_history() as shared:
        if not (history := next((each for each in shared if each.project is project), None)):
            shared.append(history := RevisionHistory(_scripts(project), project))
        with _explaining(history):
            yield history


def _scripts(project: Project) -> ScriptDirectory:
    if not project.migrations.is_dir():
        raise DeployError(f"The folder {project.migrations} is missing. Restore it.")
    try:
        return ScriptDirectory.from_config(configuration(project, Settings()))
    except CommandError as error:
        raise DeployError(f"Cannot read Alembic's configuration: {error}") from None


def steps_to(
    history: RevisionHistory, heads: tuple[str, ...], revision: str, *, down: bool = False
) -> list[RevisionStep]:
    """The revisions that `alembic upgrade` or `downgrade` would run, in order."""
    scripts = history.scripts
    if revision == "head" and (refusal := branches.unmerged(history)):
        raise refusal
    if down:
        revision = branches.one_back(history, heads) if revision == "-1" else revision
        found = scripts.iterate_revisions(heads, revision, select_for_downgrade=True)
        return [MigrationStep.downgrade_from_script(scripts.revision_map, each) for each in found]
    found = scripts.iterate_revisions(revision, heads, implicit_base=True)
    return [MigrationStep.upgrade_from_script(scripts.revision_map, each) for each in found][::-1]


def _move(
    history: RevisionHistory,
    settings: Settings,
    span: str,
    *,
    down: bool,
    creates: bool = False,
    output: io.StringIO | None = None,
) -> Reached | None:
    start, _, revision = span.rpartition(":")
    if start and not output:
        raise CommandError("Range revision not allowed")
    if down and output and not start:
        raise CommandError("downgrade with --sql requires <fromrev>:<torev>")
    config = configuration(history.project, settings)
    config.output_buffer, config.attributes["lifekit_creates"] = output, creates

    def steps(heads: tuple[str, ...], _migration: object) -> list[RevisionStep]:
        return steps_to(history, heads, revision, down=down)

    ends = {"starting_rev": start or None, "destination_rev": revision}
    _run_env(history, config, fn=steps, as_sql=output is not None, **ends)
    return config.attributes.get("lifekit_reached")


def _run_env(history: RevisionHistory, config: Config, **options: Any) -> None:
    config.attributes["lifekit_history"] = history
    with (
        _environment(config, config.attributes["settings"], history.project),
        EnvironmentContext(config, history.scripts, **options),
    ):
        history.scripts.run_env()


def configuration(project: Project, settings: Settings) -> Config:
    options: dict[str, Any] = {
        "attributes": {"settings": settings, "lifekit_project": project},
        "cmd_opts": Namespace(x=list(settings.x_arguments), quiet=True),
    }
    toml, ini = project.root / CONFIG, project.alembic
    if ini and ini.suffix != ".ini":
        ini = project.root / "alembic.ini"
    config = Config(ini, toml_file=toml if toml.is_file() else None, **options)
    table = read_config(toml).get("tool", {}).get("alembic", {})
    alembic_internals.set_toml_options(config, table)
    config.toml_args = {"here": project.root.absolute().as_posix()}
    if ini and config.get_alembic_option("script_location"):  # Flask-Migrate's has none
        return config
    for name in () if ini else {"version_locations", "prepend_sys_path"} & table.keys():
        # `alembic` is run at the project's top, and `lifekit` anywhere in it.
        table[name] = [
            each if each.startswith("%") else str(Path("%(here)s") / each) for each in table[name]
        ]
    config.set_main_option("script_location", str(project.migrations).replace("%", "%%"))
    return config


@contextmanager
def _explaining(history: RevisionHistory) -> Iterator[None]:
    try:
        yield
    except (CommandError, RevisionError) as error:
        if isinstance(error.__cause__, LifekitError):
            raise error.__cause__ from error.__cause__.__cause__
        raise DeployError(f"{str(error).rstrip('.')}. {_advice(history)}") from error
    except SyntaxError as error:
        raise DeployError(f"Cannot load {error.filename}: {error}. Correct it.") from None


def _advice(history: RevisionHistory) -> str:
    known = [script.revision for script in history.scripts.walk_revisions()]
    listed = ", ".join(["base", *["..."] * (len(known) > 10), *reversed(known[:10])])
    return f"This project knows {listed} and head. {history.project.unknown_revision_advice}"


@contextmanager
def _environment(config: Config, settings: Settings, project: Project) -> Iterator[None]:
    """Let a joined project's env.py reach the given URL, by lifekit's way of logging in."""
    if not project.alembic:
        yield
        return
    from lifekit.deploy.bridge import frameworks  # loaded late: only a joined project needs it

    env_file = project.migrations / "env.py"
    if env_file.exists() and b"lifekit" not in env_file.read_bytes():
        raise DeployError(f"{env_file} lacks the line that joins lifekit. Run `lifekit init`.")

    def log_in(_dialect: object, _record: object, _args: object, given: dict[str, Any]) -> Any:
        if given.get("host") != frameworks.PLACEHOLDER_HOST:
            return None
        del given["host"]
        return driver.connect(given | target.connect_arguments(target.resolve(settings.url)))

    if settings.url:
        config.set_main_option("sqlalchemy.url", frameworks.PLACEHOLDER_URL)
    event.listen(Engine, "do_connect", log_in)
    application = frameworks.flask_application(has_url=bool(settings.url))
    try:
        with application if frameworks.is_for_flask(env_file) else nullcontext():
            yield
    except SQLAlchemyError as error:
        raise diagnose_login(error, f"the database of {env_file}") from error
    finally:
        event.remove(Engine, "do_connect", log_in)
