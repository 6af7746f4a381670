"""Report the statements and branches that tests reached."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from lifekit.files import write_whole
from lifekit.text import printable


class Measure(IntEnum):
    PROGRAM = 0
    STATEMENT = 1
    BRANCH = 2  # one way out of an IF or CASE
    NONE = 3  # a program that can have no probes


class Point(NamedTuple):
    """Something that a test may reach."""

    file: str
    name: str  # of the routine or trigger
    line: int
    position: int  # within it
    measure: int
    branch: int
    is_reached: bool

    def as_plain_data(self) -> tuple[object, ...]:
        """The point in a form that pytest-xdist can send."""
        return tuple(self._replace(measure=int(self.measure)))


def merged(points: Iterable[Sequence[Any]]) -> list[Point]:
    """The points of several pytest-xdist workers. One is reached if any of them reached it."""
    reached: dict[tuple[Any, ...], bool] = defaultdict(bool)
    for *place, is_reached in points:
        reached[tuple(place)] |= is_reached
    found = (Point._make((*place, is_reached)) for place, is_reached in reached.items())
    return sorted(found)


def percentage(points: list[Point]) -> float:
    """The share of statements and branches together that were reached."""
    marks = [
        point.is_reached for point in points if point.measure in (Measure.STATEMENT, Measure.BRANCH)
    ]
    return 100 * sum(marks) / len(marks) if marks else 0


def table(points: list[Point]) -> str:
    rows, unreached = [("", "statements", "branches", "missed")], []
    unmeasured = [each.name for each in _of(points, Measure.NONE)]
    for own in _grouped(_measured(points), lambda point: point[:2]):
        if not any(point.is_reached for point in own):
            unreached.append(own[0].name)
            continue
        missed = _missed(own)
        rows.append(
            (own[0].name, *_shares(own), missed and f"{os.path.relpath(own[0].file)}: {missed}")
        )
    rows.append(("all", *_shares(points), ""))
    width = max(len(row[0]) for row in rows)
    lines = [f"{a:{width}}  {b:>16}  {c:>16}  {d}".rstrip() for a, b, c, d in rows]
    lines += [f"No test reached: {', '.join(unreached)}"] * bool(unreached)
    lines += [f"Not measured, as lifekit cannot parse them: {', '.join(unmeasured)}"] * bool(
        unmeasured
    )
    return printable("\n".join(lines))


def write_lcov(points: list[Point], file: Path) -> None:
    records = (_record(own) for own in _grouped(_measured(points), lambda point: point.file))
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, (f"{line}\n".encode() for record in records for line in record))


def _record(points: list[Point]) -> Iterator[str]:
    """The lines of one file's LCOV record."""
    programs, statements, branches = (_of(points, each) for each in list(Measure)[:3])
    lines: dict[int, bool] = defaultdict(bool)
    for point in statements:  # a branch has the line of its IF or CASE
        lines[point.line] |= point.is_reached
    # A comma would end the name.
    names = [printable(each.name).replace(",", ";") for each in programs]
    named = list(zip(programs, names, strict=True))
    yield f"SF:{os.path.relpath(points[0].file)}"
    yield from (f"FN:{each.line},{name}" for each, name in named)
    yield from (f"FNDA:{each.is_reached:d},{name}" for each, name in named)
    yield from (f"FNF:{len(programs)}", f"FNH:{sum(each.is_reached for each in programs)}")
    yield from (f"BRDA:{p.line},{p.position},{p.branch},{p.is_reached:d}" for p in branches)
    yield from (f"BRF:{len(branches)}", f"BRH:{sum(point.is_reached for point in branches)}")
    yield from (f"DA:{line},{is_reached:d}" for line, is_reached in sorted(lines.items()))
    yield from (f"LF:{len(lines)}", f"LH:{sum(lines.values())}", "end_of_record")


def _measured(points: list[Point]) -> list[Point]:
    return [point for point in points if point.measure != Measure.NONE]


def _of(points: list[Point], measure: Measure) -> list[Point]:
    return [point for point in points if point.measure == measure]


def _grouped(points: list[Point], key: Callable[[Point], object]) -> Iterator[list[Point]]:
    return (list(group) for _, group in groupby(points, key))


def _shares(points: list[Point]) -> tuple[str, str]:
    """The coverage of statements and of branches, as text."""

    def share(measure: Measure) -> str:
        marks = [point.is_reached for point in _of(points, measure)]
        return f"{sum(marks)}/{len(marks)} {100 * sum(marks) // len(marks):3}%" if marks else "-"

    return share(Measure.STATEMENT), share(Measure.BRANCH)


def _missed(points: list[Point]) -> str:
    """The lines that no test reached, and then each IF or CASE with a branch that none took."""
    runs = _grouped(_of(points, Measure.STATEMENT), lambda point: point.is_reached)
    spans = ((run[0].line, run[-1].line) for run in runs if not run[0].is_reached)
    missed = [f"{first}-{last}" if first < last else str(first) for first, last in spans]
    for own in _grouped(points, lambda point: point.position):
        if own[0].is_reached and not all(point.is_reached for point in own):
            missed.append(f"a branch of {own[0].line}")
    return ", ".join(missed)
