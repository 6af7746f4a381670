"""Databases that were built by hand, or by someone else."""

from itertools import count

import pytest

from tests.support.life import GLIDER, evolve
from tests.support.sandbox import REFERENCE, Sandbox

SEED = "INSERT INTO cells VALUES (1,1,1),(2,1,1),(3,1,1),(3,2,1),(2,3,1);"
HISTORY = {gen: evolve(GLIDER, gen - 1) for gen in (1, 2, 3)}


def build_by_hand(sandbox, before=""):
    sandbox.tool("mysql", stdin=before + REFERENCE + SEED + "CALL NextGen();" * 2)
    return sandbox


def test_a_plain_upgrade_keeps_every_row_and_grant(empty, db, lifekit):
    build_by_hand(empty)
    player = empty.account("EXECUTE ON PROCEDURE {db}.NextGen", "SELECT ON {db}.LastGen")
    assert lifekit("upgrade", on=empty).status == 0
    assert empty.history() == HISTORY
    assert empty.objects() == db.objects()
    assert lifekit("check", on=empty).status == 0
    client = empty.client(player)
    client("CALL NextGen()")
    assert client.value("SELECT MAX(gen) FROM LastGen") == 4
    empty.sql("DELETE FROM cells WHERE gen = 4 LIMIT 3")
    client("CALL NextGen()")
    assert (client("SELECT * FROM LastGen"), empty.history()[5]) == ([], set())


def test_adoption_resumes_from_every_cut(server_url, empty, cut_after, stride):
    expected = empty.upgrade("0001").objects()
    for statements in count(1, stride):
        with Sandbox(server_url) as sandbox:
            build_by_hand(sandbox)
            with cut_after(statements) as cut:
                sandbox.upgrade("0001")
            sandbox.upgrade("0001")
            assert sandbox.history() == HISTORY
            assert sandbox.objects().items() <= expected.items(), cut
        if not cut:
            break
    assert statements > 10


def test_an_owner_who_cannot_see_grants_is_told_before_nextgen_is_replaced(empty, lifekit):
    owner = empty.account("ALL ON {db}.*")
    administrator, empty.url = empty.url, owner
    build_by_hand(empty)
    empty.url = administrator
    player = empty.account("EXECUTE ON PROCEDURE {db}.NextGen")
    assert lifekit("upgrade", "0007", on=owner).status == 0
    if not empty.is_mariadb:
        refused = lifekit("upgrade", on=owner)
        assert (refused.status, empty.revision()) == (2, "0007")
        for grant in (line for line in refused.err.splitlines() if line.startswith("  GRANT")):
            empty.sql(grant)
    assert lifekit("upgrade", on=owner).status == 0
    assert lifekit("check", on=owner).status == 0
    empty.client(player)("CALL NextGen()")
    assert len(empty.history()) == 4


def test_a_plain_deployer_is_told_what_replacing_roots_nextgen_takes(empty, lifekit, role):
    deployer = role(build_by_hand(empty), "deployer")
    if not empty.is_mariadb:
        before = empty.objects()
        refused = lifekit("upgrade", on=deployer)
        assert (refused.status, empty.objects()) == (2, before)
        empty.sql(refused.err.splitlines()[-1])
    assert lifekit("upgrade", on=deployer).status == 0
    assert empty.board(url=deployer).step().number == 4
    assert lifekit("downgrade", "base", "--drop-cells", on=deployer).status == 0


def test_generated_primary_keys_are_kept(empty, lifekit):
    generated = "" if empty.is_mariadb else "SET sql_generate_invisible_primary_key = ON;"
    build_by_hand(empty, generated)
    assert lifekit("upgrade", on=empty).status == 0
    assert lifekit("check", on=empty).status == 0
    assert empty.history() == HISTORY


@pytest.mark.parametrize(
    ("damage", "found"),
    [
        ("INSERT INTO cells VALUES (1, NULL, 2)", (1, None, 2)),
        ("INSERT INTO cells VALUES (1, 1, NULL)", (1, 1, None)),
        ("INSERT INTO dxdy VALUES (2, NULL)", (2, None)),
    ],
)
def test_rejected_rows_are_refused_with_the_query_that_finds_them(empty, lifekit, damage, found):
    build_by_hand(empty).sql(damage)
    before = empty.objects()
    outcome = lifekit("upgrade", on=empty)
    assert (outcome.status, empty.objects()) == (2, before)
    assert empty.sql(outcome.err.partition("Find them with:")[2]) == [found]


@pytest.mark.parametrize(
    "foreign",
    [
        "CREATE TABLE cells (id INT PRIMARY KEY, prisoner TEXT)",
        "CREATE TABLE cells (x INT, y INT, gen INT, UNIQUE UQ_xy (x, y, gen))",
        "CREATE VIEW cells AS SELECT 1 AS x",
        "CREATE TABLE LastGen (x INT PRIMARY KEY)",
        "CREATE VIEW Census AS SELECT 1 AS people",
        "CREATE PROCEDURE NextGen() SELECT 'mine'",
    ],
)
def test_a_foreign_object_is_refused_before_any_change(empty, lifekit, foreign):
    empty.sql(foreign)
    before = empty.objects()
    outcome = lifekit("upgrade", "--board", on=empty)
    assert (outcome.status, empty.objects()) == (2, before)
    assert empty.sql(outcome.err.partition("See it with:")[2])
