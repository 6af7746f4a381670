"""What a viewer, a player and an operator may do. Each role includes the one before."""

from lifekit.deploy.database.accounts import Account, Dialect, on_database
from lifekit.sql.lexer import quote

_READABLE = ("cells", "dxdy", "LastGen", "Census", "Classics", "Edits")
_READ_ONLY_PROCEDURES = ("Draw", "Export", "Forecast", "Fate")
_EDITING_PROCEDURES = ("Seed", "Place", "Erase", "Rewind", "lk_lock_board")
_STEPPING_PROCEDURES = ("NextGen", "Advance", "lk_begin_turn")


def grants(role: str, account: Account, database: str, dialect: Dialect) -> list[str]:
    def grant(privileges: str, name: str, kind: str = "") -> str:
        return f"GRANT {privileges} ON {kind}{quote(database)}.{quote(name)} TO {account};"

    statements = [grant("SELECT", name) for name in (*_READABLE, dialect.version_table)]
    statements += [grant("EXECUTE", name, "PROCEDURE ") for name in _READ_ONLY_PROCEDURES]
    if role in ("player", "operator"):
        statements += [grant("EXECUTE", name, "PROCEDURE ") for name in _STEPPING_PROCEDURES]
    if role == "operator":
        statements += [
            grant("INSERT, DELETE, TRIGGER", "cells"),  # `check` needs TRIGGER to see one
            *(grant("EXECUTE", name, "PROCEDURE ") for name in _EDITING_PROCEDURES),
            on_database(dialect.whole(database), ["SELECT", "SHOW VIEW"], account),
            dialect.read_routines(account),
        ]
    return statements
