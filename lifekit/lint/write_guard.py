"""Keep lint from writing, although MariaDB's PREPARE may run a stored function."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lifekit.deploy.database.catalog import Catalog
from lifekit.errors import AccessDeniedError, LifekitError
from lifekit.lint.placeholders import TARGET
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import Edit, scan, spliced
from lifekit.sql.references import calls, names_used

_CALLABLE = """
    SELECT LOWER(ROUTINE_SCHEMA), LOWER(ROUTINE_NAME), ROUTINE_TYPE = 'FUNCTION'
    FROM information_schema.ROUTINES WHERE ROUTINE_TYPE <> 'PROCEDURE'
"""
_IS_A_REPLICA = """
    SELECT @@gtid_slave_pos <> '' OR VARIABLE_VALUE > 0
    FROM information_schema.GLOBAL_STATUS WHERE VARIABLE_NAME = 'SLAVES_RUNNING'
"""


class WriteGuard:
    """Makes a MariaDB session read-only for statements that could reach a stored function."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._sender = catalog, catalog.sender
        self._is_writable = True
        self._functions: set[tuple[str, str]] = set()
        self._packages: set[str] = set()
        self._calling_views: set[str] = set()
        self.may_create_tables = True

    @contextmanager
    def session(self) -> Iterator[None]:
        is_unlogged = self._stop_logging()
        if self._catalog.is_mariadb:
            self.allow_writes(False)
            self._find_functions()
        yield
        self.allow_writes(True)
        if is_unlogged:
            self._sender.send("SET SESSION sql_log_bin = 1")

    def allow_writes(self, is_allowed: bool) -> None:
        if is_allowed != self._is_writable:
            self._sender.send(f"SET SESSION TRANSACTION READ {'WRITE' if is_allowed else 'ONLY'}")
            self._is_writable = is_allowed

    def to_prepare(self, text: str, sql_mode: str | None) -> str:
        """The text made safe to prepare, with a built-in function in place of each stored one.

        The session also becomes read-only if the text reads a view that may call one.
        """
        if not self._catalog.is_mariadb:
            return text
        self.allow_writes(not names_used(text, sql_mode)[0] & self._calling_views)
        return spliced(text, self._replacements(text, sql_mode))

    def _replacements(self, text: str, sql_mode: str | None) -> Iterator[Edit]:
        """For each call of a stored function, FIELD( in place of its name and parenthesis."""
        tokens, own = scan(text, sql_mode), self._catalog.database.lower()
        for call in (each for each in calls(tokens) if not each.is_procedure):
            home = (call.database or own).lower()
            if (home, call.name.lower()) in self._functions or home in self._packages - {own}:
                is_bare = [token[0] for token in tokens[call.at + 2 : call.at + 3]] == [")"]
                new = f"FIELD({TARGET}, 0{'' if is_bare else ', '}"
                yield tokens[call.first].start(), tokens[call.at + 1].end(), new

    def _find_functions(self) -> None:
        """List the stored functions and packages, and the views that may call them."""
        rows = self._catalog.session.rows
        for database, name, is_function in rows(_CALLABLE):
            self._functions.add((database, name)) if is_function else self._packages.add(name)
        callable_names = {name for _, name in self._functions} | self._packages
        plain = {
            live.key[1]: names_used(live.rendering, None)
            for live in self._catalog.objects(Kind.VIEW)
            if live.rendering
        }
        views = rows(
            "SELECT LOWER(TABLE_NAME), TABLE_SCHEMA = DATABASE() FROM information_schema.TABLES "
            "WHERE TABLE_TYPE = 'VIEW'"
        )
        # A view whose text is unknown may call anything.
        calling = {name for name, is_ours in views if not (is_ours and name in plain)}
        calling |= {name for name, (_, called) in plain.items() if called & callable_names}
        while calling - self._calling_views:
            self._calling_views |= calling
            calling = {name for name, (read, _) in plain.items() if read & self._calling_views}

    def _stop_logging(self) -> bool:
        """Switch the binary log off if it would hold temporary tables, and return True if so.

        On a replica, a logged temporary table would be a transaction that the primary lacks.
        """
        catalog = self._catalog
        logging_formats = ("STATEMENT", "MIXED") if catalog.is_mariadb else ("STATEMENT",)
        is_logging = catalog.variable("log_bin") == catalog.variable("sql_log_bin") == "ON"
        if not (is_logging and catalog.variable("binlog_format") in logging_formats):
            return False
        with suppress(AccessDeniedError):
            self._sender.send("SET SESSION sql_log_bin = 0")
            return True
        if catalog.is_mariadb and catalog.variable("read_only") == "OFF":
            with suppress(LifekitError):
                self.may_create_tables = not catalog.session.value(_IS_A_REPLICA)
        return False
