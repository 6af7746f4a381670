"""Empty copies of some tables and views, under scratch names in the target's own database."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from lifekit import signals
from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.database.kinds import KINDS, TRIAL
from lifekit.deploy.database.statements import COPIES_LOCK, COPY_PREFIX, PINNED
from lifekit.deploy.sending.connections import Connections
from lifekit.deploy.sending.workers import Worker
from lifekit.errors import LifekitError
from lifekit.lint.write_guard import WriteGuard
from lifekit.sql.definition import Definition, Kind, SessionSettings
from lifekit.sql.lexer import as_valid_text, literal, quote
from lifekit.sql.relocating import TableDdl, relocated
from lifekit.sql.statement import Statement

_LENIENT = PINNED._replace(sql_mode="")
_LEFT_OVER = (
    "SELECT TABLE_NAME, TABLE_TYPE = 'VIEW' FROM information_schema.TABLES "
    f"WHERE TABLE_SCHEMA = DATABASE() AND LEFT(TABLE_NAME, {len(COPY_PREFIX)}) = '{COPY_PREFIX}'"
)


class Copies(WriteGuard):
    """As lint's guard, it also points each text that lint prepares at the copies."""

    def __init__(self, connections: Connections, names: Iterable[str]) -> None:
        """`names` are all the tables and views that are to have a copy at some time."""
        super().__init__(connections.catalog)
        self._connections = connections
        self._names = {self.fold(name): name for name in sorted(names)}
        self._numbers = {name: number for number, name in enumerate(self._names)}
        self._views: set[str] = set()
        self.constraints: set[str] = set()  # the foreign keys and checks, in lower case
        self.unknown: set[str] = set()  # those whose shape cannot be told, in lower case

    def fold(self, name: str) -> str:
        return name if self._catalog.server.case_counts else name.lower()

    def copy_of(self, name: str) -> str | None:
        if (number := self._numbers.get(self.fold(name))) is None:
            return None
        return f"{COPY_PREFIX}{'v' if self.fold(name) in self._views else 't'}{number}"

    def with_real_names(self, message: str) -> str:
        names = list(self._names.values())
        for name in self.constraints:
            message = message.replace(self._constraint(name), name)
        return re.sub(rf"{COPY_PREFIX}[tv](\d+)", lambda found: names[int(found[1])], message)

    def to_prepare(self, text: str, sql_mode: str | None) -> str:
        return self.relocated(super().to_prepare(text, sql_mode), sql_mode)

    def relocated(self, text: str, sql_mode: str | None) -> str:
        return relocated(text, sql_mode, self._catalog.database, self.copy_of)

    @contextmanager
    def existing(self) -> Iterator[None]:
        """The copies are dropped after the block, even if this process is killed within it."""
        session, numbers = self._catalog.session, self._numbers.values()
        session.value(f"SELECT GET_LOCK({COPIES_LOCK}, 10)")  # a killed run's may still be going
        self._drop_what_is_left()
        janitors = self._connections.helpers(1) if numbers else []
        drops = _dropping(*([f"{COPY_PREFIX}{kind}{n}" for n in numbers] for kind in "tv"))
        waiting = [f"DO GET_LOCK({COPIES_LOCK}, 3600)", *drops, f"DO RELEASE_LOCK({COPIES_LOCK})"]
        try:
            # The server has these DROPs already, and runs them when this connection's lock goes.
            with signals.deferred():
                for janitor in janitors:
                    janitor.start_all(waiting)
            with self.session():
                yield
        finally:
            with signals.deferred():
                self._clean_up(janitors)

    def _clean_up(self, janitors: list[Worker]) -> None:
        try:
            self.allow_writes(True)
            self._sender.run("SET SESSION foreign_key_checks = 1")
            self._sender.run(f"DO RELEASE_LOCK({COPIES_LOCK})")
        except LifekitError:
            self._catalog.session.kill()  # which releases the lock too
        for janitor in janitors:
            janitor.wait()
        with suppress(LifekitError):
            self._drop_what_is_left()

    def _drop_what_is_left(self) -> None:
        self._sender.enter()
        if left := self._catalog.session.rows(_LEFT_OVER):
            tables, views = ([n for n, is_view in left if is_view == flag] for flag in (0, 1))
            list(self._catalog.session.script(_dropping(tables, views)))

    def copy_table(self, name: str) -> None:
        try:
            self._sender.enter()
            shown = self._catalog.session.rows(KINDS[Kind.TABLE].show(name))[0][1]
            ddl = TableDdl.of(Statement(as_valid_text(shown).encode()), self._catalog.database)
            if ddl:
                self.run(ddl, _LENIENT, checks_keys=False)
        except REFUSALS:
            ddl = None
        self.unknown |= set() if ddl else {name.lower()}

    def run(
        self, ddl: TableDdl, context: SessionSettings, *, checks_keys: bool, options: str = ""
    ) -> None:
        """Run a statement on the copies of the tables that it names."""
        self.constraints |= ddl.new_constraints
        # A foreign key may refer to a table that needs no copy.
        text = ddl.relocated(
            lambda name: self.copy_of(name) or f"{COPY_PREFIX}none", self._constraint, options
        )
        assert all(each.name.startswith(COPY_PREFIX) for each in Statement(text.encode()).objects)
        self.allow_writes(True)
        self._sender.send(f"SET SESSION foreign_key_checks = {checks_keys:d}")
        self._sender.run(text, context)

    def put_view(self, view: Definition) -> None:
        """Raises the server's refusal, and then leaves the old copy as it was."""
        was_view, mode = self.fold(view.name) in self._views, view.context.sql_mode
        self._views.add(self.fold(view.name))
        context = PINNED._replace(sql_mode=mode) if mode is not None else PINNED
        try:
            query = literal(self.relocated(view.view.query, mode), context.sql_mode)
            # On MariaDB, creating a view may run its functions.
            self._sender.run(self._catalog.harmlessly(f"PREPARE {TRIAL} FROM {query}"), context)
            self.allow_writes(True)
            copy = replace(view, options="", rest=self.relocated(view.rest, mode))
            self._sender.run(copy.statement(self.copy_of(view.name)), context)
        except REFUSALS:
            self._views -= set() if was_view else {self.fold(view.name)}
            raise

    def drop(self, name: str) -> None:
        if copy := self.copy_of(name):
            is_view = self.fold(name) in self._views
            self.allow_writes(True)
            for statement in _dropping(*(([], [copy]) if is_view else ([copy], []))):
                self._sender.run(statement)
            self._views.discard(self.fold(name))

    def give_up_on(self, name: str) -> None:
        """From now on nothing is known of this table or view."""
        if name.lower() not in self.unknown:
            self.unknown.add(name.lower())
            self.drop(name)

    def _constraint(self, name: str) -> str:
        """The copy's name for a constraint, which has to be unique in its database."""
        made = re.fullmatch(r"(.+)(_(?:ibfk|chk)_\d+)", name)
        if made and (copy := self.copy_of(made[1])):
            return copy + made[2]
        digest = hashlib.sha256(name.lower().encode()).hexdigest()[:16]
        return f"{COPY_PREFIX}c{digest}" if name.lower() in self.constraints else name


def _dropping(tables: list[str], views: list[str]) -> list[str]:
    named = {"VIEW": views, "TABLE": tables}
    drops = [f"DROP {k} IF EXISTS {', '.join(map(quote, n))}" for k, n in named.items() if n]
    return ["SET SESSION foreign_key_checks = 0", *drops, "SET SESSION foreign_key_checks = 1"]
