"""`lifekit status` inside a project."""

from contextlib import suppress
from functools import partial
from typing import Any

import click

from lifekit.cli.aiming import aim
from lifekit.cli.edits import edited
from lifekit.cli.fleet.jobs import Outcome
from lifekit.cli.fleet.survey import survey
from lifekit.cli.output import data
from lifekit.db import target
from lifekit.db.connection import Database
from lifekit.deploy import runner
from lifekit.deploy.bridge import driving
from lifekit.deploy.commands.check_release import unfinished
from lifekit.deploy.database.step_records import HalfDone
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.errors import LifekitError, NotMigratedError
from lifekit.text import some


def is_only_a_board(url: str | None) -> bool:
    """Whether the target holds the board and no project. People play from any folder."""
    with suppress(LifekitError), Database(url) as database, database.session() as session:
        tables = {name for (name,) in session.rows("SHOW TABLES")}
        return "lk_deployed" in tables and "lk_objects" not in tables
    return False


def show(url: str | None, *, as_json: bool, **options: Any) -> None:
    where = aim(options | {"url": url})
    edits = edited(where.project)
    status = survey(where, _status, as_json=as_json, edited=edits)
    if not as_json and (edits or not where.urls):
        data(f"edited    {some(edits, 10) + ': run `lifekit revision`' if edits else 'nothing'}")
    raise click.exceptions.Exit(status)


def _status(project: Project, settings: Settings) -> Outcome:
    facts = _facts(project, settings)
    due = f"{len(facts['pending'])} pending" if facts["pending"] else "up to date"
    summary = f"at {facts['revision'] or 'base'}, {'half done' if facts['half_done'] else due}"
    return Outcome(summary, 0, facts, partial(_print, facts), is_notable=bool(facts["half_done"]))


def _print(facts: dict[str, Any]) -> None:
    data(f"target    {facts['target']}")
    data(f"project   {facts['project']}")
    data(f"revision  {facts['revision'] or 'none'}")
    for half in facts["half_done"]:
        data(f"          {half}")
    pending = facts["pending"]
    data(f"pending   {some(pending, 10) + ': run `lifekit upgrade`' if pending else 'nothing'}")


def _facts(project: Project, settings: Settings) -> dict[str, Any]:
    database, revisions, halves = None, tuple[str, ...](), list[HalfDone]()
    with suppress(NotMigratedError):
        database, revisions, halves = driving.inspect(
            project,
            settings,
            lambda on, history, _: (on.database, on.revisions(), unfinished(on, history)),
            in_any_environment=True,
        )
    if settings.url or not project.alembic:
        database = target.describe(target.resolve(settings.url))
    with runner.frozen_sql(project) as history:
        applied = set(history.leading_to(revisions))
        pending = [each.revision for each in history.leading_to("heads") if each not in applied]
    where = {"target": database, "project": str(project.root)}
    state = {"revision": ", ".join(revisions) or None, "pending": pending}
    return where | state | {"half_done": list(map(str, halves))}
