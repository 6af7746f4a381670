"""The stack, the trace and the profile of `lifekit test`."""

import re

import pytest

from lifekit.workspace.throwaway import digest
from tests.support import servers
from tests.support.sandbox import LIFEKIT, Sandbox, as_text, finish, spawn

ROUTINES = {
    "Small": """CREATE FUNCTION Small(n INT) RETURNS DECIMAL(9, 2) READS SQL DATA
BEGIN
    DECLARE tripled INT;
    SET tripled = n * 3;
    RETURN (SELECT rent + tripled FROM leases WHERE id <= n);
END""",
    "logs": """CREATE TRIGGER logs AFTER INSERT ON leases FOR EACH ROW
    IF NEW.rent > 100 THEN
        INSERT INTO trail (rent) VALUES (Small(NEW.id));
    END IF""",
    "Let": """CREATE PROCEDURE Let(in_rent INT, OUT out_id INT)
BEGIN
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    START TRANSACTION;
    INSERT INTO leases (rent) VALUES (in_rent);
    COMMIT;
    SET out_id = LAST_INSERT_ID();
END""",
    "Many": """CREATE PROCEDURE Many(n INT)
BEGIN
    DECLARE i, v INT DEFAULT 0;
    DECLARE c CURSOR FOR SELECT what FROM trail WHERE rent < 0;
    WHILE i < n DO
        SET i = i + 1;
    END WHILE;
    INSERT INTO trail (rent) SELECT 1 FROM kinds a, kinds b;
    OPEN c;
    SET v = (SELECT COUNT(*) FROM trail WHERE rent > SLEEP(0.1));
    FETCH c INTO v;
END""",
}
STACK = """
  procedures/Let.sql:5: INSERT INTO leases (rent) VALUES (in_rent)
  procedures/logs.sql:3: INSERT INTO trail (rent) VALUES (Small(NEW.id))
  procedures/Small.sql:5: RETURN (SELECT rent + tripled FROM leases WHERE id <= n)
and then, in a handler:
  procedures/Let.sql:3: RESIGNAL
"""
IN_PYTHON = """
import pytest, sqlalchemy

@pytest.fixture
def first(lifekit_db, tmp_path):
    lifekit_db.connection.cursor().callproc("Let", [1, 0])

def test_on_its_own_connection(lifekit_db, first):
    with sqlalchemy.create_engine(lifekit_db.url).connect() as connection:
        try:
            connection.exec_driver_sql("CALL Let(200, @id)")
        finally:
            connection.exec_driver_sql("CALL Let(2, @id)")

@pytest.fixture
def second(lifekit_db, first):
    lifekit_db.connection.cursor().callproc("Let", [200, 0])

def test_in_a_fixture(second):
    pass
"""


@pytest.fixture
def run(shop, either_url):
    shop.write(**ROUTINES)

    def run(*arguments, **files):
        return shop.test("--url", as_text(either_url), *arguments, **files)

    yield run
    with Sandbox(either_url) as server:
        server.sql(f"DROP DATABASE IF EXISTS lk_test_{digest(shop.path.resolve())}_0")


def test_an_error_shows_each_frame_and_the_next_test_has_no_tracer(run, shop):
    tests = """-- test: deep
        CALL Let(1, @id); SELECT @id AS id; CALL Let(200, @id); -- gives nothing
        -- test: after a function has returned
        INSERT INTO leases (id) VALUES (1); CALL Let(Small(1), @id);
        INSERT INTO kinds (name) VALUES (IFNULL(Small(1), 'flat')); -- gives nothing
        -- test: no row is left
        CALL Many(1); -- gives nothing
        -- test: clean
        SELECT COUNT(*) FROM information_schema.ROUTINES
        WHERE ROUTINE_SCHEMA = DATABASE() AND LOCATE('lk_', ROUTINE_DEFINITION); -- gives: 0"""
    status, said = run("--junitxml", "out.xml", a=tests, b=IN_PYTHON)
    assert (status, "4 failed, 1 passed, 1 error" in said) == (2, True), said
    assert said.count(STACK) == 3, said
    assert "\nCALL Many(1)\n  procedures/Many.sql:11: FETCH c INTO v\n" in said
    assert said.count("SQL stack") == 4  # the duplicate key is the test's own error
    assert "test_a.sql:2: SELECT @id AS id\n  columns: id\n  > 1\n" in said
    assert "procedures/Small.sql:5" in (shop.path / "out.xml").read_text()


