"""Each call sees the whole old release or the whole new one."""

import signal
import time

import pytest

from tests.support.load import busy
from tests.support.sandbox import LIFEKIT, Sandbox, finish, spawn
from tests.support.schemas import load

RENAME = "ALTER TABLE leases RENAME COLUMN {} TO {};"


def pair(number, column="rent", extra=""):
    """The outer one fails if its helper is of another release."""
    return {
        "Helper": f"CREATE PROCEDURE Helper(OUT v INT{extra}) SELECT {number} + 0 * MAX({column}) INTO v FROM leases",
        "Outer1": f"""CREATE PROCEDURE Outer1() BEGIN
            DO SLEEP(0.003); CALL Helper(@v{", 1" * bool(extra)}); DO SLEEP(0.003);
            IF @v <> {number} THEN SIGNAL SQLSTATE '45000'; END IF; END""",
    }


@pytest.fixture
def shop(project, empty, role):
    if empty.is_mariadb:
        pytest.skip("MariaDB cannot hold calls")
    load(
        empty,
        "CREATE TABLE leases (id INT PRIMARY KEY, rent INT); INSERT INTO leases VALUES (1, 1);",
    )
    empty.deployer = role(empty, "deployer")
    project.freeze("r1", **pair(1))
    project.ok("upgrade", on=empty.deployer)
    return empty


def renaming(project):
    project.write(**pair(2, "price"))
    project.steps("r2", before=RENAME.format("rent", "price"), undo=RENAME.format("price", "rent"))


def up_and_down(project, shop, call="CALL Outer1()", rounds=3):
    """Gives the errors that callers got."""
    with busy(shop, call, clients=4) as tally:
        for _ in range(rounds):
            said = project.ok("upgrade", on=shop.deployer)
            said += project.ok("downgrade", "r1", "--drop-tables", on=shop.deployer)
            assert "Warning" not in said, said
    assert tally.calls > 4 * rounds
    return tally.failures


def test_a_procedure_and_its_helper_change_together(project, shop):
    project.freeze("r2", **pair(2, extra=", more INT"))
    assert "hold calls of procedure outer1, procedure helper" in project.ok("diff", on=shop)
    assert up_and_down(project, shop) == []


def test_two_helpers_of_an_unmanaged_caller_change_together(project, shop):
    helpers = "CREATE PROCEDURE {0}() SET @{0} = {1}"
    project.write(a=helpers.format("a", 1), b=helpers.format("b", 1))
    project.ok("revision", "--amend")
    project.ok("downgrade", "base", on=shop)
    project.ok("upgrade", on=shop.deployer)
    shop.sql(
        "CREATE PROCEDURE both1() BEGIN CALL a(); DO SLEEP(0.005); CALL b(); IF @a <> @b THEN SIGNAL SQLSTATE '45000'; END IF; END"
    )
    project.freeze("r2", a=helpers.format("a", 2), b=helpers.format("b", 2))
    assert up_and_down(project, shop, "CALL both1()") == []


def in_a_transaction(client):
    client("START TRANSACTION")
    client("CALL Outer1()")
    client("COMMIT")
    time.sleep(0.005)


def prepared(client):
    if not hasattr(client, "cursor"):
        client.cursor = client.connection.cursor(prepared=True)
    client.cursor.execute(CALL)


CALL = "CALL Outer1()"


@pytest.mark.parametrize("call", [CALL, "CALL Helper(@v)", in_a_transaction, prepared])
def test_a_renamed_column_fails_no_call(project, shop, call):
    renaming(project)
    assert up_and_down(project, shop, call, rounds=2) == []


@pytest.mark.parametrize("undo", ["undo", "undo-after"])
def test_the_guides_release_and_its_rollback_fail_no_call(project, shop, undo):
    project.write(Helper=pair(1, "rent + fee")["Helper"])
    add = "ALTER TABLE leases ADD fee DECIMAL(9, 2) NOT NULL DEFAULT 0; UPDATE leases SET fee = rent * 0.03;"
    project.steps("r2", before=add, **{undo: "ALTER TABLE leases DROP fee;"})
    assert up_and_down(project, shop) == []
    assert ("hold calls" in project.ok("log", on=shop)) == (undo == "undo")


