"""Find the objects of a plan that would get past the environment's map of databases."""

from collections.abc import Iterator

from lifekit.deploy.actions.transition import Verb
from lifekit.deploy.guards.other_databases import Bounds
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.plan import Plan
from lifekit.deploy.planning.state import State
from lifekit.sql.definition import Kind
from lifekit.sql.expansion import Programs


def breaches(state: State, plan: Plan, bounds: Bounds, programs: Programs) -> Iterator[Hazard]:
    route = state.route
    transitions = [each for each in plan.transitions if each.kind not in (Kind.ROWS, Kind.GRANT)]
    created = [each.source for each in transitions if each.verb in (Verb.CREATE, Verb.REPLACE)]
    kept = (route[path] for key, path in route.final.items() if key[0] is Kind.PROCEDURE)
    for source, breach in bounds.of_objects(created, kept, programs):
        yield Hazard(Risk.OTHER_DATABASE, str(source), f"In the {source}, {breach}.")
    # A step or an op call could set off a trigger or routine that no map has changed.
    if bounds.unreachable and any(s.has_steps or s.has_op_calls for s in plan.stages):
        for live in state.unmanaged({*route.deployed, *route.final}):
            for breach in bounds.of_unmanaged(live):
                said = f"No file defines the {live}, and {breach}. Nothing was changed."
                yield Hazard(Risk.OTHER_DATABASE, str(live), said)
    if not state.project.is_rehearsal:
        for said in bounds.misplaced([t.source for t in transitions if t.verb is not Verb.DROP]):
            yield Hazard(Risk.MISPLACED, "", said)
