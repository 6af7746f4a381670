"""Each rule finds its mistake, which the server confirms, and spares what only looks like it."""

import json

import pytest

from tests.lint.test_linting import linted
from tests.support.schemas import load

SCHEMA = """
CREATE TABLE t (id INT PRIMARY KEY, n INT, d DATE);
CREATE TABLE u (id INT, n INT);
INSERT INTO t VALUES (1, 1, '2020-01-01');
CREATE PROCEDURE gives(OUT a INT) SET a = 1;
CREATE PROCEDURE shows() SELECT 1;
CREATE PROCEDURE commits() COMMIT;
CREATE PROCEDURE relays() CALL commits();
CREATE PROCEDURE prepares() PREPARE s FROM 'DO 1';
CREATE PROCEDURE touches() UPDATE u SET n = 1;
CREATE PROCEDURE may_touch(wanted INT) UPDATE t SET n = 1 WHERE wanted;
CREATE FUNCTION twice(a INT) RETURNS INT DETERMINISTIC RETURN 2 * a;
DELIMITER $$
"""
PROCEDURE = "CREATE PROCEDURE {}() BEGIN {}; END $$\n"
FUNCTION = "CREATE FUNCTION {}() RETURNS INT DETERMINISTIC BEGIN {}; END $$\n"
TRIGGER = "CREATE TRIGGER {} BEFORE INSERT ON u FOR EACH ROW BEGIN {}; END $$\n"
CURSOR = "DECLARE a INT; DECLARE c CURSOR FOR SELECT * FROM t"
MISTAKES = [
    ("missing-return", FUNCTION, "IF @x THEN RETURN 1; END IF"),
    ("missing-return", FUNCTION, "b: LOOP IF 1 THEN LEAVE b; END IF; RETURN 1; END LOOP"),
    ("missing-return", FUNCTION, "DECLARE EXIT HANDLER FOR 1062 DO 1; INSERT INTO t (id) VALUES (1); RETURN 1"),
    ("out-argument", PROCEDURE, "CALL gives(1)"),
    ("out-argument", PROCEDURE, "DECLARE a INT; CALL gives(a + 1)"),
    ("reaches-result-set", FUNCTION, "CALL shows(); RETURN 1"),
    ("reaches-commit", FUNCTION, "CALL relays(); RETURN 1"),
    ("reaches-dynamic-sql", FUNCTION, "CALL prepares(); RETURN 1"),
    ("recursion", FUNCTION, "RETURN SELF()"),
    ("own-table", TRIGGER, "DELETE FROM u"),
    ("own-table", TRIGGER, "CALL touches()"),
    ("unopened-cursor", PROCEDURE, "DECLARE a INT; DECLARE c CURSOR FOR SELECT 1; FETCH c INTO a"),
    ("unknown-routine", PROCEDURE, "CALL OURS.gone()"),
    ("wrong-count", PROCEDURE, "CALL `OURS`.shows(1)"),
    ("wrong-count", PROCEDURE, "SELECT OURS.twice(1, 2)"),
    ("unknown-column", PROCEDURE, "PREPARE s FROM 'SELECT gone FROM t WHERE id = ?'"),
    ("unknown-table", PROCEDURE, "SET @q = 'DELETE FROM gone'; PREPARE s FROM @q; EXECUTE s"),
    ("dynamic-syntax", PROCEDURE, "PREPARE s FROM 'SELECT FROM t'"),
    ("unknown-column", PROCEDURE, "INSERT INTO u SELECT id, gone FROM t"),
    ("unknown-column", PROCEDURE, "INSERT INTO u (id, gone) SELECT id, n FROM t"),
    ("wrong-count", PROCEDURE, "INSERT INTO u (id) SELECT id, n FROM t ON DUPLICATE KEY UPDATE u.n = 1"),
    ("wrong-count", PROCEDURE, "INSERT INTO u SELECT * FROM t"),
    ("wrong-count", PROCEDURE, "SELECT * INTO @a, @b FROM t"),
    ("wrong-count", PROCEDURE, f"{CURSOR}; OPEN c; FETCH c INTO a"),
]  # fmt: skip
ONLY_ON_MYSQL = [
    ("reopened-table", PROCEDURE, "CREATE TEMPORARY TABLE w (a INT); DO (SELECT 1 FROM w, w AS v)")
]
VALID = [
    (PROCEDURE, "DECLARE f CHAR(9) DEFAULT '%Y'; SELECT DATE_FORMAT(d, f), COUNT(*) FROM t GROUP BY DATE_FORMAT(d, f)"),
    (PROCEDURE, "CREATE TEMPORARY TABLE a (n INT); CREATE INDEX k ON a (n); SELECT n FROM a FORCE INDEX (k)"),
    (PROCEDURE, "CREATE TEMPORARY TABLE b SELECT COUNT(*), 1 + MAX(n), MIN(n) m FROM t; SELECT `COUNT(*)`, `1 + MAX(n)`, m FROM b"),
    (PROCEDURE, "SET SESSION sql_mode = ''; SELECT id, MAX(n) FROM u GROUP BY n; INSERT IGNORE INTO t (n) VALUES (1)"),
    (PROCEDURE, "IF EXISTS (SELECT 1 FROM information_schema.TABLES WHERE TABLE_NAME = 'maybe') THEN DELETE FROM maybe; END IF"),
    (PROCEDURE, "CREATE TABLE lasting (n INT); SELECT 1 FROM lasting, lasting AS again"),
    (PROCEDURE, "DECLARE a INT; CALL gives(a); CALL gives(@a); SELECT * INTO @a, @b FROM u LIMIT 1"),
    (PROCEDURE, "SET @q = 'SELECT n FROM t'; SET @q = CONCAT(@q, ' LIMIT 1'); PREPARE s FROM @q; EXECUTE s"),
    (PROCEDURE, "DECLARE id, n INT DEFAULT 1; UPDATE t SET n = n WHERE t.id = id; INSERT INTO u (id, n) VALUES (id, n)"),
    (PROCEDURE, "CALL OURS.gives(@a); CALL OURS.shows; DO OURS.twice(1), sys.format_time(1)"),
    (FUNCTION, "WHILE TRUE DO RETURN 1; END WHILE"),
    (FUNCTION, "CASE 1 WHEN 1 THEN RETURN 1; WHEN 2 THEN SIGNAL SQLSTATE '45000'; END CASE"),
    (FUNCTION, "DECLARE a INT; DECLARE c CURSOR FOR SELECT 1; DECLARE EXIT HANDLER FOR NOT FOUND RETURN a; OPEN c; LOOP FETCH c INTO a; END LOOP"),
    (FUNCTION, "CALL gives(@a); SELECT 1 INTO @a; CALL touches(); RETURN 1"),
    (TRIGGER, "CALL gives(NEW.n); CALL may_touch(0); UPDATE t JOIN (SELECT 1 AS one) AS o SET t.n = (SELECT MAX(n) FROM u)"),
]  # fmt: skip
VALID_ON_MARIADB = [
    (PROCEDURE, "DECLARE r ROW TYPE OF t; DECLARE c CURSOR FOR SELECT * FROM t; OPEN c; FETCH c INTO r; SELECT * INTO r FROM t LIMIT 1; SELECT r.n FROM t WHERE id = r.id"),
    (PROCEDURE, "FOR r IN (SELECT n FROM t) DO DO r.n; END FOR; FOR i IN 1..2 DO DO i; END FOR"),
    (PROCEDURE, "DECLARE c CURSOR (low INT) FOR SELECT n FROM t WHERE n > low; OPEN c(1)"),
]  # fmt: skip


