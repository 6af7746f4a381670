"""From a list of URLs and patterns to the databases that they mean, each once."""

import re
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from sqlalchemy import URL

from lifekit.db import target
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sessions import spare_connections
from lifekit.errors import InvalidInputError, LifekitError, NotMigratedError
from lifekit.sql.schemas import OF_THE_SERVER
from lifekit.workspace.throwaway import PREFIXES, on_server

_CONNECTIONS = 5  # of one run: three, one to cancel a statement, and that of a project's env.py


@dataclass(frozen=True)
class Target:
    url: URL
    name: str  # the database's, with its server where that is needed to tell it
    server: int = 0
    slots: int = 1  # how many runs its server can take at once
    error: LifekitError | None = None  # why it cannot be used


@dataclass
class _Server:
    number: int
    databases: dict[str, str]  # by the name that the server compares
    folds_case: bool
    slots: int


def expand(urls: Sequence[URL]) -> list[Target]:
    found: dict[object, Target] = {}
    with ExitStack() as stack:
        servers = _Servers(stack)
        for url in urls:
            name, server = target.database_name(url), servers.of(url)
            if isinstance(server, LifekitError):
                found[target.describe(url)] = Target(url, name, error=server)
                continue
            key = name.lower() if server.folds_case else name
            for each in _matching(key, server, url) if "*" in name else [key]:
                real = server.databases.get(each, name)
                error = None if each in server.databases else _missing(name)
                one = Target(url.set(database=real), real, server.number, server.slots, error)
                found.setdefault((server.number, each), one)
    targets = list(found.values())
    if len({each.name for each in targets}) == len(targets):
        return targets
    return [replace(each, name=f"{_place(each.url)}/{each.name}") for each in targets]


def _matching(pattern: str, server: _Server, url: URL) -> list[str]:
    names = (n for n in server.databases if n not in OF_THE_SERVER and not n.startswith(PREFIXES))
    if not (found := [name for name in names if target.matches(pattern, name)]):
        raise InvalidInputError(
            f"{target.describe(url)} matches no database that this account can see. Nothing was "
            "changed. Correct the pattern."
        )
    return sorted(found, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def _missing(name: str) -> LifekitError:
    return NotMigratedError(
        f"There is no database {name}, and a run on many targets creates none. Correct the name, "
        "or create it."
    )


def _place(url: URL) -> str:
    login = target.connect_arguments(url)
    return str(login.get("unix_socket") or f"{login.get('host', '')}:{login.get('port', 3306)}")


class _Servers:
    """A lock that one connection holds and another sees proves that both are to one server."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._lock = stack, f"lifekit.server.{secrets.token_hex(8)}."
        self._by_login: dict[URL, _Server | LifekitError] = {}
        self._count = 0

    def of(self, url: URL) -> _Server | LifekitError:
        if (login := url.set(database="")) not in self._by_login:
            try:
                self._by_login[login] = self._ask(url)
            except InvalidInputError:
                raise
            except LifekitError as error:
                self._by_login[login] = error
        return self._by_login[login]

    def _ask(self, url: URL) -> _Server:
        with ExitStack() as stack:
            session = stack.enter_context(on_server(url))
            is_used = (
                session.value("SELECT IS_USED_LOCK(%s)", f"{self._lock}{n}")
                for n in range(self._count)
            )
            number = next((n for n, holder in enumerate(is_used) if holder), self._count)
            folds_case = bool(session.value("SELECT @@lower_case_table_names"))
            listed = (name for (name,) in session.rows("SHOW DATABASES"))
            names = Catalog(session).privileges.more_than_listed(listed)
            databases = {name.lower() if folds_case else name: name for name in names}
            slots = max(1, spare_connections(session) // _CONNECTIONS)
            server = _Server(number, databases, folds_case, slots)
            if number == self._count:
                session.run("DO GET_LOCK(%s, 0)", f"{self._lock}{number}")
                self._count += 1
                self._stack.enter_context(stack.pop_all())
            return server
