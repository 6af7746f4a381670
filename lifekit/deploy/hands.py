"""What sends a deployment's statements. This one writes them into a script."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lifekit.connection import quote
from lifekit.deploy import statements
from lifekit.deploy.definition import Context, Definition, Kind
from lifekit.deploy.live import Live
from lifekit.deploy.sources import read_definition
from lifekit.deploy.sqltext import literal
from lifekit.deploy.statements import GRANT_COPIER, PINNED


class Line:
    """One connection's worth of statements, which changes the session only when it has to."""

    def __init__(self, send: Callable[[str], None]) -> None:
        self.send = send
        self._context = PINNED

    def enter(self, context: Context = PINNED) -> None:
        if context != self._context:
            self.send(statements.enter(context))
            self._context = context

    def run(self, statement: str, context: Context = PINNED) -> None:
        self.enter(context)
        self.send(statement)


class Hands:
    def __init__(self, send: Callable[[str], None]) -> None:
        self.line = Line(send)

    def run(self, steps: Iterable[str]) -> None:
        for statement in steps:
            self.line.run(statement)

    def alter(self, statement: str, subject: Definition | Live, context: Context = PINNED) -> None:
        """Send DDL, which may have to wait for those who use the subject."""
        self.line.run(statement, context)

    def create(self, wanted: Definition) -> None:
        self.alter(wanted.statement(), wanted, wanted.context)

    def create_early(self, routines: Sequence[Definition], created: Callable[[int], None]) -> None:
        """May create some of these, in any order. `created` hears of each, by its index."""

    def drop(self, live: Live) -> None:
        self.alter(statements.drop(live.kind, live.name), live)

    @contextmanager
    def locked(self, tables: list[str]) -> Iterator[None]:
        """No row can be written meanwhile, so none escapes a trigger."""
        self.run([lock_tables(tables)])
        yield
        self.run(["UNLOCK TABLES"])

    def swap(self, old: Live, wanted: Definition, *, keep_grants: bool) -> None:
        """MySQL has no CREATE OR REPLACE for routines, and its DROP erases their grants."""
        holder = statements.grant_holder(wanted)
        own, parked = f"'{wanted.kind}', {literal(wanted.name)}", f"'PROCEDURE', '{holder}'"
        if keep_grants:
            copier = read_definition(Path(__file__).with_name(f"{GRANT_COPIER}.sql"))
            self.run([statements.drop(Kind.PROCEDURE, GRANT_COPIER), copier.statement()])
            self.run([statements.create_holder(wanted), f"CALL {GRANT_COPIER}({own}, {parked})"])
        self.drop(old)
        self.create(wanted)
        if keep_grants:
            self.run([f"CALL {GRANT_COPIER}({parked}, {own})"])
            self.run(statements.drop(Kind.PROCEDURE, name) for name in (GRANT_COPIER, holder))

    def compile(self, routine: Definition) -> None:
        for statement in statements.compile_trial(routine):
            self.line.run(statement, routine.context)


def lock_tables(tables: list[str]) -> str:
    return "LOCK TABLES " + ", ".join(f"{quote(table)} WRITE" for table in tables)
