"""Send the edits of several lookup tables, in an order that their keys allow."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from lifekit.db.diagnosis import REFUSALS, error_number, server_message
from lifekit.deploy.database.lookup_table import LookupTable, Reference
from lifekit.deploy.database.row_edits import Edit, RowEdits
from lifekit.errors import DeployError
from lifekit.sql.lexer import quote

_MOST_ROWS, _MOST_CHARACTERS = 1000, 500_000  # in one statement
_DUPLICATE = 1062
_MAY_PASS_LATER = (_DUPLICATE, 1451, 1452, 1586)  # a unique value is taken, or a foreign key fails


class _Batch(NamedTuple):
    table: LookupTable
    edits: Sequence[Edit]  # all with one verb

    def statement(self) -> str:
        table, (found, wanted) = self.table, self.edits[0]
        name, rows = quote(table.name), [each.row for each in self.edits]
        if not wanted:
            return f"DELETE FROM {name} WHERE {table.among(rows)}"
        if not found:
            values = ",\n".join(f"({', '.join(row.values())})" for row in rows)
            return f"INSERT INTO {name} ({table.listed(wanted)}) VALUES\n{values}"
        # Every column is set, or ON UPDATE CURRENT_TIMESTAMP would change one of the file's.
        names = [n for n in wanted if n not in table.key or n in table.differing(wanted, found)]
        changed = (f"{table.listed([name])} = {wanted[name]}" for name in names)
        return f"UPDATE {name} SET {', '.join(changed)} WHERE {table.among(rows)}"


def write_rows(planned: Sequence[tuple[LookupTable, RowEdits]]) -> None:
    """Delete from children first, and then fill parents first, within the caller's transaction.

    What a unique or foreign key refuses is tried again after the rest, for as long as that helps.
    """
    ordered = _parents_first(planned)
    due = [batch for table, edits in ordered[::-1] for batch in _batches(table, edits.of("delete"))]
    for table, edits in ordered:
        due += [_Batch(table, [each]) for each in edits.of("update")]
        due += _batches(table, edits.of("insert"))
    while due:
        refused = [(batch, reason) for batch in due if (reason := _send(batch))]
        alone = [_Batch(batch.table, [each]) for batch, _ in refused for each in batch.edits]
        if len(alone) == len(refused) == len(due):
            ring = [batch for batch, _ in refused if not batch.edits[0].found]
            if not (ring and _insert_ring(ring)):
                raise DeployError(f"{refused[0][1]} No row was changed.")
            alone = [batch for batch in alone if batch.edits[0].found]
        # Backwards next: a chain of rows that failed in one direction passes in the other.
        due = alone[::-1]
    for table, edits in ordered:
        _verify(table, edits)


def refusal_by(
    reference: Reference, table: LookupTable, edits: Iterable[Edit], *, locks: bool
) -> str | None:
    """Why an edit may not be sent, if the server would carry it on to the referring rows."""
    referred = {column.lower() for _, column in reference.columns}
    names = {name for name, column in table.columns.items() if column.name.lower() in referred}
    at_risk = [
        found
        for found, wanted in edits
        if found and not (wanted and names.isdisjoint(table.differing(wanted, found)))
    ]
    if not (key := table.first_referred(at_risk, reference, locks=locks)):
        return None
    elsewhere = f"{reference.database}." * (reference.database != table.catalog.database)
    return (
        f"The row of {table.name} with {key} cannot be deleted, or change its "
        f"{', '.join(sorted(referred))}, since rows of {elsewhere}{reference.table} refer to it. "
        "See to those first, in a step with --before or --undo, or leave the row as it is."
    )


def _insert_ring(ring: Sequence[_Batch]) -> bool:
    """Insert rows that may need each other. Return whether each then has all its parents."""
    catalog = ring[0].table.catalog
    catalog.session.run("SET SESSION foreign_key_checks = 0")
    try:
        is_sent = not any(map(_send, ring))
    finally:
        catalog.session.run("SET SESSION foreign_key_checks = 1")
    return is_sent and all(batch.table.has_parents(batch.edits[0].row) for batch in ring)


def _parents_first(
    planned: Sequence[tuple[LookupTable, RowEdits]],
) -> list[tuple[LookupTable, RowEdits]]:
    by_name = {table.name: (table, edits) for table, edits in planned}
    sorter = TopologicalSorter(dict.fromkeys(by_name, ()))
    for table, _ in planned if len(planned) > 1 else ():
        for child in {each.table for each in table.references} & by_name.keys() - {table.name}:
            sorter.add(child, table.name)
    try:
        return [by_name[name] for name in sorter.static_order()]
    except CycleError:
        return list(planned)


def _batches(table: LookupTable, edits: Sequence[Edit]) -> Iterator[_Batch]:
    start = size = 0
    for end, edit in enumerate(edits, 1):
        size += sum(map(len, edit.row.values()))
        if end in (start + _MOST_ROWS, len(edits)) or size > _MOST_CHARACTERS:
            yield _Batch(table, edits[start:end])
            start, size = end, 0


def _send(batch: _Batch) -> str | None:
    """Send a batch. If a key refuses it, return why."""
    table, first = batch.table, batch.edits[0]
    for reference in table.references if first.found else ():
        if said := refusal_by(reference, table, batch.edits, locks=True):
            return said
    table.catalog.sender.enter(table.context(first.wanted or table.key))
    try:
        table.catalog.session.rows(batch.statement())
    except REFUSALS as error:
        which = table.shown_key(first.row) + " or one after it" * (len(batch.edits) > 1)
        said = (
            f"The server refused to {first.verb} the row of {table.name} with {which}: "
            f"{server_message(error.__cause__ or error)}. Correct the file and its frozen copy."
        )
        if first.found and error_number(error) == _DUPLICATE:
            said += " For two rows to swap a unique value, take two revisions and a spare value."
        if error_number(error) not in _MAY_PASS_LATER:
            raise DeployError(f"{said} No row was changed.") from error
        return said
    return None


def _verify(table: LookupTable, edits: RowEdits) -> None:
    """Refuse a value that the server has rounded, padded or left to a trigger."""
    written = {key: each.wanted for key, each in edits.due.items() if each.wanted}
    stored = table.fetch(list(written.values()), next(iter(written.values()), ()))
    odd = [
        Edit(wanted, stored.get(key))
        for key, wanted in written.items()
        if key not in stored or table.differing(wanted, stored[key])
    ]
    if odd:
        raise DeployError(
            f"The table {table.name} would not hold what its file says (-), but this (+):\n"
            f"{edits.diff(odd)}\nNo row was changed. Write the values as the server stores them, "
            "in the frozen copy too. Leave out a column that a trigger fills."
        )
