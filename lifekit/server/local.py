"""Start, stop and find the private server."""

import secrets
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock

from lifekit.db.connection import Database
from lifekit.db.local_home import HOST, LocalHome
from lifekit.db.option_file import read_options
from lifekit.errors import AccessDeniedError, CannotConnectError, LocalServerError
from lifekit.server import binaries, datadir

_TIMEOUT_SECONDS = 120
_PORT_ATTEMPTS = 3
_FOR_PROFILES = (  # `lifekit test --profile` needs these, and a running server cannot change them
    "--loose-performance-schema=ON",
    "--loose-performance-schema-events-statements-history-long-size=20000",
    "--loose-performance-schema-max-statement-stack=32",
)


def free_port(preferred: int = 0) -> int:
    """Return `preferred` if nothing listens there, else any free port."""
    try:
        with socket.create_server((HOST, preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()


class LocalServer(LocalHome):
    """A mysqld whose data, log and credentials live in one folder."""

    def __init__(
        self, home: Path | None = None, mysqld: Path | None = None, options: Sequence[str] = ()
    ) -> None:
        super().__init__(home)
        self._mysqld = mysqld
        self._options = list(options)

    @property
    def mysqld(self) -> Path:
        return self._mysqld or binaries.find_mysqld(self.home)

    @property
    def port(self) -> int:
        return int(self._credentials().get("port", 0))

    def start(self) -> None:
        """Start the server unless it is running, and wait until it accepts logins."""
        with self._locked():
            if (process := self.process()) and self._wait_until_ready(process):
                return
            mysqld = self.mysqld
            if not self.data.exists():
                password = secrets.token_urlsafe(24)
                self._save_credentials(password, 0)
                datadir.initialize(mysqld, self.data, password, self._options)
            for _ in range(_PORT_ATTEMPTS):
                port = free_port(self.port)
                self._save_credentials(self._credentials()["password"], port)
                if self._wait_until_ready(self._launch(mysqld, port)):
                    return
                if free_port(port) == port:
                    break  # the port is still free, so trying another would not help
            tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-8:])
            raise LocalServerError(f"MySQL did not start. Mend the cause in {self.log}:\n{tail}")

    def stop(self) -> bool:
        """Shut the server down cleanly. Return False if it was not running."""
        with self._locked():
            process = self.process()
            if process is None:
                return False
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            for _ in self._polling("stop"):
                if not _alive(process):
                    break
            self._pid_file.unlink(missing_ok=True)
            return True

    def _launch(self, mysqld: Path, port: int) -> psutil.Process:
        command = [
            str(mysqld),
            "--no-defaults",
            f"--datadir={self.data}",
            f"--bind-address={HOST}",
            f"--port={port}",
            "--socket=mysqld.sock",  # relative, since a socket's path is limited to 100 bytes or so
            "--pid-file=mysqld.pid",
            "--loose-mysqlx=OFF",
            *_FOR_PROFILES,
            *datadir.account_options(),
            *self._options,
        ]
        # After a crash, the pid in this file may belong to some other live process.
        (self.data / "mysqld.sock.lock").unlink(missing_ok=True)
        with self.log.open("ab") as log:
            process = psutil.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=datadir.environment(self.home),
                start_new_session=True,
            )
        self._pid_file.write_text(str(process.pid))
        return process

    def _wait_until_ready(self, process: psutil.Process) -> bool:
        """Wait until the server accepts a login. Return False if it exits first."""
        url = self.url().update_query_dict({"connection_timeout": "5"})
        with Database(url, whole_server=True) as server:
            for _ in self._polling("answer"):
                if not _alive(process):
                    break
                # Wait for the pid file, which mysqld writes once it has bound the port.
                with suppress(CannotConnectError, OSError):
                    if (self.data / "mysqld.pid").read_text().strip():
                        with server.session():
                            return True
        return False

    def _polling(self, awaited: str) -> Iterator[None]:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            yield
            time.sleep(0.05)
        raise LocalServerError(f"MySQL did not {awaited} in {_TIMEOUT_SECONDS} s. See {self.log}.")

    def _credentials(self) -> dict[str, str]:
        options = read_options(self.option_file, ["client"]) if self.option_file.exists() else {}
        if "password" not in options:
            raise LocalServerError(
                f"The local server's password is missing from {self.option_file}. "
                f"Restore that file, or move {self.data} away to start afresh."
            )
        return options

    def _save_credentials(self, password: str, port: int) -> None:
        text = f"[client]\nuser=root\npassword={password}\nhost={HOST}\nport={port}\n"
        datadir.write_private(self.option_file, text)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.home.mkdir(parents=True, exist_ok=True, mode=0o700)
            with FileLock(self.home / "server.lock"):
                yield
        except OSError as error:
            raise LocalServerError(
                f"Cannot use {self.home}: {error.strerror}. Set LIFEKIT_HOME to a folder of yours."
            ) from error
        except AccessDeniedError as error:
            raise LocalServerError(
                f"The local server refuses the password in {self.option_file}. Correct it there."
            ) from error


def _alive(process: psutil.Process) -> bool:
    if isinstance(process, psutil.Popen):
        return process.poll() is None
    with suppress(psutil.NoSuchProcess):
        if process.status() != psutil.STATUS_ZOMBIE:
            return True
        # The main thread turns zombie before the others have let go of the port and the files.
        return process.num_threads() > 1
    return False