def run(sandbox, template, name):
    use = {PROCEDURE: f"CALL {name}()", FUNCTION: f"SELECT {name}()"}
    load(sandbox, use.get(template, "INSERT INTO u VALUES (1, 1)"))


def test_each_mistake_is_found_and_does_fail(project, empty):
    mistakes = MISTAKES + ONLY_ON_MYSQL * (not empty.is_mariadb)
    texts = (t.format(f"m{n}", b.replace("SELF", f"m{n}")) for n, (_, t, b) in enumerate(mistakes))
    load(empty, SCHEMA + "".join(texts).replace("OURS", empty.name))
    found = sorted((f["name"], f["rule"]) for f in linted(project, empty, 1)["findings"])
    assert found == sorted((f"m{n}", rule) for n, (rule, *_) in enumerate(mistakes))
    for n, (_, template, _) in enumerate(mistakes):
        with pytest.raises(AssertionError, match="ERROR"):
            run(empty, template, f"m{n}")
        empty.sql(f"DROP TRIGGER IF EXISTS m{n}")


def test_tricky_routines_that_do_run_raise_no_alarm(project, empty):
    valid = VALID + VALID_ON_MARIADB * empty.is_mariadb
    texts = (t.format(f"v{n}", body) for n, (t, body) in enumerate(valid))
    load(empty, SCHEMA + "".join(texts).replace("OURS", empty.name))
    load(empty, "CREATE FUNCTION pi(a INT) RETURNS INT DETERMINISTIC RETURN pi() + a")
    if empty.is_mariadb:
        oracle = "CREATE PROCEDURE o(a IN INT) AS v INT := 1; BEGIN SELECT v + a; END $$"
        load(empty, f"SET sql_mode = ORACLE;\nDELIMITER $$\n{oracle}")
    assert project.ok("lint", "--strict", on=empty).startswith("0 findings")
    for n, (template, _) in enumerate(valid):
        run(empty, template, f"v{n}")


