"""Try a user's statements on the copies: whether each would fail, and how an ALTER would run."""

import re
from contextlib import suppress

from lifekit.db.diagnosis import REFUSALS, error_number, server_message
from lifekit.deploy.actions.steps import Alters, Due, UsersSql
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import TRIAL
from lifekit.deploy.database.statements import COPY_PREFIX, PINNED
from lifekit.deploy.guards.statements import hazard_at
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.trial.copies import Copies
from lifekit.errors import AccessDeniedError, LifekitError
from lifekit.sql.definition import SessionSettings
from lifekit.sql.destruction import renamed_tables, tables_in
from lifekit.sql.lexer import literal, quote
from lifekit.sql.relocating import TableDdl
from lifekit.sql.statement import UNKNOWN, Consent, Effect, Statement

INSTANT, ONLINE, BLOCKS = "instant", "online", "blocks writers"
BIG_TABLE = 100_000  # rows, above which blocking a table needs consent
SMALL_TABLE = 10_000  # rows, up to which any statement counts as quick

_SYNTAX, _NO_TABLE, _TYPOS = 1064, 1146, (1054, 1064, 1136, 1146)
_NO_SUCH_KEY = (1091, 1176)
_UNDER_ANY_SETTINGS = (*_TYPOS, *_NO_SUCH_KEY, 1050, 1051, 1060, 1061, 1068, 1072)
_LONGEST_PREPARED = 20_000
_MAINTAINS_PARTITIONS = re.compile(r"\b(add|drop|truncate|analyze|check)\s++partition\b")
_SETTINGS = re.compile(r"(?<![\w$@])(?!names\b|autocommit\b)(@@[\w.]++|[a-z_]++)\s*+:?=")


class Sizes:
    """The number of rows that each table will have when a statement is sent."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._rows = catalog, dict[str, int]()
        self._made: set[str] = set()  # by a CREATE TABLE of this run

    def has_writers(self, table: str) -> bool:
        """False for a table that this run creates, and that no application can know yet."""
        return table not in self._made or bool(self._catalog.relation_kind(table))

    def of(self, table: str) -> int:
        """Counted up to the size of a big table, since the server's estimate can be far too low."""
        if table not in self._rows:
            self._rows[table], value = 0, self._catalog.session.value
            self._catalog.sender.enter()
            with suppress(*REFUSALS):
                self._rows[table] = self._count(table)
            if self._rows[table] > BIG_TABLE:
                query = "SELECT TABLE_ROWS FROM information_schema.TABLES WHERE TABLE_NAME = %s"
                estimate = value(f"{query} AND TABLE_SCHEMA = DATABASE()", table)
                self._rows[table] = max(self._rows[table], int(estimate or 0))
        return self._rows[table]

    def _count(self, table: str) -> int:
        some_rows = f"SELECT 1 FROM {quote(table)} LIMIT {BIG_TABLE + 1}"
        query = self._catalog.harmlessly(f"SELECT COUNT(*) FROM ({some_rows}) AS counted")
        return int(self._catalog.session.value(query))

    def follow(self, statement: Statement) -> None:
        """Take note of a statement that empties, fills or renames a table."""
        names = [each.name for each in statement.objects]
        self._made.update(names if statement.cursor().accept("CREATE TABLE") else ())
        if statement.verb in ("INSERT", "REPLACE", "CREATE") and statement.mentions("select"):
            first, *others = [each.table for each in tables_in(statement)] or [""]
            self._rows[first] = max(map(self.of, (first, *others)))
        elif statement.verb == "TRUNCATE" or statement.cursor().accept("DROP TABLE"):
            self._rows |= dict.fromkeys(names, 0)
        self._rows |= {new.table: self.of(old.table) for old, new in renamed_tables(statement)}


