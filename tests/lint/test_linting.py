"""Lint finds what a schema change breaks, wherever it stands, and nothing else."""

import json
import re

from tests.support import servers
from tests.support.sandbox import Sandbox, as_text
from tests.support.schemas import described, load

TABLES = """
CREATE TABLE t (id INT PRIMARY KEY, n INT, day DATE);
CREATE TABLE u (id INT PRIMARY KEY, needed INT NOT NULL);
CREATE PROCEDURE takes_one(OUT a INT) SET a = 1;
CREATE FUNCTION twice(a INT) RETURNS INT NO SQL RETURN a * 2;
CREATE PROCEDURE makes_scratch() CREATE TEMPORARY TABLE scratch (a INT);
"""
# Each marked line holds one fault, with the server's number for it.
FAULTY = """\
DELIMITER $$
CREATE PROCEDURE faulty(n INT)
main: BEGIN
    DECLARE a, b INT DEFAULT (SELECT gone1 FROM t);         -- 1054
    DECLARE c CURSOR FOR SELECT id,
        gone2 FROM t;                                       -- 1054
    DECLARE d CURSOR FOR SELECT id, n FROM t;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION, NOT FOUND
        DELETE FROM gone3;                                  -- 1146
    IF (SELECT gone4 FROM t) > 0 THEN                       -- 1054
        CALL gone5();                                       -- 1305
    ELSEIF CASE WHEN n THEN gone6() END THEN                -- 1305
        CALL takes_one(a, b);                               -- 1318
    ELSE
        SET a = 1, @b = twice(1, 2);                        -- 1318
    END IF;
    CASE (SELECT gone7 FROM t)                              -- 1054
        WHEN 1 THEN INSERT INTO t VALUES (1);               -- 1136
        WHEN (SELECT gone8 FROM t) THEN DO 0;               -- 1054
        ELSE SELECT id, n INTO a FROM t;                    -- 1222
    END CASE;
    again: WHILE EXISTS (SELECT id FROM t, u) DO            -- 1052
        UPDATE t SET a = n;                                 -- 1054
        REPEAT OPEN d; FETCH d INTO a;                      -- 1328
        UNTIL (SELECT gone9 FROM t) END REPEAT;             -- 1054
    END WHILE again;
    TRUNCATE gone10;                                        -- 1146
    INSERT INTO u (id) VALUES (n);                          -- 1364
    INSERT INTO t (id, b) VALUES (n, b);                    -- 1054
    CALL makes_scratch();
    SELECT gone11 FROM scratch;                             -- 1054
    CREATE TEMPORARY TABLE made AS SELECT id, n AS m FROM t;
    SELECT day FROM made;                                   -- 1054
    BEGIN DECLARE inner_one INT; END;
    SELECT inner_one;                                       -- 1054
END main $$
CREATE FUNCTION faulty() RETURNS INT READS SQL DATA RETURN (SELECT MAX(gone12) FROM t) $$ -- 1054
CREATE EVENT faulty ON SCHEDULE EVERY 1 DAY DISABLE DO
    UPDATE gone13 SET a = 1 $$                              -- 1146
"""
SOUND = """
DELIMITER $$
CREATE PROCEDURE sound(IN id INT, INOUT `day` INT, n INT, value TEXT)
BEGIN
    DECLARE no_table CONDITION FOR SQLSTATE '42S02';
    DECLARE t, `end` INT DEFAULT id;
    INSERT INTO t (id, n) VALUES (id, n) ON DUPLICATE KEY UPDATE n = VALUES(n) + n, id = id;
    UPDATE t SET n = n, day = NOW() + INTERVAL day DAY WHERE t.id = id LIMIT n;
    SELECT d.n, d.id id INTO t, `end` FROM (SELECT n, id) AS d JOIN u USING (id) LIMIT n, id;
    WITH c (n) AS (SELECT id) SELECT c.n, TRIM(value FROM value), CAST(n AS CHAR) FROM c;
    SELECT j.n FROM JSON_TABLE(value, '$[*]' COLUMNS (n INT PATH '$')) AS j;
    SET SESSION sql_mode = ANSI, autocommit = ON, @x = IF(n, 1, 2);
    CALL takes_one(day);
    SELECT a FROM scratch;
    IF n THEN CREATE TEMPORARY TABLE either (a INT); ELSE CREATE TEMPORARY TABLE either (b INT); END IF;
    SELECT b FROM either;
    CREATE TEMPORARY TABLE copied LIKE either;
    CREATE TEMPORARY TABLE filled SELECT writes() AS w;
    SELECT w, writes() FROM filled;
    BEGIN
        DECLARE CONTINUE HANDLER FOR no_table BEGIN END;
        DELETE FROM optional;
    END;
    PREPARE s FROM @text;
    EXECUTE s;
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = value;
END $$
CREATE FUNCTION writes() RETURNS INT DETERMINISTIC BEGIN INSERT INTO t (id) VALUES (1); RETURN 1; END $$
CREATE TRIGGER sound BEFORE UPDATE ON t FOR EACH ROW BEGIN SET NEW.n = OLD.n; CALL takes_one(NEW.n); END $$
"""


def linted(project, sandbox, status):
    outcome = project.run("lint", "--json", on=sandbox)
    assert outcome.status == status, outcome.out + outcome.err
    return json.loads(outcome.out)


def test_each_fault_is_found_on_its_line(project, empty):
    project.release(load(empty, TABLES), faulty=FAULTY)
    marked = enumerate((line.partition("-- ")[2] for line in FAULTY.splitlines()), 1)
    findings = linted(project, empty, 1)["findings"]
    assert sorted((f["line"], f["error"]) for f in findings) == [
        (n, int(e)) for n, e in marked if e
    ]
    assert {f["file"] for f in findings} == {"procedures/faulty.sql"}
    assert "procedures/faulty.sql:9: procedure faulty: Table '" in project.run("lint", on=empty).out


