"""Golly's macrocell format: a quadtree that lists each distinct node once."""

import re
from typing import NamedTuple

from lifekit.patterns import rules
from lifekit.patterns.pattern import Collector, refusal
from lifekit.text import excerpt

_SIGNATURE = re.compile(r"(?i)\s*\[M2\]")
_BRANCH = re.compile(r"([0-9]{1,3})" + r"\s+([0-9]{1,12})" * 4)
_QUADRANTS = ((0, 0), (1, 0), (0, 1), (1, 1))  # column and row, from the top left
_LEAF_LEVEL = 3
_ALWAYS_ALLOWED_NODES = 1_000_000
_CELLS_PER_NODE = 10


class _Node(NamedTuple):
    """A square 2^level wide. It has a drawing of its own, or four children."""

    level: int
    population: int
    drawing: str = ""  # rows of . and *, split by $; far smaller than a set of cells
    children: tuple[int, ...] = ()


def recognises(lines: list[str]) -> bool:
    return any(map(_SIGNATURE.match, lines))


def read(lines: list[str], found: Collector) -> None:
    start = next(n for n, line in enumerate(lines, 1) if _SIGNATURE.match(line))
    nodes, states, last_line = [_Node(0, 0)], 2, start  # node 0 is empty space of any size
    max_nodes = max(_ALWAYS_ALLOWED_NODES, found.max_cells // _CELLS_PER_NODE)
    for number, line in enumerate(map(str.strip, lines[start:]), start + 1):
        if line.upper().startswith("#FRAME"):
            raise refusal(number, "this is a timeline of several generations", "Save one of them")
        if rule := _rule_in(line):
            states = rules.count_states(rule, number)
        elif line and not line.startswith("#"):
            branch = _BRANCH.fullmatch(line)
            nodes.append(_branch(branch, nodes, states, number) if branch else _leaf(line, number))
            last_line = number
            if len(nodes) > max_nodes:
                cause = f"the tree has more than {max_nodes:,} nodes"
                raise refusal(number, cause, "Raise --max-cells (max_cells in Python)")

    root = nodes[-1]
    found.expect(root.population, last_line)
    used = {child for node in nodes for child in node.children}
    if any(nodes[n].population and n not in used for n in range(1, len(nodes) - 1)):
        raise refusal(
            last_line, "the tree has no single root, so it is cut short", "Fetch it again"
        )

    half = 2**root.level // 2
    pending = [(root, -half, half - 1)]  # each node with its top left cell
    while pending:
        node, left, top = pending.pop()
        for row, marks in enumerate(node.drawing.split("$")):
            for column, mark in enumerate(marks):
                if mark == "*":
                    found.add(left + column, top - row, last_line)
        size = 2**node.level // 2
        for child, (column, row) in zip(node.children, _QUADRANTS, strict=False):
            if nodes[child].population:
                pending.append((nodes[child], left + column * size, top - row * size))


def _rule_in(line: str) -> str | None:
    """Return the rule of a #R line, or None. As in Golly, the space after #R is optional."""
    if line[:2].upper() != "#R":
        return None
    return rules.named_in(line) or (line[2:] if len(line.split(maxsplit=1)) == 1 else None)


def _leaf(line: str, number: int) -> _Node:
    rows = line.removesuffix("$").split("$", 8)
    if line.strip(".*$") or len(rows) > 8 or max(map(len, rows)) > 8:
        cause = f"{excerpt(line)} is not a macrocell node"
        raise refusal(number, cause, "Save the pattern from Golly again")
    return _Node(_LEAF_LEVEL, line.count("*"), line)


def _branch(match: re.Match[str], nodes: list[_Node], states: int, number: int) -> _Node:
    level, *parts = map(int, match.groups())
    if level == 1:  # multi-state files go down to 2 by 2 cells, and give their states
        alive = [rules.is_alive(state, states, number, str(state)) for state in parts]
        return _Node(level, sum(alive), "{}{}${}{}".format(*(".*"[lives] for lives in alive)))
    if any(part and (part >= len(nodes) or nodes[part].level != level - 1) for part in parts):
        cause = "a node refers to one that is missing or of the wrong size"
        raise refusal(number, cause, "Save the pattern from Golly again")
    return _Node(level, sum(nodes[part].population for part in parts), children=tuple(parts))
