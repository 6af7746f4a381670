"""The revisions that one command runs, and the changes that they add up to."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from alembic.runtime.migration import MigrationStep, RevisionStep, StampStep

from lifekit.deploy.changes import Change, Frozen, reverse
from lifekit.deploy.definition import Key

UP, DOWN, STAMP = "upgrade", "downgrade", "stamp"


@dataclass(frozen=True)
class Step:
    action: str
    revision: str
    changes: list[Change]
    alembic: MigrationStep | None = None  # None for taking back one that was cut off

    @property
    def undoing(self) -> bool:
        return self.action == DOWN


class Plan:
    def __init__(
        self,
        frozen: Frozen,
        heads: tuple[str, ...],
        steps: Iterable[RevisionStep | StampStep],
        unfinished: tuple[str, str] | None = None,
    ) -> None:
        self._frozen = frozen
        applied = {script.revision for script in frozen.history(heads)}
        self.start = frozen.paths_at(frozenset(applied))
        self.steps = [self._step(step) for step in steps]
        if way_back := unfinished and self._way_back(*unfinished, applied):
            self.steps.insert(0, way_back)
        for step in self.steps:
            if step.alembic and step.action != STAMP:
                (applied.discard if step.undoing else applied.add)(step.revision)
        self.end = frozenset(applied)
        self.chains: dict[Key, list[tuple[Change, Step]]] = defaultdict(list)
        for step in self.steps:
            for change in step.changes:
                self.chains[frozen.subject(change).key].append((change, step))
        # Undoing one of two merged branches must end at the other's text, not at the older one.
        final = frozen.paths_at(self.end)
        self.substitutes: dict[Change, Change | None] = {
            last: Change(last.before, final[key])
            for key, chain in self.chains.items()
            if key in final and (last := chain[-1][0]).after != final[key]
        }

    @property
    def changes(self) -> list[Change]:
        return [change for step in self.steps for change in step.changes]

    def _step(self, step: RevisionStep | StampStep) -> Step:
        if not isinstance(step, RevisionStep):
            return Step(STAMP, ", ".join(step.info.destination_revision_ids) or "base", [], step)
        changes = self._frozen.changes_in(step.revision)
        if step.is_upgrade:
            return Step(UP, step.revision.revision, changes, step)
        return Step(DOWN, step.revision.revision, reverse(changes), step)

    def _way_back(self, action: str, revision: str, applied: set[str]) -> Step | None:
        """A step that was cut off, and that this command does not resume, is taken back first."""
        first = self.steps[0] if self.steps else None
        if first and (
            first.action == STAMP or (first.action, first.revision) == (action, revision)
        ):
            return None
        if action == STAMP:
            return None
        for script in self._frozen.history(frozenset([revision])):
            changes = self._frozen.changes_in(script)
            if revision in applied:
                return Step(UP, revision, changes)
            return Step(DOWN, revision, reverse(changes))
        return None
