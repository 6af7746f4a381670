"""Released classes and functions whose work is done otherwise now. `lifekit.moved` leads here.

Nothing in lifekit calls them. They stay for programs that do.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from functools import partial
from pathlib import Path

from alembic.script import ScriptDirectory

from lifekit.deploy import defaults
from lifekit.deploy.bridge import connecting
from lifekit.deploy.commands import grants as granting
from lifekit.deploy.database.accounts import Account, Dialect
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.sender import execute
from lifekit.deploy.execution.online import OnlineExecutor
from lifekit.deploy.execution.run import Run
from lifekit.deploy.execution.script import ScriptExecutor
from lifekit.deploy.planning.observed import ObservedState
from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.deploy.planning.state import State
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import DOWN, REPAIR, UP, Move, Route
from lifekit.deploy.settings import Settings
from lifekit.deploy.sql.definition import Definition
from lifekit.life.roles import ROLES as ROLES


class Frozen(RevisionHistory):
    def __init__(self, scripts: ScriptDirectory, project: Project | None = None) -> None:
        super().__init__(scripts, project or defaults.at_migrations(Path(scripts.dir)))


class Hands(ScriptExecutor):
    def __init__(self, send: Callable[[str], None]) -> None:
        super().__init__(send, defaults.built_in(), Settings(), "")
        self.line = self.sender

    compile = ScriptExecutor.try_out

    def swap(self, old: LiveObject, wanted: Definition, *, keep_grants: bool) -> None:  # type: ignore[override]
        change = Change(None, None)
        super().swap(Operation(Verb.REPLACE, change, wanted, wanted, keeps_grants=keep_grants), old)


class Deployer:
    """Changes outside any revision: with a catalog on its server, without one into a script."""

    def __init__(
        self,
        execute: Callable[[str], None],
        frozen: RevisionHistory,
        settings: Settings,
        catalog: Catalog | None = None,
    ) -> None:
        self.frozen = frozen
        self._execute, self._settings, self._catalog = execute, settings, catalog

    def close(self) -> None:
        """Each call closes what it opens."""

    def create(self, definition: Definition) -> None:
        self.apply([Change(None, self.frozen.path_of(definition))])

    def redeploy(self, definition: Definition) -> None:
        self.apply([Change(*[self.frozen.path_of(definition)] * 2)], mending=True)

    def apply(
        self, changes: Sequence[Change], *, undoing: bool = False, mending: bool = False
    ) -> None:
        catalog, project, settings = self._catalog, self.frozen.project, self._settings
        move = Move(REPAIR if mending else DOWN if undoing else UP, "", changes)
        route = Route.of(self.frozen, catalog.revisions() if catalog else (), [])
        route = route.turn(move, changes, route.deployed)
        if not catalog:
            assume = partial(State, settings=settings)
            script = ScriptExecutor(self._execute, project, settings, "")
            script.run([project.ledger.create(), project.log.create()])
            _carry_out(Run(assume(route), script, assume))
            return
        observe = partial(ObservedState, settings=settings, catalog=catalog)
        with closing(OnlineExecutor(catalog, project, settings)) as executor:
            run = Run(observe(route), executor, observe)
            with run.going():
                _carry_out(run)


def _carry_out(run: Run) -> None:
    for move in run.moves():
        run.carry_out(move.changes)


def live_deployer(catalog: Catalog, history: RevisionHistory, settings: Settings) -> Deployer:
    return Deployer(partial(execute, catalog.session), history, settings, catalog)


def open_catalog(
    settings: Settings, project: Project | None = None
) -> AbstractContextManager[Catalog]:
    return connecting.open_catalog(settings, project or defaults.built_in())


def grants(
    role: str, account: Account, database: str, dialect: Dialect, project: Project | None = None
) -> list[str]:
    return granting.grants(role, account, database, dialect, project or defaults.built_in())
