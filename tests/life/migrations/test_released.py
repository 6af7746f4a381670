"""What the releases at commits daea74d, d2a6895 and 74aa6c4 stored opens whole."""

import gzip
import io
import os
import subprocess
import sys
import tarfile

import pytest

from lifekit.deploy import runner
from lifekit.deploy.check import check
from lifekit.deploy.settings import Settings
from tests.support.life import GLIDER, evolve
from tests.support.sandbox import ROOT, finish, spawn
from tests.support.schemas import described, load

RELEASE = "daea74d"


def test_a_database_of_that_release_works_and_upgrades_whole(empty, db, lifekit):
    script = gzip.decompress((ROOT / "tests" / "data" / f"{RELEASE}.sql.gz").read_bytes())
    empty.tool("mysql", "--comments", stdin=script.decode())
    player = empty.account("EXECUTE ON PROCEDURE {db}.Advance")
    board = empty.board(GLIDER)
    assert (board.step().number, board.advance(40).cells) == (2, evolve(GLIDER, 41))
    before = empty.history()
    for command in ("check", "upgrade", "check", "verify"):
        outcome = lifekit(command, on=empty)
        assert (outcome.status, "overwritten" in outcome.err) == (0, False), outcome
    assert (empty.history(), empty.objects().keys()) == (before, db.objects().keys())
    empty.client(player)("CALL Advance(4)")
    assert board.last_gen().cells == evolve(GLIDER, 45)


def release(commit, sandbox, folder, cwd=None):
    """A function that runs a module of that commit's own code."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")

    def released(*arguments):
        environment = os.environ | {"PYTHONPATH": str(folder), "LIFEKIT_URL": str(sandbox)}
        status, out, err = finish(
            spawn(sys.executable, "-m", *arguments, cwd=cwd or folder, env=environment)
        )
        assert status == 0, out + err
        return out

    return released


@pytest.mark.slow
def test_a_project_of_the_second_release_opens_whole(empty, lifekit, tmp_path, monkeypatch):
    (shop := tmp_path / "shop").mkdir()
    released = release("d2a6895", load(empty), tmp_path / "old", shop)
    for command in ("init", "pull", "upgrade"):
        released("lifekit", command)
    first = described(empty)
    (shop / "procedures" / "total.sql").write_bytes(b"CREATE PROCEDURE total()\r\r\nSELECT 2")
    for command in ("revision", "upgrade"):
        released("lifekit", command)
    monkeypatch.chdir(shop)
    second, log = described(empty), released("lifekit", "log")
    assert (lifekit("check", on=empty).status, lifekit("log", on=empty).out) == (0, log)
    assert (lifekit("downgrade", "-1", on=empty).status, described(empty)) == (0, first)
    assert (lifekit("upgrade", on=empty).status, described(empty)) == (0, second)
    assert "All 10 objects match" in released("lifekit", "check")


@pytest.mark.slow
@pytest.mark.parametrize("commit", ["d2a6895", "74aa6c4"])
def test_a_board_of_a_later_release_opens_whole(empty, lifekit, tmp_path, commit):
    released = release(commit, empty, tmp_path)
    for command in ("upgrade", "load diehard", "step 3", "advance 200", "step 2"):
        released("lifekit", *command.split())
    before = empty.history()
    for command in ("check", "upgrade", "check", "verify", "downgrade 0004", "upgrade", "check"):
        assert lifekit(*command.split(), on=empty).status == 0
    assert empty.history() == before
    empty.sql("CALL NextGen()")
    assert empty.history() == before | {207: set()}
    assert lifekit("downgrade", "0007", on=empty).status == 0
    assert "match revision 0007" in released("lifekit", "check")


@pytest.mark.slow
def test_that_release_finds_its_database_clean_after_a_trip_to_head(empty, lifekit, tmp_path):
    released = release(RELEASE, empty, tmp_path)
    released("lifekit", "upgrade")
    released("lifekit", "load", "glider")
    for command in ("upgrade", "advance 9", "downgrade 0004"):
        assert lifekit(*command.split(), on=empty).status == 0
    assert "match revision 0004" in released("lifekit", "check")

    # A DBA's clone, with a revision that the release wrote, under today's code.
    (tmp_path / "procedures" / "Mine.sql").write_text(
        "DELIMITER $$\nCREATE PROCEDURE Mine() BEGIN DO 1; END;$$"
    )
    released("alembic", "revision", "--autogenerate", "-m", "Mine")
    released("alembic", "upgrade", "head")
    settings, migrations = Settings(empty.url), tmp_path / "migrations"
    assert runner.inspect(settings, migrations, check).findings == []
    runner.downgrade(settings, "-1", migrations)
    assert "Mine()" not in empty.objects()
