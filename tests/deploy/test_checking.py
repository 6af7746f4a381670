"""`check` sees every change of behaviour, `repair` mends it, and neither cries wolf."""

import json

import pytest

from tests.support.sandbox import wait_for
from tests.support.schemas import described, load

REDO_BROKEN = "DROP PROCEDURE broken; SET NAMES latin1, sql_mode = '';"
BROKEN = "CREATE PROCEDURE broken() SELECT * FROM long_gone;"
REDO_TOTAL = "DROP FUNCTION total; CREATE FUNCTION total(n INT) RETURNS {} COMMENT 'it''s \\\\ é' RETURN n * 2"
REDO_FIRST = (
    "DROP TRIGGER z_first; CREATE TRIGGER z_first {} ON Orders FOR EACH ROW {} "
    "SET NEW.trail = CONCAT(NEW.trail, 1)"
)
BIG = "VIEW big AS SELECT id, total FROM Orders WHERE total > 9"
DRIFT = {
    "comment": "ALTER PROCEDURE broken COMMENT 'x'",
    "data access": "ALTER FUNCTION total MODIFIES SQL DATA",
    "SQL SECURITY": "ALTER FUNCTION total SQL SECURITY INVOKER",
    "determinism": REDO_TOTAL.format("DECIMAL(9, 2) NO SQL"),
    "it returns": REDO_TOTAL.format("DECIMAL(9, 1) DETERMINISTIC"),
    "+SELECT * FROM Long_Gone": REDO_BROKEN + BROKEN.replace("long_gone", "Long_Gone"),
    "sql_mode": f"{REDO_BROKEN} SET sql_mode = 'ANSI_QUOTES'; {BROKEN}",
    "connection collation": f"{REDO_BROKEN} SET collation_connection = latin1_bin; {BROKEN}",
    "database collation": f"ALTER DATABASE COLLATE latin1_bin; {REDO_BROKEN} {BROKEN} {{restore}}",
    "CHECK OPTION": f"CREATE OR REPLACE {BIG}",
    "ALGORITHM": f"CREATE OR REPLACE ALGORITHM = MERGE {BIG} WITH LOCAL CHECK OPTION",
    "view z_base": "CREATE OR REPLACE VIEW z_base (no, amount) AS SELECT id, total(total) FROM Orders",
    "order of firing": REDO_FIRST.format("BEFORE INSERT", ""),
    "moment": REDO_FIRST.format("BEFORE UPDATE", ""),
    "missing: trigger z_first": "DROP TRIGGER z_first",
    "schedule": "ALTER EVENT sweep ON SCHEDULE EVERY 2 DAY STARTS '2037-01-01'",
    "status": "ALTER EVENT sweep ENABLE",
    "ON COMPLETION": "ALTER EVENT sweep ON COMPLETION PRESERVE",
    "time zone": "SET time_zone = '+05:00'; ALTER EVENT sweep ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01'",
    "event sweep: its body": "ALTER EVENT sweep DO DO 1",
    "no longer opens": "DROP FUNCTION total",
}


def test_each_drift_is_seen_and_mended(project, empty):
    project.ok("pull", on=load(empty))
    project.ok("upgrade", on=empty)
    before = described(empty)
    restore = f"ALTER DATABASE COLLATE {empty.value('SELECT @@collation_database')}"
    for shown, damage in DRIFT.items():
        if "Long_Gone" in shown and empty.value("SELECT @@lower_case_table_names"):
            continue  # there it is the same table
        load(empty, damage.replace("{restore}", restore))
        assert shown in project.refused("check", on=empty, status=1), shown
        project.ok("repair", on=empty)
        assert described(empty) == before, shown


def test_altering_the_databases_collation_leaves_routines_behind(project, empty):
    project.release(empty, p="CREATE PROCEDURE p(a CHAR(1)) DO 1")
    empty.sql("ALTER DATABASE COLLATE latin1_bin")
    assert "not latin1_bin" in project.refused("check", on=empty, status=1)
    project.ok("repair", on=empty)
    assert "latin1_bin" in {row[-1] for row in described(empty)}


def test_a_view_that_cannot_be_mended_does_not_hold_up_the_rest(project, empty):
    empty.sql("CREATE TABLE t (a INT)")
    project.release(empty, v="CREATE VIEW v AS SELECT a FROM t", p="CREATE PROCEDURE p() DO 1")
    load(empty, "ALTER TABLE t RENAME COLUMN a TO b; DROP PROCEDURE p")
    assert "view v: it no longer opens" in project.refused("repair", on=empty, status=1)
    empty.sql("CALL p()")


def test_pending_revisions_and_unmanaged_objects_are_listed_and_do_not_fail(project, empty):
    project.release(empty, p="CREATE PROCEDURE p() DO 1")
    project.write(p="CREATE PROCEDURE p() DO 2")
    project.ok("revision", "--rev-id", "next")
    empty.sql("CREATE VIEW p AS SELECT 1 AS n")
    assert "pending: revision next\nunmanaged: view p" in project.ok("check", on=empty)
    report = json.loads(project.run("check", "--json", on=empty).out)
    assert (report["ok"], report["pending"]) == (True, ["next"])


def test_an_event_that_has_run_its_course_is_no_drift(project, private):
    soon = "ON SCHEDULE AT CURRENT_TIMESTAMP + INTERVAL 1 SECOND"
    with private.globally(event_scheduler="ON"):
        project.release(
            private,
            e=f"CREATE EVENT gone {soon} DO DO 1; CREATE EVENT kept {soon} ON COMPLETION PRESERVE DO DO 1;",
        )
        query = "SELECT STATUS FROM information_schema.EVENTS WHERE EVENT_SCHEMA = DATABASE()"
        wait_for(lambda: private.sql(query) == [("DISABLED",)])
    project.ok("check", on=private)


def test_editing_an_events_body_does_not_restart_its_schedule(project, empty):
    project.release(empty, e="CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO DO 1")
    query = "SELECT STARTS FROM information_schema.EVENTS WHERE EVENT_SCHEMA = DATABASE()"
    starts = empty.value(query)
    wait_for(lambda: empty.value("SELECT NOW()") > starts)
    project.release(empty, e="CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO DO 2")
    assert empty.value(query) == starts
    project.ok("check", on=empty)


@pytest.mark.parametrize("grant", ["SELECT ON {db}.*", "SELECT, EXECUTE ON {db}.*"])
def test_hidden_objects_are_not_called_missing(project, empty, grant):
    project.ok("pull", on=load(empty))
    project.ok("upgrade", on=empty)
    report = json.loads(project.run("check", "--json", on=empty.account(grant)).out)
    assert {finding["status"] for finding in report["findings"]} == {"cannot see"}
