"""One command for many databases."""

import json
import re
import signal
from contextlib import ExitStack

import psutil
import pytest

from lifekit.server.local import free_port
from tests.support import servers
from tests.support.load import busy
from tests.support.sandbox import LIFEKIT, as_text, finish, spawn, wait_for
from tests.support.tenants import Tenants

ONE, TWO = "CREATE PROCEDURE p() DO 1", "CREATE PROCEDURE p() DO 2"


@pytest.fixture
def shop(project, tenants):
    """Each tenant is at revision one."""
    project.write(p=ONE)
    project.steps("one", before="CREATE TABLE t (n INT)")
    project.ok("upgrade", *tenants.target)
    return project


def table(said):
    return {state: int(count) for count, state in re.findall(r"(?m)^ +(\d+)  (.*?)  +\S", said)}


def test_equal_results_are_grouped_and_each_has_its_json(shop, tenants):
    tenants[1].sql("DROP PROCEDURE p")
    tenants[1].sql("CREATE PROCEDURE p() DELETE FROM gone")
    away = as_text(tenants[0].url.set(database="away", port=free_port()))
    again = as_text(tenants[0].url.update_query_dict({"connection_timeout": "9"}))
    targets = (*tenants.target, "--target", away, "--target", again)
    said = shop.refused("check", *targets)
    assert table(said) == {"at one, clean": 4, "at one, has a hotfix": 1, "unreachable": 1}
    listed = json.loads(shop.run("check", "--json", *targets).out)["targets"]
    assert [(each["status"], each.get("ok")) for each in listed[:2] + listed[-1:]] == [
        (0, True),
        (1, False),
        (2, None),
    ]
    assert table(shop.refused("lint", *tenants.target, status=1)) == {
        "0 findings": 4,
        "1 finding": 1,
    }
    shop.freeze("two", p=TWO)
    assert table(shop.ok("status", *tenants.target)) == {"at one, 1 pending": 5}
    assert table(shop.ok("diff", *tenants.target)) == {"would run two": 4, "would be refused": 1}
    assert table(shop.ok("repair", *tenants.target)) == {"done already": 4, "done": 1}
    shop.ok("check", *tenants.target)


def test_one_refusal_stops_all_and_nothing_is_created(shop, tenants):
    shop.freeze("two", p=TWO)
    typo = tenants[0].url.set(database=f"{tenants[0].name}typo")
    assert "There is no database" in shop.refused(
        "upgrade", *tenants.target, "--target", as_text(typo)
    )
    assert "matches no database" in shop.refused(
        "upgrade", on=typo.set(database=f"{typo.database}*")
    )
    assert tenants[0].sql("SHOW DATABASES LIKE %s", typo.database) == []
    tenants[4].sql("ALTER PROCEDURE p COMMENT 'by hand'")
    assert table(shop.refused("upgrade", *tenants.target)) == {
        "untouched": 4,
        "untouched, refused": 1,
    }
    assert tenants.revisions() == ["one"] * 5
    shop.refused("upgrade", "--keep-going", *tenants.target)
    assert tenants.revisions() == [*["two"] * 4, "one"]
    assert "Name the revision" in shop.refused("downgrade", "-1", *tenants.target)
    shop.freeze("three", q="CREATE PROCEDURE q() DO 1")
    shop.ok("upgrade", on=tenants[0])
    assert table(shop.ok("downgrade", "two", *tenants.target)) == {"done already": 4, "done": 1}


def test_a_canary_that_fails_its_check_holds_back_the_rest(shop, tenants):
    tenants[0].sql("ALTER TABLE t ADD by_hand INT")
    shop.freeze("two", p=TWO)
    said = shop.refused("upgrade", *tenants.target, status=1)
    assert (table(said), "changed outside any revision" in said) == (
        {"untouched": 4, "failed": 1},
        True,
    )
    assert tenants.revisions() == ["two", *["one"] * 4]


def test_callers_never_fail_and_a_locked_tenant_is_finished_later(shop, tenants):
    shop.write(p=TWO)
    shop.steps("two", before="ALTER TABLE t ADD m INT")
    (holder := tenants[2].client())("LOCK TABLES t READ")
    with ExitStack() as stack:
        loads = [stack.enter_context(busy(each, "CALL p()", 1)) for each in tenants]
        command = [*LIFEKIT, "upgrade", *tenants.target, "--lock-timeout", "1"]
        status, out, _ = finish(spawn(*command, "--jobs", "1"))
        assert (status, tenants.revisions()) == (2, ["two", "two", "one", "one", "one"]), out
        assert re.search(rf"1  failed +{tenants[2].name}\n", out)
        holder("UNLOCK TABLES")
        assert table(finish(spawn(*command))[1]) == {"done": 3, "done already": 2}
    assert [(each.failures, each.calls > 0) for each in loads] == [([], True)] * 5


