"""Read-only questions about the live server."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from lifekit.db.connection import SQL_MODE, Row, Session
from lifekit.db.diagnosis import NO_SUCH_TABLE, REFUSALS, WOULD_WRITE, error_number
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.privileges import Privileges
from lifekit.deploy.database.sender import Sender
from lifekit.deploy.database.statements import grant_holder
from lifekit.errors import AccessDeniedError, DatabaseError, DeployError, LifekitError
from lifekit.sql.definition import (
    Definition,
    Key,
    Kind,
    SessionSettings,
    parse_qualified,
    with_host,
)
from lifekit.sql.grants import Grant, grants_in
from lifekit.sql.lexer import as_valid_text, literal, quote
from lifekit.sql.server import Server

# Runs a statement that a throwaway database's account may not, and returns whether it has.
Deputy: TypeAlias = Callable[[Callable[[str], list[Row]], str], bool]
_READ_ONLY = ("super_read_only", "read_only", "innodb_read_only", "transaction_read_only")
# Asking for one setting takes the server as long as asking for many.
_OFTEN_ASKED = (
    *_READ_ONLY,
    *("partial_revokes", "automatic_sp_privileges", "binlog_format"),
    *("log_bin", "log_bin_trust_function_creators"),
)
# The server files a routine's grants under names whose UTF-8 bytes it has taken for latin1.
_MENDED = "IFNULL(CONVERT(CAST(CONVERT({0} USING latin1) AS BINARY) USING utf8mb4), {0})"
_ROUTINE_GRANTS = (
    f"SELECT CONCAT(Routine_type), {_MENDED.format('Routine_name')} AS name, "
    f"{_MENDED.format('User')}, Host, CONCAT(Proc_priv) FROM mysql.procs_priv "
    "WHERE Db IN (DATABASE(), CONVERT(CAST(DATABASE() AS BINARY) USING latin1)) "
    "AND Proc_priv <> '' AND Routine_type IN ('PROCEDURE', 'FUNCTION')"
)
_AT_ONCE = 250
_FEW_NAMES = 50  # past this, listing all objects of a kind is quicker than naming them


class UnknownSyntaxError(DeployError):
    """The server shows an object in a form that is newer than lifekit."""


class Snapshot:
    """The objects that were there at one moment."""

    def __init__(self, found: Iterable[LiveObject], server: Server) -> None:
        self._server = server
        self._objects = {self._key(live.kind, live.name): live for live in found}

    def __iter__(self) -> Iterator[LiveObject]:
        return iter(self._objects.values())

    def of_kind(self, kind: Kind) -> list[LiveObject]:
        return [live for live in self if live.kind is kind]

    def named(self, kind: Kind, name: str) -> LiveObject | None:
        return self._objects.get(self._key(kind, name))

    def find(self, definition: Definition) -> LiveObject | None:
        return self.named(definition.kind, definition.name)

    def rival(self, definition: Definition) -> LiveObject | None:
        """The view that has a table's name, or the table that has a view's."""
        other = {Kind.TABLE: Kind.VIEW, Kind.VIEW: Kind.TABLE}.get(definition.kind)
        return self.named(other, definition.name) if other else None

    def _key(self, kind: Kind, name: str) -> Key:
        is_cased = kind in (Kind.TABLE, Kind.VIEW) and self._server.case_counts
        return kind, name if is_cased else name.lower()


class Catalog:
    def __init__(
        self,
        session: Session,
        version_table: str = "`alembic_version`",
        deputy: Deputy | None = None,
    ) -> None:
        self.session, self.deputy = session, deputy
        self.sender = Sender(self._send)
        self.version_table = version_table  # quoted
        database, account, version, folds_case, self.default_mode = session.rows(
            "SELECT DATABASE(), CURRENT_USER(), VERSION(), @@lower_case_table_names, "
            "@@GLOBAL.sql_mode"
        )[0]
        self.database: str = database
        self.account: str = account
        self.version: str = version
        self.server = Server(version, database or "", not folds_case)
        self.is_mariadb = self.server.is_mariadb
        self._variables: dict[str, str | None] = {}
        self._modes: dict[str, str] = {}
        self._parsed: dict[tuple[object, ...], Definition] = {}

    def on(self, session: Session) -> "Catalog":
        """A catalog on another connection, which shares the texts that this one has parsed."""
        other = Catalog(session, self.version_table, self.deputy)
        other._parsed = self._parsed
        return other

    def _send(self, statement: str) -> None:
        if not (self.deputy and self.deputy(self.session.rows, statement)):
            self.session.run(statement)

    @cached_property
    def privileges(self) -> Privileges:
        return Privileges(self.session, has_wildcards=self.has_grant_wildcards)

    @cached_property
    def has_grant_wildcards(self) -> bool:
        return self.variable("partial_revokes") != "ON"

    @property
    def read_only(self) -> str | None:
        """The name of the setting that makes this server read-only, if one does."""
        return next((s for s in _READ_ONLY if self.variable(s) not in (None, "OFF")), None)

    @cached_property
    def collation(self) -> str:
        """The database's default collation."""
        return str(
            self.session.value(
                "SELECT DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA "
                "WHERE SCHEMA_NAME = DATABASE()"
            )
        )

    @cached_property
    def default_collations(self) -> dict[str, str]:
        query = "SELECT CHARACTER_SET_NAME, DEFAULT_COLLATE_NAME FROM information_schema"
        return dict(self.session.rows(f"{query}.CHARACTER_SETS"))

    def variable(self, name: str) -> str | None:
        """A server setting, or None where this server has no such thing."""
        if name not in self._variables:
            names = [each for each in (name, *_OFTEN_ASKED) if each not in self._variables]
            query = f"SHOW VARIABLES WHERE Variable_name IN ({', '.join(map(literal, names))})"
            found = {each: str(value) for each, value in self.session.rows(query)}
            self._variables |= dict.fromkeys(names) | found
        return self._variables[name]

    def spelled_out(self, sql_mode: str) -> str:
        """A mode as the server stores it: ANSI, for one, stands for several."""
        if sql_mode not in self._modes:
            try:
                self.session.run("SET SESSION sql_mode = %s", sql_mode)
            except DatabaseError as error:
                raise DeployError(
                    f"This server does not know the sql_mode '{sql_mode}'. {error} Take that part "
                    "out of the files that set it, and out of their frozen copies."
                ) from error
            self._modes[sql_mode] = self.session.value("SELECT @@SESSION.sql_mode")
            self.session.run(f"SET SESSION sql_mode = '{SQL_MODE}'")
        return self._modes[sql_mode]

    def harmlessly(self, query: str) -> str:
        """The query, made read-only on MariaDB, which may run a view's functions to open it."""
        return f"SET STATEMENT tx_read_only = 1 FOR {query}" if self.is_mariadb else query

    def rows_if_any(self, query: str, *values: object) -> list[Row]:
        """A query's rows, or none if its table does not exist."""
        try:
            return self.session.rows(query, *values)
        except LifekitError as error:
            if error_number(error) == NO_SUCH_TABLE:
                return []
            raise

    def revisions(self) -> tuple[str, ...]:
        """The database's revisions: none before the first upgrade, and several after a branch."""
        rows = self.rows_if_any(f"SELECT version_num FROM {self.version_table}")
        return tuple(row[0] for row in rows)

    def snapshot(self, subjects: Iterable[Definition] | None = None) -> Snapshot:
        """Every object, or at least those that bear on the given ones."""
        names: dict[Kind, set[str]] = {kind: set() for kind in KINDS}
        for subject in (each for each in subjects or () if each.kind in KINDS):
            names[subject.kind].add(subject.name)
            if KINDS[subject.kind].has_grants:
                names[Kind.PROCEDURE].add(grant_holder(subject))
        names[Kind.TABLE] = names[Kind.VIEW] = names[Kind.TABLE] | names[Kind.VIEW]
        wanted = {kind: named for kind, named in names.items() if named or subjects is None}
        found = (
            live
            for kind, named in wanted.items()
            for live in self.objects(kind, () if kind is Kind.TRIGGER else named)
        )
        return Snapshot(found, self.server)

    def objects(self, kind: Kind, names: Collection[str] = ()) -> list[LiveObject]:
        """The objects of a kind. With names, at least those that have one of them."""
        query, values = KINDS[kind].select(), list(names) if len(names) <= _FEW_NAMES else []
        if self.is_mariadb and len({name.lower() for name in values}) < len(values):
            values = []  # it would look up only one of two names that differ in letter case
        if values:
            query += f" AND {KINDS[kind].columns['name']} IN ({', '.join(['%s'] * len(values))})"
        rows = self.session.rows(self.harmlessly(query), *values)
        return [
            LiveObject(
                kind,
                name,
                with_host(definer),
                SessionSettings(*row),
                under,
                rendering,
                security,
                extra,
                self._definition,
            )
            for name, definer, *row, under, rendering, security, extra in sorted(rows)
        ]

    def find(self, kind: Kind, name: str) -> LiveObject | None:
        return Snapshot(self.objects(kind, [name]), self.server).named(kind, name)

    def relation_kind(self, name: str) -> Kind | None:
        return next((kind for kind in (Kind.TABLE, Kind.VIEW) if self.find(kind, name)), None)

    def column_names(self, name: str) -> list[str]:
        rows = self.session.rows(
            "SELECT COLUMN_NAME FROM information_schema.COLUMNS "
            "WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = %s ORDER BY ORDINAL_POSITION",
            name,
        )
        return [row[0] for row in rows]

    def sees_all_procedures(self) -> bool:
        """Whether the account sees every routine. If not, a missing one may only be hidden."""
        enough = ["EXECUTE", "ALTER ROUTINE", "CREATE ROUTINE"]
        return (
            self.privileges.missing(enough, self.database) != enough
            or self.privileges.holds("SHOW_ROUTINE")
            or self.privileges.holds("SELECT", *(["mysql", "proc"] if self.is_mariadb else []))
        )

    def all_routine_grants(self) -> dict[Key, list[Grant]] | None:
        grants: dict[Key, list[Grant]] = {}
        try:
            rows = self.session.rows(_ROUTINE_GRANTS)
        except AccessDeniedError:
            return None
        for grant in grants_in(rows):
            grants.setdefault((Kind(grant.on), grant.name.lower()), []).append(grant)
        return grants

    def grants_on(self, kind: Kind, name: str) -> list[Grant]:
        """What is granted on a routine. The account must see them."""
        query = f"{_ROUTINE_GRANTS} AND Routine_type = '{kind}' HAVING name = {literal(name)}"
        return grants_in(self.session.rows(query))

    def account_exists(self, account: str) -> bool | None:
        """Whether an account exists. None if this account may not tell."""
        if account == self.account:
            return True
        spellings = {account, account.removesuffix("%")}  # a MariaDB role has no host
        return None if self._accounts is None else bool(spellings & self._accounts)

    @cached_property
    def _accounts(self) -> set[str] | None:
        try:
            rows = self.session.rows("SELECT User, Host FROM mysql.user")
        except AccessDeniedError:
            return None
        return {f"{user}@{host}" for user, host in rows}

    def tables_without_transactions(self) -> set[tuple[str, str]]:
        """The database and lower-case name of each such table, and of views on one."""
        query = (
            "SELECT TABLE_SCHEMA, LOWER(TABLE_NAME) FROM information_schema.TABLES "
            "WHERE ENGINE <> 'InnoDB' "
            "AND TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql')"
        )
        plain = self.session.rows(self.harmlessly(query))
        views = [
            (self.database, view.key[1])
            for view in (self.objects(Kind.VIEW) if plain else ())
            if any(name in (view.rendering or name).lower() for _, name in plain)
        ]
        return {*plain, *views}

    def read_ahead(self, lives: Iterable[LiveObject | None]) -> None:
        """Fetch many objects' texts together. What fails is left to be read, and to fail, alone."""
        unread = [live for live in lives if live and "definition" not in vars(live)]
        for at in range(0, len(unread), _AT_ONCE):
            batch = unread[at : at + _AT_ONCE]
            answers = self.session.script([self._showing(each) for each in batch])
            shown: list[list[Row]] = []
            with suppress(*REFUSALS):
                shown.extend(answers)
            for live, rows in zip(batch, shown, strict=False):
                with suppress(UnknownSyntaxError):
                    vars(live)["definition"] = self._definition(live, rows[0])

    def definitions(self, lives: Collection[LiveObject]) -> list[Definition]:
        """The objects' definitions, less those that cannot be read or parsed."""
        self.read_ahead(lives)
        found = []
        for live in lives:
            with suppress(UnknownSyntaxError):
                found += [live.definition] if live.definition else []
        return found

    def has_changed(self, live: LiveObject, shown: Row | None = None) -> bool:
        """Whether the object has changed since it was observed. `shown` is a fresh SHOW CREATE."""
        try:
            return live.is_observed and self._definition(live, shown) != live.definition
        except DatabaseError:  # it is gone
            return True

    def _definition(self, live: LiveObject, shown: Row | None = None) -> Definition | None:
        # information_schema unescapes a body; SHOW CREATE gives it as it was sent.
        kind = KINDS[live.kind]
        try:
            text = (shown or self.session.rows(self._showing(live))[0])[kind.show_column]
        except AccessDeniedError as error:
            text = self._unopened_view(live) if error_number(error) == WOULD_WRITE else None
        facts = (text, live.name, live.definer, live.context, live.rendering)
        if text and facts not in self._parsed:
            self._parsed[facts] = self._parse(text, live)
        return self._parsed.get(facts)

    def _showing(self, live: LiveObject) -> str:
        return self.harmlessly(KINDS[live.kind].show(live.name))

    def _unopened_view(self, live: LiveObject) -> str | None:
        query = (
            "SELECT ALGORITHM, CHECK_OPTION FROM information_schema.VIEWS "
            "WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = %s"
        )
        ((algorithm, checks),) = self.session.rows(self.harmlessly(query), live.name)
        head = f"CREATE ALGORITHM={algorithm} SQL SECURITY {live.security} VIEW {quote(live.name)}"
        tail = "" if checks == "NONE" else f" WITH {checks} CHECK OPTION"
        return live.rendering and f"{head} AS {live.rendering}{tail}"

    def _parse(self, stored: str | bytes, live: LiveObject) -> Definition:
        kind = KINDS[live.kind]
        text, context = self._as_sent(as_valid_text(stored, live.sql_mode), live.context)
        try:
            shown = parse_qualified(text, context)[1].with_definer(live.definer)
        except ValueError as error:
            raise UnknownSyntaxError(f"lifekit cannot read the {live}: {error}.") from None
        shown = kind.unambiguous(replace(shown, name=live.name), live, self.server)
        return kind.tidy(shown, self.server)

    def _as_sent(self, text: str, context: SessionSettings) -> tuple[str, SessionSettings]:
        """The text as its author sent it, which was UTF-8 even if the client claimed otherwise."""
        charset = context.charset or "utf8mb4"
        if text.isascii() or charset.startswith("utf8"):
            return text, context
        sent = self.session.value(f"SELECT HEX(CONVERT(%s USING {quote(charset)}))", text)
        with suppress(UnicodeError):
            return bytes.fromhex(sent).decode(), context
        return text, context._replace(charset="utf8mb4")
