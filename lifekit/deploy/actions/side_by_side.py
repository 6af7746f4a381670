"""An action that shares independent routines out among several connections."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lifekit.deploy.actions.base import Action, Execution, ObjectAction
from lifekit.deploy.sending.channel import Channel
from lifekit.deploy.sending.workers import create_together


@dataclass(eq=False)
class SideBySide(Action):
    parts: Sequence[ObjectAction]

    def listed(self) -> Iterator[Action]:
        return iter(self.parts)

    def write(self, script: Channel) -> None:
        for part in self.parts:
            part.write(script)

    def run(self, execution: Execution) -> None:
        connections, waiting = execution.connections, dict(enumerate(self.parts))

        def created(at: int) -> None:
            execution.advance()
            execution.done.append(waiting.pop(at).transition)

        routines = [each.transition.wanted for each in self.parts]
        create_together([connections.main, *connections.helpers(2)], routines, created)
        for part in waiting.values():
            execution.perform(part)
