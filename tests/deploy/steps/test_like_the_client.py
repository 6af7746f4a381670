"""A file gives what the mysql client gives, or is refused before it is frozen."""

from pathlib import Path

import pytest

from tests.deploy.steps.conftest import contents

FILES = {
    "diagnostics": "BEGIN; DELETE FROM books WHERE id < 3; GET DIAGNOSTICS @gone = ROW_COUNT; ROLLBACK; INSERT INTO remarks (said) VALUES (@gone)",
    "chain": "BEGIN; UPDATE books SET shelf = 1; COMMIT AND CHAIN; UPDATE books SET shelf = 2; ROLLBACK",
    "changed rows": "UPDATE books SET price = 9.5; UPDATE books SET shelf = ROW_COUNT()",
    "counts after a warning": "INSERT IGNORE INTO books (id) VALUES (1), (8); SET @s = CONCAT(ROW_COUNT(), @@warning_count); INSERT INTO remarks (said) VALUES (@s)",
    "counts within dynamic SQL": "SET @s = 'UPDATE books SET shelf = ROW_COUNT()'; PREPARE s FROM @s; UPDATE books SET price = 1 WHERE id < 3; EXECUTE s",
    "an error within one delimiter": "DELIMITER $$\nUPDATE books SET shelf = 1; UPDATE books SET nothing = 1; UPDATE books SET shelf = 3$$",
    "isolation": "CREATE TEMPORARY TABLE few SELECT 1 AS id; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; DELETE FROM books WHERE id IN (SELECT id FROM few)",
    "read only": "START TRANSACTION READ ONLY; SELECT MAX(price) INTO @most FROM books; COMMIT; UPDATE books SET price = @most",
    "delimiter": "ALTER TABLE books ADD delimiter INT; UPDATE books SET delimiter = 1 WHERE id = 1; DELETE FROM books WHERE delimiter IS NULL",
    "large variable": "SET @big = REPEAT('ab', 5000000); ALTER TABLE books ADD n INT; UPDATE books SET n = LENGTH(@big)",
    "no backslash escapes": r"SET sql_mode = CONCAT('NO_BACKSLASH', '_ESCAPES'); INSERT INTO remarks (said) VALUES ('E:\'); INSERT INTO remarks (said) VALUES (';')",
}


@pytest.mark.parametrize("name", FILES)
def test_it_gives_what_the_client_gives(project, libraries, name):
    ours, theirs = libraries(), libraries()
    project.steps("t1", before=FILES[name])
    is_ok, outcome = (
        theirs.attempt("mysql", stdin=FILES[name]).returncode == 0,
        project.run("upgrade", on=ours),
    )
    assert (outcome.status == 0, contents(ours)) == (is_ok, contents(theirs)), outcome.err
    assert is_ok or "line 2: UPDATE books SET nothing" in outcome.err


def test_a_plain_dump_is_restored_byte_for_byte(project, libraries):
    source, copy = libraries(), libraries()
    source.sql("INSERT INTO remarks (said, scan) VALUES ('é😀', %s)", bytes(range(256)) + b"\r\n")
    no_gtids = [] if source.is_mariadb else ["--set-gtid-purged=OFF"]
    project.steps("t1", before=(dump := source.attempt("mysqldump", *no_gtids).stdout))
    project.ok("upgrade", "--drop-tables", on=copy)
    assert copy.sql("SELECT * FROM remarks") == source.sql("SELECT * FROM remarks")
    assert not source.attempt("mysql", stdin=dump).returncode  # which may respell a table
    assert contents(copy) == contents(source)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "DO 1;\nCREATE FUNCTION rent() RETURNS INT RETURN 1",
            "line 2: this defines the function rent",
        ),
        ("START TRANSACTION; DO 1", "Add COMMIT"),
        ("source other.sql", "command of the mysql client"),
        ("SELECT 1\\G\nDO 2;", "command of the mysql client"),
        ("DO 1;\nexit\n", "line 2: exit holds a command"),
        ("USE attic;\nDELETE FROM leases WHERE id = 1", "USE attic may leave"),
        ("XA START 'x'; XA END 'x'; XA COMMIT 'x' ONE PHASE", "Use START TRANSACTION"),
        ("LOAD DATA LOCAL INFILE 'a.csv' INTO TABLE leases", "Use INSERT"),
        ("-- lifekit: alow loss\nDO 1", "line 1: write `-- lifekit: allow loss`"),
        ("-- nothing", "no statement"),
    ],
)
def test_a_bad_file_is_not_frozen(project, text, cause):
    project.write(rent="CREATE FUNCTION Rent() RETURNS INT RETURN 1")
    (project.path / "step.sql").write_text(text)
    assert cause in project.refused("revision", "--rev-id", "bad", "--after", "step.sql")
    assert list(project.path.glob("migrations/*/bad*")) == []


