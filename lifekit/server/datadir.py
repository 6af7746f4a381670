"""Create a data directory in which every account has a password."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from lifekit.errors import LocalServerError
from lifekit.server.binaries import find_tool


def account_options() -> list[str]:
    """Return --user=root when running as root, since mysqld otherwise refuses to start."""
    return ["--user=root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []


def environment(home: Path) -> dict[str, str]:
    """Return the environment for mysqld, with a TMPDIR of its own.

    A starting server clears its temporary folder, which can crash another server that shares it.
    """
    (home / "tmp").mkdir(exist_ok=True)
    return os.environ | {"TMPDIR": str(home / "tmp")}


def write_private(path: Path, text: str) -> None:
    """Replace a file atomically, with one that only its owner can read."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600, exist_ok=False)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def initialize(mysqld: Path, data: Path, password: str, options: Sequence[str]) -> None:
    """Create the data directory under another name first, so that `data` is never half made."""
    draft = data.with_name("data.new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    common = ["--no-defaults", f"--datadir={draft}", *account_options(), *options]
    script = data.with_name("first-start.sql")
    set_password = f"ALTER USER root@localhost IDENTIFIED BY '{password}';\n"
    try:
        if "MariaDB" in _run([str(mysqld), "--no-defaults", "--version"], draft):
            _initialize_mariadb(mysqld, draft, common, set_password)
        else:
            # In the binary log, the statement would replace the password of any replica too.
            write_private(script, f"SET sql_log_bin = 0;\n{set_password}")
            _run([str(mysqld), *common, "--initialize-insecure", f"--init-file={script}"], draft)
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
    relative = ["--datadir=." if option.startswith("--datadir") else option for option in common]
    _run([str(installer), *relative, basedir, "--skip-test-db"], draft)
    only_root = "DELETE FROM mysql.global_priv WHERE User NOT IN ('root', 'mariadb.sys');\n"
    script = f"{only_root}FLUSH PRIVILEGES;\n{set_password}"
    _run([str(mysqld), *common, basedir, "--bootstrap"], draft, stdin=script)


def _run(command: list[str], draft: Path, stdin: str = "") -> str:
    try:
        done = subprocess.run(
            command,
            cwd=draft,
            env=environment(draft.parent),
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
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
