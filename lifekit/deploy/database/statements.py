"""SQL that is the same online and in a script.

MySQL commits each DDL statement at once, so every list here can be cut off anywhere and rerun.
"""

import hashlib

from lifekit.db.connection import SQL_MODE
from lifekit.deploy.database.kinds import KINDS, TRIAL
from lifekit.sql.definition import Definition, Kind, SessionSettings
from lifekit.sql.lexer import literal, quote

# Named locks are server-wide and at most 64 characters long.
DEPLOY_LOCK = "CONCAT('lifekit.deploy.', LEFT(SHA2(DATABASE(), 256), 32))"
STEP_LOCK = DEPLOY_LOCK.replace(".deploy.", ".step.")
COPIES_LOCK = DEPLOY_LOCK.replace(".deploy.", ".copies.")
COPY_PREFIX = "lk_try_"  # of the empty copies on which a release is tried
GRANT_COPIER = "lk_copy_grants"
PINNED = SessionSettings(SQL_MODE, "utf8mb4")
_HOLDER_PREFIX = "lk_grants_"


def pin_session(lock_timeout: int) -> list[str]:
    """The settings that lifekit's own statements, and reading the catalog, rely on."""
    return [
        "SET NAMES utf8mb4",
        f"SET SESSION sql_mode = '{SQL_MODE}'",
        "SET SESSION autocommit = 1, sql_safe_updates = 0, sql_quote_show_create = 1",
        f"SET SESSION lock_wait_timeout = {lock_timeout}",
        f"SET SESSION innodb_lock_wait_timeout = {lock_timeout}",
    ]


def enter(context: SessionSettings) -> str:
    """The SET that gives the session the settings which the next object is to keep."""

    def value(text: str | None) -> str:
        return "DEFAULT" if text is None else literal(text)

    charset = literal(context.charset or "utf8mb4")
    literals = f"character_set_connection = {charset}"
    if context.collation:
        literals = f"collation_connection = {literal(context.collation)}"
    return (
        f"SET character_set_client = {charset}, {literals}, "
        f"time_zone = {value(context.time_zone)},\n    sql_mode = {value(context.sql_mode)}"
    )


def stop_if(condition: str, message: str) -> str:
    """A statement that fails with the message if the condition holds.

    SIGNAL cannot be made conditional outside a routine, so this sets an invalid sql_mode.
    """
    shown = literal(message.replace(",", "")[:200])
    return f"SET SESSION sql_mode = IF({condition}, {shown}, @@SESSION.sql_mode)"


def drop(kind: Kind, name: str) -> str:
    return KINDS[kind].drop(name)


def grant_holder(procedure: Definition) -> str:
    """The empty procedure that holds a routine's grants while it is dropped and created."""
    name = procedure.key[1] if procedure.kind is Kind.PROCEDURE else " ".join(procedure.key)
    return _HOLDER_PREFIX + hashlib.sha256(name.encode()).hexdigest()[:16]


def create_holder(routine: Definition) -> str:
    return f"CREATE PROCEDURE IF NOT EXISTS {grant_holder(routine)}() SQL SECURITY INVOKER DO 0"


def is_scratch(name: str) -> bool:
    return name in (TRIAL, GRANT_COPIER) or name.startswith((_HOLDER_PREFIX, COPY_PREFIX))


def create_version_table(name: str) -> str:
    """The statement that creates the version table as Alembic does."""
    return (
        f"CREATE TABLE IF NOT EXISTS {quote(name)} (version_num VARCHAR(32) NOT NULL, "
        f"CONSTRAINT {quote(name + '_pkc')} PRIMARY KEY (version_num))"
    )