@pytest.mark.parametrize("marks", [("+goose Up", "+goose Down"), ("migrate:up", "migrate:down")])
def test_a_down_half_is_the_undo_and_a_body_needs_no_delimiter(project, shop, marks):
    first = shop.revision()
    helper = "CREATE PROCEDURE h() BEGIN IF 1 THEN UPDATE leases SET n = 4; END IF; END;\nCALL h(); DROP PROCEDURE h;"
    project.steps(
        "t1",
        before=f"-- {marks[0]}\nALTER TABLE leases ADD n INT;\n{helper}\n-- {marks[1]}\nUPDATE leases SET rent = 1;",
    )
    project.steps("t2", before="DO 1", undo="")
    project.ok("upgrade", on=shop)
    assert shop.sql("SELECT rent, n FROM leases") == [(100, 4), (200, 4)]
    project.ok("downgrade", first, on=shop)
    assert shop.sql("SELECT rent FROM leases") == [(1,), (1,)]


def test_warnings_and_rows_are_shown_within_a_limit(project, shop):
    numbers = "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 50) SELECT n, '\x1b[2J' FROM s"
    project.steps("t1", before=f"INSERT IGNORE INTO leases (id) VALUES (2);\n{numbers}")
    shown = project.ok("upgrade", on=shop)
    assert "line 1: Warning 1062: Duplicate entry '2'" in shown
    assert ("    20 |" in shown, "and 30 more rows" in shown, "\x1b" in shown) == (
        True,
        True,
        False,
    )


def test_bytes_arrive_as_the_file_has_them_and_no_password_is_shown(project, shop):
    project.steps(
        "t1",
        before=b"CREATE TABLE b (v VARBINARY(9), t TEXT CHARSET utf8mb4);\r\nSET NAMES cp1251;"
        b"INSERT INTO b VALUES (_binary '\xff\x85', '" + "Мир".encode("cp1251") + b"');",
        after="INSERT INTO b VALUES ('', 'é😀');\nCREATE USER broken IDENTIFIED WITH nope BY 'hunter2'".encode(
            "utf-16"
        ),
    )
    shown = (
        project.ok("diff", on=shop)
        + project.refused("upgrade", on=shop)
        + project.ok("log", on=shop)
    )
    assert shop.sql("SELECT v, t FROM b") == [(b"\xff\x85", "Мир"), (b"", "é😀")]
    assert "hunter2" not in shown


def test_a_run_that_succeeds_stores_no_variable(project, private):
    project.steps(
        "t1",
        before="SET @key = 'hunter2'; CREATE TABLE t (id INT PRIMARY KEY); SET @n = LENGTH(@key); INSERT INTO t VALUES (@n); SELECT @key",
    )
    shown = project.ok("diff", on=private)
    private.sql("FLUSH BINARY LOGS")
    shown += project.ok("upgrade", on=private)
    log = (
        private.value("SELECT @@log_bin_basename")
        + "."
        + private.sql("SHOW BINARY LOGS")[-1][0].split(".")[-1]
    )
    written = Path(log).read_bytes() + shown.encode()
    assert private.value("SELECT id FROM t") == 7
    assert (
        b"lk_steps" in written,
        b"hunter2" in written,
        b"68756e74657232" in written.lower(),
    ) == (True, False, False)
