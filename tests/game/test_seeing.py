"""show, watch, history and notebooks."""

import io
import os
import select
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lifekit import Generation
from lifekit.plane import BIGINT_MAX, BIGINT_MIN
from lifekit.render import chart, terminal
from tests.support.life import GLIDER, evolve, soup
from tests.support.sandbox import LIFEKIT, finish, spawn

coordinates = st.integers(-99, 99) | st.integers(BIGINT_MIN, BIGINT_MAX)


@given(
    st.frozensets(st.tuples(coordinates, coordinates), min_size=1),
    st.integers(40, 200),
    st.integers(12, 60),
    st.booleans(),
)
def test_any_colony_fits_any_terminal(cells, columns, lines, unicode):
    caption, picture = terminal.draw(Generation(1, cells), columns, lines, unicode=unicode)
    assert len(caption + picture) <= lines
    assert max(map(len, caption + picture)) <= columns
    assert picture[0].strip()
    assert picture[-1].strip()
    assert unicode or "".join(picture).isascii()


def test_it_falls_back_to_half_blocks_then_braille_then_zooms():
    def drawn(far):
        return terminal.draw(Generation(1, GLIDER | {(far, 3)}), 80, 24)

    assert [line[:3] for line in drawn(70).lines] == [" ▀▄", "▀▀▀"]
    assert drawn(150).lines[0][:2] == "⠬⠆"
    assert drawn(1600).caption[1] == "x 1..1600, y 1..3, 1 dot = 10 x 10 cells"


def test_show_takes_a_box(db, lifekit):
    db.board(GLIDER | {(10**18, -(10**18))})
    assert "1 dot =" in lifekit("show", on=db).out
    assert lifekit("show", "--box", "3,2,-1,1", on=db).out.splitlines()[1:] == [
        "x -1..3, y 1..2",
        "· · · · ██",
        "· · ██████",
    ]


class Terminal:
    """A command running on a pseudo-terminal."""

    def __init__(self, *arguments):
        self.master, screen = os.openpty()
        self.process = spawn(*LIFEKIT, *arguments, stdout=screen, stderr=screen)
        os.close(screen)
        self.seen = b""

    def read_until(self, text=None):
        """With no text, until the command ends."""
        while text is None or text.encode() not in self.seen:
            assert select.select([self.master], [], [], 60)[0], self.seen
            try:
                chunk = os.read(self.master, 65536)
            except OSError:
                chunk = b""
            if not chunk:
                assert text is None, self.seen
                os.close(self.master)
                break
            self.seen += chunk
        return self.seen.decode(errors="replace")


@pytest.fixture
def on_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PYTHONUTF8", "1")
    started = []
    yield lambda *arguments: started.append(Terminal(*arguments)) or started[-1]
    for terminal_ in started:
        terminal_.process.kill()


def test_colour_and_progress_need_a_terminal_and_no_color_is_honoured(db, on_terminal, monkeypatch):
    db.board(GLIDER)
    assert "Stepping" in on_terminal("step", 8, "--url", db).read_until()
    assert "\x1b[32m" in on_terminal("show", "--url", db).read_until()
    assert "\x1b" not in finish(spawn(*LIFEKIT, "show", "--url", db))[1]
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in on_terminal("show", "--url", db).read_until()


def test_ctrl_c_in_watch_leaves_terminal_and_board_clean(db, on_terminal):
    db.board(soup(16))
    watching = on_terminal("watch", "--fps", 100, "--url", db)
    watching.read_until("Generation 4,")
    watching.process.send_signal(signal.SIGINT)
    screen = watching.read_until()
    assert watching.process.wait() == 0
    assert screen.rindex("\x1b[?25h") > screen.rindex("\x1b[?25l")  # the cursor is back
    assert screen.rindex("\x1b[?1049l") > screen.rindex("\x1b[?1049h")  # and the first screen
    assert all(cells == evolve(soup(16), gen - 1) for gen, cells in db.history().items())


def test_a_viewer_follows_someone_elses_calls(db, on_terminal, role):
    viewer = role(db, "viewer").render_as_string(hide_password=False)
    following = on_terminal("watch", "--follow", "--steps", 2, "--url", viewer)
    following.read_until("Waiting for a seed")
    db.board(GLIDER)
    following.read_until("Generation 1,")
    db.sql("CALL NextGen()")
    assert "Generation 2," in following.read_until()
    assert list(db.history()) == [1, 2]


def test_piped_watch_prints_plain_frames_until_the_colony_dies(db, lifekit):
    db.board([(0, 5), (1, 5), (2, 6)])
    outcome = lifekit("watch", "--fps", 1000, on=db)
    assert [line for line in outcome.out.splitlines() if line.startswith("Gen")] == [
        f"Generation {gen}, population {count}" for gen, count in [(1, 3), (2, 2), (3, 0)]
    ]
    assert "\x1b" not in outcome.out


def test_history_as_a_chart_and_as_csv(db, lifekit):
    assert "Nothing seeded" in lifekit("history", on=db).err
    db.board([(0, 5), (1, 5), (2, 6)]).step(2)
    assert lifekit("history", "--csv", on=db).out == "generation,population\n1,3\n2,2\n3,0\n"
    lines = lifekit("history", on=db).out.splitlines()
    assert (lines[1], lines[-2], lines[-1]) == ("3 |█", "0 |██", "   1 3")


def test_a_long_history_shares_bars_and_keeps_its_peak():
    lines = chart.population_chart([(n, 900 if n == 777 else 1) for n in range(5000)], 60)
    assert max(map(len, lines)) == 60
    assert lines[1].count("█") == 1


def test_a_generation_is_a_picture_in_a_notebook():
    for cells in (frozenset(), GLIDER, GLIDER | {(BIGINT_MAX, BIGINT_MIN)}):
        image = Image.open(io.BytesIO(Generation(1, cells)._repr_png_()))
        assert max(image.size) < 450
        assert len(image.getcolors()) == 1 + bool(cells)
