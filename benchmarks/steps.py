"""Steps against the same SQL piped to the mysql client."""

import tempfile
from pathlib import Path
from statistics import median

import psutil

from benchmarks.harness import MEGABYTE, heading, row, watching_memory
from benchmarks.shop import Shop, piped
from lifekit.server import LocalServer

_STEPS, _TURNS = range(1000), 3
_INSERTS = [f"INSERT INTO rents VALUES ({n}, {n});\n" for n in _STEPS]
_TABLES = [
    f"ALTER TABLE t{n - 1} ADD b INT;\n" if n % 2 else f"CREATE TABLE t{n} (a INT);\n"
    for n in _STEPS
]
_CASES = {
    "1,000 `INSERT`s in a file": ["".join(_INSERTS)],
    "1,000 `CREATE`s and `ALTER`s in a file": ["".join(_TABLES)],
    "1,000 files of an `INSERT`, and a client for each": _INSERTS,
}


def run(server: LocalServer) -> None:
    heading("steps", "`lifekit upgrade`", "`mysql`", "ratio")
    with tempfile.TemporaryDirectory() as name:
        for number, (label, files) in enumerate(_CASES.items()):
            shop, ours, theirs = _frozen(server, Path(name) / f"steps{number}", files), [], []
            for _ in range(_TURNS if len(files) == 1 else 1):
                shop.empty()
                ours.append(shop.run("upgrade"))
                shop.empty()
                theirs.append(sum(piped(server, shop.folder.name, file) for file in files))
            a, b = median(ours), median(theirs)
            row(label, f"{a:.2f} s", f"{b:.2f} s", f"{a / b:.1f}x")

        values = ",".join([f"('{'x' * 95}')"] * 10_000)
        dump = "CREATE TABLE big (t TEXT);\n" + f"INSERT INTO big VALUES {values};\n" * 63
        shop = _frozen(server, Path(name) / "big", [dump])
        process = shop.start("upgrade")
        with watching_memory(psutil.Process(process.pid)) as memory:
            assert not process.wait()
        print(f"\nA file of {len(dump) / MEGABYTE:.0f} MB of rows peaks at {memory.peak:.0f} MB.")


def _frozen(server: LocalServer, folder: Path, files: list[str]) -> Shop:
    shop = Shop(server, folder)
    for number, text in enumerate(files):
        (folder / f"{number}.sql").write_text(text)
    shop.run("revision" + "".join(f" --before {number}.sql" for number in range(len(files))))
    return shop
