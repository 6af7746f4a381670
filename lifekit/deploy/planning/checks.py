"""Find the hazards of a plan's actions for what is live: hotfixes, grants, rows and locks."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial

from lifekit.deploy.actions.base import AboutAnObject, ObjectAction
from lifekit.deploy.actions.routines import Swap, UnparkGrants
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.accounts import Account, Dialect, unreadable
from lifekit.deploy.database.blockers import sees_locks
from lifekit.deploy.database.catalog import Catalog, Snapshot
from lifekit.deploy.database.grant_safety import GrantSafety
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.kinds.base import text_diff
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.table_shapes import exact_shape, shape_of
from lifekit.deploy.hazards import Hazard, Risk, caught
from lifekit.deploy.planning import trials
from lifekit.deploy.planning.state import State
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import quote
from lifekit.text import some


class Checks:
    def __init__(
        self, catalog: Catalog, state: State, snapshot: Snapshot, grants: GrantSafety
    ) -> None:
        self._catalog, self._state, self._snapshot = catalog, state, snapshot
        self._project, self._route, self._grants = state.project, state.route, grants

    def losses(self, action: AboutAnObject) -> Iterator[Hazard]:
        """What the action would destroy. A run asks this again just before each revision."""
        transition = action.transition
        source, live = transition.source, transition.live
        is_swap = isinstance(action, Swap) and self._is_old(source)
        # A throwaway database's routines have no grants.
        is_exposed = (
            is_swap or isinstance(action, UnparkGrants)
        ) and not self._project.is_rehearsal
        if is_exposed and (risk := self._grants.risk(source)):
            yield Hazard(Risk.GRANTS_LOST, str(source), risk)
        if not isinstance(action, ObjectAction) or source.kind in (Kind.GRANT, Kind.ROWS):
            return
        yield from self._takeover(transition)
        if source.kind is Kind.TABLE:
            yield from self._of_a_table(transition)
        elif live and transition.overwrites and not transition.is_settled:
            yield self._hotfix(transition, live)

    def side_effects(
        self, action: ObjectAction, saved: Mapping[Key, list[str]]
    ) -> Iterator[Hazard]:
        """What a DBA should know beforehand. `saved` has the grantees of dropped routines."""
        transition, catalog = action.transition, self._catalog
        source, live, place = transition.source, transition.live, str(transition.source)
        is_real, is_undoing = not self._project.is_rehearsal, self._route.moves[-1].undoing
        collation = live and transition.creates and live.database_collation
        if collation and collation != catalog.collation:
            said = f"will take the database's present collation, {catalog.collation}, for text"
            yield Hazard(Risk.COLLATION_CHANGE, place, f"{said} parameters and variables.")
        if is_real and self._locks_a_table(transition):
            yield Hazard(Risk.TABLE_LOCK, place, self._risk_of_deadlock)
        if not transition.is_routine:
            return
        is_dropped = transition.verb is Verb.DROP and self._snapshot.find(source)
        if is_dropped and is_real and not is_undoing and self._grants.held(source) is None:
            said = (
                "so a downgrade cannot give them back. `lifekit grants deployer` has what it needs."
            )
            yield Hazard(Risk.GRANTS_UNSAVED, place, said)
        if is_undoing and not transition.change.before and source.key in saved:
            will = "gets back" if self._grants.may_grant else "needs GRANT OPTION to get back"
            said = f"The {source} {will} its grants to {some(saved[source.key], 10)}."
            yield Hazard(Risk.GRANTS_RETURN, place, said)

    def _is_old(self, routine: Definition) -> bool:
        """A routine that this very run has created has no grants to lose."""
        if self._route.is_whole:
            return bool(self._snapshot.find(routine))
        return self._route.is_there_at_the_start(routine.key)

    def _takeover(self, transition: Transition) -> Iterator[Hazard]:
        """Someone else's object may have a name that the project owns."""
        source = transition.source
        if self._project.owns(source) and not transition.change.before:
            stranger = None if self._state.record(source) else self._snapshot.find(source)
            if obstacle := self._snapshot.rival(source) or stranger:
                check = partial(self._project.check_takeover, self._catalog, source, obstacle)
                yield from caught(Risk.NAME_TAKEN, source, check)

    def _of_a_table(self, transition: Transition) -> Iterator[Hazard]:
        table, live, catalog = transition.source, transition.live, self._catalog
        if transition.verb is Verb.DROP:
            any_row = f"SELECT 1 FROM {quote(table.name)} LIMIT 1"
            hazards = self._project.hazards_of_dropping(table)
            yield from (
                each
                for each in hazards
                if each.is_lifted(self._state.settings) or catalog.rows_if_any(any_row)
            )
        elif live and transition.is_foreign and self._project.tables.is_watched(table.name):
            if not live.definition:
                yield Hazard(Risk.UNREADABLE, str(table), str(unreadable(catalog, live)))
                return
            expected, found = shape_of(catalog, table.rest), exact_shape(catalog, live.definition)
            if expected != found and (made := trials.table(catalog, table)):
                expected = shape_of(catalog, made.rest)
            if diff := text_diff(expected, found):
                revision = (transition.change.after or "").partition("/")[0]
                said = f"The {table} exists already, and differs from revision {revision}'s."
                remedy = "Alter it to match, or list it under ignore_tables."
                yield Hazard(
                    Risk.TABLE_DIFFERS, str(table), f"{said} Nothing was changed.\n{diff}", remedy
                )

    def _hotfix(self, transition: Transition, live: LiveObject) -> Hazard:
        if not live.definition:
            return Hazard(Risk.UNREADABLE, str(live), str(unreadable(self._catalog, live)))
        lines = [x for d in transition.overwrites for x in (f"{live}: {d.detail}", d.diff) if x]
        lines.append(f"See it with: {KINDS[live.kind].show(live.name)};")
        remedy = "Bring that into the files with `lifekit pull`, and make a revision of it."
        if self._project.owns(transition.source):
            remedy = "Save what you want of it."
        if any(each.detail.startswith("its definer") for each in transition.overwrites):
            lines.append("A definer that differs by design belongs under [tool.lifekit.definers].")
        return Hazard(Risk.HOTFIX, str(live), "\n".join(lines), remedy)

    def _locks_a_table(self, transition: Transition) -> bool:
        source = transition.source
        if source.kind is Kind.TRIGGER and transition.verb not in (Verb.ADOPT, Verb.RELEASE):
            return bool(self._catalog.relation_kind(source.trigger.table))
        is_view = source.kind is Kind.VIEW and bool(self._snapshot.find(source))
        return is_view and transition.verb is Verb.REPLACE

    @cached_property
    def _risk_of_deadlock(self) -> str:
        catalog = self._catalog
        victim = "transaction that reads the table and then writes it can get error 1213"
        if catalog.is_mariadb:
            return f"If the table is never free, lifekit has to queue, and a {victim}."
        if sees_locks(catalog.session):
            return f"Rarely, or if the table is never free, a {victim}."
        (grant,) = Dialect.of(catalog).read_locks(Account.parse(catalog.account))
        remedy = "an administrator turns performance_schema on, and runs"
        return f"A {victim}. To make that rare, {remedy}:\n  {grant}"
