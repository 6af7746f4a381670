"""A database that may be thrown away, and an account that can reach no other."""

import hashlib
import logging
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import chain, product

from sqlalchemy import URL, Engine, event

from lifekit import target
from lifekit.connection import Database, Session, quote
from lifekit.deploy.bridge.connecting import create_database
from lifekit.deploy.database.accounts import Account, Dialect
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import notes
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.deploy.sql.schemas import OWN
from lifekit.deploy.sql.step_file import Reading, StepFile
from lifekit.diagnosis import (
    NO_SUCH_TABLE,
    REFUSALS,
    diagnose_plainly,
    error_number,
    first_cause,
    server_message,
)
from lifekit.errors import DeployError, LifekitError
from lifekit.server import LocalServer
from lifekit.text import excerpt

log = logging.getLogger("lifekit.deploy")

PREFIXES = REHEARSAL, DEV, TEST = ("lk_rehearsal_", "lk_dev_", "lk_test_")
_HOLD_NO_DATA = {"information_schema", "performance_schema", "sys"}
_OUT_OF_BOUNDS = (1044, 1049, 1142, 1143, 1370)  # another database is denied, or is not there
_DEFINER = re.compile(r"(?i)\bDEFINER\s*+=")
_READS_ACCOUNTS = re.compile(r"(?is)SELECT [^;]*? FROM mysql\.(?:user|procs_priv)\b[^;.]*")
_TRUST = "@@GLOBAL.log_bin_trust_function_creators"


class Throwaway:
    """With a stand-in for each other database that the project names."""

    def __init__(self, url: URL, project: Project, x_arguments: tuple[str, ...] = ()) -> None:
        """`url` is of an account that may create it."""
        self.name, self.owner, self.url = target.database_name(url), url, url
        self.user = self.name if self.name.startswith(PREFIXES) else DEV + digest(self.name)
        self.stand_ins = {name: f"{self.user}_{name}"[:64] for name in project.stand_ins}
        self.databases = [self.name, *self.stand_ins.values()]
        schemas = dict.fromkeys(project.own_names, OWN) | self.stand_ins
        self.project = replace(project, is_rehearsal=True, schemas=schemas)
        self._x_arguments = x_arguments
        self._others = self._reachable = frozenset[str]()

    @property
    def is_confined(self) -> bool:
        return self.url is not self.owner

    @property
    def settings(self) -> Settings:
        return Settings(self.url, lose_grants=True, drop_tables=True, x_arguments=self._x_arguments)

    def create(self) -> None:
        for name in self.databases:
            create_database(Settings(self.owner.set(database=name)), self.project)

    def confine(self, password: str = "") -> None:
        """Where no account can be made, `refuse_escape` has to do."""
        self._others = self._reachable = self._other_databases(self.owner)
        with suppress(LifekitError):
            confined = self._account(password or new_password())
            self.url, self._reachable = (
                confined,
                self._other_databases(confined),
            )  # by a public role

    def fill_stand_ins(self) -> None:
        for name, database in self.stand_ins.items():
            with on_server(self.owner) as session:
                session.run(f"DROP DATABASE IF EXISTS {quote(database)}")
            self.create()
            with on_server(self.url) as session:
                session.run(f"USE {quote(database)}")
                session.run("SET SESSION sql_mode = DEFAULT")
                for each in (
                    file := StepFile(self.project.stand_ins[name], Reading(self.stand_ins))
                ):
                    self.refuse_escape(each.text)
                    try:
                        if not re.match(r"(?i)(CREATE|DROP)\s+(DATABASE|SCHEMA)", each.text):
                            session.drain(each.data)
                    except REFUSALS as error:
                        raise DeployError(f"{file.path}, line {each.line}: {error}") from None

    def drop(self) -> None:
        with on_server(self.owner) as session:
            for name in self.databases:
                session.run(f"DROP DATABASE IF EXISTS {quote(name)}")

    def drop_privileges(self) -> None:
        """An account that lasts keeps none beyond its databases."""
        with suppress(*REFUSALS), on_server(self.owner) as session:
            session.run(f"REVOKE SUPER ON *.* FROM {self._account_on(Catalog(session))}")

    def drop_account(self) -> None:
        with suppress(*REFUSALS), on_server(self.owner) as session:
            session.run(f"DROP USER IF EXISTS {self._account_on(Catalog(session))}")

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Look at each statement that a revision sends."""

        def watch(_on: object, _cursor: object, sql: str, values: object, *_: object) -> None:
            self.refuse_escape(f"{sql} {values}" if values else sql)

        event.listen(Engine, "before_cursor_execute", watch)
        try:
            yield
        finally:
            event.remove(Engine, "before_cursor_execute", watch)

    def vet(self, history: RevisionHistory) -> None:
        """The frozen files, some of which are sent past `guarding`."""
        history, scripts = history.under(self.settings), history.leading_to("heads")
        for change in (change for script in scripts for change in history.changes_in(script)):
            self.refuse_escape(history.subject(change).rest)
        for script, phase in product(scripts, (notes.BEFORE, notes.AFTER, notes.UNDO)):
            for each in chain(*map(history.step_file, history.steps(script.revision, phase))):
                self.refuse_escape(each.text)

    def refuse_escape(self, statement: str) -> None:
        """What has a DEFINER runs with another account's rights, and so may reach any database."""
        names = self._others if _DEFINER.search(statement) else self._reachable
        if names and not _READS_ACCOUNTS.fullmatch(statement):
            for found in _naming(names).finditer(statement):
                raise DeployError(
                    f"{excerpt(statement, 80)} names the database {found[1] or found[2]}, and this "
                    "server cannot keep a throwaway database out of that. It was not run. Use an "
                    "account that may create users and grant, or no --url."
                )

    def advice_if_out_of_bounds(self, error: BaseException) -> str:
        number, said = error_number(cause := first_cause(error)), server_message(cause)
        is_outside = number == NO_SUCH_TABLE and not any(name in said for name in self.databases)
        return (is_outside or number in _OUT_OF_BOUNDS) * (
            " A throwaway run can reach no database but its own, and nothing else was changed. "
            f'If the name means this project\'s database, map it to "{OWN}" under '
            "[tool.lifekit.schemas]. If not, give its tables under [tool.lifekit.stand_ins]."
        )

    def _account(self, password: str) -> URL:
        with on_server(self.owner) as session:
            catalog = Catalog(session)
            account, is_super = self._account_on(catalog), catalog.privileges.holds("SUPER")
            for verb in ("CREATE USER IF NOT EXISTS", "ALTER USER"):
                session.run(f"{verb} %s@%s IDENTIFIED BY %s", *account, password)
            held = ", ".join(["ALL"] if is_super else Project.deployer_privileges)
            for name in self.databases:
                session.run(f"GRANT {held} ON {Dialect.of(catalog).whole(name)}.* TO {account}")
            is_logged = catalog.variable("log_bin") == "ON"
            if is_logged and is_super and not session.value(f"SELECT {_TRUST}"):
                session.run(f"GRANT SUPER ON *.* TO {account}")  # for triggers; it opens no table
        return self.owner.set(username=self.user, password=password)

    def _account_on(self, catalog: Catalog) -> Account:
        return Account(self.user, catalog.account.rpartition("@")[2])

    def _other_databases(self, url: URL) -> frozenset[str]:
        with on_server(url) as session:
            names = {name for (name,) in session.rows("SHOW DATABASES")}
        return frozenset(names - {*self.databases, *_HOLD_NO_DATA})


