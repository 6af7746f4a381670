"""What a revision declares."""

import json
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Change:
    """One object's frozen file before and after, relative to migrations/sql."""

    before: str | None
    after: str | None

    @property
    def verb(self) -> str:
        return "replace" if self.before and self.after else "create" if self.after else "drop"

    def __str__(self) -> str:
        paths = (json.dumps(path, ensure_ascii=False) for path in (self.before, self.after) if path)
        return f"{self.verb}({', '.join(paths)})"


def create(path: str) -> Change:
    """Add an object, or adopt the one that is there."""
    return Change(None, path)


def replace(old_path: str, new_path: str) -> Change:
    """Give a routine, view, trigger or event another definition."""
    return Change(old_path, new_path)


def drop(path: str) -> Change:
    """Remove an object. The path is its last definition, for the downgrade."""
    return Change(path, None)


def reverse(changes: Iterable[Change]) -> list[Change]:
    return [Change(change.after, change.before) for change in reversed(list(changes))]
