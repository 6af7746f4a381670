"""Table changes in plain SQL, which run once and in their place."""

import os

import pytest

from tests.deploy.steps.conftest import LEASES
from tests.deploy.test_joining import join, plain_url
from tests.support.sandbox import LIFEKIT, finish, spawn
from tests.support.schemas import load
from tests.support.servers import WITH_C_DRIVER

SPLIT = {
    "before": "ALTER TABLE leases ADD base INT;\nUPDATE leases SET base = rent - 10;",
    "after": "ALTER TABLE leases DROP rent;",
    "undo": "ALTER TABLE leases ADD rent INT; UPDATE leases SET rent = base + 10;",
    "undo-after": "ALTER TABLE leases DROP base;",
}


@pytest.mark.parametrize("way", ["live", "script", "alembic"])
def test_a_release_changes_a_column_and_its_routine(project, shop, way):
    first = shop.revision()
    project.edit("functions/Rent", "SELECT rent", "SELECT base")
    project.steps("split", **SPLIT)
    shown = project.ok("diff", on=shop)
    assert shown.index("ADD base") < shown.index("replace function") < shown.index("DROP rent")
    assert "line 1 destroys the values of leases.rent" in shown
    assert "--drop-tables" in project.refused("upgrade", on=shop)
    assert shop.sql("SELECT * FROM leases") == [(1, 100), (2, 200)]

    def move(command, span):
        if way == "script":
            load(shop, project.run(command, span, "--sql", "--drop-tables").out)
        elif way == "alembic":
            goal = span.partition(":")[2]
            assert (
                project.alembic("-x", f"url={shop}", "-x", "drop_tables=true", command, goal)[0]
                == 0
            )
        else:
            project.ok(command, span.partition(":")[2], "--drop-tables", on=shop)
        project.ok("check", on=shop)
        return shop.value("SELECT Rent(1)"), len(shop.sql("SELECT * FROM leases")[0])

    for _ in range(2):
        assert move("upgrade", f"{first}:split") == (90, 2)
        assert "run step after/1_after.sql" in project.ok("log", on=shop)
        assert move("downgrade", f"split:{first}") == (100, 2)


def test_a_joined_project_gets_steps(folder, empty):
    join(folder, plain_url(empty, "pymysql"))
    folder.write(v="CREATE VIEW v AS SELECT rent FROM leases")
    folder.steps("one", before=LEASES + "SELECT '100%';", undo="DROP TABLE leases")
    assert folder.alembic("upgrade", "head")[0] == 0
    assert empty.value("SELECT SUM(rent) FROM v") == 300
    assert "passed" in folder.ok("rehearse", on=empty)


def test_with_no_undo_there_is_no_way_down(project, shop):
    project.steps("add", before="ALTER TABLE leases ADD n INT")
    project.release(shop, p="CREATE PROCEDURE p() DO 1")
    assert "steps and no undo" in project.refused("downgrade", "base", on=shop)
    assert "p()" in shop.objects()
    assert "goes down only that far" in project.ok("rehearse", on=shop)
    project.ok("downgrade", "add", on=shop)


@pytest.mark.parametrize("driver", [{}, WITH_C_DRIVER], ids=["default", "c"])
def test_counts_and_late_errors_reach_us_on_either_driver(project, shop, driver):
    def run(*command):
        return finish(spawn(*LIFEKIT, *command, "--url", shop, env=os.environ | driver))

    project.write(late="CREATE PROCEDURE late() BEGIN SELECT 1; SIGNAL SQLSTATE '45000'; END")
    (project.path / "tests").mkdir()
    (project.path / "tests" / "test_a.sql").write_text(
        "INSERT INTO leases (id) VALUES (8), (9);\nSELECT ROW_COUNT(); -- gives: 2\n"
        "CALL late(); -- fails: 45000"
    )
    status, out, _ = run("test")
    assert status == 0, out
    counting = "UPDATE leases SET rent = 0; UPDATE leases SET rent = ROW_COUNT() WHERE id = 1"
    project.steps("t1", before=counting, after="CALL late()")
    status, _, err = run("upgrade")
    assert (status, "line 1: CALL late()" in err) == (2, True)
    assert shop.sql("SELECT rent FROM leases") == [(2,), (0,)]
