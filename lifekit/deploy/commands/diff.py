"""What an upgrade would do to a database, and what the files hold that no revision does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from lifekit.deploy.bridge.driving import steps_to
from lifekit.deploy.bridge.migration import unfinished
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds.base import text_diff
from lifekit.deploy.planning.observed import ObservedState, Purpose
from lifekit.deploy.planning.plan import Destroys, Operation, Plan, Stage, Step, Verb
from lifekit.deploy.planning.planner import plan
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.freezing import pending
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import Route
from lifekit.deploy.settings import Settings
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings, is_same_account
from lifekit.sql.destruction import Loss
from lifekit.sql.references import comparable
from lifekit.sql.sources import script_for
from lifekit.sql.statement import Statement

_MOST_LISTED = 50


@dataclass(frozen=True)
class Entry:
    heading: str
    flags: list[str]
    diff: str


@dataclass(frozen=True)
class Preview:
    revisions: list[str]
    entries: list[Entry]
    warnings: list[str]
    plan: Plan = field(default_factory=lambda: Plan(()))


def preview(
    catalog: Catalog, history: RevisionHistory, settings: Settings, revision: str = "heads"
) -> Preview:
    """The plan of an upgrade, and what it comes to for each object. It leaves no change."""
    heads = catalog.revisions()
    steps = steps_to(history, heads, revision)
    route = Route.of(history, heads, steps, unfinished(catalog, history.project))
    state = ObservedState(route, settings, catalog, Purpose.PREVIEW)
    return _preview(plan(route, state), state, catalog.account)


def preview_of_all(
    history: RevisionHistory, revision: str = "heads", settings: Settings | None = None
) -> Preview:
    """For a database that does not exist."""
    settings = replace(settings or Settings(), drop_tables=True)
    route = Route.of(history.under(settings), (), steps_to(history, (), revision))
    state = _Empty(route, settings)
    return _preview(plan(route, state), state, "")


class _Empty(State):
    can_look = True

    @property
    def is_empty(self) -> bool:
        return True

    def holds_data(self, loss: Loss) -> bool:
        return False


def _preview(planned: Plan, state: State, account: str) -> Preview:
    history = state.route.history
    chains: dict[Key, list[Operation]] = defaultdict(list)
    for operation in planned.operations:
        chains[operation.key].append(operation)
    entries = [
        _entry(chain[0], chain[-1], history, account)
        for chain in chains.values()
        if chain[0].live or chain[-1].change.after  # else it comes and goes within the run
    ]
    firsts = [
        entry
        for stage in planned.stages
        for entry in (
            *(_of_step(stage, s) for s in stage.before),
            *_of_code(stage),
        )
    ]
    entries = [
        *firsts,
        *entries,
        *(_of_step(stage, s) for stage in planned.stages for s in stage.after),
    ]
    revisions = [stage.move.revision for stage in planned.stages]
    return Preview(revisions, entries, list(planned.warnings), planned)


def _of_step(stage: Stage, step: Step) -> Entry:
    flags = _destroying(step.destroys)
    if step.start and not step.is_skipped:
        flags.append(f"{step.start} of its {len(step.file)} statements have run")
    heading = f"{step} of revision {stage.move.revision}"
    return Entry(
        heading, flags, _listed(step.file.statements(step.start), len(step.file) - step.start)
    )


def _of_code(stage: Stage) -> Iterator[Entry]:
    if (code := stage.code) and (code.statements or not code.is_all):
        flags = _destroying(code.destroys)
        flags += ["its code needs a server, so it may send more than this"] * (not code.is_all)
        heading = f"run the op calls of revision {stage.move.revision}"
        yield Entry(heading, flags, _listed(code.statements, len(code.statements)))


def _destroying(losses: Iterable[Destroys]) -> list[str]:
    return [
        f"line {line} destroys {what}" + ", as its comment allows" * is_allowed
        for line, what, is_allowed in losses
    ]


def _listed(statements: Iterable[Statement], count: int) -> str:
    lines = [f"+{each};" for each in islice(statements, _MOST_LISTED)]
    return "\n".join(lines + [f" and {count - len(lines):,} more"] * (count > len(lines)))


def edits(history: RevisionHistory) -> list[Entry]:
    entries, history = [], history.written
    for item in pending(history, history.project.procedures):
        old = history[item.frozen_path] if item.frozen_path else None
        new = item.definition if item.file else None
        diff = text_diff(_text(old), _text(new), ("revision", "file"))
        entries.append(Entry(" ".join(item.to_diff_tuple()), list(_flags(old, new)), diff))
    return entries


def _entry(first: Operation, last: Operation, history: RevisionHistory, account: str) -> Entry:
    if first is last and first.verb in (Verb.ADOPT, Verb.RELEASE):
        return Entry(str(first), [], "")
    if last.key[0] is Kind.GRANT:
        return Entry(f"{last.verb} {last.wanted}", [], "")
    live, new = first.live, last.source if last.change.after else None
    # The frozen text stands in for an equal live one, which the server has laid out its own way.
    path = first.change.after if first.verb is Verb.ADOPT else first.change.before
    before = history[path] if path and not first.overwrites else None
    old = before or live.definition if live else None
    if old and new and not before:
        old = replace(old, context=_only_stated(old.context, new.context))
        old = old.with_definer(old.definer if new.definer else None)
    flags: list[str] = []
    if live and old:
        definer: str | None = last.wanted.definer or account
        definer = live.definer if is_same_account(definer, live.definer) else definer
        flags += _flags(old.with_definer(live.definer), new and new.with_definer(definer))
    if first.overwrites:
        flags.append("the live text is in no revision")
    verb = Verb.DROP if not new else Verb.REPLACE if live else Verb.CREATE
    diff = text_diff(_text(old), _text(new), ("live", "new"))
    return Entry(f"{verb} {last.source}", flags, diff)


def _flags(old: Definition | None, new: Definition | None) -> Iterator[str]:
    if old and not new:
        yield "it is dropped"
    if not (old and new):
        return
    if new.kind in (Kind.PROCEDURE, Kind.FUNCTION) and comparable(_signature(old)) != comparable(
        _signature(new)
    ):
        yield f"the signature changes from {_signature(old)} to {_signature(new)}"
    if old.definer != new.definer and new.kind is not Kind.TABLE:
        yield f"the definer changes from {old.definer or 'the deployer'} to {new.definer}"
    if old.security != new.security:
        yield f"SQL SECURITY changes from {old.security} to {new.security}"


def _signature(routine: Definition) -> str:
    returns = routine.routine.returns and f" RETURNS {routine.routine.returns}"
    return " ".join(f"{routine.routine.parameters}{returns}".split())


def _only_stated(context: SessionSettings, stated: SessionSettings) -> SessionSettings:
    return SessionSettings(
        *(None if b is None else a for a, b in zip(context, stated, strict=True))
    )


def _text(definition: Definition | None) -> str:
    lines = script_for(definition).splitlines() if definition else []
    text = "\n".join(line for line in lines if not line.startswith("DELIMITER "))
    return text.rstrip("$; ")
