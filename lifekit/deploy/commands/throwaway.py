"""A database that is thrown away, and an account that can reach no other."""

import logging
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import URL, Engine, event

from lifekit import target
from lifekit.connection import Database, Session, quote
from lifekit.deploy.bridge.connecting import create_database
from lifekit.deploy.database.accounts import Account, Dialect
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.diagnosis import diagnose_plainly
from lifekit.errors import DeployError, LifekitError
from lifekit.server import LocalServer
from lifekit.text import excerpt

log = logging.getLogger("lifekit.deploy")
_HOLD_NO_DATA = {"information_schema", "performance_schema", "sys"}
_DEFINER = re.compile(r"(?i)\bDEFINER\s*+=")
_READS_ACCOUNTS = re.compile(r"(?is)SELECT [^;]*? FROM mysql\.(?:user|procs_priv)\b[^;.]*")


@dataclass(frozen=True)
class Throwaway:
    url: URL
    others: frozenset[str]  # the server's other databases, as far as they could be seen
    reachable: frozenset[str]  # those of them that the server does not keep from the account

    def refuse_escape(self, statement: str) -> None:
        """What has a DEFINER runs with another account's rights, and so may reach any database."""
        pattern = self._patterns[bool(_DEFINER.search(statement))]
        if pattern and not _READS_ACCOUNTS.fullmatch(statement):
            for found in pattern.finditer(statement):
                raise DeployError(
                    f"{excerpt(statement, 80)} names the database {found[1] or found[2]}, and this "
                    "server cannot keep a rehearsal out of that. It was not run. Rehearse as an "
                    "account that may create users and grant, or with no --url."
                )

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[str] | None, ...]:
        """A string counts too, since it may be dynamic SQL."""

        def naming(databases: frozenset[str]) -> re.Pattern[str]:
            spellings = (
                re.escape(s) for name in databases for s in (name, name.replace("`", "``"))
            )
            name, gap = rf"[`\"]?({'|'.join(spellings)})[`\"]?", r"(?:\s|/\*.*?\*/)"
            verb = rf"\b(?:USE|DATABASE|SCHEMA)(?:{gap}++IF(?:{gap}++NOT)?{gap}++EXISTS)?{gap}*+"
            return re.compile(rf"(?is)(?<![\w$]){name}{gap}*+\.|{verb}{name}(?![\w$])")

        return tuple(naming(names) if names else None for names in (self.reachable, self.others))


@contextmanager
def throwaway(url: str | URL | None, project: Project) -> Iterator[Throwaway]:
    """On the server that the URL names, or else on the local one."""
    with ExitStack() as stack:
        server_url = target.resolve(url) if url else stack.enter_context(_local_server())
        name = f"lk_rehearsal_{secrets.token_hex(4)}"
        own = server_url.set(database=name)
        log.info("Rehearsing in the database %s", name)
        stack.callback(_run, own, f"DROP DATABASE IF EXISTS {quote(name)}")
        create_database(Settings(own), project)
        others = reachable = _other_databases(own)
        with suppress(LifekitError):
            confined = _confined_account(own, stack)
            own, reachable = confined, _other_databases(confined)  # a public role may open some
        made = Throwaway(own, others, reachable)

        def watch(
            _connection: object, _cursor: object, sql: str, values: object, *_: object
        ) -> None:
            made.refuse_escape(f"{sql} {values}" if values else sql)

        event.listen(Engine, "before_cursor_execute", watch)
        stack.callback(event.remove, Engine, "before_cursor_execute", watch)
        yield made


def _confined_account(url: URL, clean_up: ExitStack) -> URL:
    name, password = str(url.database), f"{secrets.token_urlsafe(24)}aZ9!"  # suits any policy
    with _session(url) as session:
        catalog = Catalog(session)
        account = Account(name, catalog.account.rpartition("@")[2])
        session.run("CREATE USER %s@%s IDENTIFIED BY %s", *account, password)
        clean_up.callback(_run, url, f"DROP USER IF EXISTS {account}")
        held = ["ALL"] if catalog.privileges.holds("SUPER") else Project.deployer_privileges
        session.run(f"GRANT {', '.join(held)} ON {Dialect.of(catalog).whole(name)}.* TO {account}")
        is_logged = catalog.variable("log_bin") == "ON"
        is_trusting = catalog.variable("log_bin_trust_function_creators") == "ON"
        if is_logged and not is_trusting and catalog.privileges.holds("SUPER"):
            session.run(f"GRANT SUPER ON *.* TO {account}")  # for triggers; it opens no table
    return url.set(username=name, password=password)


def _other_databases(url: URL) -> frozenset[str]:
    with _session(url) as session:
        names = {name for (name,) in session.rows("SHOW DATABASES")}
    return frozenset(names - {url.database, *_HOLD_NO_DATA})


def _run(url: URL, statement: str) -> None:
    with _session(url) as session:
        session.run(statement)


@contextmanager
def _session(url: URL) -> Iterator[Session]:
    server = Database(url, whole_server=True, diagnoser=diagnose_plainly)
    with server, server.session() as session:
        yield session


@contextmanager
def _local_server() -> Iterator[URL]:
    """It is left as it was found. It has no replica, so any function may be created on it."""
    local, trust = LocalServer(), "@@GLOBAL.log_bin_trust_function_creators"
    with ExitStack() as stack:
        if not local.is_running():
            stack.callback(local.stop)
        local.start()
        with _session(local.url()) as session:
            stack.callback(_run, local.url(), f"SET {trust} = {session.value(f'SELECT {trust}'):d}")
            session.run(f"SET {trust} = 1")
        yield local.url()
