"""What a right NextGen costs: today's board against the schema before markers and the trigger."""

import statistics
from functools import partial

from benchmarks.harness import heading, row, session_on, timed
from lifekit import Board, patterns
from lifekit.deploy import runner
from lifekit.deploy.settings import Settings
from lifekit.server import LocalServer

_BEFORE_MARKERS = "0007"


def run(server: LocalServer) -> None:
    runner.upgrade(Settings(server.url("before")), _BEFORE_MARKERS)
    blocks = {(4 * n + x, y) for n in range(250) for x in (0, 1) for y in (0, 1)}
    phoenixes = {(20 * n + x, y) for n in range(80) for x, y in patterns.named("phoenix")}
    heading("call", "board", "time", f"against revision {_BEFORE_MARKERS}")
    for call, name, cells, runs in (
        ("NextGen()", "soup 128", patterns.soup(128).cells, 10),
        ("NextGen()", "1,000 cells of still life", blocks, 40),
        ("NextGen()", "Gosper gun", patterns.named("gosper-gun").cells, 100),
        ("NextGen()", "glider", patterns.named("glider").cells, 200),
        ("NextGen()", "80 phoenixes, where no cell survives", phoenixes, 20),
        ("Advance(1)", "soup 600", patterns.soup(600).cells, 7),
    ):
        times: dict[str, list[float]] = {"lifekit": [], "before": []}
        for database in times:
            with Board(server.url(database)) as board:
                board.seed(cells, replace=True)
        with session_on(server) as new, session_on(server, "before") as old:
            for _ in range(runs):
                for session, taken in zip((new, old), times.values(), strict=True):
                    taken.append(timed(partial(session.run, f"CALL {call}")))
        now, before = map(statistics.median, times.values())
        row(f"`{call}`", name, f"{1000 * now:.1f} ms", f"{now / before:.2f}")
