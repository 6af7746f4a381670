"""Find what still calls a routine that a run drops, or whose signature it changes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.planning.plan import Operation, Stage, Verb
from lifekit.deploy.planning.state import Findings, State
from lifekit.deploy.revisions.route import Route
from lifekit.deploy.settings import flag
from lifekit.errors import DeployError
from lifekit.sql.calls import argument_counts, keeps_signature, signature_of
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.text import some


class _Break(NamedTuple):
    old: Definition
    new: Definition | None


def check_callers(route: Route, state: State, stages: Sequence[Stage], findings: Findings) -> None:
    operations = [each for stage in stages for each in stage.operations]
    if not (breaks := list(_breaks(stages))):
        return
    edited = {each.key for each in operations if each.verb in (Verb.CREATE, Verb.REPLACE)}
    remaining = [route.history[path] for key, path in route.final.items() if key[0] in KINDS]
    remaining += state.unmanaged({*route.final, *(each.key for each in operations)})
    for old, new in breaks:
        callers = [
            str(each) for each in remaining if _is_broken(each, old, new, each.key in edited)
        ]
        if not callers:
            continue
        what = "changes the signature of" if new else "drops"
        problem = f"This {what} the {old}, which is still called by {some(callers, 10)}."
        if not state.settings.break_callers:
            findings.refusals.append(
                DeployError(
                    f"{problem} Nothing was changed. Change those in the same release, or go on "
                    f"with {flag('break_callers')}."
                )
            )
        else:
            findings.warnings.append(problem)


def _breaks(stages: Sequence[Stage]) -> Iterator[_Break]:
    first: dict[Key, Operation] = {}
    last: dict[Key, Operation] = {}
    for stage in stages:
        for each in stage.operations:
            if each.key[0] in (Kind.PROCEDURE, Kind.FUNCTION):
                first.setdefault(each.key, each)
                last[each.key] = each
    for key, operation in last.items():
        live = first[key].live
        if live and operation.verb in (Verb.DROP, Verb.REPLACE):
            old = live.definition or first[key].source
            new = operation.source if operation.verb is Verb.REPLACE else None
            if not (new and keeps_signature(old, new)):
                yield _Break(old, new)


def _is_broken(
    caller: Definition, old: Definition, new: Definition | None, is_edited: bool
) -> bool:
    """An edited caller was written for the new signature, unless it has the wrong count."""
    if old.key[1] not in caller.rest.lower():
        return False
    counts = argument_counts(caller, old.key)
    if not (new and is_edited):
        return bool(counts)
    return any(count != len(signature_of(new).parameters) for count in counts)
