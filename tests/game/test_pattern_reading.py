import gzip
import json
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lifekit import Generation, patterns
from lifekit.errors import LimitError, PatternError
from lifekit.patterns import life106, plaintext, rle, table
from lifekit.plane import BIGINT_MAX, BIGINT_MIN
from tests.support import life
from tests.support.sandbox import ROOT

SAMPLES = ROOT / "tests" / "data" / "patterns"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
GOOD = [name for name, result in EXPECTED.items() if "cells" in result]
GLIDER = life.drawn(".O", "..O", "OOO")
PAIR = {(1, -2), (3, 4)}


def cause_of(data, **options):
    with pytest.raises(PatternError) as caught:
        patterns.parse(data, **options)  # by content, so that no file's name can match a cause
    return str(caught.value)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_kind_of_file(name):
    expected = EXPECTED[name]
    if "refuse" in expected:
        assert expected["refuse"] in cause_of((SAMPLES / name).read_bytes())
        return
    pattern = patterns.read(SAMPLES / name)
    cells = pattern.at(0, 0).cells if expected.get("up_to_translation") else pattern.cells
    assert cells == set(map(tuple, expected["cells"]))


RESAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode("utf-8-sig")),
    "upper case": lambda text: text.upper().encode(),
    "a title": lambda text: f"Mon motif préféré\n\n{text}".encode("cp1252"),
    "empty rows round it": lambda text: f"\n\n{text}\n\n\n".encode(),
    "indented": lambda text: re.sub("(?m)^(?=.)", "  ", text).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
}


@pytest.mark.parametrize("way", RESAVED)
def test_a_file_saved_another_way_gives_the_same_cells(way):
    for name in GOOD:
        if not name.endswith(".gz") and (name, way) != ("rle_no_header.rle", "a title"):
            text = (SAMPLES / name).read_text("utf-8-sig", errors="ignore")
            assert patterns.parse(RESAVED[way](text)).cells == patterns.parse(text).cells, name


@pytest.mark.parametrize(
    "text",
    [
        "  x = 3, y = 3, rule = s23/b3\nbo$2\nb o$3\no! trailing words",
        "x = 3, y = 3, rule = B3/S23 bo$2bo$3o!",
        "x = 3, y = 3, rule = B3/S23:P0,0\n#C a remark\n.A$2.A$3A!",
        "#N Glider\n#r 23/3\nx=3 y=3\nbob$2bo$3o!",
        "x = 3, y = 3, rule = lifehistory\n.abd$.bc$aeab!",
        ".o\n..o\nooo\n!a closing comment\n",
        "#P 0 0\n.*\n..*\n***\n",
        "[M2] (golly 3.3)\n#R B3/S23\n$$$$$$$.*$\n..*$***$\n4 0 1 0 2\n",
        "[M2]\n#R LifeHistory\n1 0 0 0 1\n1 2 0 1 3\n1 5 0 1 0\n2 2 3 0 0\n2 0 0 1 0\n3 0 5 0 4\n",
    ],
)
def test_more_ways_to_write_a_glider(text):
    assert patterns.parse(text).cells == GLIDER


