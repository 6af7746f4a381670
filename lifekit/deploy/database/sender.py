"""Send statements under the session settings that each is to keep."""

from collections.abc import Callable, Sequence

from lifekit.connection import Session
from lifekit.cursors import is_pure
from lifekit.deploy.database import statements
from lifekit.deploy.database.statements import PINNED
from lifekit.deploy.sql.definition import SessionSettings

_GIVE_NO_ROWS = (b"CREATE", b"ALTER ", b"UPDATE")
_SMALL = 10_000  # bytes, far from any max_allowed_packet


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


def send_and_drain(session: Session, statement: str | bytes) -> None:
    """As `execute`, for any bytes, and for a statement that may give rows. They are dropped."""
    data = statement.encode() if isinstance(statement, str) else statement
    if _gives_no_rows(data) and hasattr(session.driver, "cmd_query"):
        session.send_bytes(data)
    else:
        session.drain(data)


def send_together(session: Session, ours: Sequence[str], theirs: bytes = b"") -> None:
    """In one round trip, where the driver can. Only `theirs` may be any statement."""
    if not is_pure(session.driver):
        list(session.probe_each(ours))
    else:
        script = ";".join(ours).encode()
        if len(theirs) < _SMALL and _gives_no_rows(theirs):
            script, theirs = b";".join([script, theirs]), b""
        list(session.answers(script))
    if theirs:
        send_and_drain(session, theirs)


def _gives_no_rows(data: bytes) -> bool:
    verb = data[:6].upper()
    return verb in _GIVE_NO_ROWS or (verb == b"INSERT" and b"RETURNING" not in data.upper())


def execute(session: Session, statement: str) -> None:
    """Send one statement, byte for byte."""
    if "delimiter" not in statement.lower() or not hasattr(session.driver, "cmd_query"):
        (session.probe if statement.startswith("PREPARE") else session.run)(statement)
        return
    # mysql-connector's cursor takes any text with that word for a script, and strips its comments.
    session.send_bytes(statement.encode())
