"""Replication on loopback: `make test-cluster`."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from lifekit import Board, errors
from lifekit.db.local_home import HOST
from tests.support import servers
from tests.support.life import R_PENTOMINO, evolve
from tests.support.sandbox import Client, wait_for

pytestmark = pytest.mark.cluster

MEMBER_OPTIONS = [
    "--gtid-mode=ON",
    "--enforce-gtid-consistency=ON",
    "--sql-require-primary-key=ON",
    "--disabled-storage-engines=MyISAM,BLACKHOLE,FEDERATED,ARCHIVE,MEMORY",
    f"--report-host={HOST}",
]


def join(member, group, seeds, password, first):
    sql = Client(member.url("mysql"))
    sql("SET sql_log_bin = 0")
    sql("INSTALL PLUGIN group_replication SONAME 'group_replication.so'")
    sql("CREATE USER member IDENTIFIED BY %s", password)
    sql("GRANT REPLICATION SLAVE, CONNECTION_ADMIN, GROUP_REPLICATION_STREAM ON *.* TO member")
    sql("RESET BINARY LOGS AND GTIDS")
    for name, value in {
        "group_name": group,
        "communication_stack": "MYSQL",
        "local_address": f"{HOST}:{member.port}",
        "group_seeds": seeds,
        "ssl_mode": "REQUIRED",
        "recovery_use_ssl": 1,
        "member_expel_timeout": 0,
        "bootstrap_group": int(first),
    }.items():
        sql(f"SET GLOBAL group_replication_{name} = %s", value)
    sql("START GROUP_REPLICATION USER = 'member', PASSWORD = %s", password)
    sql("SET GLOBAL group_replication_bootstrap_group = OFF")
    state = "SELECT MEMBER_STATE FROM performance_schema.replication_group_members"
    wait_for(lambda: set(sql(state)) == {("ONLINE",)})
    return sql


@pytest.fixture
def group(tmp_path):
    """Each of three members, the primary first, with a connection to it."""
    with ExitStack() as stack:
        members = [
            stack.enter_context(
                servers.embedded(tmp_path / str(n), f"--server-id={n}", *MEMBER_OPTIONS)
            )
            for n in (1, 2, 3)
        ]
        seeds = ",".join(f"{HOST}:{member.port}" for member in members)
        name, password = str(uuid.uuid4()), uuid.uuid4().hex
        yield {m: join(m, name, seeds, password, first=m is members[0]) for m in members}


def catch_up(follower, leader):
    done = leader.value("SELECT @@gtid_executed")
    assert follower.value("SELECT WAIT_FOR_EXECUTED_GTID_SET(%s, 60)", done) == 0


def test_the_game_outlives_its_primary(group, lifekit):
    primary, *others = group
    assert lifekit("upgrade", on=primary.url()).status == 0
    with Board(primary.url()) as board, ThreadPoolExecutor() as pool:
        board.seed(R_PENTOMINO)
        board.step(5)
        catch_up(group[others[0]], group[primary])
        with Board(others[0].url()) as secondary:
            assert secondary.last_gen().cells == evolve(R_PENTOMINO, 5)
            for write in (secondary.step, secondary.advance):
                with pytest.raises(errors.AccessDeniedError, match="read-only"):
                    write(2)

        stepping = pool.submit(board.step, 100_000)
        wait_for(lambda: group[others[0]].value("SELECT MAX(gen) FROM lifekit.cells") > 30)
        primary.process().kill()
        with pytest.raises(errors.ConnectionLostError):
            stepping.result()

    (heir,) = wait_for(lambda: [m for m in others if not group[m].value("SELECT @@read_only")])
    with Board(heir.url()) as board:
        board.step(10)
        board.advance(5000)
        last = board.step(10)
    assert len(last.cells) == 116

    for member in others:
        catch_up(group[member], group[heir])
        for command in ("verify", "check"):
            assert lifekit(command, on=member.url()).status == 0
    first, second = (group[m]("CHECKSUM TABLE lifekit.cells, lifekit.dxdy") for m in others)
    assert first == second


def test_a_replica_stays_equal_under_a_mixed_binary_log(tmp_path, lifekit):
    with (
        servers.embedded(tmp_path / "source", "--server-id=1", "--binlog-format=MIXED") as source,
        servers.embedded(tmp_path / "replica", "--server-id=2") as replica,
    ):
        leader, follower = (Client(server.url("mysql")) for server in (source, replica))
        password = uuid.uuid4().hex
        leader("CREATE USER replica@localhost IDENTIFIED BY %s", password)
        leader("GRANT REPLICATION SLAVE ON *.* TO replica@localhost")
        login = "SOURCE_HOST = %s, SOURCE_PORT = %s, SOURCE_USER = 'replica', SOURCE_PASSWORD = %s"
        follow = f"CHANGE REPLICATION SOURCE TO {login}, SOURCE_SSL = 1"
        if "MariaDB" in leader.value("SELECT VERSION()"):
            follow = f"CHANGE MASTER TO {login.replace('SOURCE', 'MASTER')}"
        follower(follow, HOST, source.port, password)
        follower("START REPLICA")

        assert lifekit("upgrade", on=source.url()).status == 0
        with Board(source.url()) as board:
            board.seed(R_PENTOMINO)
            board.step(3)
            board.advance(70)
            for n in (1, 50, 5000):
                leader("CALL lifekit.Advance(%s)", n)
            board.erase(-(10**6), -(10**6), 10**6, 10**6)
            board.place("2o!", 0, 0)
            for _ in range(2):
                leader("CALL lifekit.NextGen()")
        leader("CREATE DATABASE finished")
        wait_for(lambda: follower("SHOW DATABASES LIKE 'finished'"))
        rows = "SELECT id, x, y, gen FROM lifekit.cells ORDER BY id"
        assert follower(rows) == leader(rows)
        assert follower("SELECT * FROM lifekit.LastGen") == []
        assert lifekit("check", on=replica.url()).status == 0
