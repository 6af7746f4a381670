import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import RootTransaction, create_engine, event

from lifekit import Board, errors
from lifekit.db import target
from lifekit.plane import BIGINT_MAX, BIGINT_MIN
from tests.support.general_log import received
from tests.support.life import (
    BLINKER,
    BLOCK,
    DIEHARD,
    GLIDER,
    GLIDER_AT_5,
    PHOENIX,
    evolve,
    moved,
    soup,
)
from tests.support.sandbox import LIFEKIT, finish, spawn, wait_for


def engine_for(db, **options):
    arguments = target.connect_arguments(db.url) | options.pop("connect_args", {})
    return create_engine("mysql+mysqlconnector://", connect_args=arguments, **options)


def test_the_worked_example(db):
    board = db.board(GLIDER)
    generation = board.step(4)
    assert (generation.number, generation.cells) == (5, GLIDER_AT_5)
    assert board.last_gen() == board.step(0) == generation
    assert board.generation(3).cells == evolve(GLIDER, 2)
    assert repr(generation) == "<Generation 5: 5 cells>"
    with pytest.raises(errors.NoSuchGenerationError, match="lifekit history"):
        board.generation(6)


def test_each_step_is_one_call_of_nextgen(private):
    board = private.upgrade().board(GLIDER)
    with received(private) as sent:
        board.step(3)
    assert sent.count("CALL NextGen()") == 3
    assert sum("FROM LastGen" in each for each in sent[sent.index("CALL NextGen()") :]) >= 1


@pytest.mark.parametrize("isolation", ["AUTOCOMMIT", "READ UNCOMMITTED", "SERIALIZABLE"])
def test_a_callers_engine_works_with_any_settings_and_keeps_them(db, isolation):
    guards = {"init_command": "SET sql_select_limit = 2, sql_safe_updates = 1"}
    engine = engine_for(db, isolation_level=isolation, connect_args=guards)
    with Board(engine) as board:
        board.seed(BLOCK)
        with pytest.raises(errors.CoordinateError):
            board.seed(["bad"], replace=True)
        assert db.history() == {1: BLOCK}
        board.seed(GLIDER, replace=True)
        assert board.step(4).cells == board.generation(5).cells == GLIDER_AT_5
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT @@sql_select_limit").scalar() == 2
    engine.dispose()


def test_a_colony_dies_and_the_count_goes_on(db):
    board = db.board(DIEHARD)
    assert len(board.step(129).cells) == 2
    dead = board.step()
    assert (dead.number, dead.cells) == (131, frozenset())
    assert db.sql("SELECT * FROM LastGen") == []
    assert board.step(2).number == board.last_gen().number == 133
    assert board.generation(132).cells == frozenset()


def test_eight_processes_give_exactly_400_right_generations(db):
    db.board(PHOENIX)
    program = "import sys, lifekit; b = lifekit.Board(sys.argv[1]); [b.step() for _ in range(50)]"
    players = [spawn(sys.executable, "-c", program, db) for _ in range(8)]
    assert [finish(player) for player in players] == [(0, "", "")] * 8
    phases = [evolve(PHOENIX), PHOENIX]
    assert db.history() == {gen: phases[gen % 2] for gen in range(1, 402)}


def test_it_sees_other_clients_commits(db):
    board = db.board(GLIDER)
    board.last_gen()
    db.sql("CALL NextGen()")
    assert board.last_gen().number == 2
    db.sql("CALL NextGen()")
    assert board.step(2).cells == GLIDER_AT_5


def test_a_step_reads_as_many_rows_after_a_long_history_as_after_none(db):
    engine = engine_for(db, pool_size=1)
    board = db.board(url=engine)

    def reads():
        with engine.connect() as connection:
            counters = connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Handler_read%'")
            return sum(int(count) for _, count in counters)

    def cost_of_a_step():
        before = reads()
        board.step()
        return reads() - before

    board.seed(BLOCK)
    fresh = cost_of_a_step()
    db.sql("INSERT INTO cells SELECT 0, 0, 0")
    for doubling in range(14):
        db.sql("INSERT INTO cells SELECT x, y, gen - %s FROM cells WHERE gen < 1", 2**doubling)
    assert cost_of_a_step() < 2 * fresh < 2**14
    engine.dispose()


def assert_whole_and_unlocked(db, seed):
    stored = db.history()
    assert stored == {gen: evolve(seed, gen - 1) for gen in range(1, len(stored) + 1)}
    db.sql("SET innodb_lock_wait_timeout = 5")
    db.sql("CALL lk_lock_board()")


