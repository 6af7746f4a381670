import json
from itertools import count

import pytest

from tests.support.life import GLIDER, GLIDER_AT_5
from tests.support.sandbox import ROOT, Sandbox

NEXTGEN = (ROOT / "procedures" / "NextGen.sql").read_text()
REDO_NEXTGEN = "DROP PROCEDURE NextGen;\n" + NEXTGEN
MENDABLE = {
    "a body": (REDO_NEXTGEN.replace("COUNT(*) = 3", "COUNT(*) = 6"), "+\tHAVING COUNT(*) = 6"),
    "a mode": ("SET sql_mode = '';" + REDO_NEXTGEN, "sql_mode"),
    "security": ("ALTER PROCEDURE NextGen SQL SECURITY INVOKER", "INVOKER"),
    "a definer": (REDO_NEXTGEN.replace("CREATE", "CREATE DEFINER=gone@nowhere"), "gone@nowhere"),
    "a view": ("CREATE OR REPLACE VIEW LastGen AS SELECT x, y, gen FROM cells", "-where"),
    "no view": ("DROP VIEW Census", "missing: view Census"),
    "no routine": ("DROP PROCEDURE lk_begin_turn", "missing: procedure lk_begin_turn"),
    "no trigger": ("DROP TRIGGER lk_refuse_stale_step", "missing: trigger lk_refuse_stale_step"),
    "a collation": (REDO_NEXTGEN.replace("keybcs2", "utf8mb4"), "not keybcs2_bin"),
    "rules": ("UPDATE dxdy SET x = 2 WHERE x = 1 AND y = 0", "+(2, 0)"),
    "no tables": ("DROP TABLE dxdy, lk_turn, lk_deployed", "missing: table dxdy"),
}


@pytest.mark.parametrize("name", MENDABLE)
def test_drift_is_shown_and_repaired(db, lifekit, name):
    damage, shown = MENDABLE[name]
    db.board(GLIDER)
    before, rows = db.objects(), db.sql("SELECT id, x, y, gen FROM cells")
    db.tool("mysql", stdin=damage)
    outcome = lifekit("check", on=db)
    assert outcome.status == 1
    assert shown in outcome.out
    assert lifekit("repair", on=db).status == 0
    assert (db.objects(), db.sql("SELECT id, x, y, gen FROM cells")) == (before, rows)
    assert db.board().step(4).cells == GLIDER_AT_5


def test_a_changed_table_is_shown_and_left_alone(db, lifekit):
    db.sql("CREATE INDEX by_place ON cells (x, y)")
    assert lifekit("check", on=db).status == 0
    db.sql("ALTER TABLE cells MODIFY x INT, DROP KEY UQ_xy, DROP CONSTRAINT CK_cells_xy")
    before = db.objects()
    report = json.loads(lifekit("check", "--json", on=db).out)
    (finding,) = report["findings"]
    assert (report["ok"], finding["name"], finding["status"]) == (False, "cells", "differs")
    assert all(line in finding["diff"] for line in ("+x int", "-UNIQUE KEY UQ_xy", "-CHECK"))
    assert (lifekit("repair", on=db).status, db.objects()) == (1, before)


def test_repair_does_not_make_up_a_lost_cells_table(db, lifekit):
    db.sql("DROP TABLE cells")
    outcome = lifekit("repair", on=db)
    assert outcome.status == 1
    assert "missing: table cells" in outcome.out


def test_repair_keeps_grants_wherever_it_is_cut_off(empty, lifekit, cut_after, stride):
    empty.upgrade("0001")
    player = empty.account("EXECUTE ON PROCEDURE {db}.NextGen")
    expected = empty.sql(f"SHOW GRANTS FOR {player.username}")
    for statements in count(1, stride):
        empty.sql("ALTER PROCEDURE NextGen COMMENT 'only a new CREATE takes this away'")
        with cut_after(statements) as cut:
            lifekit("repair", on=empty)
        assert lifekit("repair", on=empty).status == 0
        assert empty.sql(f"SHOW GRANTS FOR {player.username}") == expected, cut
        if not cut:
            break
    assert statements > (5 if empty.is_mariadb else 10)


def test_what_cannot_be_seen_is_not_called_different(db, lifekit, role):
    for account in (
        role(db, "viewer"),
        db.account("ALL ON {db}.*"),
        db.account("SELECT ON {db}.*"),
    ):
        outcome = lifekit("check", "--json", on=account)
        assert outcome.status == 2
        assert {f["status"] for f in json.loads(outcome.out)["findings"]} == {"cannot see"}


def test_a_dropped_definer_is_found_and_mended(empty, lifekit, role):
    deployer = role(empty, "deployer")
    lifekit("upgrade", on=deployer)
    operator = role(empty, "operator")
    empty.sql(f"ALTER USER {deployer.username} ACCOUNT LOCK")
    assert lifekit("check", on=operator).status == 0
    empty.sql(f"DROP USER {deployer.username}")
    for account in (empty.url, operator):
        outcome = lifekit("check", on=account)
        assert outcome.status == 1
        assert f"{deployer.username}@% does not exist" in outcome.out
    assert lifekit("repair", on=role(empty, "deployer")).status == 0
    assert empty.board(GLIDER, operator).step().number == 2


def test_each_revision_checks_clean_and_no_revision_is_an_error(empty, lifekit):
    assert lifekit("check", on=empty).status == 2
    for revision in ("0001", "0002", "head"):
        assert lifekit("check", on=empty.upgrade(revision)).status == 0


@pytest.mark.parametrize("routines", ["--routines", "--skip-routines"])
def test_a_dump_restored_under_another_name(private, lifekit, routines):
    private.upgrade().board(GLIDER).step(2)
    dump = private.dump(routines)
    with Sandbox(private.server_url) as restored:
        restored.tool("mysql", stdin=dump)
        assert lifekit("check", on=restored).status == (0 if routines == "--routines" else 1)
        assert lifekit("repair", on=restored).status == 0
        assert restored.history() == private.history()
        assert restored.board().step(2).cells == GLIDER_AT_5