def test_a_call_that_never_ends_stops_the_release_before_it_changes_anything(project, shop):
    shop.sql("CREATE PROCEDURE Waits() BEGIN DO SLEEP(@nap); CALL Helper(@v); END")
    renaming(project)

    def call(client):
        for nap in (0, 3):  # the second call finds the procedure in its cache, and takes no lock
            client("SET @nap = %s", nap)
            client("CALL Waits()")

    with busy(shop, call, clients=1) as tally:
        shop.running("DO SLEEP%")
        assert "Gave up" in project.refused("upgrade", "--lock-timeout", 1, on=shop)
    assert (tally.failures, shop.value("SELECT rent FROM leases")) == ([], 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_ends_while_calls_are_held_lets_them_go(project, shop, number):
    project.write(**pair(2, "price"))
    project.steps("r2", before=f"{RENAME.format('rent', 'price')} DO SLEEP(1.5);")
    process = spawn(*LIFEKIT, "upgrade", "--url", shop, cwd=project.path)
    shop.running("DO SLEEP(1.5)")
    process.send_signal(number)
    assert finish(process)[0]
    with pytest.raises(Exception, match="Unknown column"):
        shop.sql("CALL Outer1()")
    project.ok("upgrade", on=shop)
    shop.sql("CALL Outer1()")
    project.ok("check", on=shop)


def test_a_slow_step_is_refused_with_the_safe_split(project, shop):
    shop.sql("SET cte_max_recursion_depth = 20000")
    shop.sql(
        "INSERT INTO leases WITH RECURSIVE n AS (SELECT 2 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 12000) SELECT i, 1 FROM n"
    )
    project.write(**pair(2, "price"))
    project.steps("r2", before=RENAME.format("rent", "price") + "UPDATE leases SET price = 2;")
    said = project.refused("upgrade", on=shop)
    assert ("more than a moment" in said, "add the new column in one release" in said) == (
        True,
        True,
    )


def test_too_few_connections_refuse_a_break_and_only_warn_of_mixing(project, shop):
    shop.sql(f"ALTER USER {shop.deployer.username} WITH MAX_USER_CONNECTIONS 4")
    project.freeze("mixes", **pair(3))
    assert "may run old and new" in project.ok("upgrade", on=shop.deployer)
    renaming(project)
    assert "connections" in project.refused("upgrade", on=shop.deployer)


def test_mariadb_refuses_a_break_and_warns_of_mixing(project, mariadb_url):
    with Sandbox(mariadb_url) as shop:
        shop.sql("CREATE TABLE leases (id INT PRIMARY KEY, rent INT)")
        project.release(shop, **pair(1))
        assert "may run old and new" in project.release(shop, **pair(3))
        project.release(**pair(4, extra=", more INT"))
        assert "Create it under a new name" in project.refused("upgrade", on=shop)
        project.ok("upgrade", "--break-callers", on=shop)
        renaming(project)
        assert "procedure Helper, line" in project.refused("upgrade", on=shop)
        project.ok("upgrade", "--break-callers", on=shop)


def test_a_database_that_is_built_from_nothing_needs_neither(project, mariadb_url):
    project.write(**pair(1))
    project.steps("r1", before="CREATE TABLE leases (id INT PRIMARY KEY, rent INT);")
    renaming(project)
    with Sandbox(mariadb_url) as shop:
        assert "Warning" not in project.ok("upgrade", on=shop)


def test_a_column_with_the_name_of_a_held_function_is_no_call_of_it(project, shop):
    rent = "CREATE FUNCTION Rent() RETURNS INT READS SQL DATA RETURN (SELECT MAX({}) FROM leases)"
    project.release(shop, Rent=rent.format("rent"))
    project.write(Rent=rent.format("price"))
    renaming(project)
    assert "function rent" in project.ok("diff", on=shop)
    project.ok("upgrade", on=shop)
    assert shop.value("SELECT Rent()") == 1


@pytest.mark.parametrize("what", ["helper", "column", "column, in the next revision"])
def test_a_running_call_keeps_what_its_old_text_uses(project, either_url, what):
    with Sandbox(either_url) as shop:
        shop.sql("CREATE TABLE t (id INT, a INT)")
        slow = (
            "CREATE PROCEDURE o() BEGIN DO SLEEP(@nap); CALL old(); DO (SELECT MAX(a) FROM t); END"
        )
        project.release(shop, o=slow, old="CREATE PROCEDURE old() DO 1")
        project.write(o="CREATE PROCEDURE o() DO 1", **{"old": None} if what == "helper" else {})
        project.steps("r2", **{"after": "ALTER TABLE t DROP a"} if what == "column" else {})
        if "next" in what:
            project.steps("r3", before="ALTER TABLE t DROP a")
        assert "await calls of procedure o" in project.ok("diff", on=shop)

        def call(client):
            for nap in (0, 2.5):  # the second call finds the procedure in its cache
                client("SET @nap = %s", nap)
                client("CALL o()")

        with busy(shop, call, clients=1) as tally:
            shop.running("DO SLEEP%")
            project.ok("upgrade", on=shop)
        assert tally.failures == []


@pytest.mark.parametrize(
    "text",
    [
        "CREATE VIEW w AS SELECT {} AS n",
        "CREATE TRIGGER w BEFORE UPDATE ON leases FOR EACH ROW SET @n = {}",
    ],
)
def test_the_plan_warns_if_a_view_or_trigger_may_mix_with_a_routine(project, shop, text):
    both = "CREATE PROCEDURE o() BEGIN CALL i(); UPDATE leases SET rent = 1; SELECT * FROM w; END"
    project.release(shop, o=both, i="CREATE PROCEDURE i() DO 1", w=text.format(1))
    assert "one after another" not in project.release(shop, w=text.format(2))
    said = project.release(shop, i="CREATE PROCEDURE i() DO 2", w=text.format(3))
    assert " w and the routines change one after another" in said


def test_a_held_caller_that_has_locked_a_row_of_the_step_is_let_through(project, shop):
    load(shop, "CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1);")
    project.write(**pair(2, "price"))
    project.steps("r2", before=RENAME.format("rent", "price") + "DELETE FROM u WHERE id = 1;")
    caller = shop.client()
    caller("START TRANSACTION")
    caller("SELECT * FROM u FOR UPDATE")
    process = spawn(*LIFEKIT, "upgrade", "--lock-timeout", 100, "--url", shop, cwd=project.path)
    shop.running("DELETE FROM u%")
    caller("SET lock_wait_timeout = 30")
    with pytest.raises(Exception, match="Unknown column"):
        caller("CALL Outer1()")
    caller("ROLLBACK")
    status, _, said = finish(process)
    assert (status, "may fail" in said) == (0, True)
