"""Give each test a connection to its project's test database, and restore that afterwards."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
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
from lifekit.testing.explaining import Explainer, within_reach
from lifekit.testing.judging import Judgement, judge
from lifekit.testing.listening import listening
from lifekit.testing.notation import Statement
from lifekit.testing.probes import Probes
from lifekit.testing.profile import Profile, Tally
from lifekit.testing.restoring import ChangeLevel, Restorer
from lifekit.testing.statement_events import EventReader, prepare
from lifekit.testing.watchdog import Watchdog
from lifekit.workspace.benches import Bench, for_tests
from lifekit.workspace.building import MARKER
from lifekit.workspace.throwaway import Throwaway, on_server
from lifekit.workspace.working_rows import UNFROZEN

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
    statements: set[str] = field(repr=False)  # all that the test has sent

    def judge(self, statement: Statement) -> Judgement:
        """Run a test's statement, and compare it with its markers.

        Other databases that it names are mapped to their stand-ins.
        """
        text = mapped(statement.text, self._database.project.schemas)
        try:
            self._database.refuse_escape(text)
            if self._database.deputy(self._ask, text):
                text = drop(Kind.PROCEDURE, TRIAL)  # so that the session counts a change of objects
        except LifekitError as error:
            return Judgement(str(error))
        judged = judge(self.connection, replace(statement, text=text))
        return Judgement(said, judged.results) if (said := self.watchdog.verdict()) else judged

    def _ask(self, query: str) -> list[Row]:
        with self.connection.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall()) if cursor.description else []


class Databases:
    """The test database of each project, created when its first test runs."""

    def __init__(self, server: str | URL | None, *, covers: bool, profiles: bool) -> None:
        self._server, self._stack = server, ExitStack()
        self._has_probes, self._profiles = covers or profiles, profiles
        self.profile = Profile()  # complete once these are closed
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
            probes = Probes(bench.syncer.program_of, for_profile=self._profiles)
            if errors := bench.syncer.sync(probes.put_into if self._has_probes else None).errors:
                raise DeployError("\n".join(map(str, errors)))
            profiling = self._profiling(bench, probes) if self._profiles else nullcontext()
            events = self._stack.enter_context(profiling)
            self._by_root[root] = ProjectDatabase(bench, probes, events, self._stack)
        return self._by_root[root]

    @contextmanager
    def _profiling(self, bench: Bench, probes: Probes) -> Iterator[EventReader]:
        database, catalog = bench.database, bench.syncer.catalog
        tally = Tally(probes.by_number, is_mariadb=catalog.is_mariadb)
        with on_server(database.owner) as session:
            prepare(session, is_local=self._server is None)
            user = catalog.session.value("SELECT USER()").rpartition("@")[0]
            reader = EventReader(session, database.name, user, tally.take)
            reader.start()
            try:
                yield reader
            finally:
                reader.stop()
        tally.profile.events = reader.total
        self.profile.add(tally.profile.as_plain_data())


class ProjectDatabase:
    """One project's test database, which its tests use one after another."""

    def __init__(
        self, bench: Bench, probes: Probes, events: EventReader | None, stack: ExitStack
    ) -> None:
        self._events = events
        self._bench, self._database, self.probes = bench, bench.database, probes
        ours = {*bench.database.project.bookkeeping, MARKER, UNFROZEN}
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

    def explainer_for(self, statements: Collection[str], *, traces: bool) -> Explainer | None:
        """An Explainer for a test that has sent these, or None if they can run no program."""
        reached = within_reach(self._restorers[0].objects.values(), statements)
        programs = {k: each for k, each in self._bench.syncer.programs().items() if k in reached}
        return Explainer(programs, statements, traces=traces) if programs or traces else None

    @contextmanager
    def for_one_test(
        self, seconds: int, explainer: Explainer | None, *, is_for_sql: bool
    ) -> Iterator[TestDatabase]:
        if not self._is_restored:
            self._restore(ChangeLevel.OBJECTS)
        arguments = target.connect_arguments(self._database.url) | {"autocommit": True}
        self._connection = self._connection or driver.connect(arguments)
        self._connection.cmd_query(f"USE {quote(self._database.name)}")
        self._is_restored, level, statements = False, ChangeLevel.OBJECTS, set[str]()

        def note(connection: Any, text: str | None) -> None:
            if connection.user != self._connection.user:
                return
            statements.add(text or "")
            if explainer:
                explainer.before_sending(connection, text)

        end_statements = partial(self._end_other_connections, only_busy=True)
        with (
            self._with_tracers(explainer) if explainer else nullcontext(),
            Watchdog(seconds, end_statements) as watchdog,
            listening(note),
        ):
            url = self._database.url
            yield TestDatabase(self._connection, url, self._database, watchdog, statements)
        try:
            self._connection.consume_results()
            self.probes.read(self._connection)
            level = self._change_level() if is_for_sql and not explainer else level
            self._connection.cmd_reset_connection()
        except DriverError:
            self._disconnect()
        # Python may have changed the driver's settings, and MariaDB's session keeps a collation.
        if level is ChangeLevel.OBJECTS:
            self._disconnect()
        self._restore(level)

    @contextmanager
    def _with_tracers(self, explainer: Explainer) -> Iterator[None]:
        """Put the tracers in. A profile leaves out what runs meanwhile."""
        self._restorers[0].replace_texts(explainer.texts)
        with ExitStack() as stack:
            if self._events:
                self._events.stop()
                stack.callback(self._events.start)
            yield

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
        listed = session.rows(f"SELECT ID, DB, COMMAND FROM {session.process_list}")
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
