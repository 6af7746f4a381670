"""From a command's options to its project, its settings, and the databases that it acts on."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click
from sqlalchemy import URL

from lifekit.cli.output import note
from lifekit.db import target
from lifekit.deploy.bridge import driving
from lifekit.deploy.bridge.reporting import show_progress
from lifekit.deploy.defaults import at_folder
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.text import some


class Aim(NamedTuple):
    project: Project
    settings: Settings
    urls: list[URL]  # of many targets; empty if the settings name the only one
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


def _environment_of(urls: list[URL], project: Project, chosen: str) -> str:
    """The chosen environment, or else the one that lists these targets.

    A forgotten or wrong --env must not send production's names to staging, nor the reverse.
    """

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
