"""What `diff` prints is what `upgrade` does, and a script leaves the same database."""

import json
import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from lifekit.deploy import runner
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from tests.deploy.test_joining import join, plain_url
from tests.support.general_log import received
from tests.support.sandbox import Sandbox
from tests.support.schemas import described, load

FORMS = {
    "procedure": "CREATE PROCEDURE {} () DO {}",
    "function": "CREATE FUNCTION {} () RETURNS INT NO SQL RETURN {}",
    "view": "CREATE VIEW {} AS SELECT COUNT(*) + {} AS n FROM t",
    "trigger": "CREATE TRIGGER {} BEFORE INSERT ON t FOR EACH ROW SET NEW.n = {}",
    "event": "CREATE EVENT {} ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO {}",
}
OBJECTS = [(kind, f"{kind}_{n}") for kind in FORMS for n in (1, 2)] + [("trigger", "trigger_3")]
DDL = re.compile(
    r"(?:^|\n;)(CREATE|ALTER|DROP)\b[^(]*?\b(PROCEDURE|FUNCTION|VIEW|TRIGGER|EVENT|TABLE) (?!IF NOT)(?:IF EXISTS )?`?(\w+)"
)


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


def swap_on(sandbox):
    return ["CREATE"] if sandbox.is_mariadb else ["DROP", "CREATE"]


def promised(planned, sandbox):
    """The statements that a plan's lines stand for, by the runbook's table of methods."""
    replacing = {"view": ["CREATE"], "event": ["ALTER"], "trigger": ["DROP", "CREATE"]}
    for move in planned["moves"]:
        yield "a revision begins"
        for each in move["operations"]:
            replaced = replacing.get(each["kind"], swap_on(sandbox))
            verbs = {
                "create": ["CREATE"],
                "drop": ["DROP"],
                "replace": replaced,
                "recreate": replaced,
            }
            yield from (
                f"{v} {each['kind'].upper()} {each['name']}" for v in verbs.get(each["verb"], ())
            )
            # A hold queues a CREATE that is bound to fail.
            for kind, name in re.findall(r"(procedure|function) (\w+)", each["name"]):
                yield from [f"CREATE {kind.upper()} {name}"] * (each["verb"] == "hold")
            yield from ["the user's own"] * each.get("statements", 0)


def changes_among(statements, sandbox):
    """Those that reach more than lifekit's own tables and scratch objects."""
    for text in statements:
        if text.startswith(("INSERT INTO `lk_log`", "DO 'mine")):
            yield "the user's own" if text.startswith("DO") else "a revision begins"
        for verb, kind, name in DDL.findall(text):
            if not name.startswith(("lk_", "alembic_")):
                # A routine whose code is right already is replaced by ALTER.
                is_altered = verb == "ALTER" and kind != "EVENT"
                yield from (
                    f"{v} {kind} {name}" for v in (swap_on(sandbox) if is_altered else [verb])
                )


def text_of(kind, name, number, chance, project):
    """Some call a helper whose name comes later, and some triggers ask for another place."""
    text = FORMS[kind].format(name, number)
    if name == "procedure_1" and chance.random() < 0.5:
        return text.replace("DO", "IF 0 THEN CALL procedure_2(); DO") + "; END IF"
    if name == "trigger_2" and project.file("trigger_3").exists() and chance.random() < 0.5:
        return text.replace("ROW", f"ROW {chance.choice(['FOLLOWS', 'PRECEDES'])} trigger_3")
    return text


