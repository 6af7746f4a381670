"""What a DBA may choose about one deployment."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import URL

from lifekit.errors import InvalidInputError

MAX_TIMEOUT = 31_536_000  # MySQL's own ceiling: one year


@dataclass(frozen=True)
class Settings:
    """Each is a `lifekit` option, and an `alembic -x name=value`."""

    url: str | URL | None = field(default=None, repr=False)
    lock_timeout: int = 10  # short, because a waiting DDL statement blocks every other client
    queue_timeout: int = 300
    drop_cells: bool = False
    lose_grants: bool = False

    @classmethod
    def from_x_arguments(cls, arguments: Mapping[str, str]) -> "Settings":
        types = {setting.name: setting.type for setting in fields(cls)}
        values: dict[str, Any] = {}
        for spelled, text in arguments.items():
            name = spelled.replace("-", "_")
            if name not in types:
                raise InvalidInputError(f"-x takes only {', '.join(types)}, each as name=value.")
            if types[name] is int:
                if not (text.isdecimal() and 1 <= int(text) <= MAX_TIMEOUT):
                    raise InvalidInputError(f"Give -x {name} in whole seconds, 1 or more.")
                values[name] = int(text)
            elif types[name] is bool:
                if text.lower() not in {"", "1", "true", "yes", "0", "false", "no"}:
                    raise InvalidInputError(f"Give -x {name} as true or false.")
                values[name] = text.lower() not in {"0", "false", "no"}
            else:
                values[name] = text
        return cls(**values)
