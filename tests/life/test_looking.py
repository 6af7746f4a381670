"""Forecast and Fate, and a Generation in a notebook."""

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lifekit import Generation, errors, patterns
from lifekit.plane import BIGINT_MAX, Box
from tests.support.life import BLOCK, GLIDER, GOSPER_GUN, drawn, evolve, moved, soup
from tests.support.sandbox import Sandbox


@pytest.fixture(scope="module")
def board(server_url):
    with Sandbox(server_url) as sandbox:
        yield sandbox.upgrade().board()


def proven_fate(cells, max_steps):
    seen = {}
    for step in range(max_steps + 1):
        if not cells:
            return "dies", step, None, None, None
        west, south = Box.around(cells)[:2]
        shape = moved(cells, -west, -south)
        if shape in seen:
            first, dx, dy = seen[shape][0], west - seen[shape][1], south - seen[shape][2]
            name = "spaceship" if dx or dy else "still" if step - first == 1 else "oscillator"
            return name, first, step - first, dx, dy
        seen[shape], cells = (step, west, south), evolve(cells)
    return "unknown", None, None, None, None


@pytest.mark.parametrize(
    ("pattern", "steps", "fate"),
    [
        ("6bo$2o$bo3b3o!", 6000, ("dies", 130)),
        ("6bo$2o$bo3b3o!", 129, ("unknown", None)),
        ("2o$o!", 6000, ("still", 1, 1, 0, 0)),
        ("2bo4bo$2ob4ob2o$2bo4bo!", 6000, ("oscillator", 0, 15, 0, 0)),
        ("bo$2bo$3o!", 6000, ("spaceship", 0, 4, 1, -1)),
        ("bo2bo$o$o3bo$4o!", 4, ("spaceship", 0, 4, -2, 0)),
        ("b2o$2o$bo!", 6000, ("settles", 1103, 1)),
        (patterns.CLASSICS["gosper-gun"].rle, 400, ("unknown", None)),
        ("x = 0, y = 0\n!", 0, ("dies", 0)),
    ],
)
def test_published_fates(board, pattern, steps, fate):
    board.seed(patterns.parse(pattern), replace=True)
    assert board.fate(steps)[: len(fate)] == fate
    assert [count.generation for count in board.history()] == [1]


@settings(max_examples=25)
@given(st.integers(2, 6), st.integers(0, 999), st.sampled_from([0, 61, -3, BIGINT_MAX - 200]))
def test_fate_agrees_with_an_independent_life(board, side, seed, place):
    cells = moved(soup(side, seed), place, place)
    board.seed(cells, replace=True)
    assert board.fate(60)[:5] == proven_fate(cells, 60)


def test_a_ship_on_its_way_to_a_crash_has_not_settled(board):
    cells = GLIDER | moved(BLOCK, 92, -88)
    board.seed(cells, replace=True)
    expected = proven_fate(cells, 900)
    assert expected[1] > 300
    assert board.fate(900)[:5] == expected


@settings(max_examples=12)
@given(st.integers(0, 99), st.integers(0, 90), st.integers(1, 40), st.sampled_from([50, 10**15]))
def test_forecast_agrees_with_an_independent_life(board, seed, n, every, distance):
    cells = soup(8, seed) | moved(GLIDER, distance, 0)
    board.seed(cells, replace=True)
    expected = [(1 + steps, len(evolve(cells, steps))) for steps in range(every, n + 1, every)]
    assert board.forecast(n, every) == expected


def test_forecast_counts_what_could_never_be_stored(board):
    board.seed(GOSPER_GUN, replace=True)
    assert board.forecast(10**12) == [(10**12 + 1, 166_666_666_713)]
    assert board.forecast(9 * 10**6, 3 * 10**6) == [
        (1 + 3 * 10**6 * n, 36 + 500_000 * n) for n in (1, 2, 3)
    ]


def test_looking_waits_for_no_writer(db, role):
    db.board(GLIDER)
    writer, viewer = (
        db.client(),
        role(db, "viewer").update_query_dict({"init_command": "SET innodb_lock_wait_timeout = 1"}),
    )
    writer("START TRANSACTION")
    writer("CALL Erase(0, 0, 9, 9)")
    assert db.board(url=viewer).forecast(4) == [(5, 5)]
    assert db.board(url=viewer).fate().fate == "spaceship"
    writer("ROLLBACK")


def test_a_generation_is_a_collection_a_text_and_a_grid(board):
    board.seed(Generation(7, GLIDER), replace=True)
    glider = board.last_gen()
    assert (len(glider), set(glider), (1, 1) in glider, (0, 0) in glider) == (
        5,
        GLIDER,
        True,
        False,
    )
    assert glider.to_text() == ".O.\n..O\nOOO"
    assert glider.to_text(Box(0, 1, 2, 2)) == "...\n.OO"
    assert numpy.array_equal(glider.to_numpy(), [[0, 1, 0], [0, 0, 1], [1, 1, 1]])
    assert Generation.from_grid(glider.to_numpy(), left=1, top=3) == glider
    assert Generation.from_grid([[0, 1], [1, 0]]).cells == drawn(".O", "O")
    empty = Generation(1, frozenset())
    assert (bool(empty), len(empty), empty.to_text(), empty.to_numpy().shape) == (
        True,
        0,
        "",
        (0, 0),
    )
    with pytest.raises(errors.LimitError, match="smaller box"):
        Generation(1, frozenset({(0, 0), (10**9, 0)})).to_text()
    for wrong in ([1, 0], [".O"], numpy.ones((2, 2, 2))):
        with pytest.raises(errors.InvalidInputError, match="rows of 0 and 1"):
            Generation.from_grid(wrong)


def test_the_history_may_be_left_half_read(db):
    board = db.board(GLIDER)
    board.step(2)
    assert next(board.history()) == (1, 5, (1, 1, 3, 3))
    assert [count.generation for count in board.history()] == [1, 2, 3]
