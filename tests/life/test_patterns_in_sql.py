"""Seed, Export and Draw, judged by the Python reader."""

import mysql.connector
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lifekit import Generation, patterns
from lifekit.patterns import rle
from lifekit.plane import BIGINT_MAX, BIGINT_MIN
from tests.support.life import BLOCK, GLIDER, moved, soup
from tests.support.sandbox import Sandbox

runs = st.lists(
    st.tuples(st.sampled_from(["", "", "2", "3", "17", "02"]), st.sampled_from("bo$oO."))
)
places = st.sampled_from([0, -70, 5, 2**53, BIGINT_MIN, BIGINT_MAX - 20])
colonies = st.lists(
    st.builds(moved, st.builds(soup, st.integers(0, 20), st.integers(0, 99)), places, places),
    max_size=3,
)


@pytest.fixture(scope="module")
def shared(server_url):
    with Sandbox(server_url) as sandbox:
        yield sandbox.upgrade()


def seeded(sandbox, text):
    sandbox.sql("DELETE FROM cells")
    sandbox.sql("CALL Seed(%s)", text)
    return sandbox.history()[1]


@settings(max_examples=120)
@given(
    runs,
    st.sampled_from(
        ["", "#N Name\n#C wow! x = 3\n", "#CXRLE Pos=-7,12 Gen=4\n", "#P 3 -4\n", "\ufeff#r 23/3\n"]
    ),
    st.sampled_from(
        [
            "x = 3, y = 3, rule = B3/S23\n",
            "x=1,y=1\n",
            "x = 9, y = 2, rule = b3/s23 ",
            "X = 0, Y = 0, RULE = Life\n",
        ]
    ),
    st.integers(1, 70),
    st.sampled_from(["\n", "\r\n", " \n  ", "\n#C no!\n"]),
    st.sampled_from(["!", "3!", "! by someone\n3o!"]),
)
def test_the_two_readers_agree(shared, runs, comments, header, width, line_end, end):
    data = "".join(count + tag for count, tag in [("2", "$"), *runs])
    wrapped = data[:2] + line_end.join(data[at : at + width] for at in range(2, len(data), width))
    text = comments + header + wrapped + end
    assert seeded(shared, text) == patterns.parse(text).cells


@given(colonies)
def test_export_and_seed_keep_every_cell_in_place(shared, islands):
    cells = frozenset().union(*islands)
    assert seeded(shared, "".join(rle.write(Generation(1, cells)))) == cells
    twice = shared.tool("mysql", "-N", stdin="CALL Export(); CALL Export()")
    exported = twice[: len(twice) // 2]
    assert twice == exported * 2  # a statement that runs again is not prepared again
    assert patterns.parse(exported).cells == cells == seeded(shared, exported)


def test_the_view_and_python_know_the_same_classics(shared):
    listed = {name: (text, code) for name, text, code in shared.sql("SELECT * FROM Classics")}
    assert listed == patterns.CLASSICS
    assert len(patterns.named("pulsar").cells) == 48
    for name in listed:
        assert seeded(shared, name.replace("-", " ").title()) == patterns.named(name).cells


def test_a_long_run_passes_any_limit_on_recursion(shared):
    assert seeded(shared, "5000o!") == {(x, 0) for x in range(5000)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Bad pattern: give RLE"),
        ("", "Bad pattern: give RLE"),
        ("glidr", "Classics"),
        ('3o"],["o!', "Bad pattern: give RLE"),
        ("x = 3, y = 1, rule = B36/S23\n3o!", "the rule b36/s23 is not Life"),
        ("x = 3, y = 1, rule = B3/S23:T8,8\n3o!", "is not Life"),
        ("#r 23/36\n3o!", "is not Life"),
        ("3o$2", "stops after a count"),
        ("0o!", "a count is zero"),
        ("9" * 25 + "o!", "Too large"),
        ("9" * 400 + "o!", "over 30 digits"),
        (f"{2**63}bo!", "Edge of BIGINT"),
    ],
)
def test_a_bad_pattern_is_refused_and_stores_nothing(shared, text, message):
    with pytest.raises(mysql.connector.Error, match=message):
        seeded(shared, text)
    assert (shared.history(), shared.sql.connection.in_transaction) == ({}, False)


def test_a_board_in_use_is_refused(shared):
    seeded(shared, "block")
    with pytest.raises(mysql.connector.Error, match="Board in use"):
        shared.sql("CALL Seed('glider')")
    assert shared.history() == {1: BLOCK}


def test_draw_is_exact_or_zooms_out_to_fit(shared):
    def drawn(cells):
        shared.board(cells)
        return shared.tool("mysql", "-N", stdin="CALL Draw()").splitlines()

    assert drawn(GLIDER) == [".O.", "..O", "OOO"]
    assert drawn(soup(40)) == Generation(1, soup(40)).to_text().splitlines()
    assert drawn([(0, 0), (63, 2)]) == ["." * 63 + "O", "." * 64, "O" + "." * 63]
    corners = drawn([(BIGINT_MIN, BIGINT_MIN), (BIGINT_MAX, BIGINT_MAX)])
    assert (len(corners), corners[0][-1], corners[-1][0], "".join(corners).count("O")) == (
        40,
        "O",
        "O",
        2,
    )
    assert drawn([]) == []
