"""`lifekit test`: its notation, its isolation and its coverage."""

import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifekit.errors import InvalidInputError
from lifekit.testing.judging import judge
from lifekit.testing.notation import Statement, read_script, read_tests
from tests.support import servers
from tests.support.sandbox import ROOT, Sandbox, finish, spawn

FROM_THE_MANUAL = """INSERT INTO leases VALUES (1, 1000);   -- what stands above the first test is set-up for each

-- test: rent is indexed
CALL Rent(1);                          -- gives: 1030.0000

-- test: an unknown lease is refused
CALL Rent(99);                         -- fails: 45000
"""
AS_BUILT = """
SELECT * FROM kinds ORDER BY 1;
-- > 'big house' BIG HOUSE
-- > flat FLAT
SELECT (SELECT COUNT(*) FROM trail), @left, @@foreign_key_checks, @@autocommit;  -- gives: 0 NULL 1 1
INSERT INTO leases (rent) VALUES (100);
SELECT * FROM leases;  -- gives: 1 100.00
CALL Rent(1);  -- gives: 103.0000
INSERT INTO kinds (name) VALUES ('hut');
SELECT what FROM trail;
--> z
--> a
SELECT * FROM extra;  -- fails: 1146
"""
MESSES = [
    "START TRANSACTION; INSERT INTO leases VALUES (7, 1); COMMIT; SET @left = 1, foreign_key_checks = 0",
    "SET autocommit = 0; DELETE FROM kinds; LOCK TABLES trail WRITE",
    "TRUNCATE kinds; CREATE TEMPORARY TABLE extra (a INT); USE information_schema",
    "ALTER TABLE leases DROP rent; CREATE TABLE extra (a INT); RENAME TABLE kinds TO other",
    "DROP PROCEDURE Rent; DROP TRIGGER z; CREATE VIEW extra AS SELECT 1",
    "DROP TABLE trail; CREATE TABLE trail (other INT)",
    "DO 0",
]
TRIGGERS = """
CREATE TRIGGER z AFTER INSERT ON kinds FOR EACH ROW INSERT INTO trail (what) VALUES ('z');
CREATE TRIGGER a AFTER INSERT ON kinds FOR EACH ROW INSERT INTO trail (what) VALUES ('a');
CREATE TRIGGER d AFTER DELETE ON leases FOR EACH ROW INSERT INTO trail (what) VALUES ('d');
"""
IN_PYTHON = """
import sqlalchemy
LEFT_OPEN = []

def test_one(lifekit_db):
    LEFT_OPEN.append(connection := sqlalchemy.create_engine("mysql+mysqlconnector://", creator=lambda: connect(lifekit_db)).connect())
    connection.exec_driver_sql("DROP TABLE trail")
    connection.exec_driver_sql("INSERT INTO leases VALUES (1, 1)")

def test_two(lifekit_db):
    with lifekit_db.connection.cursor() as cursor:
        cursor.execute("INSERT INTO leases VALUES (1, 1)")
        cursor.execute("SELECT COUNT(*) FROM trail")
        assert cursor.fetchall() == [(0,)]

def connect(database):
    from lifekit.db import driver
    from lifekit.db import target
    return driver.connect(target.connect_arguments(database.url))
"""


def complaint(connection, statement):
    return judge(connection, statement).complaint


def test_it_runs_the_working_files_and_shows_a_difference(shop):
    status, said = shop.test("--junitxml", "out.xml", rent=FROM_THE_MANUAL)
    assert (status, "2 passed" in said) == (0, True), said
    assert 'name="rent is indexed"' in (shop.path / "out.xml").read_text()
    shop.edit("Rent", "1.03", "1.04")
    status, said = shop.test("-k", "indexed", "-x")
    assert (status, "Building" in said) == (1, False)
    assert "tests/test_rent.sql:4: CALL Rent(1)" in said
    assert "  columns: 'rent * 1.04'\n  gives:\n- > 1030.0000\n+ > 1040.0000" in said
    shop.edit("Rent", "END IF", "END")
    status, said = shop.test()
    assert (status, "procedures/Rent.sql:5: procedure Rent: A syntax error" in said) == (2, True), (
        said
    )
    status, said = shop.test(rent="CALL Rent(1); -- give: 1")
    assert (status, "test_rent.sql:1: '-- give: 1' is no marker" in said) == (2, True)


