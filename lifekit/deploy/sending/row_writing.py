"""Send the edits of several lookup tables, in an order that their keys allow."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from lifekit.db.diagnosis import REFUSALS, error_number, server_message
from lifekit.deploy.database.lookup_table import LookupTable
from lifekit.deploy.database.row_edits import Edit, RowEdits
from lifekit.errors import DeployError
from lifekit.sql.lexer import quote

_MOST_ROWS, _MOST_CHARACTERS = 1000, 500_000  # in one statement
_MAY_PASS_LATER = (1062, 1451, 1452, 1586)  # a unique value is taken, or a foreign key fails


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
        changed = (f"{table.listed([n])} = {v}" for n, v in wanted.items() if n not in table.key)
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
            raise DeployError(f"{refused[0][1]} No row was changed.")
        # Backwards next: a chain of rows that failed in one direction passes in the other.
        due = alone[::-1]
    for table, edits in ordered:
        _verify(table, edits)


def refusal_to_delete(table: str, key: str, referrer: str) -> str:
    return (
        f"The row of {table} with {key} cannot be deleted, since rows of {referrer} refer to it. "
        "Change or delete those first, as in a step with --before or --undo, or keep the row."
    )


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
    # The server would cascade, or set NULL.
    for reference in table.references if not first.wanted else ():
        if key := table.first_referred([each.row for each in batch.edits], reference, locks=True):
            return refusal_to_delete(table.name, key, reference.table)
    table.catalog.sender.enter(table.context(first.wanted or table.key))
    try:
        table.catalog.session.rows(batch.statement())
    except REFUSALS as error:
        which = table.shown_key(first.row) + " or one after it" * (len(batch.edits) > 1)
        said = (
            f"The server refused to {first.verb} the row of {table.name} with {which}: "
            f"{server_message(error.__cause__ or error)}. Correct the file and its frozen copy."
        )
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
