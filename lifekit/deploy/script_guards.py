"""A script cannot adapt to what it finds, but it can stop before it does harm."""

from collections.abc import Iterator

from lifekit.connection import SQL_MODE
from lifekit.deploy.actions import Action, Verb
from lifekit.deploy.definition import Kind
from lifekit.deploy.kinds import KINDS
from lifekit.deploy.ledger import batches, keys_of
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.deploy.sqltext import literal
from lifekit.deploy.statements import stop_if


def guards(
    actions: list[Action], project: Project, settings: Settings, undoing: bool
) -> Iterator[str]:
    guarded = [action for action in actions if not project.owns(action.source)]
    for kind in KINDS:
        created = [a for a in guarded if a.verb is Verb.CREATE and a.source.kind is kind]
        for batch in batches(created):
            message = (
                f"STOP: a {kind.lower()} that this creates exists already. Use lifekit upgrade"
            )
            yield stop_if(_exists(kind, [action.source.name for action in batch]), message)
    for action in guarded:
        if action.verb is Verb.REPLACE and project.keeps_context:
            yield from _keeps_context(action)
    dropped = [action.source for action in guarded if action.verb is Verb.DROP]
    for some in batches(dropped if undoing and not settings.drop_adopted else []):
        ours = f"SELECT COUNT(*) FROM {project.ledger.table} WHERE adopted_as IS NULL"
        message = "STOP: this would drop what was only adopted. Use lifekit downgrade"
        yield stop_if(f"({ours} AND {keys_of(some)}) < {len(some)}", message)


def _keeps_context(action: Action) -> Iterator[str]:
    wanted, stated = action.wanted, action.source.context
    kind, name = wanted.kind, [wanted.name]
    if not wanted.definer:
        differs = "HEX(live_definer) <> HEX(CURRENT_USER())"
        message = f"STOP: this would change the definer of {wanted}. Add DEFINER = ... to its file"
        yield stop_if(_exists(kind, name, differs), message)
    if stated.sql_mode is None and kind is not Kind.VIEW:
        mode = wanted.context.sql_mode
        yield f"SET SESSION sql_mode = {'DEFAULT' if mode is None else literal(mode)}"
        yield "SET @lk_mode = @@SESSION.sql_mode"
        yield f"SET SESSION sql_mode = '{SQL_MODE}'"
        message = (
            f"STOP: this would change the mode of {wanted}. Add SET sql_mode = ... to its file"
        )
        yield stop_if(_exists(kind, name, "HEX(live_sql_mode) <> HEX(@lk_mode)"), message)


def _exists(kind: Kind, names: list[str], condition: str = "TRUE") -> str:
    named = f"{KINDS[kind].columns['name']} IN ({', '.join(map(literal, names))})"
    return f"EXISTS (SELECT 1 FROM ({KINDS[kind].select()} AND {named}) AS live WHERE {condition})"
