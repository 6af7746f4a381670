"""A wrong routine fails its test, whatever ran before it."""

import signal

import pytest

from lifekit.workspace.throwaway import digest
from tests.support.sandbox import LIFEKIT, Sandbox, as_text, finish, spawn, wait_for

ENDLESS = "CREATE PROCEDURE spin() BEGIN DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END; LOOP DO SLEEP(0.01); END LOOP; END"


def outcomes(said):
    return dict(
        line.split("::")[1].split()[:2]
        for line in said.splitlines()
        if "::" in line and "%]" in line
    )


@pytest.mark.parametrize(
    "setting",
    [
        "sql_require_primary_key",
        "sql_generate_invisible_primary_key",
        pytest.param("mariadb", marks=pytest.mark.mariadb),
    ],
)
def test_nothing_leaks_into_the_next_test(project, private_url, request, setting):
    with Sandbox(private_url) as server:
        has_generated_keys = server.sql("SHOW VARIABLES LIKE 'sql_generate_invisible%'")
    key = (
        ""
        if "invisible" in setting and has_generated_keys
        else "id INT PRIMARY KEY AUTO_INCREMENT, "
    )
    project.steps(
        "t",
        before=f"CREATE TABLE t ({key}a TEXT, b TEXT, f FLOAT); INSERT INTO t (a, b, f) VALUES ('ab', 'c', 1.0000001)",
    )
    check = "SELECT a, b, f > 1 FROM t; -- gives: ab c 1\nSELECT @@collation_database <> 'latin1_bin'; -- gives: 1\n"
    changes = [
        "UPDATE t SET a = 'a', b = 'bc'",
        "UPDATE t SET f = 1",
        "INSERT INTO t () VALUES ()",
        f"INSERT INTO t () VALUES (); SELECT MAX({'id' if key else 'my_row_id'}) FROM t; -- gives: 2\nDO 0",
        "ALTER DATABASE COLLATE latin1_bin",
    ]
    (project.path / "tests").mkdir()
    (project.path / "tests" / "test_a.sql").write_text(
        "".join(f"-- test: {n}\n{check}{each};\n" for n, each in enumerate([*changes, "DO 0"]))
    )
    url = request.getfixturevalue("mariadb_url") if setting == "mariadb" else private_url
    with Sandbox(url) as server:
        settings = {setting: 1} if server.sql("SHOW VARIABLES LIKE %s", setting) else {}
        with server.globally(**settings):
            status, out, err = finish(spawn(*LIFEKIT, "test", "--url", server))
        server.sql(f"DROP DATABASE lk_test_{digest(project.path.resolve())}_0")
    assert (status, "6 passed" in out) == (0, True), out + err


def test_neither_order_nor_history_leaks(project, either_url):
    doubles = "CREATE TRIGGER {} BEFORE INSERT ON t FOR EACH ROW SET NEW.n = NEW.n {}"
    with Sandbox(either_url) as server:
        kept, ever = (
            ("WITH SYSTEM VERSIONING", "FOR SYSTEM_TIME ALL") if server.is_mariadb else ("", "")
        )
        project.steps(
            "t",
            before="CREATE TABLE t (n INT); INSERT INTO t VALUES (2), (3), (1);"
            f"CREATE TABLE v (id INT PRIMARY KEY, n INT) {kept}; CREATE TABLE w LIKE v;"
            "INSERT INTO v VALUES (1, 10); UPDATE v SET n = 20;"
            "CREATE DEFINER = nobody@nowhere PROCEDURE p() SELECT 7",
        )
        project.write(a=doubles.format("a", "+ 1"), b=doubles.format("b", "* 2"))
        check = (
            "SELECT GROUP_CONCAT(n) FROM t; -- gives: 2,3,1\nCALL p(); -- gives: 7\n"
            f"SELECT SUM(n), (SELECT COUNT(*) FROM w {ever}) FROM v {ever}; -- gives: {30 if ever else 20} 0\n"
            "INSERT INTO t VALUES (4); SELECT MAX(n) FROM t; -- gives: 10\nDELETE FROM t WHERE n = 10;\n"
        )
        changes = [
            "UPDATE t SET n = 4 - n",
            f"DROP TRIGGER a; {doubles.format('a', '+ 1')}",
            "INSERT INTO w VALUES (1, 1); DELETE FROM w; UPDATE v SET n = 5; UPDATE v SET n = 20",
            "DO 0",
        ]
        (folder := project.path / "tests" / "build").mkdir(parents=True)
        (folder / "test_a.sql").write_text(
            "".join(f"-- test: {n}\n{check}{each};\n" for n, each in enumerate(changes))
        )
        status, out, err = finish(spawn(*LIFEKIT, "test", "--url", server))
        server.sql(f"DROP DATABASE lk_test_{digest(project.path.resolve())}_0")
    assert (status, "4 passed" in out) == (0, True), out + err


def test_an_open_transaction_and_broken_code_fail(shop):
    config = shop.path / "pyproject.toml"
    config.write_text(config.read_text().replace("[tool.lifekit]", "[ tool . lifekit ]"))
    shop.write(
        opens="CREATE PROCEDURE opens() BEGIN START TRANSACTION; INSERT INTO leases () VALUES (); END",
        pays="CREATE PROCEDURE pays() SELECT balance FROM leases",
    )
    tests = {
        "open": "CALL opens(); -- gives nothing",
        "within": "BEGIN; CALL opens(); -- gives nothing",
        "closed": "CALL opens(); -- gives nothing\nCOMMIT;",
        "own": "BEGIN; INSERT INTO leases () VALUES (); CALL Rent(1); -- gives: NULL",
        "words": "CALL pays(); -- fails: balance",
        "state": "CALL pays(); -- fails: 42S22",
        "number": "CALL pays(); -- fails: 1054 balance",
        "signal": "CALL Rent(9); -- fails: such lease",
    }
    _, said = shop.test(
        "-v",
        a="".join(f"-- test: {name}\n{text}\n" for name, text in tests.items()),
        b="def test_open(lifekit_db): lifekit_db.connection.cursor().callproc('opens')\n"
        "def test_closed(lifekit_db): test_open(lifekit_db); lifekit_db.connection.commit()",
    )
    failed = {name for name, outcome in outcomes(said).items() if outcome != "PASSED"}
    assert (failed, len(outcomes(said))) == (
        {"open", "within", "words", "state", "test_open"},
        10,
    ), said


