"""Population by generation, as a small bar chart."""

from collections.abc import Sequence

_HEIGHT = 8
_UNICODE_BARS = " ▁▂▃▄▅▆▇█"
_ASCII_BARS = " .#"


def population_chart(
    points: Sequence[tuple[int, int]], columns: int, unicode: bool = True
) -> list[str]:
    """Return the chart's lines. Points that have to share a bar show their largest population."""
    peak = max(population for _, population in points)
    margin = len(f"{peak:,}")
    bars = min(len(points), max(1, columns - margin - 2))
    edges = [len(points) * bar // bars for bar in range(bars + 1)]
    heights = [max(p for _, p in points[edges[bar] : edges[bar + 1]]) for bar in range(bars)]

    glyphs = _UNICODE_BARS if unicode else _ASCII_BARS
    full = len(glyphs) - 1
    # Rounded up, so that only an empty generation has no bar.
    levels = [-(-height * _HEIGHT * full // max(peak, 1)) for height in heights]
    labels = {_HEIGHT - 1: f"{peak:,}", 0: "0"}
    lines = [
        f"{labels.get(row, ''):>{margin}} |"
        + "".join(glyphs[max(0, min(full, level - row * full))] for level in levels).rstrip()
        for row in reversed(range(_HEIGHT))
    ]
    first, last = f"{points[0][0]:,}", f"{points[-1][0]:,}"
    axis = first if len(points) == 1 else f"{first} {last:>{max(0, bars - len(first) - 1)}}"
    title = f"Population of {len(points):,} stored generation{'s' * (len(points) > 1)}"
    return [title, *lines, " " * (margin + 2) + axis]
