"""What an upgrade would do to a database, and what the files hold that no revision does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from lifekit.deploy.actions.base import Action, ObjectAction, listed
from lifekit.deploy.actions.rows import ChangeRows
from lifekit.deploy.actions.steps import OpCalls, RunStep, UsersSql
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.bridge.driving import steps_to
from lifekit.deploy.bridge.migration import unfinished
from lifekit.deploy.commands import interfaces
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds.base import text_diff
from lifekit.deploy.planning.observed import ObservedState, Purpose
from lifekit.deploy.planning.plan import Plan
from lifekit.deploy.planning.planner import plan
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.freezing import Pending, pending
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import Route
from lifekit.deploy.sending.connections import Connections
from lifekit.deploy.settings import Settings
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings, is_same_account
from lifekit.sql.destruction import Loss
from lifekit.sql.rows import RowSet, read_rows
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
    plan: Plan
    entries: list[Entry]  # its actions for a reader, with one entry for all of an object's

    @property
    def revisions(self) -> list[str]:
        return [stage.move.revision for stage in self.plan.stages]


def preview(
    catalog: Catalog, history: RevisionHistory, settings: Settings, revision: str = "heads"
) -> Preview:
    """The plan of an upgrade, and what it comes to for each object. It leaves no change."""
    heads = catalog.revisions()
    steps = steps_to(history, heads, revision)
    route = Route.of(history, heads, steps, unfinished(catalog, history.project))
    with Connections(catalog, history.project, settings) as connections:
        planned = plan(ObservedState(route, connections, Purpose.PREVIEW))
    return Preview(planned, list(_entries(planned, history, catalog.account)))


def preview_of_all(
    history: RevisionHistory, revision: str = "heads", settings: Settings | None = None
) -> Preview:
    """The plan of an upgrade for a database that does not exist yet."""
    settings = replace(settings or Settings(), drop_tables=True)
    route = Route.of(history.under(settings), (), steps_to(history, (), revision))
    planned = plan(_Empty(route, settings))
    return Preview(planned, list(_entries(planned, route.history, "")))


class _Empty(State):
    can_look = True

    @property
    def is_empty(self) -> bool:
        return True

    def holds_data(self, loss: Loss) -> bool:
        return False


def _entries(planned: Plan, history: RevisionHistory, account: str) -> Iterator[Entry]:
    """In the plan's order. All changes to an object's text are shown at its last action."""
    chains: dict[Key, list[Transition]] = defaultdict(list)
    for each in (each for each in planned.transitions if each.verb is not Verb.RECREATE):
        chains[each.key].append(each)
    for stage in planned.stages:
        for action in listed(stage.actions):
            if isinstance(action, ChangeRows):
                yield _of_rows(action, stage.move.revision)
                continue
            if not isinstance(action, ObjectAction) or action.transition.verb is Verb.RECREATE:
                yield _of_other(action, stage.move.revision)
                continue
            first, last = (chains[action.transition.key][at] for at in (0, -1))
            if action.transition is last and (first.live or last.change.after):
                yield _entry(first, last, history, account)
            else:
                yield Entry(f"{action} in revision {stage.move.revision}", [], "")


def _of_rows(action: ChangeRows, revision: str) -> Entry:
    edits = action.transition.edits
    flags = ["some live rows are in no revision"] * bool(edits.hotfixes)
    counts = edits.counts() or "no row is touched"
    return Entry(f"{action} in revision {revision}: {counts}", flags, edits.diff())


def _of_row_file(item: Pending, history: RevisionHistory) -> Entry:
    if not item.file:
        return Entry(" ".join(item.to_diff_tuple()), ["its rows stay in the table"], "")
    new = read_rows(item.definition)
    old = history.rows(item.frozen_path) if item.frozen_path else RowSet(new.table)
    lines = [f"-({', '.join(row)})" for row in old.not_in(new)]
    lines += [f"+({', '.join(row)})" for row in new.not_in(old)]
    more = [f" and {len(lines) - _MOST_LISTED:,} more"] * (len(lines) > _MOST_LISTED)
    return Entry(" ".join(item.to_diff_tuple()), [], "\n".join([*lines[:_MOST_LISTED], *more]))


def _of_other(action: Action, revision: str) -> Entry:
    if isinstance(action, RunStep):
        file, start, flags = action.file, action.start, _effects(action)
        if start and not action.is_skipped:
            flags.append(f"{start} of its {len(file)} statements have run")
        text = _listed(file.statements(start), len(file) - start)
        return Entry(f"{action} of revision {revision}", flags, text)
    if isinstance(action, OpCalls):
        flags = _effects(action)
        flags += ["its code needs a server, so it may send more than this"] * (not action.is_all)
        text = _listed(action.statements, len(action.statements))
        return Entry(f"run the op calls of revision {revision}", flags, text)
    is_moved = isinstance(action, ObjectAction)
    return Entry(str(action), ["it keeps its text, and moves in the order"] * is_moved, "")


def _effects(action: UsersSql) -> list[str]:
    destroys = [
        (line, f"line {line} destroys {what}" + ", as its comment allows" * is_allowed)
        for line, what, is_allowed in action.destroys
    ]
    alters = [
        (line, f"line {line} alters {table} ({'about ' * (rows > 100_000)}{rows:,} rows): {method}")
        for line, table, rows, method in action.alters
    ]
    return [text for _, text in sorted([*destroys, *alters])]


def _listed(statements: Iterable[Statement], count: int) -> str:
    lines = [f"+{each};" for each in islice(statements, _MOST_LISTED)]
    return "\n".join(lines + [f" and {count - len(lines):,} more"] * (count > len(lines)))


def edits(history: RevisionHistory) -> list[Entry]:
    entries, history = [], history.written
    folder = history.project.procedures  # a release may ship the migrations alone
    for item in pending(history, folder) if folder.is_dir() else ():
        if item.definition.kind is Kind.ROWS:
            entries.append(_of_row_file(item, history))
            continue
        old = history[item.frozen_path] if item.frozen_path else None
        new = item.definition if item.file else None
        diff = text_diff(_text(old), _text(new), ("revision", "file"))
        entries.append(Entry(" ".join(item.to_diff_tuple()), list(_flags(old, new)), diff))
    return entries


def _entry(first: Transition, last: Transition, history: RevisionHistory, account: str) -> Entry:
    if first is last and first.verb in (Verb.ADOPT, Verb.RELEASE):
        return Entry(f"{first.verb} {first.source}", [], "")
    if last.key[0] is Kind.GRANT:
        return Entry(f"{last.verb} {last.wanted}", [], "")
    live, new = first.live, last.source if last.change.after else None
    # The frozen text is shown for an equal live one, which the server has laid out its own way.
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
    yield from interfaces.changes(old, new)
    if old.definer != new.definer and new.kind is not Kind.TABLE:
        yield f"the definer changes from {old.definer or 'the deployer'} to {new.definer}"
    if old.security != new.security:
        yield f"SQL SECURITY changes from {old.security} to {new.security}"


def _only_stated(context: SessionSettings, stated: SessionSettings) -> SessionSettings:
    return SessionSettings(
        *(None if b is None else a for a, b in zip(context, stated, strict=True))
    )


def _text(definition: Definition | None) -> str:
    lines = script_for(definition).splitlines() if definition else []
    text = "\n".join(line for line in lines if not line.startswith("DELIMITER "))
    return text.rstrip("$; ")
