"""What a revision's steps and op calls may do to the tables that rows and grants need."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from lifekit.deploy.revisions import notes, own_code
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import Move, Route
from lifekit.sql.definition import Kind
from lifekit.sql.destruction import renamed_tables
from lifekit.sql.statement import Effect, Statement

_NEW_COLUMN = r"""(?ix) \b(?: ADD \s++ (?:COLUMN\s++)? (?:IF\s++NOT\s++EXISTS\s++)? | TO \s++
    | CHANGE \s++ (?:COLUMN\s++)?+ (?!`?{0}\b) \S++\s++ ) `?{0}(?![\w$])"""


class StepEffects:
    """Those of some files of steps. Names are in lower case."""

    def __init__(self, history: RevisionHistory, paths: Iterable[Path]) -> None:
        self._files = list(map(history.step_file, paths))

    @classmethod
    def after_the_objects(cls, history: RevisionHistory, move: Move) -> "StepEffects":
        phase = notes.UNDO_AFTER if move.undoing else notes.AFTER
        return cls(history, history.steps(move.revision, phase) if move.alembic else ())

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
