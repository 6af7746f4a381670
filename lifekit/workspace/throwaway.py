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

from lifekit.db import target
from lifekit.db.connection import Database, Session
from lifekit.db.diagnosis import (
    NO_SUCH_TABLE,
    REFUSALS,
    diagnose_plainly,
    error_number,
    first_cause,
    server_message,
)
from lifekit.deploy.bridge.connecting import create_database
from lifekit.deploy.database.accounts import Account, Dialect
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sessions import stay_connected
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import notes
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError, BusyError, DeployError
from lifekit.server import LocalServer
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import quote
from lifekit.sql.schemas import OWN
from lifekit.sql.step_file import Reading, StepFile
from lifekit.text import excerpt
from lifekit.workspace.deputy import Deputy

log = logging.getLogger("lifekit.deploy")

PREFIXES = REHEARSAL, DEV, TEST = ("lk_rehearsal_", "lk_dev_", "lk_test_")
_METADATA_SCHEMAS = {"information_schema", "performance_schema", "sys"}
_OTHER_DATABASE_ERRORS = (1044, 1049, 1142, 1143, 1370)  # access denied, or unknown database
_DEFINER = re.compile(r"(?i)\bDEFINER\s*+=")
_READS_ACCOUNTS = re.compile(r"(?is)SELECT [^;]*? FROM mysql\.(?:user|procs_priv)\b[^;.]*")
_BEYOND_A_DATABASE = re.compile(
    r"(?i)(?P<setting>(?:\bSET|,)\s*+(?:@@)?(?:GLOBAL|PERSIST\w*+)[\s.]++\w++\s*+:?=)"
    r"|\b(?:PREPARE\s++\S++\s++FROM|EXECUTE\s++IMMEDIATE)\s++(?!['\"])\S*+"
)
_LONGEST_USER = 32
_TRUST = "@@GLOBAL.log_bin_trust_function_creators"


