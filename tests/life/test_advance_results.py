"""Advance gives exactly the cells that Life gives."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lifekit import errors
from lifekit.plane import BIGINT_MAX, BIGINT_MIN
from tests.support.life import (
    ACORN,
    BLINKER,
    BLOCK,
    DIEHARD,
    GLIDER,
    GOSPER_GUN,
    R_PENTOMINO,
    drawn,
    evolve,
    moved,
    soup,
)
from tests.support.sandbox import Sandbox

FAR = 10**18
patches = st.builds(soup, st.integers(3, 12), st.integers(0, 999))
# Just short of a block's border, so that a patch lies across it.
borders = st.builds(
    lambda block, back: block - back,
    st.sampled_from([0, 32, 64, -64, 128, 2**32, -(2**53), FAR // 64 * 64]),
    st.integers(0, 12),
)
# One island is swept as a bitmap; several, being far apart, go through HashLife.
colonies = st.lists(st.builds(moved, patches, borders, borders), min_size=1, max_size=3).map(
    lambda islands: frozenset().union(*islands)
)


@pytest.fixture(scope="module")
def board(server_url):
    with Sandbox(server_url) as sandbox:
        yield sandbox.upgrade().board()


def advanced(board, cells, *jumps):
    board.seed(cells, replace=True)
    for steps in jumps:
        generation = board.advance(steps)
    assert generation.number == 1 + sum(jumps)
    return generation.cells


@settings(max_examples=60)
@given(colonies, st.integers(1, 300) | st.sampled_from([1, 31, 32, 33, 64, 96]))
def test_it_agrees_with_an_independent_life(board, cells, n):
    assert advanced(board, cells, n) == evolve(cells, n)


@settings(max_examples=15)
@given(colonies, st.integers(1, 12))
def test_it_agrees_with_repeated_nextgen(board, cells, n):
    jumped = advanced(board, cells, n)
    board.seed(cells, replace=True)
    assert board.step(n).cells == jumped


@settings(max_examples=8)
@given(patches, st.integers(1, 300), st.integers(1, 300) | st.integers(4000, 10**5))
def test_two_jumps_equal_one(board, cells, a, b):
    assert advanced(board, cells, a, b) == advanced(board, cells, a + b)


@given(
    patches,
    st.tuples(*[st.sampled_from([BIGINT_MIN, BIGINT_MIN + 5, 0, BIGINT_MAX - 11])] * 2),
    st.integers(1, 40),
    st.sampled_from([frozenset(), moved(BLOCK, FAR, FAR)]),
)
def test_at_the_ends_of_bigint_it_is_right_or_refuses(board, patch, corner, n, far_away):
    cells = moved(patch, *corner) | far_away
    expected = evolve(cells, n)
    if all(BIGINT_MIN <= coordinate <= BIGINT_MAX for cell in expected for coordinate in cell):
        assert advanced(board, cells, n) == expected
    else:
        with pytest.raises(errors.EdgeOfPlaneError, match="leave the plane"):
            advanced(board, cells, n)
        assert board.last_gen().number == 1


@pytest.mark.parametrize("n", [1, 2, 5001])
def test_blocks_sit_still_in_the_four_corners_of_the_plane(board, n):
    xs, ys = (BIGINT_MIN, BIGINT_MAX - 1), (BIGINT_MIN + 1, BIGINT_MAX)
    corners = frozenset().union(*(moved(BLOCK, x, y) for x in xs for y in ys))
    assert advanced(board, corners, n) == corners


@pytest.mark.parametrize(
    ("cells", "populations"),
    [
        (R_PENTOMINO, {100: 121, 1000: 156, 1103: 116}),
        (ACORN, {100: 76, 1000: 457, 5206: 633}),
        (DIEHARD, {100: 23, 129: 2, 130: 0}),
        (GOSPER_GUN, {30: 41, 10_000: 1713, 131_072: 21_888}),
    ],
)
def test_published_populations(board, cells, populations):
    assert {n: len(advanced(board, cells, n)) for n in populations} == populations


def test_a_glider_flies_to_the_last_generation_there_is(board):
    n = BIGINT_MAX - 1
    assert advanced(board, GLIDER, n) == moved(evolve(GLIDER, n % 4), n // 4, -(n // 4))


def test_a_line_that_spreads_at_the_speed_of_light(board):
    line = frozenset((0, y) for y in range(150)) | frozenset((x, 400) for x in range(150))
    for far_away in (frozenset(), moved(BLINKER, FAR, 0)):
        assert advanced(board, line | far_away, 70) == evolve(line | far_away, 70)


def test_a_colony_that_outgrows_its_bitmap_is_handed_over_in_mid_flight(board):
    receding = frozenset((-x - 9, -y + 19) for x, y in GLIDER)
    assert advanced(board, GLIDER | receding, 4000) == (
        moved(GLIDER, 1000, -1000) | moved(receding, -1000, 1000)
    )


def test_more_leaves_than_one_page_holds(board):
    cells = frozenset().union(*(moved(soup(6, k), 1000 * k, 7**k) for k in range(20)))
    assert advanced(board, cells, 37) == evolve(cells, 37)


@pytest.mark.parametrize("room", [{}, {"max_allowed_packet": 131072, "group_concat_max_len": 1024}])
def test_more_nodes_than_one_page_holds_at_every_level(private, room):
    chance = random.Random(1).randrange
    cells = frozenset().union(
        *(moved(BLINKER, 10**9 * k + chance(10**6), chance(10**6)) for k in range(20))
    )
    private.upgrade()
    with private.globally(**room):
        assert advanced(private.board(), cells, 2**14 + 1) == evolve(cells, 1)


LWSS = drawn(".O..O", "O", "O...O", "OOOO")


def fleet(seed, spacing):
    """Ships on every course and in every phase, and a few things that are not ships."""
    chance, cells = random.Random(seed), set()
    for n in range(36):
        shape = evolve(
            chance.choice([GLIDER] * 8 + [LWSS, LWSS, BLOCK, BLINKER]), chance.randrange(4)
        )
        shape = DIEHARD if n == 14 and seed % 2 else shape
        flip_x, flip_y, turn = (
            chance.choice((1, -1)),
            chance.choice((1, -1)),
            chance.choice((1, -1)),
        )
        x, y = (spacing * place + chance.randrange(spacing // 2) for place in divmod(n, 6))
        cells |= moved({(a * flip_x, b * flip_y)[::turn] for a, b in shape}, x, y)
    return frozenset(cells)


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from([70, 150]), st.integers(256, 700), borders)
def test_ships_that_pass_and_collide(board, seed, spacing, n, place):
    cells = moved(fleet(seed, spacing) | moved(BLOCK, 10**6, 0), place, place)  # too wide to sweep
    assert advanced(board, cells, n) == evolve(cells, n)


def test_a_fleet_on_one_course_needs_no_working_space(board):
    chance = random.Random(1).randrange
    cells = frozenset().union(
        *(moved(GLIDER, 900 * n + chance(400), chance(400)) for n in range(50))
    )
    board.seed(cells, replace=True)
    assert board.advance(2**30, max_blocks=0).cells == moved(cells, 2**28, -(2**28))


@pytest.mark.parametrize("n", [1, 2, 23])
def test_a_soup_too_large_for_the_single_step(board, n):
    assert advanced(board, soup(90), n) == evolve(soup(90), n)
