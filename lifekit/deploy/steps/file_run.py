"""Run a file of steps as the mysql client would, so that no statement runs twice or is skipped.

The file has a connection to itself. Another one records the last point at which all was committed,
and the statement that is under way. A cut in that statement leaves a doubt, which the shapes of
its objects may settle, and else the user does.
"""

import json
import logging
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from lifekit import signals
from lifekit.db.connection import Row
from lifekit.db.diagnosis import REFUSALS, error_number
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.client import Client
from lifekit.deploy.database.programs import LivePrograms
from lifekit.deploy.database.step_records import UNKNOWABLE, Progress, Saved
from lifekit.deploy.guards.statements import StatementGuard
from lifekit.deploy.sending.hold import CallHold
from lifekit.deploy.settings import AFTER, AGAIN, Settings
from lifekit.deploy.steps import resuming
from lifekit.deploy.steps.output import StepOutput
from lifekit.deploy.steps.session import StepSession, Traced
from lifekit.deploy.steps.watch import StepWatch
from lifekit.errors import BusyError, CannotConnectError, DeployError, LifekitError
from lifekit.sql.expansion import FOUND_ROWS, PREPARED, ROW_COUNT, Expander, Expansion
from lifekit.sql.statement import UNKNOWN, Effect, Statement
from lifekit.sql.step_file import StepFile
from lifekit.sql.variables import Texts

log = logging.getLogger("lifekit.deploy")

_IN_TRANSACTION = "transaction"  # as a mark: a cut rolls back whatever has run since `done`
_SYNTAX_ERROR = 1064
_NOT_RESOLVED = (1054, 1136, 1142, 1146, 1243, 1305, 1318)  # such a name, count or privilege
_COMMIT_FAILED = (1180, 3100, 3101)


