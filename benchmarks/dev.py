"""The loop of someone who edits a routine: a save under `dev --watch`, and `test`."""

import signal
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.harness import heading, row, timed
from benchmarks.shop import Shop, piped
from lifekit.server import LocalServer

_OBJECTS, _TABLES, _TESTS = 500, 100, 200
_TABLE = "CREATE TABLE t{} (id INT PRIMARY KEY AUTO_INCREMENT, amount INT);\n"
_TEST = """INSERT INTO rents VALUES (1, 1000); INSERT INTO t{table} (amount) VALUES (1); CALL p0(1);
SELECT amount FROM rents;  -- gives: 993
"""


def run(server: LocalServer) -> None:
    with tempfile.TemporaryDirectory() as name:
        shop = Shop(server, Path(name) / "developed")
        tables = "CREATE TABLE rents (id INT PRIMARY KEY, amount INT);\n"
        tables += "".join(map(_TABLE.format, range(_TABLES - 1)))
        (shop.folder / "tables.sql").write_text(tables)
        shop.write(range(_OBJECTS), 1)
        shop.run("revision --before tables.sql")
        heading("work", "seconds", "note")
        url = f"--url {server.url('developing')}"
        row(f"`dev`, the first time, {_OBJECTS} procedures", f"{shop.run(f'dev {url}'):.1f}", "")
        row("`dev`, again", f"{shop.run(f'dev {url}'):.1f}", "")
        saves = _saves(shop, url)
        row("a save under `--watch`", f"{median(saves):.2f}", f"the slowest {max(saves):.2f}")

        shop.write(range(1), 7)
        tests = [_TEST.format(table=n % (_TABLES - 1)) for n in range(_TESTS)]
        (shop.folder / "tests").mkdir()
        text = "".join(f"-- test: {n}\n{test}" for n, test in enumerate(tests))
        (shop.folder / "tests" / "test_rents.sql").write_text(text)
        shop.run(f"test {url} -k 199")
        seconds, start = shop.run(f"test {url}"), shop.run(f"test {url} -k 199")
        bare = piped(server, "developing", "".join(f"{each}DELETE FROM rents;\n" for each in tests))
        row(f"`test`, {_TESTS} tests, {_TABLES} tables", f"{seconds:.1f}", f"starting {start:.1f}")
        row("their statements, piped to `mysql`", f"{bare:.1f}", "")


def _saves(shop: Shop, url: str) -> list[float]:
    """From the write to the end of the lint."""
    watch = shop.start(f"dev --watch {url}")

    def save(version: int) -> None:
        shop.write(range(1), version) if version else None
        assert watch.stdout
        while b" findings in " not in (line := watch.stdout.readline()):
            assert line, "it has stopped"

    try:
        save(0)
        return [timed(partial(save, version)) for version in range(100, 110)]
    finally:
        watch.send_signal(signal.SIGTERM)
        watch.communicate()
