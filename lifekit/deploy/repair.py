"""Redeploy what `check` finds drifted or missing. It never writes to cells."""

from lifekit.deploy import preflight
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Frozen
from lifekit.deploy.check import Finding, Report, Status, check
from lifekit.deploy.definition import Definition, Kind
from lifekit.deploy.deployer import log
from lifekit.deploy.exclusive import live_deployer, wait_for_turn
from lifekit.deploy.settings import Settings
from lifekit.deploy.tables import DELETE_STRAY_NEIGHBOURS, SHAPES


def repair(catalog: Catalog, frozen: Frozen, settings: Settings) -> tuple[list[Definition], Report]:
    """Returns what was mended, and a new report of what is left."""
    wait_for_turn(catalog.session, settings)
    report = check(catalog, frozen)
    findings = [finding for finding in report.differences if _can_mend(catalog, finding)]
    broken = list(dict.fromkeys(finding.subject for finding in findings))
    if not broken:
        return [], report

    preflight.check_server(catalog)
    preflight.check_privileges(catalog)
    for definition in broken:
        for warning in preflight.check_replacement(catalog, definition, settings):
            log.warning("%s", warning)

    deployer = live_deployer(catalog, frozen, settings)
    for definition in broken:
        if definition.kind is not Kind.TABLE:
            deployer.redeploy(definition)
        elif catalog.relation_kind(definition.name):
            with catalog.session.transaction():
                for statement in (DELETE_STRAY_NEIGHBOURS, *definition.fills):
                    catalog.session.run(statement)
        else:
            deployer.create(definition)
    return broken, check(catalog, frozen)


def _can_mend(catalog: Catalog, finding: Finding) -> bool:
    """A table that has been altered, or put in a view's place, may hold someone's data."""
    kind, name = finding.subject.kind, finding.subject.name
    if kind is Kind.PROCEDURE:
        return True
    if kind is Kind.VIEW:
        return catalog.relation_kind(name) is not Kind.TABLE and bool(
            catalog.relation_kind("cells")
        )
    if finding.status is Status.MISSING:
        return name in SHAPES and name != "cells"
    return name == "dxdy" and catalog.table_shape(name) == SHAPES[name].lines
