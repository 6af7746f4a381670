"""Decide what a declared change comes to, given what is there."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from lifekit.deploy.catalog import Catalog, Snapshot
from lifekit.deploy.changes import Change, Frozen
from lifekit.deploy.comparison import Judge, stated_definer
from lifekit.deploy.definition import Context, Definition, Kind
from lifekit.deploy.grant_safety import GrantSafety
from lifekit.deploy.kinds import KINDS, Difference, Pair
from lifekit.deploy.live import Live
from lifekit.deploy.server import Server
from lifekit.deploy.settings import Settings


class Verb(StrEnum):
    CREATE = "create"
    REPLACE = "replace"
    KEEP = "keep"  # it is there already, and stays untouched
    DROP = "drop"
    LEAVE = "leave"  # it was there before lifekit, and is handed back


@dataclass(frozen=True)
class Action:
    verb: Verb
    change: Change
    source: Definition  # as it is frozen
    wanted: Definition  # with its definer and session settings filled in
    live: Live | None = None
    statement: str | None = None  # a replacement in one step
    adopts: bool = False
    objections: list[Difference] = field(default_factory=list)  # to adopting it as it is

    def __str__(self) -> str:
        return f"{'adopt' if self.adopts and self.verb is Verb.KEEP else self.verb} {self.source}"

    @property
    def is_swap(self) -> bool:
        """A routine that has to be dropped and created."""
        has_grants = KINDS[self.source.kind].has_grants
        return self.verb is Verb.REPLACE and has_grants and not self.statement


def blind_action(change: Change, frozen: Frozen, settings: Settings) -> Action:
    """For a script, which takes the database to be as the revisions left it."""
    source, project = frozen.subject(change), frozen.project
    before = frozen[change.before] if change.before else None
    live = Live.made_from(before) if before else None
    if not change.after:
        return Action(Verb.DROP, change, source, source, live)
    wanted = source.with_definer(stated_definer(source, project, settings))
    if source.context.sql_mode is None:
        wanted = replace(wanted, context=source.context._replace(sql_mode=project.sql_mode))
    if not (before and live):
        return Action(Verb.CREATE, change, source, wanted)
    has_context = (before.definer, before.context) == (source.definer, source.context)
    old = Pair(source, before, live, Server(), None, "", has_context)
    statement = KINDS[source.kind].in_one_statement(wanted, old, Server())
    return Action(Verb.REPLACE, change, source, wanted, live, statement)


class Planner:
    def __init__(
        self,
        catalog: Catalog,
        frozen: Frozen,
        settings: Settings,
        changes: Iterable[Change],
        render: Callable[[Definition, Live], str | None] = lambda *_: None,
    ) -> None:
        """`render` tries a definition out. Without it, planning only reads."""
        self.judge = Judge(catalog, frozen.project, settings)
        self.grants = GrantSafety(catalog)
        paths = (path for change in changes for path in (change.before, change.after) if path)
        self.snapshot: Snapshot = catalog.snapshot([frozen[path] for path in paths])
        self._catalog, self._frozen, self._settings = catalog, frozen, settings
        self._project, self._render = frozen.project, render

    def action(self, change: Change, *, undoing: bool = False, mending: bool = False) -> Action:
        source = self._frozen.subject(change)
        before = self._frozen[change.before] if change.before else None
        live = self.snapshot.find(source) or self.snapshot.find(before or source)
        if not change.after:
            leaves = undoing and live and not self._may_drop(source, change)
            return Action(Verb.LEAVE if leaves else Verb.DROP, change, source, source, live)
        is_new_to_us = bool(live and not before and not self.judge.record(source))
        adopts = is_new_to_us and not self._project.owns(source)
        if source.kind is Kind.TABLE:
            verb = Verb.REPLACE if before else Verb.KEEP if live else Verb.CREATE
            return Action(verb, change, source, source, live, adopts=adopts)

        is_restoring = undoing or mending or before is not None
        wanted = self._wanted(source, live, before if undoing else None, is_restoring, mending)
        if not live:
            return Action(Verb.CREATE, change, source, wanted)
        objections = self.objections(source, live) if adopts else []
        if (adopts and not objections) or (is_new_to_us and self._stays_in_place(source, live)):
            return Action(Verb.KEEP, change, source, wanted, live, adopts=adopts)
        pair = self.judge.pair(source, live)
        if pair and before and self.judge.record(source):
            pair = self._with_earlier_rendering(pair, before, live)
        is_stale = mending and live.database_collation not in (None, self._catalog.collation)
        has_context = self.judge.has_context(wanted, live) and not is_stale
        pair = pair and replace(pair, has_context=has_context)
        statement = KINDS[source.kind].in_one_statement(wanted, pair, self._catalog.server)
        return Action(Verb.REPLACE, change, source, wanted, live, statement, adopts, objections)

    def objections(self, definition: Definition, live: Live) -> list[Difference]:
        """How a live object differs from a definition that the server may never have seen."""
        if live.definition is None:
            return [Difference("this account may not read it")]
        found = self.judge.differences(definition, live)
        if found and (rendering := self._render(definition, live)):
            return self.judge.differences(definition, live, rendering)
        return found

    def _with_earlier_rendering(self, pair: Pair, before: Definition, live: Live) -> Pair:
        """A type or schedule that an edit leaves alone reads as it did."""
        kind = KINDS[live.kind]
        earlier = self.judge.pair(before, live)
        if (
            earlier
            and not pair.rendering
            and kind.rewritten(before) == kind.rewritten(pair.expected)
        ):
            return replace(pair, rendering=earlier.rendering, rendered_in=earlier.rendered_in)
        return pair

    def _may_drop(self, definition: Definition, change: Change) -> bool:
        record = self.judge.record(definition)
        was_ours = record is not None and record.adopted_as != change.before
        return was_ours or self._settings.drop_adopted or self._project.owns(definition)

    def _wanted(
        self,
        source: Definition,
        live: Live | None,
        undone: Definition | None,
        is_restoring: bool,
        mending: bool,
    ) -> Definition:
        """What a file leaves open is kept: as recorded, else as it is live."""
        record = self.judge.records.get(source.key) if is_restoring else self.judge.record(source)
        was_found = record.adopted_as if record else live and not self._project.owns(source)
        definer, context = None, Context()
        if self._project.keeps_context or was_found:
            if record and record.definer:
                definer, context = record.definer, record.context
                if undone:  # what it was the first to state goes back to how it began
                    definer = record.first_definer if undone.definer else definer
                    choices = zip(undone.context, record.first_context, context, strict=True)
                    context = Context(*(now if u is None else first for u, first, now in choices))
            elif live:
                definer, context = live.definer, live.context
        if mending and definer and self._catalog.account_exists(definer) is False:
            definer = None
        return self.judge.completed(source, definer, context)

    def _stays_in_place(self, source: Definition, live: Live) -> bool:
        """A hand-built routine with the right code stays if it cannot be replaced safely."""
        return (
            KINDS[source.kind].has_grants
            and not self.objections(source, live)
            and bool(self.grants.risk(source) or self.grants.is_shielded(live))
        )
