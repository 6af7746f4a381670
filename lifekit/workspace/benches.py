"""The development database, and the databases for tests."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL

from lifekit.db import target
from lifekit.db.diagnosis import first_cause, server_message
from lifekit.db.local_home import default_home
from lifekit.db.option_file import read_options
from lifekit.deploy.bridge import driving
from lifekit.deploy.bridge.connecting import open_catalog
from lifekit.deploy.database.sessions import stay_connected
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.row_files import working_rows
from lifekit.errors import DeployError, LifekitError
from lifekit.server.datadir import write_private
from lifekit.workspace.building import ROWS, BuildRecord, build, settings_for, table_digests
from lifekit.workspace.syncing import Syncer
from lifekit.workspace.throwaway import (
    DEV,
    TEST,
    Throwaway,
    digest,
    drop_leftovers,
    new_password,
    on_server,
    server_to_work_on,
)

log = logging.getLogger("lifekit.deploy")
_IN_USE = "/in use"


@dataclass
class Bench:
    """A throwaway database that is kept between runs, and the means to deploy files to it."""

    database: Throwaway
    syncer: Syncer
    record: BuildRecord
    url: URL  # for display; a generated password stays in an option file

    def set_in_use(self, is_in_use: bool) -> None:
        """Flag the database as in use. If a killed run leaves the flag, the next rebuilds it."""
        self.record.write({_IN_USE: "yes" * is_in_use})


@contextmanager
def for_development(
    project: Project, url: str | None, x_arguments: tuple[str, ...] = (), *, reset: bool = False
) -> Iterator[Bench]:
    """Yield the development database. Its rows and its account are kept between runs."""
    server = server_to_work_on(url)
    name = target.connect_arguments(server).get("database") if url else None
    name = name or DEV + digest(project.root.resolve())
    database = Throwaway(server.set(database=name), project, x_arguments)
    with on_server(server) as session, driving.sharing_history(), ExitStack() as stack:
        stay_connected(session)
        record = BuildRecord(session, database)
        if record.read() is None or reset:
            record.recreate_database()
        database.create()
        file = default_home() / "dev" / f"{digest(server.set(database=name, password=None))}.cnf"
        known = read_options(file, ["client"]).get("password") if file.exists() else None
        database.confine(password := known or new_password())
        shown = _save_login(database, password, file) if database.is_confined else database.url
        with driving.history_of(database.project) as history:
            wanted = table_digests(history, database)
        yield Bench(database, stack.enter_context(_built(database, record, wanted)), record, shown)


@contextmanager
def for_tests(project: Project, url: str | URL | None) -> Iterator[Bench]:
    """Yield a test database that no other run is using, rebuilt if its tables are out of date."""
    server = server_to_work_on(url)
    with on_server(server) as session, driving.sharing_history(), ExitStack() as stack:
        stay_connected(session)
        drop_leftovers(session)
        names = (f"{TEST}{digest(project.root.resolve())}_{n}" for n in itertools.count())
        name = next(each for each in names if session.value("SELECT GET_LOCK(%s, 0)", each))
        database = Throwaway(server.set(database=name), project)
        record = BuildRecord(session, database)
        with driving.history_of(database.project) as history:
            wanted = table_digests(history, database)
        # Rows are not taken back as exactly as a test needs them, so an edit means a new build.
        rows = [each.rest for each in working_rows(project.rows).values()]
        unfrozen, done = {ROWS: digest(rows) if rows else ""}, record.read()
        if done is None or _non_empty(done) != _non_empty(wanted | unfrozen):
            log.info("Building the database %s", name)
            record.recreate_database()
            record.write(unfrozen)
        stack.callback(database.drop_account)
        database.confine()
        syncer = stack.enter_context(_built(database, record, wanted))
        yield Bench(database, syncer, record, database.owner)


@contextmanager
def _built(database: Throwaway, record: BuildRecord, wanted: dict[str, str]) -> Iterator[Syncer]:
    """Migrate the database's tables, and yield a Syncer for the working files."""
    project, settings = database.project, settings_for(database)
    try:
        with database.checking_statements():
            version_table = build(database, record, wanted)
    except LifekitError as error:
        if advice := database.advice_if_out_of_bounds(error):
            raise DeployError(f"{server_message(first_cause(error))}.{advice}") from None
        raise
    except Exception as error:  # a revision is Python, and may raise anything
        raise DeployError(f"A revision raised {error!r}. Correct it.") from None
    with driving.history_of(project) as written:
        history = written.under(settings)
    with open_catalog(settings, project) as catalog:
        catalog.version_table = version_table
        advise, refuse = database.advice_if_out_of_bounds, database.refuse_escape
        yield Syncer(catalog, history, settings, advise, refuse)


def _non_empty(digests: dict[str, str]) -> dict[str, str]:
    return {name: mark for name, mark in digests.items() if mark}


def _save_login(database: Throwaway, password: str, file: Path) -> URL:
    """Write the login to an option file for SQL clients, and return a URL that names the file."""
    owner = target.connect_arguments(database.owner)
    place = {"host": "host", "port": "port", "socket": "unix_socket"}
    options = {option: owner[key] for option, key in place.items() if key in owner}
    options |= {"user": database.user, "password": password, "database": database.name}
    file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    write_private(file, "[client]\n" + "".join(f"{k}={v}\n" for k, v in options.items()))
    query = {k: v for k, v in database.owner.query.items() if k.startswith(("ssl", "tls"))}
    host, port = options.get("host"), options.get("port")
    query["option_files"] = str(file)
    return URL.create("mysql", database.user, None, host, port, database.name, query)
