"""Where the local server keeps its files, and whether it runs."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import URL

if TYPE_CHECKING:
    import psutil

DRIVER = "mysql+mysqlconnector"
HOST = "127.0.0.1"


def default_home() -> Path:
    import platformdirs  # loaded late: most commands are given a URL

    named = os.environ.get("LIFEKIT_HOME")
    return Path(named).expanduser() if named else platformdirs.user_data_path("lifekit")


class LocalHome:
    def __init__(self, home: Path | None = None) -> None:
        self.home = (home or default_home()).resolve()
        self.data = self.home / "data"
        self.log = self.home / "mysqld.log"
        self.option_file = self.home / "client.cnf"
        self._pid_file = self.home / "server.pid"

    def url(self, database: str = "lifekit") -> URL:
        """Return a URL that names the option file, and so contains no password."""
        query = {"option_files": str(self.option_file)}
        return URL.create(DRIVER, host=HOST, database=database, query=query)

    def process(self) -> "psutil.Process | None":
        """Return the server's process, if it runs. A pid reused by another program is ignored."""
        import psutil  # loaded late: most commands are given a URL

        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int(self._pid_file.read_text()))
            if f"--datadir={self.data}" in process.cmdline():
                return process
        # The pid file can be lost or stale while the server lives on.
        if (self.data / "mysqld.pid").exists():
            for process in psutil.process_iter(["cmdline"]):
                if f"--datadir={self.data}" in (process.info["cmdline"] or ()):
                    return process
        return None

    def is_running(self) -> bool:
        return self.process() is not None
