"""What the commands say in a project is so."""

import json
import os
import pty
import sys

import pytest

from tests.support.sandbox import LIFEKIT, as_text, finish, spawn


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
    said = project.refused("history", on=empty)
    assert ("lifekit log" in said, "migrated" in said) == (True, False)


@pytest.mark.parametrize("command", ["upgrade", "check", "lint", "repair"])
def test_an_edit_that_is_in_no_revision_is_mentioned(project, empty, command):
    project.release(empty, p="CREATE PROCEDURE p() DO 1")
    assert "Note" not in project.ok(command, on=empty)
    project.write(p="CREATE PROCEDURE p() SELECT * FROM tpyo")
    assert "no revision holds the edits of procedure p" in project.ok(command, on=empty)
    project.write(p="CRAETE PROCEDURE p() DO 1")
    assert "p.sql, line 1" in project.ok(command, on=empty)


def test_a_repeated_url_is_mentioned(project, empty, other):
    project.release(p="CREATE PROCEDURE p() DO 1")
    for before in ([], ["--url", empty]):
        said = project.ok(*before, "upgrade", *([] if before else ["--url", empty]), "--url", other)
        assert "Only the last one" in said
    assert (empty.objects(), "p()" in other.objects()) == ({}, True)


def test_life_is_not_added_to_a_projects_database_unasked(project, empty, tmp_path):
    project.release(empty, p="CREATE PROCEDURE p() DO 1")
    before, (ours, theirs) = empty.objects(), pty.openpty()
    command = (*LIFEKIT, "upgrade", "0001", "--url", as_text(empty.url))
    os.write(ours, b"n\n")
    assert spawn(*command, cwd=tmp_path, stdin=theirs, stderr=theirs).wait() == 2
    assert (b"Add Life" in os.read(ours, 9999), empty.objects()) == (True, before)
    status, _, err = finish(spawn(*command, cwd=tmp_path))
    after_target = err.partition("\n")[2]
    assert status == 0
    assert after_target.startswith("Warning: this database holds a lifekit project")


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
