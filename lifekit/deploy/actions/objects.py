"""Actions that create, alter and drop one object, and give or take one grant."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lifekit.deploy.actions.base import AboutAnObject, Action, Execution, ObjectAction
from lifekit.deploy.actions.transition import Verb
from lifekit.deploy.database.granting import giving, taking, taking_unless_shared
from lifekit.deploy.database.held_grants import HeldGrants
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import PINNED
from lifekit.deploy.sending.channel import Channel
from lifekit.deploy.sending.connections import Connections
from lifekit.sql.grants import Grant, On

log = logging.getLogger("lifekit.deploy")


class LeaveAsItIs(ObjectAction):
    """Only the ledger changes: an object is adopted or released, or is gone already."""

    @property
    def verb(self) -> str:
        return "forget" if self.transition.verb is Verb.DROP else super().verb

    def write(self, script: Channel) -> None:
        pass


class Create(ObjectAction):
    def write(self, script: Channel) -> None:
        script.create(self.transition.wanted)


class Drop(ObjectAction):
    def write(self, script: Channel) -> None:
        assert self.transition.live
        script.drop(self.transition.live)


@dataclass(eq=False)
class ReplaceInPlace(ObjectAction):
    """By ALTER or CREATE OR REPLACE, which leave no moment without the object."""

    statement: str

    def write(self, script: Channel) -> None:
        assert self.transition.live
        script.ddl(self.statement, self.transition.live, self.transition.wanted.context)


class DropAndCreate(ObjectAction):
    """For a view whose name changes its letter case, and for a routine that has no callers."""

    def write(self, script: Channel) -> None:
        assert self.transition.live
        script.try_out(self.transition.wanted)
        script.drop(self.transition.live)
        script.create(self.transition.wanted)


class TryOut(AboutAnObject):
    """Have the server accept a new text under a scratch name, while the old one still stands."""

    def listed(self) -> Iterator[Action]:
        return iter(())

    def write(self, script: Channel) -> None:
        script.try_out(self.transition.wanted)


class Give(ObjectAction):
    def write(self, script: Channel) -> None:
        script.run(giving(Grant.of(self.transition.wanted)))


@dataclass(eq=False)
class Revoke(ObjectAction):
    kept_columns: Sequence[str]  # on which the files go on granting the table's privilege

    def write(self, script: Channel) -> None:
        wanted = self.transition.wanted
        if (grant := Grant.of(wanted)).on is On.NOTHING:
            script.run(script.project.grant_ledger.finding_another_holder(wanted))
            script.run(taking_unless_shared(grant))
        else:
            script.run(taking(grant, self.kept_columns))

    def run(self, execution: Execution) -> None:
        """Here the server can say which columns have the privilege, with a file or without."""
        connections, grant = execution.connections, Grant.of(self.transition.wanted)
        held = HeldGrants(connections.catalog)
        if grant.on is On.NOTHING and (self._is_shared(connections) or not held.holds(grant)):
            return
        columns = [
            c for c in held.on_columns(grant) or () if c.lower() in held.columns_of(grant.name)
        ]
        list(connections.together(taking(grant, columns), PINNED))

    def _is_shared(self, connections: Connections) -> bool:
        """A role is granted for the whole server, so only the last database with it revokes it."""
        ledger, transition = connections.project.grant_ledger, self.transition
        # This comes first, or two databases could each leave the role to the other.
        connections.run(ledger.forget([transition.source]))
        connections.run(ledger.finding_another_holder(transition.wanted))
        if other := connections.catalog.session.value("SELECT CAST(@lk_holder AS CHAR)"):
            log.warning(
                "Warning: the %s stays, as the database %s has it too.", transition.wanted, other
            )
        return bool(other)


@dataclass(eq=False)
class ChangeTable(ObjectAction):
    """Create, drop, adopt or mend a table that a revision lists. Steps make all other changes."""

    alteration: str | None = None  # which brings an adopted table into shape
    statements: tuple[str, ...] = ()  # its first rows, or its repair

    def write(self, script: Channel) -> None:
        table, verb = self.transition.source, self.transition.verb
        if self.alteration:
            script.ddl(self.alteration, table)
        if verb in (Verb.CREATE, Verb.DROP):
            script.run(["SET SESSION foreign_key_checks = 0"])  # foreign keys may form a ring
            if verb is Verb.DROP:
                script.drop(LiveObject.made_from(table))
            else:
                script.ddl(table.statement(), table, table.context.or_else(PINNED))
            script.run(["SET SESSION foreign_key_checks = 1"])
        script.run(self.statements)
