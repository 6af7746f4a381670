"""Look over a whole run before it starts, and refuse whatever would lose someone's work."""

import logging
from dataclasses import dataclass, field

from lifekit.deploy import preflight
from lifekit.deploy.accounts import Account, Dialect, database_grant
from lifekit.deploy.actions import Action, Planner, Verb
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Change, Frozen
from lifekit.deploy.definition import Definition, Key, Kind
from lifekit.deploy.grant_safety import some
from lifekit.deploy.kinds import KINDS, Difference
from lifekit.deploy.kinds.trigger import group_of, live_order, misplaced
from lifekit.deploy.live import Live
from lifekit.deploy.live_hands import LiveHands
from lifekit.deploy.plan import Plan
from lifekit.deploy.settings import Settings, flag
from lifekit.deploy.sources import script_for
from lifekit.deploy.statements import grant_holder
from lifekit.errors import DeployError

log = logging.getLogger("lifekit.deploy")
_MOST_SHOWN = 10


@dataclass
class Loss:
    """A live object that is in no revision, and that the run would replace or drop."""

    live: Live
    differences: list[Difference]
    is_foreign: bool  # lifekit never deployed it

    def __str__(self) -> str:
        parts = (text for d in self.differences for text in (f"{self.live}: {d.detail}", d.diff))
        return "\n".join(filter(None, parts))


@dataclass
class Review:
    """What a plan comes to on this server. Making one changes nothing."""

    planner: Planner
    actions: dict[Change, Action] = field(default_factory=dict)
    losses: dict[Key, Loss] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, planner: Planner, frozen: Frozen) -> "Review":
        review = cls(planner)
        orders = [frozen.trigger_order(state) for state in (plan.start, frozen.paths_at(plan.end))]
        firing = live_order(planner.snapshot.of_kind(Kind.TRIGGER))
        for key, chain in plan.chains.items():
            for change, step in chain:
                actual = plan.substitutes.get(change) or change
                review.actions[change] = planner.action(actual, undoing=step.undoing)
            changes = [change for change, _ in chain]
            first = review.actions[changes[0]]
            if not first.live or key[0] is Kind.TABLE:
                continue
            if any(review.actions[each].verb in (Verb.REPLACE, Verb.DROP) for each in changes):
                review._look_for_hotfix(plan, frozen, changes, first.live)
            if key[0] is Kind.TRIGGER and first.verb is not Verb.LEAVE and first.live.definition:
                group = group_of(first.live.definition)
                wrong = [misplaced(order.get(group, []), firing[group]) for order in orders]
                if wrong[1] and (wrong[0] or first.adopts):
                    loss = review.losses.setdefault(key, Loss(first.live, [], first.adopts))
                    loss.differences.append(wrong[1])
        return review

    def _look_for_hotfix(
        self, plan: Plan, frozen: Frozen, changes: list[Change], live: Live
    ) -> None:
        first, planner = self.actions[changes[0]], self.planner
        known = plan.start.get(live.key) or changes[0].before
        differences = first.objections
        if known and not first.adopts:
            differences = planner.judge.differences(frozen[known], live)
            if differences and not planner.judge.record(frozen[known]):
                differences = planner.objections(frozen[known], live)
            if not live.definition and frozen.project.guards_hotfixes:
                differences = [Difference("this account may not read it")]
        if not differences:
            return
        # A cut-off run, or a hotfix that was pulled, leaves a text that is still to come.
        for at, change in enumerate(() if first.adopts else changes):
            paths = {change.after, None if at else change.before} - {known}
            if any(path and not planner.objections(frozen[path], live) for path in paths):
                plan.substitutes |= dict.fromkeys(changes[:at])
                return
        self.losses[live.key] = Loss(live, differences, first.adopts)

    def describe(self, change: Change) -> str:
        action = self.actions[change]
        # A later revision of the run finds what an earlier one makes.
        return f"{change.verb} {action.source}" if action.verb is Verb.CREATE else str(action)

    def texts_lost(self, changes: list[Change]) -> dict[str, str]:
        """Each text is given once, for the first changes that touch it."""
        losses = (self.losses.pop(self.actions[change].source.key, None) for change in changes)
        found = (loss.live.definition for loss in losses if loss)
        return {str(each): script_for(each) for each in found if each}