class Throwaway:
    """A throwaway database, its confined account, and the project's stand-in databases."""

    def __init__(self, url: URL, project: Project, x_arguments: tuple[str, ...] = ()) -> None:
        """`url` names the database, and an account that may create it (the owner)."""
        self.name, self.owner, self.url = target.database_name(url), url, url
        is_fit = self.name.startswith(PREFIXES) and len(self.name) <= _LONGEST_USER
        self.user = self.name if is_fit else DEV + digest(self.name)
        self.stand_ins = {name: f"{self.user}_{name}"[:64] for name in project.stand_ins}
        self.databases = [self.name, *self.stand_ins.values()]
        schemas = dict.fromkeys(project.own_names, OWN) | self.stand_ins
        self.deputy = Deputy(url, self.databases)
        self.project = replace(project, is_rehearsal=True, schemas=schemas, deputy=self.deputy)
        self._x_arguments = x_arguments
        self._others = self._reachable = frozenset[str]()

    @property
    def is_confined(self) -> bool:
        return self.deputy.is_confined

    @property
    def settings(self) -> Settings:
        return Settings(self.url, lose_grants=True, drop_tables=True, x_arguments=self._x_arguments)

    def create(self) -> None:
        for name in self.databases:
            create_database(Settings(self.owner.set(database=name)), self.project)

    def confine(self, password: str = "") -> None:
        """Switch `url` to an account that has privileges on these databases only.

        If the owner may not create one, keep the owner, and rely on `refuse_escape`.
        """
        self._others = self._reachable = self._other_databases(self.owner)
        try:
            self.url = self._create_account(password or new_password())
        except AccessDeniedError:
            self.drop_account()
            log.info("This account may not make another, so it is used itself.")
        else:
            self._reachable = self._other_databases(self.url)  # a public role may open some

    def fill_stand_ins(self) -> None:
        """Recreate each stand-in database from its SQL file."""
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
                            session.rows(each.data)
                    except REFUSALS as error:
                        raise DeployError(f"{file.path}, line {each.line}: {error}") from None

    def drop(self) -> None:
        with on_server(self.owner) as session:
            for name in self.databases:
                session.run(f"DROP DATABASE IF EXISTS {quote(name)}")

    def drop_account(self) -> None:
        with suppress(*REFUSALS), on_server(self.owner) as session:
            session.run(f"DROP USER IF EXISTS {self._account_on(Catalog(session))}")

    @contextmanager
    def checking_statements(self) -> Iterator[None]:
        """Apply `refuse_escape` to each statement that SQLAlchemy sends within the block."""

        def watch(_on: object, _cursor: object, sql: str, values: object, *_: object) -> None:
            self.refuse_escape(f"{sql} {values}" if values else sql)

        event.listen(Engine, "before_cursor_execute", watch)
        try:
            yield
        finally:
            event.remove(Engine, "before_cursor_execute", watch)

    def check_frozen_files(self, history: RevisionHistory) -> None:
        """Apply `refuse_escape` to the frozen files, some of which bypass SQLAlchemy."""
        history, scripts = history.under(self.settings), history.leading_to("heads")
        for change in (change for script in scripts for change in history.changes_in(script)):
            if (subject := history.subject(change)).kind is not Kind.ROWS:
                self.refuse_escape(subject.rest)
        for script, phase in product(scripts, notes.PHASES):
            for each in chain(*map(history.step_file, history.steps(script.revision, phase))):
                self.refuse_escape(each.text)

    def refuse_escape(self, statement: str) -> None:
        """Raise DeployError if the statement could reach beyond the throwaway databases.

        One with a DEFINER runs with another account's privileges, so it may name no other database.
        """
        names = self._others if _DEFINER.search(statement) else self._reachable
        for found in () if self.is_confined else _BEYOND_A_DATABASE.finditer(statement):
            if found["setting"] or self._reachable:
                raise DeployError(
                    f"{excerpt(found[0], 80)} may reach beyond the throwaway database, and this "
                    "server cannot prevent that. It was not run. Use an account that may create "
                    "users and grant, or no --url."
                )
        if names and not _READS_ACCOUNTS.fullmatch(statement):
            for found in _references_to(names).finditer(statement):
                raise DeployError(
                    f"{excerpt(statement, 80)} names the database {found[1] or found[2]}, and this "
                    "server cannot keep a throwaway database out of that. It was not run. Use an "
                    "account that may create users and grant, or no --url."
                )

    def advice_if_out_of_bounds(self, error: BaseException) -> str:
        """Return advice to append if the error came from naming another database, else ""."""
        number, said = error_number(cause := first_cause(error)), server_message(cause)
        is_outside = number == NO_SUCH_TABLE and not any(name in said for name in self.databases)
        return (is_outside or number in _OTHER_DATABASE_ERRORS) * (
            " A throwaway run can reach no database but its own, and nothing else was changed. "
            f'If the name means this project\'s database, map it to "{OWN}" under '
            "[tool.lifekit.schemas]. If not, give its tables under [tool.lifekit.stand_ins]."
        )

    def _create_account(self, password: str) -> URL:
        """Create the confined account, or reset its password, and return its URL."""
        with on_server(self.owner) as session:
            catalog = Catalog(session)
            account, is_super = self._account_on(catalog), catalog.privileges.holds("SUPER")
            for verb in ("CREATE USER IF NOT EXISTS", "ALTER USER"):
                session.run(f"{verb} %s@%s IDENTIFIED BY %s", *account, password)
            held = ", ".join(["ALL"] if is_super else Project.deployer_privileges)
            for name in self.databases:
                session.run(f"GRANT {held} ON {Dialect.of(catalog).whole(name)}.* TO {account}")
            with suppress(*REFUSALS):  # an older lifekit may have given a dev account SUPER
                session.run(f"REVOKE SUPER ON *.* FROM {account}")
            is_logged = catalog.variable("log_bin") == "ON"
            self.deputy.use_owner = is_logged and is_super and not session.value(f"SELECT {_TRUST}")
        self.deputy.is_confined = True
        return self.owner.set(username=self.user, password=password)

    def _account_on(self, catalog: Catalog) -> Account:
        return Account(self.user, catalog.account.rpartition("@")[2])

    def _other_databases(self, url: URL) -> frozenset[str]:
        with on_server(url) as session:
            names = {name for (name,) in session.rows("SHOW DATABASES")}
        return frozenset(names - {*self.databases, *_METADATA_SCHEMAS})


