"""Merge two edits of one text."""

from difflib import SequenceMatcher
from itertools import pairwise


def merged(base: str, ours: str, theirs: str) -> str | None:
    """None if they change the same lines in different ways."""
    lines = base.splitlines()
    edits = sorted({*_edits(lines, ours.splitlines()), *_edits(lines, theirs.splitlines())})
    if any(end > start or first == start for (first, end, _), (start, *_) in pairwise(edits)):
        return None
    for start, end, new in reversed(edits):
        lines[start:end] = new
    return "\n".join(lines)


def _edits(old: list[str], new: list[str]) -> list[tuple[int, int, tuple[str, ...]]]:
    opcodes = SequenceMatcher(None, old, new).get_opcodes()
    return [(a, b, tuple(new[c:d])) for tag, a, b, c, d in opcodes if tag != "equal"]
