"""What the planner knows of a database that it cannot look at: what the revisions say of it."""

from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from lifekit.deploy.actions.base import Action, ObjectAction
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.kinds import KINDS, Difference, Pair
from lifekit.deploy.database.kinds.trigger import Group
from lifekit.deploy.database.lookup_table import LookupTable
from lifekit.deploy.database.objects import LedgerRow, LiveObject
from lifekit.deploy.database.step_records import Progress
from lifekit.deploy.hazards import Hazard
from lifekit.deploy.planning.comparison import stated_definer
from lifekit.deploy.revisions.route import Route
from lifekit.deploy.settings import Settings
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings
from lifekit.sql.destruction import Loss
from lifekit.sql.expansion import Programs
from lifekit.sql.grants import Grant
from lifekit.sql.server import Server


class GrantCare(NamedTuple):
    """What a routine's transition has to do about the grants on it."""

    keeps: bool = False  # carry them over a DROP and CREATE
    has_any: bool = False
    is_parked: bool = False  # a swap that was cut off has left them on its scratch procedure
    saves: bool = False  # before a DROP, for a later downgrade
    restores: bool = False  # those that were saved


class State:
    """Each answer is assumed. `ObservedState` answers the same questions from a server."""

    server = Server()
    can_look = sees_tables = False
    may_render_any_code = True  # nothing is sent, so running a revision's code twice is harmless

    def __init__(self, route: Route, settings: Settings) -> None:
        self.route, self.project, self.settings = route, route.history.project, settings
        self.assumptions: list[str] = []
        self.has_callers = bool(route.heads)  # applications may be using the database

    def again(self, route: Route) -> "State":
        """A fresh state for the part of the route that is due."""
        return State(route, self.settings)

    def examine(self, actions: Sequence[Action], hazards: list[Hazard]) -> None:
        """Give each action its hazards, and add those of the run as a whole to the list."""
        start = ", ".join(self.route.heads) or "base"
        self.assumptions.append(f"The database is at {start}, and has no hotfix.")
        for action in (each for each in actions if isinstance(each, ObjectAction)):
            if (action.transition.kind, action.transition.verb) == (Kind.TABLE, Verb.DROP):
                action.hazards += self.project.hazards_of_dropping(action.transition.source)

    @property
    def known_server(self) -> Server | None:
        return self.server if self.can_look else None

    @property
    def is_empty(self) -> bool:
        """Whether the database holds no table yet."""
        return False

    def find(self, source: Definition, before: Definition | None) -> LiveObject | None:
        """The live object of that name. `before` is its frozen text at the present revision."""
        return LiveObject.made_from(before) if before else None

    def record(self, definition: Definition, *, even_if_gone: bool = False) -> LedgerRow | None:
        """The ledger's row for the object, if lifekit has made or adopted it."""
        return LedgerRow(definition.sha256)

    def trigger_order(self) -> dict[Group, list[str]]:
        expected = self.route.trigger_order(self.route.deployed)
        return {group: list(chain(*chains)) for group, chains in expected.items()}

    def differences(self, definition: Definition, live: LiveObject) -> list[Difference]:
        return []

    def completed(
        self, source: Definition, definer: str | None, kept: SessionSettings, *, mending: bool
    ) -> Definition:
        """The source with the definer and session settings to create it under."""
        wanted = source.with_definer(stated_definer(source, self.project, self.settings))
        if source.context.sql_mode is not None:
            return wanted
        return replace(wanted, context=source.context._replace(sql_mode=self.project.sql_mode))

    def in_one_statement(self, transition: Transition, *, mending: bool) -> str | None:
        """The ALTER or CREATE OR REPLACE that replaces the object, if the server has one."""
        source, live, old = transition.source, transition.live, None
        if live and transition.change.before:
            before = self.route[transition.change.before]
            has_context = (before.definer, before.context) == (source.definer, source.context)
            old = Pair(source, before, live, self.server, None, "", has_context)
        return KINDS[source.kind].in_one_statement(transition.wanted, old, self.server)

    def might_be_lost(self, transition: Transition) -> bool:
        """Whether the old routine could not be put back if the server refused the new one."""
        return True

    def must_stay(self, source: Definition, live: LiveObject) -> bool:
        """Whether a hand-made routine has the right code, and replacing it would do harm."""
        return False

    def obstacle_to_triggers(self) -> str | None:
        """Why this account may create no trigger, and the remedy."""
        return None

    def table_adoption(self, table: Definition) -> str | None:
        """The statement that brings an existing table into shape, if it needs one."""
        return None

    def table_repair(self, table: Definition) -> Sequence[str]:
        return ()

    def grant_care(self, transition: Transition, *, is_swap: bool, undoing: bool) -> GrantCare:
        if self.settings.lose_grants:
            return GrantCare()
        may_have_grants = undoing or self.route.is_there_at_the_start(transition.key)
        return GrantCare(
            keeps=may_have_grants,
            saves=transition.verb is Verb.DROP and may_have_grants and not undoing,
            restores=transition.verb is Verb.CREATE and undoing,
        )

    def holds(self, grant: Grant) -> bool | None:
        """Whether the grant's account has it. None if that cannot be seen."""
        return None

    def is_made_elsewhere(self, source: Definition, mapped: Definition) -> bool:
        """Whether lifekit has given this grant of a role for another database on the server."""
        return False

    def holds_data(self, loss: Loss) -> bool:
        return True

    def has_table(self, name: str) -> bool:
        return True

    def lookup_table(self, name: str) -> LookupTable | None:
        return None

    def columns_of(self, relation: str) -> list[str]:
        """The columns of a table or view, in lower case. None are known without `sees_tables`."""
        return []

    def programs(self) -> Programs | None:
        """The live routines, if they can be seen."""
        return None

    def step_records(self) -> list[Progress]:
        return []

    def unmanaged(self, managed: Set[Key]) -> list[Definition]:
        """The live objects other than these."""
        return []

    def mentioning(self, names: Set[str]) -> list[Definition]:
        """The live programs and views whose text may have one of these lower-case names."""
        return []

    def obstacle_to_holding(self, count: int) -> str | None:
        """Why calls of that many routines cannot be held on this server, as a clause."""
        return "a script has only one connection"

    @property
    def held(self) -> Sequence[Key]:
        """The routines whose calls the run is holding at this moment."""
        return ()

    def restorable(self, transition: Transition, old: Definition) -> Definition:
        """The removed text, with another definer if this account may not name its own."""
        return old

    def is_unchanged(self, subject: Definition, was: LiveObject | None) -> bool:
        return True
