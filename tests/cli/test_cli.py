import json
import re
from importlib.metadata import version

import pytest

from lifekit.cli import lifekit as group
from lifekit.cli.options import parse_integer
from lifekit.text import printable
from tests.support.life import GLIDER


def test_step_status_and_show(db, lifekit):
    db.board(GLIDER)
    assert lifekit("step", 4, on=db) == (0, "Generation 5, population 5\n", "")
    status = json.loads(lifekit("status", "--json", on=db).out)
    assert db.name in status.pop("target")
    assert status == {
        "revision": db.revision(),
        "generation": 5,
        "population": 5,
        "bounding_box": {"min_x": 2, "min_y": 0, "max_x": 4, "max_y": 2},
    }
    assert lifekit("show", "--gen", 1, on=db).out.splitlines() == [
        "Generation 1, population 5",
        "x 1..3, y 1..3",
        "· ██·",
        "· · ██",
        "██████",
    ]


def test_status_tells_what_to_do_next(empty, lifekit):
    assert "lifekit upgrade" in lifekit("status", on=empty).out
    assert "lifekit load" in lifekit("status", on=empty.upgrade()).out
    empty.board([])
    assert json.loads(lifekit("status", "--json", on=empty).out)["bounding_box"] is None


def test_errors_exit_2_and_print_no_data(db, lifekit):
    for command in (["step"], ["step", "-1"], ["step", "1.5"], ["show"], ["upgrade", "9"], ["x"]):
        outcome = lifekit(*command, on=db)
        assert (outcome.status, outcome.out) == (2, ""), command
        assert "Error" in outcome.err


def test_help_lists_each_command_under_its_use(lifekit):
    assert version("lifekit") in lifekit("--version").out
    deploying, playing = lifekit("--help").out.partition("Deploying:")[2].split("Playing:")
    listed = [re.findall(r"(?m)^  (\w+)", part) for part in (deploying, playing)]
    assert listed[0] + listed[1] == group.list_commands(None)
    assert "..." not in deploying + playing
    assert ("upgrade" in listed[0], "step" in listed[1]) == (True, True)


def test_a_misplaced_url_is_not_echoed_with_its_password(lifekit):
    for command in ("status", "step", "upgrade"):
        outcome = lifekit(command, "mysql://ann:hunter2@127.0.0.1/a_rather_long_database_name")
        assert outcome.status == 2
        assert "hunter2" not in outcome.err
    assert "hunter2" not in lifekit("step", f"mysql://ann:hunter2{'x' * 40}@127.0.0.1/life").err


def test_control_characters_never_reach_the_terminal():
    assert printable("a\x1b[2J\x07\x9b\u202eb\r\n\tc") == "a[2Jb\n\tc"


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("1e12", 10**12), ("2^40", 2**40), ("2**40", 2**40), ("1,000", 1000), ("1_000", 1000)],
        *[("2.5e3", 2500), ("9007199254740993", 2**53 + 1), ("-3", -3)],
        *[("1.5", None), ("1,5", None), ("nan", None), ("9^9^9", None), ("1e99999", None)],
    ],
)
def test_numbers_are_read_exactly(text, number):
    assert parse_integer(text) == number
