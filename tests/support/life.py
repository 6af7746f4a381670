"""An independent Life, and patterns with published histories."""

import random


def evolve(cells, steps=1):
    cells = frozenset(cells)
    for _ in range(steps):
        neighbours = {}
        for x, y in cells:
            for near in (
                *((x - 1, y + 1), (x, y + 1), (x + 1, y + 1)),
                *((x - 1, y), (x + 1, y)),
                *((x - 1, y - 1), (x, y - 1), (x + 1, y - 1)),
            ):
                neighbours[near] = neighbours.get(near, 0) + 1
        born = {cell for cell, count in neighbours.items() if count == 3}
        cells = frozenset(born | {cell for cell in cells if neighbours.get(cell) == 2})
    return cells


def drawn(*rows):
    return frozenset((x, -y) for y, row in enumerate(rows) for x, c in enumerate(row) if c == "O")


def moved(cells, dx, dy):
    return frozenset((x + dx, y + dy) for x, y in cells)


def soup(side, seed=1):
    chance = random.Random(seed).random
    return frozenset((x, y) for x in range(side) for y in range(side) if chance() < 0.35)


GLIDER = frozenset({(1, 1), (2, 1), (3, 1), (3, 2), (2, 3)})
GLIDER_AT_5 = frozenset({(2, 0), (3, 0), (3, 2), (4, 0), (4, 1)})
BLOCK = drawn("OO", "OO")
BLINKER = drawn("OOO")
R_PENTOMINO = drawn(".OO", "OO", ".O")
ACORN = drawn(".O", "...O", "OO..OOO")
DIEHARD = drawn("......O", "OO", ".O...OOO")
# Its two phases share no cell, so no unique key hides a merged generation.
PHOENIX = drawn(
    "...O", "...O.O", ".O", "......OO", "OO", "......O", "..O.O", "....O"
)  # fmt: skip
GOSPER_GUN = drawn(
    "........................O",
    "......................O.O",
    "............OO......OO............OO",
    "...........O...O....OO............OO",
    "OO........O.....O...OO",
    "OO........O...O.OO....O.O",
    "..........O.....O.......O",
    "...........O...O",
    "............OO",
)
