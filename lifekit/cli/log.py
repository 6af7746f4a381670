"""`lifekit log`."""

from dataclasses import asdict
from functools import partial
from typing import Any

import click

from lifekit.cli.aiming import aim
from lifekit.cli.deploy_options import fleet_options
from lifekit.cli.fleet.jobs import Outcome
from lifekit.cli.fleet.survey import survey
from lifekit.cli.options import json_option
from lifekit.cli.output import data, data_as_json, note
from lifekit.deploy.bridge import driving
from lifekit.deploy.commands.check_release import unfinished
from lifekit.deploy.database.log import CUT_OFF, DONE, RUNNING, Entry
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings


@click.command("log")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), default=20, help="How many: 20.")
@json_option
@fleet_options
def show_log(limit: int, as_json: bool, **options: Any) -> None:
    """Tell who deployed what, when, and how it ended, with any text that was overwritten."""
    where, job = aim(options), partial(_log, limit=limit)
    if as_json and not where.urls:  # one database's entries are a plain list
        data_as_json((job(where.project, where.settings).json or {})["entries"])
    else:
        raise click.exceptions.Exit(survey(where, job, as_json=as_json))


def _log(project: Project, settings: Settings, *, limit: int) -> Outcome:
    look = partial(driving.inspect, project, settings, in_any_environment=True)
    entries = look(lambda catalog, *_: project.log.read(catalog, limit))
    halves = []
    if entries and entries[0].outcome != DONE:
        halves = list(map(str, look(lambda catalog, history, _: unfinished(catalog, history))))
    summary = "nothing logged"
    if entries:
        summary = f"{entries[0].action} {entries[0].revision}: {entries[0].outcome.split(':')[0]}"
    as_json = {"entries": list(map(_as_json, entries))}
    return Outcome(summary, 0, as_json, partial(_print, entries, halves), is_notable=bool(entries))


def _as_json(entry: Entry) -> dict[str, Any]:
    row = asdict(entry)
    return row | {n: row[n] and f"{row[n].isoformat()}Z" for n in ("started_at", "ended_at")}


def _print(entries: list[Entry], halves: list[str]) -> None:
    for entry in entries:
        who = f"{entry.account} ({entry.operator or 'a script'})"
        who += f" at commit {entry.commit}" if entry.commit else ""
        started = f"{entry.started_at:%Y-%m-%d %H:%M:%S} UTC"
        data(f"{started}  {entry.action} {entry.revision}  by {who}: {entry.outcome}", bold=True)
        if entry.objects and entry.outcome in (CUT_OFF, RUNNING):
            data("    It set out to do the following. `lifekit check` shows how far it came.")
        for line in entry.objects:
            data(f"    {line}")
        for name, text in entry.overwritten.items():
            data(f"    overwrote the {name}, which was:")
            data("".join(f"        {line}" for line in text.splitlines(keepends=True)))
    for half in halves:
        data(f"Now {half}.")
    if not entries:
        note("Nothing has been logged in this database.")
