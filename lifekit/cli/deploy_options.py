"""What the deployment commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from lifekit.cli.options import url_option
from lifekit.cli.output import note
from lifekit.deploy import runner
from lifekit.deploy.bridge import driving
from lifekit.deploy.bridge.reporting import show_progress
from lifekit.deploy.defaults import at_folder
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import freezing
from lifekit.deploy.settings import MAX_TIMEOUT, RESUME, Settings
from lifekit.errors import DeployError
from lifekit.text import some

_Command = TypeVar("_Command", bound=Callable[..., None])
_SECONDS: dict[str, Any] = {
    "type": click.IntRange(1, MAX_TIMEOUT),
    "metavar": "SECONDS",
    "show_default": True,
}


def here(options: dict[str, Any] | None = None) -> tuple[Project, Settings]:
    """The project round the working folder, or else the board, and the settings for it."""
    show_progress()
    project = at_folder(Path.cwd())
    options = dict(options or {})
    if project.alembic and not options.get("url"):  # with neither, its env.py knows the URL
        options["url"] = os.environ.get("LIFEKIT_URL") or None
    if options.get("x_arguments") and not project.alembic:
        raise click.UsageError("-x is for the env.py of an Alembic project that lifekit joined.")
    if command := click.get_current_context(silent=True):
        command.with_resource(driving.sharing_history())
    return project, Settings(**options)


def note_edits(project: Project, done: str) -> None:
    """A command acts on revisions, which someone who has just edited a file may not expect."""
    try:
        if edits := edited(project):
            note(
                f"Note: no revision holds the edits of {some(edits)}, so they are not {done}. "
                "`lifekit revision` freezes them."
            )
    except DeployError as error:
        note(f"Note: the working files are not {done}, and one cannot be read. {error}")


def edited(project: Project) -> list[str]:
    if not project.procedures.is_dir():  # a release may ship the migrations alone
        return []
    with runner.frozen_sql(project) as history:
        return [str(item.definition) for item in freezing.pending(history, project.procedures)]


def _together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


x_option = click.option(
    "-x", "x_arguments", metavar="NAME=VALUE", multiple=True, help="For env.py."
)
target_options = _together(
    click.option("--env", "environment", metavar="NAME", help="Whose definers to use."),
    x_option,
    url_option,
)
_waiting = _together(
    click.option(
        "--lock-timeout",
        default=Settings.lock_timeout,
        help="How long to go on trying while others use an object.",
        **_SECONDS,
    ),
    click.option(
        "--queue-timeout",
        default=Settings.queue_timeout,
        help="How long to wait for another deployer.",
        **_SECONDS,
    ),
)
_lose_grants = click.option(
    "--lose-grants", is_flag=True, help="Replace routines even at that cost."
)
permissions = _together(
    click.option("--overwrite", is_flag=True, help="Replace live text that is in no revision."),
    click.option("--drop-tables", is_flag=True, help="Allow destroying rows and columns' values."),
    click.option("--break-callers", is_flag=True, help="Go on although a routine is still called."),
    click.option(
        "--resume",
        type=click.Choice(RESUME),
        help="Go on after the statement where a step stopped, run it again, or forget it all.",
    ),
    click.option("--skip-steps", multiple=True, metavar="REV", help="Its steps were run by hand."),
    _lose_grants,
)
writing_options = _together(_waiting, _lose_grants, target_options)
migration_options = _together(
    click.option(
        "--sql", is_flag=True, help="Print the SQL and use no server. REV may be FROM:TO."
    ),
    permissions,
    _waiting,
    target_options,
)
