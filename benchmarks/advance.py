"""Advance against the NextGen loop, DuckDB and Golly."""

import json
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import duckdb

from benchmarks.harness import heading, row, session_on, timed, watching_memory
from lifekit import Board, Generation, patterns
from lifekit.patterns import rle
from lifekit.plane import Box, Cell
from lifekit.server import LocalServer

Cells: TypeAlias = frozenset[Cell]
Result: TypeAlias = tuple[float, Cells]

_RUNS = 5
_DUCKDB_STEP = """
    CREATE OR REPLACE TABLE cells AS
    SELECT x + dx AS x, y + dy AS y FROM cells, near
    GROUP BY ALL HAVING sum(CASE WHEN dx = 0 AND dy = 0 THEN 1 ELSE 2 END) BETWEEN 5 AND 7
"""


class Workload(NamedTuple):
    pattern: str
    steps: int
    nextgen_can: bool = False  # in about a minute
    duckdb_can: bool = True

    def cells(self) -> Cells:
        name, _, side = self.pattern.partition(" ")
        return (patterns.soup(int(side)) if side else patterns.named(name)).cells


_ACORN_SETTLING = Workload("acorn", 5206)
_ACORN_FOR_AGES = Workload("acorn", 2**40, duckdb_can=False)
WORKLOADS = [
    Workload("r-pentomino", 1103, nextgen_can=True),
    Workload("soup 128", 256, nextgen_can=True),
    Workload("soup 256", 1000),
    Workload("soup 1024", 1000),
    _ACORN_SETTLING,
    _ACORN_FOR_AGES,
]


def run(server: LocalServer) -> None:
    print(f"Advance: median of {_RUNS} bare calls. Others: one run, and its ratio to Advance.\n")
    heading("work", "cells", "Advance", "`NextGen` loop", "DuckDB", "`bgolly`", "server memory")
    process = server.process()
    assert process
    for work in WORKLOADS:
        start = work.cells()
        with watching_memory(process) as memory:
            runs = [_in_mysql(server, start, [f"CALL Advance({work.steps})"]) for _ in range(_RUNS)]
        seconds, cells = statistics.median(time for time, _ in runs), runs[0][1]

        rivals: list[tuple[bool, Callable[[], Result]]] = [
            (work.nextgen_can, partial(_nextgen_loop, server, start, work.steps)),
            (work.duckdb_can, partial(_in_duckdb, start, work.steps)),
            (bool(shutil.which("bgolly")), partial(_in_golly, start, work.steps)),
        ]
        columns = []
        for can, rival in rivals:
            time, result = rival() if can else (0, cells)
            if _at_origin(result) != _at_origin(cells):
                raise SystemExit(f"The contenders disagree on {work}.")
            columns.append(f"{time:.3g} s, {time / seconds:.3g}x" if can else "")
        usage = f"{memory.peak:.0f} MB (+{memory.peak - memory.before:.0f})"
        row(
            f"{work.pattern}, {work.steps:,}",
            f"{len(cells):,}",
            f"{seconds:.3g} s",
            *columns,
            usage,
        )

    # In turns, so that a change in the machine's speed hits both alike.
    acorn = _ACORN_SETTLING.cells()
    calls = [[f"CALL Advance({work.steps})"] for work in (_ACORN_FOR_AGES, _ACORN_SETTLING)]
    pairs = [[_in_mysql(server, acorn, call)[0] for call in calls] for _ in range(_RUNS)]
    ratio = statistics.median(long / short for long, short in pairs)
    print(f"\nThe acorn's 2^40 steps take {ratio:.2f} times as long as its first 5,206.")


def _in_mysql(server: LocalServer, start: Cells, calls: list[str]) -> Result:
    with Board(server.url()) as board, session_on(server) as session:
        session.run("TRUNCATE cells")
        board.seed(start)
        return timed(lambda: [session.run(call) for call in calls]), board.last_gen().cells


def _nextgen_loop(server: LocalServer, start: Cells, steps: int) -> Result:
    return _in_mysql(server, start, ["CALL NextGen()"] * steps)


def _in_duckdb(start: Cells, steps: int) -> Result:
    with duckdb.connect() as duck:
        duck.execute("CREATE TABLE near AS FROM range(-1, 2) a(dx), range(-1, 2) b(dy)")
        duck.execute(
            "CREATE TABLE cells AS SELECT cell[1] AS x, cell[2] AS y "
            "FROM unnest(?::JSON::BIGINT[][]) AS seed(cell)",
            [json.dumps(list(start))],
        )
        seconds = timed(lambda: [duck.execute(_DUCKDB_STEP) for _ in range(steps)])
        return seconds, frozenset(duck.execute("SELECT x, y FROM cells").fetchall())


def _in_golly(start: Cells, steps: int) -> Result:
    """The whole process, files included, with whichever algorithm suits the run."""
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before.rle"), Path(folder, "after.mc")
        before.write_text("".join(rle.write(Generation(1, start))))
        if steps < 10**6:
            after = after.with_suffix(".rle")
            method = ["-a", "QuickLife"]
        else:
            method = ["-a", "HashLife", "-i", str(steps)]
        command = ["bgolly", "-q", "-q", *method, "-m", str(steps), "-o", str(after), str(before)]
        seconds = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        return seconds, patterns.read(after).cells


def _at_origin(cells: Cells) -> Cells:
    """bgolly's RLE does not say where the pattern is."""
    box = Box.around(cells)
    return frozenset((x - box.min_x, y - box.min_y) for x, y in cells)