def test_each_test_starts_alike_whatever_the_last_one_did(shop, empty):
    shop.write(triggers=TRIGGERS)
    tests = "".join(f"-- test: {n}\n{mess}; -- gives nothing\n" for n, mess in enumerate(MESSES))
    escape = f"-- test: confined\nCREATE TABLE {empty.name}.t (a INT); -- fails: 1142 denied\n"
    status, said = shop.test(a=IN_PYTHON, b=AS_BUILT + tests + escape)
    assert (status, f"{len(MESSES) + 3} passed" in said) == (0, True), said


def test_a_run_that_was_killed_leaves_nothing_for_the_next(shop):
    killing = "import os\ndef test_it(lifekit_db):\n    lifekit_db.connection.cmd_query('DELETE FROM kinds')\n    os._exit(9)"
    assert shop.test(a=killing)[0] == 9
    assert shop.test("tests/test_b.sql", b="SELECT COUNT(*) FROM kinds; -- gives: 2")[0] == 0


def test_coverage_names_the_missed_lines_and_changes_no_result(shop):
    shop.write(
        counts="""CREATE PROCEDURE counts()
        BEGIN
            DECLARE EXIT HANDLER FOR 1062 BEGIN
                GET DIAGNOSTICS CONDITION 1 @number = MYSQL_ERRNO;
                SELECT @number;
                RESIGNAL;
            END;
            DECLARE CONTINUE HANDLER FOR 1048 SET @never = 1;
            UPDATE kinds SET name = CONCAT(name, 's');
            IF ROW_COUNT() = 2 THEN SELECT 'two'; END IF;
            INSERT INTO kinds (name) VALUES ('flats');
            DO 1;
            DO 2;
        END""",
        twice="CREATE FUNCTION twice(n INT) RETURNS INT NO SQL RETURN 2 * n",
    )
    counts = "CALL counts();\n-- gives: two\n-- gives: 1062\n-- fails: 1062 Duplicate entry"
    status, said = shop.test(
        "--coverage", "--lcov", "lcov.info", "-n", "2", rent=FROM_THE_MANUAL, counts=counts
    )
    assert status == 0, said
    assert re.search(r"procedure Rent +3/3 100% +2/2 100%\n", said)
    assert re.search(
        r"counts +7/10  70% +1/2  50%  procedures/counts.sql: 8, 12-13, a branch of 10\n", said
    )
    assert "No test reached: function twice\n" in said
    lcov = (shop.path / "lcov.info").read_text()
    assert (
        "twice.sql\nFN:1,function twice\nFNDA:0,function twice\nFNF:1\nFNH:0\nBRF:0\nBRH:0\nDA:1,0\nLF:1\n"
        in lcov
    )
    for record in lcov.split("end_of_record"):
        assert {*re.findall(r"BRDA:(\d+)", record)} <= {*re.findall(r"\nDA:(\d+)", record)}
    assert shop.test("--fail-under", "72.2")[0] == 0  # 13 of 18
    status, said = shop.test("--fail-under", "72.3", "-n", "2")
    assert (status, "reached 72.2% of statements and branches" in said) == (1, True), said
    assert (
        shop.test(
            plain="SELECT COUNT(*) FROM information_schema.ROUTINES WHERE ROUTINE_DEFINITION LIKE '%@lk_c%'; -- gives: 0"
        )[0]
        == 0
    )


def test_a_warning_is_that_of_its_own_statement(either_url):
    script = """
        CREATE TABLE t (d DECIMAL(2, 1)); CREATE PROCEDURE p() BEGIN END;
        CREATE PROCEDURE q() SELECT 'x' + 1; CALL q(); -- warns: 1292
        INSERT INTO t VALUES (1.23); -- warns: 1265
        CALL p(); -- warns nothing
        INSERT INTO t VALUES (1), (2); -- warns nothing
        SELECT ROW_COUNT(); -- gives: 2
        INSERT INTO t VALUES (1.23); -- warns nothing
        CALL p(); -- warns: 1265
    """
    with Sandbox(either_url) as server:
        statements = read_script(script, "file")[0].statements
        passes = [complaint(server.sql.connection, each) is None for each in statements]
    assert passes == [True] * 8 + [False] * 2


