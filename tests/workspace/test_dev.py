"""`dev`, `revision --amend` and `uses`."""

import json
import secrets
import shutil
import signal
import threading

import pytest
from sqlalchemy import make_url

from lifekit.workspace.throwaway import DEV, digest
from tests.support import servers
from tests.support.sandbox import LIFEKIT, Client, as_text, finish, spawn, wait_for
from tests.support.schemas import load
from tests.testing.conftest import RENT


@pytest.fixture
def mine(empty):
    """The URL of a database that does not exist yet."""
    name = f"lifekit_test_{secrets.token_hex(6)}"
    yield empty.url.set(database=name)
    empty.sql(f"DROP DATABASE IF EXISTS {name}")
    for user, host in empty.sql(
        "SELECT User, Host FROM mysql.user WHERE User = %s", DEV + digest(name)
    ):
        empty.sql("DROP USER %s@%s", user, host)


def routines(client):
    return {row[1] for row in client("SHOW PROCEDURE STATUS WHERE Db = DATABASE()")}


def test_files_go_on_with_no_revision_and_rows_stay(shop, mine, empty):
    outcome = shop.run("dev", on=mine)
    assert outcome.status == 0, outcome.err
    url = make_url(outcome.out.strip())
    client = empty.client(url)
    client("INSERT INTO leases VALUES (1, 100)")
    with pytest.raises(Exception, match="denied"):
        client(f"CREATE TABLE {empty.name}.t (a INT)")
    assert (url.password, "SUPER" in str(client("SHOW GRANTS"))) == (None, False)

    shop.write(
        Rent=RENT.replace("1.03", "2"),
        v="CREATE VIEW v AS SELECT rent FROM leases",
        bad="CREATE PROCEDURE bad()\nBEGIN\n  SELEC 1;\nEND",
        odd="CREATE PROCEDURE odd()\nSELECT gone FROM leases",
    )
    said = shop.refused("dev", on=mine)
    assert "procedures/bad.sql:3: procedure bad: A syntax error near" in said
    assert "procedures/odd.sql:2: procedure odd: Unknown column 'gone'" in said
    assert (client("SELECT * FROM v"), routines(client)) == ([(100,)], {"Rent", "odd"})

    shop.write(bad=None, odd=None)
    client("DROP VIEW v")
    assert "Deployed the view v.\nDropped the procedure odd." in shop.ok("dev", on=mine)
    assert "Deployed" not in shop.ok("dev", on=mine)
    assert len(list(shop.path.glob("migrations/versions/*.py"))) == 1


def test_a_database_that_it_did_not_create_is_refused(shop, empty):
    for flags in ((), ("--reset",)):
        assert "did not create it" in shop.refused("dev", *flags, on=load(empty, "DO 1"))
    assert empty.sql("SHOW TABLES") == []


def test_it_follows_a_switch_of_branch(shop, mine, empty, tmp_path):
    def switch_to(saved):
        for name in ("migrations", "procedures"):
            shutil.rmtree(shop.path / name)
            shutil.copytree(saved / name, shop.path / name)

    shop.freeze("main")
    main = shutil.copytree(shop.path, tmp_path / "main")
    shop.freeze("feature", extra="CREATE PROCEDURE extra() DO 1")
    shop.ok("dev", on=mine)
    client = empty.client(mine)
    client("INSERT INTO leases VALUES (1, 100)")
    switch_to(main)
    shop.ok("dev", on=mine)
    assert (routines(client), client("SELECT * FROM alembic_version")) == ({"Rent"}, [("main",)])

    shop.steps("fee", before="ALTER TABLE leases ADD fee INT DEFAULT 5")
    shop.ok("dev", on=mine)
    assert client("SELECT fee FROM leases") == [(5,)]
    switch_to(main)
    assert "revision fee, which this checkout does not have" in shop.refused("dev", on=mine)
    shop.ok("dev", "--reset", on=mine)
    assert empty.client(mine)("SELECT * FROM leases") == []


