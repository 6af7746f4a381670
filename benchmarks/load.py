"""Whether loading is linear in the number of cells, and seeding flat in memory."""

import sys
import tempfile
from functools import partial
from pathlib import Path
from subprocess import DEVNULL

import psutil

from benchmarks.harness import heading, row, session_on, timed, watching_memory
from lifekit import Generation, patterns
from lifekit.patterns import rle, table
from lifekit.server import LocalServer

_SIDES = (535, 1690)  # soups of about 100,000 and 1,000,000 cells
_SEED = (
    "import sys, lifekit\n"
    "lifekit.Board(sys.argv[1]).seed((n % 1000, n // 1000) for n in range(int(sys.argv[2])))"
)


def run(server: LocalServer) -> None:
    print("A whole process each: seconds, and its peak memory.\n")
    heading("work", "100,000 cells", "1,000,000 cells", "time ratio")
    url = str(server.url())
    soups = [Generation(1, patterns.soup(side).cells) for side in _SIDES]
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "`Board.seed` from a generator": [["-c", _SEED, url, f"{10**n}"] for n in (5, 6)]
        }
        for name, write in {"RLE": rle.write, "CSV": table.write}.items():
            files = [Path(folder, f"{side}.{name}") for side in _SIDES]
            for file, soup in zip(files, soups, strict=True):
                file.write_text("".join(write(soup)))
            load = ["-m", "lifekit", "load", "--url", url]
            commands[f"`lifekit load`, {name}"] = [[*load, str(file)] for file in files]
        for work, sizes in commands.items():
            small, large = map(partial(_measure, server), sizes)
            shown = (f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in (small, large))
            row(work, *shown, f"{large[0] / small[0]:.1f}")


def _measure(server: LocalServer, arguments: list[str]) -> tuple[float, float]:
    with session_on(server) as session:
        session.run("TRUNCATE cells")
    process = psutil.Popen([sys.executable, *arguments], stdout=DEVNULL, stderr=DEVNULL)
    with watching_memory(process) as memory:
        seconds = timed(process.wait)
    if process.returncode:
        raise SystemExit(f"This failed: python {' '.join(arguments)}")
    return seconds, memory.peak