def test_a_canary_that_failed_holds_up_every_rerun(shop, tenants):
    shop.write(v="CREATE VIEW v AS SELECT n FROM t")
    shop.steps("two", after="ALTER TABLE t DROP n, ADD m INT")
    upgrade = ("upgrade", *tenants.target, "--break-callers")
    for _ in range(3):
        assert table(shop.refused(*upgrade, status=1)) == {
            "failed": 1,
            "untouched": 4,
        }
    assert tenants.revisions() == ["two", *["one"] * 4]
    shop.freeze("three", v="CREATE VIEW v AS SELECT m FROM t")
    assert table(shop.ok(*upgrade)) == {"done": 5}
    assert table(shop.ok("upgrade", *tenants.target)) == {"done already": 5}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_a_run_and_another_finishes(shop, tenants, ending):
    for each in tenants[1:]:
        each.sql("INSERT INTO t VALUES (1)")
    shop.steps("two", before="UPDATE t SET n = n + 1 + SLEEP((SELECT 60 * COUNT(*) FROM slow))")
    for each in tenants:
        each.sql("CREATE TABLE slow AS SELECT n FROM t")
    run = spawn(*LIFEKIT, "upgrade", *tenants.target, "--jobs", "2")
    for each in tenants[1:3]:
        each.running("%SLEEP%")
    workers = psutil.Process(run.pid).children()
    run.send_signal(ending)
    _, out, _ = finish(run)
    wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers))
    assert len(workers) == 2
    if ending == signal.SIGINT:
        assert (run.returncode, table(out)) == (130, {"done": 1, "interrupted": 2, "untouched": 2})
    for each in tenants:
        each.sql("DELETE FROM slow")
    shop.ok("upgrade", *tenants.target)
    assert [each.sql("SELECT n FROM t") for each in tenants[1:]] == [[(2,)]] * 4


@pytest.mark.slow
def test_a_server_that_dies_midway_holds_up_only_its_own(shop, tenants, tmp_path):
    shop.steps("two", before="INSERT INTO t SELECT SLEEP(n) FROM t")
    with servers.embedded(tmp_path / "second") as second, ExitStack() as stack:
        far = Tenants(stack, second.url(), 2)
        stack.pop_all()
        targets = (*tenants.target, *far.target)
        shop.ok("upgrade", "one", *targets)
        far[0].sql("INSERT INTO t VALUES (8)")
        run = spawn(*LIFEKIT, "upgrade", "--keep-going", *targets)
        far[0].running("%SLEEP%")
        wait_for(lambda: far[1].revision() == "two")  # or it would be in doubt too
        second.process().kill()
        status, out, _ = finish(run)
        assert (status, tenants.revisions()) == (2, ["two"] * 5)
        assert re.search(rf"failed .*{far[0].name}", out)
        wait_for(lambda: not second.is_running())
        second.start()
        assert "--resume again" in shop.refused("upgrade", *targets)
        shop.ok("upgrade", "--resume", "again", *targets)
        assert table(shop.ok("check", *targets)) == {"at two, clean": 7}


def test_an_account_with_few_connections_is_given_no_more_work(shop, tenants, role):
    url = role(tenants[0], "deployer")
    for each in tenants:
        each.sql(f"GRANT ALL ON `{each.name}`.* TO {url.username} WITH GRANT OPTION")
    tenants[0].sql(f"ALTER USER {url.username} WITH MAX_USER_CONNECTIONS 5")
    shop.freeze("two", q=ONE.replace("p()", "q()"))
    shop.freeze("three", q=TWO.replace("p()", "q()"))
    shop.ok("upgrade", "--jobs", "4", on=url.set(database=tenants.pattern.database))
    assert tenants.revisions() == ["three"] * 5


def test_a_pattern_leaves_out_databases_that_the_account_can_only_list(shop, tenants):
    url = tenants[0].account("ALL ON {db}.*", "SHOW VIEW ON *.*")
    tenants[1].sql(f"GRANT ALL ON `{tenants[1].name}`.* TO {url.username}")
    shop.steps("two", before="DO 0")
    shop.ok("upgrade", on=url.set(database=tenants.pattern.database))
    assert tenants.revisions() == ["two", "two", "one", "one", "one"]


def test_a_joined_project_and_the_board_go_to_many(folder, tenants, monkeypatch, tmp_path):
    assert folder.alembic("init", "migrations")[0] == 0
    folder.ok("init")
    folder.freeze("one", p=ONE)
    joined = [part for each in tenants[:3] for part in ("--target", each)]
    assert table(folder.ok("upgrade", *joined)) == {"done": 3}
    assert table(folder.ok("check", *joined)) == {"at one, clean": 3}
    monkeypatch.chdir(tmp_path)
    said = folder.refused("upgrade", "--keep-going", *tenants.target)
    assert (table(said), "You are outside any" in said) == (
        {"untouched, refused": 3, "done": 2},
        True,
    )
    assert tenants[4].board([(0, 0), (1, 0), (2, 0)]).step().cells == {(1, -1), (1, 0), (1, 1)}
