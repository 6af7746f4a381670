"""The literal procedure, as anyone with an SQL client meets it."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle

import mysql.connector
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifekit.errors import NotMigratedError
from lifekit.plane import Box
from tests.support.life import GLIDER, PHOENIX, evolve, moved
from tests.support.sandbox import REFERENCE


def body(text):
    return re.search(r"\bBEGIN\b.*\bEND\b", text, re.DOTALL)[0]


def test_the_deployed_text_is_the_reference_text_at_every_revision(empty):
    for revision in ("0001", "head"):
        empty.upgrade(revision)
        assert body(empty.sql("SHOW CREATE PROCEDURE NextGen")[0][2]) == body(REFERENCE)


def test_the_worked_example_runs_in_the_mysql_client(db):
    script = "INSERT INTO cells (x,y,gen) VALUES (1,1,1),(2,1,1),(3,1,1),(3,2,1),(2,3,1);"
    script += "CALL NextGen();" * 4 + "SELECT * FROM LastGen;"
    header, *rows = db.tool("mysql", stdin=script).replace("\t", " ").splitlines()
    assert header == "x y gen"
    assert sorted(rows) == ["2 0 5", "3 0 5", "3 2 5", "4 0 5", "4 1 5"]
    assert db.value("SELECT COUNT(*) FROM cells") == 25


def test_cells_shows_three_columns_and_truncating_it_is_a_whole_reset(db):
    board = db.board(GLIDER)
    board.step(3)
    db.sql("TRUNCATE cells")
    db.sql("INSERT INTO cells VALUES (7, 8, 1)")
    assert db.sql("SELECT * FROM cells") == [(7, 8, 1)]
    assert board.step().number == 2


@given(cells=st.frozensets(st.tuples(st.integers(-4, 4), st.integers(-4, 4))), n=st.integers(1, 4))
def test_steps_agree_with_an_independent_life(db, cells, n):
    with db.board(cells) as board:
        generation = board.step(n)
    assert (generation.number, generation.cells) == (1 + n, evolve(cells, n))


def insert(sandbox, cells):
    sandbox.sql("TRUNCATE cells")
    sandbox.sql(f"INSERT INTO cells VALUES {', '.join(str((x, y, 1)) for x, y in cells)}")


def assert_right(sandbox, seed):
    history = sandbox.history()
    assert history == {gen: evolve(seed, gen - 1) for gen in history}
    return history


@pytest.fixture(params=["with the trigger", "without it"])
def any_board(request, db):
    if request.param == "without it":
        db.sql("DROP TRIGGER lk_refuse_stale_step")
    return db


def test_a_colony_dies_and_the_generations_go_on(any_board, lifekit):
    script = (
        "INSERT INTO cells VALUES (0,0,1), (0,1,1);" + "CALL NextGen(); SELECT * FROM LastGen;" * 3
    )
    assert any_board.tool("mysql", stdin=script) == ""
    empty = [(gen, 0, None, None, None, None) for gen in (2, 3, 4)]
    assert any_board.sql("SELECT * FROM Census ORDER BY gen") == [(1, 2, 0, 0, 0, 1), *empty]
    assert any_board.sql("CALL Advance(2)") is None
    any_board.sql("CALL NextGen()")
    assert any_board.board().last_gen().number == 7
    assert lifekit("verify", on=any_board).status == 0


@given(cells=st.frozensets(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=9))
def test_bare_calls_agree_with_an_independent_life(db, cells):
    insert(db, cells)
    for _ in range(5):
        db.sql("CALL NextGen()")
    assert sorted(assert_right(db, cells)) == [1, 2, 3, 4, 5, 6]
    assert set(db.sql("SELECT x, y FROM LastGen")) == evolve(cells, 5)


def test_a_marker_in_a_living_generation_is_no_cell(db, lifekit):
    seed = moved(PHOENIX, 0, -50)
    insert(db, seed)
    db.sql("CALL NextGen()")
    box = Box.around(evolve(seed))
    corners = (box.min_x, box.min_y, box.max_x, box.max_y)
    assert db.sql("SELECT * FROM Census WHERE gen = 2") == [(2, 12, *corners)]
    board = db.board()
    assert list(board.history())[-1] == (2, 12, box)
    assert board.generation(2).cells == evolve(seed)
    assert board.fate(10).period == 2
    assert board.advance(3).cells == evolve(seed, 4)
    assert board.rewind(2).cells == evolve(seed)
    assert board.erase(-99, -99, 99, 99).cells == set()
    assert (board.step().number, lifekit("verify", on=db).status) == (3, 0)


def test_readers_see_live_cells_only_in_any_mode_and_collation(db):
    db.sql("INSERT INTO cells VALUES (7, 7, 1)")
    names = (
        "SELECT COLLATION_NAME FROM information_schema.COLLATIONS WHERE CHARACTER_SET_NAME <> ''"
    )
    collations = [name for (name,) in db.sql(names)]
    reading = "SELECT COUNT(*) = 1 FROM LastGen;"
    script = "".join(
        f"SET NAMES utf8mb4; SET sql_mode = '{mode}'; SET collation_connection = `{name}`; {reading}"
        for name, mode in zip(collations, cycle(["", "ANSI", "TRADITIONAL,HIGH_NOT_PRECEDENCE"]))
    )
    assert "keybcs2_bin" in collations
    assert db.tool("mysql", "-N", stdin=script).split() == ["1"] * len(collations)


def test_a_restored_dump_behaves_alike(db, empty, lifekit):
    insert(db, PHOENIX)
    db.sql("CALL NextGen()")
    empty.tool("mysql", stdin=db.dump("--routines"))
    assert set(empty.sql("SELECT x, y FROM LastGen")) == evolve(PHOENIX)
    empty.sql("DELETE FROM cells WHERE gen = 2 AND x > 0")
    empty.sql("CALL NextGen()")
    assert (empty.sql("SELECT * FROM LastGen"), empty.history()[3]) == ([], set())
    assert lifekit("check", on=empty).status == 0


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_callers_at_the_same_time_never_merge_generations(any_board, isolation):
    insert(any_board, PHOENIX)

    def call(client):
        client(f"SET SESSION TRANSACTION ISOLATION LEVEL {isolation}")
        stored = 0
        for _ in range(25):
            with suppress(mysql.connector.Error):
                client("CALL NextGen()")
                stored += 1
        return stored

    with ThreadPoolExecutor(8) as pool:
        stored = sum(pool.map(call, [any_board.client() for _ in range(8)]))
    assert sorted(assert_right(any_board, PHOENIX)) == list(range(1, stored + 2))
    assert stored > 0


@pytest.mark.parametrize("seed", [GLIDER, PHOENIX, {(0, 0)}], ids=["glider", "phoenix", "dead"])
def test_a_caller_one_generation_behind_is_refused(any_board, seed):
    insert(any_board, seed)
    stale = any_board.client()
    stale("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    any_board.sql("CALL NextGen()")
    with pytest.raises(mysql.connector.Error, match=r"(?i)stale|Duplicate"):
        stale("CALL NextGen()")
    stale("COMMIT")
    stale("CALL NextGen()")
    assert len(assert_right(any_board, seed)) == 3


@pytest.mark.parametrize(
    "meanwhile", [["NextGen()"] * 20, ["Advance(20)"], ["Advance(4294967296)"], ["Rewind(1)"]]
)
def test_a_call_from_an_old_transaction_spoils_no_history(db, meanwhile):
    db.board(GLIDER).step(2)
    stale = db.client()
    stale("START TRANSACTION")
    stale("SELECT * FROM cells")
    for call in meanwhile:
        db.sql(f"CALL {call}")
    before = db.history()
    with pytest.raises(mysql.connector.Error, match=r"Stale call|Record has changed"):
        stale("CALL NextGen()")
    stale("COMMIT")
    assert db.history() == before
    stale("INSERT INTO cells VALUES (9, 9, 0)")  # any other INSERT may write where it likes
    assert db.history() == before | {0: {(9, 9)}}


@pytest.mark.parametrize(
    ("seed", "edit"),
    [
        (GLIDER, "Rewind(1)"),
        (GLIDER, "Place('block', 20, 20)"),
        (GLIDER, "Erase(-9, -9, 9, 9)"),
        ({(0, 0)}, "NextGen()"),
    ],
)
def test_a_caller_that_reads_with_no_lock_is_refused_if_the_board_moves(db, seed, edit):
    db.board(seed).step(2)
    editor, caller = db.client(), db.client()
    editor("START TRANSACTION")
    editor(f"CALL {edit}")
    edited = sorted(editor("SELECT _rowid FROM cells"))
    caller("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
    with ThreadPoolExecutor(1) as pool:
        calling = pool.submit(caller, "CALL NextGen()")
        db.running("INSERT INTO lk_turn%")
        editor("COMMIT")
        assert "Stale call" in str(calling.exception())
    assert sorted(db.sql("SELECT _rowid FROM cells")) == edited


def test_a_caller_that_could_read_half_a_generation_is_refused(db):
    insert(db, GLIDER)
    db.sql("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
    with pytest.raises(mysql.connector.Error, match="Dirty read"):
        db.sql("CALL NextGen()")
    db.sql("CALL Advance(1)")
    assert len(assert_right(db, GLIDER)) == 2


def test_a_downgrade_keeps_empty_generations_in_their_old_form(db, lifekit):
    insert(db, PHOENIX)
    db.sql("CALL NextGen()")
    db.sql("INSERT INTO cells VALUES (0, 0, 3)")
    db.sql("CALL NextGen()")
    before = db.history()
    assert lifekit("downgrade", "0007", on=db).status == 0
    assert db.sql("SELECT * FROM cells WHERE x IS NULL") == [(None, None, 4)]
    assert (db.history(), lifekit("check", on=db).status) == (before, 0)
    with pytest.raises(NotMigratedError, match="lifekit upgrade"):
        db.board().step()
    assert db.upgrade().board().step().number == 5


def test_where_the_trigger_is_forbidden_upgrade_says_so_and_repair_adds_it(private, lifekit, role):
    deployer = role(private, "deployer")
    with private.globally(log_bin_trust_function_creators=0):
        said = lifekit("upgrade", on=deployer)
        assert (said.status, "lk_refuse_stale_step is left out" in said.err) == (0, True)
        for command in ("check", "repair"):
            said = lifekit(command, on=deployer)
            assert (said.status, "left out" in said.out, "Redeployed" in said.err) == (
                0,
                True,
                False,
            )
    with private.globally(log_bin_trust_function_creators=1):
        assert "Redeployed the trigger" in lifekit("repair", on=deployer).err
    assert len(private.sql("SHOW TRIGGERS")) == 1
    said = lifekit("check", on=role(private, "operator"))
    assert (said.status, "left out" in said.out) == (0, False)
