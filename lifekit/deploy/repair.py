"""Redeploy what `check` finds drifted or missing. It never touches a table's own data."""

import logging
from contextlib import closing

from lifekit.deploy import preflight
from lifekit.deploy.actions import Planner
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Change, Frozen
from lifekit.deploy.check import Report, check
from lifekit.deploy.definition import Definition, Kind
from lifekit.deploy.exclusive import live_deployer, wait_for_turn
from lifekit.deploy.journal import DONE
from lifekit.deploy.logbook import Logbook
from lifekit.deploy.ordering import used_first
from lifekit.deploy.review import Review, approve
from lifekit.deploy.settings import Settings
from lifekit.deploy.sources import script_for
from lifekit.errors import DeployError

log = logging.getLogger("lifekit.deploy")


def repair(catalog: Catalog, frozen: Frozen, settings: Settings) -> tuple[list[Definition], Report]:
    """Returns what was mended, and a new report of what is left."""
    wait_for_turn(catalog.session, settings)
    project, report = frozen.project, check(catalog, frozen, settings)
    broken = used_first(list(dict.fromkeys(finding.subject for finding in report.differences)))
    tables = {
        table: steps
        for table in broken
        if table.kind is Kind.TABLE and (steps := project.table_repair(catalog, table))
    }
    snapshot = catalog.snapshot(broken)
    # A table in a view's place may hold someone's data.
    others = [each for each in broken if each.kind is not Kind.TABLE and not snapshot.rival(each)]
    if not (tables or others):
        return [], report

    preflight.check_server(catalog, project)
    changes = {each: Change(*[frozen.path_of(each)] * 2) for each in others}
    planner = Planner(catalog, frozen, settings, changes.values())
    actions = {change: planner.action(change, mending=True) for change in changes.values()}
    lost = {
        str(action.live): script_for(action.live.definition)
        for action in actions.values()
        if action.live and action.live.definition
        if planner.judge.differences(action.source, action.live)
    }
    mended = list(tables)
    logbook = Logbook(catalog, project.journal, settings)
    with closing(live_deployer(catalog, frozen, settings)) as deployer, logbook.failures():
        assert deployer.live_hands
        approve(Review(planner, actions), catalog, deployer.live_hands, frozen, settings)
        deployer.hands.run(project.set_up(catalog))
        deployer.state = frozen.paths_at(catalog.revisions())
        logbook.begin("repair", report.revision, [f"mend {o}" for o in (*tables, *others)], lost)
        for steps in tables.values():
            deployer.hands.run(steps)
        # A view that no longer opens may stay broken, and must not hold up the rest.
        views = [[each] for each in others if each.kind is Kind.VIEW]
        functions = [each for each in others if each.kind is Kind.FUNCTION]
        rest = [each for each in others if each.kind not in (Kind.VIEW, Kind.FUNCTION)]
        failures = []
        for batch in (functions, *views, rest):
            try:
                deployer.apply([changes[each] for each in batch], mending=True)
                mended += batch
            except DeployError as error:
                log.warning("%s", error)
                failures.append(str(error))
        logbook.end(f"failed: {failures[0]}" if failures else DONE)
    return mended, check(catalog, frozen, settings)
