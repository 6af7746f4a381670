"""Carry out one revision's changes, on a server or into a script."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from alembic import op

from lifekit.deploy import script_guards, statements
from lifekit.deploy.actions import Action, Planner, Verb, blind_action
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Change, Frozen, reverse
from lifekit.deploy.definition import Definition, Key, Kind
from lifekit.deploy.grant_safety import some
from lifekit.deploy.hands import Hands
from lifekit.deploy.kinds import KINDS
from lifekit.deploy.kinds.trigger import Group, live_order
from lifekit.deploy.live import Live
from lifekit.deploy.live_hands import LiveHands
from lifekit.deploy.progress import progress
from lifekit.deploy.schedule import Schedule
from lifekit.deploy.settings import Settings
from lifekit.deploy.trigger_work import TriggerWork, by_table
from lifekit.diagnosis import REFUSALS
from lifekit.errors import DeployError, LifekitError

log = logging.getLogger("lifekit.deploy")


def apply(changes: Sequence[Change]) -> None:
    """The body of a revision's upgrade()."""
    current().apply(changes)


def undo(changes: Sequence[Change]) -> None:
    """The body of a revision's downgrade()."""
    current().apply(reverse(changes), undoing=True)


def current() -> "Deployer":
    deployer: Deployer | None = op.get_context().opts.get("deployer")
    if deployer is None:
        raise DeployError(
            "This revision deploys routines, and its env.py has not joined lifekit. Run "
            "`lifekit init` beside the Alembic configuration, and ship pyproject.toml with it."
        )
    return deployer


