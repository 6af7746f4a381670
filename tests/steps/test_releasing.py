"""Table changes in plain SQL, which run once, in their place, and resume."""

import json
import os
import signal
from itertools import count

import pytest

from lifekit.deploy.execution import steps
from lifekit.deploy.execution.step_session import StepSession
from lifekit.deploy.sql.destruction import Destruction
from lifekit.deploy.sql.statement import Statement
from tests.deploy.conftest import Cut
from tests.projects.test_joining import join, plain_url
from tests.support.sandbox import LIFEKIT, Sandbox, finish, spawn
from tests.support.schemas import described, load
from tests.support.servers import WITH_C_DRIVER

LEASES = "CREATE TABLE leases (id INT PRIMARY KEY AUTO_INCREMENT, rent INT); INSERT INTO leases VALUES (1, 100), (2, 200);"
SPLIT = {
    "before": "ALTER TABLE leases ADD base INT;\nUPDATE leases SET base = rent - 10;",
    "after": "ALTER TABLE leases DROP rent;",
    "undo": "ALTER TABLE leases ADD rent INT; UPDATE leases SET rent = base + 10; ALTER TABLE leases DROP base;",
}
# Each statement leaves another result if it runs twice, is skipped, or lacks its session.
EVERYTHING = """\
SET @old_checks = @@foreign_key_checks, foreign_key_checks = 0, @word = 'é''', @half = 0.5;
CREATE TABLE trail (id INT PRIMARY KEY AUTO_INCREMENT, what VARCHAR(99), lease INT, FOREIGN KEY (lease) REFERENCES leases (id));
INSERT INTO leases (rent) VALUES (300);
SET @most = (SELECT MAX(rent) FROM leases);
UPDATE leases SET rent = rent + 1;
INSERT INTO trail (what, lease) VALUES (CONCAT(ROW_COUNT(), ' rows, id ', LAST_INSERT_ID() = (SELECT MAX(id) FROM leases)), 99);
INSERT INTO trail (what) VALUES ('a;'), ('b');
INSERT INTO trail (what) VALUES (ROW_COUNT());
SET @sql = IF(@most = 300, 'ALTER TABLE leases ADD INDEX (rent)', 'DO 0');
PREPARE s FROM @sql;
PREPARE note FROM 'INSERT INTO trail (what) VALUES (?)';
ALTER TABLE leases ADD note TEXT;
EXECUTE s;
EXECUTE note USING @word;
SET sql_mode = 'PIPES_AS_CONCAT';
START TRANSACTION;
UPDATE leases SET rent = rent * 2;
INSERT INTO trail (what) VALUES (@most || '/' || @half * 3);
COMMIT;
BEGIN;
DELETE FROM leases WHERE id = 1;
ROLLBACK;
CREATE TEMPORARY TABLE scratch (n INT PRIMARY KEY) SELECT rent AS n FROM leases;
UPDATE leases SET rent = rent + 5;
INSERT INTO trail (what) SELECT SUM(n) FROM scratch;
LOCK TABLES trail WRITE;
INSERT INTO trail (what, lease) VALUES ('locked', 98);
UNLOCK TABLES;
DELIMITER //
CREATE PROCEDURE helper() BEGIN UPDATE leases SET rent = rent + 7; SELECT 1; SET @left = 'by the helper'; END //
DELIMITER ;
START TRANSACTION;
CALL helper();
COMMIT;
DROP PROCEDURE helper;
SET autocommit = 0;
INSERT INTO trail (what) VALUES (CONCAT('helper ', @left));
COMMIT;
SET autocommit = 1, foreign_key_checks = @old_checks;
RENAME TABLE trail TO trails;
INSERT INTO trails (what) VALUES (@@foreign_key_checks);
"""


@pytest.fixture
def shop(project, empty):
    load(
        empty,
        LEASES
        + "CREATE FUNCTION Rent(n INT) RETURNS INT READS SQL DATA RETURN (SELECT rent FROM leases WHERE id = n)",
    )
    project.ok("pull", on=empty)
    project.ok("upgrade", on=empty)
    return empty


