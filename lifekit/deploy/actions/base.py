"""What all actions have in common, and the loop that runs them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

from lifekit.deploy.actions.transition import Transition
from lifekit.deploy.hazards import Hazard
from lifekit.deploy.sending.channel import Channel
from lifekit.deploy.sending.connections import Connections
from lifekit.deploy.steps.runner import StepRunner
from lifekit.sql.definition import Definition


@dataclass(eq=False)
class Action(ABC):
    hazards: list[Hazard] = field(default_factory=list, kw_only=True)

    connections: ClassVar[int] = 1  # how many it needs at once

    def listed(self) -> Iterator["Action"]:
        """The actions that `diff` and the log show for this one: usually itself."""
        yield self

    def summary(self) -> dict[str, object]:
        """The action as JSON. Its `verb`, `kind` and `name` make its line in the log."""
        return {"hazards": [each.summary() for each in self.hazards]}

    @abstractmethod
    def write(self, script: Channel) -> None:
        """Send the action's statements without asking the server anything."""

    def run(self, execution: "Execution") -> None:
        """Carry the action out on a server. Most send the same statements as for a script."""
        self.write(execution.connections)


@dataclass(eq=False)
class AboutAnObject(Action):
    transition: Transition


@dataclass(eq=False)
class ObjectAction(AboutAnObject):
    """The action that brings a transition about. Rolling back takes that transition's inverse."""

    @property
    def verb(self) -> str:
        return self.transition.verb.value

    def __str__(self) -> str:
        return f"{self.verb} {self.transition.source}"

    def summary(self) -> dict[str, object]:
        transition = self.transition
        hotfix = transition.live.definition if transition.live and transition.overwrites else None
        return {
            "verb": self.verb,
            "kind": transition.kind.lower(),
            "name": transition.source.name,
            "file": transition.change.after,
            "sha256": transition.source.sha256,
            "definer": transition.wanted.definer if transition.creates else None,
            "sql_mode": transition.wanted.context.sql_mode if transition.creates else None,
            "overwrites": [each.detail for each in transition.overwrites],
            "overwrites_sha256": hotfix.sha256 if hotfix else None,
            **super().summary(),
        }


@dataclass
class Execution:
    """What actions need to run on a server, and how far they have come."""

    connections: Connections
    steps: StepRunner
    advance: Callable[[], None] = lambda: None  # a progress bar
    done: list[Transition] = field(default_factory=list)
    failed: list[Definition] = field(default_factory=list)
    performed: set[Action] = field(default_factory=set)

    def perform(self, action: Action) -> None:
        try:
            action.run(self)
        except Exception:
            self.failed += [action.transition.source] if isinstance(action, AboutAnObject) else []
            raise
        self.performed.update(action.listed())
        if isinstance(action, ObjectAction):
            self.done.append(action.transition)
            self.advance()


def listed(actions: Iterable[Action]) -> list[Action]:
    return [each for action in actions for each in action.listed()]


def transitions_of(actions: Iterable[Action]) -> list[Transition]:
    return [each.transition for each in listed(actions) if isinstance(each, ObjectAction)]
