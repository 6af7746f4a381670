"""Look over a run's operations, and refuse whatever would lose someone's work."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from lifekit.deploy.database.accounts import Account, Dialect, unreadable
from lifekit.deploy.database.blockers import sees_locks
from lifekit.deploy.database.catalog import Catalog, Snapshot
from lifekit.deploy.database.grant_safety import GrantSafety
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.planning import preflight
from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.deploy.planning.state import Findings, State, dropped_tables
from lifekit.deploy.revisions.route import REPAIR
from lifekit.deploy.settings import flag
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.text import some

_MOST_SHOWN = 10


class Checks:
    def __init__(
        self,
        catalog: Catalog,
        state: State,
        snapshot: Snapshot,
        grants: GrantSafety,
        operations: Sequence[Operation],
        findings: Findings,
    ) -> None:
        self._catalog, self._state, self._snapshot = catalog, state, snapshot
        self._project, self._settings = state.project, state.settings
        self._grants, self._operations = grants, [o for o in operations if o.key[0] in KINDS]
        self._granting = [o for o in operations if o.key[0] is Kind.GRANT]
        self._findings = findings

    def of_all(self, saved: Mapping[Key, list[str]], *, may_try: bool) -> None:
        """`saved` tells who had grants on the routines that were dropped."""
        catalog, project, operations = self._catalog, self._project, self._operations
        self._check(preflight.check_server, catalog, project)
        self._check(preflight.check_privileges, catalog, preflight.needs(operations, project))
        self.of_losses("Nothing was changed.", lambda each: bool(self._snapshot.find(each)))
        self._check(preflight.check_grants, catalog, self._granting, project, may_try)
        if may_try and not catalog.read_only:
            self._check(self._ownership)
            self._check(preflight.check_roles, catalog, operations, self._settings)
            self._check(preflight.check_definers, catalog, operations, project)
            self._check(preflight.check_binary_log, catalog, operations)
        elif not may_try and any(each.verb in (Verb.CREATE, Verb.REPLACE) for each in operations):
            self._findings.assumptions.append(
                "That the account may name each definer, and that the binary log allows each "
                "function and trigger. `upgrade` tries both before its first change."
            )
        if not self._findings.refusals:
            self._check(preflight.check_syntax, catalog, operations)
        self._findings.warnings += [*self._warnings(), *self._warnings_of_removals(saved)]

    def of_losses(self, outcome: str, is_old: Callable[[Definition], bool]) -> None:
        """A routine that is not old, but of this run's making, has no grants to lose."""
        self._check(self._names)
        for table in dropped_tables(self._operations):
            self._check(self._project.check_drop, self._catalog, table, self._settings)
        self._check(self._hotfixes, outcome)
        self._check(self._grants_at_risk, is_old)

    def _check(self, check: Callable[..., None], *arguments: object) -> None:
        try:
            check(*arguments)
        except DeployError as refusal:
            self._findings.refusals.append(refusal)

    def _names(self) -> None:
        for operation in self._operations:
            source = operation.source
            if self._project.owns(source) and not operation.change.before:
                stranger = None if self._state.record(source) else self._snapshot.find(source)
                if obstacle := self._snapshot.rival(source) or stranger:
                    self._project.check_takeover(self._catalog, source, obstacle)

    def _hotfixes(self, outcome: str) -> None:
        lost = [
            (each.live, each.overwrites)
            for each in self._operations
            if each.live and each.overwrites and not each.is_settled
        ]
        if not lost or self._settings.overwrite or self._state.route.moves[0].action == REPAIR:
            return
        if hidden := next((live for live, _ in lost if not live.definition), None):
            raise unreadable(self._catalog, hidden)
        shown = [
            text
            for live, differences in lost[:_MOST_SHOWN]
            for each in differences
            for text in (f"{live}: {each.detail}", each.diff)
            if text
        ]
        ways = "Bring that into the files with `lifekit pull`, and make a revision of it."
        if self._project.owns(next(each.source for each in self._operations if each.overwrites)):
            ways = "Save what you want of it."
        if any(": its definer" in text for text in shown):
            ways += " A definer that differs by design belongs under [tool.lifekit.definers]."
        first, listed = lost[0][0], "\n".join(shown)
        raise DeployError(
            f"The live {some([str(live) for live, _ in lost])} differs from every revision, and "
            f"deploying would destroy that. {outcome}\n{listed}\n{ways} Or go on with "
            f"{flag('overwrite')}, and `lifekit log` keeps the text. "
            f"See it with: {KINDS[first.kind].show(first.name)};"
        )

    def _grants_at_risk(self, is_old: Callable[[Definition], bool]) -> None:
        for each in self._operations:
            is_exposed = (each.is_swap and is_old(each.source)) or each.has_parked_grants
            if is_exposed and (risk := self._grants.risk(each.source)):
                if not self._settings.lose_grants:
                    raise DeployError(f"{risk}\nTo go on without them, add {flag('lose_grants')}.")
                if not self._project.is_rehearsal:  # whose routines have no grants
                    self._findings.warnings.append(risk)

    def _ownership(self) -> None:
        for each in self._operations:
            if each.removes and (live := self._snapshot.find(each.source)):
                self._grants.check_ownership(live)

    def _warnings(self) -> Iterator[str]:
        catalog = self._catalog
        if denial := self._grants.moment_of_denial(
            [o.source for o in self._operations if o.is_swap]
        ):
            yield denial
        replaced = [o.live for o in self._operations if o.live and o.verb is Verb.REPLACE]
        if stale := [
            str(o) for o in replaced if o.database_collation not in (None, catalog.collation)
        ]:
            yield (
                f"Once created anew, {some(stale)} will take the database's present collation, "
                f"{catalog.collation}, for text parameters and variables."
            )
        locking = {str(each.source): 0 for each in self._operations if self._locks_a_table(each)}
        if locking and not self._project.is_rehearsal:
            yield f"Changing {some(list(locking))} takes a table's lock. {self._risk()}"

    def _locks_a_table(self, operation: Operation) -> bool:
        source = operation.source
        if source.kind is Kind.TRIGGER and operation.verb not in (Verb.ADOPT, Verb.RELEASE):
            return bool(self._catalog.relation_kind(source.trigger.table))
        is_view = source.kind is Kind.VIEW and bool(self._snapshot.find(source))
        return is_view and operation.verb is Verb.REPLACE

    def _risk(self) -> str:
        catalog = self._catalog
        victim = "transaction that reads the table and then writes it can get error 1213"
        if catalog.is_mariadb:
            return f"If the table is never free, lifekit has to queue, and a {victim}."
        if sees_locks(catalog.session):
            return f"Rarely, or if the table is never free, a {victim}."
        (grant,) = Dialect.of(catalog).read_locks(Account.parse(catalog.account))
        remedy = "an administrator turns performance_schema on, and runs"
        return f"A {victim}. To make that rare, {remedy}:\n  {grant}"

    def _warnings_of_removals(self, saved: Mapping[Key, list[str]]) -> Iterator[str]:
        routines = [each for each in self._operations if KINDS[each.key[0]].has_grants]
        dropped = [
            e.source for e in routines if e.verb is Verb.DROP and self._snapshot.find(e.source)
        ]
        is_undoing = self._state.route.moves[-1].undoing
        may_matter = dropped and not (is_undoing or self._project.is_rehearsal)
        if may_matter and self._grants.held(dropped[0]) is None:
            yield (
                f"This account may not see the grants on {some(list(map(str, dropped)))}, so a "
                "downgrade cannot give them back. `lifekit grants deployer` has what it needs."
            )
        for each in routines:
            if is_undoing and not each.change.before and each.key in saved:
                will = "gets back" if each.then else "needs GRANT OPTION to get back"
                yield f"The {each.source} {will} its grants to {some(saved[each.key], 10)}."
