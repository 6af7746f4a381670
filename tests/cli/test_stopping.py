"""Signals, closed streams and other ways in which a command ends early."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from lifekit import history, patterns
from lifekit.db.connection import Database
from lifekit.errors import ConnectionLostError
from tests.support.life import GLIDER
from tests.support.sandbox import LIFEKIT, finish, spawn, wait_for

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def is_connected(db, connection_id):
    return db.sql("SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = %s", connection_id)


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_stops_the_servers_work(db, number):
    db.board(patterns.soup(300, 0.35, 1))
    process = spawn(*LIFEKIT, "advance", "2^40", "--url", db)
    worker = db.running("%lk_%")
    process.send_signal(number)
    assert finish(process) == (128 + number, "", "Interrupted.\n")
    wait_for(lambda: not is_connected(db, worker), seconds=5)
    assert list(db.history()) == [1]


def test_after_a_sigkill_the_board_is_free_while_the_server_computes(db):
    db.board(patterns.soup(300, 0.35, 1))
    process = spawn(*LIFEKIT, "advance", "2^40", "--url", db)
    worker = db.running("%lk_futures%")
    process.kill()
    finish(process)
    db.sql("SET innodb_lock_wait_timeout = 1")
    try:
        db.sql("CALL lk_lock_board()")
        assert is_connected(db, worker)
    finally:
        db.sql(f"KILL {worker}")


def test_each_advance_returns_the_generation_that_it_stored(db):
    board = db.board(GLIDER)
    with ThreadPoolExecutor(4) as pool:
        numbers = pool.map(lambda _: board.advance(2).number, range(40))
    assert sorted(numbers) == list(range(3, 83, 2))


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_cancels_a_deploys_waiting_statement(db, lifekit, number):
    assert lifekit("downgrade", "0007", on=db).status == 0
    reader = db.client()
    reader("START TRANSACTION")
    reader("SELECT * FROM cells")
    process = spawn(*LIFEKIT, "downgrade", "base", "--drop-cells", "--url", db)
    db.running("DROP TABLE%cells%")
    process.send_signal(number)
    assert finish(process)[0] == 128 + number
    reader("COMMIT")
    assert db.sql("SELECT * FROM cells") == []
    assert lifekit("upgrade", on=db).status == 0
    assert lifekit("check", on=db).status == 0


def test_pruning_takes_turns_with_seeding_and_pruning(db, monkeypatch):
    monkeypatch.setattr(history, "PRUNE_BATCH_ROWS", 50)
    board = db.board()

    def prune():
        with Database(db.url) as database, database.session() as session:
            return sum(history.prune(session, 1))

    for _ in range(4):
        db.sql("TRUNCATE cells")
        db.sql("INSERT INTO cells VALUES " + ",".join(f"({n}, 0, {n // 10})" for n in range(3000)))
        with ThreadPoolExecutor(2) as pool:
            pruning = [pool.submit(prune), pool.submit(prune)]
            wait_for(lambda: db.value("SELECT MIN(gen) FROM cells"))
            board.seed(GLIDER, replace=True)
        assert sum(work.result() for work in pruning) > 0
        assert db.history() == {1: GLIDER}


def test_a_signal_during_an_export_leaves_no_part_of_it(db, tmp_path):
    db.board(GLIDER)
    stop_at_sync = "import os; os.fsync = lambda _: os.kill(os.getpid(), 15)"
    program = f"{stop_at_sync}; import lifekit.__main__ as m; m.main()"
    process = spawn(sys.executable, "-c", program, "export", "-o", tmp_path / "a.rle", "--url", db)
    assert finish(process)[0] == 143
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_during_start_up_shows_no_traceback():
    at_import = "lambda e, a: e == 'import' and a[0] == 'sqlalchemy' and os.kill(os.getpid(), 2)"
    program = (
        f"import os, sys; sys.addaudithook({at_import}); import lifekit.__main__ as m; m.main()"
    )
    assert finish(spawn(sys.executable, "-c", program, "status"))[0] == 130


@pytest.mark.parametrize(("command", "status"), [("status >&-", 0), ("load - <&-", 2)])
def test_a_closed_stream_shows_no_traceback(db, monkeypatch, command, status):
    monkeypatch.setenv("LIFEKIT_URL", str(db))
    assert finish(spawn("sh", "-c", f'"$0" -m lifekit {command}', sys.executable))[0] == status


def test_an_export_to_a_loop_or_a_folder_is_refused(db, lifekit, tmp_path):
    db.board(GLIDER)
    (tmp_path / "loop").symlink_to("loop")
    for name, cause in (("loop", "symbolic links"), ("new/", "folder")):
        outcome = lifekit("export", "-o", f"{tmp_path}/{name}", on=db)
        assert (outcome.status, cause in outcome.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["loop"]


def test_a_long_still_animation_keeps_its_length(db, lifekit, tmp_path):
    db.sql("INSERT INTO cells VALUES " + ",".join(f"(0, 0, {gen})" for gen in range(700)))
    assert lifekit("export", "--fps", 1, "-o", tmp_path / "b.gif", on=db).status == 0
    with Image.open(tmp_path / "b.gif") as gif:
        delays = [gif.seek(n) or gif.info["duration"] for n in range(gif.n_frames)]
    assert sum(delays) == 700_000


CUT_WHILE_CLOSING = """
from sqlalchemy.engine.default import DefaultDialect
from lifekit.__main__ import main

def close(self, connection):
    raise KeyboardInterrupt

DefaultDialect.do_close = close
main()
"""


@pytest.mark.parametrize("values", [(), (1,)])
def test_a_connection_is_not_used_again_after_ctrl_c_cut_an_answer_short(empty, values):
    first_row_at_once = "SELECT REPEAT('x', 200000) UNION ALL SELECT SLEEP(1)"
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with Database(empty.url) as database, database.session() as session:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            session.rows(first_row_at_once + " + %s" * len(values), *values)
        signal.signal(signal.SIGALRM, before)
        with pytest.raises(ConnectionLostError):
            session.value("SELECT 7")


CUT_WHILE_READING_ROWS = """
from lifekit.__main__ import main
from lifekit.db import cursors

def results_of(connection, sql, values, real=cursors.results_of):
    if "FROM `kinds`" in str(sql):
        raise KeyboardInterrupt
    return real(connection, sql, values)

cursors.results_of = results_of
main()
"""


def test_a_clean_up_on_the_connection_that_ctrl_c_ended_is_no_error(project, empty):
    project.steps(
        "r1", before="CREATE TABLE kinds (id INT PRIMARY KEY); INSERT INTO kinds VALUES (1)"
    )
    project.ok("upgrade", on=empty)
    project.ok("pull", "--rows", "kinds", on=empty)
    project.ok("upgrade", on=empty)
    status, _, err = finish(
        spawn(sys.executable, "-c", CUT_WHILE_READING_ROWS, "check", "--url", empty)
    )
    assert (status, err.splitlines()[-1]) == (130, "Interrupted.")


def test_ctrl_c_as_a_connection_closes_shows_no_traceback(db):
    process = spawn(sys.executable, "-c", CUT_WHILE_CLOSING, "check", "--url", db)
    status, _, err = finish(process)
    assert (status, err.endswith("Interrupted.\n")) == (130, True)
