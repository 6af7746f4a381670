"""Runs that meet a refusal, a limit or another DBA."""

import json
import random
import sys
import time
from itertools import count

import pytest

from lifekit.db.connection import Session
from tests.deploy.test_releasing import SIGNAL_AT
from tests.support import servers
from tests.support.load import busy
from tests.support.relay import recording
from tests.support.sandbox import LIFEKIT, Sandbox, as_text, finish, spawn, wait_for
from tests.support.schemas import described, load

FUNCTION = "CREATE FUNCTION f() RETURNS INT NO SQL RETURN {}"
TRIGGER = "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.{} = {}"
WAITING = (
    "SELECT 1 FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND STATE LIKE 'Waiting%'"
)


def holders(sandbox):
    rows = sandbox.sql(
        "SELECT User FROM mysql.procs_priv WHERE Db = DATABASE() AND Proc_priv <> ''"
    )
    return sorted(user for (user,) in rows)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (TRIGGER.format("a", 1), TRIGGER.format("b", 2)),
        ("CREATE PROCEDURE g() DO 1", f"CREATE PROCEDURE g() COMMENT '{'x' * 70_000}' DO 2"),
    ],
    ids=["trigger", "procedure"],
)
def test_what_could_not_be_put_back_is_not_removed(project, private, role, old, new):
    private.sql("CREATE TABLE t (a INT)")
    owner, deployer = private.account("ALL ON {db}.*"), role(private, "deployer")
    with private.globally(log_bin_trust_function_creators=1):
        project.release(private, g=old.replace("CREATE", f"CREATE DEFINER = {owner.username}"))
        before = described(private)
        project.configure('[tool.lifekit.definers]\n"*" = "CURRENT_USER"')
        project.release(g=new)
        assert "as before" in project.refused("upgrade", on=deployer)
    assert described(private) == before


def test_a_failure_says_what_it_could_not_put_back(project, empty):
    empty.sql("CREATE TABLE t (a INT, b INT)")
    project.release(empty, v="CREATE VIEW v AS SELECT a FROM t")
    revision = project.freeze("two", v="CREATE VIEW v AS SELECT b FROM t", g=TRIGGER.format("c", 1))
    project.run_first(revision, "op.execute('ALTER TABLE t DROP a')")
    said = project.refused("upgrade", "--break-callers", on=empty)
    assert ("as before" in said, "could not be put back: view v" in said) == (False, True)


def test_a_view_in_mixed_case_outlives_a_refused_text(project, tmp_path):
    with (
        servers.embedded(tmp_path / "server", "--lower-case-table-names=1") as server,
        Sandbox(server.url()) as sandbox,
    ):
        project.release(sandbox, v="CREATE VIEW ActiveLeases AS SELECT 1 AS n")
        project.release(v="CREATE VIEW ActiveLeases AS SELECT nope")
        project.refused("upgrade", on=sandbox)
        assert sandbox.sql("SELECT * FROM ActiveLeases") == [(1,)]


def test_a_view_whose_name_changes_case_outlives_a_refused_text(project, empty):
    project.release(empty, v="CREATE VIEW leases AS SELECT 1 AS n")
    project.release(v="CREATE VIEW Leases AS SELECT nope")
    project.refused("upgrade", on=empty)
    assert empty.sql("SELECT * FROM leases") == [(1,)]


@pytest.mark.parametrize("gives_up", [False, True])
def test_grants_that_change_while_a_run_waits_are_kept(project, empty, gives_up):
    project.release(empty, f=FUNCTION.format(1))
    project.release(f=FUNCTION.format(2))
    old, new = empty.account("EXECUTE ON FUNCTION {db}.f").username, empty.account().username
    blocker = empty.client()
    blocker("START TRANSACTION")
    blocker("SELECT f()")
    process = spawn(*LIFEKIT, "upgrade", "--lock-timeout", 3 if gives_up else 30, "--url", empty)
    wait_for(lambda: empty.sql(WAITING))
    empty.sql(f"REVOKE EXECUTE ON FUNCTION f FROM {old}")
    empty.sql(f"GRANT EXECUTE ON FUNCTION f TO {new}")
    if not gives_up:
        blocker("COMMIT")
    assert (finish(process)[0], holders(empty)) == (2 * gives_up, [new])


def test_grants_are_kept_when_the_answer_to_a_drop_is_slow(project, empty, monkeypatch):
    def late(session, statements, script=Session.script):
        if not statements[0].startswith("DROP"):
            yield from script(session, statements)
            return
        drop, spare = statements
        for done in script(session, [drop, "DO SLEEP(0.02)", spare]):
            time.sleep(0.3)
            yield done

    slow = "CREATE FUNCTION f() RETURNS INT NO SQL RETURN SLEEP(0.05) + {}"
    project.release(empty, f=slow.format(0))
    holder = empty.account("EXECUTE ON FUNCTION {db}.f").username
    monkeypatch.setattr(Session, "script", late)
    with busy(empty, "SELECT f()", clients=4):  # they hold up the spare CREATE
        for number in (1, 2, 3):
            project.release(empty, f=slow.format(number))
            assert holders(empty) == [holder]