def approve(
    review: Review, catalog: Catalog, hands: LiveHands, frozen: Frozen, settings: Settings
) -> None:
    """Raises DeployError, or logs what the DBA should know."""
    project, actions, planner = frozen.project, list(review.actions.values()), review.planner
    preflight.check_privileges(catalog, preflight.privileges_for(actions, project))
    check_names_and_tables(actions, planner, catalog, frozen, settings)
    _refuse_losses(list(review.losses.values()), catalog, frozen, settings)
    for risk in check_replacements(actions, planner, catalog, settings):
        if not project.is_rehearsal:  # whose routines have no grants
            log.warning("%s", risk)
    preflight.check_new_objects(catalog, hands, actions, project, settings)
    for warning in warnings(actions, planner, catalog):
        log.warning("Warning: %s", warning)


def check_names_and_tables(
    actions: list[Action], planner: Planner, catalog: Catalog, frozen: Frozen, settings: Settings
) -> None:
    project = frozen.project
    for action in actions:
        source = action.source
        if project.owns(source) and not action.change.before:
            stranger = None if planner.judge.record(source) else action.live
            if obstacle := planner.snapshot.rival(source) or stranger:
                project.check_takeover(catalog, source, obstacle)
        if action.verb is Verb.DROP and source.kind is Kind.TABLE:
            project.check_drop(catalog, source, settings)


def warnings(actions: list[Action], planner: Planner, catalog: Catalog) -> list[str]:
    swapped = [action.source for action in actions if action.is_swap]
    recollated = [
        str(action.source)
        for action in actions
        if action.verb is Verb.REPLACE
        and action.live
        and action.live.database_collation not in (None, catalog.collation)
    ]
    found = [planner.grants.moment_of_denial(swapped)]
    if recollated:
        found.append(
            f"Once created anew, {some(recollated)} will take the database's present collation, "
            f"{catalog.collation}, for text parameters and variables."
        )
    return list(filter(None, found))


def _refuse_losses(
    losses: list[Loss], catalog: Catalog, frozen: Frozen, settings: Settings
) -> None:
    project = frozen.project
    refused = [loss for loss in losses if loss.is_foreign or project.guards_hotfixes]
    if settings.overwrite or not refused:
        for loss in losses:
            log.warning(
                "Warning: the live %s is in no revision, and is overwritten. `lifekit log` keeps "
                "its text.",
                loss.live,
            )
        return
    if hidden := next((loss.live for loss in refused if not loss.live.definition), None):
        raise unreadable(catalog, hidden)
    shown = "\n".join(map(str, refused[:_MOST_SHOWN]))
    live = refused[0].live
    ways = "Bring that into the files with `lifekit pull`, and make a revision of it."
    if any(d.detail.startswith("its definer") for loss in refused for d in loss.differences):
        ways += " A definer that differs by design belongs under [tool.lifekit.definers]."
    raise DeployError(
        f"The live {some([str(loss.live) for loss in refused])} differs from every revision, and "
        f"deploying would destroy that. Nothing was changed.\n{shown}\n{ways} Or go on with "
        f"{flag('overwrite')}, and `lifekit log` keeps the text. "
        f"See it with: {KINDS[live.kind].show(live.name)};"
    )


def unreadable(catalog: Catalog, live: Live | Definition) -> DeployError:
    account = Account.parse(catalog.account)
    grant = Dialect.of(catalog).read_routines(account)
    if live.kind is Kind.VIEW:
        grant = database_grant(catalog, ["SELECT", "SHOW VIEW"], account)
    return DeployError(
        f"The {live} exists already, and {account} cannot read it to compare it with its file. "
        f"An administrator runs:\n  {grant}"
    )


def check_replacements(
    actions: list[Action], planner: Planner, catalog: Catalog, settings: Settings
) -> list[str]:
    """Returns the warnings about grants that were waived."""
    waived = []
    for action in actions:
        source = action.source
        if not KINDS[source.kind].has_grants:
            continue
        is_parked = planner.snapshot.named(Kind.PROCEDURE, grant_holder(source))
        if (action.is_swap or is_parked) and (risk := planner.grants.risk(source)):
            if not settings.lose_grants:
                raise DeployError(f"{risk}\nTo go on without them, add {flag('lose_grants')}.")
            waived.append(risk)
        if action.live and action.verb in (Verb.REPLACE, Verb.DROP):
            planner.grants.check_ownership(action.live)
    return waived
