"""Write a plan as a script for the mysql client."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from alembic.runtime.migration import RevisionStep

from lifekit.db.connection import SQL_MODE
from lifekit.deploy.actions.base import Action, listed, transitions_of
from lifekit.deploy.database import statements
from lifekit.deploy.database.sender import Sender
from lifekit.deploy.database.statements import DEPLOY_LOCK
from lifekit.deploy.execution.run import OpenMove, Run
from lifekit.deploy.hazards import Hazard, gate
from lifekit.deploy.planning import script_hotfixes
from lifekit.deploy.planning.plan import Stage
from lifekit.deploy.planning.script_state import ScriptState
from lifekit.deploy.revisions import notes, own_code
from lifekit.deploy.revisions.route import DOWN, UP
from lifekit.deploy.sending.channel import Channel
from lifekit.deploy.settings import MAX_TIMEOUT


class ScriptRun(Run):
    def __init__(self, state: ScriptState, write: Callable[[str], None]) -> None:
        super().__init__(state, Channel(Sender(write), state.project, state.settings))

    def _begin(self) -> None:
        script, project, settings = self._channel, self._state.project, self._state.settings
        with self._own_statements():
            script.run(statements.pin_session(settings.lock_timeout))
            script.run([f"DO GET_LOCK({DEPLOY_LOCK}, {MAX_TIMEOUT})"])
            self._probe(self.plan.hazards)
            if project.environments:
                script.run(project.label(settings).statements())
            if self.route.moves:
                script.run([project.ledger.create(), project.log.create()])

    @contextmanager
    def _own_statements(self) -> Iterator[None]:
        """A joined project's own statements keep the sql_mode that the client has."""
        script = self._channel
        if script.project.alembic:
            script.run(
                [f"SET @lk_saved_mode = @@SESSION.sql_mode, SESSION sql_mode = '{SQL_MODE}'"]
            )
        yield
        script.sender.enter()
        if script.project.alembic:
            script.run(["SET SESSION sql_mode = @lk_saved_mode"])

    def _perform(self, actions: Sequence[Action]) -> None:
        script = self._channel
        self._probe(hazard for action in listed(actions) for hazard in action.hazards)
        if script.settings.overwrite:
            script.run(script_hotfixes.logging_bodies(transitions_of(actions), script.project))
        for action in actions:
            action.write(script)

    def _probe(self, hazards: Iterable[Hazard]) -> None:
        """Have the script stop at each hazard that proves real and that no consent has lifted."""
        for hazard in gate(hazards, self._state.settings).stops:
            assert hazard.probe
            stop = statements.stop_if(hazard.probe.condition, f"STOP: {hazard.consequence}")
            self._channel.run([*hazard.probe.set_up, stop])

    def _open_entry(self, current: OpenMove) -> None:
        move = current.stage.move
        with self._own_statements():
            self._channel.run([self._log.begin(move.action, move.revision, current.lines)])

    def _end_move(self, stage: Stage) -> None:
        """Forget the revision's other direction, or a later run would take that for done."""
        move, records = stage.move, self._state.project.steps
        if not isinstance(move.alembic, RevisionStep):
            return
        other_way = UP if move.undoing else DOWN
        code = getattr(move.alembic.revision.module, other_way, None)
        has_op_calls = code and not own_code.only_deploys_objects(code)
        if has_op_calls or any(self.history.steps(move.revision, each) for each in notes.PHASES):
            with self._own_statements():
                self._channel.run([records.create(), records.forget(move.revision, other_way)])

    def _close_entry(self, current: OpenMove, outcome: str) -> None:
        self._channel.run([self._log.end(outcome)])

    def _finish(self) -> None:
        route = self.route
        if route.moves and not route.end and route.moves[-1].undoing:
            project = self._state.project
            self._channel.run([f"DROP TABLE IF EXISTS {project.steps.table}", *project.clean_up()])
        self._channel.run([f"DO RELEASE_LOCK({DEPLOY_LOCK})"])
