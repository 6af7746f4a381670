"""What `diff` prints is what `upgrade` does, and a script leaves the same database."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from lifekit.deploy import runner
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from tests.deploy.test_joining import join, plain_url
from tests.support.sandbox import Sandbox
from tests.support.schemas import described, load

FORMS = {
    "procedure": "CREATE PROCEDURE {} () DO {}",
    "function": "CREATE FUNCTION {} () RETURNS INT NO SQL RETURN {}",
    "view": "CREATE VIEW {} AS SELECT COUNT(*) + {} AS n FROM t",
    "trigger": "CREATE TRIGGER {} BEFORE INSERT ON t FOR EACH ROW SET NEW.n = {}",
    "event": "CREATE EVENT {} ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO {}",
}
OBJECTS = [(kind, f"{kind}_{n}") for kind in FORMS for n in (1, 2)]


def plan(project, sandbox, *arguments):
    return json.loads(project.run("diff", "--json", *arguments, on=sandbox).out)


def steps_of(planned):
    return [
        (
            move["action"],
            move["revision"],
            [f"{o['verb']} {o['kind']} {o['name']}" for o in move["operations"]],
        )
        for move in planned["moves"]
    ]


def logged(project, sandbox):
    entries = json.loads(project.run("log", "--json", "-n", 99, on=sandbox).out)[::-1]
    return [(entry["action"], entry["revision"], entry["objects"]) for entry in entries]


@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(n, marks=pytest.mark.slow) for n in range(5, 80))]
)
def test_the_printed_plan_is_what_is_done(project, empty, other, cut_after, seed):
    chance = random.Random(seed)
    for number in range(4):
        files = {}
        for kind, name in chance.sample(OBJECTS, 4):
            is_dropped = project.file(name).exists() and chance.random() < 0.3
            files[name] = None if is_dropped else FORMS[kind].format(name, number)
        project.freeze(f"r{number}", **files)
    for sandbox in (empty, other):
        sandbox.sql("CREATE TABLE t (n INT)")
    project.ok("upgrade", f"r{chance.randrange(3)}", on=empty)
    if chance.random() < 0.7:
        with cut_after(chance.randrange(2, 14)):
            project.run(*chance.choice([["upgrade"], ["downgrade", "-1"]]), on=empty)
    for kind, name in chance.sample(OBJECTS, chance.randrange(3)):
        empty.sql(f"DROP {kind} IF EXISTS {name}")
        if chance.random() < 0.7:
            empty.sql(FORMS[kind].format(name, chance.choice([1, 2, 3, 99])))

    goal = chance.choice(["head", "+1"]) if empty.revision() != "r3" else "head"
    before, entries = described(empty), len(logged(project, empty))
    if refusals := plan(project, empty, goal)["refusals"]:
        assert refusals[0] in project.refused("upgrade", goal, on=empty)
    planned = plan(project, empty, goal, "--overwrite")
    tidied = {row for row in before if row[1] != "lk_trial"}  # which a cut may have left
    assert planned["refusals"] == []
    assert described(empty) in (before, tidied)
    project.ok("upgrade", goal, "--overwrite", on=empty)
    assert logged(project, empty)[entries:] == steps_of(planned)

    project.ok("upgrade", "--overwrite", on=empty)
    project.ok("repair", on=empty)
    load(other, project.run("upgrade", "--sql").out)
    managed = {row[1] for row in described(other)}
    assert {row for row in described(empty) if row[1] in managed} == described(other)


def test_a_downgrade_that_timed_out_is_in_the_plan(project, empty):
    for n in (1, 2):
        project.release(empty, f=FORMS["function"].format("f", n))
    blocker = empty.client()
    blocker("START TRANSACTION")
    blocker("SELECT f()")
    project.refused("downgrade", "-1", "--lock-timeout", 1, on=empty)
    blocker("COMMIT")
    assert "first take back" in project.refused("diff", "--exit-code", on=empty, status=1)


def test_a_hand_made_view_that_equals_its_file_is_adopted_by_both(project, empty):
    load(empty, "CREATE TABLE t (n INT); " + FORMS["view"].format("v", 1))
    project.release(v=FORMS["view"].format("v", 1))
    assert "adopt view v" in project.ok("diff", on=empty)
    assert "could not be asked" in str(plan(project, empty.account("SELECT, SHOW VIEW ON {db}.*")))
    assert "Adopted" in project.ok("upgrade", on=empty)


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_script_stops_at_a_database_that_is_elsewhere(folder, empty, is_joined):
    if is_joined:
        env = join(folder, plain_url(empty, "pymysql"))
        env.write_text(env.read_text().replace("url=url,", "url=url, version_table='ours',"))
    else:
        folder.ok("init")
    for n in (1, 2, 3):
        folder.freeze(f"r{n}", f=FORMS["function"].format("f", n))
    folder.ok("upgrade", on=empty)
    script = folder.run("upgrade", "r1:r2", "--sql", "--lock-timeout", 7).out
    assert ("GET_LOCK" in script, "lock_wait_timeout = 7" in script) == (True, True)
    with pytest.raises(AssertionError, match="starts from revision r1"):
        load(empty, script)
    assert empty.value("SELECT f()") == 3
    folder.ok("downgrade", "r1", on=empty)
    assert load(empty, script).value("SELECT f()") == 2


@pytest.mark.parametrize("way", ["renamed", "inline"])
def test_the_guard_and_the_log_need_no_list_called_changes(project, empty, way):
    project.freeze("r1", f=FORMS["function"].format("f", 1))
    project.ok("upgrade", on=empty)
    revision = project.freeze("r2", f=FORMS["function"].format("f", 2))
    text = revision.read_text().replace("changes", "edits")
    if way == "inline":
        text = text.replace("edits = [", "edits = lambda: [").replace("(edits)", "(edits())")
    revision.write_text(text)
    load(empty, "DROP FUNCTION f;" + FORMS["function"].format("f", 99))
    assert "would destroy" in project.refused("upgrade", on=empty)
    assert ("in no list" in project.ok("upgrade", "--overwrite", on=empty)) == (way == "inline")
    assert logged(project, empty)[-1] == ("upgrade", "r2", ["replace function f"])
    assert "RETURN 99" in project.ok("log", on=empty)


def test_a_revision_that_does_not_deploy_what_it_lists_fails(project, empty):
    revision = project.freeze("r1", f=FORMS["function"].format("f", 1))
    revision.write_text(revision.read_text().replace("apply(changes)", "pass"))
    assert "its code does not deploy that" in project.refused("upgrade", on=empty)
    assert empty.revision() is None


def test_threads_may_upgrade_at_once(project, server_url):
    project.release(f=FORMS["function"].format("f", 1))
    here = Project.containing(project.path)

    def deploy(_):
        with Sandbox(server_url) as sandbox:
            runner.upgrade(Settings(sandbox.url), "head", here)
            return sandbox.value("SELECT f()")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(deploy, range(8))) == [1] * 8


def test_migrations_without_their_pyproject_are_not_the_board(
    project, empty, tmp_path, monkeypatch
):
    project.release(f=FORMS["function"].format("f", 1))
    shutil.copytree(project.path / "migrations", tmp_path / "shipped" / "migrations")
    with pytest.raises(DeployError, match=r"ship its pyproject\.toml"):
        runner.upgrade(Settings(empty.url), "head", tmp_path / "shipped" / "migrations")
    monkeypatch.chdir(tmp_path / "shipped")
    assert "ship its pyproject.toml" in project.refused("upgrade", on=empty)
    assert empty.objects() == {}
