"""Decide what a declared change to a grant comes to, for the account that it is mapped to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.held_grants import left_with_another, missing_part
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.route import Move
from lifekit.deploy.revisions.step_effects import StepEffects, may_change_first
from lifekit.sql.definition import Key, Kind
from lifekit.sql.grants import Grant, On


class GrantPlanner:
    def __init__(self, state: State, hazards: list[Hazard]) -> None:
        self._state, self._route, self._hazards = state, state.route, hazards
        self._taken: set[Key] = set()  # mapped grants that the plan has revoked
        self._last_steps: dict[int, StepEffects] = {}  # by move

    def transition(
        self, change: Change, move: Move, earlier: Transition | None, *, may_drop: bool
    ) -> Transition:
        """`earlier` is this grant's last transition in the plan."""
        state, source = self._state, self._route.subject(change)
        grant = state.project.grant_for(source, state.settings)
        mapped = grant.definition
        is_held = bool(earlier.result) if earlier else state.holds(grant)
        is_held = bool(change.before and not change.after) if is_held is None else is_held
        live = LiveObject.made_from(mapped) if is_held and mapped.key not in self._taken else None
        found = Transition(Verb.CREATE, change, source, mapped, live)
        if state.project.is_rehearsal:  # whose server need not have the accounts
            return replace(found, verb=Verb.ADOPT if change.after else Verb.DROP, live=None)
        if said := left_with_another(state.record(source), grant, self._holds_unasked):
            said = f"The {source} cannot be changed: {said}. Nothing was changed."
            self._hazards.append(Hazard(Risk.OTHER_GRANTEE, str(source), said))
        if change.after:
            self._taken.discard(mapped.key)
            is_foreign = not (earlier or state.record(source))
            is_role = grant.on is On.NOTHING
            if live and is_foreign and is_role and state.is_made_elsewhere(source, mapped):
                # Were it adopted, the last database to go back would not revoke it.
                return replace(found, live=None)
            return (
                replace(found, verb=Verb.ADOPT, is_foreign=is_foreign)
                if live
                else self._new(found, grant, move)
            )
        if move.undoing and live and not (earlier or may_drop):
            return replace(found, verb=Verb.RELEASE)
        if self._at_the_end[mapped.key] - {source.key}:  # two names are mapped to one account
            return replace(found, verb=Verb.DROP, live=None)
        self._taken.add(mapped.key)
        return replace(found, verb=Verb.DROP)

    @cached_property
    def _at_the_end(self) -> dict[Key, set[Key]]:
        """For each mapped grant, the files' grants that give it once the run is over."""
        state, found = self._state, defaultdict(set)
        for key, path in self._route.final.items():
            if key[0] is Kind.GRANT:
                found[
                    state.project.grant_for(self._route[path], state.settings).definition.key
                ].add(key)
        return found

    def _holds_unasked(self, grant: Grant) -> bool | None:
        return not self._at_the_end[grant.definition.key] and self._state.holds(grant)

    def _new(self, transition: Transition, grant: Grant, move: Move) -> Transition:
        if grant.on is not On.TABLE:
            return transition
        if move.number not in self._last_steps:
            self._last_steps[move.number] = StepEffects.of(
                self._route.history, move, first=False, last=True
            )
        if self._last_steps[move.number].makes(grant.name, filter(None, [grant.column])):
            return replace(transition, is_late=True)
        self._hazards += self._of_a_missing_table(grant, move) if self._state.sees_tables else ()
        return transition

    def _of_a_missing_table(self, grant: Grant, move: Move) -> Iterator[Hazard]:
        missing = missing_part(grant, columns := self._state.columns_of(grant.name))
        name = grant.column if columns else grant.name
        if missing and not may_change_first(self._route, move, name):
            said = (
                f"There is no {missing} for the {grant.definition}. Create it in a step, or "
                "correct the file and its frozen copy."
            )
            yield Hazard(Risk.UNFIT_TABLE, missing, said)
