"""Give each test a connection to its project's test database, and restore that afterwards."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from mysql.connector import Error as DriverError
from sqlalchemy import URL

from lifekit.db import driver, target
from lifekit.db.connection import Row
from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.bridge.connecting import open_catalog
from lifekit.deploy.database.kinds import TRIAL
from lifekit.deploy.database.statements import drop
from lifekit.deploy.defaults import at_folder
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError, LifekitError
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import quote
from lifekit.sql.schemas import mapped
from lifekit.testing.coverage import Point
from lifekit.testing.judging import complaint
from lifekit.testing.notation import Statement
from lifekit.testing.probes import Probes
from lifekit.testing.restoring import ChangeLevel, Restorer
from lifekit.testing.watchdog import Watchdog
from lifekit.workspace.benches import Bench, for_tests
from lifekit.workspace.building import MARKER
from lifekit.workspace.throwaway import Throwaway

_DDL_COUNTS = "SHOW SESSION STATUS WHERE Value > 0 AND Variable_name REGEXP %s"
_DDL = "^Com_(create|alter|drop|rename)_"
_PERHAPS_TEMPORARY = {"Com_create_table", "Com_drop_table"}


@dataclass(frozen=True)
class TestDatabase:
    """What the fixture `lifekit_db` gives."""

    __test__ = False
    connection: Any = field(repr=False)  # of mysql-connector, with autocommit
    url: URL  # for SQLAlchemy or `Board`; printing it hides the password
    _database: Throwaway = field(repr=False)
    watchdog: Watchdog = field(repr=False)

    def complaint(self, statement: Statement) -> str | None:
        """Run a test's statement, and return why it fails the test, or None if it passes.

        Other databases that it names are mapped to their stand-ins.
        """
        text = mapped(statement.text, self._database.project.schemas)
        try:
            self._database.refuse_escape(text)
            if self._database.deputy(self._ask, text):
                text = drop(Kind.PROCEDURE, TRIAL)  # so that the session counts a change of objects
        except LifekitError as error:
            return str(error)
        said = complaint(self.connection, replace(statement, text=text))
        return self.watchdog.verdict() or said

    def _ask(self, query: str) -> list[Row]:
        with self.connection.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall()) if cursor.description else []


class Databases:
    """The test database of each project, created when its first test runs."""

    def __init__(self, server: str | URL | None, *, has_probes: bool) -> None:
        self._server, self._has_probes, self._stack = server, has_probes, ExitStack()
        self._by_root: dict[Path, ProjectDatabase] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(LifekitError):
            self._stack.close()

    @property
    def points(self) -> list[Point]:
        return [point for each in self._by_root.values() for point in each.probes.points()]

    def of(self, root: Path) -> "ProjectDatabase":
        if root not in self._by_root:
            bench = self._stack.enter_context(for_tests(at_folder(root), self._server))
            probes = Probes(bench.syncer.program_of)
            if errors := bench.syncer.sync(probes.put_into if self._has_probes else None).errors:
                raise DeployError("\n".join(errors))
            self._by_root[root] = ProjectDatabase(bench, probes, self._stack)
        return self._by_root[root]


class ProjectDatabase:
    """One project's test database, which its tests use one after another."""

    def __init__(self, bench: Bench, probes: Probes, stack: ExitStack) -> None:
        self._bench, self._database, self.probes = bench, bench.database, probes
        ours = {*bench.database.project.bookkeeping, MARKER}
        self._catalogs = [bench.syncer.catalog]
        for name in bench.database.stand_ins.values():
            settings = Settings(bench.database.url.set(database=name))
            self._catalogs.append(
                stack.enter_context(open_catalog(settings, bench.database.project))
            )
        self._restorers = [Restorer(catalog, ours) for catalog in self._catalogs]
        self._connection: Any = None
        self._is_restored = True
        bench.set_in_use(True)
        stack.callback(lambda: bench.set_in_use(not self._is_restored))
        stack.callback(self._disconnect)

    @contextmanager
    def for_one_test(self, seconds: int, *, is_for_sql: bool) -> Iterator[TestDatabase]:
        if not self._is_restored:
            self._restore(ChangeLevel.OBJECTS)
        if not self._connection:
            arguments = target.connect_arguments(self._database.url) | {"autocommit": True}
            self._connection = driver.connect(arguments)
        self._connection.cmd_query(f"USE {quote(self._database.name)}")
        self._is_restored, level = False, ChangeLevel.OBJECTS
        with Watchdog(seconds, partial(self._end_other_connections, only_busy=True)) as watchdog:
            yield TestDatabase(self._connection, self._database.url, self._database, watchdog)
        try:
            self._connection.consume_results()
            self.probes.read(self._connection)
            level = self._change_level() if is_for_sql else level
            self._connection.cmd_reset_connection()
        except DriverError:
            self._disconnect()
        # Python may have changed the driver's settings, and MariaDB's session keeps a collation.
        if level is ChangeLevel.OBJECTS:
            self._disconnect()
        self._restore(level)

    def _change_level(self) -> ChangeLevel:
        """What the test may have changed, by the session's counts of DDL since its last reset."""
        with self._connection.cursor() as cursor:
            cursor.execute(_DDL_COUNTS, [_DDL])
            counted = {name for name, _ in cursor.fetchall() if "temporary" not in name}
        if counted - _PERHAPS_TEMPORARY:
            return ChangeLevel.OBJECTS
        return ChangeLevel.TABLES if counted else ChangeLevel.ROWS

    def _restore(self, level: ChangeLevel) -> None:
        if not self._connection:
            self._end_other_connections()
        for restorer in self._restorers:
            restorer.restore(level)
        self._is_restored = True

    def _end_other_connections(self, *, only_busy: bool = False) -> bool:
        """Kill the tests' connections, which may hold locks. Return whether there was one."""
        session, ours = self._catalogs[0].session, {each.session.id for each in self._catalogs}
        listed = session.rows("SELECT ID, DB, COMMAND FROM information_schema.PROCESSLIST")
        others = [
            number
            for number, name, command in listed
            if name in self._database.databases and number not in ours
            if command != "Sleep" or not only_busy
        ]
        for number in others:
            with suppress(*REFUSALS):
                session.run(f"KILL {number:d}")
        return bool(others)

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        with suppress(DriverError):
            _ = connection and connection.close()