def contents(sandbox):
    rows = (
        sandbox.sql("SELECT what, lease FROM trails ORDER BY id"),
        sandbox.sql("SELECT rent FROM leases ORDER BY id"),
    )
    return rows, sandbox.sql("SHOW INDEX FROM leases WHERE Column_name = 'rent'")[-1][2]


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


def test_a_file_gives_what_the_client_gives_wherever_it_is_cut(
    project, server_url, other, monkeypatch, stride
):
    project.steps("all", before=EVERYTHING)
    expected = contents(load(other, LEASES + EVERYTHING))
    left, send, batch = 0, StepSession.send, steps.send_together

    def cut():
        nonlocal left
        if (left := left - 1) == 0:
            raise Cut

    def sending(self, statement):
        cut()
        send(self, statement)
        cut()

    def recording(*arguments):
        batch(*arguments)
        cut()

    monkeypatch.setattr(StepSession, "send", sending)
    monkeypatch.setattr(steps, "send_together", recording)
    for point in count(1, stride if stride == 1 else 7):
        with Sandbox(server_url) as sandbox:
            load(sandbox, LEASES)
            left = point
            try:
                project.ok("upgrade", on=sandbox)
            except Cut:
                project.ok("upgrade", on=sandbox)
            assert contents(sandbox) == expected, point
            project.ok("check", on=sandbox)
        if left > 0:
            break
    assert point > 100


def test_a_failure_is_named_everywhere_and_resumes_with_its_session(project, shop):
    lines = [
        "SET @step = 5;",
        "CREATE TEMPORARY TABLE old SELECT * FROM leases;",
        "UPDATE leases SET rent = rent + @step;",
        "ALTER TABLE leases ADD was INT;",
        "UPDATE leases JOIN old USING (id) SET wsa = old.rent + @step;",
    ]
    project.steps("t1", before="\n".join(lines), undo="ALTER TABLE leases DROP was")
    said = project.refused("upgrade", on=shop)
    assert all(
        part in said for part in ("1_before.sql, line 5: UPDATE leases JOIN", "wsa", "half done")
    )
    said = project.refused("check", on=shop, status=1)
    assert ("half done" in said, "outside any revision" in said) == (True, False)
    for command in ("status", "diff", "log", "pull"):
        assert "half done" in project.ok(command, on=shop), command
    assert "half done" in project.refused("downgrade", "base", on=shop)
    with pytest.raises(AssertionError, match="half done"):
        load(shop, project.run("upgrade", f"{shop.revision()}:t1", "--sql").out)

    frozen = project.frozen_step("t1", "before")
    frozen.write_text("\n".join(lines).replace("wsa", "was").replace("= 5", "= 6"))
    assert "edited in its first 4 statements" in project.refused("upgrade", on=shop)
    frozen.write_text("-- a new remark\n" + "\n".join(lines).replace("wsa", "was"))
    project.ok("upgrade", on=shop)
    assert shop.sql("SELECT rent, was FROM leases") == [(105, 105), (205, 205)]
    assert [name for name in shop.objects() if name.startswith("lk_kept")] == []

    frozen.write_text(frozen.read_text().replace("a new", "another"))
    project.ok("check", on=shop)
    frozen.write_text(frozen.read_text().replace("INT", "BIGINT"))
    assert "step t1/before/1_before.sql: it was edited" in project.refused(
        "check", on=shop, status=1
    )


@pytest.mark.parametrize(("answer", "rent"), [("after", 102), ("again", 103)])
def test_where_a_kill_leaves_a_doubt_it_asks(project, shop, answer, rent):
    wait = "DO GET_LOCK(DATABASE(), 60); DO RELEASE_LOCK(DATABASE())"
    shop.sql(f"CREATE PROCEDURE slow() BEGIN UPDATE leases SET rent = rent + 1; {wait}; END")
    project.steps("t1", before="CALL slow();\nUPDATE leases SET rent = rent + 1;")
    shop.sql("DO GET_LOCK(DATABASE(), 0)")
    process = spawn(*LIFEKIT, "upgrade", "--url", shop)
    shop.running("DO GET_LOCK%")
    process.kill()
    finish(process)
    shop.sql("DO RELEASE_LOCK(DATABASE())")
    assert "--resume after" in project.refused("upgrade", on=shop)
    project.ok("upgrade", "--resume", answer, on=shop)
    assert shop.value("SELECT Rent(1)") == rent


