"""A file of SQL tests, as pytest sees it."""

import os
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import pytest

from lifekit.errors import LifekitError
from lifekit.sql.file_text import read_text
from lifekit.testing.database import TestDatabase
from lifekit.testing.notation import Statement, Test, names_a_test, read_tests
from lifekit.testing.transactions import OPEN_TRANSACTION, leaves_a_transaction
from lifekit.text import printable

_MOST_LISTINGS = 10


class SqlFile(pytest.File):
    def __init__(self, *, root: Path, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._root = root

    def collect(self) -> Iterator[pytest.Item]:
        try:
            source = os.path.relpath(self.path)
            tests = read_tests(read_text(self.path), source, self.path.stem, self._root)
        except LifekitError as error:
            raise self.CollectError(printable(str(error))) from None
        for test in tests:
            yield SqlTest.from_parent(self, name=printable(test.name), test=test)


class SqlTest(pytest.Function):
    """One SQL test. It is a `pytest.Function`, so fixtures, marks and reports work as usual."""

    def __init__(self, name: str, parent: SqlFile, test: Test) -> None:
        def run(lifekit_db: TestDatabase) -> None:
            listings: deque[str] = deque(maxlen=_MOST_LISTINGS)  # of the unmarked statements
            for statement in test.statements:
                judged = lifekit_db.judge(statement)
                if statement.gives is None and judged.results:
                    lines = (
                        line
                        for result in judged.results[-_MOST_LISTINGS:]
                        for line in result.listing()
                    )
                    listings.append("\n".join([_heading(statement), *lines]))
                if judged.complaint:
                    _fail(f"{_heading(statement)}\n{judged.complaint}", listings, judged.error)
            if leaves_a_transaction(lifekit_db.connection, test.statements):
                _fail(f"{os.path.relpath(parent.path)}:{test.line}: {OPEN_TRANSACTION}", listings)

        self._test = test
        super().__init__(name, parent, callobj=run)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._test.line - 1, self.name


def _heading(statement: Statement) -> str:
    first_line = statement.text.partition("\n")[0][:100]
    return f"{statement.file}:{statement.line}: {first_line}"


def _fail(message: str, listings: Sequence[str], error: Exception | None = None) -> NoReturn:
    if listings:
        message = "\n".join([message, "", "The statements with no marker gave:", *listings])
    failure = pytest.fail.Exception(printable(message), pytrace=False)
    failure.__context__ = error  # so that its stack is shown
    raise failure from None


def warn_if_misnamed(file: Path) -> None:
    """Warn of a file that has tests, but whose name keeps them from running."""
    with suppress(LifekitError):
        if names_a_test(read_text(file)):
            message = "it has `-- test:`, but is not run. Give it a name that begins with test_."
            warning = pytest.PytestCollectionWarning(message)
            warnings.warn_explicit(warning, None, printable(os.path.relpath(file)), 0)
