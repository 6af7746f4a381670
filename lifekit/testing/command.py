"""Run pytest for `lifekit test`, and give its outcome as lifekit's exit status."""

from pathlib import Path

import pytest

from lifekit.errors import InvalidInputError

_ALWAYS = ("-p", "lifekit.testing.plugin", "-W", "ignore::pytest.PytestAssertRewriteWarning")


def run_pytest(root: Path, arguments: list[str]) -> int:
    paths = (Path(each.partition("::")[0]) for each in arguments if each and each[0] != "-")
    is_chosen = any(path.suffix in (".sql", ".py") or path.is_dir() for path in paths)
    where = [] if is_chosen else [str(root / "tests")]
    watcher, status = _Watcher(), int(pytest.ExitCode.NO_TESTS_COLLECTED)
    if is_chosen or (root / "tests").is_dir():
        status = pytest.main([*_ALWAYS, *where, *arguments], [watcher])
    if watcher.interruption:
        raise watcher.interruption
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise InvalidInputError(
            f"No test was found or selected. They stand in {root / 'tests' / 'test_*.sql'}."
        )
    if watcher.has_error:
        return 2
    return 1 if watcher.has_failure else min(status, 2)


class _Watcher:
    """Tells a test that fails from one that could not run, which pytest's status does not."""

    def __init__(self) -> None:
        self.has_error = self.has_failure = False
        self.interruption: KeyboardInterrupt | None = None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.has_error |= report.failed

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.has_error |= report.failed and report.when != "call"
        self.has_failure |= report.failed

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if isinstance(excinfo.value, KeyboardInterrupt) and "Interrupted" not in excinfo.typename:
            self.interruption = excinfo.value
