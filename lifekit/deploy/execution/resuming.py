"""Find out where a file of steps that was cut off goes on."""

import hashlib
import json
import logging
from contextlib import suppress

from lifekit.connection import quote
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.kinds.table import without_counter
from lifekit.deploy.database.step_records import UNKNOWABLE, Progress
from lifekit.deploy.execution.step_session import StepSession
from lifekit.deploy.settings import AFTER, AGAIN, Settings
from lifekit.deploy.sql.statement import Effect, Statement
from lifekit.deploy.sql.step_file import StepFile
from lifekit.diagnosis import REFUSALS
from lifekit.errors import DeployError

log = logging.getLogger("lifekit.deploy")


def shape(catalog: Catalog, statement: Statement) -> str:
    """A hash of the objects that a statement is about, after a hash of the statement."""
    shown = []
    for kind, database, name in statement.objects:
        with suppress(*REFUSALS):  # it does not exist
            full = ".".join(quote(part) for part in (database, name) if part)
            row = catalog.session.probe(f"SHOW CREATE {kind} {full}")[0]
            shown.append(without_counter(str(row[KINDS[kind].show_column])))
    return _hash(statement.data) + _hash(json.dumps(shown).encode())


def first_to_run(catalog: Catalog, file: StepFile, progress: Progress, settings: Settings) -> int:
    number = progress.done
    if (
        number >= len(file)
        or settings.resume == AGAIN
        or not (progress.started or progress.session)
    ):
        return number
    statement = file[number]
    is_lone = statement.effect in (Effect.SCHEMA, Effect.OPAQUE)  # not in a transaction that failed
    if settings.resume == AFTER and (progress.started or is_lone):
        log.info("Taking line %d of %s as done", statement.line, file.path.name)
        return number + 1
    if not progress.started:
        return number
    now = shape(catalog, StepSession(catalog.session, progress.session, False).meant_by(statement))
    if progress.started == UNKNOWABLE or now[:32] != progress.started[:32]:
        raise DeployError(
            f"{file.path}, line {statement.line}: {statement}\nThe last run was cut off in this "
            "statement, and nothing tells whether it took effect. Look at the database. Then add "
            f"--resume {AFTER} if it did, or --resume {AGAIN} to run it (alembic: -x resume=...)."
        )
    return number + (now != progress.started)


def keep_temporary(state: StepSession, names: list[str], progress: Progress) -> None:
    """After a failure, while the connection still has them."""
    for name in names:
        copy = _copy_of(name, progress)
        state.send(f"DROP TABLE IF EXISTS {copy}, {copy}_")
        state.send(f"CREATE TABLE {copy}_ LIKE {quote(name)}")
        state.send(f"INSERT INTO {copy}_ SELECT * FROM {quote(name)}")
        state.send(f"RENAME TABLE {copy}_ TO {copy}")


def restore_temporary(
    state: StepSession, file: StepFile, start: int, progress: Progress
) -> list[str]:
    restored = []
    for name in (each for each in state.saved.temporary if file.mentions(each, start)):
        copy = _copy_of(name, progress)
        try:
            state.send(f"CREATE TEMPORARY TABLE {quote(name)} LIKE {copy}")
        except REFUSALS:
            users = (s for s in file.statements(start) if name.lower() in s.text.lower())
            if (first := next(users, None)) and first.verb != "DROP" and not first.temporary_table:
                raise DeployError(
                    f"The temporary table {name} ended with the run that was cut off, and line "
                    f"{first.line} needs it. Put statements that make it again before that line."
                ) from None
            if first and first.verb == "DROP":
                state.send(f"CREATE TEMPORARY TABLE {quote(name)} (n INT PRIMARY KEY)")
        else:
            state.send(f"INSERT INTO {quote(name)} SELECT * FROM {copy}")
            state.send(f"DROP TABLE {copy}")
            restored.append(name)
    return restored


def _copy_of(name: str, progress: Progress) -> str:
    return f"lk_kept_{progress.id}_{_hash(name.encode())[:8]}"


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
