"""Give each step file a connection of its own, and record that it has run."""

import logging
from functools import cached_property, partial
from typing import Any

from lifekit.deploy.database.client import client_for, login_of
from lifekit.deploy.database.programs import LivePrograms
from lifekit.deploy.database.sessions import LONGEST_IDLE, wait_for_lock
from lifekit.deploy.database.statements import STEP_LOCK, drop
from lifekit.deploy.database.step_records import Saved
from lifekit.deploy.guards.statements import StatementGuard
from lifekit.deploy.revisions.route import Move
from lifekit.deploy.sending.connections import Connections
from lifekit.deploy.steps.file_run import FileRun
from lifekit.deploy.steps.journal import StepJournal
from lifekit.errors import DeployError
from lifekit.sql.definition import Kind
from lifekit.sql.expansion import Expander
from lifekit.sql.lexer import quote
from lifekit.sql.step_file import StepFile, digest_of

log = logging.getLogger("lifekit.deploy")


class StepRunner:
    def __init__(
        self, connections: Connections, journal: StepJournal, guard: StatementGuard
    ) -> None:
        self.catalog, self.settings = connections.catalog, connections.settings
        self.journal, self.guard, self._hold = journal, guard, connections.hold

    def run(self, move: Move, name: str, file: StepFile, start: int, *, is_skipped: bool) -> None:
        """`start` is the number of its statements that an earlier run has sent."""
        self.journal.open(move, name)
        if start < len(file):
            file = self._send(move, name, file)
        elif not is_skipped:
            for statement in file:
                self.guard.losses.has_run(Expander(LivePrograms(self.catalog)).expand(statement))
        progress = self.journal.progress(move, name)
        assert progress
        if move.revision in self.journal.resumed:
            self._drop_kept_tables(progress.id)
        if is_skipped or not (progress.file_sha256 and start == len(file)):
            self.journal.update(
                move,
                name,
                done=len(file),
                done_sha256=file.digest().hexdigest(),
                file_sha256=digest_of(file.path),
                started=None,
                session=Saved(escapes=dict(file.reading.escapes)).as_json(),
            )

    def _send(self, move: Move, name: str, file: StepFile) -> StepFile:
        catalog = self.catalog
        with client_for(self._login) as client:
            client.send(f"USE {quote(catalog.database)}")
            client.send(f"SET SESSION wait_timeout = {LONGEST_IDLE}")
            # The server may still be at a statement of a client that was killed.
            wait_for_lock(client.rows, STEP_LOCK, "An earlier run's statement", self.settings)
            if catalog.session.value(f"SELECT IS_USED_LOCK({STEP_LOCK})") != client.id:
                raise DeployError("The connection for a step reached another server. Use --url.")
            progress = self.journal.progress(move, name)
            assert progress
            log.info("Running %s", name)
            write = partial(self.journal.update, move, name)
            return FileRun(catalog, client, file, progress, write, self.guard, self.settings).run(
                self._hold
            )

    def _drop_kept_tables(self, record_id: int) -> None:
        """Those are the copies of temporary tables that a failed run saved."""
        for table in self.catalog.objects(Kind.TABLE):
            if table.name.startswith(f"lk_kept_{record_id}_"):
                self.catalog.sender.run(drop(Kind.TABLE, table.name))

    @cached_property
    def _login(self) -> dict[str, Any]:
        return login_of(self.catalog.session)