def test_half_done_steps_can_be_undone_by_hand_and_forgotten(project, shop):
    first = shop.revision()
    project.steps("t1", before="ALTER TABLE leases ADD a INT; ALTER TABLE nope ADD b INT")
    project.refused("upgrade", on=shop)
    shop.sql("ALTER TABLE leases DROP a")
    project.ok("downgrade", first, "--resume", "forget", on=shop)
    project.ok("check", on=shop)


def test_an_alter_steps_aside_and_ctrl_c_cancels_it(project, shop):
    project.steps("t1", before="ALTER TABLE leases ADD n INT")
    blocker = shop.client()
    blocker("START TRANSACTION")
    blocker("UPDATE leases SET rent = 1 WHERE id = 2")
    shop.sql("SET lock_wait_timeout = 1")  # a caller who was stalled for longer would fail
    process = spawn(*LIFEKIT, "upgrade", "--lock-timeout", 2, "--url", shop)
    while process.poll() is None:
        assert shop.value("SELECT Rent(1)") == 100
    status, _, err = finish(process)
    assert (status, f"connection {blocker.id}" in err) == (2, True), err

    process = spawn(*LIFEKIT, "upgrade", "--url", shop)
    shop.running("ALTER TABLE%")
    process.send_signal(signal.SIGINT)
    assert finish(process)[0] == 130
    blocker("COMMIT")
    assert len(shop.sql("SELECT * FROM leases")[0]) == 2
    project.ok("upgrade", on=shop)
    assert len(shop.sql("SELECT * FROM leases")[0]) == 3


@pytest.mark.slow
def test_a_long_statement_shows_progress_and_a_rerun_waits_for_it(project, shop):
    project.steps("t1", before="DO SLEEP(4)")
    assert "line 1: 3 s so far" in project.ok("upgrade", on=shop)
    project.steps("t2", before="UPDATE leases SET rent = rent + 1 + SLEEP(1)")
    process = spawn(*LIFEKIT, "upgrade", "--url", shop)
    shop.running("UPDATE leases%")
    process.kill()
    finish(process)
    project.ok("upgrade", on=shop)
    assert shop.value("SELECT Rent(1)") == 101


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "DO 1;\nCREATE FUNCTION rent() RETURNS INT RETURN 1",
            "line 2: this defines the function rent",
        ),
        ("START TRANSACTION; DO 1", "Add COMMIT"),
        ("source other.sql", "command of the mysql client"),
        ("-- nothing", "no statement"),
    ],
)
def test_a_bad_file_is_not_frozen(project, shop, text, cause):
    (project.path / "step.sql").write_text(text)
    assert cause in project.refused("revision", "--rev-id", "bad", "--after", "step.sql")
    assert list(project.path.glob("migrations/*/bad*")) == []


@pytest.mark.parametrize(
    ("text", "lost"),
    [
        ("DROP TABLE IF EXISTS a, b", ["the rows of a", "the rows of b"]),
        ("/*!40000 TRUNCATE a */", ["the rows of a"]),
        ("DELETE FROM a; DELETE FROM b WHERE id = 1", ["the rows of a"]),
        (
            "ALTER TABLE a ADD c INT, DROP d, DROP COLUMN `e`, DROP KEY f",
            ["the values of a.d", "the values of a.e"],
        ),
        ("ALTER TABLE a ALTER c DROP DEFAULT, DROP PRIMARY KEY, DROP FOREIGN KEY g", []),
        ("ALTER TABLE a DROP PARTITION p1, p2", ["the rows of a in p1, p2"]),
        ("RENAME TABLE a TO old, new TO a; DROP TABLE old", ["the rows of a"]),
        ("ALTER TABLE a CHANGE c old INT; ALTER TABLE a DROP old", ["the values of a.c"]),
        ("SET @s = IF(1, 'ALTER TABLE a DROP c', 'DO 0')", ["the values of a.c"]),
        ("CREATE PROCEDURE h() TRUNCATE a", ["the rows of a"]),
        ("DROP TEMPORARY TABLE a; INSERT INTO b VALUES ('DROP TABLE a')", []),
    ],
)
def test_what_destroys(text, lost):
    destruction = Destruction()
    statements = (Statement(each.encode()) for each in text.split("; "))
    assert [str(loss) for each in statements for loss in destruction.of(each)] == lost


