"""What a run will send, in order. `diff` prints it, `--sql` writes it, and a run sends it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from alembic.runtime.migration import RevisionStep

from lifekit.deploy.actions.base import Action, listed, transitions_of
from lifekit.deploy.actions.bookkeeping import ClaimNames
from lifekit.deploy.actions.steps import OpCalls, RunStep
from lifekit.deploy.actions.transition import Transition
from lifekit.deploy.database.step_records import HalfDone
from lifekit.deploy.hazards import Hazard, Verdict
from lifekit.deploy.revisions.route import Move
from lifekit.sql.definition import Key


@dataclass(frozen=True)
class Stage:
    """The actions of one move."""

    move: Move
    before: tuple[Action, ...] = ()  # steps, and any holding of calls for them
    body: tuple[Action, ...] = ()  # what the revision's function does: op calls and objects
    after: tuple[Action, ...] = ()
    has_op_calls: bool = False  # the function does more than deploy objects
    # The frozen file that each of the move's objects is at afterwards, or None if it is gone.
    reached: Mapping[Key, str | None] = field(default_factory=dict)

    @property
    def actions(self) -> list[Action]:
        return [*self.before, *self.body, *self.after]

    @property
    def has_steps(self) -> bool:
        return any(isinstance(each, RunStep) for each in (*self.before, *self.after))

    def summary(self) -> dict[str, object]:
        """The stage as JSON."""
        step = self.move.alembic
        code = Path(step.revision.path) if isinstance(step, RevisionStep) else None
        # git may give a checkout other line ends.
        text = code.read_bytes().replace(b"\r\n", b"\n") if code else None
        return {
            "action": self.move.action,
            "revision": self.move.revision,
            "sha256": hashlib.sha256(text).hexdigest() if text else None,
            "operations": [each.summary() for each in listed(self.actions)],
        }

    @property
    def for_objects(self) -> list[Action]:
        return [each for each in self.body if not isinstance(each, OpCalls)]

    @cached_property
    def transitions(self) -> list[Transition]:
        return transitions_of(self.body)

    @property
    def is_one_piece(self) -> bool:
        """Whether the revision's function deploys all its objects in one call."""
        return sum(isinstance(each, ClaimNames) for each in self.body) == 1

    def reached_from(self, deployed: Mapping[Key, str]) -> dict[Key, str]:
        """Each object's frozen file after this stage, given those before it."""
        return {key: path for key, path in {**deployed, **self.reached}.items() if path}


@dataclass(frozen=True)
class Plan:
    stages: tuple[Stage, ...] = ()
    hazards: tuple[Hazard, ...] = ()  # of the run as a whole; each action has its own too
    verdict: Verdict = field(default_factory=Verdict)  # the gate's, on all of them
    assumptions: tuple[str, ...] = ()  # what was taken for granted, and not looked at
    half_done: tuple[HalfDone, ...] = ()
    hides_changes: bool = False  # its SQL may change tables in ways that could not be tried

    @property
    def actions(self) -> list[Action]:
        """Those that `diff` shows, in the order in which they are sent."""
        return listed(action for stage in self.stages for action in stage.actions)

    @property
    def transitions(self) -> list[Transition]:
        return transitions_of(self.actions)
