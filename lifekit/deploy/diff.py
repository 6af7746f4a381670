"""What an upgrade would do to a database, and what the files hold that no revision does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from alembic.runtime.migration import MigrationStep

from lifekit.deploy.actions import Action, Planner, Verb
from lifekit.deploy.autogenerate import pending
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Change, Frozen
from lifekit.deploy.definition import Context, Definition, Kind
from lifekit.deploy.kinds import KINDS
from lifekit.deploy.kinds.base import text_diff
from lifekit.deploy.plan import Plan
from lifekit.deploy.references import comparable
from lifekit.deploy.review import Review, warnings
from lifekit.deploy.settings import Settings
from lifekit.deploy.sources import script_for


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


def preview(
    catalog: Catalog, frozen: Frozen, settings: Settings, revision: str = "heads"
) -> Preview:
    """It only reads."""
    heads = catalog.revisions()
    applied = set(frozen.history(heads))
    scripts = [script for script in frozen.history(revision) if script not in applied]
    steps = [MigrationStep.upgrade_from_script(frozen.scripts.revision_map, s) for s in scripts]
    plan = Plan(frozen, heads, steps)
    frozen.refuse_conflicts(plan.end)
    planner = Planner(catalog, frozen, settings, plan.changes)
    review = Review.of(plan, planner, frozen)
    entries = []
    for key, chain in plan.chains.items():
        first, last = chain[0][0], chain[-1][0]
        if first.before or last.after:  # else it comes and goes within the run
            action = planner.action(Change(first.before, last.after))
            before = frozen[first.before] if first.before and key not in review.losses else None
            entries.append(_entry(action, before, catalog, is_hotfixed=key in review.losses))
    notes = warnings(list(review.actions.values()), planner, catalog)
    return Preview([script.revision for script in scripts], entries, notes)


def preview_of_all(frozen: Frozen, revision: str = "heads") -> Preview:
    """For a database that does not exist."""
    entries = [
        Entry(f"create {each}", [], text_diff("", _text(each), ("live", "new")))
        for each in frozen.objects_at(revision)
    ]
    return Preview([script.revision for script in frozen.history(revision)], entries, [])


def edits(frozen: Frozen) -> list[Entry]:
    entries = []
    for item in pending(frozen, frozen.project.procedures):
        old = frozen[item.frozen_path] if item.frozen_path else None
        new = item.definition if item.file else None
        diff = text_diff(_text(old), _text(new), ("revision", "file"))
        entries.append(Entry(" ".join(item.to_diff_tuple()), list(_flags(old, new)), diff))
    return entries


def _entry(action: Action, before: Definition | None, catalog: Catalog, is_hotfixed: bool) -> Entry:
    live = action.live
    if action.verb is Verb.KEEP:
        return Entry(str(action), [], "")
    new = action.source if action.change.after else None
    # The frozen text stands in for an equal live one, which the server has laid out its own way.
    old = before or live.definition if live else None
    if old and new and not before:
        old = replace(old, context=_only_stated(old.context, new.context))
        old = old.with_definer(old.definer if new.definer else None)
    flags: list[str] = []
    if live and old:
        definer = action.wanted.definer or catalog.account
        flags += _flags(old.with_definer(live.definer), new and new.with_definer(definer))
    if is_hotfixed:
        flags.append("the live text is in no revision")
    return Entry(str(action), flags, text_diff(_text(old), _text(new), ("live", "new")))


def _flags(old: Definition | None, new: Definition | None) -> Iterator[str]:
    if old and not new:
        yield "it is dropped"
    if not (old and new):
        return
    if KINDS[new.kind].has_grants and comparable(_signature(old)) != comparable(_signature(new)):
        yield f"the signature changes from {_signature(old)} to {_signature(new)}"
    if old.definer != new.definer and new.kind is not Kind.TABLE:
        yield f"the definer changes from {old.definer or 'the deployer'} to {new.definer}"
    if old.security != new.security:
        yield f"SQL SECURITY changes from {old.security} to {new.security}"


def _signature(routine: Definition) -> str:
    returns = routine.routine.returns and f" RETURNS {routine.routine.returns}"
    return " ".join(f"{routine.routine.parameters}{returns}".split())


def _only_stated(context: Context, stated: Context) -> Context:
    return Context(*(None if b is None else a for a, b in zip(context, stated, strict=True)))


def _text(definition: Definition | None) -> str:
    lines = script_for(definition).splitlines() if definition else []
    text = "\n".join(line for line in lines if not line.startswith("DELIMITER "))
    return text.rstrip("$; ")
