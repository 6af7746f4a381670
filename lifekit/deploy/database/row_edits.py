"""Work out the inserts, updates and deletes that take a table from one file's rows to another's."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from lifekit.deploy.database.lookup_table import RowKey, TableShape
from lifekit.deploy.database.row_records import digest_of
from lifekit.errors import DeployError
from lifekit.sql.row_values import Spelling
from lifekit.sql.rows import NamedRow, RowSet

Fetch: TypeAlias = Callable[[Sequence[NamedRow], Sequence[str]], Mapping[RowKey, NamedRow]]
_MOST_SHOWN, _LONGEST_VALUE = 50, 200


class Direction(Enum):
    UP = auto()
    DOWN = auto()
    MEND = auto()  # every row is compared, and not only those that the files change


class Edit(NamedTuple):
    found: NamedRow | None  # None for an insert
    wanted: NamedRow | None  # None for a delete

    @property
    def verb(self) -> str:
        return "update" if self.found and self.wanted else "insert" if self.wanted else "delete"

    @property
    def row(self) -> NamedRow:
        return self.found or self.wanted or {}


@dataclass
class RowEdits:
    shape: TableShape
    due: dict[RowKey, Edit] = field(default_factory=dict)
    hotfixes: dict[RowKey, Edit] = field(
        default_factory=dict
    )  # from the revision's row to the live
    left: int = 0  # rows that a downgrade leaves, since lifekit did not insert them

    def of(self, verb: str) -> list[Edit]:
        return [each for each in self.due.values() if each.verb == verb]

    def counts(self) -> str:
        counts = {verb: len(self.of(verb)) for verb in ("insert", "update", "delete")}
        return ", ".join(f"{n:,} {verb}{'s' * (n > 1)}" for verb, n in counts.items() if n)

    def updated_columns(self) -> set[str]:
        updates = ((found, wanted) for found, wanted in self.due.values() if found and wanted)
        return {name for each in updates for name in self._changed(*each)}

    def _changed(self, found: NamedRow, wanted: NamedRow) -> list[str]:
        return [*self.shape.differing(wanted, found), *(n for n in wanted if n not in found)]

    def diff(self, edits: Sequence[Edit] | None = None) -> str:
        """Two lines for an update, with only the columns that change, and one for any other."""
        edits = list(self.due.values()) if edits is None else edits
        lines = chain.from_iterable(map(self._lines, islice(edits, _MOST_SHOWN)))
        more = len(edits) - _MOST_SHOWN
        return "\n".join([*lines, *[f" and {more:,} more rows"] * (more > 0)])

    def _lines(self, edit: Edit) -> Iterator[str]:
        shape, (found, wanted) = self.shape, edit
        names = self._changed(found, wanted) if found and wanted else list(edit.row)
        for sign, row in (("-", found), ("+", wanted)):
            if row:
                shown = (name for name in names if name in row and name not in shape.key)
                values = [f"{shape.column(name).name} = {_cut(row[name])}" for name in shown]
                yield f"{sign}{shape.shown_key(row)}: {', '.join(values)}".rstrip(": ")


def _cut(literal: str) -> str:
    return literal if len(literal) <= _LONGEST_VALUE else f"{literal[:_LONGEST_VALUE]}..."


@dataclass(frozen=True)
class RowChange:
    """What two files of one table ask for."""

    old: RowSet
    new: RowSet
    direction: Direction
    path: str  # the later one's frozen file, under which its inserts are recorded
    final: RowSet | None = None  # the rows at the end of the run, if they change again
    also_undone: tuple[str, ...] = ()  # the frozen files of merged branches
    taken_over: tuple[str, ...] = ()  # columns that are new to the file, and that no step fills

    @property
    def paths(self) -> tuple[str, ...]:
        return self.path, *self.also_undone

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.new.names, *self.old.names]))

    def reversed(self) -> "RowChange":
        direction = Direction.DOWN if self.direction is Direction.UP else Direction.UP
        return RowChange(self.new, self.old, direction, self.path)

    def edits(
        self,
        shape: TableShape,
        fetch: Fetch | None = None,
        inserted: Set[str] | None = None,
        *,
        guards_new_columns: bool = False,
    ) -> RowEdits:
        """With no `fetch`, the table is taken to hold the old rows.

        A downgrade deletes only the rows whose digests are in `inserted`, if that is given.
        """
        old, result, keys = self._old_with(shape.key), RowEdits(shape), self._new_keys(shape)
        is_mending = self.direction is Direction.MEND
        olds = {shape.key_of(each): each for each in old.named(old.not_in(self.new))}
        touched = self.new.named(None if is_mending else self.new.not_in(old))
        news = {shape.key_of(each): each for each in touched}
        lives = dict(fetch(list((olds | news).values()), self.names) if fetch else olds)
        if fetch and any(shape.column(name).spelling is Spelling.TEXT for name in shape.key):
            missing = [row for key, row in news.items() if key not in lives]
            for row, twin in _twins(missing, lambda rows: fetch(rows, self.names)):
                if (twins_key := shape.key_of(twin)) in keys:
                    raise _equal_keys(shape, row)
                lives[shape.key_of(row)] = twin
                olds |= {shape.key_of(row): olds.pop(twins_key)} if twins_key in olds else {}
        # Where a column has gone and another has come, the new one may hold the old one's values.
        guards_new_columns |= bool(old.rows) and not shape.columns.keys() >= set(old.names)
        for key in olds | news:
            was, found, wanted = olds.get(key), lives.get(key), news.get(key)
            if _is_as(shape, found, wanted):
                continue
            digests = (digest_of(path, was or {}) for path in self.paths)
            if not wanted and inserted is not None and inserted.isdisjoint(digests):
                result.left += 1
                continue
            was = was or (wanted if is_mending else None)
            if _is_hotfix(shape, was, found, wanted, guards_new_columns=guards_new_columns):
                result.hotfixes[key] = Edit(was and (wanted or {}) | was, found)
            result.due[key] = Edit(found, wanted)
        self._keep_pulled_hotfixes(result)
        return result

    def _old_with(self, key: Sequence[str]) -> RowSet:
        """The old rows, with the key's present names if a step has renamed its columns."""
        old = self.old
        if not old.rows or set(key) <= set(old.names):
            return old
        if len(key) != len(old.key) or set(old.key) & (set(self.new.names) - set(key)):
            raise DeployError(
                f"The earlier rows of {old.table} lack a column of its primary key, so they cannot "
                "be matched. Delete its file in one revision, and add the new file in the next."
            )
        renamed = dict(zip(old.key, key, strict=True))
        return replace(old, columns=tuple(renamed.get(name, name) for name in old.names))

    def _new_keys(self, shape: TableShape) -> set[RowKey]:
        keys: set[RowKey] = set()
        for row in self.new.named():
            if (key := shape.key_of(row)) in keys:
                raise _equal_keys(shape, row)
            keys.add(key)
        return keys

    def _keep_pulled_hotfixes(self, edits: RowEdits) -> None:
        """Leave a hotfix alone if a later revision of this run wants the row just as it is."""
        shape, final = edits.shape, self.final
        if final and edits.hotfixes and set(shape.key) <= set(final.names):
            last = {shape.key_of(row): row for row in final.named()}
            for key, (_, found) in list(edits.hotfixes.items()):
                if _is_as(shape, found, last.get(key)):
                    del edits.hotfixes[key], edits.due[key]


