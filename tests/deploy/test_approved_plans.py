"""`upgrade --plan` runs what was approved, and the log tells from which commit."""

import json
import subprocess

import pytest

from tests.support.schemas import load

F = "CREATE FUNCTION f() RETURNS INT NO SQL RETURN {}"


@pytest.fixture
def approved(project, empty):
    load(empty, "CREATE TABLE t (n INT, m INT)")
    project.release(empty, f=F.format(1))
    project.write(f=F.format(2))
    project.steps("r2", before="-- lifekit: allow loss\nALTER TABLE t DROP m;")
    (project.path / "plan.json").write_text(project.run("diff", "--json", on=empty).out)
    return "upgrade", "--plan", "plan.json", "--overwrite"


def test_the_approved_plan_runs_and_a_rerun_has_nothing_to_do(project, empty, approved):
    for _ in range(2):
        project.ok(*approved, on=empty)
        assert empty.value("SELECT f()") == 2


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


CHANGES = {
    "would run upgrade r2, upgrade r3": lambda project, _: project.freeze("r3", f=F.format(3)),
    "replace function f: its frozen file was edited": lambda project, _: edit(
        project.path / "migrations/sql/r2/f.sql", "2", "7"
    ),
    "before.sql: its frozen file was edited": lambda project, _: edit(
        project.frozen_step("r2", "before"), "DROP m", "DROP n"
    ),
    "its Python file was edited": lambda project, _: project.run_first(
        next(project.path.rglob("r2_*.py")), "op.execute('DO 1')"
    ),
    "the live object has changed": lambda _, db: load(db, "DROP FUNCTION f;" + F.format(9)),
    "would now create function f": lambda _, db: db.sql("DROP FUNCTION f"),
    "would now destroy": lambda _, db: db.sql("INSERT INTO t VALUES (1, 1)"),
    "is no plan": lambda project, _: (project.path / "plan.json").write_text("[]"),
}


@pytest.mark.parametrize("how", CHANGES)
def test_another_plan_is_refused_and_the_message_says_how(project, empty, approved, how):
    CHANGES[how](project, empty)
    assert how in project.refused(*approved, on=empty)
    assert empty.revision() != "r2"


def test_each_of_many_targets_has_its_own(project, tenants):
    project.freeze("r1", f=F.format(1))
    project.ok("upgrade", on=tenants[0])
    project.freeze("r2", f=F.format(2))
    (project.path / "plan.json").write_text(project.run("diff", "--json", *tenants.target).out)
    tenants[0].sql("DROP FUNCTION f")
    command = ("upgrade", "--plan", "plan.json", *tenants.target)
    assert "would now create function f" in project.refused(*command)
    assert not tenants[1].objects()
    project.ok("repair", on=tenants[0])
    project.ok(*command)
    assert tenants.revisions() == ["r2"] * 5


def test_the_log_has_the_commit(project, empty):
    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.check_output(command, cwd=project.path, text=True).strip()

    project.release(empty, f=F.format(1))
    project.release(f=F.format(2))
    (project.path / ".gitignore").write_text("scratch/\n")
    (project.path / "migrations/scratch").mkdir()
    (project.path / "migrations/scratch/note").touch()
    for command in ("init -q", "add .", "commit -qm Release"):
        git(*command.split())
    project.ok("upgrade", on=empty)
    project.release(empty, f=F.format(3))
    (project.path / ".gitignore").write_text("migrations/\n")
    git("rm", "-rq", "--cached", "migrations")
    project.release(empty, f=F.format(4))
    commit, entries = (
        git("rev-parse", "HEAD"),
        json.loads(project.run("log", "--json", on=empty).out),
    )
    assert [each["commit"] for each in entries] == [None, f"{commit}-dirty", commit, None]
    assert len({each["operator"] for each in entries}) == 1


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ('sql_mode = "ANSI_QUOTES"', "its sql_mode would be ANSI_QUOTES"),
        ('[tool.lifekit.definers]\n"*" = "mysql.sys@localhost"', "its definer would be mysql.sys"),
    ],
)
def test_a_setting_that_changes_what_is_created_needs_a_new_plan(project, empty, setting, said):
    project.freeze("r1", f=F.format(1))
    (project.path / "plan.json").write_text(project.run("diff", "--json", on=empty).out)
    edit(project.path / "pyproject.toml", "\n[tool.alembic]", f"{setting}\n[tool.alembic]")
    assert said in project.refused("upgrade", "--plan", "plan.json", on=empty)
