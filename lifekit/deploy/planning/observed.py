"""What the planner knows of a database that it can look at."""

from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property

from lifekit.deploy.database.accounts import unreadable
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.grant_safety import GrantSafety
from lifekit.deploy.database.held_grants import HeldGrants
from lifekit.deploy.database.holdings import holds_data
from lifekit.deploy.database.kinds import KINDS, Difference, Pair
from lifekit.deploy.database.kinds.base import text_diff
from lifekit.deploy.database.kinds.trigger import Group, live_order
from lifekit.deploy.database.objects import LedgerRow, LiveObject
from lifekit.deploy.database.programs import LivePrograms
from lifekit.deploy.database.statements import grant_holder
from lifekit.deploy.database.step_records import Progress
from lifekit.deploy.database.table_shapes import exact_shape, shape_of
from lifekit.deploy.planning import preflight, trials
from lifekit.deploy.planning.checks import Checks
from lifekit.deploy.planning.comparison import Comparer
from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.deploy.planning.state import Findings, State
from lifekit.deploy.revisions.route import Move, Route
from lifekit.deploy.settings import Settings
from lifekit.errors import AccessDeniedError
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings
from lifekit.sql.destruction import Loss
from lifekit.sql.grants import Grant


class Purpose(Enum):
    PREVIEW = auto()  # for `diff`, which tries out only what it cannot plan without
    START = auto()  # before a run's first change
    TURN = auto()  # again, for a revision that is due


