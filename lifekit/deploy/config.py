"""Read and validate [tool.lifekit] in pyproject.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lifekit.db import target
from lifekit.deploy.database.accounts import Account
from lifekit.errors import InvalidInputError
from lifekit.sql.anatomy import CURRENT_USER
from lifekit.sql.schemas import OWN
from lifekit.text import decode

CONFIG = "pyproject.toml"
_TOP = "tool.lifekit"
_PATHS = ("migrations", "procedures", "rows", "alembic")
_TEXTS = (*_PATHS, "sql_mode", "collation", "version_table")
_TABLES = ("definers", "accounts", "schemas", "stand_ins", "environments")
_OF_AN_ENVIRONMENT = ("targets", "events", "schemas", "definers", "accounts")


@dataclass(frozen=True)
class Site:
    """An environment's targets, and how its objects differ from the files."""

    targets: tuple[str, ...] = ()
    schemas: Mapping[str, str] = field(default_factory=dict)
    disables_events: bool = False


def read_config(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of(file)) if file.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InvalidInputError(f"Cannot read {file}: {error}. Correct it.") from None


def text_of(file: Path) -> str:
    return decode(file.read_bytes())[0]


def project_fields(root: Path, options: Any) -> dict[str, Any]:
    """The arguments for a `Project`, from the table [tool.lifekit]."""
    top = _Table(root / CONFIG, _TOP, options, (*_TEXTS, "ignore_tables", *_TABLES))
    values: dict[str, Any] = {
        "migrations": "migrations",
        "procedures": "procedures",
        "rows": "rows",
    }
    values |= {name: top.text(options[name], name) for name in _TEXTS if name in options}
    values |= {name: root / values[name] for name in _PATHS if name in values}
    listed = top.table("environments")
    environments = {name: listed.table(name, _OF_AN_ENVIRONMENT) for name in listed.values}
    return values | {
        "ignore_tables": top.texts("ignore_tables"),
        "definers": top.accounts("definers"),
        "schemas": top.schemas(),
        "stand_ins": {name: root / file for name, file in top.pairs("stand_ins").items()},
        "environments": {name: each.accounts("definers") for name, each in environments.items()},
        "accounts": {n: each.accounts("accounts") for n, each in {"": top, **environments}.items()},
        "sites": {name: each.site() for name, each in environments.items()},
    }


class _Table:
    """One TOML table. Its methods return a key's value, and refuse one of the wrong type."""

    def __init__(self, file: Path, heading: str, values: Any, known: tuple[str, ...] = ()) -> None:
        self._file, self._heading = file, heading
        if not isinstance(values, dict):
            raise self._refusal(f"make {heading} a table")
        if unknown := known and sorted(values.keys() - set(known)):
            raise InvalidInputError(
                f"{file} has the unknown key {unknown[0]!r} in [{heading}]. "
                f"Use these: {', '.join(known)}."
            )
        self.values: dict[str, Any] = values

    def table(self, key: str, known: tuple[str, ...] = ()) -> "_Table":
        return _Table(self._file, f"{self._heading}.{key}", self.values.get(key, {}), known)

    def text(self, value: Any, name: str) -> str:
        if not isinstance(value, str):
            raise self._refusal(f"give {name} as text in quotes")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        if not isinstance(listed := self.values.get(key, []), list):
            raise self._refusal(f"give {key} as a list in brackets")
        return tuple(self.text(each, f"each of {key}") for each in listed)

    def pairs(self, key: str) -> dict[str, str]:
        return {k: self.text(v, f"each of {key}") for k, v in self.table(key).values.items()}

    def accounts(self, key: str) -> dict[str, str]:
        return {_account(old): _account(new) for old, new in self.pairs(key).items()}

    def schemas(self) -> dict[str, str]:
        if not all(old and new for old, new in self.pairs("schemas").items()):
            raise self._refusal(f'give each of schemas a database\'s name, or "{OWN}"')
        return {k: OWN if v.upper() == OWN else v for k, v in self.pairs("schemas").items()}

    def site(self) -> Site:
        if (events := self.values.get("events", "enabled")) not in ("enabled", "disabled"):
            raise self._refusal('give events as "enabled" or "disabled"')
        if any(target.has_password(target.resolve(url)) for url in self.texts("targets")):
            raise self._refusal(
                f"take the password out of the targets of [{self._heading}], as this file is "
                "shared. Set MYSQL_PWD, end the URL with ?option_files=~/.my.cnf, or pass --url"
            )
        return Site(self.texts("targets"), self.schemas(), events == "disabled")

    def _refusal(self, remedy: str) -> InvalidInputError:
        return InvalidInputError(f"In {self._file}, {remedy}.")


def _account(text: str) -> str:
    if text == "*" or text.upper() == CURRENT_USER:
        return text.upper()
    account = Account.parse(text)
    return f"{account.user}@{account.host.lower()}"
