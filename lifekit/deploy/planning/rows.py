"""Plan a change to a file of rows: its edits, and what stands in their way."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from lifekit.deploy.actions.rows import RowsTransition, unfitness
from lifekit.deploy.actions.transition import Verb
from lifekit.deploy.database.kinds import Difference
from lifekit.deploy.database.lookup_table import LookupTable, RowKey, TableShape
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.row_edits import Direction, RowChange, RowEdits
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.route import REPAIR, Move
from lifekit.deploy.revisions.step_effects import StepEffects, may_change_first
from lifekit.deploy.sending.row_writing import refusal_to_delete
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import quote
from lifekit.sql.rows import Cells, RowSet


class RowsPlanner:
    """One serves a whole plan, so that a later move finds the rows that earlier ones leave."""

    def __init__(self, state: State) -> None:
        self._state, self._route = state, state.route
        self._planned: dict[str, dict[RowKey, Cells | None]] = {}  # by table

    def transition(self, change: Change, move: Move, afterwards: StepEffects) -> RowsTransition:
        source, state = self._route.subject(change), self._state
        rows = self._change(change, move, is_doomed=afterwards.drops(source.name))
        is_late = bool(rows.new.rows) and afterwards.makes(
            source.name, set(rows.new.names) - set(rows.old.names)
        )
        table = state.lookup_table(source.name) if rows.old.rows or rows.new.rows else None
        # A table that is not ready yet is judged when the run gets to it.
        obstacle = unfitness(rows, table) if state.sees_tables else None
        is_foreseen = obstacle and (is_late or self._may_be_mended(rows, table, move))
        hazards = (
            [Hazard(Risk.UNFIT_TABLE, source.name, obstacle)]
            if obstacle and not is_foreseen
            else []
        )
        if table and not table.obstacle and set(table.key) <= set(rows.new.names or rows.old.names):
            edits = self._against(table, rows)
            hazards += self._of_references(table, edits, move)
        else:
            edits = rows.edits(TableShape.assumed(rows.old, rows.new))
        is_settled = move.action == REPAIR or not state.has_callers
        hazards += [_hotfix(edits)] if edits.hotfixes and not is_settled else []
        overwritten = _overwritten(source, edits)
        is_replaced = overwritten or (change.before and change.after)
        return RowsTransition(
            Verb.REPLACE if is_replaced else Verb.CREATE if change.after else Verb.DROP,
            *(change, source, source, overwritten),
            overwrites=(Difference("its rows are in no revision"),) * bool(overwritten),
            is_settled=is_settled,
            is_late=is_late,
            rows=rows,
            edits=edits,
            hazards=hazards,
        )

    def _change(self, change: Change, move: Move, *, is_doomed: bool) -> RowChange:
        route, source = self._route, self._route.subject(change)
        old, new = (
            route.rows(p) if p else RowSet(source.name) for p in (change.before, change.after)
        )
        if move.action == REPAIR:
            return RowChange(old, new, Direction.MEND, "")
        # Deleting a file leaves its rows, and so does a move that drops their table anyway.
        is_dropped = (Kind.TABLE, source.key[1]) in map(route.key_of, move.changes)
        if not change.after and (not move.undoing or is_doomed or is_dropped):
            old = new
        later = route.later(move, source.key)
        final = route.rows(later[-1].after) if later and later[-1].after else None
        if move.undoing:
            return RowChange(old, new, Direction.DOWN, change.before or "", final)
        return RowChange(old, new, Direction.UP, change.after or "", final)

    def _against(self, table: LookupTable, rows: RowChange) -> RowEdits:
        state, planned = self._state, self._planned.setdefault(table.name, {})

        def fetch(wanted: Sequence[Cells], names: Sequence[str]) -> Mapping[RowKey, Cells]:
            found = table.fetch(wanted, names)
            for key, row in planned.items():
                live = found.pop(key, {})
                found |= {key: live | row} if row else {}
            return found

        is_choosy = rows.direction is Direction.DOWN and not state.settings.drop_adopted
        inserted = (
            state.project.row_records.inserted_by(table.catalog, rows.path) if is_choosy else None
        )
        # Once the steps have run, a value in a new column may be theirs.
        edits = rows.edits(table, fetch, inserted, guards_new_columns=self._route.is_whole)
        planned |= {key: each.wanted for key, each in edits.due.items()}
        return edits

    def _may_be_mended(self, rows: RowChange, table: LookupTable | None, move: Move) -> bool:
        unknown = [name for name in rows.new.names if table and name not in table.columns]
        return all(
            may_change_first(self._route, move, name) for name in unknown or [rows.new.table]
        )

    def _of_references(self, table: LookupTable, edits: RowEdits, move: Move) -> Iterator[Hazard]:
        """Where the run may change the referring rows first, its transaction has to find out."""
        route, doomed = self._route, [each.row for each in edits.of("delete")]
        changing = {
            n for kind, n in (*route.chains, *map(route.key_of, move.changes)) if kind is Kind.ROWS
        }
        for each in table.references if doomed else ():
            if each.table.lower() in changing or may_change_first(route, move, each.table):
                continue
            if key := table.first_referred(doomed, each, locks=False):
                said = refusal_to_delete(table.name, key, each.table)
                yield Hazard(Risk.ROW_IN_USE, table.name, said)


def _hotfix(edits: RowEdits) -> Hazard:
    diff = edits.diff(list(edits.hotfixes.values()))
    said = f"The rows of {edits.shape.name}, as the revision has them (-) and live (+):\n{diff}"
    remedy = "Bring that into the files with `lifekit pull`, and make a revision of it."
    return Hazard(Risk.HOTFIX, f"table {edits.shape.name}", said, remedy)


def _overwritten(source: Definition, edits: RowEdits) -> LiveObject | None:
    """The hotfixes as INSERTs, for the log. A row that was deleted by hand gets a comment."""
    shape, lines = edits.shape, []
    for was, live in edits.hotfixes.values():
        if live:
            values = ", ".join(live.values())
            lines.append(
                f"INSERT INTO {quote(shape.name)} ({shape.listed(live)}) VALUES ({values});"
            )
        elif was:
            lines.append(f"-- no row with {shape.shown_key(was)}")
    return LiveObject.made_from(replace(source, rest="\n".join([*lines, ""]))) if lines else None
