"""Whole commands on projects of many routines, against an earlier lifekit in the same run."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.harness import heading, row, timed
from benchmarks.shop import CHECKOUT, Shop, code_of, piped
from lifekit.deploy import runner
from lifekit.deploy.commands.revision import write_revision
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.freezing import pending
from lifekit.server import LocalServer

_BASELINE = "74aa6c4"
_CASES = ((500, 1, 3), (500, 300, 3), (5000, 1, 1))  # procedures, revisions, and turns
_GROWTH = (1, 2, 4)


def run(server: LocalServer) -> None:
    print(f"Seconds, start-up included; in brackets, how many times as long {_BASELINE} takes.\n")
    with tempfile.TemporaryDirectory() as name:
        codes = (CHECKOUT, code_of(_BASELINE, Path(name) / "baseline"))
        for size, revisions, turns in _CASES:
            shops = [
                Shop(server, Path(name) / f"shop{n}_{size}_{revisions}", code)
                for n, code in enumerate(codes)
            ]
            times: dict[str, list[list[float]]] = defaultdict(lambda: [[], []])
            jobs = [_jobs(shop, size, revisions, turns) for shop in shops]
            for pair in zip(*jobs, strict=True):  # in turn, so that a drift hits both
                for at, (job, seconds) in enumerate(pair):
                    times[job][at].append(seconds)
            if (size, revisions, turns) == _CASES[0]:
                heading("procedures", "revisions", *times)
            medians = ((median(ours), median(theirs)) for ours, theirs in times.values())
            row(f"{size:,}", revisions, *(f"{a:.2f} ({b / a:.1f}x)" for a, b in medians))
        _growth(server, Path(name))


def _growth(server: LocalServer, folder: Path) -> None:
    print()
    heading("work", *(f"{n}x the size" for n in _GROWTH))
    chains = (_lint_a_chain(Shop(server, folder / f"chain{n}"), 300 * n) for n in _GROWTH)
    row("`lint`, a chain of 300 calls", *(f"{seconds:.2f}" for seconds in chains))
    hotfixes = (_check_a_hotfix(Shop(server, folder / f"long{n}"), 2000 * n) for n in _GROWTH)
    row("`check`, a hotfix in 2,000 lines", *(f"{seconds:.2f}" for seconds in hotfixes))


def _lint_a_chain(shop: Shop, length: int) -> float:
    for n in range(length):
        body = f"CALL p{n - 1}()" if n else "CREATE TEMPORARY TABLE work (a INT)"
        (shop.folder / "procedures" / f"p{n}.sql").write_text(f"CREATE PROCEDURE p{n}() {body}")
    shop.run("revision", "upgrade")
    return shop.run("lint")


def _check_a_hotfix(shop: Shop, lines: int) -> float:
    def text(step: int) -> str:
        body = "".join(f"SET @a = {n % 50 if n % 100 else step};\n" for n in range(lines))
        return (
            f"DELIMITER $$\nDROP PROCEDURE IF EXISTS p$$\nCREATE PROCEDURE p() BEGIN\n{body}END$$"
        )

    (shop.folder / "procedures" / "p.sql").write_text(text(1))
    shop.run("revision", "upgrade")
    piped(shop.server, shop.folder.name, text(2))
    process = shop.start("check")
    seconds = timed(process.communicate)
    assert process.returncode == 1
    return seconds


def _jobs(shop: Shop, size: int, revisions: int, turns: int) -> Iterator[tuple[str, float]]:
    shop.write(range(size), 0)
    with runner.frozen_sql(Project.containing(shop.folder)) as history:
        for number in range(revisions):
            shop.write(range(number, number + 1), number)
            write_revision(history, pending(history, history.project.procedures), "")
    for _ in range(turns if revisions == 1 else 1):
        shop.empty()
        yield "create all", shop.run("upgrade")
    for turn in range(turns):
        yield "`check`", shop.run("check")
        yield "`diff`", shop.run("diff")
        shop.write(range(1), 1000 + turn)
        yield "one edit", shop.run("revision", "upgrade")
    yield "`lint`", shop.run("lint")
    for turn in range(turns if revisions == 1 else 1):
        shop.write(range(size), 2000 + turn)
        yield "all edited", shop.run("revision", "upgrade")
