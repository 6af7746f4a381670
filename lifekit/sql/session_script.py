"""Follow the SET statements with which dumps and editors surround a definition."""

from lifekit.sql.anatomy import Cursor
from lifekit.sql.blocks import Fragment
from lifekit.sql.definition import SessionSettings
from lifekit.sql.lexer import scan, value_of
from lifekit.sql.nesting import outermost
from lifekit.sql.set_list import Assignment, is_server_wide, set_list
from lifekit.text import excerpt

_FIELDS = {
    "sql_mode": "sql_mode",
    "character_set_client": "charset",
    "collation_connection": "collation",
    "time_zone": "time_zone",
}
_UNKNOWN = "\0"  # the value of a user variable that only the server could work out


class SessionScript:
    """The session settings that a file's SET statements have made so far."""

    def __init__(self) -> None:
        self._values: dict[str, str | None] = {}  # settings, and @variables

    @property
    def context(self) -> SessionSettings:
        return SessionSettings(*map(self._values.get, SessionSettings._fields))

    def obey(self, statement: str) -> None:
        """Follow a SET. Raises ValueError if its effect on a stored object cannot be told."""
        mode = self.context.sql_mode
        for each in set_list(Fragment(scan(statement, mode))):
            cursor = Cursor(each.target.text, mode)
            if each.value.tokens:
                self._assign(_variable(cursor), each, mode)
            elif cursor.accept("NAMES", "CHARACTER SET"):
                self._set("charset", None if cursor.accept("DEFAULT") else cursor.string())
                self._set("collation", cursor.string() if cursor.accept("COLLATE") else None)
            if cursor.peek():
                raise ValueError(f"{excerpt(statement)} cannot be followed")

    def _assign(self, name: str, assignment: Assignment, mode: str | None) -> None:
        value = self._value(assignment.value, mode)
        if name == "character_set_connection":
            if value not in (None, self.context.charset):
                raise ValueError(f"it sets {name}; set collation_connection instead")
        elif name.startswith("@"):
            self._set(name, value)
        elif name in _FIELDS:  # no stored object remembers any other setting
            if is_server_wide(assignment.target):
                raise ValueError(f"it sets {name} for the whole server; leave out the scope")
            if value == _UNKNOWN:
                raise ValueError(
                    f"the value {excerpt(assignment.value.text)} has to be written out"
                )
            self._set(_FIELDS[name], value)

    def _set(self, name: str, value: str | None) -> None:
        if value is not None and name in ("charset", "collation", "sql_mode"):
            value = value.upper() if name == "sql_mode" else value.lower()
        self._values[name] = value

    def _value(self, expression: Fragment, mode: str | None) -> str | None:
        """What an expression comes to. None stands for the server's own setting."""
        if len(expression.tokens) == 1:
            return None if expression.words == ["DEFAULT"] else value_of(expression.text, mode)
        if expression.words[:2] == ["IFNULL", "("]:  # HeidiSQL's way to restore a setting
            expression = expression.part(2, outermost(expression.words, [","], 2))
        cursor = Cursor(expression.text, mode)
        name = _variable(cursor)
        if expression.words[:1] != ["@"] or cursor.peek():
            return _UNKNOWN
        return None if is_server_wide(expression) else self._values.get(_FIELDS.get(name, name))


def _variable(cursor: Cursor) -> str:
    """Read a setting's name without its scope, or a user variable's with its @."""
    if not cursor.accept("@ @") and cursor.accept("@"):
        return "@" + cursor.string().lower()
    cursor.accept("SESSION", "LOCAL", "GLOBAL", "PERSIST", "PERSIST_ONLY")
    cursor.accept(".")
    return cursor.string().lower()