def test_a_watch_goes_on_past_a_broken_file(shop, mine, empty):
    shop.write(caller="CREATE PROCEDURE caller() CALL Rent(1)")
    watch = spawn(*LIFEKIT, "dev", "--watch", "--url", as_text(mine), cwd=shop.path)
    (deadline := threading.Timer(120, watch.kill)).start()  # or a missing line would block for ever

    def until(text):
        while text not in (line := watch.stderr.readline()):
            assert line, "it has stopped"

    try:
        until("0 findings")
        shop.write(Rent="CREATE PROCEDURE")
        until("Rent.sql, line 1")
        assert routines(empty.client(mine)) == {"Rent", "caller"}
        shop.write(Rent=RENT.replace("in_id INT", "in_id INT, more INT"))
        until("procedure caller: Incorrect number of arguments")
        shop.steps("fee", before="ALTER TABLE leases ADD fee INT")
        wait_for(lambda: empty.sql(f"SHOW COLUMNS FROM {mine.database}.leases LIKE 'fee'"))
        until("Running before/")
        until("unchecked")
    finally:
        deadline.cancel()
        watch.send_signal(signal.SIGINT)
    assert finish(watch)[0] == 0


def test_each_json_line_of_a_watch_has_all_that_is_wrong(shop, mine):
    shop.write(old="CREATE PROCEDURE old()\nSELECT gone FROM leases")
    shop.write(table="\nCREATE TABLE z (a INT)")
    (error,) = json.loads(shop.run("dev", "--json", "--url", as_text(mine)).out)["errors"]
    assert (error["file"], error["line"]) == ("procedures/table.sql", 2)
    shop.write(table=None)
    watch = spawn(*LIFEKIT, "dev", "--watch", "--json", "--url", as_text(mine), cwd=shop.path)
    (deadline := threading.Timer(120, watch.kill)).start()
    try:
        watch.stdout.readline()
        shop.edit("Rent", "END IF", "END")
        while not (document := json.loads(watch.stdout.readline()))["errors"]:
            pass
    finally:
        deadline.cancel()
        watch.send_signal(signal.SIGINT)
    assert [(each["file"], each["line"]) for each in document["errors"] + document["findings"]] == [
        ("procedures/Rent.sql", 5),
        ("procedures/old.sql", 2),
    ]
    assert finish(watch)[0] == 0


def test_dev_test_and_rehearse_get_the_working_rows(shop, mine, empty):
    def write(*names):
        rows = (f"INSERT INTO kinds (name) VALUES ('{name}');" for name in names)
        (shop.path / "rows" / "kinds.sql").write_text("".join(rows))

    def in_dev():
        shop.ok("dev", "--url", as_text(mine))
        return {name for (name,) in empty.sql(f"SELECT name FROM {mine.database}.kinds")}

    (shop.path / "rows").mkdir()
    write("flat", "hut")
    shop.freeze("rows")
    assert "passed" in shop.ok("rehearse", on=empty)
    write("flat", "tent")
    assert in_dev() == {"flat", "big house", "tent"}
    query = "SELECT GROUP_CONCAT(name ORDER BY name) FROM kinds; -- gives: 'big house,flat,{}'"
    assert shop.test(a=query.format("tent"))[0] == 0
    empty.sql(f"INSERT INTO {mine.database}.kinds (name) VALUES ('mine')")
    write("flat", "hut")
    assert in_dev() == {"flat", "big house", "hut", "mine"}
    assert shop.test(a=query.format("hut"))[0] == 0


def test_with_no_url_it_starts_the_local_server_and_ignores_the_usual_target(
    shop, empty, monkeypatch
):
    monkeypatch.setenv("LIFEKIT_MYSQLD", str(servers.mysqld()))
    monkeypatch.setenv("LIFEKIT_URL", str(empty))
    try:
        client = Client(make_url(shop.run("dev").out.strip()))
        assert (routines(client), empty.sql("SHOW TABLES")) == ({"Rent"}, [])
        client.close()
    finally:
        shop.ok("server", "stop")


