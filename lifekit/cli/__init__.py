"""The `lifekit` command."""

import io
import logging
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import click

from lifekit import signals
from lifekit.cli.options import url_option
from lifekit.cli.output import EXIT_ERROR, note, status_for
from lifekit.errors import LifekitError

_DEPLOYING = {
    "project": ["init", "pull", "revision"],
    "dev": ["dev", "test", "uses"],
    "deploy": ["upgrade", "downgrade", "repair"],
    "grants": ["grants"],
    "check": ["check"],
    "diff": ["diff"],
    "log": ["log"],
    "lint": ["lint", "rehearse"],
    "server": ["server"],
}
_PLAYING = {
    "demo": ["demo"],
    "load": ["load", "patterns"],
    "play": ["step", "advance", "place", "erase", "rewind", "forecast", "fate", "status"],
    "view": ["show", "watch"],
    "export": ["export"],
    "history": ["history", "verify", "prune"],
}
_COMMANDS = _DEPLOYING | _PLAYING


class _Commands(click.Group):
    """Imports a command's module only to run it, so that `show` does not wait for Alembic."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _COMMANDS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in _COMMANDS.items():
            if cmd_name in names:
                members = vars(import_module(f"{__name__}.{module}")).values()
                return next(
                    m for m in members if isinstance(m, click.Command) and m.name == cmd_name
                )
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, modules in (("Deploying", _DEPLOYING), ("Playing", _PLAYING)):
            commands = (self.get_command(ctx, name) for names in modules.values() for name in names)
            with formatter.section(title):
                formatter.write_dl(
                    [(c.name or "", c.get_short_help_str(200)) for c in commands if c]
                )


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="lifekit")
@url_option
def lifekit(url: str | None) -> None:
    """Deploy MySQL routines safely (`lifekit init`), or play Life in SQL (`lifekit demo`).

    The deploying commands act on the project that you are in, and anywhere else on the board.

    Exit status: 0 for success, 1 if a check found a difference, 2 for an error.
    """


def main() -> NoReturn:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, as by >&-
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The pool logs a traceback for a Ctrl-C that comes as it closes a connection.
    logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)
    with signals.as_interrupts():
        sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status. No expected failure shows a traceback."""
    try:
        with lifekit.make_context("lifekit", arguments) as context:
            lifekit.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as finished:
        return finished.exit_code
    except click.ClickException as error:
        message = io.StringIO()
        error.show(message)  # it may quote an argument, and so a password
        note(message.getvalue().rstrip())
        return EXIT_ERROR
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (LifekitError, OSError) as error:
        note(f"Error: {error}")
        return status_for(error)
    except KeyboardInterrupt as interruption:
        note("Interrupted.")
        return signals.exit_status(interruption)
    return 0