@pytest.mark.parametrize(
    "text",
    [
        "1,-2\n3,4\n",
        "```csv\nx,y\n1.000000e+00,-2E+00\n3,4\n```\n",
        "1\t-2\t7\n3\t4\t7\n",
        'sep=;\n"Y";"note";"X"\n"-2";"a;\nb";"1,0"\n;;\n4;;3\n',
        ",x,y,,\n0,1.0,\u22122\n1,+3,4,,\n",
        "Cells by x and y\nx   y\n1  -2\n3   4\n",
        "| x | y |\n|--:|--:|\n| 1 | -2 |\n| 3 | 4 |\n",
        " x | y\n---+---\n 1 | -2\n 3 | 4\n(2 rows)\n",
        "mysql> SELECT x, y FROM LastGen;\n+--+--+\n| x | y |\n+--+--+\n| 1 | -2 |\n| 3 | 4 |\n",
        "cells.x,cells.y\n1,-2\ncells.x,cells.y\n3,4\n",
    ],
)
def test_more_ways_to_write_a_table(text):
    assert patterns.parse(text).cells == PAIR


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2\n3,NULL\n", "line 3: a coordinate is NULL"),
        ("x\ty\n\\N\t2\n", "line 2: a coordinate is NULL"),
        ("x,y\n1\n", "line 2: a coordinate is NULL or missing"),
        ("1.5,2\n3,4\n", "line 1: the coordinate '1.5' is fractional"),
        ("x;y\n1.000;2\n", "line 2.*ambiguous"),
        ("x,y\n1.23457E+15,2\n", "line 2.*rounded"),
        ("x,y\n1,5,2\n", "line 2: this row has 3 values"),
        ("x,y\n1,2\n-,-\n", "line 3.*not a number"),
        ("x,y\n1,2\n#N/A,4\n", "line 3.*not a number"),
        ("x,y\n1,2\n#1,4\nTotal,4\n", "line [34].*not a number"),
        ('x,y,note\n1,2,"open\n3,4,b\n', "never ends"),
        ("x\n1\n2\n", "line 1.*columns x and y"),
        ("row,col\n1,2\n", "line 2.*which columns"),
        ("x,y,x\n1,2,3\n", "line 1.*twice"),
        ("1 2\n3 4\n", "line 1.*up or down"),
        ("x = 1, y = 1\no$\n2o?!", "line 3.*no meaning"),
        ("x = 1, y = 1\no$\n0o!", "line 3.*run of '0'"),
        ("x = 1, y = 1\n2o$2", "line 2.*stops after a count"),
        ("x = 1, y = 1\nAB!", "line 2.*state"),
        ("x = 3, y = 3\n", "line 1.*nothing follows"),
        ("x = 1, y = 1, rule = B3/S23H\no!", "line 1.*rule"),
        ("x = 1, y = 1, rule = 3/23\no!", "line 1.*rule"),
        ("#r 23/36\nx = 1, y = 1\no!", "line 1.*rule"),
        ("#CXRLE Pos=1.5,2\nx = 1, y = 1\no!", "line 1.*position"),
        ("x = 1, y = 1\n9223372036854775808bo!", "line 2.*range"),
        ("!Rule: B36/S23\nOO\n", "line 1.*rule"),
        (".O.\n..0\nOOO\n", "line 2: '0' is not a cell"),
        (".Q.\n..O\nOOO\n", "line 1: 'Q' is not a cell"),
        ("#Life 1.06\n1 2\n3 4.5\n", "line 3"),
        ("[M2]\n**$\n5 1 0 0 0\n", "line 3.*wrong size"),
        ("[M2]\n**$\n.*$\n", "line 3.*cut short"),
        ("Dear reader,\nthis is a letter.\n", "line 1.*not the start of a pattern"),
        ("# only a comment\n", "not the start of a pattern"),
        (gzip.compress(b"3o!", mtime=0)[:-4], "damaged"),
    ],
)
def test_doubt_is_refused_with_the_cause_and_the_line(text, cause):
    assert re.search(cause, cause_of(text))


def test_rows_of_o_before_a_comment_are_not_taken_for_runs():
    assert patterns.parse("oo\noo\n!block\n").cells == life.BLOCK
    assert patterns.parse("ooo!").cells == life.BLINKER


def test_gen_picks_one_generation_of_a_table():
    assert patterns.read(SAMPLES / "csv_two_generations.tsv", gen=1).cells == {
        (1, 0),
        (1, 1),
        (1, 2),
    }
    assert "no row of generation 9" in cause_of("x,y,gen\n1,1,1\n", gen=9)
    assert "Leave out --gen" in cause_of("3o!", gen=1)


def test_a_cut_off_or_doubled_file_loads_with_a_warning():
    assert "closing !" in patterns.parse("x = 3, y = 1\n3o").warnings[0]
    assert "first pattern only" in patterns.parse("x = 3, y = 1\n3o!\n" * 2).warnings[0]


@pytest.mark.parametrize("name", [name for name in GOOD if EXPECTED[name]["cells"]])
def test_the_limit_on_cells_is_exact(name):
    count, data = len(EXPECTED[name]["cells"]), (SAMPLES / name).read_bytes()
    assert len(patterns.parse(data, max_cells=count).cells) == count
    assert "--max-cells" in cause_of(data, max_cells=count - 1)


def test_huge_inputs_are_refused_before_they_are_expanded():
    bomb = gzip.compress(b"o" * 2**24) * 64
    many_runs = "x = 1, y = 1\n" + "9000000o$" * 9 + "!"
    tracemalloc.start()
    causes = [
        cause_of(data) for data in (bomb, many_runs, (SAMPLES / "mc_too_many.mc").read_text())
    ]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert all("--max-cells" in cause for cause in causes)
    assert peak < 2**24


near = st.integers(-40, 40)
anywhere = near | st.integers(BIGINT_MIN, BIGINT_MAX) | st.sampled_from([BIGINT_MIN, BIGINT_MAX])


@settings(max_examples=150)
@given(st.frozensets(st.tuples(anywhere, anywhere)), st.sampled_from([rle, life106, table]))
def test_a_round_trip_keeps_cells_and_position(cells, form):
    assert patterns.parse("".join(form.write(Generation(3, cells)))).cells == cells


@given(st.frozensets(st.tuples(near, near)))
def test_a_round_trip_through_plaintext_keeps_the_shape(cells):
    text = "".join(plaintext.write(Generation(3, cells)))
    assert patterns.parse(text).cells == patterns.Pattern(cells).at(0, 0).cells


@given(st.integers(0, 99), st.integers(1, 9))
def test_rle_may_wrap_anywhere(seed, width):
    *header, data = "".join(rle.write(Generation(1, life.soup(30, seed)))).split("\n", 3)
    assert max(map(len, data.splitlines())) <= 70
    wrapped = re.findall(f".{{1,{width}}}", data.replace("\n", ""))
    assert patterns.parse("\n".join(header + wrapped)).cells == life.soup(30, seed)