@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(n, marks=pytest.mark.slow) for n in range(5, 80))]
)
def test_the_printed_plan_is_what_the_server_receives(project, private, other, cut_after, seed):
    chance, empty = random.Random(seed), private
    for number in range(4):
        files = {}
        for kind, name in chance.sample(OBJECTS, 5):
            may_go = project.file(name).exists() and name not in ("procedure_2", "trigger_3")
            is_dropped = may_go and chance.random() < 0.3
            files[name] = None if is_dropped else text_of(kind, name, number, chance, project)
        project.write(**files)
        phases = chance.sample(["before", "after"], chance.randrange(3) if number == 3 else 0)
        project.steps(f"r{number}", **dict.fromkeys(phases, "DO 'mine 1'; DO 'mine 2';"))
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
    with received(empty) as statements:
        project.ok("upgrade", goal, "--overwrite", on=empty)
    assert list(changes_among(statements, empty)) == list(promised(planned, empty))
    assert logged(project, empty)[entries:] == steps_of(planned)

    project.ok("upgrade", "--overwrite", on=empty)
    project.ok("repair", on=empty)
    load(other, project.run("upgrade", "--sql").out)
    managed = {row[1] for row in described(other)}
    assert {row for row in described(empty) if row[1] in managed} == described(other)


def upgraded_as_planned(project, sandbox):
    """Gives the plan's lines, which the server's log and lifekit's have both borne out."""
    planned = plan(project, sandbox)
    with received(sandbox) as statements:
        assert "since the plan was made" not in project.ok("upgrade", on=sandbox)
    assert list(changes_among(statements, sandbox)) == list(promised(planned, sandbox))
    return steps_of(planned)[-1][2]


def test_a_new_helper_stands_before_its_caller(project, private):
    project.release(private, p="CREATE PROCEDURE p() DO 1")
    project.release(p="CREATE PROCEDURE p() CALL z()", z="CREATE PROCEDURE z() DO 2")
    shown = project.ok("diff", on=private)
    assert shown.index("create procedure z") < shown.index("replace procedure p")
    lines = ["create procedure z", "replace procedure p"]
    assert upgraded_as_planned(project, private) == logged(project, private)[-1][2] == lines


def test_op_calls_stand_where_the_revision_sends_them(project, private):
    revision = project.freeze("r1", p="CREATE PROCEDURE p() DO 1")
    project.run_first(revision, "op.execute(\"DO 'mine 1'\")")
    calls = "apply(changes)\n    op.execute(\"DO 'mine 2'\")"
    revision.write_text(revision.read_text().replace("apply(changes)", calls))
    lines = ["run op calls", "create procedure p", "run op calls"]
    assert upgraded_as_planned(project, private) == lines
    assert logged(project, private)[-1][2] == ["DO 'mine 1'", "create procedure p", "DO 'mine 2'"]


@pytest.fixture
def reordered(project, private):
    """Triggers a, b and c are live, and the next revision moves a to the end, past b and c."""
    private.sql("CREATE TABLE t (n INT)")
    a, b, c = (FORMS["trigger"].format(name, 1) for name in "abc")
    project.freeze("r1", a=a, b=b.replace("ROW", "ROW FOLLOWS a"), c=c)
    project.ok("upgrade", on=private)
    project.freeze("r2", a=a.replace("ROW", "ROW FOLLOWS c"))
    return private


def test_a_trigger_that_only_moves_has_its_line(project, reordered):
    assert "recreate trigger b" in project.ok("diff", on=reordered)
    assert "recreate trigger b" in upgraded_as_planned(project, reordered)
    assert "recreate trigger b" in logged(project, reordered)[-1][2]
    assert [row[0] for row in reordered.sql("SHOW TRIGGERS")] == ["c", "a", "b"]


def test_a_trigger_that_only_moves_keeps_its_hotfix(project, reordered):
    reordered.sql("DROP TRIGGER b")
    reordered.sql(FORMS["trigger"].format("b", 99).replace("ROW", "ROW FOLLOWS a"))
    with pytest.raises(AssertionError, match="live trigger b is not the text of its revision"):
        load(reordered, project.run("upgrade", "r1:r2", "--sql").out)
    project.ok("upgrade", on=reordered)
    assert "99" in reordered.sql("SHOW CREATE TRIGGER b")[0][2]


