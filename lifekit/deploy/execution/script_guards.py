"""A script cannot adapt to what it finds, but it can stop before it does harm."""

from collections.abc import Iterator, Sequence

from lifekit.db.connection import SQL_MODE
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.ledger import batches, keys_of
from lifekit.deploy.database.statements import create_version_table, stop_if
from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.route import Route
from lifekit.deploy.settings import Settings
from lifekit.sql.definition import Kind
from lifekit.sql.grants import Grant
from lifekit.sql.lexer import literal, unquote


def of_revision(heads: Sequence[str], version_table: str, project: Project) -> Iterator[str]:
    """`version_table` is quoted. In a joined project, Alembic creates it or fails."""
    for head in heads:
        is_there = f"EXISTS (SELECT 1 FROM {version_table} WHERE version_num = {literal(head)})"
        message = f"STOP: this script starts from revision {head} and the database is not there"
        yield stop_if(f"NOT {is_there}", message)
    if not (heads or project.alembic):
        name = unquote(version_table)
        yield create_version_table(name)
        message = f"STOP: this script starts from nothing and {name} names a revision"
        yield stop_if(f"EXISTS (SELECT 1 FROM {version_table})", message)


def of_steps(revision: str, route: Route, project: Project) -> Iterator[str]:
    """A script would run every statement again."""
    records, action = project.steps, route.moves[-1].action
    yield records.begin(revision, action, "")[0]
    begun = (
        f"revision = {literal(revision)} AND action = '{action}' AND (done OR started IS NOT NULL)"
    )
    message = f"STOP: revision {revision} is half done. Use lifekit {action}"
    yield stop_if(f"EXISTS (SELECT 1 FROM {records.table} WHERE {begun})", message)


def guards(
    operations: Sequence[Operation], project: Project, settings: Settings, undoing: bool
) -> Iterator[str]:
    guarded = [operation for operation in operations if not project.owns(operation.source)]
    for kind in KINDS:
        created = [a for a in guarded if a.verb is Verb.CREATE and a.source.kind is kind]
        for batch in batches(created):
            message = (
                f"STOP: a {kind.lower()} that this creates exists already. Use lifekit upgrade"
            )
            yield stop_if(_exists(kind, [operation.source.name for operation in batch]), message)
    for operation in guarded:
        if operation.verb is Verb.REPLACE and project.keeps_context:
            yield from _keeps_context(operation)
    dropped = [operation.source for operation in guarded if operation.verb is Verb.DROP]
    grants = [each for each in dropped if each.kind is Kind.GRANT]
    for grant in (Grant.of(o.wanted) for o in guarded if o.source in grants):
        if grant.covers_columns:
            held = (
                f"Db = DATABASE() AND Table_name = {literal(grant.name)} AND User = "
                f"{literal(grant.account.rpartition('@')[0])} AND Column_priv <> ''"
            )
            message = f"STOP: this would revoke grants on columns of {grant.name}. Use no script"
            yield stop_if(f"EXISTS (SELECT 1 FROM mysql.tables_priv WHERE {held})", message)
    objects = [each for each in dropped if each.kind is not Kind.GRANT]
    for ledger, listed in ((project.ledger, objects), (project.grant_ledger, grants)):
        for some in batches(listed if undoing and not settings.drop_adopted else []):
            ours = f"SELECT COUNT(*) FROM {ledger.table} WHERE adopted_as IS NULL"
            message = "STOP: this would drop what was only adopted. Use lifekit downgrade"
            yield stop_if(f"({ours} AND {keys_of(some)}) < {len(some)}", message)


def _keeps_context(operation: Operation) -> Iterator[str]:
    wanted, stated = operation.wanted, operation.source.context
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