def test_amending_gives_the_revision_that_one_go_would(shop, empty):
    assert "meaning of its own" in shop.refused("revision", "--rev-id", "base")
    shop.freeze("one", kept="CREATE PROCEDURE kept() DO 1")
    file = shop.freeze("two", Rent=RENT.replace("1.03", "2"), idea="CREATE PROCEDURE idea() DO 1")
    shop.run_first(file, "op.execute('CREATE TABLE own_code (a INT)')")
    shop.write(Rent=RENT, idea=None, kept=None, new="CREATE PROCEDURE new() DO 2")
    assert "has not been shipped" in shop.ok("revision", "--amend")
    assert (
        'changes = [\n    create("two/new.sql"),\n    drop("one/kept.sql"),\n]' in file.read_text()
    )
    assert [each.name for each in shop.path.glob("migrations/sql/two/*.sql")] == ["new.sql"]
    assert "Nothing to freeze" in shop.ok("revision")

    (step := shop.path / "step.sql").write_text("START TRANSACTION;")
    shop.write(new="CREATE PROCEDURE new() DO 3")
    assert "never ends" in shop.refused("revision", "--amend", "--after", step)
    shop.ok("upgrade", on=empty)
    assert (routines(empty.sql), empty.sql("SELECT * FROM own_code")) == ({"Rent", "new"}, [])


def test_uses_finds_each_way_to_a_column_and_no_namesake(shop, empty):
    shop.write(
        v="CREATE VIEW v AS SELECT l.rent AS r FROM leases l",
        reads_v="CREATE PROCEDURE reads_v() SELECT r FROM v",
        top="CREATE PROCEDURE top() CALL middle()",
        middle="CREATE PROCEDURE middle() CALL Rent(1)",
        star="CREATE PROCEDURE star() SELECT t.what, leases.* FROM trail t, leases",
        fills="CREATE PROCEDURE fills() INSERT INTO leases SELECT 1, rent FROM trail",
        sets="CREATE PROCEDURE sets() BEGIN\nPREPARE s FROM 'UPDATE leases SET rent = 1';\nPREPARE s FROM @q;\nEND",
        g="CREATE TRIGGER g BEFORE UPDATE ON leases FOR EACH ROW SET NEW.rent = 0",
        namesakes="""CREATE PROCEDURE namesakes(rent INT) BEGIN
            SELECT trail.rent, COUNT(*), id AS rent, 'rent' FROM trail JOIN leases WHERE id = rent;
            DELETE FROM leases WHERE EXISTS (SELECT * FROM trail WHERE trail.rent = 1);
            INSERT INTO trail (rent) SELECT id FROM leases;
            WITH leases AS (SELECT 1 AS rent) SELECT leases.rent FROM leases;
        END""",
        inner="CREATE PROCEDURE inner_one() SELECT id FROM leases WHERE id IN (SELECT rent FROM trail)",
    )
    answer = json.loads(shop.run("uses", "leases.rent", "--json", on=empty).out)
    assert {
        (u["name"], u["line"], u["access"], u["how"], *u["through"]) for u in answer["uses"]
    } == {
        ("Rent", 6, "reads", ""),
        ("middle", 1, "calls", "", "procedure Rent"),
        ("top", 1, "calls", "", "procedure middle", "procedure Rent"),
        ("v", 1, "reads", ""),
        ("reads_v", 1, "reads", "", "view v"),
        ("star", 1, "reads", "*"),
        ("fills", 1, "writes", "*"),
        ("sets", 2, "writes", ""),
        ("g", 1, "writes", "NEW."),
    }
    assert [(each["file"], each["line"]) for each in answer["unseen"]] == [
        ("procedures/sets.sql", 3)
    ]
    assert "procedures/middle.sql:1: procedure middle calls Rent" in shop.ok(
        "uses", "Rent", on=empty
    )
    assert "Try leases.rent" in shop.refused("uses", "lease.rent", on=empty)