class FileRun:
    def __init__(
        self,
        catalog: Catalog,
        client: Client,
        file: StepFile,
        progress: Progress,
        write: Callable[..., None],
        guard: StatementGuard,
        settings: Settings,
    ) -> None:
        """`catalog` is on another connection, on which `write` updates the file's record."""
        self._catalog, self._client, self._file, self._write = catalog, client, file, write
        self._progress, self._guard, self._settings = progress, guard, settings
        self._session, self._output = StepSession(client, progress.id, file), StepOutput(client)
        self._expander = Expander(LivePrograms(catalog))
        self._tracer = Expander(LivePrograms(catalog, with_implicit=True))
        self._saved = progress.saved
        self._done = progress.place_in(file) or 0  # all before it is committed
        self._hashed, self._digest = 0, file.digest(0)
        self._number = self._done  # of the statement in hand
        self._mark: str | None = None  # what a cut would leave in doubt now
        self._written: tuple[object, ...] = ()
        self._opener: int | None = None
        self._is_sent = self._has_work = self._holds_tables = self._was_in_transaction = False

    def run(self, hold: CallHold) -> StepFile:
        """Run the rest of the file. Returns it split as the session's sql_mode has made it read."""
        self._settle_doubt()
        if self._done < len(self._file):
            self._take_up()
        watch = StepWatch(self._catalog, self._client, hold, self._settings.lock_timeout)
        with closing(watch):
            try:
                while self._number < len(self._file):
                    self._do(watch)
                    self._number += 1
                if self._has_work:
                    self._number -= 1
                    raise DeployError("The file ends within a transaction. Add COMMIT.")
            except CannotConnectError:
                raise
            except LifekitError as error:
                cause = None if isinstance(error, BusyError) else error  # it has its own advice
                raise self._explained(error, self._stop(error)) from cause
            except KeyboardInterrupt:
                with signals.deferred():
                    self._stop(watch.interrupted_with)
                raise
        return self._file

    def _do(self, watch: StepWatch) -> None:
        client, self._is_sent = self._client, False
        statement = self._file[self._number]
        if b"\\" in statement.data and client.has_escapes != (statement.sql_mode is None):
            self._saved.escapes[self._number] = client.has_escapes
            self._file = self._file.with_escapes(self._saved.escapes)
            statement = self._file[self._number]
        if self._session.lost:
            self._tracer.texts = dict(self._expander.texts)
            self._tracer.routines = dict(self._expander.routines)
            self._session.require(statement, self._tracer.expand(statement))
        expansion = self._expander.expand_live(statement, client.rows, self._session.lost)
        self._guard.check("", statement, expansion, self._look)
        ddl = self._lone_ddl(expansion)
        self._announce(expansion, ddl)
        label = f"{self._file.path.name}, line {statement.line}"
        self._was_in_transaction, self._is_sent = client.is_in_transaction, True
        reply = watch.send(statement, label, ddl)
        self._advance(statement, expansion)
        if reply.results or reply.warnings:
            self._output.show(label, statement, reply, may_ask=not self._next_reads_counts())

    def _look(self, query: str) -> list[Row]:
        """Answer a query about data. Only the file's own connection can read what it has locked."""
        if self._holds_tables:
            return self._client.rows(query)
        if self._client.is_in_transaction:
            self._catalog.session.rows("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
        return self._catalog.session.rows(query)

    def _lone_ddl(self, expansion: Expansion) -> Statement | None:
        sole = expansion.sole
        is_known = sole and sole.objects and UNKNOWN not in repr(sole.objects)
        return sole if is_known and not self._holds_tables else None

    def _announce(self, expansion: Expansion, ddl: Statement | None) -> None:
        """Record what is done, and what a cut in this statement would leave in doubt."""
        client, sole = self._client, expansion.sole
        is_covered = client.is_in_transaction or not client.autocommits
        is_harmless = expansion.effects <= {Effect.READS} or bool(
            sole and (resuming.is_repeatable(sole) or sole.effect is Effect.TRANSACTION)
        )
        if expansion.stays_in_transaction and is_covered:
            self._mark = self._mark or _IN_TRANSACTION
        elif self._has_work or not is_harmless:
            self._saved.at = self._number - self._done
            self._saved.shapes = resuming.shapes_of(self._catalog, ddl) if ddl else None
            self._mark = resuming.mark_of(ddl, self._saved.shapes or []) if ddl else UNKNOWABLE
        self._record()

    def _advance(self, statement: Statement, expansion: Expansion) -> None:
        """Note what is committed, by the server's flag for an open transaction."""
        client, verb = self._client, "" if statement.is_compound else statement.verb
        self._is_sent = False
        if verb in ("LOCK", "UNLOCK", "START", "BEGIN"):
            self._holds_tables = verb == "LOCK"
        if verb in ("START", "BEGIN") and client.is_in_transaction:
            self._opener = self._number
            self._commit_point(self._number)
        elif not client.is_in_transaction:
            self._opener = None
            self._commit_point(self._number + 1)
        elif verb in ("COMMIT", "ROLLBACK", "LOCK") and statement.effect is Effect.TRANSACTION:
            self._commit_point(self._number + 1)  # a new one has begun at once
            self._saved.opener = self._opener if verb != "LOCK" else None
        else:
            self._has_work |= bool(expansion.effects - {Effect.READS, Effect.TRANSACTION})

    def _commit_point(self, done: int) -> None:
        if done != self._done:
            self._saved = Saved(escapes=self._saved.escapes)
        self._done, self._mark, self._has_work = done, None, False

    def _record(self) -> None:
        for statement in self._file.statements(self._hashed, self._done):
            self._digest.update(statement.data + b"\0")
        self._hashed, session = self._done, self._saved.as_json()
        if self._written != (state := (self._done, self._mark, session)):
            digest = self._digest.hexdigest()
            self._write(done=self._done, done_sha256=digest, started=self._mark, session=session)
            self._written = state

    def _next_reads_counts(self) -> bool:
        for following in self._file.statements(self._number + 1, self._number + 2):
            needs = Expander(self._expander.programs).expand(following).needs
            return following.verb in ("CALL", "EXECUTE") or bool(needs & {ROW_COUNT, FOUND_ROWS})
        return False

    def _settle_doubt(self) -> None:
        progress, resume, file = self._progress, self._settings.resume, self._file
        if self._done >= len(file) or not (progress.started or progress.session):
            return
        at = min(self._done + (self._saved.at if progress.started else 0), len(file) - 1)
        traced = self._trace(at + 1)
        statement, expansion = traced[at]
        is_single = progress.started != _IN_TRANSACTION and (progress.started or self._saved.failed)
        if resume == AFTER and is_single:
            log.info("Taking line %d of %s as done", statement.line, file.path.name)
            has_run: bool | None = True
        elif resume == AGAIN or not progress.started:
            has_run = False
        elif progress.started == _IN_TRANSACTION:
            has_run = None if self._has_lasting_writes(self._rest_of_transaction()) else False
        else:
            has_run = self._has_run(expansion.sole)
            has_run = None if has_run is False and at > self._done else has_run
        if has_run is None:
            raise DeployError(self._doubt(statement, at))
        kept = self._saved
        self._commit_point(at + 1 if has_run else self._done)
        if has_run and not expansion.assigns and at == progress.place_in(file):
            self._saved = replace(kept, opener=None)  # the saved session is as good after it
        self._number = self._done
        self._record()

    def _has_run(self, ddl: Statement | None) -> bool | None:
        mark = self._progress.started or ""
        if not (ddl and ddl.objects) or mark == UNKNOWABLE:
            return None
        now = resuming.shapes_of(self._catalog, ddl)
        is_unchanged = resuming.mark_of(ddl, now) == mark
        if not (
            is_unchanged or (self._saved.shapes and mark[:32] == resuming.mark_of(ddl, [])[:32])
        ):
            return None
        return resuming.has_run(self._catalog, ddl, self._saved.shapes or now)

    def _doubt(self, statement: Statement, at: int) -> str:
        first = self._file[self._done].line
        again = f"--resume {AGAIN} to go on from line {first}"
        if self._progress.started == _IN_TRANSACTION:
            advice = f"it writes a table that no rollback restores. Undo that, and add {again}"
        else:
            earlier = f", or the transaction from line {first}," * (at > self._done)
            advice = (
                f"nothing tells how much of it{earlier} took effect. Look at the database. Then "
                f"add --resume {AFTER} if all did, or {again} if nothing did. If a part did, "
                "first finish or undo it by hand"
            )
        where = f"{self._file.path}, line {statement.line}: {statement}"
        return f"{where}\nThe last run stopped here, and {advice} (alembic: -x resume=...)."

    def _rest_of_transaction(self) -> list[Traced]:
        rest: list[Traced] = []
        for statement in self._file.statements(self._done + 1):
            if not (expansion := self._tracer.expand(statement)).stays_in_transaction:
                break
            rest.append((statement, expansion))
        return [*self._trace(self._done + 1)[self._done :], *rest]

    def _has_lasting_writes(self, traced: list[Traced]) -> bool:
        statements = (each for _, expansion in traced for each in expansion.statements)
        return resuming.outlives_a_rollback(self._catalog, statements)

    def _trace(self, end: int) -> list[Traced]:
        """The first statements, with all that they may have run, triggers included."""
        self._tracer = Expander(LivePrograms(self._catalog, with_implicit=True))
        known = {PREPARED + n: Texts([text]) for n, text in self._saved.prepared.items()}
        traced = []
        for number, statement in enumerate(self._file.statements(0, end)):
            told = known if number >= self._done else None
            traced.append((statement, self._tracer.expand(statement, told)))
        return traced

    def _take_up(self) -> None:
        """Give the connection the session that the earlier run's had."""
        if not self._done:
            return
        ran = self._trace(self._done)
        for statement, _ in ran:
            self._guard.losses.has_run(self._expander.expand(statement))
            self._holds_tables = statement.verb == "LOCK" or (
                self._holds_tables and statement.verb not in ("UNLOCK", "START", "BEGIN")
            )
        for expander in (self._expander, self._tracer):
            expander.texts |= {PREPARED + n: Texts([t]) for n, t in self._saved.prepared.items()}
        self._opener = self._saved.opener
        self._session.rebuild(ran, self._saved)

    def _stop(self, error: LifekitError | None) -> bool:
        """Roll back, and record what a rerun needs. Returns whether a doubt remains."""
        with suppress(LifekitError):
            self._client.send("DO 0")  # an error has no flags
            is_committed = self._was_in_transaction and not self._client.is_in_transaction
            self._client.send("ROLLBACK AND NO CHAIN NO RELEASE")
            self._client.send("UNLOCK TABLES")
            self._saved.prepared |= {
                name.removeprefix(PREPARED): min(texts)
                for name, texts in self._expander.texts.items()
                if name.startswith(PREPARED) and len(texts) == 1
            }
            prepared = [(PREPARED + name, text) for name, text in self._saved.prepared.items()]
            traced = self._trace(min(self._number + 1, len(self._file)))
            undone = self._judge_failure(error, traced, is_committed=is_committed)
            self._saved = replace(self._saved, values={}, prepared={}, temporary=[])
            self._record()
            state = self._session.save(traced[: self._done], undone, prepared)
            self._saved = replace(
                self._saved, values=state.values, prepared=state.prepared, temporary=state.temporary
            )
            if (
                len(json.dumps(state.values))
                < int(self._catalog.variable("max_allowed_packet") or 0) // 2
            ):
                self._record()
        return self._mark is not None

    def _judge_failure(
        self, error: LifekitError | None, traced: list[Traced], *, is_committed: bool
    ) -> list[Traced]:
        """Note what is done and what is in doubt. Returns the statements that were rolled back."""
        failed, number = traced[-1][1], error_number(error) if error else None
        is_direct = len(failed.statements) <= 1 + (traced[-1][0].verb == "EXECUTE")
        has_begun = self._is_sent and number != _SYNTAX_ERROR
        has_begun &= not (is_direct and number in _NOT_RESOLVED)
        is_ddl = failed.sole is not None and failed.sole.effect is Effect.COMMITS
        if self._is_sent and is_ddl and is_committed and number not in _COMMIT_FAILED:
            self._opener = None
            self._commit_point(self._number)  # DDL commits before it begins
        undone = traced[self._done : self._number + has_begun]
        earlier = [each for _, each in traced[self._done + 1 : self._number]]
        may_have_committed = not all(each.stays_in_transaction for each in earlier)
        if has_begun and not (is_ddl and error) and failed.effects != {Effect.READS}:
            is_covered = self._was_in_transaction or not self._client.autocommits
            is_atomic = failed.sole and failed.stays_in_transaction
            is_known = error and is_atomic
            may_have_committed |= not (is_known or (is_covered and failed.stays_in_transaction))
        if may_have_committed or number in _COMMIT_FAILED:
            self._mark = self._mark if not error and self._mark != _IN_TRANSACTION else UNKNOWABLE
            self._saved.at = self._number - self._done
        elif self._has_lasting_writes(undone):
            self._mark = UNKNOWABLE if self._number == self._done else _IN_TRANSACTION
            self._saved.at = 0
        else:
            self._mark, self._saved.failed = None, self._number == self._done
        return undone

    def _explained(self, error: LifekitError, is_in_doubt: bool) -> LifekitError:
        file = self._file
        statement, first = (file[min(at, len(file) - 1)] for at in (self._number, self._done))
        said = statement.without_secrets(str(error)) if isinstance(error, REFUSALS) else error
        outlook = f"A rerun goes on from line {first.line}."
        if is_in_doubt:
            outlook = "A part of it may have taken effect, so a rerun will ask."
        return (BusyError if isinstance(error, BusyError) else DeployError)(
            f"{file.path}, line {statement.line}: {statement}\n{said} You may correct that "
            f"statement and those after it, in that file. {outlook}"
        )