def test_a_trace_has_values_and_folds_a_loop(run):
    tests = """-- test: picked
        INSERT INTO leases VALUES (13, 1); SELECT Small(13); -- gives: 40.00
        -- test: long
        CALL Many(5000); -- gives nothing"""
    status, said = run("--trace-sql", a=tests)
    assert (status, "Small(" in said, len(said.splitlines()) < 100) == (1, False, True), said
    assert re.search(r"more steps\n(.*\n){1,3} +i = 5000\n", said), said
    status, said = run("--trace-sql", "-k", "picked")
    assert status == 0
    assert (
        "SELECT Small(13)\n  function Small(n = 13)\n"
        "    procedures/Small.sql:4: SET tripled = n * 3\n        tripled = 39\n"
        "    procedures/Small.sql:5: RETURN (SELECT rent + tripled FROM leases WHERE id <= n)\n"
        "        returns 40.00\n"
    ) in said


def test_no_line_that_succeeded_is_blamed_and_none_that_ran_is_left_out(run, shop):
    shop.write(
        Big="CREATE PROCEDURE Big(OUT x INT) SET x = 1000",
        Open="CREATE FUNCTION Open1() RETURNS INT NO SQL BEGIN\nIF 0 THEN RETURN 1; END IF;\nEND",
        Tiny="""CREATE PROCEDURE Tiny() b: BEGIN
            DECLARE y TINYINT DEFAULT 1;
            DECLARE CONTINUE HANDLER FOR 1062 GET DIAGNOSTICS CONDITION 1 @e = MYSQL_ERRNO;
            INSERT INTO kinds (name) VALUES ('flat');
            c: BEGIN DECLARE y BIT(8) DEFAULT 65; DO y; LEAVE c; END;
            CALL Big(y);
        END""",
    )
    tests = "-- test: a\nCALL Tiny(); -- gives: 1\n-- test: b\nSELECT Open1(); -- gives: 1"
    _, said = run("--trace-sql", a=tests)
    assert "SELECT Open1()\n  procedures/Open.sql:3: the function ends without RETURN" in said
    assert re.search(r"@e = MYSQL_ERRNO\n +@e = 1062\n", said), said
    assert re.search(r"y = 65\n.*DO y\n.*LEAVE c\n.*CALL Big", said), said
    shop.edit("Tiny", "DECLARE CONTINUE", "-- ")
    shop.edit("Tiny", "'flat'", "'hut'")
    assert "CALL Tiny()\n  procedures/Tiny.sql:6: CALL Big(y)\n_" in re.sub(
        r"\n-+ Captured(.|\n)*?\n_", "\n_", run()[1]
    )


def test_a_failure_by_chance_gets_no_false_stack(shop):
    once = """
RUNS = []
def test_it(lifekit_db):
    RUNS.append(1)
    lifekit_db.connection.cursor().execute("CALL Rent(1)" if len(RUNS) == 1 else "DO 1")
"""
    status, said = shop.test(a=once)
    assert (status, "ended differently" in said) == (1, True), said


def profile_of(said):
    rows = re.findall(r"(?m)^ *[\d,.]+ +\d+% +([\d,]+) +([\d,]+)  procedures/(\S+): ", said)
    return {place: tuple(int(n.replace(",", "")) for n in counts) for *counts, place in rows}


@pytest.mark.parametrize(
    "mysqld", [servers.mysqld, pytest.param(servers.mariadbd, marks=pytest.mark.mariadb)]
)
def test_the_profile_needs_no_set_up_on_the_local_server(shop, mysqld, monkeypatch):
    monkeypatch.setenv("LIFEKIT_MYSQLD", str(mysqld()))
    shop.write(**ROUTINES)

    def profile(test):
        (shop.path / "tests" / "test_a.sql").write_text(test)
        return finish(spawn(*LIFEKIT, "test", "--profile", cwd=shop.path))[1]

    try:
        said = profile("CALL Many(300); -- gives nothing")  # it fails, and so runs twice
        assert "lost" not in said
        ranked = profile_of(said)
        assert ranked["Many.sql:10"] == (1, 4), said
        assert re.search(r" [4-9]\d\d\.\d\d .*Many.sql:10", said), said  # it sleeps for each row
        assert [ranked[f"Many.sql:{n}"] for n in (5, 6, 9)] == [(301, 0), (300, 0), (1, 4)], said
        said = profile("CALL Many(200000); -- fails: 1329")
        lost = re.search(r"([\d,]+) of ([\d,]+) events were lost", said)
        assert lost or profile_of(said)["Many.sql:6"] == (200000, 0), said
        assert profile_of(said)["Many.sql:10"][0] == 1
        assert not lost or int(lost[2].replace(",", "")) > 800_000
    finally:
        shop.ok("server", "stop")


def test_the_profile_changes_no_setting_of_another_server(shop, private):
    query = "SELECT * FROM performance_schema.setup_consumers"
    before = private.sql(query)
    arguments = "--url", as_text(private.url), "--profile"
    status, said = shop.test(*arguments, a="CALL Rent(1); -- fails: 45000")
    assert (status, private.sql(query)) == (2, before), said
    assert "UPDATE performance_schema.setup_consumers" in said
    private.sql(f"DROP DATABASE lk_test_{digest(shop.path.resolve())}_0")
