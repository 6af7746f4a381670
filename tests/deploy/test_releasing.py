"""Replacing objects in a database that is in use, and runs that end badly."""

import json
import signal
import sys
from itertools import count

import pytest

from tests.support.load import busy
from tests.support.sandbox import LIFEKIT, finish, spawn, wait_for
from tests.support.schemas import described, load

FORMS = {
    "procedure": ("CREATE PROCEDURE p() SET @n = {}", "CALL p()"),
    "function": ("CREATE FUNCTION p() RETURNS INT NO SQL RETURN {}", "SET @n = p()"),
    "view": ("CREATE VIEW p AS SELECT {} AS n", "SELECT n INTO @n FROM p"),
    "trigger": (
        "CREATE TRIGGER p BEFORE INSERT ON t FOR EACH ROW SET NEW.n = {0}, @n = {0}",
        "INSERT INTO t VALUES (NULL)",
    ),
}
LONG_AGO = "SET timestamp = 1000000000;"
YEAR_CREATED = (
    "SELECT YEAR(CREATED) FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()"
)
EVERYTHING = """
    CREATE PROCEDURE p() SET @n = {0};
    CREATE FUNCTION p() RETURNS INT NO SQL RETURN {0};
    CREATE VIEW v{0} AS SELECT p() AS n;
    CREATE VIEW p AS SELECT n FROM v{0};
    CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW SET NEW.n = {0};
    CREATE TRIGGER b BEFORE INSERT ON t FOR EACH ROW SET NEW.n = -NEW.n;
    CREATE EVENT p ON SCHEDULE EVERY {0} DAY STARTS '2037-01-01' DO DO {0};
"""


@pytest.fixture
def staged(project, empty):
    """Version 1 is live, and version 2 is frozen. Gives a function that tells which runs."""

    def stage(kind):
        form, call = FORMS[kind]
        empty.sql("CREATE TABLE t (n INT)")
        project.release(empty, p=form.format(1))
        project.release(p=form.format(2))
        return lambda: empty.sql(call) or empty.value("SELECT @n")

    return stage


@pytest.mark.parametrize("kind", FORMS)
def test_no_call_fails_and_no_row_escapes(project, empty, staged, kind):
    version = staged(kind)
    with busy(empty, FORMS[kind][1], clients=4) as tally:
        for _ in range(3):
            project.ok("upgrade", on=empty)
            assert version() == 2
            project.ok("downgrade", "-1", on=empty)
            assert version() == 1
    assert tally.calls > 100
    assert tally.failures == []
    assert empty.sql("SELECT * FROM t WHERE n IS NULL") == []


def test_a_routine_level_grant_is_warned_of_kept_and_never_widened(project, private, role):
    deployer = role(private, "deployer")
    project.release(deployer, p=FORMS["procedure"][0].format(1))
    project.release(p=FORMS["procedure"][0].format(2))
    caller = private.account("EXECUTE ON PROCEDURE {db}.p")
    grants = private.sql(f"SHOW GRANTS FOR {caller.username}")
    for command in ("diff", "upgrade"):
        said = project.ok(command, on=deployer)
        assert ("automatic_sp_privileges" in said and caller.username in said) != private.is_mariadb
    assert private.sql(f"SHOW GRANTS FOR {caller.username}") == grants

    with (
        private.globally(automatic_sp_privileges=0),
        busy(private, "CALL p()", clients=4, url=caller) as tally,
    ):
        for command in ("downgrade -1", "upgrade") * 2:
            assert "denied" not in project.ok(*command.split(), on=deployer)
    assert tally.failures == []


def test_a_changed_characteristic_is_altered_in_place(project, empty):
    load(empty, f"{LONG_AGO} CREATE PROCEDURE p() DO 1")
    project.release(empty, p="CREATE PROCEDURE p() DO 1")
    empty.account("EXECUTE ON PROCEDURE {db}.p")
    said = project.release(empty, p="CREATE PROCEDURE p() COMMENT 'x' SQL SECURITY INVOKER DO 1")
    assert "denied" not in said
    assert empty.value(YEAR_CREATED) == 2001
    project.ok("check", on=empty)


