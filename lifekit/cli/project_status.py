"""`lifekit status` inside a project."""

from contextlib import suppress

from lifekit import target
from lifekit.cli.deploy_options import edited, here
from lifekit.cli.output import data, data_as_json
from lifekit.connection import Database
from lifekit.deploy import runner
from lifekit.deploy.commands.check_release import unfinished
from lifekit.deploy.database.step_records import HalfDone
from lifekit.errors import LifekitError, NotMigratedError
from lifekit.text import some


def is_only_a_board(url: str | None) -> bool:
    """One may play from any folder."""
    with suppress(LifekitError), Database(url) as database, database.session() as session:
        tables = {name for (name,) in session.rows("SHOW TABLES")}
        return "lk_deployed" in tables and "lk_objects" not in tables
    return False


def show(url: str | None, *, as_json: bool) -> None:
    project, settings = here({"url": url})
    database, revisions, halves = None, tuple[str, ...](), list[HalfDone]()
    with suppress(NotMigratedError):
        database, revisions, halves = runner.inspect(
            settings,
            project,
            lambda on, history, _: (on.database, on.revisions(), unfinished(on, history)),
        )
    if settings.url or not project.alembic:
        database = target.describe(target.resolve(settings.url))
    with runner.frozen_sql(project) as history:
        applied = set(history.leading_to(revisions))
        pending = [
            script.revision for script in history.leading_to("heads") if script not in applied
        ]
    revision, edits = ", ".join(revisions) or None, edited(project)
    if as_json:
        where = {"target": database, "project": str(project.root), "revision": revision}
        data_as_json(
            where | {"pending": pending, "edited": edits, "half_done": list(map(str, halves))}
        )
        return
    data(f"target    {database}")
    data(f"project   {project.root}")
    data(f"revision  {revision or 'none'}")
    for half in halves:
        data(f"          {half}")
    data(f"pending   {some(pending, 10) + ': run `lifekit upgrade`' if pending else 'nothing'}")
    data(f"edited    {some(edits, 10) + ': run `lifekit revision`' if edits else 'nothing'}")
