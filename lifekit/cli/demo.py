"""`lifekit demo`."""

import os
import shlex
from contextlib import suppress

import click

from lifekit import Board, LifekitError
from lifekit.cli.output import data
from lifekit.cli.pictures import picture
from lifekit.db import target
from lifekit.deploy import runner
from lifekit.deploy.settings import Settings
from lifekit.plane import Box
from lifekit.server import LocalServer
from lifekit.server.binaries import find_tool

_GLIDER = [(1, 1), (2, 1), (3, 1), (3, 2), (2, 3)]
_FLIGHT_PATH = Box(0, 0, 5, 3)


@click.command()
def demo() -> None:
    """Fly a glider in a database of its own, on the local server."""
    server = LocalServer()
    server.start()
    database = "lifekit_demo_2" if "lifekit_demo" in _configured_databases() else "lifekit_demo"
    url = server.url(database)
    runner.upgrade(Settings(url))

    with Board(url) as board:
        board.seed(_GLIDER, replace=True)
        print(picture(board.last_gen(), _FLIGHT_PATH))
        for _ in range(4):
            generation = board.step()
            print(f"\nCALL NextGen();\n{picture(generation, _FLIGHT_PATH)}")
    data("\nSELECT * FROM LastGen;\nx\ty\tgen")
    for x, y in sorted(generation.cells):
        data(f"{x}\t{y}\t{generation.number}")

    client = find_tool(server.mysqld, "mysql", "mariadb") or "mysql"
    command = [str(client), f"--defaults-file={server.option_file}", database]
    data(
        "\nThe server keeps running until `lifekit server stop`. Go on from a shell:\n\n"
        f"{shlex.join(command)} -e 'CALL NextGen(); SELECT * FROM LastGen'\n\n"
        "or from Python:\n\n"
        "from lifekit import Board\n"
        f'board = Board("{url}")\n'
        "print(board.step(4).cells)"
    )


def _configured_databases() -> list[str]:
    """Return the databases that LIFEKIT_URL and --url name, which the demo must not reseed."""
    urls = [os.environ.get("LIFEKIT_URL"), click.get_current_context().find_root().params["url"]]
    names = []
    for url in filter(None, urls):
        with suppress(LifekitError):
            names.append(target.database_name(target.resolve(url)))
    return names