def _equal_keys(shape: TableShape, row: NamedRow) -> DeployError:
    return DeployError(
        f"The file of {shape.name} has two rows with {shape.shown_key(row)}. Take one out. If the "
        "key has other columns, name them in a line such as `-- key: a, b`."
    )


def _twins(
    rows: Sequence[NamedRow], fetch: Callable[[Sequence[NamedRow]], Mapping[RowKey, NamedRow]]
) -> Iterator[tuple[NamedRow, NamedRow]]:
    """Each row with the live one whose key is equal by its collation only, such as 'a' and 'A'."""
    found = list(fetch(rows).values()) if rows else []
    if found and len(rows) == 1:
        yield rows[0], found[0]
    elif found:
        yield from _twins(rows[: len(rows) // 2], fetch)
        yield from _twins(rows[len(rows) // 2 :], fetch)


def _is_as(shape: TableShape, found: NamedRow | None, wanted: NamedRow | None) -> bool:
    if not (found and wanted):
        return found is wanted
    return wanted.keys() <= found.keys() and not shape.differing(wanted, found)


def _is_hotfix(
    shape: TableShape,
    was: NamedRow | None,
    found: NamedRow | None,
    wanted: NamedRow | None,
    *,
    guards_new_columns: bool,
) -> bool:
    """Whether the edit would undo a change that no revision made."""
    if not found:
        return bool(was)
    lost = shape.differing(wanted, found) if wanted else list(found)
    if not was:
        return bool(lost)
    taken_over = [name for name in lost if name not in was] if wanted and guards_new_columns else []
    return not set(lost).isdisjoint(shape.differing(was, found)) or any(
        not shape.column(name).is_unset(found[name]) for name in taken_over
    )
