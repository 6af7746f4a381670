"""Decide what each declared change comes to: create, replace, drop, adopt or release."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.kinds import Difference
from lifekit.deploy.database.kinds.trigger import Chains, Group, group_of, misplaced, placed
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.grants import GrantPlanner
from lifekit.deploy.planning.rows import RowsPlanner
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.route import REPAIR, Move
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings


class TransitionPlanner:
    """One serves a whole plan, so that a later move finds what the earlier ones will have made."""

    def __init__(self, state: State, hazards: list[Hazard]) -> None:
        self._state, self._route, self._hazards = state, state.route, hazards
        self._project, self._settings = state.project, state.settings
        self._earlier: dict[Key, Transition] = {}
        self._rows, self._grants = RowsPlanner(state), GrantPlanner(state, hazards)
        self.deployed = dict(self._route.deployed)  # each object's frozen file, so far

    def of(
        self, move: Move, changes: Sequence[Change]
    ) -> tuple[list[Transition], dict[Key, str | None]]:
        """The transitions, and the frozen file that each of their objects is at afterwards."""
        transitions, reached = [], dict[Key, str | None]()
        for declared in changes:
            key = self._route.key_of(declared)
            if not (change := self._route.settled(move, declared, self.deployed.get(key))):
                continue
            transition = self._with_hotfix(self._transition(change, move), move)
            if transition and not self._is_left_out(transition):
                transitions.append(transition)
                self._earlier[key], reached[key] = transition, change.after
        for key, path in reached.items():
            self.deployed.pop(key, None)
            self.deployed |= {key: path} if path else {}
        return [*transitions, *self._erased_grants(transitions, move)], reached

    def _erased_grants(self, transitions: list[Transition], move: Move) -> Iterator[Transition]:
        """Give back the grants that someone erased by dropping a routine for a hotfix."""
        state, route = self._state, self._route
        replaced = {
            each.key: (each.live, each.change.before)
            for each in transitions
            if each.is_routine and each.change.before and each.change.after
        }
        for key, path in self.deployed.items() if replaced and state.can_look else ():
            if key[0] is not Kind.GRANT or key in self._earlier:
                continue
            grant = self._project.grant_for(route[path], self._settings)
            live, before = replaced.get(grant.routine or key, (None, None))
            is_missing = before and state.holds(grant) is False
            if before and is_missing and (not live or state.differences(route[before], live)):
                self._earlier[key] = self._grants.transition(
                    Change(path, path), move, None, may_drop=True
                )
                yield self._earlier[key]

    def _is_left_out(self, transition: Transition) -> bool:
        """Whether it is for a trigger that the server forbids and the project can do without."""
        source = transition.source
        if not (risk := self._project.risk_without(source)):
            return False
        if transition.live:  # MariaDB asks as much for dropping a trigger as for creating one
            if self._state.server.is_mariadb and (obstacle := self._state.obstacle_to_triggers()):
                raise DeployError(f"The {source} cannot be changed: {obstacle}")
            return False
        if transition.verb is Verb.DROP:
            return not self._state.record(source)
        if obstacle := self._state.obstacle_to_triggers():
            said = f"The {source} is left out, so {risk}. `lifekit repair` adds it once it may."
            self._hazards.append(Hazard(Risk.LEFT_OUT, str(source), f"{said} For now, {obstacle}"))
        return bool(obstacle)

    def _transition(self, change: Change, move: Move) -> Transition:
        state, source = self._state, self._route.subject(change)
        before = self._route[change.before] if change.before else None
        earlier = self._earlier.get(source.key)
        if source.kind is Kind.GRANT:
            return self._grants.transition(
                change, move, earlier, may_drop=self._may_drop(source, change)
            )
        if source.kind is Kind.ROWS:
            return self._rows.transition(change, move)
        live = earlier.result if earlier else state.find(source, before)
        is_known = earlier.verb is not Verb.RELEASE if earlier else state.record(source)
        is_new_to_us = bool(live and not before and not is_known)
        is_foreign = is_new_to_us and not self._project.owns(source)
        found = Transition(Verb.DROP, change, source, source, live, is_foreign)
        if not change.after:
            stays = move.undoing and live and not (earlier or self._may_drop(source, change))
            return replace(found, verb=Verb.RELEASE) if stays else found
        if source.kind is Kind.TABLE:
            if move.action != REPAIR and before:
                raise DeployError(f"The {source} cannot be replaced. Use Alembic's op.")
            verb = Verb.MEND if move.action == REPAIR else Verb.ADOPT if live else Verb.CREATE
            return replace(found, verb=verb)
        wanted = self._wanted(source, live, before, move)
        differences = tuple(state.differences(source, live)) if live and is_foreign else ()
        if not live:
            verb = Verb.CREATE
        elif (is_foreign and not differences) or (is_new_to_us and state.must_stay(source, live)):
            verb, differences = Verb.ADOPT, ()
        else:
            verb = Verb.REPLACE
        return replace(found, verb=verb, wanted=wanted, overwrites=differences)

    def _may_drop(self, definition: Definition, change: Change) -> bool:
        """Whether a downgrade drops an object, which by default it does only for lifekit's own."""
        record = self._state.record(definition)
        was_ours = record is not None and record.adopted_as != change.before
        return was_ours or self._settings.drop_adopted or self._project.owns(definition)

    def _wanted(
        self, source: Definition, live: LiveObject | None, before: Definition | None, move: Move
    ) -> Definition:
        """The file's text, with the recorded or live definer and settings where it has none."""
        record = self._state.record(source, even_if_gone=move.undoing or before is not None)
        was_found = record.adopted_as if record else live and not self._project.owns(source)
        definer, context = None, SessionSettings()
        if self._project.keeps_context or was_found:
            if record and record.definer:
                definer, context = record.definer, record.context
                if before and move.undoing:  # what the undone file stated goes back to the first
                    definer = record.first_definer if before.definer else definer
                    choices = zip(before.context, record.first_context, context, strict=True)
                    context = SessionSettings(
                        *(now if stated is None else first for stated, first, now in choices)
                    )
            elif live:
                definer, context = live.definer, live.context
        return self._state.completed(source, definer, context, mending=move.action == REPAIR)

    def _with_hotfix(self, transition: Transition, move: Move) -> Transition | None:
        """The transition, with how the live text differs from every revision.

        None if a later move of this run replaces the object again, so that the live text is
        to stay in service until then.
        """
        route, state = self._route, self._state
        live, change, key = transition.live, transition.change, transition.key
        if not live or not key[0].has_code or key in self._earlier:
            return transition
        later, lost = route.later(move, key), list(transition.overwrites)
        is_removed = transition.removes or (later and transition.verb is not Verb.RELEASE)
        known = self.deployed.get(key) or change.before
        if is_removed and not transition.is_foreign and known:
            lost = state.differences(self._on_renamed_table(known, transition), live)
            if lost and self._is_of_a_revision(transition, live, known):
                lost = []
            elif lost and self._is_any_of({each.after for each in later}, live):
                return None  # a hotfix that was pulled into that later revision
        if lost and change.after and not transition.is_foreign and later and later[-1].after:
            return None
        passed = [each.after for each in route.earlier(move, key)] if lost else []
        is_settled = move.action == REPAIR or (  # a repair is meant to overwrite
            bool(lost)
            and any(route.history.settles(p, live.definition) for p in (change.after, *passed))
        )
        overwrites = (*lost, *self._misplacement(transition))
        return replace(transition, overwrites=overwrites, is_settled=is_settled)

    def _is_of_a_revision(self, transition: Transition, live: LiveObject, known: str) -> bool:
        """Whether the live text is one that a cut-off run, or a merged branch, may have left."""
        change = transition.change
        if change.after and not self._state.differences(transition.wanted, live):
            return True
        tips = self._route.history.tips_at(self._route.heads).get(transition.key, [])
        return self._is_any_of({change.after, change.before, *tips} - {known}, live)

    def _is_any_of(self, paths: set[str | None], live: LiveObject) -> bool:
        return any(p and not self._state.differences(self._route[p], live) for p in paths)

    def _on_renamed_table(self, path: str, transition: Transition) -> Definition:
        """The frozen text. A trigger's names the new table, if a step has renamed its own."""
        known, live = self._route[path], transition.live and transition.live.definition
        if known.kind is not Kind.TRIGGER or not live or live.trigger.table == known.trigger.table:
            return known
        is_on_its_way = (
            transition.change.after and transition.source.trigger.table == live.trigger.table
        )
        # A part of a route is planned after its steps, and the whole route was checked before them.
        if (
            self._route.is_whole
            and not is_on_its_way
            and self._state.has_table(known.trigger.table)
        ):
            return known
        return placed(known, known.trigger.placement, live.trigger.table)

    def _misplacement(self, transition: Transition) -> list[Difference]:
        """An order of firing that was changed by hand is a hotfix too."""
        old = transition.live and transition.kind is Kind.TRIGGER and transition.live.definition
        if not old or transition.verb is Verb.RELEASE:
            return []
        group, (live, expected) = group_of(old), self._trigger_orders
        at_start, at_end = (
            misplaced(each.get(group, []), live.get(group, [])) for each in expected
        )
        return [at_end] if at_end and (at_start or transition.is_foreign) else []

    @cached_property
    def _trigger_orders(self) -> tuple[dict[Group, list[str]], list[dict[Group, Chains]]]:
        """The live order, and the orders of the revisions at which the run starts and ends."""
        known = map(self._route.trigger_order, (self._route.deployed, self._route.final))
        return self._state.trigger_order(), list(known)