class Deployer:
    """With a catalog it adapts to what is there. Without one it writes a script."""

    def __init__(
        self,
        execute: Callable[[str], None],
        frozen: Frozen,
        settings: Settings,
        catalog: Catalog | None = None,
    ) -> None:
        self.frozen = frozen
        self.live_hands = LiveHands(catalog, settings) if catalog else None
        self.hands = self.live_hands or Hands(execute)
        self.state: dict[Key, str] = {}  # the frozen file of each object that is deployed
        self.substitutes: dict[Change, Change | None] = {}
        self.reviewed: dict[Change, Action] = {}  # for the first change to each object
        self.around: Callable[[], AbstractContextManager[None]] = nullcontext
        self._settings, self._catalog, self._project = settings, catalog, frozen.project
        self._planner: Planner | None = None
        self._made_here: set[Key] = set()
        self._subject: Definition | None = None  # the one in hand, for an error's message

    def close(self) -> None:
        if self.live_hands:
            self.live_hands.close()

    def create(self, definition: Definition) -> None:
        """Create a frozen object, or take over the one that an earlier run or a person left."""
        self.apply([Change(None, self.frozen.path_of(definition))])

    def redeploy(self, definition: Definition) -> None:
        """Put a frozen object in place of whatever has its name."""
        path = self.frozen.path_of(definition)
        self.apply([Change(path, path)], mending=True)

    def apply(
        self, changes: Sequence[Change], *, undoing: bool = False, mending: bool = False
    ) -> None:
        substituted = (self.substitutes.get(change, change) for change in changes)
        changes = [change for change in substituted if change]
        if not changes:
            return
        with self.around():
            actions = self._plan(changes, undoing, mending)
            earlier = dict(self.state)
            for action in actions:
                self.state.pop(action.source.key, None)
                if action.change.after:
                    self.state[action.source.key] = action.change.after
            self._prepare(actions, afresh=not (undoing or mending))
            done: list[Action] = []
            try:
                self._carry_out(actions, self._order_of(earlier), done)
            except REFUSALS as error:
                raise self._failure(error, actions, done, earlier) from error
            self._record(actions)

    def _plan(self, changes: Sequence[Change], undoing: bool, mending: bool) -> list[Action]:
        if not (self._catalog and self.live_hands):
            return [blind_action(change, self.frozen, self._settings) for change in changes]
        planner = Planner(
            self._catalog, self.frozen, self._settings, changes, self.live_hands.render
        )
        self._planner = planner

        def action_for(change: Change) -> Action:
            reviewed = self.reviewed.get(change)
            if reviewed and reviewed.is_swap and planner.snapshot.find(reviewed.source):
                return reviewed  # right for any routine that is there, and saves reading it again
            return planner.action(change, undoing=undoing, mending=mending)

        actions = [action_for(change) for change in changes]
        for action in actions:
            if action.live and action.verb in (Verb.REPLACE, Verb.DROP):
                _ = action.live.definition  # read now, to be put back if the revision fails
        return actions

    def _prepare(self, actions: list[Action], *, afresh: bool) -> None:
        for action in actions:
            if action.source.kind is Kind.TABLE and action.verb is Verb.REPLACE:
                raise DeployError(f"The {action.source} cannot be replaced. Use Alembic's op.")
            if action.source.kind is Kind.TABLE and action.verb is Verb.DROP:
                self._project.check_drop(self._catalog, action.source, self._settings)
        if not self._catalog:
            self.hands.run(script_guards.guards(actions, self._project, self._settings, not afresh))
            for action in actions:  # every new body compiles before any old one goes
                if action.is_swap:
                    self.hands.compile(action.wanted)
        ledger = self._project.ledger
        files = [(action, (action.source, action.change.after or "")) for action in actions]
        adopted = [file for action, file in files if action.adopts and afresh]
        self.hands.run(ledger.adopt(adopted))
        if overwritten := [a.source for a in actions if a.adopts and a.verb is Verb.REPLACE]:
            self.hands.run(ledger.record(overwritten))  # its definer and mode outlive a crash
        created = [file for action, file in files if action.verb is Verb.CREATE]
        self.hands.run(ledger.claim(created, afresh=afresh))

    def _carry_out(
        self, actions: list[Action], order: dict[Group, list[str]], done: list[Action]
    ) -> None:
        work = Schedule.of(actions)
        with progress("Deploying", len(work)) as advance:

            def doing(action: Action) -> None:
                self._subject = action.source
                advance()

            def one_by_one(listed: Iterable[Action]) -> None:
                for action in listed:
                    doing(action)
                    self._do(action)
                    done.append(action)

            early: set[int] = set()

            def created(at: int) -> None:
                advance()
                early.add(at)
                done.append(work.independent[at])

            one_by_one(work.first)
            self.hands.create_early([action.wanted for action in work.independent], created)
            for at in early:
                self._collect_parked_grants(work.independent[at])
            one_by_one(action for at, action in enumerate(work.independent) if at not in early)
            one_by_one(work.dependent)
            if work.triggers:
                expected = self.frozen.trigger_order(self.state)
                trigger_work = TriggerWork(self.hands, order, expected, self._sibling)
                for one_table in by_table(work.triggers):
                    trigger_work.do(one_table, doing, done)
            one_by_one(work.drops)

    def _do(self, action: Action) -> None:
        wanted, live, hands = action.wanted, action.live, self.hands
        if wanted.kind is Kind.TABLE:
            self._do_table(action)
        elif not live:
            hands.create(wanted)
            self._made_here.add(wanted.key)
        elif action.verb is Verb.DROP:
            hands.drop(live)
        elif action.statement:
            if KINDS[live.kind].has_cased_name and live.name != wanted.name:
                hands.drop(live)  # where letter case counts, the new name is another's
            hands.alter(action.statement, live, wanted.context)
        elif self._planner and self.live_hands:
            grants = self._planner.grants
            # Preflight let a risk through only if it was waived, or the routine is new.
            keeps = grants.drop_erases_grants and not grants.risk(wanted)
            self.live_hands.swap_keeping(live, wanted, (keeps and grants.held(wanted)) or [])
            if keeps:
                return
        else:
            is_new = wanted.key in self._made_here
            hands.swap(live, wanted, keep_grants=not (is_new or self._settings.lose_grants))
        self._collect_parked_grants(action)

    def _do_table(self, action: Action) -> None:
        table, hands = action.source, self.hands
        if action.verb is Verb.KEEP and self._catalog:
            if alteration := self._project.table_adoption(self._catalog, table):
                log.info("Adopting the existing %s", table)
                hands.alter(alteration, table)
        else:
            # Tables may refer to each other in a ring.
            hands.run(["SET SESSION foreign_key_checks = 0"])
            if action.verb is Verb.DROP:
                hands.drop(Live.made_from(table))
            else:
                hands.alter(table.statement(), table, table.context.or_else(statements.PINNED))
            hands.run(["SET SESSION foreign_key_checks = 1"])
        if action.verb is not Verb.DROP and not action.adopts:
            hands.run(table.fills)

    def _collect_parked_grants(self, action: Action) -> None:
        """Those that a cut-off run left behind."""
        planner, routine = self._planner, action.source
        if not (planner and self.live_hands and KINDS[routine.kind].has_grants):
            return
        if planner.snapshot.named(Kind.PROCEDURE, statements.grant_holder(routine)):
            can_keep = action.verb is not Verb.DROP and not planner.grants.risk(routine)
            self.live_hands.unpark(routine, (can_keep and planner.grants.held(routine)) or [])

    def _record(self, actions: list[Action]) -> None:
        ledger, hands = self._project.ledger, self.hands
        for action in actions:
            if action.verb is Verb.DROP and not action.live:
                self._collect_parked_grants(action)
        hands.run(ledger.record([action.source for action in actions if action.change.after]))
        hands.run(ledger.forget([action.source for action in actions if not action.change.after]))
        hands.line.enter()
        if adopted := [str(a.source) for a in actions if a.adopts and a.verb is Verb.KEEP]:
            log.info("Adopted, unchanged: %s", some(adopted))
        if left := [str(action.source) for action in actions if action.verb is Verb.LEAVE]:
            log.warning(
                "Left in place, as lifekit did not create them: %s. --drop-adopted drops such "
                "objects (alembic: -x drop_adopted=true).",
                some(left),
            )

    def _failure(
        self,
        error: LifekitError,
        actions: list[Action],
        done: list[Action],
        earlier: dict[Key, str],
    ) -> DeployError:
        """Take back what the revision has done so far."""
        subject, outcome = self._subject, "Some of the revision may be live."
        self.state = earlier
        with suppress(LifekitError):
            self.hands.line.enter()
            changes = [action.change for action in done]
            if self._catalog:
                self._planner = Planner(self._catalog, self.frozen, self._settings, changes)
            inverses = [inverse for action in done if (inverse := self._inverse(action))]
            self._carry_out(inverses, self._order_of(earlier), [])
            created = (a.source for a in actions if a.verb is Verb.CREATE)
            unmade = [each for each in created if each.kind is not Kind.TABLE]
            self.hands.run(self._project.ledger.release(unmade))
            self.hands.line.enter()
            outcome = "The revision's other routines, views, triggers and events are as before."
        where = f" ({subject.place.path})" if subject and subject.place else ""
        return DeployError(
            f"The server refused the {subject}{where}. {error} {outcome} Mend the cause (in the "
            "frozen copy too, if the SQL is at fault) and run this again: it resumes."
        )

    def _inverse(self, action: Action) -> Action | None:
        if action.source.kind is Kind.TABLE or not self._catalog:
            return None
        now, change = Live.made_from(action.wanted), reverse([action.change])[0]
        if not action.live:
            return Action(Verb.DROP, change, action.source, action.wanted, now)
        old = action.live.definition
        if not old and change.after:
            old = replace(self.frozen[change.after], context=action.live.context)
        if not old:
            return None
        if action.verb is Verb.DROP:
            return Action(Verb.CREATE, change, old, old)
        statement = KINDS[old.kind].in_one_statement(old, None, self._catalog.server)
        return Action(Verb.REPLACE, change, old, old, now, statement)

    def _order_of(self, state: dict[Key, str]) -> dict[Group, list[str]]:
        """Of the triggers that are there now, which a script takes to be those of `state`."""
        if self._planner:
            return live_order(self._planner.snapshot.of_kind(Kind.TRIGGER))
        return self.frozen.trigger_order(state)

    def _sibling(self, name: str) -> Action:
        path = self.state[Kind.TRIGGER, name.lower()]
        action = blind_action(Change(path, path), self.frozen, self._settings)
        live = self._planner and self._planner.snapshot.named(Kind.TRIGGER, name)
        return replace(action, wanted=live.definition) if live and live.definition else action
