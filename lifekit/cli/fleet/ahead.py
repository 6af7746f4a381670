"""Plan a target's run with every check that it will make, and change nothing."""

from lifekit.deploy import repair
from lifekit.deploy.bridge.driving import steps_to
from lifekit.deploy.bridge.migration import unfinished
from lifekit.deploy.check import check
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sessions import take_deploy_lock
from lifekit.deploy.planning.observed import ObservedState, Purpose
from lifekit.deploy.planning.planner import plan
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import DOWN, REPAIR, Move, Route
from lifekit.deploy.sending.connections import Connections
from lifekit.deploy.settings import Settings


def has_work(
    catalog: Catalog, history: RevisionHistory, settings: Settings, action: str, revision: str
) -> bool:
    """Whether the target has anything to do. Raises what its run would be refused with."""
    take_deploy_lock(catalog.session, settings)
    heads = catalog.revisions()
    if action == REPAIR:
        report = check(catalog, history, settings)
        changes = list(repair.changes_for(report, catalog, history).values())
        if not changes:
            return bool(report.findings)  # which the run will name
        route = Route.of(history, heads, [Move(REPAIR, report.revision, changes)])
    else:
        is_below = action == DOWN and _is_below(history, heads, revision)
        steps = [] if is_below else steps_to(history, heads, revision, down=action == DOWN)
        route = Route.of(history, heads, steps, unfinished(catalog, history.project))
    with Connections(catalog, history.project, settings) as connections:
        plan(ObservedState(route, connections, Purpose.START)).verdict.refuse()
    return bool(route.moves)


def _is_below(history: RevisionHistory, heads: tuple[str, ...], revision: str) -> bool:
    """Whether the target is at or below the revision, as one is that a release never reached."""
    is_plain = revision != "base" and not any(sign in revision for sign in "+-@")
    return is_plain and set(history.leading_to(heads)) <= set(history.leading_to(revision))
