"""Bring the live rows of lookup tables into their files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.lookup_table import LookupTable, RowKey
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.row_files import working_rows
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.file_text import MAX_FILE_BYTES
from lifekit.sql.rows import MOST_ROWS, NamedRow, RowSet, read_rows, rows_definition
from lifekit.sql.sources import file_stem
from lifekit.text import some


@dataclass
class PulledRows:
    files: list[Definition] = field(default_factory=list)  # to be written
    warnings: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # local edits that the database contradicts


class RowPull:
    """It works out the files' new texts, and writes nothing."""

    def __init__(
        self,
        catalog: Catalog,
        history: RevisionHistory,
        deployed: dict[Key, str],
        *,
        overwrite: bool,
    ) -> None:
        self._catalog, self._history, self._deployed = catalog, history, deployed
        self._overwrite, self._result = overwrite, PulledRows()

    def run(self, whole: Collection[str]) -> PulledRows:
        """Update the rows that files name, and take all rows of the `whole` tables."""
        folder = self._history.project.rows or Path()
        files = working_rows(folder)
        stems = {path.stem.lower() for path in folder.glob("*")}
        tables = {(Kind.ROWS, name.lower()): self._table(name) for name in whole}
        for key in dict.fromkeys([*files, *tables]):
            file = files.get(key)
            if not (table := tables.get(key) or LookupTable.find(self._catalog, files[key].name)):
                continue  # a pending revision may create it, and `check` tells otherwise
            if file and file.place:
                self._update(file, file.place.path, table, takes_all=key in tables)
            else:
                columns = tuple(column.name for column in table.columns.values())
                empty = RowSet(table.name, columns, tuple(table.columns[n].name for n in table.key))
                rows = self._all_rows(table, empty)
                self._add(table, empty, rows, folder / f"{file_stem(table.name, stems)}.sql")
        return self._result

    def _table(self, name: str) -> LookupTable:
        if not (table := LookupTable.find(self._catalog, name)):
            raise DeployError(f"--rows names {name}, which is no table of the database.")
        if obstacle := table.obstacle:
            raise DeployError(obstacle)
        return table

    def _all_rows(self, table: LookupTable, form: RowSet) -> list[NamedRow]:
        if (count := table.count()) > MOST_ROWS:
            raise DeployError(
                f"The table {table.name} has {count:,} rows, and a file may hold {MOST_ROWS:,}. "
                "Put a dump of them in a step."
            )
        return table.first_rows(form.names, MOST_ROWS)

    def _update(self, file: Definition, path: Path, table: LookupTable, *, takes_all: bool) -> None:
        ours = read_rows(file)
        if not ours.columns:
            ours = replace(ours, columns=tuple(each.name for each in table.columns.values()))
        frozen = self._deployed.get(file.key)
        base = self._history.rows(frozen) if frozen else RowSet(table.name)
        is_whole = set(ours.names) <= table.columns.keys()
        if table.obstacle or not set(table.key) <= set(ours.names) or (takes_all and not is_whole):
            said = table.obstacle or f"The columns of {table.name} are not those of its file."
            self._result.kept.append(f"{path.name}, whose rows were not pulled. {said}")
            return
        rows = {table.key_of(row): row for row in ours.named()}
        bases = {table.key_of(r): r for r in base.named() if set(table.key) <= r.keys()}
        lives = table.fetch(list((bases | rows).values()), ours.names)
        merged, conflicts = dict[RowKey, NamedRow](), list[str]()
        for key, known in (rows | bases | rows).items():
            row, is_conflict = self._merged(table, bases.get(key), rows.get(key), lives.get(key))
            conflicts += [table.shown_key(known)] * is_conflict
            merged |= {key: row} if row and set(ours.names) <= row.keys() else {}
        if takes_all:
            in_order = {table.key_of(row): row for row in self._all_rows(table, ours)}
            unnamed = {k: row for k, row in in_order.items() if k not in rows and k not in bases}
            merged = {
                k: merged.get(k) or unnamed[k] for k in in_order if k in merged or k in unnamed
            } | merged
        elif others := table.count() - len(lives):
            self._result.warnings.append(
                f"The file of {table.name} does not name {others:,} of that table's rows. To take "
                f"those too, run `lifekit pull --rows {table.name}`."
            )
        if conflicts:
            self._result.kept.append(f"the row with {some(conflicts)} in {path.name}")
        if merged != rows:
            old = dict(zip(rows, ours.rows, strict=False))
            noted = {k: ours.comments[row] for k, row in old.items() if row in ours.comments}
            comments = {
                tuple(merged[k][n] for n in ours.names): c for k, c in noted.items() if k in merged
            }
            form = replace(ours, comments={**ours.comments, **comments})
            self._add(table, form, list(merged.values()), path)

    def _merged(
        self,
        table: LookupTable,
        base: NamedRow | None,
        ours: NamedRow | None,
        live: NamedRow | None,
    ) -> tuple[NamedRow | None, bool]:
        """The row for the file, and whether the file and the database both changed it."""
        if ours and live:
            odd = table.differing(ours, live)
            edited = {
                *table.differing(ours, base or {}),
                *(n for n in ours if n not in (base or ())),
            }
            hotfixed = table.differing(base, live) if base else odd
            taken = (
                odd if self._overwrite else [n for n in odd if n in hotfixed and n not in edited]
            )
            return ours | {name: live[name] for name in taken}, bool(
                {*odd} & {*hotfixed} - {*taken}
            )
        other = ours or live
        if not (base and other):  # it is new in the file, or gone from both
            return ours, False
        is_changed = bool(table.differing(base, other))
        if self._overwrite or (ours and not is_changed):
            return live, False
        return ours, is_changed

    def _add(self, table: LookupTable, form: RowSet, rows: Sequence[NamedRow], path: Path) -> None:
        if key := table.first_with_typed_json(rows, form.names):
            raise DeployError(
                f"The row of {table.name} with {key} has JSON that its text would not restore, "
                "such as a date, bytes, or a number whose digits the server would change. Store "
                "that as a string, or fill the column in a step and leave it out of the file."
            )
        listed = dict.fromkeys((tuple(row[name] for name in form.names) for row in rows), 0)
        text = replace(form, rows=listed).text()
        if len(text.encode()) > MAX_FILE_BYTES - 1000 or len(listed) > MOST_ROWS:
            raise DeployError(
                f"The rows of {form.table} do not fit into a file, which may hold {MOST_ROWS:,} of "
                f"them in {MAX_FILE_BYTES >> 20} MB. Put a dump of them in a step."
            )
        self._result.files.append(rows_definition(text, path))
