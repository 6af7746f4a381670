"""Plan a target's run with every check that it will make, and change nothing."""

from lifekit.deploy import repair
from lifekit.deploy.bridge.driving import steps_to
from lifekit.deploy.bridge.migration import unfinished
from lifekit.deploy.check import check
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sessions import wait_for_turn
from lifekit.deploy.planning.observed import ObservedState, Purpose
from lifekit.deploy.planning.planner import plan
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import DOWN, REPAIR, Move, Route
from lifekit.deploy.settings import Settings


def has_work(
    catalog: Catalog, history: RevisionHistory, settings: Settings, action: str, revision: str
) -> bool:
    """Raises what the run would be refused with."""
    wait_for_turn(catalog.session, settings)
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
    plan(route, ObservedState(route, settings, catalog, Purpose.START)).refuse()
    return bool(route.moves)


def _is_below(history: RevisionHistory, heads: tuple[str, ...], revision: str) -> bool:
    """As a target is that an earlier release never reached."""
    is_plain = revision != "base" and not any(sign in revision for sign in "+-@")
    return is_plain and set(history.leading_to(heads)) <= set(history.leading_to(revision))
