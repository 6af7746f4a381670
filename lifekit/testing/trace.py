"""Turn what the tracers noted during one statement into a stack and a trace."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lifekit.testing.tracers import RESULT, VALUE_BYTES, Moment, Tracer
from lifekit.testing.values import as_text, spelled
from lifekit.testing.variables import Variable

_FIRST_ROUNDS = 3
_INDENT = "  "


class Notes(NamedTuple):
    """The result of `tracers.READ`."""

    stack: str = ""
    head: str = ""
    tail: str = ""
    start: str = "0"


class _Step(NamedTuple):
    number: int
    tracer: int
    frame: int  # grows with the depth of calls
    values: list[str]


@dataclass
class _Frame:
    id: int
    path: tuple[int, ...]  # the tracers at which its callers stand
    at: int = -1
    shown: dict[Variable, str] = field(default_factory=dict)  # each as the trace last had it


def stack(notes: Notes, tracers: Sequence[Tracer]) -> list[str]:
    """One line for each frame, the outermost first."""
    return [
        "and then, in a handler:" if word[0] == "h" else f"{_INDENT}{tracers[int(word)].site}"
        for word in notes.stack.split()
    ]


def trace(notes: Notes, tracers: Sequence[Tracer]) -> Iterator[str]:
    """The lines that ran. Of one that ran often from one caller, only its first and last runs."""
    latest = notes.tail.split(";")[1:]  # the first may be cut
    steps = {step.number: step for step in map(_step, filter(str.strip, notes.head.split(";")))}
    tail = {step.number: step for step in map(_step, filter(str.strip, latest))}
    placed = list(_in_frames(sorted((steps | tail).values()), tracers))
    last_runs = {(*frame.path, step.tracer): step.number for step, frame in placed}
    runs: Counter[tuple[int, ...]] = Counter()
    previous = int(float(notes.start))
    for step, frame in placed:
        runs[key := (*frame.path, step.tracer)] += 1
        if runs[key] > _FIRST_ROUNDS and not (last_runs[key] == step.number in tail):
            continue
        indent = _INDENT * (len(frame.path) + 1)
        if folded := step.number - previous - 1:
            yield f"{indent}{_INDENT}... {folded:,} more {'step' if folded == 1 else 'steps'}"
        previous = step.number
        yield from (indent + line for line in _lines(tracers[step.tracer], step, frame))


def _step(text: str) -> _Step:
    number, tracer, frame, *values = text.split()
    return _Step(int(float(number)), int(tracer), int(frame), values)


def _in_frames(steps: list[_Step], tracers: Sequence[Tracer]) -> Iterator[tuple[_Step, _Frame]]:
    frames: list[_Frame] = []
    for step in steps:
        is_entry = tracers[step.tracer].moment is Moment.ENTRY
        while frames and frames[-1].id > step.frame - is_entry:
            frames.pop()
        if not frames or frames[-1].id != step.frame:
            frames.append(_Frame(step.frame, tuple(each.at for each in frames)))
        frames[-1].at = step.tracer
        yield step, frames[-1]


def _lines(tracer: Tracer, step: _Step, frame: _Frame) -> Iterator[str]:
    flags, logged = step.values[: len(tracer.flagged)], step.values[len(tracer.flagged) :]
    values = dict(zip(tracer.variables, logged, strict=True))
    result = values.pop(Variable(RESULT, RESULT), None)
    changed = [each for each, value in values.items() if frame.shown.get(each, "-") != value]
    frame.shown |= values
    if tracer.moment is Moment.ENTRY:
        given = [each for each in values if each.name[0] != "@" or each in changed]
        yield f"{tracer.site.text}({', '.join(f'{v.name} = {_shown(values[v])}' for v in given)})"
        return
    ran = (site for site, flag in zip(tracer.flagged, flags, strict=True) if flag == "1")
    yield from (f"{_INDENT}{site}" for site in ran)
    yield from (f"{_INDENT * 3}{each.name} = {_shown(values[each])}" for each in changed)
    if result is not None:
        yield f"{_INDENT * 3}returns {_shown(result)}"
    if tracer.moment is Moment.STATEMENT:
        yield f"{_INDENT}{tracer.site}"


def _shown(value: str) -> str:
    if value == "-":
        return "NULL"
    data = bytes.fromhex(value.partition(":")[0])
    if len(data) <= VALUE_BYTES:
        return spelled([as_text(data)])
    start = data[:VALUE_BYTES]
    whole_characters = start.decode(errors="ignore").encode()
    is_text = start.startswith(whole_characters) and len(start) - len(whole_characters) < 4
    return f"{spelled([as_text(whole_characters if is_text else start)])}..."
