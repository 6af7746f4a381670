"""Find a mysqld, or install conda-forge's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from lifekit.errors import LocalServerError

SERIES = "8.4"
_OTHER_WAYS = (
    "Instead, set LIFEKIT_MYSQLD to a mysqld that you have, run `docker compose up`, "
    "or set LIFEKIT_URL to any MySQL server."
)


def find_mysqld(home: Path) -> Path:
    """Return the mysqld that LIFEKIT_MYSQLD names, else lifekit's own, installed if missing."""
    named = os.environ.get("LIFEKIT_MYSQLD")
    if not named:
        return install(home, SERIES)
    if found := shutil.which(Path(named).expanduser()):
        return Path(found).absolute()
    raise LocalServerError(
        f"LIFEKIT_MYSQLD names {named}, which is not a program. "
        "Point it at a mysqld, or unset it to have MySQL installed."
    )


def find_tool(mysqld: Path, *names: str) -> Path | None:
    """Find a program such as the mysql client: beside this mysqld, else on PATH."""
    prefix = mysqld.resolve().parent.parent
    beside = os.pathsep.join(map(str, [mysqld.parent, prefix / "bin", prefix / "scripts"]))
    found = (shutil.which(name, path=path) for path in (beside, None) for name in names)
    return next((Path(program) for program in found if program), None)


def install(home: Path, version: str) -> Path:
    """Install server and client under `home`, once, and return the path of mysqld."""
    prefix = home / f"mysql-{version}"
    finished = prefix / ".installed"
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with FileLock(home / "install.lock"):
        if not (finished.exists() and _mysqld_in(prefix)):
            shutil.rmtree(prefix, ignore_errors=True)
            print(f"Installing MySQL {version} from conda-forge into {prefix}", file=sys.stderr)
            _download(prefix, version)
            finished.touch()
    if mysqld := _mysqld_in(prefix):
        return mysqld
    raise LocalServerError(f"conda-forge's package holds no mysqld. {_OTHER_WAYS}")


def _mysqld_in(prefix: Path) -> Path | None:
    candidates = (prefix / "bin" / "mysqld", prefix / "Library" / "bin" / "mysqld.exe")
    return next(filter(Path.exists, candidates), None)


def _download(prefix: Path, version: str) -> None:
    script = Path(__file__).with_name("download.py")
    command = [sys.executable, "-P", str(script), str(prefix), version]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace")
    if done.returncode:
        raise LocalServerError(f"{done.stdout or 'The installer crashed.'} {_OTHER_WAYS}")
