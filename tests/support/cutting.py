"""End a run at a chosen statement, as a crash would."""

import itertools
from contextlib import contextmanager

import pytest
from sqlalchemy import Engine, event


class Cut(BaseException):
    """Like a crash, it passes every handler."""


@pytest.fixture
def cut_after():
    """Stop a deployment after its nth writing statement. The result tells whether it got there."""

    @contextmanager
    def cutting(count):
        sent, numbers = [], itertools.count(1)  # several threads may send

        def watch(_connection, _cursor, statement, *_):
            if statement.split()[0] not in ("SELECT", "SHOW", "SET", "DESCRIBE"):
                sent.append(statement)
                if next(numbers) == count:
                    raise Cut

        event.listen(Engine, "after_cursor_execute", watch)
        cut = []
        try:
            yield cut
        except Cut:
            cut.append(sent[-1])
        finally:
            event.remove(Engine, "after_cursor_execute", watch)

    return cutting