class ObservedState(State):
    can_look = True

    def __init__(
        self, route: Route, settings: Settings, catalog: Catalog, purpose: Purpose = Purpose.TURN
    ) -> None:
        super().__init__(route, settings)
        self.server, self._catalog, self._purpose = catalog.server, catalog, purpose
        self.may_render_any_code = purpose is Purpose.PREVIEW
        history = route.history
        changes = [change for move in route.moves for change in move.changes]
        subjects = [history[path] for c in changes for path in (c.before, c.after) if path]
        self.snapshot = catalog.snapshot(subjects)
        catalog.read_ahead(
            self.snapshot.find(o)
            for o in {s.key: s for s in subjects}.values()
            if o.kind is not Kind.TABLE
        )
        rows = self.project.ledger.read(catalog, subjects)
        if any(each.kind is Kind.GRANT for each in subjects):
            rows |= self.project.grant_ledger.read(catalog)
        self._held = HeldGrants(catalog)
        self._comparer = Comparer(catalog, self.project, settings, rows)
        self._grants = GrantSafety(catalog)
        self._untried: list[str] = []

    def find(self, source: Definition, before: Definition | None) -> LiveObject | None:
        return self.snapshot.find(source) or self.snapshot.find(before or source)

    def record(self, definition: Definition, *, even_if_gone: bool = False) -> LedgerRow | None:
        comparer = self._comparer
        return comparer.records.get(definition.key) if even_if_gone else comparer.record(definition)

    def trigger_order(self) -> dict[Group, list[str]]:
        return live_order(self.snapshot.of_kind(Kind.TRIGGER))

    def differences(self, definition: Definition, live: LiveObject) -> list[Difference]:
        """The server is asked for its rendering of a text that it has not been given before."""
        record = self.record(definition)
        is_recorded = record is not None and record.source_sha256 == definition.sha256
        if not live.definition:
            return [Difference("this account may not read it")]
        found = self._comparer.differences(definition, live)
        if found and not is_recorded and KINDS[live.kind].rewritten(definition):
            if rendering := trials.rendering(self._catalog, definition, live):
                return self._comparer.differences(definition, live, rendering)
            self._untried.append(str(live))
        return found

    def completed(
        self, source: Definition, definer: str | None, kept: SessionSettings, *, mending: bool
    ) -> Definition:
        if mending and definer and self._catalog.account_exists(definer) is False:
            definer = None
        return self._comparer.completed(source, definer, kept)

    def in_one_statement(
        self, operation: Operation, before: Definition | None, *, mending: bool
    ) -> str | None:
        source, live = operation.source, operation.live
        assert live
        pair = self._comparer.pair(source, live)
        if pair and before and self.record(source):
            pair = self._with_earlier_rendering(pair, before, live)
        is_stale = mending and live.database_collation not in (None, self._catalog.collation)
        has_context = self._comparer.has_context(operation.wanted, live) and not is_stale
        pair = pair and replace(pair, has_context=has_context)
        return KINDS[source.kind].in_one_statement(operation.wanted, pair, self.server)

    def stays_in_place(self, source: Definition, live: LiveObject) -> bool:
        """A hand-built routine with the right code stays if it cannot be replaced safely."""
        return (
            KINDS[source.kind].has_grants
            and not self.differences(source, live)
            and bool(self._grants.risk(source) or self._grants.is_shielded(live))
        )

    def obstacle_to_triggers(self) -> str | None:
        return preflight.obstacle_to_triggers(self._catalog)

    def table_statements(self, table: Definition, verb: Verb) -> Sequence[str]:
        if verb is Verb.MEND:
            return self.project.table_repair(self._catalog, table) or ()
        return [each for each in [self.project.table_adoption(self._catalog, table)] if each]

    def table_difference(self, table: Definition, live: LiveObject) -> str:
        catalog = self._catalog
        if self.settings.overwrite or not self.project.tables.is_watched(table.name):
            return ""
        if not live.definition:
            raise unreadable(catalog, live)
        expected, found = shape_of(catalog, table.rest), exact_shape(catalog, live.definition)
        if expected != found and (made := trials.table(catalog, table)):
            expected = shape_of(catalog, made.rest)
        return text_diff(expected, found)

    def with_grants(self, operation: Operation, move: Move) -> Operation:
        routine, grants, dropped = operation.source, self._grants, self.project.dropped_grants
        if self.snapshot.named(Kind.PROCEDURE, grant_holder(routine)):
            operation = replace(operation, has_parked_grants=True)
        if operation.is_swap or operation.has_parked_grants:
            keeps = grants.drop_erases_grants and not grants.risk(routine)
            operation = replace(
                operation, keeps_grants=keeps, has_grants=keeps and bool(grants.held(routine))
            )
        is_saved = routine.key in self._saved
        if operation.verb is Verb.DROP and (is_saved or grants.held(routine)):
            way_back = dropped.restore(routine) if grants.may_grant else ()
            return replace(operation, first=dropped.save(routine), way_back=way_back)
        if move.undoing and is_saved and not operation.change.before and grants.may_grant:
            return replace(operation, then=dropped.restore(routine))
        return operation

    def holds(self, grant: Grant) -> bool | None:
        return self._held.holds(grant)

    def holds_data(self, loss: Loss) -> bool:
        return holds_data(self._catalog.session.rows, loss)

    def has_table(self, name: str) -> bool:
        return bool(self._catalog.relation_kind(name))

    def programs(self) -> LivePrograms:
        return LivePrograms(self._catalog)

    @property
    def is_empty(self) -> bool:
        return self.project.is_empty(self._catalog)

    def step_records(self) -> list[Progress]:
        with suppress(AccessDeniedError):
            return self.project.steps.read(self._catalog)
        return []

    def unmanaged(self, managed: Set[Key]) -> list[Definition]:
        lives = [
            o for o in self._catalog.snapshot() if o.kind is not Kind.TABLE and o.key not in managed
        ]
        return self._catalog.definitions(lives)

    def examine(self, operations: Sequence[Operation], findings: Findings) -> None:
        checks = Checks(self._catalog, self, self.snapshot, self._grants, operations, findings)
        if self._purpose is Purpose.TURN:
            old = self.route.history.tips_at(self.route.heads)
            checks.of_losses("The run stopped here.", lambda each: any(old.get(each.key, ())))
            return
        checks.of_all(self._saved, may_try=self._purpose is Purpose.START)
        if self._untried:
            findings.assumptions.append(
                f"That {', '.join(dict.fromkeys(self._untried))} differs from its file: the server "
                "could not be asked how it would store that file."
            )

    def restorable(self, operation: Operation, old: Definition) -> Definition:
        catalog = self._catalog
        if old.definer in (None, catalog.account) or not trials.definer_refusal(catalog, old):
            return old
        return old.with_definer(operation.wanted.definer if operation.change.after else None)

    def is_unchanged(self, subject: Definition, was: LiveObject | None) -> bool:
        if subject.kind is Kind.GRANT:
            is_held = self.holds(self.project.grant_for(subject, self.settings))
            return is_held in (None, bool(was))
        now = self.find(subject, was.definition if was else None)
        if not (now and was):
            return now is was
        old, new = was.definition, now.definition
        is_same = not (old and new) or self.server.is_same(old.rest, new.rest, now.sql_mode)
        return is_same and (now.definer, now.context) == (was.definer, was.context)

    @cached_property
    def _saved(self) -> dict[Key, list[str]]:
        """Who had grants on the routines that were dropped."""
        dropped = self.project.dropped_grants
        return dropped.holders(self._catalog) if self._catalog.relation_kind(dropped.name) else {}

    def _with_earlier_rendering(self, pair: Pair, before: Definition, live: LiveObject) -> Pair:
        """A type or schedule that an edit leaves alone reads as it did."""
        kind = KINDS[live.kind]
        if pair.rendering or kind.rewritten(before) != kind.rewritten(pair.expected):
            return pair
        earlier = self._comparer.pair(before, live) or pair
        return replace(pair, rendering=earlier.rendering, rendered_in=earlier.rendered_in)
