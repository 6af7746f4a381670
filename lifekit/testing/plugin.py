"""The pytest plugin. Every run of pytest loads this file, so it imports the rest on demand."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from lifekit.packaged import MIGRATIONS

if TYPE_CHECKING:
    from sqlalchemy import URL

    from lifekit.testing.coverage import Point
    from lifekit.testing.database import TestDatabase

_POINTS = pytest.StashKey[list["Point"]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("lifekit").addoption
    add("--lifekit-url", metavar="URL", help="A server to test on. Default: the local one.")
    add("--lifekit-coverage", action="store_true", help="Report the routines' coverage.")
    add("--lifekit-lcov", metavar="FILE", help="Write it in the LCOV format.")
    add(
        "--lifekit-time-limit", type=int, default=120, metavar="SECONDS", help="For each test: 120."
    )


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """Collect SQL tests in a folder named build or dist, which pytest skips by default."""
    ignored = (Path(each).resolve() for each in config.option.ignore or ())
    if collection_path.name not in ("build", "dist") or collection_path.resolve() in ignored:
        return None
    is_of_tests = (root := _root_of(collection_path)) and root / "tests" in collection_path.parents
    return False if is_of_tests and any(collection_path.rglob("test_*.sql")) else None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".sql" or not file_path.name.startswith("test_"):
        return None
    if not (root := _root_of(file_path)) or not file_path.is_relative_to(root / "tests"):
        return None
    from lifekit.testing.collecting import SqlFile

    return SqlFile.from_parent(parent, path=file_path)


@pytest.fixture(scope="session")
def lifekit_server(pytestconfig: pytest.Config) -> "str | URL | None":
    """Where test databases are made; None is the local server. A conftest.py may override it."""
    url: str | None = pytestconfig.getoption("lifekit_url")
    return url


@pytest.fixture(scope="session")
def _lifekit_databases(
    pytestconfig: pytest.Config, lifekit_server: "str | URL | None"
) -> Iterator[Any]:
    from lifekit import signals
    from lifekit.testing.database import Databases

    wants_coverage = pytestconfig.option.lifekit_coverage or pytestconfig.option.lifekit_lcov
    with (
        signals.as_interrupts(),
        Databases(lifekit_server, has_probes=bool(wants_coverage)) as databases,
    ):
        yield databases
    pytestconfig.stash.setdefault(_POINTS, []).extend(databases.points)
    getattr(pytestconfig, "workeroutput", {})["lifekit"] = list(map(tuple, databases.points))


@pytest.fixture
def lifekit_db(request: pytest.FixtureRequest, _lifekit_databases: Any) -> Iterator["TestDatabase"]:
    """A `connection` and a `url` to the working files, with the same rows for each test."""
    from lifekit.errors import LifekitError

    if not (root := _root_of(request.path)):
        pytest.fail("lifekit_db needs a project. Run `lifekit init`.", pytrace=False)
    try:
        project_database = _lifekit_databases.of(root)
    except LifekitError as error:
        request.session.shouldstop = "the test database could not be made"
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    seconds = max(1, request.config.option.lifekit_time_limit)
    with project_database.for_one_test(
        seconds, is_for_sql=request.path.suffix != ".py"
    ) as database:
        yield database


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Fail a Python test that leaves a transaction open, or that hid the error of a time-out."""
    database = getattr(item, "funcargs", {}).get("lifekit_db")
    if not database or item.path.suffix != ".py":
        return (yield)
    from lifekit.testing.judging import OPEN_TRANSACTION, is_open_after_a_call

    was_open = database.connection.in_transaction  # a fixture will end that one
    try:
        yield
    finally:
        if said := database.watchdog.verdict():
            pytest.fail(said, pytrace=False)
    if not was_open and is_open_after_a_call(database.connection):
        pytest.fail(f"{item.name}: {OPEN_TRANSACTION}", pytrace=False)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    points = getattr(node, "workeroutput", {}).get("lifekit", [])
    node.config.stash.setdefault(_POINTS, []).extend(points)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if not (config.option.lifekit_coverage or config.option.lifekit_lcov):
        return
    from lifekit.testing import coverage

    points = coverage.merged(config.stash.get(_POINTS, []))
    if config.option.lifekit_coverage:
        terminalreporter.section("coverage of routines and triggers")
        terminalreporter.line(coverage.table(points))
    if file := config.option.lifekit_lcov:
        coverage.write_lcov(points, config.invocation_params.dir / file)


def _root_of(path: Path) -> Path | None:
    """The nearest project, or a checkout of lifekit, whose project is the board."""
    configs = (folder / "pyproject.toml" for folder in path.parents)
    if not any(
        each.is_file() and b"lifekit" in each.read_bytes().replace(b"\0", b"") for each in configs
    ):
        return None  # before importing the engine, which is slow
    from lifekit.deploy.project import find
    from lifekit.errors import LifekitError

    try:
        project = find(path.parent)
    except LifekitError as error:
        raise pytest.UsageError(str(error)) from None
    checkout = MIGRATIONS.parent
    is_the_boards = path.is_relative_to(checkout) and (checkout / "pyproject.toml").is_file()
    return project.root if project else checkout if is_the_boards else None
