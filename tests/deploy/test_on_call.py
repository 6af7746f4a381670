"""What someone needs at night: the list of revisions, a true log, and a safe hotfix."""

import json
import subprocess

from tests.support.sandbox import as_text
from tests.support.schemas import load

P = "CREATE PROCEDURE {}() SELECT {}"


def git(project, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(
        ["git", *identity, *arguments], cwd=project.path, check=True, capture_output=True
    )


def commit(project):
    git(project, "add", "--all")
    git(project, "commit", "--message", "A change")


def test_history_lists_the_revisions_and_log_takes_many_targets(project, empty, other):
    project.freeze("one", "-m", "Add p", p=P.format("p", 1))
    project.ok("upgrade", on=empty)
    project.freeze("two", "-m", "Add q", q=P.format("q", 1))
    assert project.run("history", on=empty).out == "applied  one  Add p\npending  two  Add q\n"
    project.ok("upgrade", on=other)
    targets = [part for each in (empty, other) for part in ("--target", as_text(each.url))]
    logged = json.loads(project.run("log", "--json", *targets).out)["targets"]
    assert sorted(len(each["entries"]) for each in logged) == [1, 2]
    assert "create procedure q" in project.ok("log", *targets)


def test_the_log_of_a_failed_run_has_only_what_it_did(project, empty):
    project.write(
        a="CREATE VIEW a AS SELECT 1 AS n",
        b="CREATE VIEW b AS SELECT gone FROM a",
        p=P.format("p", 1),
    )
    project.steps("one", before="DO 1", after="DO 2")
    project.refused("upgrade", on=empty)
    assert json.loads(project.run("log", "--json", on=empty).out)[0]["objects"] == [
        "run step before/1_before.sql",
        "create view a",
        "put back view a",
    ]


def test_the_manuals_hotfix_ships_nothing_else_from_main(project, empty):
    git(project, "init", "--initial-branch", "main")
    (project.path / ".gitignore").write_text("__pycache__\n")
    project.freeze("one", p=P.format("p", 1), q=P.format("q", 1))
    commit(project)
    project.ok("upgrade", on=empty)
    project.freeze("unapproved", q=P.format("q", 2))
    commit(project)
    project.write(p=P.format("p", 5))
    said = project.refused("revision", "--head", "one")
    assert ("git commit" in said, "splice" in said) == (True, False)
    git(project, "checkout", ".")
    load(empty, f"DROP PROCEDURE p; {P.format('p', 9)}")

    deployed = json.loads(project.run("log", "--json", on=empty).out)[0]["commit"]
    git(project, "switch", "--create", "hotfix", deployed)
    project.ok("pull", on=empty)
    project.freeze("hotfix")
    commit(project)
    project.ok("upgrade", on=empty)
    assert [empty.tool("mysql", "-Ne", f"CALL {name}()") for name in "pq"] == ["9\n", "1\n"]
    git(project, "switch", "main")
    git(project, "merge", "hotfix")
    project.freeze("merged")
    project.ok("upgrade", on=empty)
    assert [empty.tool("mysql", "-Ne", f"CALL {name}()") for name in "pq"] == ["9\n", "2\n"]


def test_pull_skips_other_tools_tables_and_prints_a_tables_difference(project, empty, other):
    names = ("t", "flyway_schema_history", "DATABASECHANGELOG", "goose_db_version")
    load(empty, "".join(f"CREATE TABLE {name} (id INT PRIMARY KEY);" for name in names))
    assert project.ok("pull", on=empty).count("another migration tool") == 3
    for each in (empty, other):
        project.ok("upgrade", on=each)
    assert [name for name in names if other.sql("SHOW TABLES LIKE %s", name)] == ["t"]
    load(empty, "ALTER TABLE t ADD fee INT; CREATE TABLE u (id INT); DROP TABLE goose_db_version")
    printed = project.run("pull", on=empty).out
    assert ("+  `fee` int" in printed, "CREATE TABLE `u`" in printed, "goose" in printed) == (
        True,
        True,
        False,
    )
