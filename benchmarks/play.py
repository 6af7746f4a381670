"""Seed against `lifekit load`, and Fate against Advance."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import heading, row, session_on, timed
from lifekit import Generation, patterns
from lifekit.patterns import rle
from lifekit.server import LocalServer

_RUNS = 5
_SIDES = (169, 535, 1070)  # soups of about 10,000, 100,000 and 400,000 cells


def run(server: LocalServer) -> None:
    print(f"Medians of {_RUNS} runs in turn.\n")
    heading("call", "time", "against", "ratio")
    with session_on(server) as session, tempfile.TemporaryDirectory() as folder:

        def compare(names: tuple[str, str], first: str, *works: Callable[[], object]) -> None:
            def measure(work: Callable[[], object]) -> float:
                session.run("TRUNCATE cells")
                session.run(first)
                return timed(work)

            pairs = [[measure(work) for work in works] for _ in range(_RUNS)]
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            row(names[0], f"{ours:.2f} s", names[1], f"{ours / theirs:.2f}")

        for side in _SIDES:
            cells, file = patterns.soup(side).cells, Path(folder, "soup.rle")
            file.write_text(text := "".join(rle.write(Generation(1, cells))))
            load = [sys.executable, "-m", "lifekit", "load", str(file), "--url", str(server.url())]
            compare(
                (f"`Seed`, {len(cells):,} cells", "`lifekit load`"),
                "DO 0",
                partial(session.run, "CALL Seed(%s)", text),
                partial(subprocess.run, load, check=True, capture_output=True),
            )
        compare(
            ("`Fate(6000)`, R-pentomino", "`Advance(1103)`"),
            "CALL Seed('r-pentomino')",
            partial(session.rows, "CALL Fate(%s)", 6000),
            partial(session.run, "CALL Advance(1103)"),
        )
