"""Read-only questions about the live server."""

import re
from dataclasses import dataclass
from functools import cached_property

from lifekit import history
from lifekit.connection import Session, quote
from lifekit.deploy.definition import Definition, Kind, parse
from lifekit.deploy.privileges import Privileges
from lifekit.deploy.statements import grant_holder
from lifekit.errors import AccessDeniedError, NotMigratedError


@dataclass(frozen=True)
class LiveProcedure:
    definition: Definition | None  # None if this account may not read it
    definer: str
    security: str
    sql_mode: str


@dataclass(frozen=True)
class LiveView:
    text: str  # empty if this account may not read it
    definer: str
    security: str


@dataclass(frozen=True)
class Record:
    """A row of lk_deployed."""

    source_sha256: str | None
    definer: str | None
    creation_mode: str | None
    view_text: str | None
    view_schema: str | None


class Catalog:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.database: str = session.value("SELECT DATABASE()")
        self.account: str = session.value("SELECT CURRENT_USER()")
        self.version: str = session.value("SELECT VERSION()")
        self.is_mariadb = "mariadb" in self.version.lower()

    @cached_property
    def privileges(self) -> Privileges:
        return Privileges(self.session, has_wildcards=self.has_grant_wildcards)

    @cached_property
    def has_grant_wildcards(self) -> bool:
        return self.variable("partial_revokes") != "ON"

    def variable(self, name: str) -> str | None:
        """A server setting, or None where this server has no such thing."""
        rows = self.session.rows("SHOW VARIABLES WHERE Variable_name = %s", name)
        return str(rows[0][1]) if rows else None

    def revisions(self) -> tuple[str, ...]:
        return history.revisions(self.session)

    def relation_kind(self, name: str) -> Kind | None:
        """Tables and views share one set of names."""
        table_type = self.session.value(
            "SELECT TABLE_TYPE FROM information_schema.TABLES "
            "WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = %s",
            name,
        )
        return None if table_type is None else Kind.VIEW if table_type == "VIEW" else Kind.TABLE

    def view(self, name: str) -> LiveView | None:
        rows = self.session.rows(
            "SELECT VIEW_DEFINITION, DEFINER, SECURITY_TYPE FROM information_schema.VIEWS "
            "WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = %s",
            name,
        )
        return LiveView(*rows[0]) if rows else None

    def column_names(self, name: str) -> list[str]:
        rows = self.session.rows(
            "SELECT COLUMN_NAME FROM information_schema.COLUMNS "
            "WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = %s ORDER BY ORDINAL_POSITION",
            name,
        )
        return [row[0] for row in rows]

    def procedure(self, name: str) -> LiveProcedure | None:
        rows = self.session.rows(
            "SELECT DEFINER, SECURITY_TYPE, CONCAT(SQL_MODE) FROM information_schema.ROUTINES "
            "WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_NAME = %s "
            "AND ROUTINE_TYPE = 'PROCEDURE'",
            name,
        )
        if not rows:
            return None
        # information_schema unescapes the body; SHOW CREATE gives it as it was sent.
        text = self.session.rows(f"SHOW CREATE PROCEDURE {quote(name)}")[0][2]
        return LiveProcedure(parse(text) if text else None, *rows[0])

    def procedure_for(self, definition: Definition) -> LiveProcedure | None:
        """None for a table or view, even if a procedure shares its name."""
        return self.procedure(definition.name) if definition.kind is Kind.PROCEDURE else None

    def has_parked_grants(self, definition: Definition) -> bool:
        """Whether a replacement was cut off before it had given the grants back."""
        return definition.kind is Kind.PROCEDURE and bool(self.procedure(grant_holder(definition)))

    def sees_all_procedures(self) -> bool:
        """If not, a procedure that seems missing may only be hidden."""
        enough = ["EXECUTE", "ALTER ROUTINE", "CREATE ROUTINE"]
        return (
            self.privileges.missing(enough, self.database) != enough
            or self.privileges.holds("SHOW_ROUTINE")
            or self.privileges.holds("SELECT", *(["mysql", "proc"] if self.is_mariadb else []))
        )

    def routine_grants(self, *names: str) -> list[tuple[str, str, str]] | None:
        """User, host and privileges of each grant on the procedures; None if they are hidden."""
        marks = ", ".join(["%s"] * len(names))
        try:
            return self.session.rows(
                "SELECT DISTINCT User, Host, CONCAT(Proc_priv) FROM mysql.procs_priv "
                "WHERE Db = DATABASE() AND Routine_type = 'PROCEDURE' "
                f"AND Routine_name IN ({marks})",
                *names,
            )
        except AccessDeniedError:
            return None

    def record(self, definition: Definition) -> Record | None:
        try:
            rows = self.session.rows(
                "SELECT source_sha256, definer, creation_mode, view_text, view_schema "
                "FROM lk_deployed WHERE kind = %s AND name = %s",
                *map(str, definition.key),
            )
        except NotMigratedError:
            return None
        return Record(*rows[0]) if rows else None

    def has_deployed(self, definition: Definition) -> bool:
        """The record is written last, so a run that got so far has finished with this object."""
        record = self.record(definition)
        return record is not None and record.source_sha256 == definition.sha256

    def account_exists(self, account: str) -> bool | None:
        """None if this account may not tell."""
        if account == self.account:
            return True
        try:
            query = "SELECT 1 FROM mysql.user WHERE CONCAT(User, '@', Host) = %s"
            return bool(self.session.rows(query, account))
        except AccessDeniedError:
            return None

    def table_shape(self, name: str) -> list[str]:
        """Columns, unique keys, checks and engine, a line each, spelled alike on every server."""
        created = self.session.rows(f"SHOW CREATE TABLE {quote(name)}")[0][1]
        shape = []
        for line in created.splitlines()[1:]:
            line = re.sub(r"/\*!\d+ | \*/|`|,$", "", line.strip())
            line = re.sub(r"(?<=int)\(\d+\)| DEFAULT NULL| (CHARACTER SET|COLLATE) \w+", "", line)
            if engine := re.match(r"\).*?(ENGINE=\w+)", line):
                shape.append(engine[1])
            elif check := re.fullmatch(r"CONSTRAINT \S+ CHECK (.*)", line):
                shape.append("CHECK " + re.sub(r"[()]", "", check[1]))
            elif not line.startswith("KEY "):  # a DBA's extra index changes no result
                shape.append(line.replace("INVISIBLE AUTO_INCREMENT", "AUTO_INCREMENT INVISIBLE"))
        # A key that the server generated serves as well as ours, though it stands first.
        if shape[0].startswith("my_row_id ") and "PRIMARY KEY (my_row_id)" in shape:
            shape.insert(shape.index("PRIMARY KEY (my_row_id)") - 1, shape.pop(0))
        return [line.replace("my_row_id", "id") for line in shape]
