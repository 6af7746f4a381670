"""What the connected account may do, as SHOW GRANTS tells it, active roles included."""

import re
from collections.abc import Iterable

from lifekit.db.connection import Session
from lifekit.sql.lexer import quote, unquote

_NAME = r"\*|`(?:[^`]|``)*`"
_LINE = re.compile(rf"(GRANT|REVOKE) (.+?) ON ({_NAME})\.({_NAME}) (?:TO|FROM) (.*)", re.DOTALL)
_WILDCARDS = {"%": ".*", "_": "."}


class Privileges:
    def __init__(self, session: Session, *, has_wildcards: bool) -> None:
        lines = (_LINE.fullmatch(row[0]) for row in session.rows("SHOW GRANTS"))
        self._lines = [line.groups() for line in lines if line]
        self._case = re.IGNORECASE if session.value("SELECT @@lower_case_table_names") else 0
        self._has_wildcards = has_wildcards

    def missing(self, wanted: Iterable[str], database: str = "*", table: str = "*") -> list[str]:
        """Those of the wanted privileges that are not held on the server, database or table."""
        held: set[str] = set()
        revoked: set[str] = set()
        wanted = list(wanted)
        scopes = [("*", "*"), (quote(database), quote(table))]
        scopes += [(pattern, "*") for pattern in self._patterns_for(database)]
        for verb, listed, on_database, on_table, tail in self._lines:
            if (on_database, on_table) in scopes:
                names = {name.strip() for name in listed.split(",")}
                if "ALL PRIVILEGES" in names:
                    names |= set(wanted) - {"GRANT OPTION"}
                if "WITH GRANT OPTION" in tail:
                    names.add("GRANT OPTION")
                (held if verb == "GRANT" else revoked).update(names)
        return [name for name in wanted if name not in held - revoked]

    def holds(self, privilege: str, database: str = "*", table: str = "*") -> bool:
        return not self.missing([privilege], database, table)

    def holds_everywhere(self, privilege: str) -> bool:
        """Whether it is held on the server, and no partial revoke exempts a user's database."""
        exempt = {unquote(database) for verb, _, database, *_ in self._lines if verb == "REVOKE"}
        return all(self.holds(privilege, each) for each in {"*", *exempt} - {"mysql", "sys"})

    def more_than_listed(self, databases: Iterable[str]) -> list[str]:
        """These databases, less any that the account sees only by SHOW VIEW on the server."""
        if not self.holds("SHOW VIEW") or self.holds("SELECT") or self.holds("SHOW DATABASES"):
            return list(databases)
        named = {on_database for _, _, on_database, _, _ in self._lines}
        return [each for each in databases if quote(each) in named or self._patterns_for(each)]

    def pattern_for(self, database: str) -> str | None:
        """The quoted name in the database-level grant that is likeliest to count."""
        return next(iter(self._patterns_for(database)), None)

    def _patterns_for(self, database: str) -> list[str]:
        """The patterns of the database-level grants that may apply to a database.

        They are LIKE patterns, of which MySQL uses one, not their union. An exact name wins.
        Servers rank wildcards in ways of their own, so any of those may.
        """
        matches: list[tuple[int, int, str]] = []
        for _, _, pattern, table, _ in self._lines:
            if table == "*" and "*" not in (pattern, database):
                expression = self._as_regex(unquote(pattern))
                if re.fullmatch("".join(expression), database, self._case):
                    matches.append((expression.count(".*"), expression.count("."), pattern))
        exact = [pattern for *wildcards, pattern in matches if not any(wildcards)]
        return exact or [pattern for *_, pattern in sorted(matches)]

    def _as_regex(self, pattern: str) -> list[str]:
        if not self._has_wildcards:
            return [re.escape(pattern)]
        parts = re.findall(r"\\.|.", pattern)
        return [_WILDCARDS.get(part) or re.escape(part[-1]) for part in parts]
