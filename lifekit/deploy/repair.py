"""Redeploy what `check` finds drifted or missing. Of data, it touches only lookup rows."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lifekit.deploy.check import Report, check
from lifekit.deploy.commands.check_release import Status, unfinished
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.sessions import take_deploy_lock
from lifekit.deploy.execution.live import LiveRun
from lifekit.deploy.planning.observed import ObservedState, Purpose
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import REPAIR, Move, Route
from lifekit.deploy.sending.connections import Connections
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError, DeployError
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.ordering import used_first

log = logging.getLogger("lifekit.deploy")


def repair(
    catalog: Catalog, history: RevisionHistory, settings: Settings
) -> tuple[list[Definition], Report]:
    """Returns what was mended, and a new report of what is left."""
    take_deploy_lock(catalog.session, settings)
    report = check(catalog, history, settings)
    with suppress(AccessDeniedError):
        history.project.label(settings).write(catalog)
    if not (changes := changes_for(report, catalog, history)):
        return [], report
    mended: list[Definition] = []
    move = Move(REPAIR, report.revision, list(changes.values()))
    with mending(catalog, Route.of(history, catalog.revisions(), [move]), settings) as run:
        failures = []
        for batch in _batches(list(changes)):
            try:
                with run.all_or_nothing():
                    run.carry_out([changes[each] for each in batch])
                mended += batch
            except DeployError as error:
                log.warning("%s", error)
                failures.append(error)
        if failures:
            run.fail(f"failed: {failures[0]}")
    report = check(catalog, history, settings)
    absent = [*report.left_out, *(f.subject for f in report.findings if f.status is Status.MISSING)]
    return [each for each in mended if each not in absent], report


def changes_for(
    report: Report, catalog: Catalog, history: RevisionHistory
) -> dict[Definition, Change]:
    for half in (each for each in unfinished(catalog, history) if each.has_steps):
        raise DeployError(
            f"Nothing was repaired, as {half}. Finish it with `lifekit {half.action}`."
        )
    subjects = dict.fromkeys([*(each.subject for each in report.differences), *report.left_out])
    broken = used_first([each for each in subjects if isinstance(each, Definition)])
    snapshot = catalog.snapshot(broken)
    # A table, also one in a view's place, may hold someone's data.
    return {
        each: Change(*[history.path_of(each)] * 2)
        for each in broken
        if (
            history.project.table_repair(catalog, each)
            if each.kind is Kind.TABLE
            else not snapshot.rival(each)
        )
    }


@contextmanager
def mending(catalog: Catalog, route: Route, settings: Settings) -> Iterator[LiveRun]:
    """A run of one repair, which leaves the database at its revision."""
    with Connections(catalog, route.history.project, settings) as connections:
        run = LiveRun(ObservedState(route, connections, Purpose.START))
        with run.going():
            for _ in run.moves():
                yield run


def _batches(broken: list[Definition]) -> list[list[Definition]]:
    """Groups to repair apart. A view that stays broken must not hold up the rest."""
    needed = [each for each in broken if each.kind in (Kind.TABLE, Kind.FUNCTION)]
    views = [[each] for each in broken if each.kind is Kind.VIEW]
    rows = [each for each in broken if each.kind is Kind.ROWS]
    apart = (Kind.TABLE, Kind.FUNCTION, Kind.VIEW, Kind.ROWS)
    return [needed, *views, rows, [each for each in broken if each.kind not in apart]]
