"""What the planner knows of a database that it can look at."""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property

from lifekit.deploy.actions.base import AboutAnObject, Action, ObjectAction, transitions_of
from lifekit.deploy.actions.routines import Swap
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.blockers import sees_locks
from lifekit.deploy.database.grant_safety import GrantSafety
from lifekit.deploy.database.held_grants import HeldGrants
from lifekit.deploy.database.holdings import holds_data
from lifekit.deploy.database.kinds import KINDS, Difference, Pair
from lifekit.deploy.database.kinds.trigger import Group, live_order
from lifekit.deploy.database.lookup_table import LookupTable
from lifekit.deploy.database.objects import LedgerRow, LiveObject
from lifekit.deploy.database.programs import LivePrograms
from lifekit.deploy.database.running_calls import sees_calls
from lifekit.deploy.database.sessions import spare_connections
from lifekit.deploy.database.statements import grant_holder
from lifekit.deploy.database.step_records import Progress
from lifekit.deploy.database.text_search import TextSearch
from lifekit.deploy.database.visibility import grants_to_read
from lifekit.deploy.hazards import Hazard, Risk, gate
from lifekit.deploy.planning import preflight, trials
from lifekit.deploy.planning.checks import Checks
from lifekit.deploy.planning.comparison import Comparer
from lifekit.deploy.planning.state import GrantCare, State
from lifekit.deploy.revisions.route import Route
from lifekit.deploy.sending.connections import Connections
from lifekit.errors import AccessDeniedError
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings, is_same_account
from lifekit.sql.destruction import Loss
from lifekit.sql.grants import Grant

_CONNECTIONS_BESIDE_A_HOLD = 6  # the main one, two for a swap, the holder, a step's and Alembic's


class Purpose(Enum):
    PREVIEW = auto()  # for `diff`, which tries out only what it cannot plan without
    START = auto()  # before a run's first change
    RECHECK = auto()  # during a run, just before a revision's objects change


