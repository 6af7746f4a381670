"""What the commands say in a project is so."""

import json
import sys

import pytest

from tests.support.sandbox import Sandbox
from tests.support.schemas import load


def test_status_shows_the_revision_what_is_pending_and_what_is_edited(project, empty):
    project.freeze("one", p="CREATE PROCEDURE p() DO 1")
    assert "pending   one" in project.ok("status", on=empty)
    project.ok("upgrade", on=empty)
    project.freeze("two", p="CREATE PROCEDURE p() DO 2")
    project.write(q="CREATE PROCEDURE q() DO 1")
    status = json.loads(project.run("status", "--json", on=empty).out)
    assert [status[key] for key in ("revision", "pending", "edited")] == [
        "one",
        ["two"],
        ["procedure q"],
    ]


@pytest.mark.parametrize("command", ["upgrade", "check", "lint", "repair"])
def test_an_edit_that_is_in_no_revision_is_mentioned(project, empty, command):
    project.release(empty, p="CREATE PROCEDURE p() DO 1")
    assert "Note" not in project.ok(command, on=empty)
    project.write(p="CREATE PROCEDURE p() SELECT * FROM tpyo")
    assert "no revision holds the edits of procedure p" in project.ok(command, on=empty)
    project.write(p="CRAETE PROCEDURE p() DO 1")
    assert "p.sql, line 1" in project.ok(command, on=empty)


def test_urls_that_differ_are_refused(project, empty, other):
    project.release(p="CREATE PROCEDURE p() DO 1")
    for before in ([], ["--url", empty]):
        said = project.refused(
            *before, "upgrade", *([] if before else ["--url", empty]), "--url", other
        )
        assert "--url is given twice" in said
    assert (empty.objects(), other.objects()) == ({}, {})


@pytest.mark.parametrize("theirs", ["TABLE t (id INT PRIMARY KEY)", "PROCEDURE p() DO 1"])
def test_life_is_not_added_to_someones_database_unasked(folder, either_url, theirs):
    with Sandbox(either_url) as sandbox:
        sandbox.sql(f"CREATE {theirs}")
        before = sandbox.objects()
        assert "--board" in folder.refused("upgrade", "0001", on=sandbox)
        assert "--board" in folder.refused(
            "upgrade", "0001", "--target", f"{sandbox}".replace(sandbox.name, f"{sandbox.name}*")
        )
        assert (
            b"--board"
            in sandbox.attempt("mysql", stdin=folder.run("upgrade", "0001", "--sql").out).stderr
        )
        assert sandbox.objects() == before
        folder.ok("upgrade", "0001", "--board", on=sandbox)
        folder.ok("upgrade", "0002", on=sandbox)


def test_grants_are_the_projects_and_enough_for_its_definers(project, private):
    assert "has no role viewer" in project.refused("grants", "viewer", "x", on=private)
    definer, deployer = private.account("ALL ON {db}.*"), private.account("SELECT ON {db}.*")
    project.release(p=f"CREATE DEFINER = {definer.username} PROCEDURE p() DO 1")
    private.sql(f"GRANT CREATE ROUTINE, ALTER ROUTINE ON {private.name}.* TO {deployer.username}")
    said = project.refused("upgrade", on=deployer)
    assert ("GRANT CREATE, INSERT" in said, "GRANT SET" in said) == (True, True), said
    private.sql(f"REVOKE ALL PRIVILEGES, GRANT OPTION FROM {deployer.username}")
    load(private, project.run("grants", "deployer", deployer.username, on=private).out)
    project.ok("upgrade", on=deployer)
    project.ok("check", on=deployer)


def test_the_alembic_table_of_pyproject_counts(project, empty, monkeypatch):
    project.configure(
        'recursive_version_locations = true\nfile_template = "v_%%(rev)s"\n'
        '[[tool.alembic.post_write_hooks]]\nname = "mark"\ntype = "exec"\n'
        f'executable = "{sys.executable}"\n'
        "options = \"-c 'import sys; print(chr(35), file=open(sys.argv[1], chr(97)))' REVISION_SCRIPT_FILENAME\""
    )
    for name in ("one", "two"):
        project.write(p=f"CREATE PROCEDURE p() DO '{name}'")
        project.ok("revision", "--rev-id", name)
    versions = project.path / "migrations" / "versions"
    assert (versions / "v_two.py").read_text().endswith("#\n")
    (versions / "2027").mkdir()
    (versions / "v_two.py").rename(versions / "2027" / "v_two.py")
    monkeypatch.chdir(project.path / "procedures")
    assert "is at revision two" in project.ok("upgrade", on=empty)
