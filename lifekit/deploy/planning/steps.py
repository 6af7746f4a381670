"""Plan a revision's steps and op calls: where each file goes on, and what it would destroy."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from alembic.runtime.migration import RevisionStep

from lifekit.deploy.actions.steps import Destroys, Due, OpCalls, RunStep, UsersSql
from lifekit.deploy.database.step_records import OWN_CODE, Progress, half_done
from lifekit.deploy.guards.losses import LossGuard
from lifekit.deploy.guards.other_databases import Bounds
from lifekit.deploy.guards.statements import hazard_at, loss_at
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions import notes, own_code
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.rendering import render
from lifekit.deploy.revisions.route import DOWN, STAMP, UP, Move, Route
from lifekit.deploy.settings import AFTER, AGAIN, FORGET
from lifekit.sql import step_rules
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.expansion import Expander
from lifekit.sql.statement import UNKNOWN, Consent, Effect, Name, Statement
from lifekit.sql.step_file import RAN_AS, SHORT_HASH, StepFile

_MOST_KEPT = 200

# What a revision's function does, in order: it sends op calls, and it deploys changes.
Code: TypeAlias = list[OpCalls | Sequence[Change]]
# The steps before a revision's objects change, its function if that has op calls, and the rest.
UsersPart: TypeAlias = tuple[tuple[RunStep, ...], Code | None, tuple[RunStep, ...]]


class StepPlanner:
    def __init__(self, state: State, hazards: list[Hazard]) -> None:
        """It adds the hazards of the run as a whole to the list."""
        route = state.route
        self._route, self._history, self._state = route, route.history, state
        self._settings, self._hazards = state.settings, hazards
        self._losses: LossGuard | None = None
        self.programs = _ProgramsAhead(route, state)
        self.bounds = Bounds(state.project, state.settings, state.server.database)
        self._records = state.step_records() if route.is_whole else []
        applied = {script.revision for script in self._history.leading_to(route.heads)}
        self.half_done = half_done(self._records, applied)
        hazards += self._of_earlier_runs()

    def of(self, move: Move) -> UsersPart:
        if not (self._route.is_whole and isinstance(move.alembic, RevisionStep)):
            return (), None, ()
        if move.action == DOWN and not self._history.can_undo(move.revision):
            said = (
                f"Revision {move.revision} has steps and no undo, so no downgrade can pass it. "
                f"Nothing was changed. Go down to {move.revision} at most, or put the SQL that "
                f"undoes them in {self._history.folder / move.revision / notes.UNDO}/1.sql."
            )
            self._hazards.append(Hazard(Risk.HISTORY, move.revision, said))
        before = tuple(self._steps(move, notes.BEFORE if move.action == UP else notes.UNDO))
        code = self._code(move, move.alembic)
        self.programs.advance(move)
        if self._losses:
            new = (self._route[change.after] for change in move.changes if change.after)
            self._losses.put_to_use(each.rest for each in new if each.kind is not Kind.ROWS)
        after = tuple(self._steps(move, notes.AFTER if move.action == UP else notes.UNDO_AFTER))
        if self._losses and self._route.heads:
            self._losses.put_to_use()
        return before, code, after

    def _steps(self, move: Move, phase: str) -> Iterator[RunStep]:
        for path in self._history.steps(move.revision, phase):
            name = f"{phase}/{path.name}"
            file = self._history.step_file(path, self._state.known_server)
            progress = self._progress(move, name)
            file = file.with_escapes(progress.saved.escapes) if progress else file
            step = RunStep(move, name, file, len(file), move.revision in self._settings.skip_steps)
            if not step.is_skipped:
                start = progress.place_in(file) if progress else 0
                step.start = len(file) if start is None else start
                step.hazards += [_edited(file, progress)] if progress and start is None else []
                step.hazards += (
                    self._faults(move, file) if step.start < len(file) or not progress else ()
                )
                step.is_resumed = bool(progress and progress.has_begun)
                self._examine(step, path, file, step.start, Expander(self.programs))
            yield step

    def _code(self, move: Move, step: RevisionStep) -> Code | None:
        """None if the function only deploys objects, or if its op calls are done."""
        code, progress, resume = (
            step.migration_fn,
            self._progress(move, OWN_CODE),
            self._settings.resume,
        )
        if own_code.only_deploys_objects(code) or (progress and progress.file_sha256):
            return None
        if progress and progress.has_begun and resume == AFTER:
            return None
        if progress and progress.has_begun and resume != AGAIN and not progress.done_sha256:
            said = (
                f"The op calls of revision {move.revision} stopped partway, and it is not sure "
                "which have taken effect, or that a rerun could pass over those. `lifekit log` "
                f"lists them. Undo them by hand and add --resume {AGAIN}, or finish them by hand "
                f"and add --resume {AFTER} (alembic: -x resume=...)."
            )
            self._hazards.append(Hazard(Risk.HALF_DONE, move.revision, said))
        if not (self._state.may_render_any_code or own_code.is_plain(code)):
            return [
                OpCalls(move, (), is_all=False, is_foreseen=False),
                move.changes,
            ]  # rendering it might have an effect
        done = progress.done if progress and resume != AGAIN else 0
        expander, pending, pieces = Expander(self.programs), dict.fromkeys(move.changes), Code()
        for statements, is_all, deployed in render(step, self._history):
            if statements or not is_all:
                pieces.append(
                    self._op_calls(
                        move, own_code.file_of(code), statements, done, expander, is_all=is_all
                    )
                )
            done = max(0, done - len(statements))
            pieces.append([change for change in deployed if pending.pop(change, True) is None])
        for each in (each for each in pieces if isinstance(each, OpCalls)):
            each.is_foreseen = each.is_all and own_code.is_plain(code)
            each.is_resumed = bool(progress and progress.has_begun)
        return [*pieces, list(pending)]

    def _op_calls(
        self,
        move: Move,
        path: Path,
        statements: list[Statement],
        done: int,
        expander: Expander,
        *,
        is_all: bool,
    ) -> OpCalls:
        is_shared = not self._state.project.alembic
        faults = [
            hazard_at(f"{path}, line {each.line}", Risk.INVALID_STEP, fault)
            for each in statements
            if (fault := step_rules.fault_of_a_call(each, shares_connection=is_shared))
        ]
        if self._state.can_look:  # Alembic writes them into a script as they are
            statements = list(map(self._history.adapted_call, statements))
        calls = OpCalls(move, tuple(statements), is_all, hazards=faults)
        self._examine(calls, path, statements, done, expander)
        return calls

    def _progress(self, move: Move, name: str) -> Progress | None:
        if self._settings.resume == FORGET:
            return None
        wanted = (move.action, move.revision, name)
        return next((r for r in self._records if (r.action, r.revision, r.file) == wanted), None)

    def _faults(self, move: Move, file: StepFile) -> list[Hazard]:
        """What a step may not hold, such as a change to an object that has a file."""
        managed = {k for k in self._history.paths_at((move.revision,)) if k[0] is not Kind.TABLE}
        own_names = {*self._history.project.own_names, self._state.server.database}
        faults = step_rules.faults(file, managed, own_names)
        return [Hazard(Risk.INVALID_STEP, str(file.path), each) for each in faults]

    def _examine(
        self,
        action: UsersSql,
        path: Path,
        statements: Iterable[Statement],
        done: int,
        expander: Expander,
    ) -> None:
        """Give the action a hazard for each loss, and for each way out of the environment."""
        state = self._state
        self._losses = self._losses or LossGuard(state.server, starts_empty=state.is_empty)
        look = state.holds_data if state.can_look else None
        for number, statement in enumerate(statements):
            expansion, place = expander.expand(statement), f"{path}, line {statement.line}"
            if number < done:
                self._losses.has_run(expansion)
                continue
            # A dump's rows would fill the memory, and tell nothing about its tables.
            if len(action.due) < _MOST_KEPT or not expansion.effects <= {Effect.ROWS}:
                action.due.append(Due(place, statement, expansion))
            for breach in self.bounds.breaches(expansion.statements):
                action.hazards.append(hazard_at(place, Risk.OTHER_DATABASE, breach))
            for loss in self._losses.ahead(expansion, look):
                # Just before it sends the statement, the run can ask what a variable holds.
                may_clear_up = "@" in statement.code or statement.verb == "EXECUTE"
                if not (look and may_clear_up and UNKNOWN in repr(loss)):
                    action.hazards.append(loss_at(place, loss, statement))
                    action.destroys.append(
                        Destroys(statement.line, str(loss), Consent.LOSS in statement.allows)
                    )
        self.programs.defined |= expander.routines

    def _of_earlier_runs(self) -> Iterator[Hazard]:
        moves = self._route.moves
        resumed = {(move.action, move.revision) for move in moves if move.alembic}
        is_stamp = any(move.action == STAMP for move in moves)
        for each in () if is_stamp or self._settings.resume == FORGET else self.half_done:
            kind, outlook = Risk.EARLIER_RUN, "They stay in place; `lifekit log` lists them."
            if (each.action, each.revision) in resumed:
                outlook = "This goes on with it."
            elif each.has_steps:
                kind = Risk.HALF_DONE
                outlook = (
                    "lifekit cannot take back a part of it, and nothing was changed. Finish it "
                    f"with `lifekit {each.action}`. Or undo that part by hand, and add --resume "
                    f"{FORGET}."
                )
            yield Hazard(kind, each.revision, f"{each.sentence}. {outlook}")


def _edited(file: StepFile, progress: Progress) -> Hazard:
    return Hazard(
        Risk.INVALID_STEP,
        str(file.path),
        f"{file.path} was edited in its first {progress.done} statements, which this database has "
        "run. Nothing was changed. Restore those, and correct only the rest. If another database "
        "needed that edit, write this line above the statement at which this one is to go on:\n"
        f"  -- lifekit: {RAN_AS} {(progress.done_sha256 or '')[:SHORT_HASH]}",
    )


class _ProgramsAhead:
    """The routines as they will be when a step's statement is sent."""

    def __init__(self, route: Route, state: State) -> None:
        self._route, self._live = route, state.programs()
        self.defined: dict[Name, Definition | None] = {}  # by earlier steps
        self._paths = dict[tuple[Kind, str], str | None]({} if self._live else route.deployed)

    def advance(self, move: Move) -> None:
        self._paths |= {self._route.key_of(each): each.after for each in move.changes}

    def routine(self, name: Name) -> Definition | None:
        key = (name.kind, name.name.lower())
        if key in self._paths and not name.database:
            return self._route[path] if (path := self._paths[key]) else None
        if (folded := name._replace(name=key[1])) in self.defined:
            return self.defined[folded]
        if not self._live and name.kind is Kind.PROCEDURE:
            raise LookupError(name)
        return self._live.routine(name) if self._live else None

    def implicit(self) -> Iterable[Definition]:
        return ()
