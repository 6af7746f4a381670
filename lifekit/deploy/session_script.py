"""Follow the SET statements with which dumps and editors surround a definition."""

from lifekit.deploy.anatomy import Cursor
from lifekit.deploy.definition import Context
from lifekit.deploy.sqltext import scan, value_of
from lifekit.text import excerpt

_FIELDS = {
    "sql_mode": "sql_mode",
    "character_set_client": "charset",
    "collation_connection": "collation",
    "time_zone": "time_zone",
}
# Dumps set these, and no stored object remembers them.
_FORGOTTEN = {"character_set_results", "unique_checks", "foreign_key_checks", "sql_notes"}
_FORGOTTEN |= {"sql_log_bin", "gtid_purged", "note_verbosity", "autocommit"}


class SessionScript:
    def __init__(self) -> None:
        self._values: dict[str, str | None] = {}  # settings by Context's names, and @variables

    @property
    def context(self) -> Context:
        return Context(*map(self._values.get, Context._fields))

    def obey(self, statement: str) -> None:
        cursor = Cursor(statement, self.context.sql_mode)
        while cursor.accept("SET", ","):
            if cursor.accept("NAMES"):
                self._set("charset", None if cursor.accept("DEFAULT") else cursor.string())
                self._set("collation", cursor.string() if cursor.accept("COLLATE") else None)
            else:
                self._assign(cursor)
        if cursor.peek():
            raise ValueError(f"{excerpt(statement)} cannot be followed")

    def _assign(self, cursor: Cursor) -> None:
        is_global, name = _variable(cursor)
        if not cursor.accept("=", ": ="):
            raise ValueError(f"{excerpt(cursor.text)} cannot be followed")
        expression = cursor.skip_to([","])
        if name in _FORGOTTEN:
            return
        if is_global or not (name in _FIELDS or name.startswith("@")):
            raise ValueError(f"it sets {name}, which is no part of any stored object")
        self._set(_FIELDS.get(name, name), self._value(expression))

    def _set(self, name: str, value: str | None) -> None:
        if value is not None and name in ("charset", "collation", "sql_mode"):
            value = value.upper() if name == "sql_mode" else value.lower()
        self._values[name] = value

    def _value(self, expression: str) -> str | None:
        """None stands for the server's own setting."""
        mode = self.context.sql_mode
        tokens = scan(expression, mode)
        if len(tokens) == 1:
            return None if expression.upper() == "DEFAULT" else value_of(expression, mode)
        cursor = Cursor(expression, mode)
        is_global, name = _variable(cursor)
        if cursor.peek() or not expression.startswith("@"):
            raise ValueError(f"the value {excerpt(expression)} has to be written out")
        return None if is_global else self._values.get(_FIELDS.get(name, name))


def _variable(cursor: Cursor) -> tuple[bool, str]:
    """Whether it is the whole server's, and its name: a user variable's with its @."""
    if not cursor.accept("@ @") and cursor.accept("@"):
        return False, "@" + cursor.string().lower()
    scope = cursor.accept("SESSION", "LOCAL", "GLOBAL", "PERSIST", "PERSIST_ONLY")
    cursor.accept(".")
    return scope not in ("", "SESSION", "LOCAL"), cursor.string().lower()
