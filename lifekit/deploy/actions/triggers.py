"""Actions that change the triggers of one table, with no row slipping through."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.actions.base import Action, Execution, ObjectAction, listed, transitions_of
from lifekit.deploy.database import statements
from lifekit.deploy.sending.channel import Channel
from lifekit.sql.definition import Definition


@dataclass(eq=False)
class PutTrigger(ObjectAction):
    """Create a trigger at its place in the order of firing, in place of any live one."""

    new: Definition  # with its FOLLOWS or PRECEDES
    old: Definition | None  # likewise, to be put back if the server refuses the new one

    def write(self, script: Channel) -> None:
        if not (live := self.transition.live):
            script.create(self.new)
            return
        both = [statements.drop(live.kind, live.name), self.new.statement()]
        answers = script.together(both, self.new.context)
        next(answers)
        try:
            list(answers)
        except REFUSALS:
            if self.old:
                script.create(self.old)
            raise


@dataclass(eq=False)
class ChangeTriggers(Action):
    parts: Sequence[Action]
    locked_tables: Sequence[str]  # none, if no row could meet the wrong set of triggers

    def listed(self) -> Iterator[Action]:
        return iter(listed(self.parts))

    def write(self, script: Channel) -> None:
        with self._locked(script):
            for part in self.parts:
                part.write(script)

    def run(self, execution: Execution) -> None:
        with self._locked(execution.connections):
            for part in self.parts:
                execution.perform(part)

    def _locked(self, channel: Channel) -> AbstractContextManager[None]:
        lives = [each.live for each in transitions_of(self.parts) if each.live]
        return channel.locked(self.locked_tables, lives) if self.locked_tables else nullcontext()
