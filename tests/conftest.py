import os
import shutil
from collections import namedtuple

import pytest
from hypothesis import HealthCheck, settings

from lifekit import cli
from tests.support import servers
from tests.support.sandbox import Sandbox, as_text
from tests.support.shared_board import SharedBoard

pytest_plugins = [
    f"tests.support.{name}" for name in ("checkout", "cutting", "projects", "tenants")
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile lifekit anew

Outcome = namedtuple("Outcome", "status out err")


def pytest_report_header():
    return (
        f"MySQL: {servers.source()} {servers.NAMED_MYSQLD or ''}, "
        f"driver: {servers.DRIVER or 'default'}"
    )


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "mariadb_url" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.mariadb)


@pytest.fixture(autouse=True)
def no_configured_target(monkeypatch, tmp_path, request):
    """No test may find the developer's own database or local server."""
    if servers.source() == "embedded" and not request.node.get_closest_marker("slow"):
        # The pure driver parses the system's certificates for each connection, and slowly.
        servers.mysqld()  # downloading it does need them
        monkeypatch.setenv("SSL_CERT_FILE", os.devnull)
    for name in ("LIFEKIT_URL", "MYSQL_PWD", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LIFEKIT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LINES", "24")


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    with servers.chosen(home) as url:
        yield url
    shutil.rmtree(home / "data", ignore_errors=True)  # the log stays


@pytest.fixture(scope="session")
def lifekit_server(server_url):
    """For the tests in SQL."""
    return server_url


@pytest.fixture(scope="session")
def private_url(request, tmp_path_factory):
    """A server that no other test process shares, and whose global settings may be changed."""
    if servers.source() == "embedded":
        yield request.getfixturevalue("server_url")
    else:
        with servers.embedded(tmp_path_factory.mktemp("private")) as server:
            yield servers.with_driver(server.url())


@pytest.fixture(scope="session")
def mariadb_url(tmp_path_factory):
    with servers.embedded(tmp_path_factory.mktemp("mariadb"), program=servers.mariadbd()) as server:
        yield servers.with_driver(server.url())


@pytest.fixture(params=["server", pytest.param("mariadb", marks=pytest.mark.mariadb)])
def either_url(request):
    """The server under test, and then MariaDB."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def empty(server_url):
    with Sandbox(server_url) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def shared_board(server_url):
    yield (board := SharedBoard(server_url))
    board.drop()


@pytest.fixture
def db(shared_board):
    with shared_board.lent() as sandbox:
        yield sandbox


@pytest.fixture(params=[5, pytest.param(1, marks=pytest.mark.slow)])
def stride(request):
    """For a loop over every point at which a run can be cut off."""
    return request.param


@pytest.fixture
def private(private_url):
    with Sandbox(private_url) as sandbox:
        yield sandbox


@pytest.fixture
def lifekit(capsys):
    """Run the command line in this process."""

    def run(*arguments, on=None):
        url = ["--url", as_text(getattr(on, "url", on))] if on else []
        capsys.readouterr()
        status = cli.run([*url, *map(str, arguments)])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def role(lifekit):
    """The URL of a new account that has exactly what `lifekit grants` prints."""

    def create(sandbox, name):
        url = sandbox.account()
        for statement in lifekit("grants", name, url.username, on=sandbox).out.splitlines():
            sandbox.sql(statement)
        return url

    return create