@pytest.mark.parametrize(
    ("kill", "error"), [("KILL QUERY", errors.DatabaseError), ("KILL", errors.ConnectionLostError)]
)
def test_a_killed_step_is_not_repeated_and_holds_no_lock(db, kill, error):
    board, blocker = db.board(GLIDER), db.client()
    blocker("START TRANSACTION")
    blocker("INSERT INTO cells VALUES (9, 9, 2)")
    with ThreadPoolExecutor() as pool:
        stepping = pool.submit(board.step)
        db.sql(f"{kill} {db.running('%ORDER BY gen DESC%')}")
        with pytest.raises(error):
            stepping.result()
    blocker("ROLLBACK")
    assert_whole_and_unlocked(db, GLIDER)
    assert board.step().number == 2


def test_a_commit_whose_answer_is_lost_is_not_repeated(db):
    engine = engine_for(db)
    board = db.board(GLIDER, engine)

    @event.listens_for(engine, "commit", once=True)
    def commit_then_cut(connection):
        driver = connection.connection.driver_connection
        driver.commit()
        db.sql(f"KILL {driver.connection_id}")

    with pytest.raises(errors.ConnectionLostError, match="lifekit status"):
        board.step(3)
    assert board.last_gen().number == 2
    engine.dispose()


def test_ctrl_c_leaves_whole_generations(db):
    db.board(soup(24))
    process = spawn(*LIFEKIT, "step", 100_000, "--url", db)
    wait_for(lambda: db.value("SELECT MAX(gen) FROM cells") > 3)
    process.send_signal(signal.SIGINT)
    assert finish(process) == (130, "", "Interrupted.\n")
    assert_whole_and_unlocked(db, soup(24))


def test_ctrl_c_as_the_commit_begins_stays_a_keyboard_interrupt(db, monkeypatch):
    def press_ctrl_c(_transaction):
        raise KeyboardInterrupt

    board = db.board(GLIDER)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RootTransaction, "_do_commit", press_ctrl_c)
        board.step()
    assert board.step().number == 2


def test_a_connection_that_died_while_idle_is_replaced(db):
    board = db.board(GLIDER)
    db.sql(
        "KILL %s",
        db.value(
            "SELECT MAX(ID) FROM information_schema.PROCESSLIST "
            "WHERE DB = DATABASE() AND ID <> CONNECTION_ID()"
        ),
    )
    assert board.step().number == 2


def test_seeding_refuses_a_used_board(db):
    board = db.board(GLIDER)
    with pytest.raises(errors.AlreadySeededError, match="replace=True"):
        board.seed(BLOCK)
    assert db.history() == {1: GLIDER}


def test_seeding_takes_numpy_duplicates_the_whole_plane_and_nothing(db):
    assert db.board(np.array([[1, 2], [1, 2], [3, 4]])).last_gen().cells == {(1, 2), (3, 4)}
    corners = {(BIGINT_MIN, BIGINT_MAX), (BIGINT_MAX, BIGINT_MIN), (2**53 + 1, 0)}
    assert db.board(corners).last_gen().cells == corners
    assert db.board([]).step().number == 2


def test_a_bad_cell_after_several_batches_changes_nothing(db):
    board = db.board(GLIDER)
    for bad in [(1.0, 2), ("1", 2), (None, 0), (True, 0), (1, 2, 3), 5, (2**63, 0), (0, 10**5000)]:
        with pytest.raises(errors.CoordinateError):
            board.seed([(0, 0), bad], replace=True)
    with pytest.raises(errors.CoordinateError, match=r"\(0.5, 0\)"):
        board.seed([*((x, 0) for x in range(20_001)), (0.5, 0)], replace=True)
    with pytest.raises(errors.CoordinateError):
        board.seed(None, replace=True)
    assert db.history() == {1: GLIDER}


def test_bad_step_counts_are_refused(db):
    for n in (-1, 1.5, "2", None, 2**63):
        with pytest.raises(errors.InvalidInputError, match="number of steps"):
            db.board().step(n)


def test_errors_name_their_remedy(empty):
    with pytest.raises(errors.NotMigratedError, match="lifekit upgrade"):
        empty.board().step()
    with pytest.raises(errors.NotMigratedError, match="lifekit upgrade"):
        empty.board(url=empty.url.set(database=f"{empty.name}_absent")).last_gen()
    board = empty.upgrade().board()
    for call in (board.step, board.last_gen):
        with pytest.raises(errors.NotSeededError, match="seed"):
            call()
    with pytest.raises(errors.EdgeOfPlaneError, match="nearer the origin"):
        empty.board(moved(BLINKER, 0, BIGINT_MAX)).step()
    assert list(empty.history()) == [1]
    empty.sql("DELETE FROM dxdy WHERE x = 1 AND y = 1")
    with pytest.raises(errors.DatabaseError, match="lifekit repair"):
        empty.board(GLIDER).step()


def test_importing_lifekit_loads_no_heavy_library():
    program = "import sys, lifekit; print({'alembic', 'rattler', 'PIL', 'rich'} & set(sys.modules))"
    assert finish(spawn(sys.executable, "-c", program)) == (0, "set()\n", "")
