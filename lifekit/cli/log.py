"""`lifekit log`."""

from dataclasses import asdict
from functools import partial
from typing import Any

import click

from lifekit.cli.aiming import here
from lifekit.cli.deploy_options import target_options
from lifekit.cli.options import json_option
from lifekit.cli.output import data, data_as_json, note
from lifekit.deploy.bridge import driving
from lifekit.deploy.commands.check_release import unfinished


@click.command("log")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), default=20, help="How many: 20.")
@json_option
@target_options
def show_log(limit: int, as_json: bool, **options: Any) -> None:
    """Tell who deployed what, when, and how it ended, with any text that was overwritten."""
    project, settings = here(options)
    look = partial(driving.inspect, project, settings, in_any_environment=True)
    entries = look(lambda catalog, *_: project.log.read(catalog, limit))
    if as_json:
        times = ("started_at", "ended_at")
        data_as_json(
            [
                row | {name: row[name] and f"{row[name].isoformat()}Z" for name in times}
                for row in map(asdict, entries)
            ]
        )
        return
    for entry in entries:
        who = f"{entry.account} ({entry.operator or 'a script'})"
        who += f" at commit {entry.commit}" if entry.commit else ""
        started = f"{entry.started_at:%Y-%m-%d %H:%M:%S} UTC"
        data(f"{started}  {entry.action} {entry.revision}  by {who}: {entry.outcome}", bold=True)
        for line in entry.objects:
            data(f"    {line}")
        for name, text in entry.overwritten.items():
            data(f"    overwrote the {name}, which was:")
            data("".join(f"        {line}" for line in text.splitlines(keepends=True)))
    if entries and entries[0].outcome != "done":
        for half in look(lambda catalog, history, _: unfinished(catalog, history)):
            data(f"Now {half}.")
    if not entries:
        note("Nothing has been logged in this database.")
