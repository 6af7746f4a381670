"""A rehearsal reaches no database but its own."""

import pytest

from tests.projects.test_joining import join, plain_url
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
    assert "no database but its own" in said or "was not run" in said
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
