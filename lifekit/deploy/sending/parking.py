"""Keep a routine's grants on the server, on a scratch procedure, while MySQL's DROP erases them.

There they outlive a crash, and a REVOKE ALL or DROP USER reaches them too.
"""

import hashlib

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import drop, grant_holder
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.grants import Grant, grant_statements
from lifekit.sql.lexer import quote


class Parking:
    def __init__(self, catalog: Catalog, routine: Definition) -> None:
        self._catalog, self._routine = catalog, routine
        self._holder = grant_holder(routine)
        self._on_routine = f"ON {routine.kind} {quote(routine.name)}"
        self.parked: list[Grant] = []

    def held(self) -> list[Grant]:
        """What is granted on the routine itself at this moment."""
        return self._catalog.grants_on(self._routine.kind, self._routine.name)

    def park(self, old: LiveObject, grants: list[Grant]) -> None:
        """Copy the grants onto the holder, a scratch procedure whose body grants them back.

        One CALL then restores them all, so that no kill can come between its statements.
        """
        if grants == self.parked:
            return
        self.discard()
        if grants:
            on_holder = f"ON PROCEDURE {self._holder}"
            body = [
                *grant_statements(grants, self._on_routine),
                *grant_statements(grants, on_holder, revoke=True),
            ]
            self.parked = grants
            self._run(
                f"CREATE PROCEDURE {self._holder}() SQL SECURITY INVOKER "
                f"COMMENT '{_identity(old)}' BEGIN {'; '.join(body)}; END",
                *grant_statements(grants, on_holder),
            )

    def give_back(self, grants: list[Grant]) -> None:
        if grants and grants == self.parked:
            self._run(f"CALL {self._holder}()")
        else:
            self._run(*grant_statements(grants, self._on_routine))
        self.discard()

    def discard(self) -> None:
        if self.parked:
            self._run(drop(Kind.PROCEDURE, self._holder))
            self.parked = []

    def settle(self, *, may_grant: bool) -> None:
        """Give back what a cut-off run left parked, unless the routine was never dropped."""
        catalog = self._catalog
        holder, live = catalog.find(Kind.PROCEDURE, self._holder), catalog.find(*self._routine.key)
        if holder and live and may_grant:
            mark = holder.definition and holder.definition.routine.comment
            if mark != _identity(live) and float(live.extra or 0) >= float(holder.extra or 0):
                parked = catalog.grants_on(Kind.PROCEDURE, self._holder)
                self._run(*grant_statements(parked, self._on_routine))
        self._run(drop(Kind.PROCEDURE, self._holder))

    def _run(self, *statements: str) -> None:
        for statement in statements:
            self._catalog.sender.run(statement)


def _identity(routine: LiveObject) -> str:
    """A hash that tells this routine from one that is created within the same second."""
    text = routine.definition and routine.definition.statement()
    facts = (routine.extra, tuple(routine.context), routine.database_collation, text)
    return hashlib.sha256(repr(facts).encode()).hexdigest()
