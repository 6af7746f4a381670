"""The revisions that one command runs, and the changes that they add up to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from alembic.runtime.migration import MigrationStep, RevisionStep, StampStep

from lifekit.deploy.database.kinds.trigger import Chains, Group
from lifekit.deploy.revisions.changes import Change, reverse
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.rows import RowSet, read_rows

UP, DOWN, STAMP, REPAIR = "upgrade", "downgrade", "stamp", "repair"


@dataclass(frozen=True)
class Move:
    """One revision in one direction, or a repair. It has one entry in the log."""

    action: str
    revision: str
    changes: Sequence[Change]
    alembic: MigrationStep | None = None  # None where no revision's code is to run
    number: int = 0  # its place in the route

    @property
    def undoing(self) -> bool:
        return self.action == DOWN


@dataclass(frozen=True)
class Route:
    history: RevisionHistory
    heads: tuple[str, ...]  # where it starts
    moves: Sequence[Move]
    end: frozenset[str]  # all the revisions that are applied afterwards
    deployed: Mapping[Key, str]  # each object's frozen file before the first move
    final: Mapping[Key, str]
    chains: Mapping[Key, Sequence[tuple[int, Change]]]  # each object's changes, by move
    detours: Mapping[Key, int]  # the move before which an object's changes are skipped
    is_whole: bool = True  # False for the part that one revision is about to deploy
    working: Mapping[str, Definition] = field(default_factory=dict)  # texts that are not frozen

    @classmethod
    def of(
        cls,
        history: RevisionHistory,
        heads: tuple[str, ...],
        steps: Iterable[RevisionStep | StampStep | Move],
        unfinished: tuple[str, str] | None = None,
    ) -> "Route":
        """The route from `heads` through Alembic's steps.

        `unfinished` is the action and revision that the log shows as cut off or failed.
        """
        applied = {script.revision for script in history.leading_to(heads)}
        start = history.paths_at(frozenset(applied))
        moves = [step if isinstance(step, Move) else _move(history, step) for step in steps]
        if way_back := unfinished and _way_back(history, moves, *unfinished, applied):
            moves.insert(0, way_back)
        moves = [replace(move, number=number) for number, move in enumerate(moves)]
        chains: dict[Key, list[tuple[int, Change]]] = defaultdict(list)
        for move in moves:
            if move.alembic and move.action != STAMP:
                (applied.discard if move.undoing else applied.add)(move.revision)
            for change in move.changes:
                chains[history.key_of(change)].append((move.number, change))
        end = frozenset(applied)
        final = history.paths_at(end)
        detours = {
            key: number
            for key, chain in chains.items()
            if (number := _detour(chain, moves, start.get(key), final.get(key)))
        }
        return cls(history, heads, moves, end, start, final, dict(chains), detours)

    @classmethod
    def to_working_files(
        cls,
        history: RevisionHistory,
        heads: tuple[str, ...],
        wanted: Sequence[Definition],
        due: Sequence[Definition],
        gone: Sequence[Definition],
    ) -> "Route":
        """A repair whose goal is the `wanted` texts: it deploys the `due` and drops the `gone`."""
        final = {each.key: str(each) for each in wanted}
        working = {str(each): each for each in (*wanted, *gone)}
        changes = [Change(str(each), None) for each in gone]
        changes += [Change(str(each), str(each)) for each in due]
        moves = [Move(REPAIR, "working files", changes)]
        return cls(history, heads, moves, frozenset(), final, final, {}, {}, working=working)

    def __getitem__(self, path: str) -> Definition:
        """The text that a change names."""
        return self.working.get(path) or self.history[path]

    def rows(self, path: str) -> RowSet:
        return read_rows(self.working[path]) if path in self.working else self.history.rows(path)

    def subject(self, change: Change) -> Definition:
        return self[change.after or change.before or ""]

    def key_of(self, change: Change) -> Key:
        return self.subject(change).key if self.working else self.history.key_of(change)

    def trigger_order(self, paths: Mapping[Key, str]) -> dict[Group, Chains]:
        triggers = (self[path] for key, path in paths.items() if key[0] is Kind.TRIGGER)
        return self.history.firing_order(triggers)

    def is_there_at_the_start(self, key: Key) -> bool:
        return any(self.history.tips_at(self.heads).get(key, ()))

    def part(self, move: Move, changes: Sequence[Change], deployed: Mapping[Key, str]) -> "Route":
        """The changes that are due now, as a route that still knows what comes later."""
        return replace(
            self, moves=[replace(move, changes=changes)], deployed=deployed, is_whole=False
        )

    def later(self, move: Move, key: Key) -> list[Change]:
        return [change for number, change in self.chains.get(key, ()) if number > move.number]

    def earlier(self, move: Move, key: Key) -> list[Change]:
        return [change for number, change in self.chains.get(key, ()) if number < move.number]

    def settled(self, move: Move, change: Change, deployed: str | None) -> Change | None:
        """The declared change, adjusted where two branches changed its object. None skips it."""
        key = self.key_of(change)
        if key in self.detours and change.before and change.after:
            if move.number < self.detours[key]:
                return None
            change = Change(deployed or change.before, change.after)
        # Undoing one of two merged branches must end at the other's text, not at the older one.
        is_last = key in self.chains and self.chains[key][-1][0] == move.number
        return Change(change.before, self.final[key]) if is_last and key in self.final else change


def _move(history: RevisionHistory, step: RevisionStep | StampStep) -> Move:
    if not isinstance(step, RevisionStep):
        return Move(STAMP, ", ".join(step.info.destination_revision_ids) or "base", [], step)
    changes = history.changes_in(step.revision)
    if step.is_upgrade:
        return Move(UP, step.revision.revision, changes, step)
    return Move(DOWN, step.revision.revision, reverse(changes), step)


def _way_back(
    history: RevisionHistory, moves: list[Move], action: str, revision: str, applied: set[str]
) -> Move | None:
    """The move that takes back a cut-off one, unless this command resumes that."""
    first = (moves[0].action, moves[0].revision) if moves else ("", "")
    if STAMP in (action, first[0]) or first == (action, revision):
        return None
    for script in history.leading_to(frozenset([revision])):
        changes = history.changes_in(script)
        if revision in applied:
            return Move(UP, revision, changes)
        return Move(DOWN, revision, reverse(changes))
    return None


def _detour(
    chain: Sequence[tuple[int, Change]], moves: list[Move], text: str | None, final: str | None
) -> int:
    """The number of the move that resolves two branches' changes to an object, or 0."""
    settling, is_contested = 0, False
    for number, change in chain:
        if moves[number].alembic:
            is_astray = change.before != text
            settling = number if is_contested or is_astray else settling
            is_contested, text = is_astray, change.after
    return settling if text == final else chain[-1][0]