FRAGMENTS = [
    b"\n",
    b"9" * 5000,
    b"-",
    b"$",
    b"!",
    b'"',
    b"#P ",
    b"x=1",
    b"rule=",
    b"\xff\xfe",
    b"|",
]


@settings(max_examples=600)
@given(
    st.sampled_from([(SAMPLES / name).read_bytes() for name in EXPECTED]),
    st.lists(
        st.tuples(
            st.integers(0, 99),
            st.integers(0, 9),
            st.binary(max_size=3)
            | st.text(max_size=3).map(str.encode)
            | st.sampled_from(FRAGMENTS),
        ),
        max_size=5,
    ),
)
def test_damaged_files_give_cells_or_our_own_error(data, edits):
    for at, cut, inserted in edits:
        at %= len(data) + 1
        data = data[:at] + inserted + data[at + cut :]
    try:
        assert len(patterns.parse(data, max_cells=1000).cells) <= 1000
    except PatternError as error:
        assert str(error).isprintable()


def test_the_classics_do_what_they_are_known_for():
    periods = {"block": 1, "beehive": 1, "blinker": 2, "toad": 2, "beacon": 2, "phoenix": 2}
    periods |= {"pulsar": 3, "pentadecathlon": 15, "glider": 4, "lwss": 4}
    travel = {"glider": (1, -1), "lwss": (-2, 0)}
    for name, period in periods.items():
        cells = patterns.named(name).cells
        assert life.evolve(cells, period) == life.moved(cells, *travel.get(name, (0, 0))), name
        assert period == 1 or life.evolve(cells) != cells
    known = {"r-pentomino": life.R_PENTOMINO, "acorn": life.ACORN, "diehard": life.DIEHARD}
    known["gosper-gun"] = life.GOSPER_GUN
    assert {name: patterns.named(name).cells for name in known} == known
    assert periods.keys() | known.keys() == patterns.CLASSICS.keys()


def test_a_soup_is_seeded_and_bounded():
    assert patterns.soup(20, seed=7).cells == life.soup(20, 7) != patterns.soup(20).cells
    assert len(patterns.soup(5, density=1).cells) == 25
    with pytest.raises(LimitError, match="--max-cells"):
        patterns.soup(10**6, density=0)
    with pytest.raises(PatternError, match="density"):
        patterns.soup(5, density=35)


@pytest.mark.parametrize(
    "label", ["2 rows of blocks", "# 1", "-- a", '"a note\n# with more"', "x = 3", "#Life 1.06"]
)
def test_a_label_is_not_taken_for_decoration(label):
    assert patterns.parse(f"name,x,y\n{label},1,-2\n# a comment\nb,3,4\n2 rows\n").cells == PAIR


@pytest.mark.parametrize("above", ["", "#N Glider\n", "A title!\n"])
def test_a_pattern_with_no_header_comes_before_one_with(above):
    pattern = patterns.parse(f"{above}bo$2bo\n$3o!\nx = 3, y = 1\n3o!")
    assert pattern.cells == GLIDER
    assert "first pattern only" in pattern.warnings[0]
    assert len(patterns.parse(f"{above}Bob!\nx = 3, y = 1\n3o!").cells) == 3


def test_a_count_before_the_end_is_ignored():
    assert len(patterns.parse("x = 3, y = 1\n3o2!").cells) == 3


@pytest.mark.parametrize("line", ["#RB36/S23", "#R\tB36/S23", "#rb36s23", "#R 23/36"])
@pytest.mark.parametrize("form", ["[M2]\n{}\n***$", "#Life 1.05\n{}\n***", "{}\nx = 3, y = 1\n3o!"])
def test_another_rule_is_seen_however_it_is_spaced(form, line):
    assert "not Conway's Life" in cause_of(form.format(line))


# Each would take hours if any step were quadratic.
LONG = 1_000_000
SLOW_TO_MATCH = {
    "slashes": "#R " + "1/" * LONG + " x\nx = 3, y = 1\n3o!",
    "digits": "#R " + "1" * LONG + "\nx = 3, y = 1\n3o!",
    "urls": "://a:" * LONG,
    "headers": "x = 3, y = 1" + "\n" * (LONG // 5) + "x = 3, y = 1\n" * (LONG // 5) + "3o!",
    "tags": "x = 3, y = 1\n" + "o" * LONG + "".join(map(chr, range(0x20000, 0x40000))),
}


@pytest.mark.parametrize("name", SLOW_TO_MATCH)
def test_a_long_input_ends(name):
    try:
        assert len(patterns.parse(SLOW_TO_MATCH[name]).cells) == 3
    except PatternError as error:
        assert "line " in str(error)


def test_lines_and_comments_have_limits():
    assert "comment lines" in cause_of(gzip.compress(b"#C\n" * 1_000_002 + b"3o!"))
    assert "2,000,005 lines" in cause_of(b"\n" * 2_000_006 + b"3o!", max_cells=5)


def test_macrocell_leaves_are_not_expanded_before_they_are_counted():
    data = ("[M2]\n" + ("********$" * 8 + "\n") * 20_000).encode()
    tracemalloc.start()
    cause = cause_of(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "no single root" in cause
    assert peak < 10 * len(data)
