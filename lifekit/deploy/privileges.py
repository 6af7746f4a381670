"""What the connected account may do, as SHOW GRANTS tells it, active roles included."""

import re
from collections.abc import Iterable

from lifekit.connection import Session
from lifekit.deploy.sqltext import unquote

_NAME = r"\*|`(?:[^`]|``)*`"
_LINE = re.compile(rf"(GRANT|REVOKE) (.+?) ON ({_NAME})\.({_NAME}) (?:TO|FROM) (.*)", re.DOTALL)


class Privileges:
    def __init__(self, session: Session) -> None:
        lines = (_LINE.fullmatch(row[0]) for row in session.rows("SHOW GRANTS"))
        self._lines = [line for line in lines if line]
        self._fold_case = bool(session.value("SELECT @@lower_case_table_names"))

    def missing(self, wanted: Iterable[str], database: str = "*", table: str = "*") -> list[str]:
        """Those of the wanted privileges that are not held on the server, database or table."""
        held: set[str] = set()
        revoked: set[str] = set()
        wanted = list(wanted)
        for verb, listed, on_database, on_table, tail in (line.groups() for line in self._lines):
            if self._covers(on_database, database) and unquote(on_table) in ("*", table):
                names = {name.strip() for name in listed.split(",")}
                if "ALL PRIVILEGES" in names:
                    names |= set(wanted) - {"GRANT OPTION"}
                if "WITH GRANT OPTION" in tail:
                    names.add("GRANT OPTION")
                (held if verb == "GRANT" else revoked).update(names)
        return [name for name in wanted if name not in held - revoked]

    def holds(self, privilege: str, database: str = "*", table: str = "*") -> bool:
        return not self.missing([privilege], database, table)

    def _covers(self, pattern: str, database: str) -> bool:
        """A grant's database is a LIKE pattern."""
        if "*" in (pattern, database):
            return pattern == "*"
        wildcards = {"%": ".*", "_": "."}
        parts = re.findall(r"\\.|.", unquote(pattern))
        expression = "".join(wildcards.get(part) or re.escape(part[-1]) for part in parts)
        return bool(re.fullmatch(expression, database, re.IGNORECASE if self._fold_case else 0))
