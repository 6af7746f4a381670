"""The literal procedure, as anyone with an SQL client meets it."""

import re

from hypothesis import given
from hypothesis import strategies as st

from tests.support.life import GLIDER, PHOENIX, evolve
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


def test_limit_a_bare_call_cannot_record_a_death(db):
    db.board([(0, 0)])
    db.sql("CALL NextGen()")
    assert db.sql("SELECT * FROM LastGen") == [(0, 0, 1)]


def test_limit_a_bare_call_from_a_stale_snapshot_merges_generations(db, lifekit):
    db.board(PHOENIX)
    stale = db.client()
    stale("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    db.sql("CALL NextGen()")
    stale("CALL NextGen()")
    stale("COMMIT")
    assert db.history()[2] == evolve(PHOENIX, 1) | evolve(PHOENIX, 2)
    outcome = lifekit("verify", on=db)
    assert outcome.status == 1
    assert "Generation 2 does not follow" in outcome.out
