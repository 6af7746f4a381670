"""Each statement runs once, or the run stops and asks."""

import re

import pytest

from tests.deploy.steps.conftest import said, stocked
from tests.life.migrations.test_released import release
from tests.support.cutting import Cut
from tests.support.sandbox import LIFEKIT, Sandbox, finish, spawn
from tests.support.schemas import load


def test_a_failure_is_named_everywhere_and_resumes_with_its_session(project, shop):
    lines = [
        "SET @step = 5;",
        "CREATE TEMPORARY TABLE old SELECT * FROM leases;",
        "UPDATE leases SET rent = rent + @step;",
        "ALTER TABLE leases ADD was INT;",
        "UPDATE leases JOIN old USING (id) SET wsa = old.rent + @step;",
    ]
    project.steps("t1", before="\n".join(lines), undo="ALTER TABLE leases DROP was")
    told = project.refused("upgrade", on=shop)
    assert all(
        part in told for part in ("1_before.sql, line 5: UPDATE leases JOIN", "wsa", "half done")
    )
    told = project.refused("check", on=shop, status=1)
    assert ("half done" in told, "outside any revision" in told) == (True, False)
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
    project.steps("t1", before="ALTER TABLE leases ADD a INT; INSERT INTO leases VALUES (1, 1, 1)")
    project.refused("upgrade", on=shop)
    shop.sql("ALTER TABLE leases DROP a")
    project.ok("downgrade", first, "--resume", "forget", on=shop)
    project.ok("check", on=shop)


def test_a_run_of_inserts_stops_at_the_one_that_fails(project, shop):
    ids = (3, 4, 5, 1, 6)
    project.steps("t1", before="".join(f"INSERT INTO leases VALUES ({n}, 0);\n" for n in ids))
    told = project.refused("upgrade", on=shop)
    assert ("1_before.sql, line 4:" in told, "goes on from line 4" in told) == (True, True)
    assert shop.value("SELECT COUNT(*) FROM leases") == 5
    shop.sql("DELETE FROM leases WHERE id = 1")
    project.ok("upgrade", on=shop)
    assert shop.sql("SELECT id FROM leases WHERE rent = 0") == [(n,) for n in sorted(ids)]


@pytest.mark.parametrize("change", [None, "CREATE INDEX by_hand ON books (title)"])
@pytest.mark.parametrize("has_run", [False, True])
def test_a_cut_alter_is_done_only_if_the_table_is_as_it_makes_it(
    project, library, cut_at, has_run, change
):
    project.steps("t1", before="ALTER TABLE books ADD pages INT")
    cut_at(has_run)
    with pytest.raises(Cut):
        project.run("upgrade", on=library)
    library.sql(change or "INSERT INTO books (title) VALUES ('Nana')")
    if change:
        assert "The last run stopped here" in project.refused("upgrade", on=library)
    project.ok("upgrade", *["--resume", "after" if has_run else "again"] * bool(change), on=library)
    assert library.value("SELECT COUNT(pages) FROM books") == 0


@pytest.mark.parametrize(
    "text",
    [
        "UPDATE tally SET n = n * 5 + 27 * (n > 50)",
        "CREATE PROCEDURE h() BEGIN UPDATE tally SET n = 5 WHERE id = 1; SIGNAL SQLSTATE '45000'; END; CALL h()",
    ],
)
def test_a_statement_that_failed_halfway_is_not_repeated(project, library, text):
    project.steps("t1", before=f"SET sql_mode = 'STRICT_ALL_TABLES'; {text}")
    assert "a rerun will ask" in project.refused("upgrade", on=library)
    assert "--resume after" in project.refused("upgrade", on=library)
    assert library.sql("SELECT n FROM tally") == [(5,), (100,)]


INDIRECT = """
CREATE PROCEDURE h() SET time_zone = '+02:00';
CALL h();
PREPARE s FROM 'SELECT MAX(price) INTO @most FROM books';
EXECUTE s;
CREATE TRIGGER t AFTER UPDATE ON books FOR EACH ROW SET @last = OLD.title;
UPDATE books SET price = 1, title = NULL;
INSERT INTO wanted VALUES (1);
INSERT INTO remarks (said) VALUES (CONCAT_WS(' ', @most, @last, FROM_UNIXTIME(0)));
"""


