"""Send statements under the session settings that each is to keep."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from lifekit.db.connection import Session
from lifekit.db.cursors import each_status, takes_several
from lifekit.deploy.database import statements
from lifekit.deploy.database.statements import PINNED
from lifekit.sql.definition import SessionSettings


class Sender:
    """One connection's worth of statements, which changes the session only when it has to."""

    def __init__(self, send: Callable[[str], None]) -> None:
        self.send = send
        self._context = PINNED

    def enter(self, context: SessionSettings = PINNED) -> None:
        if context != self._context:
            self.send(statements.enter(context))
            self._context = context

    def run(self, statement: str, context: SessionSettings = PINNED) -> None:
        self.enter(context)
        self.send(statement)


def execute(session: Session, statement: str) -> None:
    """Send one statement, byte for byte."""
    if "delimiter" not in statement.lower() or not hasattr(session.driver, "cmd_query"):
        (session.probe if statement.startswith("PREPARE") else session.run)(statement)
        return
    # mysql-connector's cursor takes any text with that word for a script, and strips its comments.
    session.send_bytes(statement.encode())


def each_of_a_packet(session: Session, statements: Sequence[str]) -> Iterator[None]:
    """Yields as each has succeeded. The server runs them all, even if this process is killed."""
    if len(statements) == 1 or not takes_several(session.driver):
        yield from map(partial(execute, session), statements)
        return
    with session.past_sqlalchemy():
        yield from each_status(
            session.driver, "\n;".join(each.rstrip("; \n") for each in statements)
        )
