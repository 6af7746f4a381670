"""Turn a route into a plan: its actions in order, their hazards, and the gate's verdict."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from lifekit.deploy.actions.base import Action
from lifekit.deploy.actions.holding import HoldCalls, ResumeCalls
from lifekit.deploy.actions.steps import OpCalls, UsersSql
from lifekit.deploy.hazards import Hazard, Risk, gate
from lifekit.deploy.planning import approval, callers, environment
from lifekit.deploy.planning.holding import awaiting
from lifekit.deploy.planning.observed import ObservedState
from lifekit.deploy.planning.plan import Plan, Stage
from lifekit.deploy.planning.schedule import Scheduler
from lifekit.deploy.planning.state import State
from lifekit.deploy.planning.steps import StepPlanner, UsersPart
from lifekit.deploy.planning.transitions import TransitionPlanner
from lifekit.errors import DeployError
from lifekit.sql.definition import Key, Kind


def plan(state: State) -> Plan:
    """The plan of `state.route`. It leaves the database as it is."""
    route, hazards = state.route, list[Hazard]()
    # Even an empty script probes where it starts.
    if state.can_look and not (route.moves or state.settings.plan):
        return Plan()
    steps, draft = StepPlanner(state, hazards), Plan(tuple(map(Stage, route.moves)))
    try:
        route.history.refuse_conflicts(route.end if route.chains else ())
        sql = [steps.of(move) for move in route.moves]
        draft = _tried(state, sql, hazards)
        if route.is_whole:
            callers.mark_broken(state, draft.actions)
            hazards += environment.breaches(state, draft, steps.bounds, steps.programs)
        state.examine(draft.actions, hazards)
        if route.is_whole and state.settings.plan:
            hazards += approval.departures(state, draft.stages)
    except DeployError as error:
        hazards.append(Hazard(Risk.NO_PLAN, "", str(error), cause=error.__cause__))
    outcome = "Nothing was changed." if route.is_whole else "The run stopped here."
    own = [hazard for action in draft.actions for hazard in action.hazards]
    return replace(
        draft,
        hazards=tuple(dict.fromkeys(hazards)),
        verdict=gate([*hazards, *own], state.settings, outcome),
        assumptions=tuple(state.assumptions),
        half_done=tuple(steps.half_done),
    )


def _tried(state: State, sql: Sequence[UsersPart], hazards: list[Hazard]) -> Plan:
    """The stages, with calls held wherever trying them first shows that a routine would break."""
    stages = tuple(_stages(state, sql, {}, hazards))
    has_sql = any(each.has_steps or each.has_op_calls for each in stages)
    if not (
        isinstance(state, ObservedState)
        and has_sql
        and state.has_callers
        and state.project.tries_first
    ):
        return Plan(stages)
    from lifekit.deploy.planning.trial import try_first  # loaded late: it brings all of lint along

    holds, hides_changes = try_first(state, stages, hazards)
    stages = tuple(_stages(state, sql, holds, hazards)) if holds else stages
    return Plan(stages, hides_changes=hides_changes)


def _stages(
    state: State,
    sql: Sequence[UsersPart],
    holds: Mapping[Action, Sequence[Key]],
    hazards: list[Hazard],
) -> Iterator[Stage]:
    """`holds` has the steps and op calls before which calls are to be held."""
    objects, scheduler = TransitionPlanner(state, hazards), Scheduler(state)
    parts = zip(state.route.moves, sql, _changed_later(state, sql), strict=True)
    for move, (before, code, after), doomed in parts:
        op_calls = [each for each in code or () if isinstance(each, OpCalls)]
        first, held = _holding([*before, *op_calls], holds)
        body: list[Action] = []
        late: list[Action] = []
        reached: dict[Key, str | None] = {}
        held = held or state.held
        for piece in [move.changes] if code is None else code:
            if isinstance(piece, OpCalls):
                body.append(piece)
            elif piece:
                transitions, paths = objects.of(move, piece)
                reached |= paths
                body += scheduler.actions(transitions, move, objects.deployed, held)
                late += scheduler.after_the_steps(transitions)
                held = () if any(isinstance(each, ResumeCalls) for each in body) else held
        last, held_last = _holding(after, holds)
        is_open = not (held and state.route.is_whole)
        awaited = awaiting(state, [*first, *body], doomed)
        last = [*([] if is_open else [ResumeCalls(held)]), *awaited, *last, *late]
        last += [ResumeCalls(held_last)] if held_last else []
        yield Stage(move, tuple(first), tuple(body), tuple(last), code is not None, reached)


def _changed_later(state: State, sql: Sequence[UsersPart]) -> list[set[str]]:
    """For each move, the names of what the run alters or drops once its objects have changed."""
    route, later, names = state.route, list[set[str]](), set[str]()
    for move, (before, code, after) in zip(route.moves[::-1], sql[::-1], strict=True):
        later.append(names := names | _altered_by(after))
        gone = (route.key_of(each) for each in move.changes if not each.after)
        dropped = {name for kind, name in gone if kind is not Kind.ROWS}
        names = names | dropped | _altered_by([*before, *(code or ())])
    return later[::-1]


def _altered_by(parts: Iterable[object]) -> set[str]:
    due = (each for part in parts if isinstance(part, UsersSql) for each in part.due)
    statements = (each for one in due for each in one.expansion.statements if each.verb != "CREATE")
    return {each.name.lower() for statement in statements for each in statement.objects}


def _holding(
    actions: Sequence[Action], holds: Mapping[Action, Sequence[Key]]
) -> tuple[list[Action], Sequence[Key]]:
    """The steps among the actions, with any hold in its place, and the routines that it holds."""
    steps: list[Action] = []
    held: Sequence[Key] = ()
    for each in actions:
        if each in holds:
            steps.append(HoldCalls(held := holds[each], is_required=True))
        steps += [] if isinstance(each, OpCalls) else [each]
    return steps, held
