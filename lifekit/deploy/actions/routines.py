"""Actions for routines on MySQL, which has no CREATE OR REPLACE, and whose DROP erases grants."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from lifekit.deploy.actions.base import AboutAnObject, Execution, ObjectAction
from lifekit.deploy.database import statements
from lifekit.deploy.database.statements import GRANT_COPIER
from lifekit.deploy.sending.channel import Channel
from lifekit.deploy.sending.parking import Parking
from lifekit.deploy.sending.replacing import replace_routine
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import literal
from lifekit.sql.sources import read_definition


@dataclass(eq=False)
class Swap(ObjectAction):
    """Drop and create a routine. On a server, no caller gets in between the two."""

    keeps_grants: bool
    has_grants: bool  # when it was planned

    connections: ClassVar = 3

    def write(self, script: Channel) -> None:
        wanted, old = self.transition.wanted, self.transition.live
        assert old
        holder = statements.grant_holder(wanted)
        own, parked = f"'{wanted.kind}', {literal(wanted.name)}", f"'PROCEDURE', '{holder}'"
        if self.keeps_grants:
            copier = read_definition(Path(__file__).with_name(f"{GRANT_COPIER}.sql"))
            script.run([statements.drop(Kind.PROCEDURE, GRANT_COPIER), copier.statement()])
            script.run([statements.create_holder(wanted), f"CALL {GRANT_COPIER}({own}, {parked})"])
        script.drop(old)
        script.create(wanted)
        if self.keeps_grants:
            script.run([f"CALL {GRANT_COPIER}({parked}, {own})"])
            script.run(statements.drop(Kind.PROCEDURE, name) for name in (GRANT_COPIER, holder))

    def run(self, execution: Execution) -> None:
        assert self.transition.live
        replace_routine(
            execution.connections,
            self.transition.live,
            self.transition.wanted,
            keeps_grants=self.keeps_grants,
            has_grants=self.has_grants,
        )


class _ForGrants(AboutAnObject):
    verb: ClassVar[str]

    def __str__(self) -> str:
        return f"{self.verb} grants on {self.transition.source}"

    def summary(self) -> dict[str, object]:
        name = f"on {self.transition.source}"
        return {"verb": self.verb, "kind": "grants", "name": name, **super().summary()}


class SaveGrants(_ForGrants):
    """Note a routine's grants in a table before it is dropped, for a later downgrade."""

    verb = "save"

    def write(self, script: Channel) -> None:
        script.run(script.project.dropped_grants.save(self.transition.source))


class RestoreGrants(_ForGrants):
    """Give a routine that a downgrade has brought back the grants that were saved."""

    verb = "restore"

    def write(self, script: Channel) -> None:
        script.run(script.project.dropped_grants.restore(self.transition.source))


@dataclass(eq=False)
class UnparkGrants(_ForGrants):
    """Give back the grants that a swap left on its scratch procedure when it was cut off."""

    may_grant: bool

    verb = "unpark"

    def write(self, script: Channel) -> None:
        """A script's swap takes over any parked grants by itself."""

    def run(self, execution: Execution) -> None:
        connections = execution.connections
        connections.sender.enter()
        Parking(connections.catalog, self.transition.source).settle(may_grant=self.may_grant)