def test_only_a_real_loss_needs_the_flag_and_a_hidden_one_is_stopped(project, shop):
    project.steps("t1", before="ALTER TABLE leases ADD n INT; CREATE TABLE e (n INT)")
    project.ok("upgrade", on=shop)
    project.steps(
        "t2", before="ALTER TABLE leases DROP n; DROP TABLE e; DROP TABLE IF EXISTS never"
    )
    project.ok("upgrade", on=shop)
    project.steps(
        "t3", before="SET @s = CONCAT('DROP', ' TABLE leases'); PREPARE s FROM @s; EXECUTE s"
    )
    assert "would destroy the rows of leases" in project.refused("upgrade", on=shop)
    assert shop.value("SELECT COUNT(*) FROM leases") == 2


def test_bytes_arrive_as_the_file_has_them_and_no_password_is_shown(project, shop):
    project.steps(
        "t1",
        before=b"CREATE TABLE b (v VARBINARY(9), t TEXT CHARSET utf8mb4); USE elsewhere;\r\nSET NAMES cp1251;"
        b"INSERT INTO b VALUES (_binary '\xff\x85', '" + "Мир".encode("cp1251") + b"');",
        after="INSERT INTO b VALUES ('', 'é😀');\nCREATE USER broken IDENTIFIED WITH nope BY 'hunter2'".encode(
            "utf-16"
        ),
    )
    said = (
        project.ok("diff", on=shop)
        + project.refused("upgrade", on=shop)
        + project.ok("log", on=shop)
    )
    assert shop.sql("SELECT v, t FROM b") == [(b"\xff\x85", "Мир"), (b"", "é😀")]
    assert "hunter2" not in said


def test_op_calls_are_shown_logged_and_left_half_done(project, shop):
    first = shop.revision()
    revision = project.freeze("t1", p="CREATE PROCEDURE p() DO 1")
    project.run_first(
        revision,
        "import sqlalchemy as sa",
        "op.add_column('leases', sa.Column('n', sa.Integer))",
        "op.drop_column('leases', 'rent')",
        "op.drop_index('nope', 'leases')",
    )
    shown = project.ok("diff", on=shop)
    assert ("ADD COLUMN n INTEGER" in shown, "destroys the values of leases.rent" in shown) == (
        True,
        True,
    )
    assert "statement 3 failed: DROP INDEX nope" in project.refused("upgrade", on=shop)
    assert "half done: 2 of its own statements" in project.refused("check", on=shop, status=1)
    (entry,) = json.loads(project.run("log", "--json", "-n", 1, on=shop).out)
    assert "ALTER TABLE leases DROP COLUMN rent" in entry["objects"]
    assert "They stay in place" in project.ok("downgrade", first, on=shop)
    assert "table leases" in project.refused("check", on=shop, status=1)


def test_a_preview_lets_a_revision_reach_no_server(project, shop):
    revision = project.freeze("t1", p="CREATE PROCEDURE p() DO 1")
    engine = f"__import__('sqlalchemy').create_engine({plain_url(shop, 'pymysql')!r})"
    project.run_first(revision, f"{engine}.connect().exec_driver_sql('TRUNCATE leases')")
    before = described(shop)
    assert "needs a server" in project.ok("diff", on=shop)
    assert (described(shop), shop.value("SELECT Rent(1)")) == (before, 100)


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


def test_a_run_of_inserts_stops_at_the_one_that_fails(project, shop):
    ids = (3, 4, 5, 1, 6)
    project.steps("t1", before="".join(f"INSERT INTO leases VALUES ({n}, 0);\n" for n in ids))
    said = project.refused("upgrade", on=shop)
    assert ("1_before.sql, line 4:" in said, "goes on from line 4" in said) == (True, True)
    assert shop.value("SELECT COUNT(*) FROM leases") == 5
    shop.sql("DELETE FROM leases WHERE id = 1")
    project.ok("upgrade", on=shop)
    assert shop.sql("SELECT id FROM leases WHERE rent = 0") == [(n,) for n in sorted(ids)]
