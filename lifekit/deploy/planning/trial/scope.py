"""Work out which tables and views a trial has to copy, and which programs use them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lifekit.deploy.actions.steps import UsersSql
from lifekit.deploy.planning.observed import ObservedState
from lifekit.deploy.planning.plan import Stage
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.relocating import TableDdl

_MAY_MEET_A_KEY = re.compile(r"\b(drop|modify|change|rename|convert|engine)\b")
_MOST_NEIGHBOURS = 20
_FOREIGN_KEYS = (
    "SELECT DISTINCT TABLE_NAME, REFERENCED_TABLE_NAME "
    "FROM information_schema.REFERENTIAL_CONSTRAINTS "
    "WHERE CONSTRAINT_SCHEMA = DATABASE() AND UNIQUE_CONSTRAINT_SCHEMA = DATABASE()"
)


class Scope(NamedTuple):
    changed: set[str]  # the tables that statements name, and the views that depend on them
    neighbours: set[str]  # tables that only have a foreign key to or from one
    live: list[Definition]  # the programs and views that use the changed ones


def scope_of(state: ObservedState, stages: Sequence[Stage]) -> Scope:
    catalog, changed, constrained = state.connections.catalog, set[str](), set[str]()
    actions = (each for stage in stages for each in stage.actions if isinstance(each, UsersSql))
    for sole in (due.expansion.sole for action in actions for due in action.due):
        if sole and (ddl := TableDdl.of(sole, catalog.database)):
            changed.update(ddl.tables)
            constrained.update(ddl.tables if _MAY_MEET_A_KEY.search(sole.code) else ())
    pairs = catalog.session.rows(_FOREIGN_KEYS) if constrained else []
    neighbours = sorted(
        {name for pair in pairs if constrained & {*pair} for name in pair} - changed
    )

    planned = [t.wanted for stage in stages for t in stage.transitions if t.kind is Kind.VIEW]
    live, new = dict[Key, Definition](), changed
    while names := {name.lower() for name in new}:
        users = [each for each in state.mentioning(names) if uses_any(each, names)]
        live |= {each.key: each for each in users}
        views = [
            each for each in (*users, *planned) if each.kind is Kind.VIEW and uses_any(each, names)
        ]
        new = {each.name for each in views} - changed
        changed |= new
    return Scope(changed, {*neighbours[:_MOST_NEIGHBOURS]}, list(live.values()))


def uses_any(definition: Definition, names: set[str]) -> bool:
    """Whether its text may use one of these lower-case names, perhaps in dynamic SQL."""
    text = definition.rest.lower()
    return any(
        re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", text) for name in names if name in text
    )
