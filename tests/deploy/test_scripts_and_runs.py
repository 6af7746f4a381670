"""A script leaves what a later run needs, and stops where a run would have done better."""

import pytest

from tests.support.schemas import load


def script(project, *arguments):
    return project.run(*arguments, "--sql").out


def test_op_calls_run_again_after_a_script_has_undone_their_revision(project, empty):
    empty.sql("CREATE TABLE t (n INT)")
    project.freeze("r1", p="CREATE PROCEDURE p() DO 1")
    revision = project.freeze("r2", p="CREATE PROCEDURE p() DO 2")
    project.run_first(revision, 'op.execute("INSERT INTO t VALUES (1)")')
    project.ok("upgrade", on=empty)
    load(empty, script(project, "downgrade", "r2:r1"))
    project.ok("upgrade", on=empty)
    assert empty.value("SELECT COUNT(*) FROM t") == 2


def test_a_script_does_not_repeat_the_op_calls_of_a_failed_run(project, empty):
    empty.sql("CREATE TABLE t (n INT)")
    project.freeze("r1", p="CREATE PROCEDURE p() DO 1")
    revision = project.freeze("r2", p="CREATE PROCEDURE p() DO 2")
    calls = ("INSERT INTO t VALUES (1)", "CREATE TABLE u (n INT)", "INSERT INTO gone VALUES (1)")
    project.run_first(revision, *(f"op.execute({each!r})" for each in calls))
    project.refused("upgrade", on=empty)
    with pytest.raises(AssertionError, match="revision r2 is half done"):
        load(empty, script(project, "upgrade", "r1:r2"))
    assert empty.value("SELECT COUNT(*) FROM t") == 1


@pytest.mark.parametrize("grant", ["EXECUTE ON PROCEDURE p", "SELECT ON v"])
def test_a_script_does_not_claim_a_grant_that_is_held(project, empty, role, grant):
    account = role(empty, "deployer").username
    project.freeze("r1", p="CREATE PROCEDURE p() DO 1", v="CREATE VIEW v AS SELECT 1 AS n")
    project.ok("upgrade", on=empty)
    project.freeze("r2", grants=f"GRANT {grant} TO {account};")
    empty.sql(f"GRANT {grant} TO {account}")
    with pytest.raises(AssertionError, match="is held already"):
        load(empty, script(project, "upgrade", "r1:r2"))
    empty.sql(f"REVOKE {grant} FROM {account}")
    load(empty, script(project, "upgrade", "r1:r2"))
    project.ok("check", on=empty)


def test_a_line_that_begins_with_the_word_delimiter_survives_the_client(project, empty):
    project.freeze("r1", p="CREATE PROCEDURE p(delimiter INT) SELECT\ndelimiter\nanswer")
    load(empty, script(project, "upgrade"))
    assert empty.tool("mysql", stdin="CALL p(7)").split() == ["answer", "7"]
    project.ok("check", on=empty)
