"""What Board.step() and Advance(1) cost beside a bare CALL NextGen()."""

import statistics
from collections.abc import Callable

from benchmarks.harness import heading, row, session_on, timed
from lifekit import Board
from lifekit.db.connection import Session
from lifekit.server import LocalServer

_PAIRS = 100
_HISTORY_DOUBLINGS = 19  # 524,288 rows


def run(server: LocalServer) -> None:
    print(
        f"Medians of {_PAIRS} runs in turn, on still lifes, so that each step is the same work.\n"
    )
    heading("what", "against", "time", "ratio")
    with (
        Board(server.url()) as board,
        Board(server.url("fresh")) as fresh,
        session_on(server) as session,
    ):

        def bare(call: str) -> Callable[[], object]:
            return lambda: (session.run(call), session.rows("SELECT * FROM LastGen"))

        for blocks in (250, 1):
            session.run("TRUNCATE cells")
            board.seed((4 * n + x, y) for n in range(blocks) for x in (0, 1) for y in (0, 1))
            size, nextgen = f"{4 * blocks:,} cells", bare("CALL NextGen()")
            _compare(f"`Board.step()`, {size}", board.step, "`NextGen` and read", nextgen)
            _compare(f"`Advance(1)`, {size}", bare("CALL Advance(1)"), "`NextGen`", nextgen)

        fresh.seed(board.last_gen().cells, replace=True)
        _add_history(session)
        history = f"`Board.step()` after {2**_HISTORY_DOUBLINGS:,} rows"
        _compare(history, board.step, "a new board", fresh.step)


def _add_history(session: Session) -> None:
    session.run("INSERT INTO cells VALUES (0, 0, 0)")
    for doubling in range(_HISTORY_DOUBLINGS):
        session.run("INSERT INTO cells SELECT x, y, gen - %s FROM cells WHERE gen < 1", 2**doubling)


def _compare(
    name: str, work: Callable[[], object], other_name: str, other: Callable[[], object]
) -> None:
    # Each goes first half of the time.
    pairs = [(timed(work), timed(other)) for _ in range(_PAIRS // 2)]
    pairs += [(timed(other), timed(work))[::-1] for _ in range(_PAIRS // 2)]
    ours, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
    row(name, other_name, f"{1000 * ours:.1f} ms", f"{ours / theirs:.2f}")
