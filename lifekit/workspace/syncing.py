"""Put the working files on a database, through the plan that any release takes."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from lifekit.db.diagnosis import first_cause, server_message
from lifekit.deploy.check import drifted
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.objects import LedgerState
from lifekit.deploy.database.sessions import wait_for_turn
from lifekit.deploy.database.statements import DEPLOY_LOCK
from lifekit.deploy.repair import mending
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from lifekit.lint.program import Program, line_of
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.ordering import used_first
from lifekit.workspace.working_files import WorkingFiles, WorkingHistory, path_for


@dataclass
class Synced:
    deployed: list[Definition] = field(default_factory=list)
    dropped: list[Definition] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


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
        wait_for_turn(self.catalog.session, self._settings)
        there = self._there = self._look(wanted) if self._there is None else self._there
        # What a broken file creates is unknown, so nothing goes until it is mended.
        gone = [] if result.errors else [each for key, each in there.items() if key not in wanted]
        due = [each for key, each in wanted.items() if there.get(key) != each]
        history = WorkingHistory(self.history, wanted.values(), gone)
        changes = [Change(path_for(each.key), None) for each in reversed(used_first(gone))]
        changes += [Change(*[path_for(each.key)] * 2) for each in used_first(due)]
        self._apply(history, changes, result)
        self._there = {key: each for key, each in there.items() if each not in result.dropped}
        self._there |= {each.key: each for each in result.deployed}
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

    def _look(self, wanted: dict[Key, Definition]) -> dict[Key, Definition]:
        """The objects that are as wanted, and those that no file has any more."""
        catalog, history = self.catalog, WorkingHistory(self.history, wanted.values(), ())
        differing = set(drifted(catalog, history, history.paths_at("heads"), self._settings))
        records = self.history.project.ledger.read(catalog)
        ours = {key for key, row in records.items() if row.state is not LedgerState.GONE}
        left = ours - wanted.keys() - {key for key in ours if key[0] is Kind.TABLE}
        lives = (live for live in (catalog.snapshot() if left else ()) if live.key in left)
        there = {live.key: live.definition for live in lives if live.definition}
        return there | {key: each for key, each in wanted.items() if key not in differing}

    def _apply(self, history: WorkingHistory, changes: Collection[Change], result: Synced) -> None:
        """Halving finds what the server refuses, and lets all else through."""
        if not (listed := list(changes)):
            return
        try:
            for change in listed:
                self._vet(history.subject(change).rest)
            with mending(self.catalog, history, self._settings, listed, "working files") as run:
                run.carry_out(listed)
        except DeployError as error:
            self.catalog.sender.enter()
            if len(listed) == 1:
                result.errors.append(
                    _blame(history.subject(listed[0]), error) + self._explain(error)
                )
                return
            self._apply(history, listed[: len(listed) // 2], result)
            self._apply(history, listed[len(listed) // 2 :], result)
            return
        for change in listed:
            (result.deployed if change.after else result.dropped).append(history.subject(change))


def _blame(definition: Definition, error: DeployError) -> str:
    said = server_message(first_cause(error))
    if not definition.place:
        return f"{definition}: {said}."
    line = definition.place.line
    if syntax := re.search(r"(?s) (near '.*)' at line (\d+)$", said):
        near = syntax[1].partition("\n")[0]
        said, line = f"A syntax error {near}'", line_of(definition, 0) + int(syntax[2]) - 1
    return f"{os.path.relpath(definition.place.path)}:{line}: {definition}: {said}."