@contextmanager
def throwaway(project: Project, settings: Settings) -> Iterator[Throwaway]:
    """Yield a database that is dropped afterwards, on the settings' server or the local one."""
    with ExitStack() as stack:
        url = target.resolve(settings.url) if settings.url else stack.enter_context(_local_url())
        name = REHEARSAL + secrets.token_hex(4)
        log.info("Rehearsing in the database %s", name)
        made = Throwaway(url.set(database=name), project, settings.x_arguments)
        stay_connected(session := stack.enter_context(on_server(url)))
        drop_leftovers(session)
        session.run("DO GET_LOCK(%s, 0)", name)
        stack.callback(made.drop)
        made.create()
        stack.callback(made.drop_account)
        made.confine()
        with made.checking_statements():
            yield made


def drop_leftovers(session: Session) -> None:
    """Drop the accounts and rehearsal databases that killed runs have left.

    A live run holds a lock named after its account, and is left alone.
    """
    pattern = f"{REHEARSAL}[0-9a-f]{{8}}|{TEST}[0-9a-f]{{12}}_\\d++$"
    databases, accounts = [name for (name,) in session.rows("SHOW DATABASES")], []
    with suppress(*REFUSALS):
        accounts = session.rows("SELECT User, Host FROM mysql.user")
    rehearsals = (name for name in databases if name.startswith(REHEARSAL))
    found = (re.match(pattern, name) for name in (*rehearsals, *(user for user, _ in accounts)))
    for name in {each[0] for each in found if each}:
        if session.value("SELECT GET_LOCK(%s, 0)", name):
            with suppress(BusyError, *REFUSALS):
                _end_connections(session, name)
                for account in (each for each in accounts if each[0] == name):
                    session.run("DROP USER IF EXISTS %s@%s", *account)
                for each in databases if name.startswith(REHEARSAL) else ():
                    if each == name or each.startswith(f"{name}_"):
                        session.run(f"DROP DATABASE IF EXISTS {quote(each)}")
            session.run("DO RELEASE_LOCK(%s)", name)


def _end_connections(session: Session, user: str) -> None:
    query = f"SELECT ID FROM {session.process_list} WHERE USER = %s"
    for (number,) in session.rows(query, user):
        with suppress(*REFUSALS):
            session.run(f"KILL {number:d}")


def server_to_work_on(url: str | URL | None) -> URL:
    """Return the given URL, or else start the local server, leave it running and use that."""
    if url:
        return target.resolve(url)
    if not (local := LocalServer()).is_running():
        log.info("Starting the local server, which runs until `lifekit server stop`")
    local.start()
    _trust_functions(local, 1)
    return local.url()


@contextmanager
def on_server(url: URL) -> Iterator[Session]:
    """Open a session on the URL's server, with no default database."""
    server = Database(url, whole_server=True, diagnoser=diagnose_plainly)
    with server, server.session() as session:
        yield session


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def new_password() -> str:
    return f"{secrets.token_urlsafe(24)}aZ9!"  # the suffix satisfies password policies


@contextmanager
def _local_url() -> Iterator[URL]:
    """Yield the local server's URL, and afterwards restore its setting and running state."""
    local = LocalServer()
    with ExitStack() as stack:
        if not local.is_running():
            stack.callback(local.stop)
        local.start()
        stack.callback(_trust_functions, local, _trust_functions(local, 1))
        yield local.url()


def _trust_functions(local: LocalServer, value: int) -> int:
    """Set log_bin_trust_function_creators, which is safe with no replica. Return its old value."""
    with on_server(local.url()) as session:
        before = int(session.value(f"SELECT {_TRUST}"))
        session.run(f"SET {_TRUST} = {value:d}")
    return before


@cache
def _references_to(databases: frozenset[str]) -> re.Pattern[str]:
    """Return a regex for uses of these databases, also in strings, which may be dynamic SQL."""
    spellings = (re.escape(s) for name in databases for s in (name, name.replace("`", "``")))
    name, gap = rf"[`\"]?({'|'.join(spellings)})[`\"]?", r"(?:\s|/\*.*?\*/)"
    verb = rf"\b(?:USE|DATABASE|SCHEMA)(?:{gap}++IF(?:{gap}++NOT)?{gap}++EXISTS)?{gap}*+"
    return re.compile(rf"(?is)(?<![\w$]){name}{gap}*+\.|{verb}{name}(?![\w$])")
