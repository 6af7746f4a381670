"""One run of Alembic's steps, with lifekit's lock, review and log round them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress

from alembic.runtime.migration import MigrationContext, MigrationStep

from lifekit import signals
from lifekit.deploy import preflight
from lifekit.deploy.actions import Planner
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Frozen
from lifekit.deploy.deployer import Deployer
from lifekit.deploy.exclusive import live_deployer, wait_for_turn
from lifekit.deploy.journal import DONE
from lifekit.deploy.kinds import STORED
from lifekit.deploy.logbook import Logbook
from lifekit.deploy.plan import Plan, Step
from lifekit.deploy.review import Review, approve
from lifekit.deploy.sessions import interruptible
from lifekit.deploy.settings import Settings
from lifekit.deploy.statements import TRIAL, drop
from lifekit.errors import AccessDeniedError

log = logging.getLogger("lifekit.deploy")


def moves(migration: MigrationContext) -> bool:
    """Whether the command is an upgrade, a downgrade or a stamp."""
    return "destination_rev" in migration.opts


def migrate(
    migration: MigrationContext,
    catalog: Catalog,
    frozen: Frozen,
    settings: Settings,
    run_migrations: Callable[[], None],
) -> None:
    project, connection = frozen.project, migration.connection
    assert connection
    wait_for_turn(catalog.session, settings)
    heads = () if migration.purge else catalog.revisions()
    unfinished = None
    with suppress(AccessDeniedError):
        unfinished = project.journal.unfinished(catalog)
    plan = Plan(frozen, heads, migration.opts["fn"](heads, migration), unfinished)

    with signals.as_interrupts(), closing(live_deployer(catalog, frozen, settings)) as deployer:
        with suppress(AccessDeniedError):  # what a cut-off preflight left
            deployer.hands.run(drop(kind, TRIAL) for kind in STORED if catalog.find(kind, TRIAL))
        review = prepare(plan, deployer, catalog, settings) if plan.steps else None
        logbook = Logbook(catalog, project.journal, settings)

        def commit() -> None:
            """The revision's own writes would hold locks against lifekit's connection."""
            if connection is not catalog.session.connection:
                connection.exec_driver_sql("COMMIT")

        @contextmanager
        def after_commit() -> Iterator[None]:
            commit()
            yield

        def begin(step: Step) -> None:
            assert review
            lost = review.texts_lost(step.changes)
            done = [review.describe(change) for change in step.changes]
            logbook.begin(step.action, step.revision, done, lost)

        def end() -> None:
            commit()
            logbook.end(DONE)

        deployer.around = after_commit
        with logbook.failures():
            _take_steps(migration, plan, deployer, begin, end)
            with interruptible(connection) if plan.steps else nullcontext():
                run_migrations()
        if not catalog.revisions() and catalog.relation_kind(project.ledger.name):
            deployer.hands.run(project.clean_up())


def write_script(
    migration: MigrationContext, deployer: Deployer, run_migrations: Callable[[], None]
) -> Plan:
    frozen, project = deployer.frozen, deployer.frozen.project
    heads = migration.get_current_heads()
    plan = Plan(frozen, heads, migration.opts["fn"](heads, migration))
    frozen.refuse_conflicts(plan.end)

    def begin(step: Step) -> None:
        if step is plan.steps[0]:
            deployer.hands.run([project.ledger.create(), project.journal.create()])
        done = [f"{change.verb} {frozen.subject(change)}" for change in step.changes]
        deployer.hands.run([project.journal.begin(step.action, step.revision, done, {})])

    _take_steps(
        migration, plan, deployer, begin, lambda: deployer.hands.run([project.journal.end(DONE)])
    )
    run_migrations()
    if plan.steps and not plan.end and plan.steps[-1].undoing:
        deployer.hands.run(project.clean_up())
    return plan


def prepare(plan: Plan, deployer: Deployer, catalog: Catalog, settings: Settings) -> Review:
    """Everything that can refuse the run, and then its first writes."""
    frozen, project, hands = deployer.frozen, deployer.frozen.project, deployer.live_hands
    assert hands
    frozen.refuse_conflicts(plan.end if plan.changes else ())
    preflight.check_server(catalog, project)
    planner = Planner(catalog, frozen, settings, plan.changes, hands.render)
    review = Review.of(plan, planner, frozen)
    approve(review, catalog, hands, frozen, settings)
    firsts = (chain[0][0] for chain in plan.chains.values())
    deployer.reviewed = {change: review.actions[change] for change in firsts}
    hands.run(project.set_up(catalog))
    return review


def _take_steps(
    migration: MigrationContext,
    plan: Plan,
    deployer: Deployer,
    begin: Callable[[Step], None],
    end: Callable[[], None],
) -> None:
    def steps(*_: object) -> Iterator[MigrationStep]:
        for step in plan.steps:
            begin(step)
            if step.alembic:
                yield step.alembic
            else:
                log.info("Taking back the half-done change of revision %s", step.revision)
                deployer.apply(step.changes, undoing=step.undoing)
            end()

    deployer.state, deployer.substitutes = dict(plan.start), plan.substitutes
    migration.opts["deployer"] = deployer
    # Alembic has no hook before a step, but asks this for one step at a time.
    migration._migrations_fn = steps  # type: ignore[assignment]