def test_a_failure_keeps_what_a_call_an_execute_and_a_trigger_have_set(project, library):
    project.steps("t1", before=INDIRECT)
    project.refused("upgrade", on=library)
    library.sql("CREATE TABLE wanted (id INT PRIMARY KEY)")
    project.ok("upgrade", on=library)
    assert said(library) == ["9.50 Ivanhoe 1970-01-01 02:00:00"]
    assert library.sql("SELECT session FROM lk_steps") == [(None,)]


def test_after_a_kill_a_statement_that_needs_what_is_lost_does_not_run(project, library, cut_at):
    project.steps("t1", before=INDIRECT.replace("INSERT INTO wanted VALUES (1)", "DO 1"))
    cut_at(2 * 6)
    with pytest.raises(Cut):
        project.run("upgrade", on=library)
    assert "This needs @@time_zone" in project.refused("upgrade", on=library)
    assert said(library) == []


@pytest.mark.parametrize("start", ["SET @n = 0", "DO 0"])
@pytest.mark.parametrize(
    "text",
    [
        "UPDATE old SET id = 2; DROP TRIGGER t",
        "UPDATE old SET id = 2; DROP TABLE old",
        "UPDATE old SET id = 2; RENAME TABLE old TO older",
        "DO f(); DROP FUNCTION f",
        "CALL p(); DROP PROCEDURE p",
    ],
)
def test_a_variable_outlives_the_program_that_set_it_or_is_missed(
    project, library, cut_at, start, text
):
    def prepare(sandbox):
        sandbox.sql("CREATE TABLE old (id INT PRIMARY KEY) SELECT 1 AS id")
        sandbox.sql("CREATE TRIGGER t AFTER UPDATE ON old FOR EACH ROW SET @n = 5")
        sandbox.sql("CREATE FUNCTION f() RETURNS INT NO SQL RETURN @n := 5")
        sandbox.sql("CREATE PROCEDURE p() SET @n = 5")

    ending = "SET @m = @n + 1; CALL wanted(); INSERT INTO remarks (said) VALUES (@m)"
    project.steps("t1", before=f"{start}; {text}; DO 0; {ending}")
    upgrade = ("upgrade", "--drop-tables", "--break-callers")
    prepare(library)
    assert "wanted does not exist" in project.refused(*upgrade, on=library)
    library.sql("CREATE PROCEDURE wanted() DO 0")
    project.ok(*upgrade, on=library)
    assert said(library) == ["6"]

    with Sandbox(library.server_url) as killed:
        prepare(stocked(killed))
        cut_at(2 * 3)
        with pytest.raises(Cut):
            project.run(*upgrade, on=killed)
        assert "This needs @n" in project.refused(*upgrade, on=killed)


@pytest.mark.parametrize(
    "text",
    [
        "SET @s = CONCAT('INSERT INTO remarks (said) ', 'VALUES (@n)'); PREPARE s FROM @s; EXECUTE s",
        "INSERT INTO remarks (said) SELECT n FROM seen",
    ],
)
def test_a_lost_variable_is_missed_however_it_is_read(project, library, cut_at, text):
    library.sql("CREATE FUNCTION n() RETURNS INT NO SQL RETURN @n")
    library.sql("CREATE VIEW seen AS SELECT n() AS n")
    project.steps(
        "t1", before=f"SELECT COUNT(*) INTO @n FROM books; UPDATE books SET shelf = 1; DO 0; {text}"
    )
    cut_at(2 * 2)
    with pytest.raises(Cut):
        project.run("upgrade", on=library)
    assert "This needs @n" in project.refused("upgrade", on=library)


