"""`lifekit status` inside a project."""

from contextlib import suppress
from typing import Any

from lifekit.cli.deploy_options import edited, one_or_survey
from lifekit.cli.output import Outcome, data, data_as_json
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
    """One may play from any folder."""
    with suppress(LifekitError), Database(url) as database, database.session() as session:
        tables = {name for (name,) in session.rows("SHOW TABLES")}
        return "lk_deployed" in tables and "lk_objects" not in tables
    return False


def show(url: str | None, *, as_json: bool, **options: Any) -> None:
    project, settings = one_or_survey(_one, options | {"url": url}, "deployed", as_json=as_json)
    facts, edits = _facts(project, settings), edited(project)
    if as_json:
        data_as_json(facts | {"edited": edits})
        return
    data(f"target    {facts['target']}")
    data(f"project   {project.root}")
    data(f"revision  {facts['revision'] or 'none'}")
    for half in facts["half_done"]:
        data(f"          {half}")
    pending = facts["pending"]
    data(f"pending   {some(pending, 10) + ': run `lifekit upgrade`' if pending else 'nothing'}")
    data(f"edited    {some(edits, 10) + ': run `lifekit revision`' if edits else 'nothing'}")


def _one(project: Project, settings: Settings) -> Outcome:
    facts = _facts(project, settings)
    due = f"{len(facts['pending'])} pending" if facts["pending"] else "up to date"
    summary = f"at {facts['revision'] or 'base'}, {'half done' if facts['half_done'] else due}"
    return Outcome(summary, 0, facts, "\n".join(facts["half_done"]))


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