def test_grants_that_change_between_a_kill_and_the_rerun_are_kept(project, empty, stride):
    project.release(empty, f=FUNCTION.format(1))
    project.release(f=FUNCTION.format(2))
    old, new = empty.account("EXECUTE ON FUNCTION {db}.f").username, empty.account().username
    own = "SELECT 1 FROM mysql.procs_priv WHERE Db = DATABASE() AND Routine_name = 'f'"
    for point in count(min(2, stride), stride):
        if (
            finish(spawn(sys.executable, "-c", SIGNAL_AT, point, 9, "upgrade", "--url", empty))[0]
            == 0
        ):
            break
        others = "SELECT 1 FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND ID <> CONNECTION_ID()"
        wait_for(lambda: not empty.sql(others))  # noqa: B023
        if empty.sql(own):  # else there is nothing to revoke
            empty.sql(f"REVOKE EXECUTE ON FUNCTION f FROM {old}")
            empty.sql(f"GRANT EXECUTE ON FUNCTION f TO {new}")
            old, new = new, old
        project.ok("upgrade", on=empty)
        assert holders(empty) == [old], point
        project.ok("downgrade", "-1", on=empty)
    assert point > 1


@pytest.mark.parametrize("by_script", [False, True])
def test_undoing_a_removal_brings_back_the_grants(project, empty, by_script):
    project.freeze("one", f=FUNCTION.format(1))
    project.ok("upgrade", on=empty)
    stays, leaves = (empty.account("EXECUTE ON FUNCTION {db}.f") for _ in range(2))
    project.freeze("two", f=None)

    def move(command, span):
        if by_script:
            load(empty, project.run(command, span, "--sql").out)
        else:
            project.ok(command, span.partition(":")[2], on=empty)

    move("upgrade", "one:two")
    assert holders(empty) == []
    empty.sql(f"DROP USER {leaves.username}")
    move("downgrade", "two:one")
    assert (empty.client(stays).value("SELECT f()"), holders(empty)) == (1, [stays.username])
    assert empty.sql("SELECT 1 FROM mysql.user WHERE User = %s", leaves.username) == []


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_a_hotfix_made_during_an_earlier_revision_is_seen(project, empty, overwrite):
    project.release(empty, f=FUNCTION.format(1))
    slow = project.freeze("slow", p="CREATE PROCEDURE p() DO 1")
    project.run_first(slow, f"op.execute(\"DO GET_LOCK('{empty.name}', 60)\")")
    project.release(f=FUNCTION.format(2))
    empty.sql("DO GET_LOCK(DATABASE(), 0)")
    process = spawn(*LIFEKIT, "upgrade", *overwrite, "--url", empty)
    empty.running("DO GET_LOCK%")
    load(empty, "DROP FUNCTION f;" + FUNCTION.format(99))
    empty.sql("DO RELEASE_LOCK(DATABASE())")
    status, _, err = finish(process)
    assert (status, empty.value("SELECT f()")) == ((0, 2) if overwrite else (2, 99))
    assert "Nothing was changed" not in err
    assert "RETURN 99" in (project.ok("log", on=empty) if overwrite else err)


def test_a_hotfix_made_while_the_same_revision_waits_is_seen(project, empty):
    project.release(empty, f=FUNCTION.format(1), p="CREATE PROCEDURE p() DO 1")
    project.release(f=FUNCTION.format(2), p="CREATE PROCEDURE p() DO 2")
    blocker = empty.client()
    blocker("START TRANSACTION")
    blocker("SELECT f()")
    process = spawn(*LIFEKIT, "upgrade", "--url", empty)
    wait_for(lambda: empty.sql(WAITING))
    load(empty, "DROP PROCEDURE p; CREATE PROCEDURE p() DO 99")
    blocker("COMMIT")
    assert (finish(process)[0], empty.objects()["p()"][1][-5:]) == (2, "DO 99")


