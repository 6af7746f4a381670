"""The SQL of each deployment step, the same online and in a script.

MySQL commits each DDL statement at once, so every list here can be cut off anywhere and rerun.
"""

import hashlib
from pathlib import Path

from lifekit.connection import SQL_MODE, quote
from lifekit.deploy.definition import Definition, Kind, read_definition
from lifekit.deploy.sqltext import literal

# Named locks are server-wide and at most 64 characters long.
DEPLOY_LOCK = "CONCAT('lifekit.deploy.', LEFT(SHA2(DATABASE(), 256), 32))"
TRIAL = "lk_trial"
GRANT_COPIER = "lk_copy_grants"


def pin_session(lock_timeout: int) -> list[str]:
    """A routine keeps the sql_mode and character set of the session that created it."""
    return [
        "SET NAMES utf8mb4",
        f"SET SESSION sql_mode = '{SQL_MODE}'",
        "SET SESSION autocommit = 1, sql_safe_updates = 0, sql_quote_show_create = 1",
        f"SET SESSION lock_wait_timeout = {lock_timeout}",
        f"SET SESSION innodb_lock_wait_timeout = {lock_timeout}",
    ]


def drop(kind: Kind, name: str) -> str:
    return f"DROP {kind} IF EXISTS {quote(name)}"


def compile_trial(procedure: Definition) -> list[str]:
    """Have the server parse a body while the old one still stands."""
    clear = drop(Kind.PROCEDURE, TRIAL)
    return [clear, procedure.statement(TRIAL), clear]


def grant_holder(procedure: Definition) -> str:
    """The empty procedure that holds another's grants while it is dropped and created."""
    return "lk_grants_" + hashlib.sha256(procedure.key[1].encode()).hexdigest()[:16]


def replace_procedure(procedure: Definition, *, keep_grants: bool) -> list[str]:
    """MySQL has no CREATE OR REPLACE PROCEDURE, and its DROP erases the routine's grants."""
    swap = [drop(Kind.PROCEDURE, procedure.name), procedure.statement()]
    holder, name = grant_holder(procedure), literal(procedure.name)
    if not keep_grants:
        return [*swap, drop(Kind.PROCEDURE, holder)]
    # Parked on the server rather than in memory, the grants outlive a crash of the deployer.
    return [
        drop(Kind.PROCEDURE, GRANT_COPIER),
        read_definition(Path(__file__).with_name(f"{GRANT_COPIER}.sql")).statement(),
        f"CREATE PROCEDURE IF NOT EXISTS {holder}() SQL SECURITY INVOKER DO 0",
        f"CALL {GRANT_COPIER}({name}, '{holder}')",
        *swap,
        f"CALL {GRANT_COPIER}('{holder}', {name})",
        drop(Kind.PROCEDURE, GRANT_COPIER),
        drop(Kind.PROCEDURE, holder),
    ]


def claim(definition: Definition) -> str:
    """Mark a name as ours before creating it, so that a rerun does not take it for another's."""
    return (
        f"INSERT INTO lk_deployed (kind, name) VALUES ({_key(definition)}) "
        "ON DUPLICATE KEY UPDATE kind = kind"
    )


def record(definition: Definition) -> str:
    """Note what the server made of a definition."""
    columns = "kind, name, source_sha256, definer"
    known = f"{_key(definition)}, '{definition.sha256}', DEFINER"
    name = literal(definition.name)
    if definition.kind is Kind.VIEW:
        return (
            f"REPLACE INTO lk_deployed ({columns}, view_text, view_schema)\n"
            f"SELECT {known}, VIEW_DEFINITION, TABLE_SCHEMA\n"
            f"FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = {name}"
        )
    return (
        f"REPLACE INTO lk_deployed ({columns}, creation_mode)\n"
        f"SELECT {known}, SQL_MODE\n"
        "FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()\n"
        f"AND ROUTINE_TYPE = 'PROCEDURE' AND ROUTINE_NAME = {name}"
    )


def forget(definition: Definition) -> str:
    return f"DELETE FROM lk_deployed WHERE (kind, name) = ({_key(definition)})"


def _key(definition: Definition) -> str:
    return ", ".join(map(literal, definition.key))
