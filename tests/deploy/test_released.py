"""What the release at commit daea74d made goes on working."""

import gzip
import importlib
import io
import os
import subprocess
import sys
import tarfile

import pytest

from lifekit.deploy import create, preflight, runner, statements
from lifekit.deploy.check import check
from lifekit.deploy.exclusive import open_catalog
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from tests.support.life import GLIDER, evolve
from tests.support.sandbox import ROOT, finish, spawn

RELEASE = "daea74d"
MODULES = """autogenerate catalog changes check definition deployer environment exclusive
grant_safety preflight privileges repair roles runner settings sqltext statements tables"""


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


def test_its_modules_are_where_they_were():
    found = {name: importlib.import_module(f"lifekit.deploy.{name}") for name in MODULES.split()}
    assert "cells" in found["tables"].SHAPES
    assert (
        found["definition"].read_definition(ROOT / "procedures" / "NextGen.sql").name == "NextGen"
    )


@pytest.mark.slow
def test_that_release_finds_its_database_clean_after_a_trip_to_head(empty, lifekit, tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(tmp_path, filter="data")

    def released(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "LIFEKIT_URL": str(empty)}
        status, out, err = finish(
            spawn(sys.executable, "-m", *arguments, cwd=tmp_path, env=environment)
        )
        assert status == 0, out + err
        return out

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


def test_its_helper_functions_still_do_their_work(db):
    with runner.frozen_sql() as frozen, open_catalog(Settings(db.url)) as catalog:
        nextgen, cells = frozen["0001/NextGen.sql"], frozen["0001/cells.sql"]
        catalog.session.run(statements.forget(nextgen))
        assert not catalog.has_deployed(nextgen)
        assert (
            preflight.check_changes(catalog, frozen, [create("0001/NextGen.sql")], Settings()) == []
        )
        assert preflight.check_replacement(catalog, nextgen, Settings()) == []
        assert not preflight.stays_in_place(catalog, nextgen)
        swap = statements.replace_procedure(nextgen, keep_grants=True)
        for statement in (statements.claim(nextgen), *swap, statements.record(nextgen)):
            catalog.session.run(statement)
        assert (catalog.has_deployed(nextgen), check(catalog, frozen).findings) == (True, [])
        with pytest.raises(DeployError, match="--drop-cells"):
            preflight.check_drop(None, cells, Settings())
