"""Place, Erase and Rewind."""

from concurrent.futures import ThreadPoolExecutor

import mysql.connector
import pytest

from lifekit import errors
from lifekit.plane import BIGINT_MAX
from tests.life.test_advance_contract import temporary_tables, variables
from tests.support.life import BLOCK, GLIDER, PHOENIX, R_PENTOMINO, evolve, moved

WRITES = ["Place('block', 20, 20)", "Erase(0, 0, 9, 9)", "Rewind(3)"]


def test_place_and_erase_change_the_newest_generation_only(db):
    board = db.board(GLIDER)
    newest = board.step().cells
    assert board.place("#CXRLE Pos=9,9\n$2b2o$2b2o!", -5, 7).cells == newest | moved(BLOCK, -5, 7)
    assert board.place("block", -5, 7).cells == newest | moved(BLOCK, -5, 7)
    assert board.erase(-4, 7, -9, 6).cells == newest
    assert board.erase(-99, -99, 99, 99).cells == set()
    assert db.sql("SELECT * FROM cells WHERE gen = 2") == [(None, None, 2)]
    assert board.place("o!", 0, 0).number == 2
    assert db.sql("SELECT * FROM cells WHERE gen = 2") == [(0, 0, 2)]
    assert db.history()[1] == GLIDER


def test_rewind_recomputes_what_was_jumped_over(db):
    board = db.board(R_PENTOMINO)
    board.advance(100)
    board.step(2)
    assert board.rewind(103).number == 103
    assert board.rewind(102).cells == evolve(R_PENTOMINO, 101)
    assert board.rewind(60).cells == evolve(R_PENTOMINO, 59)
    assert list(db.history()) == [1, 60]
    for number, cause in ((61, "still to come"), (0, "before all")):
        with pytest.raises(errors.NoSuchGenerationError, match=cause):
            board.rewind(number)


def test_verify_tells_an_edit_from_damage(db, lifekit):
    def play(edit):
        db.sql("TRUNCATE cells")
        board = db.board(GLIDER)
        board.step()
        edit(board)
        board.step()
        return lifekit("verify", on=db)

    def by_hand(x):
        db.sql("INSERT INTO cells VALUES (%s, 50, 2)", x)

    edited = play(lambda board: (board.place("block", 9, 9), board.erase(2, 0, 2, 0)))
    assert (edited.status, "Generation 2 was edited" in edited.out) == (0, True)
    assert play(lambda board: board.erase(-9, -9, 9, 9)).status == 0
    assert play(lambda board: (board.place("block", 9, 9), by_hand(1))).status == 1
    assert play(lambda board: (by_hand(1), board.place("block", 9, 9))).status == 1
    assert play(lambda board: board.place("o!", 50, 50)).status == 0
    assert play(lambda _: by_hand(50)).status == 1  # TRUNCATE has reset the note too


@pytest.mark.parametrize(
    ("call", "label"),
    [
        ("Place('block', NULL, 0)", "Bad argument"),
        ("Place('block', 0, 1.5)", "Bad argument"),
        ("Place('blok', 0, 0)", "Bad pattern"),
        (f"Place('3o!', {BIGINT_MAX - 1}, 0)", "Edge of BIGINT"),
        ("Erase(0, 0, 1e30, 0)", "Bad argument"),
        ("Rewind(NULL)", "Bad argument"),
        ("Forecast(-1, 1)", "Bad argument"),
        ("Forecast(10, 0)", "Bad argument"),
        ("Forecast(1e9, 1)", "Too large"),
        ("Fate(0.5)", "Bad argument"),
    ],
)
def test_a_refusal_has_a_label_and_undoes_nothing_of_the_callers(db, call, label):
    db.board(GLIDER)
    db.sql("START TRANSACTION")
    db.sql("INSERT INTO cells VALUES (0, 0, -1)")
    with pytest.raises(mysql.connector.Error, match=f"{label}: "):
        db.sql(f"CALL {call}")
    assert (db.history(), db.sql.connection.in_transaction) == ({-1: {(0, 0)}, 1: GLIDER}, True)
    db.sql("ROLLBACK")


def test_each_needs_a_seeded_board_and_has_an_example(db):
    for call in (*WRITES, "Draw()", "Export()", "Forecast(1, 1)", "Fate(1)"):
        with pytest.raises(mysql.connector.Error, match="Nothing seeded"):
            db.sql(f"CALL {call}")
        assert not db.sql.connection.in_transaction
    comments = dict(
        db.sql(
            "SELECT ROUTINE_NAME, ROUTINE_COMMENT FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()"
        )
    )
    for name in (
        "Seed",
        "Place",
        "Erase",
        "Draw",
        "Export",
        "Forecast",
        "Fate",
        "Advance",
        "Rewind",
    ):
        db.tool("mysql", stdin=comments[name].partition("Example: ")[2])
    assert list(db.history()) == [1, 100]


def test_writers_leave_the_session_as_it_was_and_commit_only_their_own(db):
    db.board(GLIDER).advance(4)
    client = db.client()
    client(
        "SET sql_safe_updates = 1, sql_select_limit = 1000, completion_type = 'CHAIN', sql_mode = 'ANSI'"
    )
    client("DO LAST_INSERT_ID(42)")
    for call in WRITES:
        stored, before = db.history(), variables(client)
        client("START TRANSACTION")
        client(f"CALL {call}")
        client("ROLLBACK AND NO CHAIN")
        assert db.history() == stored
        assert client(f"CALL {call}") is None
        assert (client("SHOW WARNINGS"), client.connection.in_transaction) == ([], False)
        assert (variables(client), temporary_tables(client)) == (before, [])
        assert db.history() != stored


def test_an_edit_from_a_stale_snapshot_lands_on_the_newest_generation(db, lifekit):
    board, stale = db.board(GLIDER), db.client()
    stale("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    board.step(2)
    stale("CALL Place('block', 20, 20)")
    stale("COMMIT")
    assert db.history()[3] == evolve(GLIDER, 2) | moved(BLOCK, 20, 20)
    assert lifekit("verify", on=db).status == 0


def test_editors_and_steppers_take_turns(db, lifekit):
    board = db.board(PHOENIX)
    with ThreadPoolExecutor(3) as pool:
        work = [pool.submit(board.step, 30)]
        work += [pool.submit(board.place, "block", 20 + 5 * n, 0) for n in range(20)]
    assert [job.exception() for job in work] == [None] * 21
    assert board.last_gen().cells == PHOENIX.union(
        *(moved(BLOCK, 20 + 5 * n, 0) for n in range(20))
    )
    assert lifekit("verify", on=db).status == 0


def test_the_commands_take_negative_numbers_and_files(db, lifekit, tmp_path):
    db.board([])
    (tmp_path / "block.cells").write_text("OO\nOO\n")
    for command in (
        ["place", tmp_path / "block.cells", -5, -5],
        ["place", "3o!", 9, 9],
        ["erase", -5, -5, -4, -5],
        ["advance", 9],
        ["rewind", 3],
    ):
        assert lifekit(*command, on=db).status == 0
    assert db.history()[3] == {(9, 9), (10, 9), (11, 9)}
    assert lifekit("forecast", 4, "--every", 2, on=db).out == "generation,population\n5,3\n7,3\n"
    assert lifekit("fate", on=db).out == "It is an oscillator of period 2 after 0 steps.\n"
