"""Plan a change to a file of rows: its edits, and what stands in their way."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from lifekit.deploy.actions.rows import RowsTransition, unfitness
from lifekit.deploy.actions.transition import Verb
from lifekit.deploy.database.kinds import Difference
from lifekit.deploy.database.lookup_table import LookupTable, RowKey, TableShape
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.row_edits import Direction, RowChange, RowEdits
from lifekit.deploy.database.visibility import grant_to_see_every_table, grants_to_read
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.route import REPAIR, Move
from lifekit.deploy.revisions.step_effects import Origin, StepEffects, may_change_first
from lifekit.deploy.sending.row_writing import refusal_by
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import quote
from lifekit.sql.rows import NamedRow, RowSet


class RowsPlanner:
    """One serves a whole plan, so that a later move finds the rows that earlier ones leave."""

    def __init__(self, state: State) -> None:
        self._state, self._route = state, state.route
        self._planned: dict[str, dict[RowKey, NamedRow | None]] = {}  # by table
        self._origins: dict[str, Origin] = {}  # each table's names at the start of the run
        self._steps: dict[tuple[int, bool, bool], StepEffects] = {}

    def transition(self, change: Change, move: Move) -> RowsTransition:
        route, state = self._route, self._state
        source = route.subject(change)
        old, new = (
            route.rows(p) if p else RowSet(source.name) for p in (change.before, change.after)
        )
        last = self._effects(move, first=False, last=True)
        is_late = bool(new.rows) and last.makes(source.name, set(new.names) - set(old.names))
        origin = self._effects(move, first=True, last=is_late).origin(source.name)
        rows = self._change(change, move, self._inherited(change, move, origin) or old, new)
        if not state.can_look:
            added = (name for name in new.names if name not in rows.old.names)
            taken_over = tuple(name for name in added if not may_change_first(route, move, name))
            rows = replace(rows, taken_over=taken_over)
        table = self._live_table(source.name, origin) if rows.old.rows or rows.new.rows else None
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
            hazards += (unread := self._of_unread_tables(table, edits))
            if not any(each.kind is Risk.PRIVILEGES for each in unread):  # or looking would fail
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

    def _effects(self, move: Move, *, first: bool, last: bool) -> StepEffects:
        if (key := (move.number, first, last)) not in self._steps:
            self._steps[key] = StepEffects.of(self._route.history, move, first=first, last=last)
        return self._steps[key]

    def _inherited(self, change: Change, move: Move, origin: Origin) -> RowSet | None:
        """The earlier rows, under the names that the move's steps give their table and columns."""
        route, name = self._route, self._route.subject(change).name
        path = self._changes_of(move).get((Kind.ROWS, origin.table.lower()), change).before
        if origin.table.lower() == name.lower():
            path = change.before  # which may be another branch's
        if not (path and change.after):
            return None
        rows, names = route.rows(path), {old: new for new, old in origin.columns.items()}
        columns, key = (
            tuple(names.get(n.lower(), n) for n in each) for each in (rows.columns, rows.stated_key)
        )
        return replace(rows, table=name, columns=columns, stated_key=key)

    def _changes_of(self, move: Move) -> dict[Key, Change]:
        """All of the revision's, though the route may be for only a part of them."""
        chains = self._route.chains.items()
        return {
            key: each for key, chain in chains for number, each in chain if number == move.number
        }

    def _live_table(self, name: str, origin: Origin) -> LookupTable | None:
        """The table as the run will find it, though the steps have yet to rename it or a column."""
        earlier = self._origins.pop(origin.table.lower(), None) or Origin(origin.table, {})
        renamed = {new: earlier.columns.get(old, old) for new, old in origin.columns.items()}
        self._origins[name.lower()] = origin = Origin(earlier.table, earlier.columns | renamed)
        if not (table := self._state.lookup_table(name) or self._state.lookup_table(origin.table)):
            return None
        names = {old: new for new, old in origin.columns.items() if new not in table.columns}
        columns = {names.get(each, each): column for each, column in table.columns.items()}
        return replace(table, columns=columns, key=[names.get(each, each) for each in table.key])

    def _change(self, change: Change, move: Move, old: RowSet, new: RowSet) -> RowChange:
        route, key = self._route, self._route.key_of(change)
        if move.action == REPAIR:
            return RowChange(old, new, Direction.MEND, "")
        if not change.after and self._stay(key[1], move):
            old = new
        later = route.later(move, key)
        final = route.rows(later[-1].after) if later and later[-1].after else None
        if not move.undoing:
            return RowChange(old, new, Direction.UP, change.after or "", final)
        # Past a merge of two branches, one move undoes all their revisions.
        undone = (each.before for _, each in route.chains.get(key, ()) if key in route.detours)
        heir = (Kind.ROWS, self._effects(move, first=True, last=True).origin(key[1]).table.lower())
        path = change.before or self._changes_of(move).get(heir, change).before or ""
        return RowChange(old, new, Direction.DOWN, path, final, tuple(filter(None, undone)))

    def _stay(self, table: str, move: Move) -> bool:
        """Whether the rows stay when their file goes. Only a downgrade deletes them."""
        steps, changes = self._effects(move, first=True, last=True), self._changes_of(move)
        is_handed_on = (heir := steps.new_name(table)) != table and (Kind.ROWS, heir) in changes
        is_dropped = (Kind.TABLE, table) in changes or steps.drops(table)
        return not move.undoing or is_handed_on or is_dropped

    def _against(self, table: LookupTable, rows: RowChange) -> RowEdits:
        state, planned = self._state, self._planned.setdefault(table.name, {})

        def fetch(wanted: Sequence[NamedRow], names: Sequence[str]) -> Mapping[RowKey, NamedRow]:
            found = table.fetch(wanted, names)
            for key in planned.keys() & set(map(table.key_of, wanted)) if planned else ():
                live = found.pop(key, {})
                found |= {key: live | row} if (row := planned[key]) else {}
            return found

        is_choosy = rows.direction is Direction.DOWN and not state.settings.drop_adopted
        inserted = (
            state.project.row_records.inserted_by(table.catalog, rows.paths) if is_choosy else None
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

    def _of_unread_tables(self, table: LookupTable, edits: RowEdits) -> list[Hazard]:
        """The server cascades a change even into a table that this account cannot see or read."""
        if not (self._state.has_callers and edits.due):
            return []
        deletes = edits.of("delete")
        if not (deletes or table.has_index_on(edits.updated_columns())):
            return []
        what = "deletes rows" if deletes else "changes indexed values"
        start = f"This {what} of {table.name}, and this account cannot"
        hazards = []
        if needed := grant_to_see_every_table(table.catalog):
            said = f"{start} see whether another database refers to them. An administrator runs:"
            hazards.append(Hazard(Risk.UNSEEN_REFERENCES, table.name, f"{said}\n  {needed}"))
        if reads := grants_to_read(table.catalog, table.children()):
            said = f"{start} read every table that may refer to them. An administrator runs:"
            hazards.append(Hazard(Risk.PRIVILEGES, table.name, "\n  ".join([said, *reads])))
        return hazards

    def _of_references(self, table: LookupTable, edits: RowEdits, move: Move) -> Iterator[Hazard]:
        """Where the run may change the referring rows first, its transaction has to find out."""
        route = self._route
        changing = {
            n for kind, n in (*route.chains, *map(route.key_of, move.changes)) if kind is Kind.ROWS
        }
        for each in table.references if edits.due else ():
            if each.table.lower() in changing or may_change_first(route, move, each.table):
                continue
            if said := refusal_by(each, table, edits.due.values(), locks=False):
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
