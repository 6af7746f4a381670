"""Send one revision's operations, in the order of their schedule."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.execution.executor import Executor
from lifekit.deploy.execution.progress import progress
from lifekit.deploy.execution.triggers import TriggerWork, by_table
from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.deploy.planning.schedule import Schedule
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.changes import Change
from lifekit.sql.definition import Key, Kind, SessionSettings


def perform(
    operations: Sequence[Operation],
    executor: Executor,
    state: State,
    deployed: Mapping[Key, str],
    done: list[Operation],
    *,
    lenient: bool = False,
) -> None:
    """`deployed` is as it will be afterwards. If `lenient`, one refusal does not stop the rest."""
    work, history = Schedule.of(operations), state.route.history
    forgiven = REFUSALS if lenient else ()
    with progress("Deploying", len(work)) as advance:

        def doing(operation: Operation) -> None:
            executor.blamed = operation.source
            advance()

        def one_by_one(listed: Iterable[Operation]) -> None:
            for operation in listed:
                doing(operation)
                with suppress(*forgiven):
                    executor.do(operation)
                    done.append(operation)

        def created(at: int) -> None:
            advance()
            done.append(waiting.pop(at))

        def sibling(name: str) -> Operation:
            """What puts an unchanged trigger in again."""
            path = deployed[Kind.TRIGGER, name.lower()]
            source = history[path]
            live = state.find(source, source)
            wanted = live.definition if live and live.is_observed else None
            wanted = wanted or state.completed(source, None, SessionSettings(), mending=False)
            return replace(Operation(Verb.REPLACE, Change(path, path), source, wanted), live=live)

        one_by_one(work.first)
        waiting = dict(enumerate(work.independent))
        executor.create_early([each.wanted for each in work.independent], created)
        one_by_one([*waiting.values(), *work.dependent])
        if work.triggers:
            expected = history.trigger_order(deployed)
            triggers = TriggerWork(executor, state.trigger_order(), expected, sibling)
            for one_table in by_table(work.triggers):
                with suppress(*forgiven):
                    triggers.do(one_table, doing, done)
        one_by_one(work.drops)
    executor.blamed = None
