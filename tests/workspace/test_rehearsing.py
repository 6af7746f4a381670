"""A rehearsal reaches no database but its own."""

import pytest

from tests.deploy.test_joining import join, plain_url
from tests.support.sandbox import LIFEKIT, Sandbox, finish, spawn
from tests.support.schemas import load

WAYS_OUT = {
    "op": ("CREATE PROCEDURE p() DO 1", "op.execute('TRUNCATE {real}.queue')"),
    "routine": ("CREATE PROCEDURE p() DELETE FROM {real}.queue", "op.execute('CALL p()')"),
    "trigger": (
        "CREATE TRIGGER p AFTER INSERT ON t FOR EACH ROW DELETE FROM `{real}` . queue",
        "op.execute('INSERT INTO t VALUES (1)')",
    ),
    "another's routine": (
        "CREATE PROCEDURE p() DO 1",
        "op.execute('CREATE DEFINER = {root} PROCEDURE q() DELETE FROM {real}.queue'); op.execute('CALL q()')",
    ),
    "use": ("CREATE PROCEDURE p() DO 1", "op.execute('USE {real}'); op.execute('TRUNCATE queue')"),
}


@pytest.fixture
def real(private):
    return load(private, "CREATE TABLE queue (n INT); INSERT INTO queue VALUES (1), (2), (3)")


@pytest.mark.parametrize("may_create_users", [True, False])
@pytest.mark.parametrize("way", WAYS_OUT)
def test_no_way_leads_to_a_real_table(project, real, way, may_create_users):
    text, call = (each.format(real=real.name, root="root@localhost") for each in WAYS_OUT[way])
    project.run_first(project.freeze("one", p=text), "op.execute('CREATE TABLE t (n INT)')")
    project.run_first(project.freeze("two", z="CREATE PROCEDURE z() DO 1"), call)
    account = real.url if may_create_users else real.account("ALL ON `lk%`.*", "ALL ON {db}.*")
    before = real.sql("SHOW DATABASES"), real.sql("SELECT User FROM mysql.user")
    said = project.refused("rehearse", on=account, status=1)
    assert real.value("SELECT COUNT(*) FROM queue") == 3
    assert "no database but its own" in said or "was not run" in said or "USE would" in said
    assert (real.sql("SHOW DATABASES"), real.sql("SELECT User FROM mysql.user")) == before


def test_a_joined_project_that_names_its_schema(folder, real):
    env = join(folder, plain_url(real, "pymysql"))
    env.write_text(env.read_text().replace("'ours'", f"'ours', version_table_schema='{real.name}'"))
    revision = folder.freeze("one", p="CREATE PROCEDURE p() DO 1")
    folder.run_first(revision, f"op.drop_table('queue', schema='{real.name}')")
    assert "no database but its own" in folder.refused("rehearse", on=real, status=1)
    assert real.value("SELECT COUNT(*) FROM queue") == 3


def test_an_account_that_may_not_create_users_still_rehearses(project, private):
    project.release(p="CREATE PROCEDURE p() DO 1")
    project.release(p="CREATE PROCEDURE p() DO 2")
    said = project.ok("rehearse", on=private.account("ALL ON `lk%`.*", "SELECT ON *.*"))
    assert ("passed" in said, "grants" in said) == (True, False)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("CREATE VIEW v AS SELECT * FROM elsewhere.t", "no database but its own"),
        ("SET sql_mode = 'NO_SUCH_MODE'; CREATE PROCEDURE p() DO 1", "rehearse on one"),
        ("CREATE PROCEDURE p() FOR FOR", "rehearse on one"),
    ],
)
def test_the_advice_fits_a_rehearsal(project, empty, text, advice):
    project.release(p=text)
    said = project.refused("rehearse", on=empty, status=1)
    assert (advice in said, "lifekit upgrade" in said, "resumes" in said) == (True, False, False)


def test_the_account_changes_no_setting_and_still_gets_its_triggers(project, either_url):
    trigger = "CREATE TRIGGER {} BEFORE INSERT ON t FOR EACH ROW SET NEW.id = f()"
    project.write(f="CREATE FUNCTION f() RETURNS INT NO SQL RETURN 1", g=trigger.format("g"))
    project.steps(
        "one",
        before="CREATE TABLE t (id INT PRIMARY KEY)",
        after=trigger.format("h"),
        undo="DROP TRIGGER h",
    )
    revision = project.freeze(
        "two", f="CREATE FUNCTION f() RETURNS INT NO SQL RETURN 2", g=trigger.format("g") + " + 1"
    )
    project.run_first(
        revision,
        "op.execute('CREATE FUNCTION IF NOT EXISTS k() RETURNS INT NO SQL RETURN 3')",
        "op.execute('DROP FUNCTION k')",
    )
    with Sandbox(either_url) as server:
        assert "passed" in project.ok("rehearse", "--down-to", "one", on=server)
        before = server.value("SELECT @@GLOBAL.max_error_count")
        project.steps("three", before="SET GLOBAL max_error_count = 77", undo="")
        project.refused("rehearse", "--down-to", "one", on=server, status=1)
        assert server.value("SELECT @@GLOBAL.max_error_count") == before


def test_the_next_run_clears_away_what_a_killed_one_has_left(project, private):
    before = private.sql("SHOW DATABASES"), private.sql("SELECT User FROM mysql.user")
    revision = project.freeze("one", p="CREATE PROCEDURE p() DO 1")
    text = revision.read_text()
    project.run_first(
        revision, "op.get_bind().exec_driver_sql('DO 1')", "__import__('os')._exit(9)"
    )
    assert finish(spawn(*LIFEKIT, "rehearse", "--url", private))[0] == 9
    revision.write_text(text)
    project.ok("rehearse", on=private)
    assert (private.sql("SHOW DATABASES"), private.sql("SELECT User FROM mysql.user")) == before


def test_dev_gets_an_account_whatever_its_name(project, private):
    project.write(p="CREATE PROCEDURE p() DO 1")
    name = f"lk_dev_{private.name}_with_a_long_name"
    project.ok("dev", on=private.url.set(database=name))
    definer = private.value(
        "SELECT DEFINER FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = %s", name
    )
    private.sql(f"DROP DATABASE {name}")
    assert definer.startswith("lk_dev_")
    private.sql("DROP USER %s@%s", *definer.split("@"))
