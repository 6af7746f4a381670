"""What the planner knows of a database when it cannot look: what the revisions say of it."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field, replace

from lifekit.deploy.database.kinds import KINDS, Difference, Pair
from lifekit.deploy.database.kinds.trigger import Group
from lifekit.deploy.database.objects import LedgerRow, LiveObject
from lifekit.deploy.database.step_records import Progress
from lifekit.deploy.planning.comparison import stated_definer
from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.deploy.revisions.route import Move, Route
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings
from lifekit.sql.destruction import Loss
from lifekit.sql.expansion import Programs
from lifekit.sql.grants import Grant
from lifekit.sql.server import Server


@dataclass
class Findings:
    refusals: list[DeployError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)


class State:
    """It is assumed, as for a script. `ObservedState` answers the same questions from a server."""

    server = Server()
    can_look = False
    may_render_any_code = True  # nothing is sent, so a revision's code runs for nothing anyway

    @property
    def known_server(self) -> Server | None:
        return self.server if self.can_look else None

    @property
    def is_empty(self) -> bool:
        """Whether the database holds no table yet."""
        return False

    def __init__(self, route: Route, settings: Settings) -> None:
        self.route, self.project, self.settings = route, route.history.project, settings

    def find(self, source: Definition, before: Definition | None) -> LiveObject | None:
        return LiveObject.made_from(before) if before else None

    def record(self, definition: Definition, *, even_if_gone: bool = False) -> LedgerRow | None:
        return LedgerRow(definition.sha256, None, None, None, None)

    def trigger_order(self) -> dict[Group, list[str]]:
        return self.route.history.trigger_order(self.route.deployed)

    def differences(self, definition: Definition, live: LiveObject) -> list[Difference]:
        return []

    def completed(
        self, source: Definition, definer: str | None, kept: SessionSettings, *, mending: bool
    ) -> Definition:
        """With the definer and session settings to create it under."""
        wanted = source.with_definer(stated_definer(source, self.project, self.settings))
        if source.context.sql_mode is not None:
            return wanted
        return replace(wanted, context=source.context._replace(sql_mode=self.project.sql_mode))

    def in_one_statement(
        self, operation: Operation, before: Definition | None, *, mending: bool
    ) -> str | None:
        source, live, old = operation.source, operation.live, None
        if before and live:
            has_context = (before.definer, before.context) == (source.definer, source.context)
            old = Pair(source, before, live, self.server, None, "", has_context)
        return KINDS[source.kind].in_one_statement(operation.wanted, old, self.server)

    def stays_in_place(self, source: Definition, live: LiveObject) -> bool:
        return False

    def obstacle_to_triggers(self) -> str | None:
        """Why this account may create no trigger, and the remedy."""
        return None

    def table_statements(self, table: Definition, verb: Verb) -> Sequence[str]:
        return ()

    def table_difference(self, table: Definition, live: LiveObject) -> str:
        """What stands in the way of adopting it, as a diff."""
        return ""

    def with_grants(self, operation: Operation, move: Move) -> Operation:
        """A routine's operation, with what keeps its grants."""
        routine, dropped = operation.source, self.project.dropped_grants
        if self.settings.lose_grants:
            return operation
        is_new = not any(self.route.history.tips_at(self.route.heads).get(routine.key, ()))
        if operation.verb is Verb.DROP and not (move.undoing or is_new):
            return replace(operation, first=dropped.save(routine))
        if operation.verb is Verb.CREATE and move.undoing:
            return replace(operation, then=dropped.restore(routine))
        return replace(operation, keeps_grants=move.undoing or not is_new)

    def holds(self, grant: Grant) -> bool | None:
        """None if that cannot be seen."""
        return None

    def holds_data(self, loss: Loss) -> bool:
        return True

    def has_table(self, name: str) -> bool:
        return True

    def programs(self) -> Programs | None:
        """The live routines, if they can be seen."""
        return None

    def step_records(self) -> list[Progress]:
        return []

    def unmanaged(self, managed: Set[Key]) -> list[Definition]:
        return []

    def examine(self, operations: Sequence[Operation], findings: Findings) -> None:
        start = ", ".join(self.route.heads) or "base"
        findings.assumptions.append(f"The database is at {start}, and has no hotfix.")
        for table in dropped_tables(operations):
            try:
                self.project.check_drop(None, table, self.settings)
            except DeployError as refusal:
                findings.refusals.append(refusal)

    def restorable(self, operation: Operation, old: Definition) -> Definition:
        """As close to the removed text as this account can create."""
        return old

    def is_unchanged(self, subject: Definition, was: LiveObject | None) -> bool:
        return True


def dropped_tables(operations: Iterable[Operation]) -> list[Definition]:
    drops = (each.source for each in operations if each.verb is Verb.DROP)
    return [each for each in drops if each.kind is Kind.TABLE]
