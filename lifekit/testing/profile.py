"""Share out the server's events among the lines of the files, and rank those lines."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lifekit.sql.definition import Kind
from lifekit.testing.probes import Probe
from lifekit.testing.sites import Site
from lifekit.testing.statement_events import Event
from lifekit.text import printable

_MOST_SHOWN = 20
_PICOSECONDS = 10**12
# Between two events that follow each other, ids may go to a transaction, or to what begins a call.
_IDS_BETWEEN, _IDS_BEFORE_A_CALL = 2, 64


@dataclass
class Cost:
    picoseconds: int = 0
    runs: int = 0
    rows: int = 0


@dataclass
class Profile:
    costs: dict[Site, Cost] = field(default_factory=lambda: defaultdict(Cost))
    events: int = 0  # that the server ran
    counted: int = 0  # of those; the rest were lost

    def as_plain_data(self) -> tuple[object, ...]:
        """The profile in a form that pytest-xdist can send, and `add` takes."""
        costs = [(tuple(site), *vars(cost).values()) for site, cost in self.costs.items()]
        return self.events, self.counted, costs

    def add(self, other: Sequence[Any]) -> None:
        events, counted, costs = other
        self.events, self.counted = self.events + events, self.counted + counted
        for site, picoseconds, runs, rows in costs:
            cost = self.costs[Site(*site)]
            cost.picoseconds += picoseconds
            cost.runs += runs
            cost.rows += rows

    def table(self) -> str:
        ranked = sorted(self.costs.items(), key=lambda item: -item[1].picoseconds)
        whole = sum(cost.picoseconds for _, cost in ranked) or 1
        lines = [f"{'own ms':>10} {'share':>5} {'runs':>9} {'rows examined':>13}  statement"]
        lines += [
            f"{1000 * cost.picoseconds / _PICOSECONDS:10,.2f} {cost.picoseconds / whole:5.0%} "
            f"{cost.runs:9,} {cost.rows:13,}  {site}"
            for site, cost in ranked[:_MOST_SHOWN]
        ]
        if rest := [cost.picoseconds for _, cost in ranked[_MOST_SHOWN:]]:
            lines.append(f"Statements not shown: {len(rest):,}, with {sum(rest) / whole:.0%}.")
        if (lost := self.events - self.counted) > 0:
            lines.append(
                f"{lost:,} of {self.events:,} events were lost, as they came too fast or lay too "
                "deep. So runs and rows are too low, and some time is missing or counts for a "
                "caller. Profile a smaller case."
            )
        elif not ranked:
            return "The server reported no statement inside a routine or trigger."
        return printable("\n".join(lines))


@dataclass
class _Call:
    """What is known of the call that runs at one depth of a connection."""

    probe: Probe | None = None  # the latest
    steps: int = 0  # events since that probe
    rows: int | None = None  # the server's running count; None if that is unknown
    end: int | None = None  # of the latest event
    last_id: int = 0
    may_be_stale: bool = False  # events were lost since its latest
    # What calls at this depth have cost since the statement that makes them began.
    picoseconds_in_all: int = 0
    rows_in_all: int = 0


class Tally:
    """Adds events to a profile. A probe tells which statement the events after it belong to."""

    def __init__(self, probes: Sequence[Probe], *, is_mariadb: bool) -> None:
        self.profile, self._probes, self._is_mariadb = Profile(), probes, is_mariadb
        self._probed = {probe.program[1] for probe in probes}
        self._calls: dict[int, dict[int, _Call]] = defaultdict(lambda: defaultdict(_Call))
        self._last_ids: dict[int, int] = defaultdict(int)

    def take(self, events: Iterable[Event]) -> None:
        for event in events:
            probe = self._probes[event.probe] if 0 <= event.probe < len(self._probes) else None
            calls, depth = self._calls[event.thread], -event.height
            call, inner = calls[depth], calls.pop(depth + 1, None) or _Call()
            self._note_losses(event, call)
            if probe and probe.is_entry:
                call.end, call.rows = None, self._rows_at_entry(probe, calls, depth)
            # From the last event's end, so that no statement pays for its callee's interpreter.
            call.picoseconds_in_all += event.end - (call.end or event.start)
            call.end = event.end
            if probe:
                call.probe, call.steps = probe, 0
                self.profile.counted += 1
            else:
                self._charge(event, call, inner)

    def _note_losses(self, event: Event, call: _Call) -> None:
        """A statement stays known if only the events inside it were lost."""
        if event.id - self._last_ids[event.thread] > _IDS_BEFORE_A_CALL:
            for each in self._calls[event.thread].values():
                each.may_be_stale = True
        if event.id - call.last_id > _IDS_BETWEEN + 1:
            call.probe = call.rows = None
        self._last_ids[event.thread] = call.last_id = event.last_id
        call.may_be_stale = False

    def _rows_at_entry(self, probe: Probe, calls: dict[int, _Call], depth: int) -> int | None:
        """On MySQL a procedure goes on with its caller's count. Any other call begins at 0."""
        goes_on = depth > 1 and probe.program[0] is Kind.PROCEDURE and not self._is_mariadb
        if not goes_on:
            return 0
        before = None if calls[depth - 1].may_be_stale else calls[depth - 1].rows
        return None if before is None else before + calls[depth].rows_in_all

    def _charge(self, event: Event, call: _Call, inner: _Call) -> None:
        rows = max(self._rows_of(event, call), inner.rows_in_all)
        call.rows_in_all += rows
        call.rows = None if call.rows is None else call.rows + rows
        if event.rows and not (self._is_mariadb and event.is_statement):
            call.rows = max(call.rows or 0, event.rows)
        name, probe = event.program.lower(), call.probe
        if probe and probe.sites and probe.program[1] == name:
            site = probe.sites[min(call.steps, len(probe.sites) - 1)]
            is_new_run = (
                not call.steps or site != probe.sites[min(call.steps, len(probe.sites)) - 1]
            )
            if probe.adds_a_query and call.steps:
                rows = max(inner.rows_in_all, rows - (1 if self._is_mariadb else 2))  # its own
        elif not probe and name in self._probed:
            return  # its probe was lost
        else:
            site, is_new_run = Site("", 0, 0, f"all statements of {event.program}"), True
        call.steps += 1
        cost = self.profile.costs[site]
        cost.picoseconds += max(0, event.end - event.start - inner.picoseconds_in_all)
        cost.runs += is_new_run
        cost.rows += rows - inner.rows_in_all
        self.profile.counted += 1

    def _rows_of(self, event: Event, call: _Call) -> int:
        """The rows that an event examined, with those of the calls inside it."""
        if self._is_mariadb and event.is_statement:
            return event.rows
        return 0 if call.rows is None else max(0, event.rows - call.rows)
