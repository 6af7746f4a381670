"""An action that shares independent routines out among several sets of connections."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from lifekit import signals
from lifekit.deploy.actions.base import Action, Execution, ObjectAction
from lifekit.deploy.sending.channel import Channel
from lifekit.deploy.sending.connections import Connections

_LANES = 3


@dataclass(eq=False)
class SideBySide(Action):
    """Its parts begin in their order, and may end in another. The client works for one of them
    while the server waits for its disk with the others."""

    parts: Sequence[ObjectAction]

    def listed(self) -> Iterator[Action]:
        return iter(self.parts)

    def write(self, script: Channel) -> None:
        for part in self.parts:
            part.write(script)

    def run(self, execution: Execution) -> None:
        waiting = deque(self.parts)

        def work(lane: Connections) -> None:
            try:
                while part := _next_of(waiting):
                    replace(execution, connections=lane).perform(part)
            finally:
                waiting.clear()  # after a failure, the other lanes only finish what they have

        each = max(part.connections for part in self.parts)
        with execution.connections.lanes(_LANES, each) as lanes, ThreadPoolExecutor() as threads:

            def stop(running: list[Future[None]]) -> None:
                with signals.deferred():
                    waiting.clear()
                    for lane in lanes:
                        lane.locks.interrupt()
                    wait(running)

            with signals.started(lambda: [threads.submit(work, n) for n in lanes], stop) as running:
                wait(running)
            for lane_work in running:
                lane_work.result()


def _next_of(waiting: deque[ObjectAction]) -> ObjectAction | None:
    try:
        return waiting.popleft()
    except IndexError:  # another lane may take the last one at any moment
        return None
