"""Census, verify and prune."""

from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from lifekit import history, verify
from lifekit.db.connection import Database
from tests.support.life import BLOCK, GLIDER, PHOENIX, evolve


@given(st.frozensets(st.tuples(st.integers(0, 6), st.integers(0, 6))))
def test_verifys_life_agrees_with_the_tests_life(cells):
    assert verify.successor(cells) == evolve(cells)


def test_census_gives_population_and_box(db):
    db.board([(0, 5), (1, 5), (2, 6)]).step(3)
    assert db.sql("SELECT * FROM Census ORDER BY gen") == [
        (1, 3, 0, 5, 2, 6),
        (2, 2, 1, 5, 1, 6),
        (3, 0, None, None, None, None),
        (4, 0, None, None, None, None),
    ]


def test_verify_reports_gaps_and_names_the_first_wrong_generation(db, lifekit):
    db.board(GLIDER).step(9)
    db.sql("DELETE FROM cells WHERE gen IN (3, 4)")
    assert lifekit("verify", on=db)[:2] == (
        0,
        "Not checked: the gap from generation 2 to 5.\n6 steps checked and right.\n",
    )
    db.sql("INSERT INTO cells VALUES (50, 50, 7), (50, 50, 9)")
    outcome = lifekit("verify", on=db)
    assert outcome.status == 1
    assert "Generation 7 does not follow" in outcome.out
    assert "(50, 50)" in outcome.out


def test_verify_crosses_pages_and_accepts_a_death(db, lifekit, monkeypatch):
    monkeypatch.setattr(history, "_CENSUS_PAGE", 2)
    db.board([(0, 5), (1, 5), (2, 6)]).step(6)
    assert lifekit("verify", on=db)[:2] == (0, "6 steps checked and right.\n")


def test_prune_keeps_the_newest_while_others_step(db, lifekit, monkeypatch):
    monkeypatch.setattr(history, "PRUNE_BATCH_ROWS", 20)
    board = db.board(PHOENIX)
    with ThreadPoolExecutor() as pool:
        stepping = pool.submit(board.step, 150)
        while not stepping.done():
            assert lifekit("prune", "--keep", 1, on=db).status == 0
    assert stepping.result().number == 151
    board.step(10)
    assert lifekit("prune", "--keep", 3, on=db).status == 0
    assert db.history() == {159: PHOENIX, 160: evolve(PHOENIX), 161: PHOENIX}
    assert lifekit("prune", "--keep", 9, on=db).err == "Deleted 0 rows.\n"
    assert lifekit("prune", "--keep", 0, on=db).status == 2


def test_prune_deletes_whole_generations_and_spares_a_reseeded_board(db, monkeypatch):
    monkeypatch.setattr(history, "PRUNE_BATCH_ROWS", 7)
    db.board(GLIDER).step(9)
    with Database(db.url) as database, database.session() as session:
        batches = history.prune(session, keep=1)
        assert next(batches) == 10
        db.board(BLOCK)
        assert list(batches) == []
    assert db.history() == {1: BLOCK}
