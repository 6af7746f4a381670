"""Plan a revision's steps: where each file goes on, and what it would destroy."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lifekit.deploy.database.step_records import HalfDone, Progress, half_done
from lifekit.deploy.planning.plan import Destroys, Step
from lifekit.deploy.planning.state import Findings, State
from lifekit.deploy.revisions import notes
from lifekit.deploy.revisions.route import DOWN, STAMP, UP, Move, Route
from lifekit.deploy.settings import FORGET, flag
from lifekit.deploy.sql.destruction import Destruction
from lifekit.deploy.sql.step_file import StepFile
from lifekit.errors import DeployError


class StepPlanner:
    def __init__(self, route: Route, state: State, findings: Findings) -> None:
        self._route, self._history, self._state = route, route.history, state
        self._settings, self._findings = state.settings, findings
        self._destruction = Destruction()
        self._records = state.step_records() if route.is_whole else []
        applied = {script.revision for script in self._history.leading_to(route.heads)}
        self.half_done = half_done(self._records, applied)
        self._check_half_done()

    def of(self, move: Move) -> tuple[tuple[Step, ...], tuple[Step, ...]]:
        """Those before its objects change, and those after."""
        if not (self._route.is_whole and move.alembic and move.action in (UP, DOWN)):
            return (), ()
        if move.action == UP:
            return tuple(self._steps(move, notes.BEFORE)), tuple(self._steps(move, notes.AFTER))
        if not self._history.can_undo(move.revision):
            self._refuse(
                f"Revision {move.revision} has steps and no undo, so no downgrade can pass it. "
                f"Nothing was changed. Go down to {move.revision} at most, or put the SQL that "
                f"undoes them in {self._history.folder / move.revision / notes.UNDO}/1.sql."
            )
        return tuple(self._steps(move, notes.UNDO)), ()

    def _steps(self, move: Move, phase: str) -> Iterator[Step]:
        for path in self._history.steps(move.revision, phase):
            name, file = f"{phase}/{path.name}", self._history.step_file(path)
            progress = self._progress(move, name)
            self._check_file(move, file, progress)
            is_skipped = move.revision in self._settings.skip_steps
            start = len(file) if is_skipped else progress.done if progress else 0
            yield Step(name, file, start, tuple(self._destroyed(file, start)), is_skipped)

    def _progress(self, move: Move, name: str) -> Progress | None:
        if self._settings.resume == FORGET:
            return None
        wanted = (move.action, move.revision, name)
        return next((r for r in self._records if (r.action, r.revision, r.file) == wanted), None)

    def _check_file(self, move: Move, file: StepFile, progress: Progress | None) -> None:
        managed = self._history.paths_at((move.revision,)).keys()
        file.check()
        notes.refuse_managed_objects(file, {key for key in managed if key[0] != "TABLE"})
        if not (progress and progress.done):
            return
        if file.digest(progress.done).hexdigest() != progress.done_sha256:
            self._refuse(
                f"{file.path} was edited in its first {progress.done} statements, which this "
                "database has run. Nothing was changed. Restore those, and correct only the rest."
            )

    def _destroyed(self, file: StepFile, start: int) -> Iterator[Destroys]:
        for statement in file.statements(start):
            for loss in self._destruction.of(statement):
                if self._state.holds_data(loss):
                    yield Destroys(statement.line, str(loss))
                    if not self._settings.drop_tables:
                        self._refuse(destruction_refusal(file.path, statement.line, str(loss)))

    def _check_half_done(self) -> None:
        moves: Sequence[Move] = self._route.moves
        resumed = {(move.action, move.revision) for move in moves if move.alembic}
        is_stamp = any(move.action == STAMP for move in moves)
        for each in () if is_stamp or self._settings.resume == FORGET else self.half_done:
            if (each.action, each.revision) in resumed:
                again = "" if each.has_steps else ", and are sent again"
                self._findings.warnings.append(f"{_sentence(each)}{again}. This goes on with it.")
            elif each.has_steps:
                self._refuse(
                    f"{_sentence(each)}. lifekit cannot take back a part of it, and nothing was "
                    f"changed. Finish it with `lifekit {each.action}`. Or undo that part by hand, "
                    f"and add --resume {FORGET}."
                )
            else:
                self._findings.warnings.append(
                    f"{_sentence(each)}. They stay in place; `lifekit log` lists them."
                )

    def _refuse(self, message: str) -> None:
        self._findings.refusals.append(DeployError(message))


def destruction_refusal(path: Path, line: int, loss: str) -> str:
    return (
        f"{path}, line {line}: this would destroy {loss}. Back them up, then run it with "
        f"{flag('drop_tables')}."
    )


def _sentence(half: HalfDone) -> str:
    return f"T{str(half)[1:]}"
