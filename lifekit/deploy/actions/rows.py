"""Actions that change the rows of lookup tables, all in one transaction."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from lifekit.deploy.actions.base import Action, Execution, ObjectAction
from lifekit.deploy.actions.row_script import row_statements
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.lookup_table import LookupTable
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.row_edits import Direction, RowChange, RowEdits
from lifekit.deploy.hazards import Hazard
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.sending.channel import Channel
from lifekit.deploy.sending.connections import Connections
from lifekit.deploy.sending.row_writing import write_rows
from lifekit.errors import DeployError, LifekitError
from lifekit.sql.definition import Definition

log = logging.getLogger("lifekit.deploy")
_MOST_LISTED = 1000  # keys for each verb, in JSON


@dataclass(frozen=True, eq=False, kw_only=True)
class RowsTransition(Transition):
    rows: RowChange
    edits: RowEdits  # as far as the plan can foresee them
    hazards: Sequence[Hazard] = ()

    def inverse(self, old: Definition | None, now: LiveObject | None) -> Transition | None:
        if self.rows.direction is Direction.MEND:
            return None
        change, edits = Change(self.change.after, self.change.before), RowEdits(self.edits.shape)
        return replace(
            self, change=change, rows=self.rows.reversed(), edits=edits, hazards=(), is_late=False
        )


@dataclass(eq=False)
class ChangeRows(ObjectAction):
    """One table's part of a `RowsTransaction`."""

    transition: RowsTransition

    @property
    def verb(self) -> str:
        if self.transition.edits.due or self.transition.verb is Verb.REPLACE:
            return "change"
        return "adopt" if self.transition.change.after else "release"

    def __str__(self) -> str:
        return f"{self.verb} rows {self.transition.source.name}"

    def summary(self) -> dict[str, object]:
        edits = self.transition.edits
        by_verb = {f"{verb}s": edits.of(verb) for verb in ("insert", "update", "delete")}
        keys = {
            name: [edits.shape.shown_key(each.row) for each in listed[:_MOST_LISTED]]
            for name, listed in by_verb.items()
        }
        return super().summary() | keys | {"counts": {n: len(e) for n, e in by_verb.items()}}

    def write(self, script: Channel) -> None:
        RowsTransaction([self]).write(script)


@dataclass(eq=False)
class RowsTransaction(Action):
    parts: Sequence[ChangeRows]

    def listed(self) -> Iterator[Action]:
        return iter(self.parts)

    @property
    def _due(self) -> list[RowsTransition]:
        return [t for part in self.parts if (t := part.transition).rows.old.rows or t.rows.new.rows]

    def write(self, script: Channel) -> None:
        if due := self._due:
            changes = [(each.rows, each.edits, each.is_settled) for each in due]
            script.run(row_statements(changes, script.project.row_records, script.settings))

    def run(self, execution: Execution) -> None:
        connections = execution.connections
        if due := self._due:
            records = connections.project.row_records
            if not connections.catalog.relation_kind(records.name):
                connections.run([records.create()])
            isolation = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connections.run([isolation, "START TRANSACTION"])
            try:
                _change(due, connections)
            except Exception:
                with suppress(LifekitError):  # a lost connection has rolled back already
                    connections.run(["ROLLBACK"])
                raise
            connections.run(["COMMIT"])
        execution.done += [part.transition for part in self.parts]


def _change(transitions: Sequence[RowsTransition], connections: Connections) -> None:
    """Lock the rows, work their edits out again, and send those."""
    catalog, records = connections.catalog, connections.project.row_records
    planned, notes = [], list[str]()
    for each in transitions:
        rows, is_undo = each.rows, each.rows.direction is Direction.DOWN
        notes += map(records.forget, rows.paths if is_undo else ())
        if not (table := _table_for(rows, catalog)):
            continue
        is_choosy = is_undo and not connections.settings.drop_adopted
        inserted = records.inserted_by(catalog, rows.paths) if is_choosy else None
        edits = rows.edits(table, partial(table.fetch, locks=True), inserted)
        unforeseen = [e for key, e in edits.hotfixes.items() if each.edits.hotfixes.get(key) != e]
        if unforeseen and not (each.is_settled or connections.settings.overwrite):
            raise DeployError(
                f"Rows of {table.name} have changed since the plan was made:\n"
                f"{edits.diff(unforeseen)}\nNo row was changed. `lifekit pull` takes them into the "
                "file, and --overwrite replaces them."
            )
        if rows.direction is Direction.UP:
            notes += records.add(rows.path, [insert.row for insert in edits.of("insert")])
        if edits.left:
            log.warning(
                "Left in place, as lifekit did not insert them: %s of the rows of %s. "
                "--drop-adopted deletes such rows.",
                *(f"{edits.left:,}", table.name),
            )
        planned.append((table, edits))
    write_rows(planned)
    connections.run(notes)


def _table_for(rows: RowChange, catalog: Catalog) -> LookupTable | None:
    """The live table, or None if it is gone and no row is wanted in it."""
    table = LookupTable.find(catalog, rows.new.table)
    if obstacle := unfitness(rows, table):
        raise DeployError(f"{obstacle} No row was changed.")
    return table


def unfitness(rows: RowChange, table: LookupTable | None) -> str | None:
    """Why the table cannot take a file's rows, and the remedy."""
    new = rows.new
    if not table:
        said = f"There is no table {new.table} for its file of rows. Create it in a step."
        return said if new.rows else None
    if obstacle := table.obstacle:
        return obstacle
    if unknown := [name for name in new.columns if name.lower() not in table.columns]:
        return (
            f"The table {table.name} has no column {unknown[0]} that can be written. Add it in a "
            "step, or take it out of the table's file of rows."
        )
    if new.rows and (missing := [name for name in table.key if name not in new.names]):
        return f"The file of {table.name} lacks {missing[0]}, of the primary key. Add that column."
    return None
