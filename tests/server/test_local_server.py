"""`lifekit server` and `lifekit demo`, run as a person runs them."""

import os
import socket
import stat
import subprocess
import sys

import psutil
import pytest

from lifekit.db.local_home import HOST
from lifekit.errors import LocalServerError
from lifekit.server import LocalServer, binaries
from lifekit.server.local import free_port
from tests.support import servers
from tests.support.sandbox import LIFEKIT, Client, finish, spawn, wait_for


def run(*arguments):
    return finish(spawn(*LIFEKIT, *arguments))


@pytest.fixture
def local(monkeypatch, tmp_path):
    home = tmp_path / "a long, spaced path" / ("x" * 110)
    monkeypatch.setenv("LIFEKIT_MYSQLD", str(servers.mysqld()))
    monkeypatch.setenv("LIFEKIT_HOME", str(home))
    monkeypatch.chdir(tmp_path)
    yield LocalServer()
    LocalServer(home).stop()


def test_the_servers_whole_life(local):
    assert run("server", "status")[:2] == (1, "stopped\n")
    starts = [spawn(*LIFEKIT, "server", "start") for _ in range(2)]
    assert [finish(start)[0] for start in starts] == [0, 0]

    listening = [c.laddr for c in local.process().net_connections() if c.status == "LISTEN"]
    assert listening == [(HOST, local.port)]
    assert stat.S_IMODE(local.option_file.stat().st_mode) == 0o600
    password = local.option_file.read_text().partition("password=")[2].split()[0]
    told = run("server", "url")[1] + run("server", "status")[1] + local.log.read_text()
    assert password not in told
    root = Client(local.url("mysql"))
    assert not root("SELECT 1 FROM user WHERE authentication_string = '' AND User <> 'mariadb.sys'")
    assert root.value("SELECT @@tmpdir") == str(local.home / "tmp")
    assert run("upgrade")[0] == 0  # the running server is the default target
    root("INSERT INTO lifekit.cells VALUES (1, 2, 7)")

    # A crash, a stale pid that is now another program's, and a taken port, all at once.
    first_port = local.port
    local.process().kill()
    wait_for(lambda: not local.is_running() and free_port(first_port) == first_port)
    (local.home / "server.pid").write_text(str(os.getpid()))
    assert run("server", "stop")[2] == "MySQL was not running.\n"
    with socket.create_server((HOST, first_port)):
        assert run("server", "start")[0] == 0
    assert local.port != first_port
    assert "generation    7" in run("status")[1]

    pid = local.process().pid
    assert run("server", "stop")[0] == 0
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_the_demo_runs_twice_and_its_lines_can_be_pasted(local, db, monkeypatch):
    db.board([(5, 5)])
    monkeypatch.setenv("LIFEKIT_URL", str(db))
    status, out, _ = run("demo")
    assert status == 0
    assert out.count("CALL NextGen();\nGeneration") == 4
    assert "2\t0\t5\n3\t0\t5\n3\t2\t5\n4\t0\t5\n4\t1\t5\n" in out
    assert run("demo")[:2] == (0, out)
    assert db.history() == {1: {(5, 5)}}

    lines = out.splitlines()
    command = next(line for line in lines if "--defaults-file" in line)
    assert subprocess.check_output(command, shell=True, text=True).count("\t6\n") == 5
    assert finish(spawn(sys.executable, "-c", "\n".join(lines[-3:])))[1].startswith("frozenset")

    monkeypatch.setenv("LIFEKIT_URL", str(local.url("lifekit_demo")))
    assert run("demo")[0] == 0
    assert "generation    10" in run("status")[1]


def test_a_mysqld_that_is_none_is_explained(lifekit, monkeypatch):
    for program in ("absent-mysqld", "false"):
        monkeypatch.setenv("LIFEKIT_MYSQLD", program)
        outcome = lifekit("server", "start")
        assert outcome.status == 2
        assert "LIFEKIT_MYSQLD" in outcome.err


def test_with_no_network_it_names_the_other_ways(monkeypatch, tmp_path):
    monkeypatch.delenv("LIFEKIT_MYSQLD", raising=False)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("RATTLER_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.setenv(name, f"http://{HOST}:{free_port()}")
    status, _, err = run("server", "start")
    assert status == 2
    assert all(
        word in err for word in ("network", "LIFEKIT_MYSQLD", "docker compose", "LIFEKIT_URL")
    )


@pytest.mark.slow
def test_it_installs_under_a_path_longer_than_conda_expects(tmp_path):
    home = tmp_path / ("a " * 75 + "b") / ("c" * 150)
    with servers.embedded(home, program=binaries.install(home, binaries.SERIES)) as server:
        assert Client(server.url("mysql")).value("SELECT VERSION()").startswith(binaries.SERIES)


@pytest.mark.slow
def test_with_no_build_it_names_the_other_ways(tmp_path):
    with pytest.raises(LocalServerError, match=r"no MySQL 1.0 build.*LIFEKIT_MYSQLD"):
        binaries.install(tmp_path, "1.0")
