"""Follow the SET statements with which dumps and editors surround a definition."""

from lifekit.sql.anatomy import Cursor
from lifekit.sql.definition import SessionSettings
from lifekit.sql.lexer import scan, value_of
from lifekit.text import excerpt

_FIELDS = {
    "sql_mode": "sql_mode",
    "character_set_client": "charset",
    "collation_connection": "collation",
    "time_zone": "time_zone",
}
_UNKNOWN = "\0"  # the value of a user variable that only the server could work out


class SessionScript:
    def __init__(self) -> None:
        self._values: dict[str, str | None] = {}  # settings, and @variables

    @property
    def context(self) -> SessionSettings:
        return SessionSettings(*map(self._values.get, SessionSettings._fields))

    def obey(self, statement: str) -> None:
        cursor = Cursor(statement, self.context.sql_mode)
        while cursor.accept("SET", ","):
            if cursor.accept("NAMES", "CHARACTER SET"):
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
        value = self._value(expression)
        if name == "character_set_connection":
            if value not in (None, self.context.charset):
                raise ValueError(f"it sets {name}; set collation_connection instead")
        elif name.startswith("@"):
            self._set(name, value)
        elif name in _FIELDS:  # no stored object remembers any other setting
            if is_global:
                raise ValueError(f"it sets {name} for the whole server; leave out the scope")
            if value == _UNKNOWN:
                raise ValueError(f"the value {excerpt(expression)} has to be written out")
            self._set(_FIELDS[name], value)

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
        is_saved = cursor.accept("IFNULL (")  # HeidiSQL's way to restore a setting
        is_variable = cursor.peek() == "@"
        is_global, name = _variable(cursor)
        if not is_variable or cursor.peek() != ("," if is_saved else ""):
            return _UNKNOWN
        return None if is_global else self._values.get(_FIELDS.get(name, name))


def _variable(cursor: Cursor) -> tuple[bool, str]:
    """Whether it is the whole server's, and its name: a user variable's with its @."""
    if not cursor.accept("@ @") and cursor.accept("@"):
        return False, "@" + cursor.string().lower()
    scope = cursor.accept("SESSION", "LOCAL", "GLOBAL", "PERSIST", "PERSIST_ONLY")
    cursor.accept(".")
    return scope not in ("", "SESSION", "LOCAL"), cursor.string().lower()
