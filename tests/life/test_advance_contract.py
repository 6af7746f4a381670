"""What CALL Advance(n) promises to someone at an SQL prompt."""

import signal
from concurrent.futures import ThreadPoolExecutor, wait

import mysql.connector
import pytest

from lifekit import errors
from lifekit.plane import BIGINT_MAX
from tests.support.life import (
    BLOCK,
    GLIDER,
    GLIDER_AT_5,
    GOSPER_GUN,
    PHOENIX,
    R_PENTOMINO,
    evolve,
    moved,
    soup,
)
from tests.support.sandbox import LIFEKIT, ROOT, finish, spawn, wait_for

# Seconds of HashLife, which the tests cut short.
LONG_WORK = soup(200)
COMPUTING = "%lk\\_futures%"
VOLATILE = ("timestamp", "rand_seed", "last_gtid", "gtid_", "statement_id")


def variables(client):
    return {k: v for k, v in client("SHOW SESSION VARIABLES") if not k.startswith(VOLATILE)}


def temporary_tables(client):
    """Those, of all that the routines ever create, that exist now."""
    sql = "".join(file.read_text() for file in (ROOT / "procedures").rglob("*.sql"))
    found = []
    for created in sql.split("CREATE TEMPORARY TABLE ")[1:]:
        try:
            client(f"SELECT 1 FROM {created.split()[0]} LIMIT 0")
            found.append(created.split()[0])
        except mysql.connector.ProgrammingError as error:
            assert error.errno == 1146
    return found


def test_it_stores_one_generation_and_mixes_with_nextgen_in_the_real_client(db):
    db.board(GLIDER)
    assert db.tool("mysql", stdin="CALL Advance(3); CALL NextGen(); CALL Advance(0);") == ""
    db.tool("mysql", "--safe-updates", stdin="CALL Advance(1); CALL Advance(1e4 - 1)")
    assert db.history() == {
        1: GLIDER,
        4: evolve(GLIDER, 3),
        5: GLIDER_AT_5,
        6: evolve(GLIDER, 5),
        10_005: moved(GLIDER_AT_5, 2500, -2500),
    }


def test_execute_alone_is_enough_and_opens_no_side_door(db):
    db.board(GLIDER)
    db.client(db.account("EXECUTE ON PROCEDURE {db}.Advance"))("CALL Advance(5000)")
    with pytest.raises(mysql.connector.Error, match="denied"):
        db.client(db.account("EXECUTE ON {db}.*"))("CALL lk_try_single_step(1, @stored)")
    assert list(db.history()) == [1, 5001]


def test_it_records_a_death_and_counts_on(db):
    for first in (1, 2, 10**12):
        db.board([(0, 0)])
        for n in (first, 1, 7):
            db.sql("CALL Advance(%s)", n)
        assert db.sql("SELECT * FROM LastGen") == []
        assert db.history() == {1: {(0, 0)}, 1 + first: set(), 2 + first: set(), 9 + first: set()}


def test_each_refusal_is_clear_and_stores_nothing(db):
    def refuses(n, cause):
        before = db.history()
        with pytest.raises(mysql.connector.Error, match=cause) as caught:
            db.sql(f"CALL Advance({n})")
        assert caught.value.sqlstate == "45000"
        assert not db.sql.connection.in_transaction
        assert (db.history(), temporary_tables(db.sql)) == (before, [])

    refuses(1, "Nothing seeded")
    db.board(moved(GLIDER, BIGINT_MAX - 3, 0))
    for n in ("NULL", -1, 1.5):
        refuses(n, "whole number")
    for n in (BIGINT_MAX, "1e30"):
        refuses(n, "generation number")
    for n in (40, 5000):
        refuses(n, "leave the plane")
    db.sql("UPDATE dxdy SET x = 2 WHERE x = 1 AND y = 0")
    refuses(1, "dxdy")


def test_a_result_too_large_is_refused_with_its_population(db):
    board = db.board(GOSPER_GUN)
    # 10^12 is 10 more than a multiple of the period, like 10,000, which gives 1,713 cells.
    population = 1713 + (10**12 - 10_000) // 30 * 5
    with pytest.raises(errors.LimitError, match=rf"{population} cells.*@lifekit_max_cells"):
        board.advance(10**12)
    assert list(db.history()) == [1]


@pytest.mark.parametrize("n", [1, 4, 5000])
def test_the_limit_on_cells_is_exact_and_lasts_one_call(db, n):
    board = db.board(GLIDER)
    with pytest.raises(errors.LimitError, match="5 cells"):
        board.advance(n, max_cells=4)
    assert board.advance(n, max_cells=5).number == 1 + n
    board.seed(GOSPER_GUN, replace=True)
    assert board.advance(30).number == 31


def test_the_command_takes_powers_and_limits(db, lifekit):
    db.board(GLIDER)
    refused = lifekit("advance", "1e12", "--max-blocks", 10, on=db)
    assert refused.status == 2
    assert "working space" in refused.err
    assert lifekit("advance", "2^40", on=db).out == f"Generation {2**40 + 1}, population 5\n"


