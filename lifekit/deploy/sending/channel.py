"""Where a run's statements go. A plain channel suits a script, and `Connections` a server."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from lifekit.deploy.database import statements
from lifekit.deploy.database.kinds import KINDS, TRIAL
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.sender import Sender
from lifekit.deploy.database.statements import PINNED
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.sql.definition import Definition, SessionSettings
from lifekit.sql.lexer import quote


class Channel:
    def __init__(self, sender: Sender, project: Project, settings: Settings) -> None:
        self.sender, self.project, self.settings = sender, project, settings

    def run(self, listed: Iterable[str]) -> None:
        """Send statements that wait for no application, under lifekit's own session settings."""
        for statement in listed:
            self.sender.run(statement)

    def ddl(
        self, statement: str, subject: Definition | LiveObject, context: SessionSettings = PINNED
    ) -> None:
        """Send a statement that needs the metadata lock of its subject."""
        self.sender.run(statement, context)

    def create(self, wanted: Definition) -> None:
        self.ddl(wanted.statement(), wanted, wanted.context)

    def drop(self, live: LiveObject) -> None:
        self.ddl(statements.drop(live.kind, live.name), live)

    def try_out(self, wanted: Definition) -> None:
        """Create a definition under a scratch name and drop it, to see that the server takes it."""
        clear = statements.drop(wanted.kind, TRIAL)
        for statement in (clear, KINDS[wanted.kind].dry_run(wanted, TRIAL), clear):
            self.sender.run(statement, wanted.context)

    def together(self, listed: Sequence[str], context: SessionSettings) -> Iterator[object]:
        """Send statements that a crash should not part. Yields as each one succeeds."""
        for statement in listed:
            self.sender.run(statement, context)
            yield statement

    @contextmanager
    def locked(self, tables: Sequence[str], triggers: Sequence[LiveObject]) -> Iterator[None]:
        """Hold the tables' write locks, so that no row misses one of their triggers."""
        self.run([lock_tables(tables)])
        yield
        self.run(["UNLOCK TABLES"])


def lock_tables(tables: Sequence[str]) -> str:
    return "LOCK TABLES " + ", ".join(f"{quote(table)} WRITE" for table in tables)
