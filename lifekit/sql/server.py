"""What differs from one server to the next in the meaning of a text."""

import re
from dataclasses import dataclass

from lifekit.sql.definition import Definition
from lifekit.sql.references import comparable

_MYSQL_ONLY = range(50700, 100000)  # version comments that MariaDB passes over


@dataclass(frozen=True)
class Server:
    version: str = "8.4.0"
    database: str = ""
    case_counts: bool = True  # in the names of tables

    @property
    def is_mariadb(self) -> bool:
        return "mariadb" in self.version.lower()

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.version)[:3]))

    def runs(self, is_for_mariadb: bool, version: int) -> bool:
        """Whether a version comment counts as code here."""
        major, minor, patch = self.release
        is_due = version <= major * 10000 + minor * 100 + patch
        if self.is_mariadb:
            return is_due and (is_for_mariadb or version not in _MYSQL_ONLY)
        return is_due and not is_for_mariadb

    def stored(self, definition: Definition) -> Definition:
        """The definition as this server stores it, with its version comments opened or dropped."""
        return definition.as_run_by(self.runs)

    def is_same(self, one: str, other: str, sql_mode: str | None = None) -> bool:
        """Whether two texts mean the same here. MariaDB takes an optimizer hint for a comment."""
        rules = {"case_counts": self.case_counts, "hints_count": not self.is_mariadb}
        return one == other or comparable(one, sql_mode, **rules) == comparable(
            other, sql_mode, **rules
        )