def test_sound_code_raises_no_alarm_and_none_of_it_runs(project, empty):
    load(empty, TABLES + SOUND)
    before = described(empty, with_times=True)
    report = linted(project, empty, 0)
    assert [each["message"] for each in report["unchecked"]] == [
        "a handler expects its error",
        "dynamic SQL",
    ]
    assert (described(empty, with_times=True), empty.sql("SELECT * FROM t")) == (before, [])


def test_renaming_a_column_shows_all_that_it_breaks(project, empty):
    project.release(
        load(empty, TABLES),
        v="CREATE VIEW v AS\nSELECT id,\n    n FROM t",
        g="CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW\nSET NEW.id = OLD.n",
        w="CREATE PROCEDURE w() BEGIN\n-- lifekit: ignore\nSELECT n FROM t;\nSELECT n FROM t; # lifekit: ignore\nSELECT n FROM t;\nEND",
    )
    empty.sql("CREATE PROCEDURE unmanaged()\nSELECT n FROM t")
    linted(project, empty, 0)
    empty.sql("ALTER TABLE t RENAME COLUMN n TO m")
    report = linted(project, empty, 1)
    assert {(f["name"], f["file"], f["line"], f["error"]) for f in report["findings"]} == {
        ("v", "procedures/v.sql", 3, 1054),
        ("g", "procedures/g.sql", 2, 1054),
        ("w", "procedures/w.sql", 5, 1054),
        ("unmanaged", None, 2, 1054),
    }
    assert [each["line"] for each in report["waived"]] == [3, 4]
    linted(project, empty.account("SELECT ON {db}.*"), 2)


def test_no_false_alarm_on_the_board_or_on_sys(folder, db):
    report = linted(folder, db, 0)
    assert report["statements"] > 20 * len(report["unchecked"]) + 100
    with Sandbox(db.server_url, "sys", borrowed=True) as sys_schema:
        report = linted(folder, sys_schema, 0)
    assert report["statements"] > 500


def test_a_rehearsal_passes_fails_and_leaves_nothing(project, empty, monkeypatch):
    project.ok(
        "pull",
        on=load(
            empty, TABLES + "CREATE EVENT e ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO 1"
        ),
    )
    project.edit("takes_one", "`root`", "`nobody`")
    assert "No revision holds" in project.refused("rehearse", on=empty, status=1)
    project.release()
    before = described(empty)
    said = project.ok("rehearse", on=empty)
    assert "passed" in said

    project.release(p="CREATE PROCEDURE p() SELECT n FROM t")
    versions = project.path / "migrations" / "versions"
    newest = max(versions.glob("*.py"), key=lambda file: file.stat().st_mtime_ns)
    stock = "from alembic import op\n" + newest.read_text()
    rename = "    op.execute('ALTER TABLE t RENAME COLUMN n TO m')\n    apply("
    newest.write_text(stock.replace("    apply(", rename))
    failed = project.refused("rehearse", on=empty, status=1)
    assert "procedures/p.sql:1: procedure p: Unknown column 'n'" in failed
    assert "does not restore the column m of t, the column n of t" in failed
    assert described(empty) == before
    for name in re.findall(r"lk_rehearsal_\w+", said + failed):
        assert empty.sql("SHOW DATABASES LIKE %s", name) == []


def test_a_rehearsal_needs_nothing_set_up_and_ignores_the_usual_target(project, empty, monkeypatch):
    monkeypatch.setenv("LIFEKIT_MYSQLD", str(servers.mysqld()))
    monkeypatch.setenv("LIFEKIT_URL", as_text(empty.account()))
    project.release(f="CREATE FUNCTION f() RETURNS INT RETURN 1")
    assert "passed" in project.ok("rehearse")
    assert project.run("server", "status").status == 1


def test_no_stored_function_runs_wherever_it_stands(project, empty):
    load(
        empty,
        """
        CREATE TABLE w (n INT) ENGINE = MyISAM;
        DELIMITER $$
        CREATE FUNCTION f() RETURNS INT DETERMINISTIC BEGIN INSERT INTO w VALUES (1); RETURN 1; END $$
        CREATE VIEW direct AS SELECT ROUND(1.234, f()) AS r $$
        CREATE VIEW through AS SELECT r FROM direct $$
        CREATE PROCEDURE p() BEGIN
            SELECT ROUND(1.234, f()), SUBSTRING('abc', f()), SHA2('a', f()), STR_TO_DATE('1', f());
            SELECT 1 FROM w WHERE n LIKE 'a' ESCAPE f();
            SELECT ROUND(@from, f()), SUBSTRING(@table, f());
            UPDATE w SET n = ROUND(1.234, DB.f());
            INSERT INTO w SELECT r FROM through;
            SELECT ROUND(gone, f()) FROM w;
        END $$
        """.replace("DB", empty.name),
    )
    empty.sql("TRUNCATE w")
    assert [each["error"] for each in linted(project, empty, 1)["findings"]] == [1054]
    assert empty.sql("SELECT * FROM w") == []


def test_nothing_reaches_the_binary_log(project, private):
    load(private, TABLES + "CREATE PROCEDURE p() SELECT gone FROM scratch")
    with private.globally(binlog_format="MIXED" if private.is_mariadb else "STATEMENT"):
        before = private.sql("SHOW BINARY LOGS")
        assert len(linted(project, private, 1)["findings"]) == 1
        assert private.sql("SHOW BINARY LOGS") == before
