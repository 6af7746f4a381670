"""Functions of `preflight` and `statements` from when the engine knew only the board.

Nothing in lifekit calls them. They stay for programs that do.
"""

from collections.abc import Iterable
from dataclasses import replace

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.grant_safety import GrantSafety
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import PINNED, TRIAL, drop
from lifekit.deploy.execution.script import ScriptExecutor
from lifekit.deploy.planning.observed import ObservedState
from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.deploy.planning.planner import plan
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import UP, Move, Route
from lifekit.deploy.settings import Settings, flag
from lifekit.deploy.sql.definition import Definition, Kind
from lifekit.deploy.sql.lexer import literal
from lifekit.errors import DeployError
from lifekit.life import project


def check_changes(
    catalog: Catalog, history: RevisionHistory, changes: Iterable[Change], settings: Settings
) -> list[str]:
    route = Route.of(history, catalog.revisions(), [])
    route = route.turn(Move(UP, "", []), list(changes), route.deployed)
    planned = plan(route, ObservedState(route, settings, catalog))
    for refusal in planned.refusals:
        raise refusal
    for operation in planned.operations:
        if operation.removes:
            check_ownership(catalog, operation.source)
    return list(planned.warnings)


def check_drop(catalog: Catalog | None, table: Definition, settings: Settings) -> None:
    project().check_drop(catalog, table, settings)


def check_replacement(catalog: Catalog, definition: Definition, settings: Settings) -> list[str]:
    is_there = catalog.procedure_for(definition) or catalog.has_parked_grants(definition)
    risk = GrantSafety(catalog).risk(definition) if is_there else None
    if risk and not settings.lose_grants:
        raise DeployError(f"{risk}\nTo go on without them, add {flag('lose_grants')}.")
    check_ownership(catalog, definition)
    return [risk] if risk else []


def check_ownership(catalog: Catalog, definition: Definition) -> None:
    if live := catalog.procedure_for(definition):
        GrantSafety(catalog).check_ownership(live)


def stays_in_place(catalog: Catalog, procedure: Definition) -> bool:
    live, grants = catalog.procedure_for(procedure), GrantSafety(catalog)
    if not (live and live.definition and live.definition.has_code_of(procedure)):
        return False
    is_unsafe = grants.risk(procedure) or grants.is_shielded(live)
    return live.security == procedure.security and bool(is_unsafe)


def replace_procedure(procedure: Definition, *, keep_grants: bool) -> list[str]:
    sent: list[str] = []
    pinned = replace(procedure, context=procedure.context.or_else(PINNED))
    swap = Operation(Verb.REPLACE, Change(None, None), pinned, pinned, keeps_grants=keep_grants)
    ScriptExecutor(sent.append, project(), Settings(), "").swap(swap, LiveObject.made_from(pinned))
    return sent


def claim(definition: Definition) -> str:
    """Mark a name as ours before creating it, so that a rerun does not take it for another's."""
    return (
        f"INSERT INTO lk_deployed (kind, name) VALUES ({_key(definition)}) "
        "ON DUPLICATE KEY UPDATE kind = kind"
    )


def record(definition: Definition) -> str:
    """Note what the server made of a definition."""
    columns = "kind, name, source_sha256, definer"
    known = f"{_key(definition)}, '{definition.sha256}', DEFINER"
    name = literal(definition.name)
    if definition.kind is Kind.VIEW:
        return (
            f"REPLACE INTO lk_deployed ({columns}, view_text, view_schema)\n"
            f"SELECT {known}, VIEW_DEFINITION, TABLE_SCHEMA\n"
            f"FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = {name}"
        )
    return (
        f"REPLACE INTO lk_deployed ({columns}, creation_mode)\n"
        f"SELECT {known}, SQL_MODE\n"
        "FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()\n"
        f"AND ROUTINE_TYPE = 'PROCEDURE' AND ROUTINE_NAME = {name}"
    )


def forget(definition: Definition) -> str:
    return f"DELETE FROM lk_deployed WHERE (kind, name) = ({_key(definition)})"


def _key(definition: Definition) -> str:
    return ", ".join(map(literal, definition.key))


def compile_trial(procedure: Definition) -> list[str]:
    """Have the server take a body while the old one still stands."""
    clear = drop(procedure.kind, TRIAL)
    return [clear, procedure.statement(TRIAL), clear]
