"""Turn a route into a plan: its actions in order, their hazards, and the gate's verdict."""

from collections.abc import Iterator

from lifekit.deploy.actions.base import Action
from lifekit.deploy.actions.steps import OpCalls
from lifekit.deploy.hazards import Hazard, Risk, gate
from lifekit.deploy.planning import callers, environment
from lifekit.deploy.planning.plan import Plan, Stage
from lifekit.deploy.planning.schedule import Scheduler
from lifekit.deploy.planning.state import State
from lifekit.deploy.planning.steps import StepPlanner
from lifekit.deploy.planning.transitions import TransitionPlanner
from lifekit.errors import DeployError
from lifekit.sql.definition import Key


def plan(state: State) -> Plan:
    """The plan of `state.route`. It changes nothing, and knows the database only by `state`."""
    route, hazards = state.route, list[Hazard]()
    if state.can_look and not route.moves:  # even an empty script probes where it starts
        return Plan()
    steps, draft = StepPlanner(state, hazards), Plan(tuple(map(Stage, route.moves)))
    try:
        route.history.refuse_conflicts(route.end if route.chains else ())
        draft = Plan(tuple(_stages(state, steps, hazards)))
        if route.is_whole:
            callers.mark_broken(state, draft.actions)
            hazards += environment.breaches(state, draft, steps.bounds, steps.programs)
        state.examine(draft.actions, hazards)
    except DeployError as error:
        hazards.append(Hazard(Risk.NO_PLAN, "", str(error), cause=error.__cause__))
    outcome = "Nothing was changed." if route.is_whole else "The run stopped here."
    own = [hazard for action in draft.actions for hazard in action.hazards]
    verdict = gate([*hazards, *own], state.settings, outcome)
    notes = (tuple(state.assumptions), tuple(steps.half_done))
    return Plan(draft.stages, tuple(hazards), verdict, *notes)


def _stages(state: State, steps: StepPlanner, hazards: list[Hazard]) -> Iterator[Stage]:
    objects, scheduler = TransitionPlanner(state, hazards), Scheduler(state)
    for move in state.route.moves:
        before, code, after = steps.of(move)
        body: list[Action] = []
        reached: dict[Key, str | None] = {}
        for piece in [move.changes] if code is None else code:
            if isinstance(piece, OpCalls):
                body.append(piece)
            elif piece:
                transitions, paths = objects.of(move, piece)
                reached |= paths
                body += scheduler.actions(transitions, move, objects.deployed)
        yield Stage(move, before, tuple(body), after, code is not None, reached)
