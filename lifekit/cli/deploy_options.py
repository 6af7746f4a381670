"""The options that several deployment commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from lifekit.cli.options import env_option, jobs_option, targets_option, url_option, x_option
from lifekit.deploy.settings import MAX_TIMEOUT, RESUME, Settings

_Command = TypeVar("_Command", bound=Callable[..., None])
_SECONDS: dict[str, Any] = {
    "type": click.IntRange(1, MAX_TIMEOUT),
    "metavar": "SECONDS",
    "show_default": True,
}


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
    "--lose-grants", is_flag=True, help="Go on although grants may be lost."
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
