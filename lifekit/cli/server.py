"""`lifekit server`."""

import click

from lifekit.cli.output import EXIT_DIFFERENCE, data, note
from lifekit.db.local_home import HOST
from lifekit.errors import LocalServerError
from lifekit.server import LocalServer


@click.group()
def server() -> None:
    """Manage a private MySQL on this machine.

    LIFEKIT_HOME names its folder, and LIFEKIT_MYSQLD a mysqld to use instead of installing one.
    """


@server.command()
def start() -> None:
    """Start it, installing MySQL the first time."""
    local = LocalServer()
    local.start()
    note(f"MySQL is running on {HOST}:{local.port}, with its data in {local.data}.")


@server.command()
def stop() -> None:
    """Stop it. The data stays."""
    note("MySQL has stopped." if LocalServer().stop() else "MySQL was not running.")


@server.command()
def status() -> None:
    """Say whether it runs. Exits 1 if it does not."""
    local = LocalServer()
    if process := local.process():
        data(f"running on {HOST}:{local.port}, pid {process.pid}, data in {local.data}")
    else:
        data("stopped")
        raise click.exceptions.Exit(EXIT_DIFFERENCE)


@server.command()
def url() -> None:
    """Print its URL, which names the option file that holds the password."""
    local = LocalServer()
    if not local.is_running():
        raise LocalServerError("The local server is not running. Run `lifekit server start`.")
    data(str(local.url()))
