"""Run a file of steps on a connection of its own, so that no statement runs twice or is skipped.

A statement that changes rows commits together with the record of it. One that commits by itself
is recorded as started, with the shape of its objects, which afterwards tells whether it ran.
"""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, groupby, pairwise
from typing import TypeAlias, cast

from lifekit.connection import Session, quote
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sender import Sender, send_together
from lifekit.deploy.database.step_records import UNKNOWABLE, Progress
from lifekit.deploy.execution import resuming
from lifekit.deploy.execution.locks import Locks
from lifekit.deploy.execution.step_session import StepSession
from lifekit.deploy.execution.workers import Worker
from lifekit.deploy.planning.observed import holds_data
from lifekit.deploy.planning.steps import destruction_refusal
from lifekit.deploy.settings import Settings
from lifekit.deploy.sql.definition import Kind
from lifekit.deploy.sql.destruction import Destruction
from lifekit.deploy.sql.statement import Effect, Statement
from lifekit.deploy.sql.step_file import StepFile
from lifekit.errors import BusyError, CannotConnectError, DeployError, LifekitError

_Pair: TypeAlias = tuple[Statement, Statement | None]
log = logging.getLogger("lifekit.deploy")


class StepRun:
    def __init__(
        self,
        catalog: Catalog,
        session: Session,
        file: StepFile,
        progress: Progress,
        table: str,
        settings: Settings,
    ) -> None:
        """`catalog` is on another connection, and `table` is that of the records, quoted."""
        self._catalog, self._session, self._file = catalog, session, file
        self._progress, self._settings = progress, settings
        self._table = f"{quote(catalog.database)}.{table}"
        keeps_id = file.mentions("LAST_INSERT_ID", 0)
        self._state = StepSession(session, progress.session, keeps_id)
        self._worker = Worker(session, Sender(self._send))
        self._locks = Locks(catalog, self._worker, lambda: catalog.session, settings.lock_timeout)
        self._is_ours_open = self._is_theirs_open = self._has_work = False
        self._autocommits = True
        self._digest = file.digest(0)
        self._unsent: list[str] = []
        self._number = 0  # of the statement that is running
        self._committed, self._kept = 0, list[str]()  # and the temporary tables at that point

    def run(self) -> str:
        """Returns the hash of the file's statements."""
        file = self._file
        first = resuming.first_to_run(self._catalog, file, self._progress, self._settings)
        self._digest, self._committed, self._number = file.digest(first), first, first
        try:
            self._restore(first)
            pairs = cast(Iterable[_Pair], pairwise(chain(file.statements(first), [None])))
            for is_insert, stretch in groupby(pairs, lambda pair: self._is_insert(pair[0])):
                if is_insert:  # handing each to the thread would cost half as much as running it
                    self._locks.watch(partial(self._do_each, stretch))
                else:
                    self._do_each(stretch)
            if self._has_work and not self._is_ours_open:
                raise DeployError("The file ends within a transaction. Add COMMIT.")
            self._checkpoint(len(file))
        except CannotConnectError:
            raise
        except LifekitError as error:
            cause = None if isinstance(error, BusyError) else error  # its advice is given already
            raise self._failure(error, file[min(self._number, len(file) - 1)]) from cause
        finally:
            self._worker.close()
        return self._digest.hexdigest()

    def _restore(self, number: int) -> None:
        state, saved = self._state, self._state.saved
        state.restore()
        for each in saved.replayed:
            state.send(self._file[each].data)
        self._kept = saved.temporary = resuming.restore_temporary(
            state, self._file, number, self._progress
        )
        if saved.lock is not None:
            state.send(self._with_records(self._file[saved.lock]))
        self._autocommits = self._asks_autocommit()
        if self._file.mentions("CALL", 0):  # a routine may leave a variable for a trigger
            for text in self._catalog.texts_with_variables():
                state.watch(text)

    def _do_each(self, pairs: Iterable[_Pair]) -> None:
        for statement, following in pairs:
            self._do(self._number, statement, following)
            self._number += 1

    def _do(self, number: int, statement: Statement, following: Statement | None) -> None:
        state, saved, meant = self._state, self._state.saved, self._state.meant_by(statement)
        effect, data = self._effect_of(meant), state.with_counters(statement)
        sets_autocommit = statement.verb == "SET" and "autocommit" in statement.text.lower()
        if meant is not statement:
            self._refuse_hidden_loss(meant)
        if effect is Effect.OPAQUE and meant.verb in ("CALL", "EXECUTE") and self._is_in_theirs:
            self._checkpoint(number, UNKNOWABLE, commit=False)  # which stays if the call commits
            effect = Effect.ROWS
        elif effect in (Effect.SCHEMA, Effect.OPAQUE):
            shape = resuming.shape(self._catalog, meant) if effect is Effect.SCHEMA else UNKNOWABLE
            self._checkpoint(number, shape)
            vars(self).pop("_plain_tables", None)
        elif effect is Effect.ROWS and not (self._is_ours_open or self._is_in_theirs):
            # START TRANSACTION would end a LOCK TABLES.
            state.send("START TRANSACTION" if saved.lock is None else "SET autocommit = 0")
            self._is_ours_open = True
        elif self._ends_a_transaction(effect, sets_autocommit):
            self._checkpoint(number)

        data = self._with_records(statement) if effect is Effect.LOCK else data
        self._run(data, meant, effect, is_watched=self._is_insert(statement))

        state.follow(number, statement, following)
        self._digest.update(statement.data + b"\0")
        self._note(number, meant, effect, sets_autocommit)
        # A temporary table ends with the connection, so its statements are one piece of work.
        is_whole = self._is_ours_open and not saved.temporary
        if is_whole or effect in (Effect.SCHEMA, Effect.OPAQUE):
            goes_on = is_whole and saved.lock is None and following and self._is_insert(following)
            self._checkpoint(number + 1, chained=bool(goes_on))

    def _note(self, number: int, meant: Statement, effect: Effect, sets_autocommit: bool) -> None:
        saved = self._state.saved
        if effect in (Effect.LOCK, Effect.UNLOCK, Effect.BEGIN):
            saved.lock = number if effect is Effect.LOCK else None
        if effect in (Effect.BEGIN, Effect.COMMIT, Effect.ROLLBACK):
            self._is_theirs_open, self._has_work = effect is Effect.BEGIN, False
        self._has_work |= effect is Effect.ROWS and meant.verb not in ("SELECT", "SET")
        if sets_autocommit:
            self._autocommits = self._asks_autocommit()
        names = dict.fromkeys(filter(None, [*saved.temporary, meant.temporary_table]))
        saved.temporary = [name for name in names if self._file.mentions(name, number + 1)]

    def _run(self, data: bytes, meant: Statement, effect: Effect, *, is_watched: bool) -> None:
        text = data.decode("ascii", "surrogateescape")
        label = f"{self._file.path.name}, line {meant.line}"
        tables = [each.name for each in meant.objects if each.kind in (Kind.TABLE, Kind.VIEW)]
        if is_watched:
            self._locks.send_watched(text, label)
            return
        if effect is Effect.ROWS or not meant.objects or self._state.saved.lock is not None:
            self._locks.send_plainly(text, label)
            return
        stays = meant.verb != "DROP" and not re.match(r"(?i)CREATE\s+TABLE", meant.text)
        first = meant.objects[0]
        subject = f"{first.kind.lower()} {first.name}"
        self._locks.send(text, subject, first.name, tables if stays else (), label=label)

    def _checkpoint(
        self, done: int, started: str | None = None, *, commit: bool = True, chained: bool = False
    ) -> None:
        """It has to read alike in any sql_mode and character set.

        A `chained` one travels with the next statement, which saves a round trip.
        """
        record = (
            f"UPDATE {self._table} SET done = {done}, done_sha256 = '{self._digest.hexdigest()}', "
            f"started = {f'{started!r}' if started else 'NULL'}, "
            f"session = X'{self._state.stored().hex()}' WHERE id = {self._progress.id}"
        )
        is_open = self._is_ours_open or self._is_in_theirs
        ending = ["COMMIT"] * (commit and is_open) + ["START TRANSACTION"] * chained
        ending += ["SET autocommit = 1"] * (
            self._is_ours_open and self._state.saved.lock is not None
        )
        if chained:
            self._unsent = [record, *ending]
        else:
            send_together(self._session, [record, *ending])
        if commit:
            self._is_ours_open, self._is_theirs_open, self._has_work = chained, False, False
            self._committed, self._kept = done, list(self._state.saved.temporary)

    def _failure(self, error: LifekitError, statement: Statement) -> LifekitError:
        with suppress(LifekitError):
            self._state.send("ROLLBACK")
            self._state.send("UNLOCK TABLES")
            self._state.send("SET autocommit = 1")
            # The statement is known to have failed. A call that committed a part stays in doubt.
            self._state.send(
                f"UPDATE {self._table} SET started = NULL WHERE id = {self._progress.id} "
                f"AND done = {self._committed}"
            )
            resuming.keep_temporary(self._state, self._kept, self._progress)
        line = self._file[min(self._committed, len(self._file) - 1)].line
        again = " A call runs again from its start." if statement.verb == "CALL" else ""
        kind = BusyError if isinstance(error, BusyError) else DeployError
        return kind(
            f"{self._file.path}, line {statement.line}: {statement}\n"
            f"{statement.without_secrets(str(error))} You may correct that statement and those "
            f"after it, in that file. A rerun goes on from line {line}.{again}"
        )

    def _effect_of(self, statement: Statement) -> Effect:
        """No transaction covers a table such as MyISAM's."""
        if statement.effect is not Effect.ROWS or statement.verb in ("SELECT", "SET"):
            return statement.effect
        words = set(re.findall(r"[\w$]+", statement.text.lower())) if self._plain_tables else set()
        is_uncovered = words & self._plain_tables and not self._is_in_theirs
        return Effect.OPAQUE if is_uncovered else Effect.ROWS

    def _is_insert(self, statement: Statement) -> bool:
        """One that leaves the catalog's connection to whoever watches it."""
        return statement.verb in ("INSERT", "REPLACE") and not self._plain_tables

    def _ends_a_transaction(self, effect: Effect, sets_autocommit: bool) -> bool:
        is_open = self._is_ours_open or self._is_in_theirs
        if effect is Effect.ROLLBACK:
            return self._is_ours_open  # the file thinks that this work is committed already
        if effect is Effect.UNLOCK:
            return is_open and self._state.saved.lock is not None
        if sets_autocommit:
            return is_open and not self._is_theirs_open
        return is_open and effect in (Effect.BEGIN, Effect.COMMIT, Effect.LOCK)

    def _refuse_hidden_loss(self, meant: Statement) -> None:
        """The plan could not see a text that the file puts together."""
        if not self._settings.drop_tables and meant.text not in self._file.text:
            for loss in Destruction().of(meant):
                if holds_data(self._catalog, loss):
                    raise DeployError(destruction_refusal(self._file.path, meant.line, str(loss)))

    @property
    def _is_in_theirs(self) -> bool:
        return self._is_theirs_open or not self._autocommits

    @cached_property
    def _plain_tables(self) -> set[str]:
        return self._catalog.tables_without_transactions()

    def _with_records(self, lock: Statement) -> bytes:
        is_of_tables = re.match(r"(?i)LOCK\s+TABLE", lock.text)
        return f"{lock.text}, {self._table} WRITE".encode() if is_of_tables else lock.data

    def _asks_autocommit(self) -> bool:
        return bool(self._session.probe("SELECT @@autocommit + 0 LIMIT 1")[0][0])

    def _send(self, text: str) -> None:
        data, checkpoint, self._unsent = text.encode("ascii", "surrogateescape"), self._unsent, []
        if checkpoint:
            send_together(self._session, checkpoint, data)
        else:
            self._state.send(data)
