"""The pytest plugin. Every run of pytest loads this file, so it imports the rest on demand."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from lifekit.packaged import MIGRATIONS

if TYPE_CHECKING:
    from sqlalchemy import URL

    from lifekit.testing.database import ProjectDatabase, TestDatabase
    from lifekit.testing.explaining import Explainer  # noqa: F401

_POINTS, _PROFILES = pytest.StashKey[list[Any]](), pytest.StashKey[list[Any]]()
_DATABASE = pytest.StashKey[tuple["ProjectDatabase", "TestDatabase"]]()
_EXPLAINER = pytest.StashKey["Explainer"]()


def percentage(text: str) -> float:
    if not 0 <= float(text) <= 100:
        raise ValueError(text)
    return float(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("lifekit").addoption
    add("--lifekit-url", metavar="URL", help="A server to test on. Default: the local one.")
    add("--lifekit-coverage", action="store_true", help="Report the routines' coverage.")
    add("--lifekit-lcov", metavar="FILE", help="Write it in the LCOV format.")
    add("--lifekit-fail-under", type=percentage, metavar="PERCENT", help="Fail if it is lower.")
    add("--lifekit-trace-sql", action="store_true", help="Show the routines' lines that ran.")
    add("--lifekit-profile", action="store_true", help="Rank the routines' statements by time.")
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
    if file_path.suffix.lower() != ".sql" or all(
        each.name != "tests" for each in file_path.parents
    ):
        return None
    if not (root := _root_of(file_path)) or not file_path.is_relative_to(root / "tests"):
        return None
    from lifekit.testing.collecting import SqlFile, warn_if_misnamed

    if file_path.name.startswith("test_"):
        return SqlFile.from_parent(parent, path=file_path, root=root)
    warn_if_misnamed(file_path)
    return None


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

    covers, profiles = _wants_coverage(pytestconfig), pytestconfig.option.lifekit_profile
    with (
        signals.as_interrupts(),
        Databases(lifekit_server, covers=covers, profiles=profiles) as databases,
    ):
        yield databases
    measured = [p.as_plain_data() for p in databases.points], databases.profile.as_plain_data()
    _keep(pytestconfig, *measured)
    getattr(pytestconfig, "workeroutput", {})["lifekit"] = measured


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
    stash, is_for_sql = request.node.stash, request.path.suffix != ".py"
    explainer = stash.get(_EXPLAINER, None)
    with project_database.for_one_test(seconds, explainer, is_for_sql=is_for_sql) as database:
        stash[_DATABASE] = project_database, database
        yield database
    del stash[_DATABASE]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Fail a Python test that leaves a transaction open, or that hid the error of a time-out."""
    database = getattr(item, "funcargs", {}).get("lifekit_db")
    if not database or item.path.suffix != ".py":
        return (yield)
    from lifekit.testing.transactions import OPEN_TRANSACTION, is_open_after_a_call

    was_open = database.connection.in_transaction  # a fixture will end that one
    try:
        yield
    finally:
        if said := database.watchdog.verdict():
            pytest.fail(said, pytrace=False)
    if not was_open and is_open_after_a_call(database.connection):
        pytest.fail(f"{item.name}: {OPEN_TRANSACTION}", pytrace=False)


@pytest.hookimpl(wrapper=True, tryfirst=True)  # so that it has the report as others have left it
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Repeat a test with tracers in its programs, if it needs a stack or a trace."""
    report = yield
    options = item.config.option
    is_picked = report.passed and (options.keyword or len(item.session.items) == 1)
    is_due = report.failed or (is_picked and options.lifekit_trace_sql and call.when == "call")
    if (
        is_due
        and call.when != "teardown"
        and _DATABASE in item.stash
        and _EXPLAINER not in item.stash
    ):
        from lifekit.testing import repeating

        raised = call.excinfo.value if call.excinfo else None
        traces = options.lifekit_trace_sql
        if explainer := repeating.explainer_for(*item.stash[_DATABASE], raised, traces=traces):
            item.stash[_EXPLAINER] = explainer
            repeating.explain(item, report, explainer, raised)
            del item.stash[_EXPLAINER]
    return report


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    if measured := getattr(node, "workeroutput", {}).get("lifekit"):
        _keep(node.config, *measured)


@pytest.hookimpl(trylast=True)  # after the fixtures' teardown, even if -x has ended the run
def pytest_sessionfinish(session: pytest.Session) -> None:
    if not hasattr(session.config, "workerinput") and _shortfall(session.config):
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    def show(title: str, text: str) -> None:
        terminalreporter.section(title)
        terminalreporter.line(text)

    for report in terminalreporter.getreports("passed"):
        for title, text in getattr(report, "lifekit_sections", ()):
            show(f"{title} of {report.head_line}", text)
    if config.option.lifekit_profile and _PROFILES in config.stash:
        from lifekit.testing.profile import Profile

        profile = Profile()
        for each in config.stash[_PROFILES]:
            profile.add(each)
        show("profile of routines and triggers", profile.table())
    if _wants_coverage(config):
        from lifekit.testing import coverage

        points = coverage.merged(config.stash.get(_POINTS, []))
        if config.option.lifekit_coverage or config.option.lifekit_fail_under is not None:
            show("coverage of routines and triggers", coverage.table(points))
        if file := config.option.lifekit_lcov:
            coverage.write_lcov(points, config.invocation_params.dir / file)
        if said := _shortfall(config):
            terminalreporter.line(said, red=True)


def _keep(config: pytest.Config, points: list[Any], profile: Any) -> None:
    config.stash.setdefault(_POINTS, []).extend(points)
    config.stash.setdefault(_PROFILES, []).append(profile)


def _wants_coverage(config: pytest.Config) -> bool:
    options = config.option
    has_floor = options.lifekit_fail_under is not None
    return bool(options.lifekit_coverage or options.lifekit_lcov or has_floor)


def _shortfall(config: pytest.Config) -> str | None:
    """A message if the coverage is below --fail-under."""
    if not (least := config.option.lifekit_fail_under):
        return None
    from lifekit.testing import coverage

    reached = coverage.percentage(coverage.merged(config.stash.get(_POINTS, [])))
    if reached >= least:
        return None
    shown = int(reached * 10) / 10  # never rounded up to the limit
    return f"The tests reached {shown:g}% of statements and branches, which is under {least:g}%."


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