@pytest.mark.parametrize("kind", ["trigger", "view"])
def test_a_transaction_that_reads_and_then_writes_is_not_killed(project, empty, kind):
    form = (
        TRIGGER.replace("{} =", "a =")
        if kind == "trigger"
        else "CREATE VIEW g AS SELECT a, {} AS b FROM t"
    )
    table = "t" if kind == "trigger" else "g"
    load(empty, "CREATE TABLE t (a INT); INSERT INTO t VALUES (1)")
    project.release(empty, g=form.format(1))
    project.release(g=form.format(2))
    caller = empty.client()
    caller("START TRANSACTION")
    caller(f"SELECT * FROM {table}")
    process = spawn(*LIFEKIT, "upgrade", "--lock-timeout", 60, "--url", empty)
    wait_for(lambda: empty.value("SELECT COUNT(*) FROM lk_log") == 2)
    time.sleep(0.1)  # for it to ask for the lock
    caller(f"UPDATE {table} SET a = 2")
    caller("COMMIT")
    assert finish(process)[0] == 0

    def read_then_write(client):
        client("START TRANSACTION")
        client(f"SELECT * FROM {table}")
        time.sleep(random.random() / 100)
        client(f"UPDATE {table} SET a = a + 1")
        client("COMMIT")
        time.sleep(random.random() / 50)

    with busy(empty, read_then_write, clients=2) as tally:
        for command in ("downgrade -1", "upgrade") * 5:
            project.ok(*command.split(), on=empty)
    # On MySQL a reader can slip in as we ask for the lock. `make bench ONLY=callers` counts those.
    assert set(tally.failures) <= (set() if empty.is_mariadb else {1213})


def test_diff_names_the_risk_to_such_transactions(project, empty, role):
    empty.sql("CREATE TABLE t (a INT)")
    project.release(empty, g=TRIGGER.format("a", 1))
    project.release(g=TRIGGER.format("a", 2))
    assert "1213" in project.ok("diff", on=empty)
    assert "performance_schema" not in project.ok("diff", on=role(empty, "deployer"))
    blind = project.ok("diff", on=empty.account("ALL ON {db}.*"))
    assert ("performance_schema.metadata_locks" in blind) != empty.is_mariadb


@pytest.mark.slow
def test_a_routine_of_two_megabytes_is_replaced(project, empty):
    body = "".join(f"SET @n = {n} + IF(@n, 1, 2);\n" for n in range(70_000))
    for last in (1, 2):
        project.release(empty, p=f"CREATE PROCEDURE p() BEGIN {body} SET @n = {last}; END")
    assert (empty.sql("CALL p()"), empty.value("SELECT @n")) == (None, 2)


@pytest.mark.slow
def test_a_text_that_parses_for_too_long_blames_no_connection(project, empty, monkeypatch):
    monkeypatch.setattr("lifekit.deploy.sending.swap._LONGEST_PARSE", 0.5)
    project.release(empty, p="CREATE PROCEDURE p() SET @n = 1")
    body = "".join(f"IF @a = {n} THEN SET @b = CONCAT('x', @a); END IF;\n" for n in range(12_000))
    project.release(p=f"CREATE PROCEDURE p() BEGIN {body} SET @n = 2; END")
    if not empty.is_mariadb:  # which replaces it in one statement
        assert "to parse" in project.refused("upgrade", "--lock-timeout", 1, on=empty)
        assert (empty.sql("CALL p()"), empty.value("SELECT @n")) == (None, 1)
    project.ok("upgrade", "--lock-timeout", 300, on=empty)
    assert (empty.sql("CALL p()"), empty.value("SELECT @n")) == (None, 2)


def test_a_proxy_with_connection_ids_of_its_own(project, empty):
    with recording(empty.url, own_ids=True) as (url, _):
        for n in (1, 2):
            project.release(url, f=FUNCTION.format(n))
    assert empty.value("SELECT f()") == 2


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_few_connections_are_enough_or_refused_before_any_change(project, empty, role, limit):
    deployer = role(empty, "deployer")
    empty.sql(f"ALTER USER {deployer.username} WITH MAX_USER_CONNECTIONS {limit}")
    many = "".join(f"CREATE PROCEDURE p{n}() DO 1;" for n in range(60))
    project.release(deployer, many=many, v="CREATE VIEW v AS SELECT 1 AS n")
    project.release(deployer, v="CREATE VIEW v AS SELECT 2 AS n")
    project.release(many=many.replace("p7() DO 1", "p7() DO 2"), v="CREATE VIEW v AS SELECT 3 AS n")
    if limit == 3 or empty.is_mariadb:
        project.ok("upgrade", on=deployer)
    else:
        assert "max_user_connections" in project.refused("upgrade", on=deployer)
        assert len(json.loads(project.run("log", "--json", on=empty).out)) == 2
    project.ok("check", on=empty)


def test_a_short_wait_timeout_ends_no_connection(project, private):
    project.release(private, f=FUNCTION.format(1))
    project.run_first(project.freeze("two", f=FUNCTION.format(2)), "import time; time.sleep(1.3)")
    with private.globally(wait_timeout=1):
        project.ok("upgrade", "--url", as_text(private.url))
    assert private.value("SELECT f()") == 2
