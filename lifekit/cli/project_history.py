"""`lifekit history` inside a project."""

from contextlib import suppress
from functools import partial
from typing import Any

from lifekit.cli.aiming import aim
from lifekit.cli.fleet.jobs import Outcome
from lifekit.cli.fleet.survey import survey
from lifekit.cli.output import data, note
from lifekit.deploy import runner
from lifekit.deploy.bridge import driving
from lifekit.deploy.commands.check_release import unfinished
from lifekit.deploy.database.step_records import HalfDone
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.errors import CannotConnectError, NotMigratedError


def show(*, as_json: bool, **options: Any) -> int:
    where = aim(options)
    try:
        return survey(where, _history, as_json=as_json)
    except CannotConnectError:
        _print([] if as_json else _revisions(where.project, None))
        raise


def _history(project: Project, settings: Settings) -> Outcome:
    heads, halves = tuple[str, ...](), list[HalfDone]()
    with suppress(NotMigratedError):
        heads, halves = driving.inspect(
            project,
            settings,
            lambda on, history, _: (on.revisions(), unfinished(on, history)),
            in_any_environment=True,
        )
    listed = _revisions(project, heads)
    for each in listed:
        each["half_done"] = any(half.revision == each["revision"] for half in halves)
    summary = f"{sum(each['applied'] for each in listed)} of {len(listed)} applied"
    return Outcome(summary, 0, {"revisions": listed}, partial(_print, listed))


def _revisions(project: Project, heads: tuple[str, ...] | None) -> list[dict[str, Any]]:
    """Oldest first. With no `heads`, it is unknown which are applied."""
    with runner.frozen_sql(project) as history:
        applied = set(history.leading_to(heads or ()))
        return [
            {
                "revision": script.revision,
                "message": script.doc,
                "follows": history.parents_of(script),
                "applied": None if heads is None else script in applied,
            }
            for script in history.leading_to("heads")
        ]


def _print(revisions: list[dict[str, Any]]) -> None:
    width, previous = max((len(each["revision"]) for each in revisions), default=0), list[str]()
    for each in revisions:
        state = {True: "applied", False: "pending", None: "unknown"}[each["applied"]]
        follows = f" (after {' and '.join(each['follows']) or 'base'})" * (
            each["follows"] != previous
        )
        follows += " (half done)" * each.get("half_done", False)
        data(f"{state}  {each['revision']:{width}}  {' '.join(each['message'].split())}{follows}")
        previous = [each["revision"]]
    if not revisions:
        note("No revision to list.")
