"""Find what still calls a routine that a run drops, or whose signature it changes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lifekit.deploy.actions.base import Action, ObjectAction, transitions_of
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.state import State
from lifekit.sql.calls import argument_counts, keeps_signature, signature_of
from lifekit.sql.definition import Definition, Key
from lifekit.text import some


class _Break(NamedTuple):
    action: Action
    old: Definition
    new: Definition | None


def mark_broken(state: State, actions: Sequence[Action]) -> None:
    """Give a hazard to each action that would leave a caller broken at the end of the run."""
    if not (breaks := list(_breaks(actions))):
        return
    route, transitions = state.route, transitions_of(actions)
    edited = {each.key for each in transitions if each.verb in (Verb.CREATE, Verb.REPLACE)}
    remaining = [route[path] for key, path in route.final.items() if key[0] in KINDS]
    remaining += state.unmanaged({*route.final, *(each.key for each in transitions)})
    for action, old, new in breaks:
        callers = [
            str(each) for each in remaining if _is_broken(each, old, new, each.key in edited)
        ]
        if callers:
            what = "changes the signature of" if new else "drops"
            said = f"This {what} the {old}, which is still called by {some(callers, 10)}."
            action.hazards.append(Hazard(Risk.BROKEN_CALLERS, str(old), said))


def _breaks(actions: Sequence[Action]) -> Iterator[_Break]:
    """Each routine's text before its first action, against that after its last."""
    first: dict[Key, Transition] = {}
    last: dict[Key, ObjectAction] = {}
    for action in actions:
        if isinstance(action, ObjectAction) and action.transition.is_routine:
            first.setdefault(action.transition.key, action.transition)
            last[action.transition.key] = action
    for key, action in last.items():
        live, verb = first[key].live, action.transition.verb
        if live and verb in (Verb.DROP, Verb.REPLACE):
            old = live.definition or first[key].source
            new = action.transition.source if verb is Verb.REPLACE else None
            if not (new and keeps_signature(old, new)):
                yield _Break(action, old, new)


def _is_broken(
    caller: Definition, old: Definition, new: Definition | None, is_edited: bool
) -> bool:
    """Whether the caller would break. An edited one does only by its number of arguments."""
    if old.key[1] not in caller.rest.lower():
        return False
    counts = argument_counts(caller, old.key)
    if not (new and is_edited):
        return bool(counts)
    return any(count != len(signature_of(new).parameters) for count in counts)
