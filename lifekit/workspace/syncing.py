"""Put the working files on a database, through the plan that any release takes."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from lifekit.db.diagnosis import first_cause, server_message
from lifekit.deploy.check import drifted
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.objects import LedgerState
from lifekit.deploy.database.sessions import take_deploy_lock
from lifekit.deploy.database.statements import DEPLOY_LOCK
from lifekit.deploy.repair import mending
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import Route
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from lifekit.lint.program import Program, line_of
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.ordering import used_first
from lifekit.workspace.working_files import FileError, WorkingFiles
from lifekit.workspace.working_rows import sync_rows


@dataclass
class Synced:
    deployed: list[Definition] = field(default_factory=list)
    dropped: list[Definition] = field(default_factory=list)
    errors: list[FileError] = field(default_factory=list)


class Syncer:
    def __init__(
        self,
        catalog: Catalog,
        history: RevisionHistory,
        settings: Settings,
        explain: Callable[[BaseException], str],
        vet: Callable[[str], None],
    ) -> None:
        """`explain` adds to an error's message, and `vet` may refuse a text."""
        self.catalog, self.history, self._settings = catalog, history, settings
        self._explain, self._vet, self._files = explain, vet, WorkingFiles(history)
        self._there: dict[Key, Definition] | None = None  # known once it has looked
        self._wanted: dict[Key, Definition] = {}
        self._programs: dict[Key, tuple[Definition, Program | None]] = {}

    def sync(self, prepare: Callable[[Definition], Definition] | None = None) -> Synced:
        """The first time it compares every object, and from then on only the files."""
        self._wanted = self._files.read()
        wanted = (
            {key: prepare(each) for key, each in self._wanted.items()} if prepare else self._wanted
        )
        result = Synced(errors=list(self._files.errors))
        take_deploy_lock(self.catalog.session, self._settings)
        there = self._there = self._look(wanted) if self._there is None else self._there
        # What a broken file creates is unknown, so nothing goes until it is mended.
        gone = [] if result.errors else [each for key, each in there.items() if key not in wanted]
        due = [each for key, each in wanted.items() if there.get(key) != each]
        gone = [replace(each, place=None) for each in reversed(used_first(gone))]
        self._sync_rows(result)
        self._apply([*gone, *used_first(due)], wanted, result)
        dropped = {each.key for each in result.dropped}
        self._there = {key: each for key, each in there.items() if key not in dropped}
        self._there |= {each.key: each for each in result.deployed if each.kind.has_code}
        self.catalog.session.run(f"DO RELEASE_LOCK({DEPLOY_LOCK})")
        return result

    def programs(self) -> dict[Key, Program]:
        """Of the files that are on the database, as far as their blocks are known."""
        current = {k: each for k, each in self._wanted.items() if k in (self._there or ())}
        for key, each in current.items():
            if self._programs.get(key, (None,))[0] is not each:
                self._programs[key] = each, self.program_of(each)
        return {key: program for key in current if (program := self._programs[key][1])}

    def program_of(self, definition: Definition) -> Program | None:
        modes = (definition.context.sql_mode, self.history.project.sql_mode)
        mode = next((each for each in modes if each is not None), self.catalog.default_mode)
        context = definition.context._replace(sql_mode=mode)
        try:
            return Program(self.catalog.server.stored(replace(definition, context=context)))
        except ValueError:
            return None

    def _sync_rows(self, result: Synced) -> None:
        try:
            result.deployed += sync_rows(self.catalog, self.history, self._settings)
        except DeployError as error:
            self.catalog.sender.enter()
            result.errors.append(FileError.of(error))

    def _look(self, wanted: dict[Key, Definition]) -> dict[Key, Definition]:
        """The objects that are as wanted, and those that no file has any more."""
        catalog = self.catalog
        differing = set(drifted(catalog, self.history, list(wanted.values()), self._settings))
        records = self.history.project.ledger.read(catalog)
        ours = {key for key, row in records.items() if row.state is not LedgerState.GONE}
        left = ours - wanted.keys() - {key for key in ours if key[0] is Kind.TABLE}
        lives = (live for live in (catalog.snapshot() if left else ()) if live.key in left)
        there = {live.key: live.definition for live in lives if live.definition}
        return there | {key: each for key, each in wanted.items() if key not in differing}

    def _apply(
        self, subjects: list[Definition], wanted: dict[Key, Definition], result: Synced
    ) -> None:
        """Deploy the wanted ones and drop the rest. Halving finds what the server refuses."""
        if not subjects:
            return
        due = [each for each in subjects if each.key in wanted]
        gone = [each for each in subjects if each.key not in wanted]
        heads = self.catalog.revisions()
        route = Route.to_working_files(self.history, heads, list(wanted.values()), due, gone)
        try:
            for each in subjects:
                self._vet(each.rest)
            with mending(self.catalog, route, self._settings) as run:
                run.carry_out(route.moves[0].changes)
        except DeployError as error:
            self.catalog.sender.enter()
            if len(subjects) == 1:
                result.errors.append(_blame(subjects[0], error, self._explain(error)))
            else:
                self._apply(subjects[: len(subjects) // 2], wanted, result)
                self._apply(subjects[len(subjects) // 2 :], wanted, result)
        else:
            result.deployed += due
            result.dropped += gone


def _blame(definition: Definition, error: DeployError, advice: str) -> FileError:
    said = server_message(first_cause(error))
    if not definition.place:
        return FileError(f"{definition}: {said}.{advice}")
    line = definition.place.line
    if syntax := re.search(r"(?s) (near '.*)' at line (\d+)$", said):
        near = syntax[1].partition("\n")[0]
        said, line = f"A syntax error {near}'", line_of(definition, 0) + int(syntax[2]) - 1
    file = definition.place.path
    return FileError(f"{os.path.relpath(file)}:{line}: {definition}: {said}.{advice}", file, line)
