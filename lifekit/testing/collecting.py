"""A file of SQL tests, as pytest sees it."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from lifekit.errors import LifekitError
from lifekit.sql.file_text import read_text
from lifekit.testing.database import TestDatabase
from lifekit.testing.judging import OPEN_TRANSACTION, leaves_a_transaction
from lifekit.testing.notation import Test, read_tests
from lifekit.text import printable


class SqlFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            tests = read_tests(read_text(self.path), os.path.relpath(self.path), self.path.stem)
        except LifekitError as error:
            raise self.CollectError(printable(str(error))) from None
        for test in tests:
            yield SqlTest.from_parent(self, name=printable(test.name), test=test)


class SqlTest(pytest.Function):
    """One SQL test. It is a `pytest.Function`, so fixtures, marks and reports work as usual."""

    def __init__(self, name: str, parent: SqlFile, test: Test) -> None:
        def run(lifekit_db: TestDatabase) -> None:
            for statement in test.statements:
                if said := lifekit_db.complaint(statement):
                    where = f"{os.path.relpath(parent.path)}:{statement.line}"
                    first_line = statement.text.partition("\n")[0][:100]
                    pytest.fail(printable(f"{where}: {first_line}\n{said}"), pytrace=False)
            if leaves_a_transaction(lifekit_db.connection, test.statements):
                where = f"{os.path.relpath(parent.path)}:{test.line}"
                pytest.fail(f"{where}: {OPEN_TRANSACTION}", pytrace=False)

        self._test = test
        super().__init__(name, parent, callobj=run)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._test.line - 1, self.name