@pytest.mark.parametrize(
    "kind", ["function", pytest.param("view", marks=pytest.mark.slow), "trigger"]
)
def test_an_open_transaction_is_named_and_stalls_nobody(project, empty, staged, kind):
    version, blocker = staged(kind), empty.client()
    blocker("START TRANSACTION")
    blocker(FORMS[kind][1])
    process = spawn(*LIFEKIT, "upgrade", "--lock-timeout", 2, "--url", empty)
    waiting = "SELECT 1 FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND STATE LIKE 'Waiting%'"
    wait_for(lambda: empty.sql(waiting))
    empty.sql("SET lock_wait_timeout = 1")  # a caller who was stalled for longer would fail
    while process.poll() is None:
        assert version() == 1
    status, _, err = finish(process)
    assert (status, version()) == (2, 1)
    assert f"connection {blocker.id} " in err

    process = spawn(*LIFEKIT, "upgrade", "--url", empty)
    wait_for(lambda: empty.sql(waiting))
    blocker("COMMIT")
    assert (finish(process)[0], version()) == (0, 2)


SIGNAL_AT = """
import os, sys
from sqlalchemy import Engine, event
from lifekit.__main__ import main
left, number = int(sys.argv.pop(1)), int(sys.argv.pop(1))
@event.listens_for(Engine, "before_cursor_execute")
def watch(_connection, _cursor, statement, *_):
    global left
    if statement.split()[0] in ("CREATE", "DROP", "GRANT", "COMMIT", "CALL", "LOCK", "UNLOCK"):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), number)
main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("kind", ["procedure", "trigger"])
def test_a_signal_at_each_point_of_the_swap(project, empty, staged, kind, number, stride):
    version = staged(kind)
    caller = empty.account(*["EXECUTE ON PROCEDURE {db}.p"] * (kind == "procedure"))
    grants = empty.sql(f"SHOW GRANTS FOR {caller.username}")
    for point in count(1 if empty.is_mariadb else min(2, stride), stride):
        command = [sys.executable, "-c", SIGNAL_AT, point, int(number), "upgrade", "--url", empty]
        if finish(spawn(*command))[0] == 0:
            break
        if number == signal.SIGINT:
            empty.sql("SET @n = NULL")
            assert version() in (1, 2)
            assert set(grants) <= set(empty.sql(f"SHOW GRANTS FOR {caller.username}"))
        project.ok("upgrade", on=empty)
        assert (version(), empty.sql(f"SHOW GRANTS FOR {caller.username}")) == (2, grants)
        project.ok("downgrade", "-1", on=empty)
    assert point > 1
    outcomes = {
        entry["outcome"]
        for entry in json.loads(project.run("log", "--json", "-n", 99, on=empty).out)
    }
    assert outcomes == {"done", "interrupted" if number == signal.SIGINT else "cut off"}


@pytest.mark.parametrize(
    ("then", "stride"),
    [
        *[("resume", 6), ("turn back", 11)],
        *(pytest.param(then, 1, marks=pytest.mark.slow) for then in ("resume", "turn back")),
    ],
)
def test_all_five_kinds_survive_a_cut_after_every_statement(
    project, empty, cut_after, then, stride
):
    empty.sql("CREATE TABLE t (n INT)")
    expected = {}
    for name, n in (("one", 1), ("two", 2)):
        project.write(everything=EVERYTHING.format(n))
        project.ok("revision", "--rev-id", name)
        project.ok("upgrade", on=empty)
        expected[name] = described(empty)
    caller = empty.account("EXECUTE ON FUNCTION {db}.p")
    grants = empty.sql(f"SHOW GRANTS FOR {caller.username}")
    down, up = ("downgrade", "one"), ("upgrade", "two")

    def reach(goal):
        project.ok(*goal, on=empty)
        assert described(empty) == expected[goal[1]]
        assert empty.sql(f"SHOW GRANTS FOR {caller.username}") == grants

    for statements in count(1, stride):
        cuts = []
        for goal, origin in ((down, up), (up, down)):
            with cut_after(statements) as cut:
                project.run(*goal, on=empty)
            if then == "turn back":
                reach(origin)
                project.ok("check", on=empty)
            reach(goal)
            cuts += cut
        if not cuts:
            break
    assert statements > 10


@pytest.mark.parametrize(
    "typo",
    [
        "CREATE PROCEDURE z() selec 2",
        "CREATE PROCEDURE z() SET undeclared = 2",
        "CREATE VIEW z AS SELECT nope FROM t",
        "CREATE TRIGGER z BEFORE INSERT ON t FOR EACH ROW SET NEW.nope = 1",
        "CREATE EVENT z ON SCHEDULE EVERY 0 DAY DO DO 1",
    ],
)
def test_a_typing_error_leaves_nothing_of_its_revision_live(project, empty, typo):
    empty.sql("CREATE TABLE t (n INT)")
    project.release(empty, everything=EVERYTHING.format(1))
    before = described(empty)
    project.release(everything=EVERYTHING.format(2), z=typo)
    assert " z (" in project.refused("upgrade", on=empty)
    assert described(empty) == before
    project.ok("check", on=empty)


def test_a_hotfix_is_refused_then_overwritten_and_kept_in_the_log(project, empty, staged):
    version = staged("procedure")
    load(empty, "DROP PROCEDURE p; CREATE PROCEDURE p() SET @n = 99")
    assert "the live text is in no revision" in project.ok("diff", on=empty)
    refusal = project.refused("upgrade", on=empty)
    assert all(part in refusal for part in ("+SET @n = 99", "lifekit pull", "--overwrite"))
    assert "would destroy" in project.refused("downgrade", "base", on=empty)
    assert version() == 99
    project.ok("upgrade", "--overwrite", on=empty)
    newest, _ = json.loads(project.run("log", "--json", on=empty).out)
    assert (newest["objects"], newest["outcome"]) == (["replace procedure p"], "done")
    assert newest["account"] == empty.value("SELECT USER()")
    load(empty, "DROP PROCEDURE p;" + newest["overwritten"]["procedure p"])
    assert version() == 99


def test_a_hotfix_that_a_later_revision_holds_never_goes_out_of_service(project, empty, staged):
    version = staged("procedure")
    load(empty, f"DROP PROCEDURE p; SET NAMES utf8mb4; {LONG_AGO} CREATE PROCEDURE p() SET @n = 3")
    project.release(p="CREATE PROCEDURE p() SET @n = 3")
    project.ok("upgrade", on=empty)
    assert (version(), empty.value(YEAR_CREATED)) == (3, 2001)


def test_diff_shows_a_line_for_a_line_and_flags_what_callers_feel(project, empty):
    body = "BEGIN\n" + "".join(f"    DO {n};\n" for n in range(40)) + "END"
    project.release(
        empty,
        a=f"CREATE PROCEDURE a() {body}",
        b="CREATE PROCEDURE b(n INT) DO 1",
        c="CREATE VIEW c AS SELECT 1 AS n",
    )
    idle = project.run("diff", "--exit-code", on=empty)
    assert (idle.status, idle.out) == (0, "Upgrading would do nothing.\n")
    assert [line.split()[0] for line in idle.err.splitlines()] == ["Target:"]
    project.edit("a", "DO 20", "DO 200")
    project.release()
    before, shown = described(empty), project.ok("diff", on=empty).splitlines()
    assert [line for line in shown if line[:2] in ("- ", "+ ")] == ["-    DO 20;", "+    DO 200;"]
    assert len(shown) < 16

    owner = empty.account().username
    project.write(
        b=f"CREATE DEFINER={owner} PROCEDURE b(n BIGINT) SQL SECURITY INVOKER DO 1", c=None
    )
    flags = ["from (n INT) to (n BIGINT)", f"to {owner}@%", "DEFINER to INVOKER", "it is dropped"]
    edits = project.refused("diff", "--exit-code", on=empty, status=1).partition("Not yet in")[2]
    assert all(flag in edits for flag in flags)
    project.release()
    assert all(flag in project.ok("diff", on=empty) for flag in flags)
    assert described(empty) == before


def test_many_new_routines_are_whole_after_a_cut_or_a_failure(project, empty, cut_after):
    many = "".join(f"CREATE PROCEDURE p{n}() DO {n};\n" for n in range(80))
    too_long = f"CREATE PROCEDURE z() COMMENT '{'x' * 70_000}' DO 0;"  # PREPARE lets this pass
    project.release(many=many, z=too_long)
    assert "procedure z" in project.refused("upgrade", on=empty)
    assert described(empty) == set()
    next(project.path.glob("migrations/sql/*/z.sql")).write_text("CREATE PROCEDURE z() DO 0")
    with cut_after(40) as cut:
        project.ok("upgrade", on=empty)
    assert cut
    project.ok("upgrade", on=empty)
    assert "All 81 objects" in project.ok("check", on=empty)
    project.ok("downgrade", "base", on=empty)
    assert described(empty) == set()
