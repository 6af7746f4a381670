"""Have a script compare each object that it will replace or drop with what its revision left.

The server spells a stored text in its own way, so the script creates the expected one under a
scratch name, and compares the two.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lifekit.deploy.actions.transition import Transition
from lifekit.deploy.database import statements
from lifekit.deploy.database.exact_tables import EMOJI
from lifekit.deploy.database.kinds import KINDS, TRIAL
from lifekit.deploy.database.kinds.event import floating_times
from lifekit.deploy.database.kinds.trigger import placed
from lifekit.deploy.database.statements import PINNED
from lifekit.deploy.hazards import Hazard, Probe, Risk
from lifekit.deploy.project import Project
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import literal, quote

_BODY = dict.fromkeys([Kind.PROCEDURE, Kind.FUNCTION], "ROUTINE_DEFINITION") | {
    Kind.TRIGGER: "ACTION_STATEMENT",
    Kind.EVENT: "EVENT_DEFINITION",
    Kind.VIEW: "VIEW_DEFINITION",
}
_OF_A_ROUTINE = ("IS_DETERMINISTIC", "SQL_DATA_ACCESS", "SECURITY_TYPE", "ROUTINE_COMMENT")
_ATTRIBUTES = dict.fromkeys([Kind.PROCEDURE, Kind.FUNCTION], _OF_A_ROUTINE) | {
    Kind.TRIGGER: ("ACTION_TIMING", "EVENT_MANIPULATION"),
    Kind.EVENT: ("INTERVAL_VALUE", "INTERVAL_FIELD", "EVENT_COMMENT"),
}
_TIMES = {"AT": "EXECUTE_AT", "STARTS": "STARTS", "ENDS": "ENDS"}


def hazards(transitions: Sequence[Transition], project: Project) -> Iterator[Hazard]:
    """To be probed at the start of the script, while the tables are as the old texts need them."""
    firsts: dict[Key, Transition] = {}
    for each in transitions:
        firsts.setdefault(each.key, each)
    for each in firsts.values():
        old = each.live.definition if each.live and each.removes else None
        if old and old.kind in _BODY:
            comparing = _of_view(old, project) if old.kind is Kind.VIEW else _by_trial(old, project)
            said = f"the live {old} is not the text of its revision. Use lifekit check"
            yield Hazard(Risk.HOTFIX, str(old), said, probe=Probe("@lk_differs", tuple(comparing)))


def logging_bodies(transitions: Sequence[Transition], project: Project) -> Iterator[str]:
    """Statements that put each old body into the log. A script cannot get at SHOW CREATE's text."""
    for old in (t.live for t in transitions if t.live and t.removes and t.kind in _BODY):
        body = _live(old.kind, old.name, f"CONVERT({_BODY[old.kind]} USING utf8mb4)")
        yield project.log.add_overwritten(f"JSON_OBJECT({literal(f'body of the {old}')}, {body})")


def _by_trial(old: Definition, project: Project) -> Iterator[str]:
    kind, trial = old.kind, KINDS[old.kind].disabled(old.with_definer(None))
    clear = statements.drop(Kind.TABLE if kind is Kind.TRIGGER else kind, TRIAL)
    yield clear
    if kind is Kind.TRIGGER:
        yield f"CREATE TABLE {TRIAL} LIKE {quote(old.trigger.table)}"
        trial = placed(trial, None, TRIAL)
    mode = project.sql_mode if old.context.sql_mode is None else old.context.sql_mode
    yield statements.enter(old.context._replace(sql_mode=mode))
    yield replace(trial, name=TRIAL).statement()
    yield statements.enter(PINNED)
    yield f"SET @lk_differs = {_digest(old, old.name)} <> {_digest(old, TRIAL)}"
    yield clear
    for condition in _unseen_in_a_trial(old, project):
        yield f"SET @lk_differs = @lk_differs OR {_live(kind, old.name, condition)}"


def _unseen_in_a_trial(old: Definition, project: Project) -> Iterator[str]:
    """SQL conditions for the hotfixes that a comparison with the scratch copy would miss."""
    if old.kind is Kind.EVENT:  # whose trial is disabled and preserved
        other = "DISABLED" if old.event.status == "ENABLE" else "ENABLED"
        yield f"STATUS = '{other}' AND NOT {KINDS[old.kind].columns['extra']} <=> '1'"
        yield f"ON_COMPLETION <> '{old.event.completion}'"
    if EMOJI.search(old.rest):  # information_schema shows each as ?, so only the time can tell
        made = "CREATED" if old.kind is Kind.TRIGGER else "LAST_ALTERED"
        yield f"CONVERT_TZ({made}, @@time_zone, '+00:00') > {project.log.last_deployed(str(old))}"


def _of_view(old: Definition, project: Project) -> Iterator[str]:
    """Statements that compare a view with the ledger's text, since it may no longer open."""

    def bare(text: str, database: str) -> str:
        own = f"CONCAT('`', REPLACE(CONVERT({database} USING utf8mb4), '`', '``'), '`.')"
        return f"REPLACE(CAST(CONVERT({text} USING utf8mb4) AS BINARY), {own}, '')"

    checks = literal((old.view.check_option or "NONE").split()[0])
    is_same = (
        f"{bare('VIEW_DEFINITION', 'DATABASE()')} = ({project.ledger.rendering_query(old, bare)}) "
        f"AND SECURITY_TYPE = '{old.security}' AND CHECK_OPTION = {checks}"
    )
    yield f"SET @lk_differs = {_live(Kind.VIEW, old.name, f'({is_same}) IS NOT TRUE')}"


def _digest(old: Definition, name: str) -> str:
    """An SQL expression for a hash of the live object. NULL if it is missing."""
    kind = old.kind
    body = f"REGEXP_REPLACE(CONVERT({_BODY[kind]} USING utf8mb4), '\\\\r|[;\\\\s]+$', '')"
    parts = [
        f"IFNULL(SHA2({body}, 256), RAND())",
        *(f"HEX(CONCAT({x}))" for x in _ATTRIBUTES[kind]),
    ]
    if kind is Kind.EVENT:
        parts += [column for word, column in _TIMES.items() if word not in floating_times(old)]
    if kind in (Kind.PROCEDURE, Kind.FUNCTION):
        columns = ("ORDINAL_POSITION", "PARAMETER_MODE", "PARAMETER_NAME", "DTD_IDENTIFIER")
        parameter = f"CONCAT_WS(' ', {', '.join(f'HEX({each})' for each in columns)})"
        parts.append(
            f"(SELECT SUM(CRC32({parameter})) FROM information_schema.PARAMETERS WHERE "
            f"SPECIFIC_SCHEMA = DATABASE() AND SPECIFIC_NAME = {literal(name)} "
            f"AND PARAMETERS.ROUTINE_TYPE = '{kind}')"
        )
    return _live(kind, name, f"CONCAT_WS(' ', {', '.join(parts)})")


def _live(kind: Kind, name: str, value: str) -> str:
    source, column = KINDS[kind].source, KINDS[kind].columns["name"]
    return (
        f"(SELECT {value}\nFROM information_schema.{source} AND {column} = {literal(name)} LIMIT 1)"
    )
