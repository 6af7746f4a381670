"""Find a real MySQL for the tests. There is no fallback that is not one."""

import os
import secrets
import shutil
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import docker
import mysql.connector
from sqlalchemy import make_url

from lifekit.db import target
from lifekit.db.local_home import HOST, default_home
from lifekit.server import LocalServer, binaries

IMAGE = "mysql:8.4.6"
# Read now: the tests hide these variables from the code that they run.
TEST_URL = os.environ.get("LIFEKIT_TEST_URL")
DRIVER = os.environ.get("LIFEKIT_TEST_DRIVER")
NAMED_MYSQLD = os.environ.get("LIFEKIT_MYSQLD")
HOME = default_home()
# The system's OpenSSL may be too old for the C driver, whose wheel brings a newer one.
WITH_C_DRIVER = {"LD_LIBRARY_PATH": str(Path(mysql.connector.__file__).parents[1] / "vendor")}
# Durability is not under test. The binary log stays on, as in production.
_OPTIONS = [
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-doublewrite=0",
    "--innodb-flush-method=nosync",
    "--sync-binlog=0",
    "--log-bin=binlog",
    *os.environ.get("LIFEKIT_TEST_OPTIONS", "").split(),
]


@cache
def source():
    if TEST_URL:
        return "LIFEKIT_TEST_URL"
    return "testcontainers" if not NAMED_MYSQLD and _docker_answers() else "embedded"


def _docker_answers():
    try:
        client = docker.from_env(timeout=5)
        # A remote host's loopback, where the server would listen, cannot be reached from here.
        host = urlsplit(client.api.base_url).hostname
        return host in ("localhost", "localnpipe", HOST) and client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@cache
def mysqld():
    return binaries.find_mysqld(HOME) if NAMED_MYSQLD else binaries.install(HOME, binaries.SERIES)


def with_driver(url):
    return url.update_query_dict({"use_pure": str(DRIVER == "pure")}) if DRIVER else url


def mariadbd():
    path = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
    found = shutil.which("mariadbd", path=path)
    assert found, "MariaDB is missing: apt-get install mariadb-server-core mariadb-client"
    return Path(found)


@contextmanager
def embedded(home, *options, program=None):
    server = LocalServer(home, program or mysqld(), [*_OPTIONS, *options])
    try:
        server.start()
        yield server
    finally:
        server.stop()


@contextmanager
def chosen(home):
    """The URL of an administrator's account on the server that `source` names."""
    if source() == "LIFEKIT_TEST_URL":
        yield with_driver(target.resolve(TEST_URL))
    elif source() == "testcontainers":
        from testcontainers.community.mysql import MySqlContainer

        container = MySqlContainer(
            IMAGE, dialect="mysqlconnector", username="root", password=secrets.token_hex(12)
        )
        container.ports = {"3306": (HOST, None)}  # any free port, on loopback only
        with container:
            url = make_url(container.get_connection_url())
            yield with_driver(url.set(host=HOST) if url.host == "localhost" else url)
    else:
        with embedded(home) as server:
            yield with_driver(server.url())