def test_a_temporary_table_keeps_its_new_name_and_its_counter(project, library):
    project.steps(
        "t1",
        before="CREATE TEMPORARY TABLE x (id INT PRIMARY KEY AUTO_INCREMENT); INSERT INTO x VALUES (), (); DELETE FROM x WHERE id = 2;"
        "ALTER TABLE x RENAME TO loans; DO wanted(); INSERT INTO loans VALUES (); INSERT INTO remarks (said) SELECT id FROM loans",
    )
    project.refused("upgrade", on=library)
    library.sql("CREATE FUNCTION wanted() RETURNS INT NO SQL RETURN 1")
    project.ok("upgrade", on=library)
    assert (said(library), library.value("SELECT COUNT(*) FROM loans")) == (["1", "3"], 3)


def test_the_last_value_of_a_sequence_is_not_taken_for_null(project, mariadb_url):
    project.steps(
        "t1",
        before="CREATE SEQUENCE s; CREATE TABLE t SELECT NEXTVAL(s) AS n; DO wanted(); INSERT INTO t VALUES (LASTVAL(s))",
    )
    with Sandbox(mariadb_url) as sandbox:
        project.refused("upgrade", on=sandbox)
        sandbox.sql("CREATE FUNCTION wanted() RETURNS INT NO SQL RETURN 1")
        assert "This needs LASTVAL(s)" in project.refused("upgrade", on=sandbox)


def test_an_answer_serves_only_the_target_that_is_in_doubt(project, tenants, cut_at):
    for each in tenants:
        each.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    tenants[1].sql("INSERT INTO t VALUES (1)")
    project.steps("t1", before="INSERT INTO t VALUES (1), (2)")
    project.refused("upgrade", on=tenants[1])
    cut_at(1)
    with pytest.raises(Cut):
        project.run("upgrade", on=tenants[0])
    project.refused("upgrade", "--resume", "after", "--keep-going", *tenants.target)
    assert tenants.revisions() == ["t1", None, "t1", "t1", "t1"]
    assert [each.value("SELECT COUNT(*) FROM t") for each in tenants] == [2, 1, 2, 2, 2]


def test_a_step_can_be_corrected_for_one_tenant(project, tenants):
    for each in tenants:
        each.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    tenants[1].sql("INSERT INTO t VALUES (1)")
    project.steps("t1", before="INSERT INTO t VALUES (1), (2);\n")
    project.refused("upgrade", "--keep-going", *tenants.target)
    frozen = project.frozen_step("t1", "before")
    frozen.write_text("INSERT IGNORE INTO t VALUES (1), (2);\n")
    project.ok("upgrade", on=tenants[1])
    advice = re.search(r"-- lifekit: ran as \w+", project.refused("check", on=tenants[0], status=1))
    frozen.write_text(frozen.read_text() + advice[0])
    project.steps("t2", before="INSERT INTO t VALUES (3)")
    project.ok("upgrade", *tenants.target)
    project.ok("check", *tenants.target)
    assert [each.value("SELECT COUNT(*) FROM t") for each in tenants] == [3] * 5


@pytest.mark.slow
def test_steps_that_the_release_74aa6c4_left_go_on(folder, empty, tmp_path):
    released = release("74aa6c4", stocked(empty), tmp_path / "old", folder.path)
    text = """SET @by = (SELECT MAX(price) FROM books), time_zone = '+03:00';
CREATE TEMPORARY TABLE was SELECT id, price FROM books;
PREPARE s FROM 'INSERT INTO remarks (said) SELECT CONCAT(ROUND(@sum + @by, 2), FROM_UNIXTIME(0, " %H"))';
UPDATE books SET price = (price + 1) * 2;
ALTER TABLE books ADD pages INT;
INSERT INTO wanted VALUES (1);
SELECT SUM(price) INTO @sum FROM was;
EXECUTE s;"""
    released("lifekit", "init")
    for number, step in enumerate(["USE shop;\nDELIMITER //\nDO 1; DO 2//", text]):
        (folder.path / "step.sql").write_text(step)
        released("lifekit", "revision", "--rev-id", f"t{number}", "--before", "step.sql")
    with pytest.raises(AssertionError, match="half done"):
        released("lifekit", "upgrade")
    empty.sql("CREATE TABLE wanted (id INT PRIMARY KEY)")
    folder.ok("upgrade", on=empty)
    assert (said(empty), empty.value("SELECT MAX(price) FROM books")) == (["35.95 03"], 21)
    assert "edited" not in folder.run("check", on=empty).out