def test_source_shares_set_up_and_a_misnamed_file_gets_a_word(shop):
    tests = shop.path / "tests"
    (tests / "rows.sql").write_text("source tests/more.sql;\nINSERT INTO leases VALUES (1, 10);")
    (tests / "more.sql").write_text("\nINSERT INTO leases VALUES (2, 20)")
    (tests / "rent_test.sql").write_text("-- test: lost\nDO 1; -- gives nothing")
    text = "source rows.sql\n-- test: both\nSELECT SUM(rent) FROM leases; -- gives: 30.00\n"
    status, said = shop.test(a=text)
    assert (status, "rent_test.sql" in said, "rows.sql" in said) == (0, True, False), said
    status, said = shop.test(a=text + "\\. more.sql")
    assert (status, "tests/more.sql:2: INSERT" in said) == (1, True), said
    (tests / "more.sql").write_text("source rows.sql")
    status, said = shop.test(b="source gone.sql")
    assert (status, "leads back" in said, "'gone.sql' is not beside" in said) == (2, True, True)


def test_the_manuals_fixed_clock_and_fake_routine_work(shop):
    shop.write(Due="CREATE PROCEDURE Due() BEGIN CALL Rent(1); SELECT CURDATE(); END")
    fake = """-- test: fake
        SET timestamp = UNIX_TIMESTAMP('2030-01-31 12:00:00');
        DROP PROCEDURE Rent;
        CREATE PROCEDURE Rent(in_id INT) SELECT 7;
        CALL Due(); -- gives: 7
        -- gives: 2030-01-31
        -- test: real again
        SELECT ABS(TIMESTAMPDIFF(HOUR, NOW(), SYSDATE())); -- gives: 0
        CALL Due(); -- fails: No such lease"""
    status, said = shop.test(a=fake)
    assert status == 0, said


def test_outside_a_project_the_plugin_collects_and_loads_nothing(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "test_a.sql").write_text(FROM_THE_MANUAL)
    (tmp_path / "tests" / "test_b.py").write_text(
        "import sys\ndef test_it():\n    assert 'lifekit.testing.plugin' in sys.modules\n"
        "    assert not {'sqlalchemy', 'alembic', 'mysql', 'click'} & set(sys.modules)"
    )
    status, out, _ = finish(spawn(sys.executable, "-m", "pytest", cwd=tmp_path))
    assert (status, "1 passed" in out) == (0, True), out


@pytest.mark.parametrize(
    "text",
    [
        *(f"DO 1; -- gives nothing\nDO 2; {marker}" for marker in (
            "-- gves: 1", "-- gives 1", "--gives: 1", "# gives: 1", "-- fail: 1", "-- returns: 1", "-- -> 1",
            "---> 1", "-- tset: a", "-- gives:", "-- fails:", "-- gives nothing\n--> 1", "-- gives in any order",
            "/* gives: 1 */", "/*fails:45000*/", "-- colums: a", "-- columns: a", "-- warn: 1", "-- warns 1", "-- warnings: 1", "-- no warnings", "-- warns:",
            "-- gives no rows\n-- > 1", "-- warns: 1\n-- warns nothing", "-- columns: a\n-- gives nothing",
        )),
        "DO 1; -- gives nothing\nSELECT 1 -- gives: 2\nFROM t;",
        "DO 1; -- gives nothing\nSELECT 1\n--> 2\nSELECT 3;",
        "DO 1; -- gives nothing\n-- test: idle\nDO 1;",
        "\n-- gives: 1\nSELECT 1;",
    ],
)  # fmt: skip
def test_a_mistyped_marker_is_an_error(text):
    with pytest.raises(InvalidInputError, match=r"^file:[23]: "):
        read_tests(text, "file", "name")


