"""Find out, before the first change, whether the server and the account are fit for a plan."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from lifekit.db.diagnosis import REFUSALS, error_number, server_message
from lifekit.deploy.actions.base import Action, ObjectAction
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.config import CONFIG
from lifekit.deploy.database.accounts import Account, Dialect, database_grant
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.grant_safety import GrantSafety
from lifekit.deploy.database.kinds import KINDS, TRIAL
from lifekit.deploy.database.privileges import Privileges
from lifekit.deploy.database.sessions import another_session
from lifekit.deploy.hazards import Hazard, Risk, caught
from lifekit.deploy.planning import trials
from lifekit.deploy.planning.fitness import check_privileges, check_server
from lifekit.deploy.planning.grant_preflight import GrantPreflight
from lifekit.deploy.sending.connections import Connections
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import literal

_AT_RUN_TIME = ("SELECT", "INSERT", "UPDATE", "DELETE", "EXECUTE", "CREATE TEMPORARY TABLES")
_SYNTAX, _PARSED_BUT_NOT_PREPARABLE, _NEEDS_SUPER = 1064, 1295, 1419
_TRUST = (
    "SET PERSIST log_bin_trust_function_creators = ON;\n"
    "On MariaDB that is SET GLOBAL. On a managed service, set it in the parameter group or flags."
)


def obstacle_to_triggers(catalog: Catalog) -> str | None:
    """Why this account may create no trigger, and the remedy."""
    causes, remedies = [], []
    if missing := catalog.privileges.missing(KINDS[Kind.TRIGGER].privileges, catalog.database):
        causes.append(f"{catalog.account} lacks {' and '.join(missing)}")
        remedies.append(database_grant(catalog, missing, Account.parse(catalog.account)))
    if _binary_log_forbids_programs(catalog):
        causes.append("with the binary log on, a trigger needs SUPER")
        remedies.append(_TRUST)
    listed = "".join(f"\n  {each}" for each in remedies)
    return f"{', and '.join(causes)}. An administrator runs:{listed}" if causes else None


def _distrusts_programs(catalog: Catalog) -> bool:
    """Whether the binary log puts conditions on functions and triggers."""
    is_trusting = catalog.variable("log_bin_trust_function_creators") == "ON"
    return catalog.variable("log_bin") == "ON" and not is_trusting


def _binary_log_forbids_programs(catalog: Catalog) -> bool:
    """Whether this account may create no function and no trigger."""
    if not _distrusts_programs(catalog) or catalog.privileges.holds("SUPER"):
        return False
    trial = f"CREATE FUNCTION {TRIAL}() RETURNS INT NO SQL RETURN 0"
    error = trials.refusal(catalog, Kind.FUNCTION, trial)
    return error is not None and error_number(error) == _NEEDS_SUPER


class Preflight:
    def __init__(self, connections: Connections, grants: GrantSafety, *, may_try: bool) -> None:
        """Unless it `may_try` things under a scratch name, it finds only what reading shows."""
        self._connections, self._catalog, self._grants = connections, connections.catalog, grants
        self._project, self._may_try = connections.project, may_try and not self._catalog.read_only
        self._for_grants = GrantPreflight(self._catalog, self._project, may_try=self._may_try)
        self._account = Account.parse(self._catalog.account)
        self._tried_definers: set[str] = set()

    def of_the_run(self, transitions: Sequence[Transition]) -> Iterator[Hazard]:
        catalog, idle = self._catalog, (Verb.ADOPT, Verb.RELEASE, Verb.MEND)
        kinds = {each.kind for each in transitions if each.verb not in idle}
        needed = [name for kind in KINDS if kind in kinds for name in KINDS[kind].privileges]
        yield from caught(Risk.SERVER, "server", partial(check_server, catalog, self._project))
        check = partial(check_privileges, catalog, [*self._project.needs_always, *needed])
        yield from caught(Risk.PRIVILEGES, self._account, check)
        is_definer = (
            not each.wanted.definer and each.wanted.security == "DEFINER"
            for each in filter(_has_a_body, transitions)
        )
        if self._may_try and any(is_definer):
            yield from self._of_roles()

    def of(self, action: Action) -> Iterator[Hazard]:
        if len(self._connections.helpers(action.connections - 1)) < action.connections - 1:
            work = "Replacing a routine with no failed call takes three connections at once"
            work = work if isinstance(action, ObjectAction) else "Steps take a second connection"
            yield Hazard(
                Risk.CONNECTIONS,
                str(self._account),
                f"{work}, and the server says: {self._connections.limit}. Nothing was changed. "
                "Raise max_user_connections, or close other connections of the account.",
            )
        if not isinstance(action, ObjectAction):
            return
        transition = action.transition
        if transition.kind is Kind.GRANT and (transition.creates or transition.removes):
            yield from self._for_grants.of(transition)
        if self._may_try and transition.removes and (live := transition.live) and live.is_observed:
            yield from caught(Risk.DEFINER, live, partial(self._grants.check_ownership, live))
        if self._may_try and _has_a_body(transition):
            yield from self._of_the_definer(transition)
            yield from self._of_the_binary_log(transition.wanted)

    def of_the_syntax(self, transition: Transition) -> Iterator[Hazard]:
        """PREPARE parses a whole CREATE, and creates nothing."""
        if not _has_a_body(transition):
            return
        catalog, wanted, is_in_context = self._catalog, transition.wanted, False
        trial = f"PREPARE {TRIAL} FROM {literal(wanted.statement(), wanted.context.sql_mode)}"
        try:
            catalog.sender.enter(wanted.context)
            is_in_context = True
            catalog.session.rows(catalog.harmlessly(trial) if wanted.kind is Kind.VIEW else trial)
        except REFUSALS as error:
            number = error_number(error)
            # What a view refers to may come with an earlier part of this very run.
            is_early = wanted.kind is Kind.VIEW and number != _SYNTAX
            if not (is_in_context and (number == _PARSED_BUT_NOT_PREPARABLE or is_early)):
                where = f" ({wanted.place.path})" if wanted.place else ""
                said = (
                    f"The server refused the {wanted}{where}. {error} Nothing was changed. Correct "
                    "the file and its frozen copy, and run this again."
                )
                yield Hazard(Risk.SYNTAX, str(wanted), said, cause=error)

    def _of_roles(self) -> Iterator[Hazard]:
        """A routine runs with its definer's own rights: on MySQL, with the default roles too."""
        catalog, settings = self._catalog, self._connections.settings
        if catalog.session.value("SELECT CURRENT_ROLE()") in (None, "NONE"):
            return
        roles = "ALL" if catalog.variable("activate_all_roles_on_login") == "ON" else "DEFAULT"
        engine = catalog.session.connection.engine
        with another_session(engine, settings, catalog.database) as session:
            session.run(f"SET ROLE {'NONE' if catalog.is_mariadb else roles}")
            own = Privileges(session, has_wildcards=catalog.has_grant_wildcards)
        held = [name for name in _AT_RUN_TIME if catalog.privileges.holds(name, catalog.database)]
        if missing := own.missing(held, catalog.database):
            other_way = "" if catalog.is_mariadb else " makes that role a default one, or"
            yield Hazard(
                Risk.PRIVILEGES,
                str(self._account),
                f"{self._account} has its rights from a role, which will not count when its "
                f"routines and views run. An administrator{other_way} runs:\n"
                f"  {database_grant(catalog, missing, self._account)}",
            )

    def _of_the_definer(self, transition: Transition) -> Iterator[Hazard]:
        catalog, source, wanted = self._catalog, transition.source, transition.wanted
        if not (definer := wanted.definer):
            return
        remedy = (
            f"Or name another account for it, under [tool.lifekit.definers] in "
            f'{self._project.root / CONFIG}:\n  "{source.definer or "*"}" = "CURRENT_USER"'
        )
        is_new = not transition.live or transition.live.definer != definer
        may_try = catalog.privileges.holds("CREATE ROUTINE", catalog.database)
        if is_new and wanted.security == "DEFINER" and catalog.account_exists(definer) is False:
            said = (
                f"The definer of the {source}, {definer}, does not exist on this server, so it "
                "could not run. Create that account."
            )
            yield Hazard(Risk.DEFINER, str(source), said, remedy)
        elif may_try and definer not in self._tried_definers:
            self._tried_definers.add(definer)
            if error := trials.definer_refusal(catalog, wanted):
                said = (
                    f"The {source} is to have the definer {definer}, which this account may not "
                    f"give it: {server_message(error.__cause__ or error)}. Deploy as that account, "
                    "or have an administrator run:\n"
                    f"  {Dialect.of(catalog).name_definers(self._account)}"
                )
                yield Hazard(Risk.DEFINER, str(source), said, remedy)

    def _of_the_binary_log(self, wanted: Definition) -> Iterator[Hazard]:
        catalog = self._catalog
        if wanted.kind not in (Kind.FUNCTION, Kind.TRIGGER) or not _distrusts_programs(catalog):
            return
        is_undeclared = wanted.kind is Kind.FUNCTION and not (
            wanted.routine.determinism == "DETERMINISTIC"
            or wanted.routine.data_access in ("NO SQL", "READS SQL DATA")
        )
        if is_undeclared:
            yield Hazard(
                Risk.BINARY_LOG,
                str(wanted),
                f"With the binary log on, the {wanted} must be DETERMINISTIC, NO SQL or READS SQL "
                f"DATA. Declare the one that is true, or have an administrator run:\n  {_TRUST}",
            )
        elif self._lacks_super:
            yield Hazard(
                Risk.BINARY_LOG,
                str(wanted),
                f"With the binary log on, creating the {wanted} needs SUPER, which "
                f"{catalog.account} lacks. Instead, an administrator can run:\n  {_TRUST}",
            )

    @cached_property
    def _lacks_super(self) -> bool:
        return _binary_log_forbids_programs(self._catalog)


def _has_a_body(transition: Transition) -> bool:
    """Whether it gives the server the text of a routine, view, trigger or event."""
    return transition.creates and transition.kind.has_code
