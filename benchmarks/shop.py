"""A project of many small procedures, and the commands that someone types in it."""

import io
import os
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import session_on, timed
from lifekit.server import LocalServer
from lifekit.server.binaries import find_tool

CHECKOUT = Path(__file__).parents[1]
_PROCEDURE = """CREATE PROCEDURE p{n}(in_id INT)
BEGIN
    DECLARE v_total INT DEFAULT {version};
    SELECT SUM(amount) INTO v_total FROM rents WHERE id = in_id + {n};
    IF v_total > {n} THEN
        UPDATE rents SET amount = amount - {version} WHERE id = in_id;
    END IF;
END"""


def procedure(n: int, version: int) -> str:
    return _PROCEDURE.format(n=n, version=version)


def code_of(commit: str, folder: Path) -> Path:
    """An earlier lifekit, from the git history."""
    archive = subprocess.run(
        ["git", "archive", commit], cwd=CHECKOUT, capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder


def piped(server: LocalServer, database: str, script: str) -> float:
    """The seconds that the mysql client takes."""
    client = [
        str(find_tool(server.mysqld, "mysql", "mariadb")),
        f"--defaults-file={server.option_file}",
    ]
    quietly: dict[str, Any] = {
        "input": script.encode(),
        "check": True,
        "stdout": subprocess.DEVNULL,
    }
    return timed(partial(subprocess.run, [*client, database], **quietly))


class Shop:
    """Its database is named as its folder."""

    def __init__(self, server: LocalServer, folder: Path, code: Path = CHECKOUT) -> None:
        self.folder, self.url, self.server = folder, server.url(folder.name), server
        self.environment = os.environ | {"PYTHONPATH": str(code), "LIFEKIT_URL": str(self.url)}
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self.output = ""  # of the last command
        folder.mkdir()
        self.run("init")
        self.empty()

    def empty(self, name: str = "") -> None:
        name = name or self.folder.name
        with session_on(self.server) as session:
            session.run(f"DROP DATABASE IF EXISTS {name}")
            session.run(f"CREATE DATABASE {name}")
            session.run(f"CREATE TABLE {name}.rents (id INT PRIMARY KEY, amount INT)")

    def write(self, numbers: range, version: int) -> None:
        for n in numbers:
            (self.folder / "procedures" / f"p{n}.sql").write_text(procedure(n, version))

    def start(self, command: str) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-m", "lifekit", *command.split()],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def script(self, command: str) -> str:
        """What the command prints, without its warnings."""
        arguments = [sys.executable, "-m", "lifekit", *command.split()]
        return subprocess.run(
            arguments, cwd=self.folder, env=self.environment, capture_output=True, check=True
        ).stdout.decode()

    def run(self, *commands: str) -> float:
        """The seconds that they take together, start-up included."""

        def each() -> None:
            for process in map(self.start, commands):
                self.output = process.communicate()[0].decode()
                if process.returncode:
                    raise RuntimeError(self.output)

        return timed(each)