def test_it_leaves_the_session_as_it_found_it(db):
    db.board(GLIDER)
    db.sql("SET sql_mode = 'ANSI', group_concat_max_len = 1024, completion_type = 'CHAIN'")
    db.sql("DO LAST_INSERT_ID(42)")
    before = variables(db.sql)
    for n in (1, 100, 5000):
        db.sql("CALL Advance(%s)", n)
        assert db.sql("SHOW WARNINGS") == []
        assert not db.sql.connection.in_transaction
        assert variables(db.sql) == before
        assert temporary_tables(db.sql) == []


def test_callers_of_every_kind_take_turns(db):
    db.board(PHOENIX)

    def in_sql(client, n):
        for _ in range(25):
            client("CALL Advance(%s)", n)
            client("COMMIT")

    with ThreadPoolExecutor(6) as pool:
        work = [pool.submit(db.board().step, 50)]
        work += [pool.submit(in_sql, db.client(), n) for n in (1, 3, 3)]
        work += [pool.submit(in_sql, db.client(autocommit=False), n) for n in (1, 5)]
    assert [job.exception() for job in work] == [None] * 6
    stored = db.history()
    assert (len(stored), max(stored)) == (176, 376)
    assert all(cells == evolve(PHOENIX, (gen - 1) % 2) for gen, cells in stored.items())


@pytest.mark.parametrize("n", [1, 8, 5000])
def test_inside_a_transaction_it_commits_nothing(db, n):
    db.board(GLIDER)
    for begin in ("START TRANSACTION", "SET autocommit = 0"):
        client = db.client()
        client(begin)
        client("INSERT INTO cells VALUES (0, 0, -1)")
        with pytest.raises(mysql.connector.Error):
            client("CALL Advance(-1)")
        client("CALL Advance(%s)", n)
        assert client("SELECT gen FROM Census ORDER BY gen") == [(-1,), (1,), (1 + n,)]
        assert list(db.history()) == [1]
        client("ROLLBACK")
        assert list(db.history()) == [1]


@pytest.mark.parametrize("n", [1, 3])
def test_from_a_stale_snapshot_it_goes_on_from_the_newest_generation(db, n):
    board, stale = db.board(GLIDER), db.client()
    stale("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    board.seed(PHOENIX, replace=True)
    board.step()
    stale("CALL Advance(%s)", n)
    stale("COMMIT")
    assert db.history() == {1: PHOENIX, 2: evolve(PHOENIX), 2 + n: PHOENIX}


def test_a_board_seeded_anew_during_the_work_is_not_overwritten_with_the_old_result(db):
    board, client = db.board(R_PENTOMINO), db.client()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(client, "CALL Advance(1 << 60)")
        db.running(COMPUTING)
        board.seed(BLOCK, replace=True)
        call.result()
    assert db.history() == {1: BLOCK, 2**60 + 1: BLOCK}


def kill_during(db, client, n, statement):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(client, "CALL Advance(%s)", n)
        db.running(statement)
        while not call.done():  # the server now and then loses a KILL QUERY inside a procedure
            db.sql(f"KILL QUERY {client.id}")
            wait([call], timeout=0.2)
        with pytest.raises(mysql.connector.Error, match="interrupted"):
            call.result()


def test_kill_query_during_the_work_leaves_no_lock_and_a_usable_connection(db):
    board, client = db.board(LONG_WORK), db.client()
    before = variables(client)
    kill_during(db, client, 10**6, COMPUTING)
    assert (list(db.history()), variables(client)) == ([1], before)
    board.seed(GLIDER, replace=True)
    client("CALL Advance(4)")
    assert (db.history()[5], temporary_tables(client)) == (GLIDER_AT_5, [])


def test_after_kill_query_inside_its_own_transaction_the_next_call_still_commits(db):
    board, client, holder = db.board(GLIDER), db.client(), db.client()
    holder("START TRANSACTION")
    holder("CALL lk_lock_board()")
    kill_during(db, client, 1, "INSERT INTO lk\\_turn%")
    holder("ROLLBACK")
    client("CALL Advance(4)")
    assert board.last_gen().cells == GLIDER_AT_5


def test_ctrl_c_stops_the_server_too(db):
    db.board(LONG_WORK)
    process = spawn(*LIFEKIT, "advance", "1e9", "--url", db)
    connection = db.running(COMPUTING)
    process.send_signal(signal.SIGINT)
    assert finish(process) == (130, "", "Interrupted.\n")
    wait_for(lambda: connection not in [row[0] for row in db.sql("SHOW PROCESSLIST")], seconds=5)
    assert list(db.history()) == [1]


def test_without_its_hints_it_is_never_silently_wrong(empty, lifekit):
    empty.tool("mysql", stdin=lifekit("upgrade", "--sql").out.replace("/*+", "/*"))
    board = empty.board(soup(30))
    if not empty.is_mariadb:
        with pytest.raises(errors.DatabaseError, match="lifekit repair"):
            board.advance(9)
        assert lifekit("repair", on=empty).status == 0
    assert board.advance(9).cells == evolve(soup(30), 9)