@pytest.mark.parametrize(
    "leaving", ["LEAVE body", "BEGIN END", "IF v IS NULL AND 'x' = 0 THEN LEAVE body; END IF"]
)
def test_coverage_leaves_a_condition_for_the_caller(shop, leaving):
    shop.write(
        inner=f"CREATE PROCEDURE finds() body: BEGIN DECLARE v INT; SELECT id INTO v FROM leases; {leaving}; END",
        outer="CREATE PROCEDURE asks() BEGIN DECLARE CONTINUE HANDLER FOR NOT FOUND, SQLWARNING SET @seen = 1; CALL finds(); END",
    )
    test = "CALL asks(); SELECT @seen; -- gives: 1"
    assert shop.test("--coverage", a=test)[0] == shop.test()[0]


def test_an_endless_loop_ends_at_the_time_limit(shop):
    shop.write(spin=ENDLESS)
    caught = "import pytest\ndef test_it(lifekit_db):\n    with pytest.raises(Exception):\n        lifekit_db.connection.cmd_query('CALL spin()')"
    status, said = shop.test(
        "--time-limit", 1, a="CALL spin(); -- fails: Lost", b=caught, c="DO 1; -- gives nothing"
    )
    assert (status, "2 failed, 1 passed" in said, "still ran after 1 s" in said) == (
        1,
        True,
        True,
    ), said


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_stops_the_loop_on_the_server_too(shop, empty, ending):
    shop.write(spin=ENDLESS)
    (shop.path / "tests" / "test_a.sql").write_text("CALL spin(); -- gives nothing")
    process = spawn(*LIFEKIT, "test", "--url", as_text(empty.url))
    name = f"lk_test_{digest(shop.path.resolve())}_0"

    def spins():
        return empty.sql(
            "SELECT 1 FROM information_schema.PROCESSLIST WHERE DB = %s AND INFO LIKE 'DO SLEEP%'",
            name,
        )

    wait_for(spins)
    process.send_signal(ending)
    assert finish(process)[0] == (-9 if ending == signal.SIGKILL else 128 + ending)
    if ending == signal.SIGKILL:
        assert shop.test(a="DO 1; -- gives nothing")[0] == 0
    assert not empty.sql(
        "SELECT 1 FROM information_schema.PROCESSLIST WHERE DB = %s AND INFO IS NOT NULL", name
    )
    assert empty.sql("SELECT 1 FROM mysql.user WHERE User = %s", name) == []


def test_uses_follows_a_column_through_copies_and_expressions(shop, empty):
    shop.steps(
        "more",
        before="ALTER TABLE leases ADD yearly INT AS (rent * 12), ADD CONSTRAINT paid CHECK (rent > 0)",
    )
    shop.write(
        likes="CREATE PROCEDURE likes() CREATE TEMPORARY TABLE one LIKE leases",
        picks="CREATE PROCEDURE picks() CREATE TEMPORARY TABLE two SELECT id, rent + 1 AS due FROM one",
        reads_due="CREATE PROCEDURE reads_due() SELECT due FROM two",
        reads_id="CREATE PROCEDURE reads_id() SELECT id FROM two",
        sums="CREATE PROCEDURE sums() SELECT SUM(yearly) FROM leases",
        **{} if empty.is_mariadb else {"whole": "CREATE PROCEDURE whole() TABLE leases"},
    )
    said = shop.ok("uses", "leases.rent", on=empty)
    wanted = ["likes", "picks", "reads_due", "sums", "its check paid", "its column yearly"]
    assert [
        each for each in wanted + ["whole"] * (not empty.is_mariadb) if each not in said
    ] == [], said
    assert "reads_id" not in said


def test_uses_sees_ddl_and_mariadbs_own_syntax(shop, mariadb_url):
    bodies = {
        "returns": "DELETE FROM leases RETURNING rent",
        "stars": "INSERT INTO leases (id) VALUES (3) RETURNING *",
        "typed": "BEGIN DECLARE r TYPE OF leases.rent; END",
        "rowed": "BEGIN DECLARE r ROW TYPE OF leases; END",
        "alters": "ALTER TABLE leases MODIFY rent BIGINT",
        "indexes": "CREATE INDEX i ON leases (rent)",
        "other": "BEGIN DECLARE r TYPE OF leases.id; DELETE FROM leases RETURNING id; END",
    }
    shop.write(**{name: f"CREATE PROCEDURE p_{name}() {body}" for name, body in bodies.items()})
    with Sandbox(mariadb_url) as server:
        said = shop.ok("uses", "leases.rent", on=server)
    assert [name for name in bodies if f"p_{name}" not in said] == ["other"], said


@pytest.mark.parametrize(("ignored", "status"), [("tests/other", 1), ("tests/build", 0)])
def test_a_folder_named_build_is_left_out_only_if_asked(shop, ignored, status):
    (shop.path / "tests" / "build").mkdir()
    (shop.path / "tests" / "build" / "test_b.sql").write_text("SELECT 1; -- gives: 2")
    outcome, said = shop.test(f"--ignore={ignored}", a="SELECT 1; -- gives: 1")
    assert outcome == status, said
