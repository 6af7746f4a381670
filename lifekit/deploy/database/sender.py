"""Send statements under the session settings that each is to keep."""

from collections.abc import Callable

from lifekit.deploy.database import statements
from lifekit.deploy.database.statements import PINNED
from lifekit.sql.definition import SessionSettings


class Sender:
    """Sends one connection's statements, and changes its session only when it has to."""

    def __init__(self, send: Callable[[str], object]) -> None:
        self.send = send
        self._context = PINNED

    def enter(self, context: SessionSettings = PINNED) -> None:
        if context != self._context:
            self.send(statements.enter(context))
            self._context = context

    def run(self, statement: str, context: SessionSettings = PINNED) -> None:
        self.enter(context)
        self.send(statement)
