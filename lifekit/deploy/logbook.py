"""Write the journal's entries for a live run, however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lifekit.deploy.catalog import Catalog
from lifekit.deploy.journal import Journal, operator
from lifekit.deploy.sessions import another_session
from lifekit.deploy.settings import Settings
from lifekit.deploy.workers import execute
from lifekit.diagnosis import server_message
from lifekit.errors import LifekitError


class Logbook:
    def __init__(self, catalog: Catalog, journal: Journal, settings: Settings) -> None:
        self._catalog, self._journal, self._settings = catalog, journal, settings
        self._engine = catalog.session.connection.engine
        self._entry: int | None = None

    def begin(self, action: str, revision: str, objects: list[str], lost: dict[str, str]) -> None:
        session = self._catalog.session
        execute(session, self._journal.begin(action, revision, objects, lost, operator()))
        self._entry = session.value("SELECT LAST_INSERT_ID()")

    def end(self, outcome: str) -> None:
        self._catalog.session.run(self._journal.end(outcome, self._entry))
        self._entry = None

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            if self._entry:
                is_known = isinstance(error, LifekitError)
                cause = str(error) if is_known else server_message(error)
                outcome = f"failed: {cause}" if isinstance(error, Exception) else "interrupted"
                database = self._catalog.database
                with (
                    suppress(LifekitError),
                    another_session(self._engine, self._settings, database) as session,
                ):
                    execute(session, self._journal.end(outcome, self._entry))
            raise
