"""Many independent routines change on several connections, with every guarantee of one."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.general_log import received
from tests.support.load import busy
from tests.support.sandbox import LIFEKIT, finish, spawn

NAMES = [f"p{n}" for n in range(60)]


def version(number):
    return {name: f"CREATE PROCEDURE {name}() SET @n = {number}" for name in NAMES}


def live_versions(sandbox):
    query = "SELECT ROUTINE_DEFINITION FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()"
    return [int(body.split()[-1]) for (body,) in sandbox.sql(query)]


@pytest.fixture
def staged(project, empty):
    project.release(empty, **version(1))
    project.release(**version(2))
    return empty


def holding(sandbox, *names):
    """A client whose open transaction has called the procedures, and so holds their locks."""
    if sandbox.is_mariadb:
        pytest.skip("MariaDB holds no lock on a procedure after its CALL")
    client = sandbox.client()
    client("START TRANSACTION")
    for name in names:
        client(f"CALL {name}()")
    return client


def test_transactions_that_call_each_others_procedures_do_not_deadlock(project, staged):
    def call_and_commit(client, name):
        client(f"CALL {name}()")
        client("COMMIT")

    clients = holding(staged, "p0"), holding(staged, "p1")
    process = spawn(*LIFEKIT, "upgrade", "--url", staged, cwd=project.path)
    staged.running("DROP PROCEDURE%")
    time.sleep(0.05)  # for a second DROP to queue, if one would
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(call_and_commit, clients, ["p1", "p0"]))
    assert (finish(process)[0], live_versions(staged)) == (0, [2] * len(NAMES))


def test_no_call_fails(project, staged):
    with busy(staged, lambda client: client(f"CALL {random.choice(NAMES)}()"), clients=3) as tally:
        status = finish(spawn(*LIFEKIT, "upgrade", "--url", staged, cwd=project.path))[0]
    assert (status, tally.failures, live_versions(staged)) == (0, [], [2] * len(NAMES))


def test_they_keep_their_grants_and_a_caller_comes_after_them(project, private):
    project.release(private, a="CREATE PROCEDURE a() SET @n = 1", **version(1))
    user = private.account(*(f"EXECUTE ON PROCEDURE {{db}}.{name}" for name in NAMES[::7])).username
    grants = sorted(private.sql(f"SHOW GRANTS FOR {user}"))
    project.release(a="CREATE PROCEDURE a() CALL p59()", **version(2))
    with received(private) as statements:
        project.ok("upgrade", on=private)
    created = [each for each in statements if each.startswith("CREATE") and "lk_" not in each]
    helper, caller = ([c for c in created if n in c][-1] for n in ("`p59`", "CALL p59()"))
    assert created.index(helper) < created.index(caller)
    assert private.is_mariadb or caller == created[-1]  # MariaDB has no swaps to share out
    assert sorted(private.sql(f"SHOW GRANTS FOR {user}")) == grants
    project.ok("check", on=private)


def test_a_hotfix_that_comes_meanwhile_stays_and_the_rest_goes_back(project, staged):
    blocker = holding(staged, *sorted(NAMES)[:8])  # more than there are lanes
    process = spawn(*LIFEKIT, "upgrade", "--url", staged, cwd=project.path)
    staged.running("DROP PROCEDURE%")
    staged.sql("ALTER PROCEDURE p9 COMMENT 'by hand'")
    blocker("COMMIT")
    status, _, said = finish(process)
    assert (status, "Someone changed the procedure p9" in said) == (2, True), said
    assert live_versions(staged) == [1] * len(NAMES)


def test_ctrl_c_ends_a_wait_in_any_of_the_connections(project, staged):
    blocker = holding(staged, "p30")
    command = [*LIFEKIT, "upgrade", "--lock-timeout", 150, "--url", staged]
    process = spawn(*command, cwd=project.path)
    staged.running("%PROCEDURE%p30%")
    process.send_signal(signal.SIGINT)
    assert finish(process)[0] == 128 + signal.SIGINT
    assert len(live_versions(staged)) == len(NAMES)
    blocker("COMMIT")
    project.ok("upgrade", on=staged)
    assert live_versions(staged) == [2] * len(NAMES)


def test_an_account_with_three_connections_needs_no_more(project, empty, role):
    deployer = role(empty, "deployer")
    empty.sql(f"ALTER USER {deployer.username} WITH MAX_USER_CONNECTIONS 3")
    for number in (1, 2):
        project.release(deployer, **version(number))
        assert live_versions(empty) == [number] * len(NAMES)