def test_warnings_fail_only_when_strict(project, empty):
    project.release(
        load(empty, SCHEMA),
        p="""CREATE PROCEDURE p(id INT, who TEXT, safe TEXT, most INT)
        BEGIN
            DECLARE idle, part TEXT;
            DELETE FROM t WHERE id = id;
            SET part = CONCAT(' WHERE n = ', who, ' OR n = ', QUOTE(safe));
            SET @q = CONCAT('SELECT 1 FROM t', part, ' LIMIT ', most);
            PREPARE s FROM @q;
            b: BEGIN LEAVE b;
                DO 1;
            END;
        END""",
    )
    assert [(each["line"], each["rule"]) for each in linted(project, empty, 0)["warnings"]] == [
        (3, "unused-variable"),
        (4, "hidden-column"),
        (5, "unquoted-parameter"),
        (9, "unreachable-code"),
    ]
    assert "p.sql:4: warning: procedure p: " in project.refused(
        "lint", "--strict", on=empty, status=1
    )


def test_accepted_findings_outlive_moved_lines_and_only_new_ones_fail(project, empty):
    old = "CREATE PROCEDURE p() BEGIN\nSELECT * FROM gone;\nEND"
    project.release(empty, p=old)
    project.refused("lint", on=empty, status=1)
    project.ok("lint", "--accept", on=empty)
    assert json.loads((project.path / "lint-baseline.json").read_text()) == [
        {"object": "procedure p", "rule": "unknown-table", "subject": "gone"}
    ]
    project.release(empty, p=old.replace("BEGIN", "BEGIN\nDO 1;\n"))
    assert "1 accepted" in project.ok("lint", on=empty)
    assert "passed" in project.ok("rehearse", on=empty)

    project.release(empty, p=old.replace("END", "DELETE FROM gone;\nEND"))
    assert len(linted(project, empty, 1)["findings"]) == 1
    project.release(empty, p="CREATE PROCEDURE p() DO 1")
    assert "stale: procedure p: gone [unknown-table]" in project.ok("lint", on=empty)
    (project.path / "lint-baseline.json").write_text("<<<<<<< HEAD")
    assert "Cannot read" in project.refused("lint", on=empty)
