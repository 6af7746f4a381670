"""What a revision's steps and op calls may do to the tables that rows and grants need."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from lifekit.deploy.revisions import notes, own_code
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import Move, Route
from lifekit.sql.definition import Kind
from lifekit.sql.destruction import Loss, Renaming, events_of, renamed_tables
from lifekit.sql.statement import Effect, Statement

_NEW_COLUMN = r"""(?ix) \b(?: ADD \s++ (?:COLUMN\s++)? (?:IF\s++NOT\s++EXISTS\s++)? | TO \s++
    | CHANGE \s++ (?:COLUMN\s++)?+ (?!`?{0}\b) \S++\s++ ) `?{0}(?![\w$])"""


class Origin(NamedTuple):
    """What a table was called before the steps."""

    table: str
    columns: dict[str, str]  # the earlier name of each column that has a new one


class StepEffects:
    """Those of some files of steps. Names are in lower case."""

    def __init__(self, history: RevisionHistory, paths: Iterable[Path]) -> None:
        self._files = list(map(history.step_file, paths))

    @classmethod
    def of(cls, history: RevisionHistory, move: Move, *, first: bool, last: bool) -> "StepEffects":
        """Those of the steps before a move's objects change, after that, or both."""
        phases = notes.UNDOING if move.undoing else (notes.BEFORE, notes.AFTER)
        chosen = compress(phases, (first, last)) if move.alembic else ()
        return cls(
            history, (path for each in chosen for path in history.steps(move.revision, each))
        )

    @cached_property
    def _ddl(self) -> list[Statement]:
        return [each for file in self._files for each in file if each.effect is Effect.COMMITS]

    @cached_property
    def _existence(self) -> dict[str, list[bool]]:
        """For each table, whether it exists after each statement that makes or removes it."""
        found: dict[str, list[bool]] = {}
        for statement in self._ddl:
            for name, exists in _tables_made_or_removed(statement):
                found.setdefault(name.lower(), []).append(exists)
        return found

    @cached_property
    def _origins(self) -> dict[str, Origin]:
        found: dict[str, Origin] = {}
        events = (event for statement in self._ddl for event in events_of(statement))
        for pairs in (each.pairs for each in events if isinstance(each, Renaming)):
            renamed: dict[str, str] = {}  # one statement's columns change their names at once
            for old, new in pairs:
                origin = found.pop(old.table.lower(), None) or Origin(old.table, {})
                found[new.table.lower()] = origin
                if old.column and new.column:
                    earlier = origin.columns.pop(old.column.lower(), old.column.lower())
                    renamed[new.column.lower()] = earlier
            if renamed:
                origin.columns.update(renamed)
        return found

    def origin(self, table: str) -> Origin:
        return self._origins.get(table.lower()) or Origin(table, {})

    def new_name(self, table: str) -> str:
        names = (
            name for name, each in self._origins.items() if each.table.lower() == table.lower()
        )
        return next(names, table.lower())

    def removes_column(self, table: str, column: str) -> bool:
        losses = (e for each in self._ddl for e in events_of(each) if isinstance(e, Loss))
        stores = (each.store for each in losses if not each.new_type)
        dropped = {(each.table.lower(), (each.column or "").lower()) for each in stores}
        renamed = self.origin(table).columns
        is_gone = (table.lower(), column.lower()) in dropped or column.lower() in renamed.values()
        return is_gone and column.lower() not in renamed and not self.makes(table, [column])

    def removes(self, table: str) -> bool:
        return self._existence.get(table.lower(), [True])[-1] is False

    def drops(self, table: str) -> bool:
        dropping = (each for each in self._ddl if each.verb == "DROP")
        is_named = any(o.name.lower() == table.lower() for each in dropping for o in each.objects)
        return is_named and self.removes(table)

    def makes(self, table: str, columns: Iterable[str] = ()) -> bool:
        """Whether the table, or one of these columns, is there only after the steps."""
        existence = self._existence.get(table.lower(), [False])
        altering = [
            each.text
            for each in self._ddl
            if each.verb == "ALTER" and any(o.name.lower() == table.lower() for o in each.objects)
        ]
        patterns = (re.compile(_NEW_COLUMN.format(re.escape(c))) for c in columns)
        is_added = any(pattern.search(text) for pattern in patterns for text in altering)
        return (existence[0] and existence[-1]) or is_added


def _tables_made_or_removed(statement: Statement) -> Iterator[tuple[str, bool]]:
    for old, new in renamed_tables(statement):
        yield from ((old.table, False), (new.table, True))
    cursor = statement.cursor()
    if cursor.accept("CREATE TABLE", "DROP TABLE", "DROP TABLES"):
        yield from ((each.name, statement.verb == "CREATE") for each in statement.objects)


def may_change_first(route: Route, move: Move, name: str) -> bool:
    """Whether anything that the run sends up to the end of a move may change a table or column.

    If not, what the plan sees of it now is what the move will find.
    """
    history = route.history
    mention = re.compile(rf"(?i)(?<![\w$])(?:{re.escape(name)}|CALL|EXECUTE)(?![\w$])")
    for each in route.moves[: route.moves.index(move) + 1] if route.is_whole else [move]:
        keys = map(route.key_of, each.changes)
        if any(kind in (Kind.TABLE, Kind.VIEW) and n == name.lower() for kind, n in keys):
            return True
        if not (route.is_whole and each.alembic):
            continue
        phases = notes.UNDOING if each.undoing else (notes.BEFORE, notes.AFTER)
        paths = (path for phase in phases for path in history.steps(each.revision, phase))
        has_op_calls = not own_code.only_deploys_objects(each.alembic.migration_fn)
        if has_op_calls or any(mention.search(history.step_file(path).text) for path in paths):
            return True
    return False
