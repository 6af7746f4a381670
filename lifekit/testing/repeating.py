"""Run a pytest item a second time, with tracers, and add what they show to its report."""

import pytest

from lifekit.testing.database import ProjectDatabase, TestDatabase
from lifekit.testing.explaining import Explainer, server_error

_INTERRUPTIONS = (KeyboardInterrupt, pytest.exit.Exception)


def explainer_for(
    project: ProjectDatabase, used: TestDatabase, raised: BaseException | None, *, traces: bool
) -> Explainer | None:
    """An Explainer for a test that has just run, or None if repeating it would show nothing."""
    if not (traces or server_error(raised)) or used.watchdog.verdict():
        return None
    return project.explainer_for(used.statements, traces=traces)


def explain(
    item: pytest.Item, report: pytest.TestReport, explainer: Explainer, raised: BaseException | None
) -> None:
    """Tear the item down, and run it again. pytest's own teardown follows as usual."""
    hooks = item.ihook

    def tear_down() -> None:
        hooks.pytest_runtest_teardown(item=item, nextitem=item.parent)  # wider fixtures stay

    def run() -> None:
        # Private, but pytest has no other way to make an item's fixtures anew.
        item._initrequest()  # type: ignore[attr-defined]
        hooks.pytest_runtest_setup(item=item)
        hooks.pytest_runtest_call(item=item)

    ended = pytest.CallInfo.from_call(tear_down, "teardown", _INTERRUPTIONS).excinfo
    second = pytest.CallInfo.from_call(run, report.when, _INTERRUPTIONS)
    hooks.pytest_runtest_makereport(item=item, call=second)  # some fixtures' teardown needs that
    if ended:  # pytest reports it with the second teardown
        item.addfinalizer(lambda: _raise(ended.value))
    sections = explainer.report(raised, second.excinfo.value if second.excinfo else None)
    if add_section := getattr(report.longrepr, "addsection", None):
        for title, text in sections.items():
            add_section(title, text)
    elif report.passed:
        vars(report)["lifekit_sections"] = list(sections.items())


def _raise(error: BaseException) -> None:
    raise error
