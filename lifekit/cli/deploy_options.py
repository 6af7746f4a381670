"""What the deployment commands share."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click
from sqlalchemy import URL

from lifekit.cli.options import env_option, jobs_option, targets_option, url_option
from lifekit.cli.options import x_option as x_option
from lifekit.cli.output import EXIT_DIFFERENCE, Outcome, note
from lifekit.db import target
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


class Aim(NamedTuple):
    project: Project
    settings: Settings
    urls: list[URL]  # none, if the settings name the one target
    jobs: int


def here(options: dict[str, Any] | None = None) -> tuple[Project, Settings]:
    """The project round the working folder, or else the board, and the settings for it."""
    project, settings, urls, _ = aim(options or {}, says_where="url" in (options or {}))
    if urls:
        raise click.UsageError("This acts on one database. Name it with --url.")
    return project, settings


def aim(options: dict[str, Any], *, says_where: bool = True) -> Aim:
    """--url and --target win over an environment's targets, and those over LIFEKIT_URL."""
    show_progress()
    project, options = at_folder(Path.cwd()), dict(options)
    given, jobs = [options.pop("url", None), *options.pop("targets", ())], options.pop("jobs", 1)
    if options.get("x_arguments") and not project.alembic:
        raise click.UsageError("-x is for the env.py of an Alembic project that lifekit joined.")
    if command := click.get_current_context(silent=True):
        command.with_resource(driving.sharing_history())
    settings = Settings(**options)
    texts = [each for each in given if each is not None]
    if not says_where:  # it needs no server
        return Aim(project, replace(settings, url=texts[0] if texts else None), [], jobs)
    texts = texts or list(project.site(settings).targets)
    urls = list(map(target.resolve, texts or filter(None, [os.environ.get("LIFEKIT_URL")])))
    environment = _environment_of(urls, project, project.environment(settings))
    _say_where(urls, project, environment)
    settings = replace(settings, environment=environment or None)
    if len(urls) > 1 or any(map(target.is_pattern, urls)):
        return Aim(project, settings, urls, jobs)
    return Aim(project, replace(settings, url=urls[0] if urls else None), [], jobs)


def one_or_survey(
    job: Callable[[Project, Settings], Outcome],
    options: dict[str, Any],
    done: str,
    *,
    as_json: bool,
    edits_count: bool = False,
) -> tuple[Project, Settings]:
    """With many targets, it does the whole command, by a job for each."""
    project, settings, urls, jobs = aim(options)
    if not urls:
        return project, settings
    from lifekit.cli.fleet.survey import survey  # loaded late: most runs have one target

    status = survey(job, project, settings, urls, jobs, as_json=as_json)
    note_edits(project, done)
    raise click.exceptions.Exit(
        max(status, EXIT_DIFFERENCE * bool(edits_count and edited(project)))
    )


def _environment_of(urls: list[URL], project: Project, chosen: str) -> str:
    """A forgotten or wrong --env must not send production's names to staging, nor the reverse."""

    def place(url: URL) -> tuple[str, int]:
        host = (url.host or "localhost").lower()
        return "localhost" if host in ("127.0.0.1", "::1") else host, url.port or 3306

    def covers(wide: URL, narrow: URL) -> bool:
        is_there = place(wide) == place(narrow)
        return is_there and target.matches(wide.database or "", narrow.database or "")

    listed = {name: list(map(target.resolve, site.targets)) for name, site in project.sites.items()}
    names = [
        name
        for name, theirs in listed.items()
        if any(covers(each, url) or covers(url, each) for each in theirs for url in urls)
    ]
    if chosen:
        strays = [url for url in urls if not any(covers(x, url) for x in listed.get(chosen, ()))]
        for name, theirs in listed.items() if chosen in listed else ():
            if name != chosen and any(covers(x, u) or covers(u, x) for x in theirs for u in strays):
                raise click.UsageError(
                    f"The environment {name} lists this target, and {chosen} does not. Nothing was "
                    "changed. Correct --env or the URL."
                )
        return chosen
    if len(names) > 1:
        raise click.UsageError(
            f"The environments {' and '.join(names)} list this. Choose with --env."
        )
    if names and not all(any(covers(each, url) for each in listed[names[0]]) for url in urls):
        raise click.UsageError(
            f"The environment {names[0]} lists only a part of this. Run that part alone, or "
            "choose one environment for all with --env."
        )
    return "".join(names)


def _say_where(urls: list[URL], project: Project, environment: str) -> None:
    where = some(list(map(target.describe, urls)), 5)
    where = where or ("the database of env.py" if project.alembic else "the local server")
    note(f"Target: {where}" + (environment and f", as the environment {environment}"))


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


target_options = _together(env_option, x_option, url_option)
fleet_options = _together(targets_option, jobs_option, target_options)
_changing = _together(
    click.option("--keep-going", is_flag=True, help="Of many targets, leave out those that fail."),
    click.option("--relabel", is_flag=True, help="The database has moved to this environment."),
    fleet_options,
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
writing_options = _together(_waiting, _lose_grants, _changing)
migration_options = _together(
    click.option(
        "--sql", is_flag=True, help="Print the SQL and use no server. REV may be FROM:TO."
    ),
    permissions,
    _waiting,
    _changing,
)
