"""Merge two edits of one text, and notice a merge that was left unfinished."""

import re
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path

from lifekit.errors import DeployError
from lifekit.sql.lexer import each_token

_CONFLICT_MARK = re.compile(r"(?m)^(?:<{7}|>{7}) ")


def refuse_conflict_marks(text: str, path: Path) -> None:
    marks = {found.start() for found in _CONFLICT_MARK.finditer(text)}
    for token in each_token(text) if marks else ():
        if token.start() in marks:
            line = 1 + text.count("\n", 0, token.start())
            raise DeployError(f"{path}, line {line}: a git conflict is unsettled. Settle it first.")


def merged(base: str, ours: str, theirs: str) -> str | None:
    """A three-way merge by lines, or None if both sides change the same lines differently."""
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
