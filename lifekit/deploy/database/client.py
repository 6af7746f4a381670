"""A connection that behaves as the mysql client's does, and the flags in its replies."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mysql.connector import Error as DriverError
from mysql.connector.constants import ClientFlag, ServerFlag
from sqlalchemy import URL, Engine, event

from lifekit.db import connect_options, driver, target
from lifekit.db.connection import Row, Session, with_patience
from lifekit.db.diagnosis import diagnose_login, diagnose_plainly
from lifekit.db.local_home import DRIVER

_ROWS_AT_ONCE = 1000
_OTHER_DRIVERS_NAMES = {"passwd": "password", "read_default_file": "option_files"}


class Result(NamedTuple):
    columns: list[str]
    types: list[int]
    rows: list[tuple[bytes | None, ...]]  # the first ones
    row_count: int


@dataclass
class Reply:
    results: list[Result] = field(default_factory=list)
    warnings: int = 0


class _Connection(driver.MySQLConnection):
    @property
    def python_charset(self) -> str:
        return "latin-1"  # which reads a column's name in whatever character set a file chose


class Client:
    """A step file's connection. It sends nothing unasked, which could change the file's session."""

    def __init__(self, connection: Any) -> None:
        self._connection, self._flags = connection, 0
        self.send("SET NAMES utf8mb4, autocommit = 1")
        self.id = int(self.rows("SELECT 0 + CONNECTION_ID() LIMIT 1")[0][0])

    @property
    def is_in_transaction(self) -> bool:
        return bool(self._flags & ServerFlag.STATUS_IN_TRANS)

    @property
    def autocommits(self) -> bool:
        return bool(self._flags & ServerFlag.STATUS_AUTOCOMMIT)

    @property
    def has_escapes(self) -> bool:
        return not self._flags & ServerFlag.STATUS_NO_BACKSLASH_ESCAPES

    def send(self, statement: str | bytes, most_rows: int | None = 0) -> Reply:
        """Send one statement, never several, and keep up to `most_rows` of each result."""
        reply = Reply()
        try:
            for status in self._connection.cmd_query_iter(statement):
                if "columns" in status:
                    result, status = self._read_rows(status["columns"], most_rows)
                    reply.results.append(result)
                self._flags, reply.warnings = status["status_flag"], status["warning_count"]
        except DriverError as error:
            raise diagnose_plainly(error) from error
        return reply

    def rows(self, query: str) -> list[Row]:
        """A query's rows, with every value as text."""
        rows = (row for result in self.send(query, None).results for row in result.rows)
        return [tuple(None if v is None else v.decode(errors="replace") for v in r) for r in rows]

    def _read_rows(self, columns: list[Row], most: int | None) -> tuple[Result, dict[str, int]]:
        kept: list[Row] = []
        count, status = 0, None
        while not status:
            rows, status = self._connection.get_rows(_ROWS_AT_ONCE, raw=True)
            kept += rows if most is None else rows[: most - len(kept)]
            count += len(rows)
        names = [name.encode("latin-1").decode(errors="replace") for name, *_ in columns]
        return Result(names, [column[1] for column in columns], kept, count), status


@contextmanager
def client_for(login: Mapping[str, Any]) -> Iterator[Client]:
    """Open a client. It uses the pure driver, since only that shows every status flag."""
    options = {"autocommit": True, "client_flags": [-ClientFlag.MULTI_STATEMENTS]}
    kept = {k: v for k, v in login.items() if k not in ("database", "charset", "collation")}
    try:
        connection = with_patience(lambda: driver.connect(kept | options, _Connection))
    except (DriverError, OSError) as error:
        raise diagnose_login(error, "the server for a step") from error
    try:
        yield Client(connection)
    finally:
        with suppress(DriverError, OSError):
            connection.shutdown() if connection.unread_result else connection.close()


def login_of(session: Session) -> dict[str, Any]:
    """What `client_for` needs to reach the same server as the same account."""
    engine = session.connection.engine
    if own := engine.get_execution_options().get("lifekit_url"):
        return target.connect_arguments(own)
    given = engine.url.translate_connect_args(username="user") | _arguments_of(engine)
    given |= {f"ssl_{name}": x for name, x in dict(_mapping(given.get("ssl"))).items()}
    named = {_OTHER_DRIVERS_NAMES.get(name, name): x for name, x in given.items() if x is not None}
    query = {k: str(v) for k, v in named.items() if k in {*connect_options.TYPES, "option_files"}}
    has_tls = session.rows("SHOW STATUS LIKE 'Ssl_cipher'")[0][1]
    if has_tls and not any(name.startswith("ssl") for name in query):
        query["ssl_mode"] = "REQUIRED"
    return target.connect_arguments(URL.create(DRIVER, query=query))


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _arguments_of(engine: Engine) -> dict[str, Any]:
    """The arguments that a project's engine gives its driver, seen by making a connection."""
    seen: dict[str, Any] = {}

    def note(_dialect: object, _record: object, _args: object, given: dict[str, Any]) -> None:
        seen.update(given)

    event.listen(engine, "do_connect", note)
    try:
        engine.pool.recreate().connect().invalidate()
    finally:
        event.remove(engine, "do_connect", note)
    return seen