class StatementTrial:
    """For the statements of one step or one stretch of op calls, which share a session."""

    def __init__(self, catalog: Catalog, copies: Copies, sizes: Sizes, action: UsersSql) -> None:
        self._catalog, self._copies, self._sizes, self._action = catalog, copies, sizes, action
        # Under settings that cannot be followed, only what fails under any counts.
        self._has_own_settings = action.is_resumed
        self._checks_keys = True
        self.is_quick = True  # all the statements so far take no more than a moment

    def note(self, statement: Statement) -> None:
        """Take note of a statement that is not tried."""
        if statement.verb == "SET" and _SETTINGS.search(statement.code):
            self._has_own_settings = True
            if checks := re.search(
                r"(?<![\w@])(?:@@\w*+\.?)?foreign_key_checks\s*+:?=\s*+(\w*+)", statement.code
            ):
                self._checks_keys = checks[1] not in ("0", "off", "false")
        if statement.effect is Effect.COMMITS:
            self.is_quick = False
        elif self.is_quick and not statement.cursor().accept("SET", "START", "BEGIN", "COMMIT"):
            self.is_quick = all(
                self._sizes.of(s.table) <= SMALL_TABLE for s in tables_in(statement)
            )
        self._sizes.follow(statement)

    def run(self, due: Due, statement: Statement, ddl: TableDdl) -> str | None:
        """Run a table statement. Returns why it could not be judged, if so."""
        table = ddl.tables[0]
        is_alter = statement.verb == "ALTER" or bool(
            re.match(r"\w++(\s++\w++){0,3}?\s++index\b", statement.code)
        )
        try:
            if not (method := self._alter(statement, ddl) if is_alter else None):
                self._run(statement, ddl)
        except REFUSALS as error:
            return self._failed(due, statement, error)
        if method:
            rows = self._sizes.of(table)
            self._action.alters.append(Alters(statement.line, table, rows, method))
            self.is_quick &= method == INSTANT or rows <= SMALL_TABLE
            if method == BLOCKS and rows > BIG_TABLE and self._sizes.has_writers(table):
                said = f"this blocks writers of {table} (about {rows:,} rows) until it has ended"
                is_meant = (
                    Consent.BLOCKING in statement.allows
                    or _option(statement, "algorithm") == "copy"
                )
                self._action.hazards.append(
                    hazard_at(due.place, Risk.BLOCKING, said, is_accepted=is_meant)
                )
        self._sizes.follow(statement)
        return None

    def prepare(self, due: Due, statement: Statement) -> None:
        """Have the server resolve a statement that is not run, to find a typo in it."""
        is_plain = len(statement.text) < _LONGEST_PREPARED and UNKNOWN not in statement.text
        if (
            not is_plain
            or statement.has_secrets
            or self._has_own_settings
            or Consent.UNTRIED in statement.allows
        ):
            return
        text = self._copies.to_prepare(statement.text, statement.sql_mode)
        is_rows = statement.verb in ("INSERT", "REPLACE", "UPDATE", "DELETE")
        if is_rows and (
            COPY_PREFIX not in text or any(map(statement.mentions, self._copies.unknown))
        ):
            return
        if is_rows or (statement.effect is Effect.COMMITS and not statement.objects):
            try:
                context = self._context(statement)
                self._catalog.sender.run(
                    f"PREPARE {TRIAL} FROM {literal(text, context.sql_mode)}", context
                )
            except REFUSALS as error:
                number = error_number(error)
                is_ours = number != _NO_TABLE or COPY_PREFIX in str(error)
                if number == _SYNTAX or (is_rows and is_ours and number in _TYPOS):
                    self._refuse(due, statement, error)

    def _alter(self, statement: Statement, ddl: TableDdl) -> str:
        """Ask for the gentlest method first. The first one that the server accepts is its own."""
        algorithm, lock = (_option(statement, name) for name in ("algorithm", "lock"))
        tries = [("LOCK=NONE", ONLINE)] if algorithm != "copy" and not lock else []
        if not (algorithm or lock):
            # MariaDB accepts INSTANT for some copies, unless it is told to take no lock.
            no_lock = " LOCK=NONE" if self._catalog.is_mariadb else ""
            tries = [
                (f"ALGORITHM=INSTANT{no_lock}", INSTANT),
                ("ALGORITHM=INPLACE LOCK=NONE", ONLINE),
            ]
        if algorithm == "instant" or _MAINTAINS_PARTITIONS.search(statement.code):
            tries = []
        for options, method in tries:
            with suppress(*REFUSALS):
                self._run(statement, ddl, options)
                return method
        self._run(statement, ddl)
        if _MAINTAINS_PARTITIONS.search(statement.code):
            return ONLINE
        return INSTANT if algorithm == "instant" else ONLINE if lock == "none" else BLOCKS

    def _run(self, statement: Statement, ddl: TableDdl, options: str = "") -> None:
        self._copies.run(
            ddl, self._context(statement), checks_keys=self._checks_keys, options=options
        )

    def _context(self, statement: Statement) -> SessionSettings:
        mode = (statement.sql_mode or "") if self._has_own_settings else self._catalog.default_mode
        return PINNED._replace(sql_mode=mode)

    def _failed(self, due: Due, statement: Statement, error: LifekitError) -> str | None:
        number = error_number(error)
        if isinstance(error, AccessDeniedError):
            return "this account may not create the copy"
        if self._action.is_resumed:
            return "an earlier run may have sent it"
        may_be_quotes = '"' in statement.text  # under ANSI_QUOTES
        if self._has_own_settings and (may_be_quotes or number not in _UNDER_ANY_SETTINGS):
            return "it may need the file's session settings"
        # A foreign key gives its name to an index too, and the copy's has another.
        if number in _NO_SUCH_KEY and any(map(statement.mentions, self._copies.constraints)):
            return "it names a key that the copy has under another name"
        self._refuse(due, statement, error)
        return "it fails"

    def _refuse(self, due: Due, statement: Statement, error: LifekitError) -> None:
        said = self._copies.with_real_names(server_message(error.__cause__ or error))
        said = f"On empty copies of the tables, this fails: {statement.without_secrets(said)}."
        said = f"{due.place}: {statement}\n{said}"
        self._action.hazards.append(Hazard(Risk.WOULD_FAIL, due.place, said))


def _option(statement: Statement, name: str) -> str | None:
    """The value of the statement's own ALGORITHM or LOCK, unless that is DEFAULT."""
    values = "instant|nocopy|inplace|copy|none|shared|exclusive"
    found = re.search(rf"(?<![\w`]){name}\s*+=?\s*+({values})\b", statement.code)
    return found[1] if found else None
