"""Advance against the NextGen loop, DuckDB and Golly."""

import json
import random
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
_BREEDER = Path("/usr/share/golly/Patterns/Life/Breeders/breeder.lif")  # from Debian's golly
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
        if name == "gliders":
            return _gliders(is_mixed=side == "on all courses")
        if name == "breeder":
            return patterns.read(_BREEDER).cells
        return (patterns.soup(int(side)) if side else patterns.named(name)).cells


WORKLOADS = [
    Workload("r-pentomino", 1103, nextgen_can=True),
    Workload("soup 128", 256, nextgen_can=True),
    Workload("soup 600", 1),
    Workload("soup 768", 2048),
    *[Workload("breeder", 8192, duckdb_can=False)] * _BREEDER.exists(),
    Workload("gliders on one course", 5000),
    Workload("gliders on all courses", 5000),
    Workload("acorn", 5206),
    Workload("acorn", 2**40, duckdb_can=False),
]


def run(server: LocalServer) -> None:
    print(f"Advance: median of {_RUNS} bare calls. Others: their ratio to that.\n")
    heading(
        "work",
        "cells",
        "Advance",
        "`NextGen` loop",
        "DuckDB",
        "`bgolly`",
        "server memory",
    )
    process = server.process()
    assert process
    for work in WORKLOADS:
        start = work.cells()
        call = [f"CALL Advance({work.steps})"]
        with watching_memory(process) as memory:
            runs = [_in_mysql(server, start, call) for _ in range(_RUNS)]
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
            columns.append(f"{time / seconds:.3g}x" if can else "")
        usage = f"{memory.peak:.0f} MB (+{memory.peak - memory.before:.0f})"
        row(
            f"{work.pattern}, {work.steps:,}",
            f"{len(cells):,}",
            f"{seconds:.3g} s",
            *columns,
            usage,
        )


def _gliders(*, is_mixed: bool) -> Cells:
    """Five hundred, some 900 cells apart at random offsets."""
    chance, cells = random.Random(1), set()
    for n in range(500):
        flip_x, flip_y = (chance.choice((1, -1)) if is_mixed else 1 for _ in "xy")
        x, y = (900 * place + chance.randrange(400) for place in divmod(n, 23))
        cells |= {(x + flip_x * a, y + flip_y * b) for a, b in patterns.named("glider")}
    return frozenset(cells)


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
    """The quicker of its two algorithms. HashLife needs a stride that is a power of two."""
    methods = [["-a", "HashLife", "-i", str(steps & -steps)]]
    if steps < 10**6:
        methods.append(["-a", "QuickLife"])
    return min(_in_golly_by(method, start, steps) for method in methods)


def _in_golly_by(method: list[str], start: Cells, steps: int) -> Result:
    """The whole process, files included."""
    with tempfile.TemporaryDirectory() as folder:
        before = Path(folder, "before.rle")
        after = Path(folder, "after.mc" if "HashLife" in method else "after.rle")
        before.write_text("".join(rle.write(Generation(1, start))))
        command = ["bgolly", "-q", "-q", *method, "-m", str(steps), "-o", str(after), str(before)]
        seconds = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        return seconds, patterns.read(after).cells


def _at_origin(cells: Cells) -> Cells:
    """bgolly's RLE does not say where the pattern is."""
    box = Box.around(cells)
    return frozenset((x - box.min_x, y - box.min_y) for x, y in cells)