class ObservedState(State):
    can_look = sees_tables = True

    def __init__(self, route: Route, connections: Connections, purpose: Purpose) -> None:
        super().__init__(route, settings := connections.settings)
        self.connections, catalog = connections, connections.catalog
        self.server, self._catalog, self._purpose = catalog.server, catalog, purpose
        self.may_render_any_code = purpose is Purpose.PREVIEW
        changes = [change for move in route.moves for change in move.changes]
        subjects = [route[path] for c in changes for path in (c.before, c.after) if path]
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
        self._grants, self._texts = GrantSafety(catalog), TextSearch(catalog)
        self._untried: list[str] = []
        if route.moves and not route.heads and purpose is not Purpose.RECHECK:
            self.has_callers = any(self.snapshot) or not self.is_empty
        self.has_callers &= not self.project.is_rehearsal

    def again(self, route: Route) -> State:
        state = ObservedState(route, self.connections, Purpose.RECHECK)
        state.has_callers = self.has_callers
        return state

    def examine(self, actions: Sequence[Action], hazards: list[Hazard]) -> None:
        checks = Checks(self._catalog, self, self.snapshot, self._grants)
        for action in actions:
            action.hazards += checks.losses(action) if isinstance(action, AboutAnObject) else ()
        if self._purpose is Purpose.RECHECK:
            return
        transitions, may_try = transitions_of(actions), self._purpose is Purpose.START
        fitness = preflight.Preflight(self.connections, self._grants, may_try=may_try)
        hazards += fitness.of_the_run(transitions)
        for action in actions:
            action.hazards += fitness.of(action)
        for_objects = [each for each in actions if isinstance(each, ObjectAction)]
        for action in for_objects:
            action.hazards += checks.side_effects(action, self._saved)
        swapped = [each.transition.source for each in actions if isinstance(each, Swap)]
        if denial := self._grants.moment_of_denial(swapped):
            hazards.append(Hazard(Risk.GRANT_GAP, str(swapped[0]), denial))
        # An account that lacks a privilege would have every text refused.
        if not gate([*hazards, *(h for a in actions for h in a.hazards)], self.settings).refusals:
            for action in for_objects:
                action.hazards += fitness.of_the_syntax(action.transition)
            self._catalog.sender.enter()
        self.assumptions += self._assumptions(transitions)

    def _assumptions(self, transitions: Sequence[Transition]) -> Iterator[str]:
        if self._purpose is Purpose.PREVIEW and any(each.creates for each in transitions):
            yield (
                "That the account may name each definer, and that the binary log allows each "
                "function and trigger. `upgrade` tries both before its first change."
            )
        if self._untried:
            yield (
                f"That {', '.join(dict.fromkeys(self._untried))} differs from its file: the server "
                "could not be asked how it would store that file."
            )

    def find(self, source: Definition, before: Definition | None) -> LiveObject | None:
        return self.snapshot.find(source) or self.snapshot.find(before or source)

    def record(self, definition: Definition, *, even_if_gone: bool = False) -> LedgerRow | None:
        comparer = self._comparer
        return comparer.records.get(definition.key) if even_if_gone else comparer.record(definition)

    def trigger_order(self) -> dict[Group, list[str]]:
        return live_order(self.snapshot.of_kind(Kind.TRIGGER))

    def differences(self, definition: Definition, live: LiveObject) -> list[Difference]:
        """How the live object differs. The server is asked how it would store a new text."""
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

    def in_one_statement(self, transition: Transition, *, mending: bool) -> str | None:
        source, live, before = transition.source, transition.live, transition.change.before
        assert live
        pair = self._comparer.pair(source, live)
        if pair and before and self.record(source):
            pair = self._with_earlier_rendering(pair, self.route[before], live)
        is_stale = mending and live.database_collation not in (None, self._catalog.collation)
        has_context = self._comparer.has_context(transition.wanted, live) and not is_stale
        pair = pair and replace(pair, has_context=has_context)
        return KINDS[source.kind].in_one_statement(transition.wanted, pair, self.server)

    def might_be_lost(self, transition: Transition) -> bool:
        live, definer = transition.live, transition.wanted.definer or self._catalog.account
        assert live
        # The binary log may forbid today a function that it once allowed.
        is_procedure = live.definition and live.kind is Kind.PROCEDURE
        return not (is_procedure and is_same_account(definer, live.definer))

    def must_stay(self, source: Definition, live: LiveObject) -> bool:
        return (
            KINDS[source.kind].has_grants
            and not self.differences(source, live)
            and bool(self._grants.risk(source) or self._grants.is_shielded(live))
        )

    def obstacle_to_triggers(self) -> str | None:
        return preflight.obstacle_to_triggers(self._catalog)

    def table_adoption(self, table: Definition) -> str | None:
        return self.project.table_adoption(self._catalog, table)

    def table_repair(self, table: Definition) -> Sequence[str]:
        return self.project.table_repair(self._catalog, table) or ()

    def grant_care(self, transition: Transition, *, is_swap: bool, undoing: bool) -> GrantCare:
        routine, grants = transition.source, self._grants
        is_parked = bool(self.snapshot.named(Kind.PROCEDURE, grant_holder(routine)))
        keeps = (is_swap or is_parked) and grants.drop_erases_grants and not grants.risk(routine)
        is_saved, is_dropped = routine.key in self._saved, transition.verb is Verb.DROP
        return GrantCare(
            keeps,
            has_any=keeps and bool(grants.held(routine)),
            is_parked=is_parked,
            saves=is_dropped and bool(transition.live and (is_saved or grants.held(routine))),
            restores=undoing and is_saved and not transition.change.before and grants.may_grant,
        )

    def holds(self, grant: Grant) -> bool | None:
        return self._held.holds(grant)

    def is_made_elsewhere(self, source: Definition, mapped: Definition) -> bool:
        catalog, ledger = self._catalog, self.project.grant_ledger
        if grants_to_read(catalog, ledger.in_other_databases(catalog)):
            return False
        self.connections.run(ledger.finding_another_maker(source, mapped))
        return bool(catalog.session.value("SELECT @lk_holder IS NOT NULL"))

    def holds_data(self, loss: Loss) -> bool:
        return holds_data(self._catalog.session.rows, loss)

    def has_table(self, name: str) -> bool:
        return bool(self._catalog.relation_kind(name))

    def lookup_table(self, name: str) -> LookupTable | None:
        return LookupTable.find(self._catalog, name)

    def columns_of(self, relation: str) -> list[str]:
        return self._held.columns_of(relation)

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

    def mentioning(self, names: Set[str]) -> list[Definition]:
        return self._texts.mentioning(names)

    def obstacle_to_holding(self, count: int) -> str | None:
        catalog = self._catalog
        if catalog.is_mariadb:
            return "MariaDB has no lock that would hold them"
        if not (sees_locks(catalog.session) and sees_calls(catalog.session)):
            return (
                "this account cannot see running calls. That needs performance_schema, and what "
                "`lifekit grants deployer` gives"
            )
        if (needed := count + _CONNECTIONS_BESIDE_A_HOLD) > spare_connections(catalog.session):
            return f"that would take {needed} connections, which the account or the server lacks"
        return None

    @property
    def held(self) -> Sequence[Key]:
        return self.connections.hold.routines

    def restorable(self, transition: Transition, old: Definition) -> Definition:
        catalog = self._catalog
        if old.definer in (None, catalog.account) or not trials.definer_refusal(catalog, old):
            return old
        return old.with_definer(transition.wanted.definer if transition.change.after else None)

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
        """The accounts that had grants on each routine that was dropped."""
        dropped = self.project.dropped_grants
        return dropped.holders(self._catalog) if self._catalog.relation_kind(dropped.name) else {}

    def _with_earlier_rendering(self, pair: Pair, before: Definition, live: LiveObject) -> Pair:
        """The pair, with the server's rendering of an unchanged type or schedule."""
        kind = KINDS[live.kind]
        if pair.rendering or kind.rewritten(before) != kind.rewritten(pair.expected):
            return pair
        earlier = self._comparer.pair(before, live) or pair
        return replace(pair, rendering=earlier.rendering, rendered_in=earlier.rendered_in)