@pytest.mark.parametrize(
    ("script", "passes"),
    [
        ("SELECT NULL, 'NULL', '', 'a  b', 'it''s'; -- gives: NULL 'NULL' '' 'a  b' it's", True),
        ("SELECT 'NULL'; -- gives: NULL", False),
        ("SELECT NULL; -- gives: 'NULL'", False),
        ("SELECT 1, ''; -- gives: 1", False),
        ("SELECT 1.0; -- gives: 1", False),
        ("SELECT 2 UNION ALL SELECT 1; -- gives in any order:\n--> 1\n--> 2", True),
        ("SELECT 2 UNION ALL SELECT 1;\n--> 1\n--> 2", False),
        ("SELECT 1 UNION ALL SELECT 1; -- gives in any order: 1", False),
        ("SELECT 1; -- gives nothing", False),
        ("SELECT 1 LIMIT 0; -- gives: 1", False),
        ("SELECT X'00FF', 'é'; /* -- gives: 2 */ -- gives: 0x00FF é", True),
        ("SELECT gone; -- fails: 1054 Unknown column", True),
        ("SELECT gone; -- fails: 1146", False),
        ("SELECT gone; -- fails: 1054 another message", False),
        ("SELECT 1; -- fails: 1054", False),
        ("SELECT 1 a, 2 `b c`, UUID();\n-- columns: 'b c' a\n-- gives: 2 1", True),
        ("SELECT 1 a, 2 b;\n-- columns: B\n-- > 2", False),
        ("SELECT 1 a, 1 a;\n-- columns: a\n-- > 1", False),
        ("SELECT 1 a LIMIT 0;\n-- columns: a\n-- gives no rows", True),
        ("SELECT 1 b LIMIT 0;\n-- columns: a\n-- gives no rows", False),
        ("DO 1; -- gives no rows", False),
        ("SELECT 1 LIMIT 0; SELECT 2\n$$ -- gives no rows\n-- gives: 2", True),
        ("SELECT 2; SELECT 1 LIMIT 0\n$$ -- gives no rows\n-- gives: 2", False),
        ("SELECT 1 LIMIT 0; SELECT 2\n$$ -- gives: 2", True),
        ("SELECT 'x' + 1; -- warns: 1292 Truncated\n-- gives: 1", True),
        ("SELECT 'x' + 1; -- warns: 1265", False),
        ("SELECT 'x' + 1; -- warns nothing", False),
        ("SELECT 1; -- warns: Truncated", False),
        ("SELECT 1; -- warns nothing", True),
        ("SELECT 'big old', 'house'; -- gives: 'big old' house", True),
        ("SELECT 'big', 'old house'; -- gives: 'big old' house", False),
        ("SELECT 'big', 'old house'; -- gives: big old house", False),
        (
            "SELECT 1, 'big old', TIMESTAMP('2020-01-01'); -- gives: 1 big old 2020-01-01 00:00:00",
            True,
        ),
        ("SELECT QUOTE('a'); -- gives: 'a'", False),
    ],
)
def test_what_counts_as_equal(empty, script, passes):
    (statement,) = read_script("DELIMITER $$\n" * ("$$" in script) + script, "file")[0].statements
    assert (complaint(empty.sql.connection, statement) is None) == passes


@given(st.lists(st.none() | st.text(" '\\\n\tNULab-é", max_size=5), min_size=1, max_size=3))
def test_the_row_that_a_failure_shows_passes_when_pasted(empty, row):
    values = (
        "NULL" if cell is None else f"CONVERT(X'{cell.encode().hex()}' USING utf8mb4)"
        for cell in row
    )
    query, connection = f"SELECT {', '.join(values)}", empty.sql.connection
    shown = complaint(connection, Statement(query, 1, [])).rpartition("\n+ > ")[2]
    assert (
        complaint(connection, read_script(f"{query};\n-- > {shown}", "")[0].statements[0]) is None
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["profile", "stack", "trace"])
def test_advance_passes_its_own_tests_with_probes_in(monkeypatch, kind):
    monkeypatch.setenv("LIFEKIT_TEST_PROBES", kind)
    monkeypatch.setenv("LIFEKIT_MYSQLD", str(servers.mysqld()))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "tests/life", "-k", "advance"], cwd=ROOT, check=False
    )
    assert done.returncode == 0
