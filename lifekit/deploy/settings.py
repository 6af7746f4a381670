"""What a DBA may choose about one deployment."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import URL

from lifekit.db.connect_options import boolean
from lifekit.errors import InvalidInputError

MAX_TIMEOUT = 31_536_000  # MySQL's own ceiling: one year
RESUME = AFTER, AGAIN, FORGET = ("after", "again", "forget")


@dataclass(frozen=True)
class Settings:
    """Each is a `lifekit` option, and all but x_arguments an `alembic -x name=value`."""

    url: str | URL | None = field(default=None, repr=False)
    lock_timeout: int = 10
    queue_timeout: int = 300
    drop_cells: bool = False  # only the built-in project reads it
    lose_grants: bool = False
    overwrite: bool = False
    drop_tables: bool = False
    drop_adopted: bool = False
    environment: str | None = None
    x_arguments: tuple[str, ...] = field(default=(), repr=False)  # for a project's own env.py
    break_callers: bool = False
    resume: str | None = None  # what became of the statement at which a step stopped
    skip_steps: tuple[str, ...] = ()  # the revisions whose steps were run here by hand
    relabel: bool = False  # the database has moved to the chosen environment
    plan: str | None = None  # the file of an approved plan, from `diff --json`

    def __post_init__(self) -> None:
        if self.resume not in (None, *RESUME):
            raise InvalidInputError(f"Give resume as one of {', '.join(RESUME)}.")

    @classmethod
    def names(cls) -> list[str]:
        return [setting.name for setting in fields(cls) if setting.name != "x_arguments"]

    @classmethod
    def from_x_arguments(cls, arguments: Mapping[str, str]) -> "Settings":
        types = {setting.name: setting.type for setting in fields(cls)}
        values: dict[str, Any] = {}
        for spelled, text in arguments.items():
            name = spelled.replace("-", "_")
            if name not in cls.names():
                raise InvalidInputError(
                    f"-x takes only {', '.join(cls.names())}, each as name=value."
                )
            if types[name] is int:
                if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_TIMEOUT):
                    raise InvalidInputError(f"Give -x {name} in whole seconds, 1 or more.")
                values[name] = int(text)
            elif types[name] is bool:
                try:
                    values[name] = boolean(text)
                except ValueError:
                    raise InvalidInputError(f"Give -x {name} as true or false.") from None
            else:
                values[name] = tuple(text.split(",")) if name == "skip_steps" else text
        return cls(**values)


def flag(name: str) -> str:
    """The option that turns a setting on, spelled for a message."""
    return f"--{name.replace('_', '-')} (alembic: -x {name}=true)"
