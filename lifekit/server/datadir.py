"""Create a data directory in which every account has a password."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from lifekit.errors import LocalServerError
from lifekit.server.binaries import find_tool


def is_mariadb(mysqld: Path) -> bool:
    return "MariaDB" in _run([str(mysqld), "--no-defaults", "--version"])


def account_options() -> list[str]:
    """mysqld refuses to run as root unless it is told to."""
    return ["--user=root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []


def write_private(path: Path, text: str) -> None:
    """Replace a file in one step, with one that only its owner can read."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600, exist_ok=False)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def initialize(mysqld: Path, data: Path, password: str, options: Sequence[str]) -> None:
    """Build it under another name, so that an interrupted run leaves no half-made `data`."""
    draft = data.with_name("data.new")
    shutil.rmtree(draft, ignore_errors=True)
    common = ["--no-defaults", f"--datadir={draft}", *account_options(), *options]
    script = data.with_name("first-start.sql")
    set_password = f"ALTER USER root@localhost IDENTIFIED BY '{password}';\n"
    try:
        if is_mariadb(mysqld):
            _initialize_mariadb(mysqld, draft, common, set_password)
        else:
            write_private(script, set_password)
            _run([str(mysqld), *common, "--initialize-insecure", f"--init-file={script}"])
    except LocalServerError as error:
        raise LocalServerError(str(error).replace(password, "***")) from None
    finally:
        script.unlink(missing_ok=True)
    draft.rename(data)


def _initialize_mariadb(mysqld: Path, draft: Path, common: list[str], set_password: str) -> None:
    installer = find_tool(mysqld, "mariadb-install-db")
    if installer is None:
        raise LocalServerError(f"{mysqld} needs mariadb-install-db. Install it, or use MySQL.")
    basedir = f"--basedir={mysqld.resolve().parent.parent}"
    # The installer is a shell script that splits paths at spaces, so it gets a relative one.
    draft.mkdir()
    relative = ["--datadir=." if option.startswith("--datadir") else option for option in common]
    _run([str(installer), *relative, basedir, "--skip-test-db"], cwd=draft)
    only_root = "DELETE FROM mysql.global_priv WHERE User NOT IN ('root', 'mariadb.sys');\n"
    script = f"{only_root}FLUSH PRIVILEGES;\n{set_password}"
    _run([str(mysqld), *common, basedir, "--bootstrap"], stdin=script)


def _run(command: list[str], *, cwd: Path | None = None, stdin: str = "") -> str:
    try:
        done = subprocess.run(
            command, cwd=cwd, input=stdin, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise LocalServerError(
            f"Cannot run {command[0]}: {error.strerror}. Set LIFEKIT_MYSQLD to a working mysqld."
        ) from error
    if done.returncode:
        output = "\n".join((done.stdout + done.stderr).splitlines()[-8:])
        raise LocalServerError(
            f"{command[0]} failed. Mend the cause below, or set LIFEKIT_MYSQLD to a working "
            f"mysqld.\n{output}"
        )
    return done.stdout