def test_a_trigger_that_could_not_be_created_again_is_not_moved(project, reordered, role):
    deployer = role(reordered, "deployer")
    project.configure('[tool.lifekit.definers]\n"*" = "CURRENT_USER"')
    before = described(reordered)
    with reordered.globally(log_bin_trust_function_creators=1):
        said = project.refused("upgrade", "--overwrite", on=deployer)
    assert "trigger c is to have the definer" in said or "trigger b is to have the definer" in said
    assert described(reordered) == before


@pytest.mark.parametrize("work", ["swap", "step"])
def test_diff_shows_the_refusal_for_too_few_connections(project, empty, role, work):
    if empty.is_mariadb and work == "swap":
        pytest.skip("MariaDB replaces a routine in one statement")
    deployer = role(empty, "deployer")
    project.release(deployer, p="CREATE PROCEDURE p() DO 1")
    project.write(p=f"CREATE PROCEDURE p() DO {1 + (work == 'swap')}")
    project.steps("r2", **{"before": "DO 1;"} if work == "step" else {})
    empty.sql(f"ALTER USER {deployer.username} WITH MAX_USER_CONNECTIONS {1 + (work == 'swap')}")
    planned = plan(project, deployer)
    (refusal,) = planned["refusals"]
    assert refusal in project.refused("upgrade", on=deployer)
    assert [each["kind"] for each in planned["moves"][0]["operations"][0]["hazards"]] == [
        "connections"
    ]


def test_each_hazard_names_the_consent_that_lifts_it(project, empty):
    empty.sql("CREATE TABLE t AS SELECT 1 AS n")
    helper = "CREATE PROCEDURE z() DO 1"
    project.release(
        empty, f=FORMS["function"].format("f", 1), p="CREATE PROCEDURE p() CALL z()", z=helper
    )
    load(empty, "DROP FUNCTION f;" + FORMS["function"].format("f", 99))
    project.write(f=FORMS["function"].format("f", 2), z=None)
    project.steps("r2", before="DROP TABLE t;")
    actions = plan(project, empty)["moves"][0]["operations"]
    consents = {(a["name"], h["kind"]): h["consent"] for a in actions for h in a["hazards"]}
    assert consents == {
        ("before/1_before.sql", "data_loss"): "drop_tables",
        ("f", "hotfix"): "overwrite",
        ("z", "broken_callers"): "break_callers",
    }
    flags = [f"--{each.replace('_', '-')}" for each in consents.values()]
    assert [len(plan(project, empty, *flags[:n])["refusals"]) for n in range(4)] == [3, 2, 1, 0]


def test_a_run_says_where_it_departs_from_its_plan(project, empty):
    empty.sql("CREATE TABLE t (n INT)")
    project.release(empty, a=FORMS["trigger"].format("a", 1))
    project.write(a=FORMS["trigger"].format("a", 2))
    project.steps("r2", before="DROP TABLE t; CREATE TABLE t (n BIGINT);")
    said = project.ok("upgrade", on=empty)
    assert "will create trigger a, where the plan was to replace trigger a" in said
    assert logged(project, empty)[-1][2] == ["run step before/1_before.sql", "create trigger a"]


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


def test_diff_lists_each_action_on_an_object_that_several_revisions_change(project, empty):
    project.freeze("r1", p="CREATE PROCEDURE p() DO 1", q="CREATE PROCEDURE q() DO 1")
    project.freeze("r2", p="CREATE PROCEDURE p() DO 2", q=None)
    shown = project.ok("diff", on=empty)
    assert "create procedure q in revision r1" in shown
    assert "drop procedure q in revision r2" in shown
    assert "DO 2" in shown and "DO 1" not in shown


def test_a_trigger_returns_to_its_table_after_a_step_has_swapped_that(project, empty):
    empty.sql("CREATE TABLE t (n INT)")
    project.release(empty, a=FORMS["trigger"].format("a", 1))
    project.write(a=FORMS["trigger"].format("a", 2))
    project.steps("r2", before="CREATE TABLE u LIKE t; RENAME TABLE t TO old, u TO t;")
    project.ok("upgrade", on=empty)
    assert [row[2] for row in empty.sql("SHOW TRIGGERS")] == ["t"]
