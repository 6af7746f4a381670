"""Golly as the judge. Needs Debian's `golly` package: `make test-slow`."""

import gzip
import os
import re
import subprocess
from pathlib import Path

import pytest

from lifekit import Generation, patterns
from lifekit.errors import PatternError
from lifekit.patterns import rle
from tests.life.test_advance_results import fleet
from tests.support.life import ACORN, GOSPER_GUN, moved, soup

pytestmark = pytest.mark.slow

COLLECTION = Path(os.environ.get("GOLLY_PATTERNS", "/usr/share/golly/Patterns")) / "Life"


def bgolly(*arguments):
    return subprocess.run(
        ["bgolly", *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


def in_golly(cells, steps, folder):
    """Through macrocell, because only that output of bgolly's keeps the position."""
    file = folder / "in.rle"
    file.write_text("".join(rle.write(Generation(1, cells))))
    stride = ["-i", steps & -steps] if steps else []
    bgolly("-q", "-q", "-a", "HashLife", *stride, "-m", steps, "-o", folder / "out.mc", file)
    return patterns.read(folder / "out.mc").cells


def test_golly_opens_our_rle_at_the_same_position(tmp_path):
    for dx, dy in [(0, 0), (-77, 1234), (10**8, -(10**8))]:
        assert in_golly(moved(ACORN, dx, dy), 0, tmp_path) == moved(ACORN, dx, dy)


@pytest.mark.parametrize(
    ("cells", "steps"),
    [(soup(256), 1000), (soup(100, 2), 4097), (GOSPER_GUN, 10**5), (ACORN, 2**40), (ACORN, 10**6)],
    ids=["swept", "hashed", "gun", "acorn 2^40", "acorn 10^6"],
)
def test_advance_agrees_with_golly_cell_for_cell(db, tmp_path, cells, steps):
    assert db.board(cells).advance(steps).cells == in_golly(cells, steps, tmp_path)


@pytest.mark.parametrize(
    ("seed", "spacing", "steps"), [(1, 300, 5000), (2, 900, 16000), (3, 150, 3001)]
)
def test_ships_that_collide_agree_with_golly(db, tmp_path, seed, spacing, steps):
    cells = frozenset().union(
        *(moved(fleet(seed + n, spacing), 6 * spacing * n, 0) for n in range(6))
    )
    assert db.board(cells).advance(steps).cells == in_golly(cells, steps, tmp_path)


def test_the_breeder_agrees_with_golly_and_golly_opens_our_sql_export(db, tmp_path):
    cells = patterns.read(COLLECTION / "Breeders" / "breeder.lif").cells
    later = db.board(cells).advance(2048).cells
    assert later == in_golly(cells, 2048, tmp_path)
    (tmp_path / "sql.rle").write_text(db.tool("mysql", "-N", stdin="CALL Export()"))
    bgolly("-q", "-q", "-a", "HashLife", "-m", 0, "-o", tmp_path / "sql.mc", tmp_path / "sql.rle")
    assert patterns.read(tmp_path / "sql.mc").cells == later


def test_gollys_collection_loads_with_the_population_that_golly_reports():
    files = [f for f in COLLECTION.rglob("*.*") if f.suffix in (".rle", ".lif", ".mc", ".gz")]
    assert len(files) > 100
    for file in files:
        data = file.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        if re.search(rb"(?m)^x.*rule = \S+:", data):
            with pytest.raises(PatternError, match="bounded"):
                patterns.read(file)
        else:
            population = re.search(r"(?m)^0: ([\d,]+)", bgolly("-a", "HashLife", "-m", 0, file))[1]
            assert f"{len(patterns.read(file).cells):,}" == population, file
