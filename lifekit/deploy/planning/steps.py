"""Plan a revision's steps and op calls: where each file goes on, and what it would destroy."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from alembic.runtime.migration import RevisionStep

from lifekit.deploy.database.step_records import OWN_CODE, HalfDone, Progress, half_done
from lifekit.deploy.planning import losses
from lifekit.deploy.planning.other_databases import Bounds
from lifekit.deploy.planning.plan import Destroys, OwnCode, Stage, Step
from lifekit.deploy.planning.state import Findings, State
from lifekit.deploy.revisions import notes, own_code
from lifekit.deploy.revisions.rendering import own_statements
from lifekit.deploy.revisions.route import DOWN, STAMP, UP, Move, Route
from lifekit.deploy.settings import AFTER, AGAIN, FORGET
from lifekit.errors import DeployError
from lifekit.sql import step_rules
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.expansion import Expander
from lifekit.sql.statement import UNKNOWN, Name, Statement
from lifekit.sql.step_file import RAN_AS, SHORT_HASH, StepFile


class StepPlanner:
    def __init__(self, route: Route, state: State, findings: Findings) -> None:
        self._route, self._history, self._state = route, route.history, state
        self._settings, self._findings = state.settings, findings
        self._guard: losses.LossGuard | None = None
        self._refused_losses: list[str] = []
        self.programs = _ProgramsAhead(route, state)
        self.bounds = Bounds(state.project, state.settings, state.server.database)
        self._records = state.step_records() if route.is_whole else []
        applied = {script.revision for script in self._history.leading_to(route.heads)}
        self.half_done = half_done(self._records, applied)
        self._check_half_done()

    def of(self, move: Move) -> tuple[tuple[Step, ...], OwnCode | None, tuple[Step, ...]]:
        """What runs before its objects change, its op calls, and what runs after."""
        if not (self._route.is_whole and isinstance(move.alembic, RevisionStep)):
            return (), None, ()
        if move.action == DOWN and not self._history.can_undo(move.revision):
            self._refuse(
                f"Revision {move.revision} has steps and no undo, so no downgrade can pass it. "
                f"Nothing was changed. Go down to {move.revision} at most, or put the SQL that "
                f"undoes them in {self._history.folder / move.revision / notes.UNDO}/1.sql."
            )
        before = tuple(self._steps(move, notes.BEFORE if move.action == UP else notes.UNDO))
        code = self._own_code(move, move.alembic)
        self.programs.advance(move)
        if self._guard:
            self._guard.put_to_use(self._history[c.after].rest for c in move.changes if c.after)
        after = tuple(self._steps(move, notes.AFTER)) if move.action == UP else ()
        if self._guard and self._route.heads:
            self._guard.put_to_use()
        return before, code, after

    def refuse_losses(self) -> None:
        """All of the run's in one message, since the flag would allow them all."""
        if self._refused_losses:
            self._refuse(losses.refusal(self._refused_losses))

    def refuse_unmapped_objects(self, stages: Sequence[Stage]) -> None:
        """A step or an op call could set off such a trigger or routine."""
        if not (self.bounds.unreachable and any(s.before or s.code or s.after for s in stages)):
            return
        for live in self._state.unmanaged({*self._route.deployed, *self._route.final}):
            for breach in self.bounds.of_unmanaged(live):
                self._refuse(f"No file defines the {live}, and {breach}. Nothing was changed.")

    def _steps(self, move: Move, phase: str) -> Iterator[Step]:
        for path in self._history.steps(move.revision, phase):
            name = f"{phase}/{path.name}"
            file = self._history.step_file(path, self._state.known_server)
            progress = self._progress(move, name)
            file = file.with_escapes(progress.saved.escapes) if progress else file
            if is_skipped := move.revision in self._settings.skip_steps:
                yield Step(name, file, len(file), (), is_skipped)
                continue
            start = self._start(file, progress)
            if start < len(file) or not progress:
                self._check_file(move, file)
            yield Step(name, file, start, self._destroyed(path, file, start))

    def _own_code(self, move: Move, step: RevisionStep) -> OwnCode | None:
        code, progress = step.migration_fn, self._progress(move, OWN_CODE)
        if own_code.only_deploys_objects(code) or (progress and progress.file_sha256):
            return None
        is_begun = progress and progress.has_begun
        if is_begun and self._settings.resume == AFTER:
            return None
        if progress and is_begun and self._settings.resume != AGAIN and not progress.done_sha256:
            self._refuse(
                f"The op calls of revision {move.revision} stopped partway, and it is not sure "
                "which have taken effect, or that a rerun could pass over those. `lifekit log` "
                f"lists them. Undo them by hand and add --resume {AGAIN}, or finish them by hand "
                f"and add --resume {AFTER} (alembic: -x resume=...)."
            )
        if not (self._state.may_render_any_code or own_code.is_plain(code)):
            return OwnCode((), (), False)  # running it twice might do something twice
        statements, is_all = own_statements(step, self._history)
        for each in statements:
            if fault := step_rules.fault_of_a_call(
                each, shares_connection=not self._state.project.alembic
            ):
                self._refuse(f"{own_code.file_of(code)}, line {each.line}: {fault}.")
        if self._state.can_look:  # Alembic writes them into a script as they are
            statements = list(map(self._history.adapted_call, statements))
        start = progress.done if progress and self._settings.resume != AGAIN else 0
        destroys = self._destroyed(own_code.file_of(code), statements, start)
        return OwnCode(tuple(statements), destroys, is_all)

    def _progress(self, move: Move, name: str) -> Progress | None:
        if self._settings.resume == FORGET:
            return None
        wanted = (move.action, move.revision, name)
        return next((r for r in self._records if (r.action, r.revision, r.file) == wanted), None)

    def _check_file(self, move: Move, file: StepFile) -> None:
        managed = {k for k in self._history.paths_at((move.revision,)) if k[0] is not Kind.TABLE}
        own_names = {*self._history.project.own_names, self._state.server.database}
        for fault in step_rules.faults(file, managed, own_names):
            self._refuse(fault)

    def _start(self, file: StepFile, progress: Progress | None) -> int:
        start = progress.place_in(file) if progress else 0
        if progress and start is None:
            self._refuse(
                f"{file.path} was edited in its first {progress.done} statements, which this "
                "database has run. Nothing was changed. Restore those, and correct only the rest. "
                "If another database needed that edit, write this line above the statement at "
                f"which this one is to go on:\n  -- lifekit: {RAN_AS} "
                f"{(progress.done_sha256 or '')[:SHORT_HASH]}"
            )
        return len(file) if start is None else start

    def _destroyed(
        self, path: Path, statements: Iterable[Statement], start: int
    ) -> tuple[Destroys, ...]:
        state, found = self._state, []
        self._guard = self._guard or losses.LossGuard(state.server, starts_empty=state.is_empty)
        expander, look = Expander(self.programs), state.holds_data if state.can_look else None
        for number, statement in enumerate(statements):
            expansion = expander.expand(statement)
            if number < start:
                self._guard.has_run(expansion)
                continue
            for breach in self.bounds.breaches(expansion.statements):
                self._refuse(f"{path}, line {statement.line}: {breach}.")
            for loss in self._guard.ahead(expansion, look):
                # When its turn comes, the run can ask what a variable holds.
                may_clear_up = "@" in statement.code or statement.verb == "EXECUTE"
                if not (look and may_clear_up and UNKNOWN in repr(loss)):
                    found.append(Destroys(statement.line, str(loss), statement.allows_loss))
        self.programs.defined |= expander.routines
        self._refused_losses += [
            f"{path}, line {each.line}: this would destroy {each.what}."
            for each in found
            if not (each.is_allowed or self._settings.drop_tables)
        ]
        return tuple(found)

    def _check_half_done(self) -> None:
        moves: Sequence[Move] = self._route.moves
        resumed = {(move.action, move.revision) for move in moves if move.alembic}
        is_stamp = any(move.action == STAMP for move in moves)
        for each in () if is_stamp or self._settings.resume == FORGET else self.half_done:
            if (each.action, each.revision) in resumed:
                self._findings.warnings.append(f"{_sentence(each)}. This goes on with it.")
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


class _ProgramsAhead:
    """The routines as they will be when a statement's turn comes."""

    def __init__(self, route: Route, state: State) -> None:
        self._route, self._live = route, state.programs()
        self.defined: dict[Name, Definition | None] = {}  # by earlier steps
        self._paths = dict[tuple[Kind, str], str | None]({} if self._live else route.deployed)

    def advance(self, move: Move) -> None:
        self._paths |= {self._route.history.key_of(each): each.after for each in move.changes}

    def routine(self, name: Name) -> Definition | None:
        key = (name.kind, name.name.lower())
        if key in self._paths and not name.database:
            return self._route.history[path] if (path := self._paths[key]) else None
        if (folded := name._replace(name=key[1])) in self.defined:
            return self.defined[folded]
        if not self._live and name.kind is Kind.PROCEDURE:
            raise LookupError(name)
        return self._live.routine(name) if self._live else None

    def implicit(self) -> Iterable[Definition]:
        return ()


def _sentence(half: HalfDone) -> str:
    return f"T{str(half)[1:]}"
