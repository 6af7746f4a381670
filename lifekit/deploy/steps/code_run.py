"""Check and record the statements that a revision's own Python sends through Alembic's op."""

from collections.abc import Callable

from lifekit.db.connection import Session
from lifekit.deploy.database.programs import LivePrograms
from lifekit.deploy.database.step_records import OWN_CODE, UNKNOWABLE
from lifekit.deploy.guards.statements import hazard_at
from lifekit.deploy.hazards import Risk, gate
from lifekit.deploy.revisions import own_code
from lifekit.deploy.revisions.route import Move
from lifekit.deploy.settings import AFTER, AGAIN
from lifekit.deploy.steps.own_calls import OwnCalls
from lifekit.deploy.steps.resuming import outlives_a_rollback
from lifekit.deploy.steps.runner import StepRunner
from lifekit.errors import DeployError
from lifekit.sql import step_rules
from lifekit.sql.expansion import Expander
from lifekit.sql.statement import Statement


def has_run(steps: StepRunner, move: Move) -> bool:
    """Whether an earlier run, or the user by hand, has sent all of the revision's op calls."""
    progress = steps.journal.progress(move, OWN_CODE)
    if not (progress and progress.has_begun):
        return False
    return bool(progress.file_sha256) or steps.settings.resume == AFTER


class CodeRun:
    def __init__(
        self,
        steps: StepRunner,
        move: Move,
        code: Callable[..., None],
        session: Session,
        before_first_write: Callable[[], None],
    ) -> None:
        """`session` is on the revision's connection, which sees what that has not committed."""
        self._steps, self._move, self._session = steps, move, session
        self._before_first_write, self._is_open = before_first_write, False
        self._expander = Expander(LivePrograms(steps.catalog))
        earlier = None if steps.settings.resume == AGAIN else steps.journal.progress(move, OWN_CODE)
        self.calls = OwnCalls(
            code,
            autocommits=bool(session.value("SELECT @@autocommit + 0 LIMIT 1")),
            earlier=(earlier.done, earlier.done_sha256) if earlier else (0, None),
        )

    def admit(self, statement: Statement, values: object) -> bool:
        """Check a statement that the code is about to send. False if it is not to be sent."""
        self.calls.note(statement, values)
        try:
            return self._admit(statement)
        except DeployError:
            if self.calls.is_last_noted:
                self.calls.withdraw()
            raise

    def _admit(self, statement: Statement) -> bool:
        steps, calls, ask = self._steps, self.calls, self._session.rows
        expansion = self._expander.expand_live(statement, ask)
        is_done = calls.is_last_noted and len(calls.sent) <= calls.earlier[0]
        place = f"{own_code.file_of(calls.code)}, line {statement.line}"
        is_shared = self._session is steps.catalog.session
        if fault := step_rules.fault_of_a_call(statement, shares_connection=is_shared):
            gate([hazard_at(place, Risk.INVALID_STEP, fault)], steps.settings).refuse()
        steps.guard.check(place, statement, expansion, ask, has_run=is_done)
        if calls.is_last_noted and not self._is_open:
            self._is_open = True
            self._before_first_write()
            steps.journal.open(self._move, OWN_CODE)
            self._record(started=UNKNOWABLE, done_sha256=None)
        deputy = steps.catalog.deputy
        return not (is_done or (deputy and deputy(ask, statement.data.decode())))

    def end(self, *, is_whole: bool) -> None:
        """Record how far the code has come. Only a hash lets a rerun pass over what is done."""
        calls, was_open, self._is_open = self.calls, self._is_open, False
        if not was_open:
            return
        if is_whole:
            self._record(done=len(calls.sent), started=None, file_sha256=UNKNOWABLE)
        elif len(calls.sent) <= calls.earlier[0] != 0 and not calls.failed:
            self._record(started=None, done_sha256=calls.earlier[1])
        else:
            undone = [*calls.sent[calls.committed :], *calls.failed]
            is_sure = not (calls.is_in_doubt or outlives_a_rollback(self._steps.catalog, undone))
            digest = calls.hashes[calls.committed] if is_sure and calls.can_be_resumed else None
            started = None if is_sure else UNKNOWABLE
            self._record(done=calls.committed, started=started, done_sha256=digest)

    def _record(self, **values: int | str | None) -> None:
        self._steps.journal.update(self._move, OWN_CODE, **values)
