"""load, export and patterns."""

import errno
import os
import subprocess

import pytest
from PIL import Image, ImageSequence

from lifekit import patterns
from tests.game.test_pattern_reading import SAMPLES
from tests.support.life import BLINKER, GLIDER, GLIDER_AT_5, evolve, moved, soup
from tests.support.sandbox import LIFEKIT


def test_load_takes_a_name_a_soup_and_a_file(db, lifekit):
    assert lifekit("load", "Blinker", "--at", "-5,7", on=db)[:2] == (0, "")
    assert db.history() == {1: moved(BLINKER, -5, 7)}
    assert "--replace" in lifekit("load", "glider", on=db).err
    lifekit("load", "soup", "--size", 9, "--seed", 4, "--replace", on=db)
    assert db.history() == {1: soup(9, 4)}
    assert "Warning" in lifekit("load", SAMPLES / "rle_no_terminator.rle", "--replace", on=db).err
    pattern = patterns.read(SAMPLES / "rle_position.rle")
    assert db.board(pattern).last_gen().cells == pattern.cells
    assert len(lifekit("patterns").out.splitlines()) == len(patterns.CLASSICS) + 1


@pytest.mark.parametrize("style", ["--batch", "--table", "--skip-column-names"])
def test_the_real_clients_output_loads_from_stdin(db, style):
    db.board(GLIDER).step(4)
    output = db.tool("mysql", style, stdin="SELECT * FROM cells")
    command = [*LIFEKIT, "load", "-", "--replace", "--gen", "5", "--url", str(db)]
    subprocess.run(command, input=output.encode(), check=True)
    assert db.history() == {1: GLIDER_AT_5}


def test_a_refused_load_leaves_the_board_as_it_was(db, lifekit):
    db.board(GLIDER)
    for cause, arguments in {
        "line 1: the rule": [SAMPLES / "rle_highlife.rle"],
        "Did you mean glider?": ["glidr"],
        "no file or pattern": ["absent.rle"],
        "only for a soup": ["glider", "--size", 9],
        "BIGINT": ["glider", "--at", f"{2**63 - 1},0"],
        "X,Y": ["glider", "--at", "1"],
        "limit of 4": [SAMPLES / "rle_crlf.rle", "--max-cells", 4],
    }.items():
        outcome = lifekit("load", *arguments, "--replace", on=db)
        assert outcome.status == 2
        assert cause in outcome.err
    assert db.history() == {1: GLIDER}


def test_export_picks_its_format_by_option_then_extension(db, lifekit, tmp_path):
    db.board(GLIDER).step(4)
    assert lifekit("export", on=db).out == (
        "#CXRLE Pos=2,-2\n#C Generation 5\nx = 3, y = 3, rule = B3/S23\nbo$2bo$3o!\n"
    )
    assert lifekit("export", "--format", "cells", on=db).out.endswith("\n.O\n..O\nOOO\n")
    for name, form in {"a.rle": "RLE", "a.lif": "Life 1.06", "a.CSV": "table"}.items():
        assert lifekit("export", "--gen", 1, "-o", tmp_path / name, on=db) == (0, "", "")
        assert patterns.read(tmp_path / name) == patterns.Pattern(GLIDER, form)
    assert "--format" in lifekit("export", "-o", tmp_path / "a.jpg", on=db).err


def live_cells(image, left, top):
    """Read a small picture back: a 16-pixel square for each cell, inside a border as wide."""
    grey = image.convert("L")
    return {
        (left + column, top - row)
        for column in range(image.width // 16 - 2)
        for row in range(image.height // 16 - 2)
        if grey.getpixel((24 + 16 * column, 24 + 16 * row)) < 128
    }


def test_images_show_the_cells_with_y_up_in_a_fixed_frame(db, lifekit, tmp_path):
    db.board(GLIDER).step(8)
    lifekit("export", "--gen", 5, "-o", tmp_path / "a.png", on=db)
    with Image.open(tmp_path / "a.png") as image:
        assert live_cells(image, 2, 2) == GLIDER_AT_5
    lifekit("export", "--to", 5, "-o", tmp_path / "a.gif", on=db)
    with Image.open(tmp_path / "a.gif") as image:
        frames = [live_cells(frame, 1, 3) for frame in ImageSequence.Iterator(image)]
    assert frames == [evolve(GLIDER, n) for n in range(5)]


def test_a_failed_export_leaves_the_old_file_whole(db, lifekit, tmp_path, monkeypatch):
    db.board([(0, 0), (10**12, 10**12)])
    file = tmp_path / "out" / "kept.cells"
    file.parent.mkdir()
    file.write_text("old")

    def full_disk(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    for cause, arguments in {
        "too large": [],
        "not stored": ["--gen", 9],
        "No generation": ["--format", "gif", "--from", 9],
        "No space": ["--format", "csv"],
    }.items():
        outcome = lifekit("export", "-o", file, *arguments, on=db)
        assert outcome.status == 2
        assert cause in outcome.err
        assert (list(file.parent.iterdir()), file.read_text()) == ([file], "old")
    assert "Golly cannot open" in lifekit("export", on=db).err
