"""Decide what each declared change comes to, given what is there."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from lifekit.deploy.database.kinds import KINDS, Difference
from lifekit.deploy.database.kinds.trigger import Group, group_of, misplaced, placed
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.planning.callers import check_callers
from lifekit.deploy.planning.plan import Operation, OwnCode, Plan, Stage, Step, Verb
from lifekit.deploy.planning.state import Findings, State
from lifekit.deploy.planning.steps import StepPlanner
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.route import REPAIR, Move, Route
from lifekit.deploy.settings import flag
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings


def plan(route: Route, state: State) -> Plan:
    """It changes nothing, and knows the database only through `state`."""
    if not route.moves:
        return Plan(())
    found = Findings()
    planner, steps = _Planner(route, state, found), StepPlanner(route, state, found)
    try:
        route.history.refuse_conflicts(route.end if route.chains else ())
        stages = tuple(planner.stage(move, *steps.of(move)) for move in route.moves)
    except DeployError as refusal:
        return Plan(tuple(Stage(move, (), {}) for move in route.moves), (*found.refusals, refusal))
    steps.refuse_losses()
    if route.is_whole:
        check_callers(route, state, stages, found)
        found.refusals += map(DeployError, steps.bounds.of_objects(route, stages, steps.programs))
        steps.refuse_unmapped_objects(stages)
        found.warnings += () if state.project.is_rehearsal else steps.bounds.misplaced(stages)
    state.examine(Plan(stages).operations, found)
    notes = (tuple(found.refusals), tuple(found.warnings), tuple(found.assumptions))
    return Plan(stages, *notes, tuple(steps.half_done))


class _Planner:
    """A later move finds what the earlier ones will have made."""

    def __init__(self, route: Route, state: State, findings: Findings) -> None:
        self._route, self._state, self._findings = route, state, findings
        self._history, self._project, self._settings = route.history, state.project, state.settings
        self._earlier: dict[Key, Operation] = {}
        self._reached: dict[Key, str | None] = {}

    def stage(
        self, move: Move, before: tuple[Step, ...], code: OwnCode | None, after: tuple[Step, ...]
    ) -> Stage:
        operations, reached = [], {}
        for declared in move.changes:
            key = self._history.key_of(declared)
            deployed = self._reached.get(key, self._route.deployed.get(key))
            change = self._route.settled(move, declared, deployed)
            operation = change and self._guarded(self._operation(change, move), move, deployed)
            if change and operation and not self._is_left_out(operation):
                operations.append(operation)
                self._earlier[key], reached[key] = operation, change.after
        self._reached |= reached
        operations += list(self._grants_lost_with(operations, move))
        return Stage(move, tuple(operations), reached, before, code, after)

    def _grants_lost_with(self, operations: list[Operation], move: Move) -> Iterator[Operation]:
        """Whoever dropped a routine by hand, if only to create it again, erased its grants."""
        state, history = self._state, self._history
        puts = {
            each.key: each
            for each in operations
            if each.is_routine and each.change.before and each.change.after
        }
        paths = {**self._route.deployed, **self._reached} if puts and state.can_look else {}
        for key, path in paths.items():
            if key[0] is Kind.GRANT and path and key not in self._earlier:
                grant = self._project.grant_for(history[path], self._settings)
                if (
                    not (put := puts.get((grant.kind, grant.name.lower())))
                    or state.holds(grant) is not False
                ):
                    continue
                if not put.live or state.differences(history[put.change.before or ""], put.live):
                    self._earlier[key] = self._for_grant(
                        Change(path, path), history[path], move, None
                    )
                    yield self._earlier[key]

    def _is_left_out(self, operation: Operation) -> bool:
        """A project may do without a trigger that the server forbids."""
        source = operation.source
        if not (risk := self._project.risk_without(source)):
            return False
        if operation.live:  # MariaDB asks as much for dropping a trigger as for creating one
            if self._state.server.is_mariadb and (obstacle := self._state.obstacle_to_triggers()):
                raise DeployError(f"The {source} cannot be changed: {obstacle}")
            return False
        if operation.verb is Verb.DROP:
            return not self._state.record(source)
        if obstacle := self._state.obstacle_to_triggers():
            self._findings.warnings.append(
                f"The {source} is left out, so {risk}. `lifekit repair` adds it once it may. For "
                f"now, {obstacle}"
            )
        return bool(obstacle)

    def _operation(self, change: Change, move: Move) -> Operation:
        source = self._history.subject(change)
        before = self._history[change.before] if change.before else None
        earlier = self._earlier.get(source.key)
        if source.kind is Kind.GRANT:
            return self._for_grant(change, source, move, earlier)
        live = _left_by(earlier) if earlier else self._state.find(source, before)
        is_known = earlier.verb is not Verb.RELEASE if earlier else self._state.record(source)
        is_new_to_us = bool(live and not before and not is_known)
        is_foreign = is_new_to_us and not self._project.owns(source)
        operation = Operation(Verb.DROP, change, source, source, live, is_foreign=is_foreign)
        if not change.after:
            if move.undoing and live and not (earlier or self._may_drop(source, change)):
                return replace(operation, verb=Verb.RELEASE)
        elif source.kind is Kind.TABLE:
            return self._for_table(operation, move)
        else:
            operation = self._put(operation, before, move, is_new_to_us)
        return (
            self._state.with_grants(operation, move) if KINDS[source.kind].has_grants else operation
        )

    def _for_grant(
        self, change: Change, source: Definition, move: Move, earlier: Operation | None
    ) -> Operation:
        grant = self._project.grant_for(source, self._settings)
        is_held = bool(_left_by(earlier)) if earlier else self._state.holds(grant)
        is_held = bool(change.before and not change.after) if is_held is None else is_held
        live = LiveObject.made_from(grant.definition) if is_held else None
        operation = Operation(Verb.CREATE, change, source, grant.definition, live)
        if self._project.is_rehearsal:  # whose server need not have the accounts
            return replace(operation, verb=Verb.ADOPT if change.after else Verb.DROP, live=None)
        if not change.after:
            stays = move.undoing and live and not (earlier or self._may_drop(source, change))
            return replace(operation, verb=Verb.RELEASE if stays else Verb.DROP)
        is_foreign = not (earlier or self._state.record(source))
        return replace(operation, verb=Verb.ADOPT, is_foreign=is_foreign) if live else operation

    def _for_table(self, operation: Operation, move: Move) -> Operation:
        table = operation.source
        if move.action == REPAIR:
            mending = self._state.table_statements(table, Verb.MEND)
            return replace(operation, verb=Verb.MEND, then=tuple(mending))
        if operation.change.before:
            raise DeployError(f"The {table} cannot be replaced. Use Alembic's op.")
        record = self._state.record(table) if operation.live else None
        is_others = operation.is_foreign or (record and record.adopted_as)
        operation = replace(operation, then=() if is_others else table.fills)
        if not operation.live:
            return replace(operation, verb=Verb.CREATE)
        if operation.is_foreign and (diff := self._state.table_difference(table, operation.live)):
            self._findings.refusals.append(
                DeployError(
                    f"The {table} exists already, and differs from revision {move.revision}'s. "
                    f"Nothing was changed.\n{diff}\nAlter it to match, list it under "
                    f"ignore_tables, or take it as it is with {flag('overwrite')}."
                )
            )
        alteration = next(iter(self._state.table_statements(table, Verb.ADOPT)), None)
        return replace(operation, verb=Verb.ADOPT, statement=alteration)

    def _put(
        self, operation: Operation, before: Definition | None, move: Move, is_new_to_us: bool
    ) -> Operation:
        source, live, state = operation.source, operation.live, self._state
        operation = replace(operation, wanted=self._wanted(source, live, before, move))
        if not live:
            return replace(operation, verb=Verb.CREATE)
        objections = tuple(state.differences(source, live)) if operation.is_foreign else ()
        is_adoptable = operation.is_foreign and not objections
        if is_adoptable or (is_new_to_us and state.stays_in_place(source, live)):
            return replace(operation, verb=Verb.ADOPT)
        statement = state.in_one_statement(operation, before, mending=move.action == REPAIR)
        return replace(operation, verb=Verb.REPLACE, statement=statement, overwrites=objections)

    def _may_drop(self, definition: Definition, change: Change) -> bool:
        record = self._state.record(definition)
        was_ours = record is not None and record.adopted_as != change.before
        return was_ours or self._settings.drop_adopted or self._project.owns(definition)

    def _wanted(
        self, source: Definition, live: LiveObject | None, before: Definition | None, move: Move
    ) -> Definition:
        """What a file leaves open is kept: as recorded, else as it is live."""
        record = self._state.record(source, even_if_gone=move.undoing or before is not None)
        was_found = record.adopted_as if record else live and not self._project.owns(source)
        definer, context = None, SessionSettings()
        if self._project.keeps_context or was_found:
            if record and record.definer:
                definer, context = record.definer, record.context
                if before and move.undoing:  # what it was the first to state goes back
                    definer = record.first_definer if before.definer else definer
                    choices = zip(before.context, record.first_context, context, strict=True)
                    context = SessionSettings(
                        *(now if b is None else old for b, old, now in choices)
                    )
            elif live:
                definer, context = live.definer, live.context
        return self._state.completed(source, definer, context, mending=move.action == REPAIR)

    def _guarded(self, operation: Operation, move: Move, deployed: str | None) -> Operation | None:
        """With any hotfix that it would overwrite. None if a later text is the one to go to."""
        live, change, key = operation.live, operation.change, operation.key
        if not live or key[0] in (Kind.TABLE, Kind.GRANT) or key in self._earlier:
            return operation
        later = self._route.later(move, key)
        lost = list(operation.overwrites)
        is_removed = operation.removes or (later and operation.verb is not Verb.RELEASE)
        if is_removed and not operation.is_foreign and (known := deployed or change.before):
            lost = self._state.differences(self._on_renamed_table(known, operation), live)
            # A cut-off run leaves one of these, and so does the other of two merged branches.
            tips = self._history.tips_at(self._route.heads).get(key, [])
            is_done = lost and change.after and not self._state.differences(operation.wanted, live)
            if is_done or (
                lost and self._is_any_of({change.after, change.before, *tips} - {known}, live)
            ):
                lost = []
            elif lost and self._is_any_of({each.after for each in later}, live):
                return None  # a hotfix that was pulled
        if lost and change.after and not operation.is_foreign and later and later[-1].after:
            return None  # it stays in service until the newest text is due
        passed = [each.after for each in self._route.earlier(move, key)] if lost else []
        is_settled = bool(lost) and any(
            self._history.settles(p, live.definition) for p in (change.after, *passed)
        )
        return replace(
            operation, overwrites=(*lost, *self._misplacement(operation)), is_settled=is_settled
        )

    def _on_renamed_table(self, path: str, operation: Operation) -> Definition:
        """A trigger goes with its table when a step renames that, which is no hotfix."""
        known, live = self._history[path], operation.live and operation.live.definition
        if known.kind is not Kind.TRIGGER or not live or live.trigger.table == known.trigger.table:
            return known
        is_on_its_way = (
            operation.change.after and operation.source.trigger.table == live.trigger.table
        )
        if not is_on_its_way and self._state.has_table(known.trigger.table):
            return known
        return placed(known, known.trigger.placement, live.trigger.table)

    def _is_any_of(self, paths: set[str | None], live: LiveObject) -> bool:
        return any(p and not self._state.differences(self._history[p], live) for p in paths)

    def _misplacement(self, operation: Operation) -> list[Difference]:
        """An order of firing that was changed by hand is a hotfix too."""
        old = operation.live and operation.key[0] is Kind.TRIGGER and operation.live.definition
        if not old or operation.verb is Verb.RELEASE:
            return []
        firing, *orders = (order.get(group_of(old), []) for order in self._trigger_orders)
        at_start, at_end = (misplaced(order, firing) for order in orders)
        return [at_end] if at_end and (at_start or operation.is_foreign) else []

    @cached_property
    def _trigger_orders(self) -> list[dict[Group, list[str]]]:
        known = map(self._history.trigger_order, (self._route.deployed, self._route.final))
        return [self._state.trigger_order(), *known]


def _left_by(operation: Operation) -> LiveObject | None:
    if operation.verb in (Verb.CREATE, Verb.REPLACE):
        return LiveObject.made_from(operation.wanted)
    return None if operation.verb is Verb.DROP else operation.live