@contextmanager
def throwaway(project: Project, settings: Settings) -> Iterator[Throwaway]:
    """For one run, on the server that the settings name, or else on the local one."""
    with ExitStack() as stack:
        url = target.resolve(settings.url) if settings.url else stack.enter_context(_borrowed())
        name = REHEARSAL + secrets.token_hex(4)
        log.info("Rehearsing in the database %s", name)
        made = Throwaway(url.set(database=name), project, settings.x_arguments)
        stack.callback(made.drop)
        made.create()
        stack.callback(made.drop_account)
        made.confine()
        with made.guarding():
            yield made


def server_to_work_on(url: str | URL | None) -> URL:
    """The given one, or else the local one, which goes on running."""
    if url:
        return target.resolve(url)
    if not (local := LocalServer()).is_running():
        log.info("Starting the local server, which runs until `lifekit server stop`")
    local.start()
    _trust_functions(local, 1)
    return local.url()


@contextmanager
def on_server(url: URL) -> Iterator[Session]:
    server = Database(url, whole_server=True, diagnoser=diagnose_plainly)
    with server, server.session() as session:
        yield session


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def new_password() -> str:
    return f"{secrets.token_urlsafe(24)}aZ9!"  # suits any policy


@contextmanager
def _borrowed() -> Iterator[URL]:
    """The local server, which is left as it was found."""
    local = LocalServer()
    with ExitStack() as stack:
        if not local.is_running():
            stack.callback(local.stop)
        local.start()
        stack.callback(_trust_functions, local, _trust_functions(local, 1))
        yield local.url()


def _trust_functions(local: LocalServer, value: int) -> int:
    """It has no replica, so any function may be created on it. Returns the old value."""
    with on_server(local.url()) as session:
        before = int(session.value(f"SELECT {_TRUST}"))
        session.run(f"SET {_TRUST} = {value:d}")
    return before


@cache
def _naming(databases: frozenset[str]) -> re.Pattern[str]:
    """A string counts too, since it may be dynamic SQL."""
    spellings = (re.escape(s) for name in databases for s in (name, name.replace("`", "``")))
    name, gap = rf"[`\"]?({'|'.join(spellings)})[`\"]?", r"(?:\s|/\*.*?\*/)"
    verb = rf"\b(?:USE|DATABASE|SCHEMA)(?:{gap}++IF(?:{gap}++NOT)?{gap}++EXISTS)?{gap}*+"
    return re.compile(rf"(?is)(?<![\w$]){name}{gap}*+\.|{verb}{name}(?![\w$])")
