"""Actions that make calls wait, so that each sees the whole old release or the whole new one."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from lifekit.deploy.actions.base import Action, Execution
from lifekit.deploy.sending.channel import Channel
from lifekit.deploy.sending.hold import await_calls, describe
from lifekit.errors import CannotConnectError
from lifekit.sql.definition import Key

log = logging.getLogger("lifekit.deploy")


@dataclass(eq=False)
class ForCalls(Action):
    routines: Sequence[Key]  # each before the ones that call it

    verb = ""

    def __str__(self) -> str:
        return f"{self.verb} calls of {describe(self.routines)}"

    def summary(self) -> dict[str, object]:
        name = f"of {describe(self.routines)}"
        return {"verb": self.verb, "kind": "calls", "name": name, **super().summary()}

    def write(self, script: Channel) -> None:
        """No script is planned with this: it has only one connection."""


@dataclass(eq=False)
class HoldCalls(ForCalls):
    is_required: bool = False  # without it, calls would fail and not only mix versions

    verb = "hold"

    def run(self, execution: Execution) -> None:
        try:
            execution.connections.helpers(2)  # for the swaps, before anyone waits for them
            execution.connections.hold.close(self.routines)
        except CannotConnectError as error:
            if self.is_required:
                raise
            log.warning("Warning: the calls are not held, and may mix versions. %s", error)


class ResumeCalls(ForCalls):
    verb = "resume"

    def run(self, execution: Execution) -> None:
        execution.connections.hold.open()


class AwaitCalls(ForCalls):
    """A running call keeps its procedure's old text, and needs what that text uses."""

    verb = "await"

    def run(self, execution: Execution) -> None:
        await_calls(execution.connections.catalog, execution.connections.locks, self.routines)
