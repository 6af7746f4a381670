"""Try a release's table statements on empty copies, and lint what uses them at each point."""

from collections.abc import Mapping, Sequence

from lifekit.deploy.actions.base import Action
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning import trials
from lifekit.deploy.planning.observed import ObservedState
from lifekit.deploy.planning.plan import Stage
from lifekit.deploy.planning.trial.breaks import BreakJudge
from lifekit.deploy.planning.trial.copies import Copies
from lifekit.deploy.planning.trial.scope import scope_of
from lifekit.deploy.planning.trial.timeline import Timeline
from lifekit.sql.definition import Key

_NEEDED = ("CREATE", "ALTER", "DROP")
_MOST_LISTED = 10


def try_first(
    state: ObservedState, stages: Sequence[Stage], hazards: list[Hazard]
) -> tuple[Mapping[Action, Sequence[Key]], bool]:
    """Returns the routines to hold before each step, and whether SQL hides a change to a table.

    It adds the hazards that it finds, to the list and to the steps.
    """
    catalog = state.connections.catalog
    with trials.scratch_names(catalog) as are_free:
        if not are_free or catalog.privileges.missing(_NEEDED, catalog.database):
            why = "this account may not create copies here now, or another run is under way"
            hazards += _untried({"the steps and op calls": why})
            return {}, True
        scope = scope_of(state, stages)
        copies = Copies(state.connections, {*scope.changed, *scope.neighbours})
        with copies.existing():
            timeline = Timeline(state, copies, scope)
            timeline.follow(stages)
    judge = BreakJudge(state, stages, timeline)
    if not any(h.kind is Risk.WOULD_FAIL for s in stages for a in s.actions for h in a.hazards):
        hazards += [*judge.hazards(), *_untried(timeline.untried | timeline.programs.unjudged)]
    return judge.holds, timeline.hides_changes


def _untried(reasons: Mapping[str, str]) -> list[Hazard]:
    lines = [(place, f"{place}: {why}") for place, why in reasons.items()]
    more = [("", f"and {len(lines) - _MOST_LISTED} more")] if len(lines) > _MOST_LISTED else []
    return [Hazard(Risk.UNTRIED, *each) for each in (*lines[:_MOST_LISTED], *more)]
