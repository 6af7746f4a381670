"""Refuse, before the first change, a server or an account that is unfit for the work."""

from collections.abc import Iterable, Sequence

from lifekit.db.diagnosis import REFUSALS, error_number, server_message
from lifekit.deploy.database.accounts import Account, Dialect, database_grant
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.held_grants import HeldGrants
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.privileges import Privileges
from lifekit.deploy.database.sessions import another_session
from lifekit.deploy.database.statements import TRIAL
from lifekit.deploy.planning import trials
from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.deploy.project import CONFIG, DEPLOYER_PRIVILEGES, Project
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.grants import Grant
from lifekit.sql.lexer import literal
from lifekit.sql.server import Server

_OLDEST = {"MySQL": (8, 0, 29), "MariaDB": (10, 11, 0)}
_AT_RUN_TIME = ("SELECT", "INSERT", "UPDATE", "DELETE", "EXECUTE", "CREATE TEMPORARY TABLES")
_SYNTAX, _PARSED_BUT_NOT_PREPARABLE, _NEEDS_SUPER = 1064, 1295, 1419
_TRUST = (
    "SET PERSIST log_bin_trust_function_creators = ON;\n"
    "On MariaDB that is SET GLOBAL. On a managed service, set it in the parameter group or flags."
)


def check_version(version: str) -> None:
    server = Server(version)
    product = "MariaDB" if server.is_mariadb else "MySQL"
    if server.release < _OLDEST[product]:
        oldest = ".".join(map(str, _OLDEST[product]))
        raise DeployError(
            f"This server is {product} {version}, and lifekit needs {oldest} or newer. "
            "Upgrade it, or use `lifekit server start`."
        )


def check_server(catalog: Catalog, project: Project | None = None) -> None:
    check_version(catalog.version)
    if switch := catalog.read_only:
        raise DeployError(f"This server is read-only ({switch} is on). Deploy to the primary.")
    if project:
        project.check_server(catalog)


def check_privileges(catalog: Catalog, wanted: Iterable[str] = DEPLOYER_PRIVILEGES) -> None:
    if missing := catalog.privileges.missing(dict.fromkeys(wanted), catalog.database):
        account = Account.parse(catalog.account)
        raise DeployError(
            f"{account} lacks privileges that a deployment needs. An administrator runs:\n"
            f"  {database_grant(catalog, missing, account)}"
        )


def needs(operations: Iterable[Operation], project: Project) -> list[str]:
    """The privileges."""
    idle = (Verb.ADOPT, Verb.RELEASE, Verb.MEND)
    kinds = {each.source.kind for each in operations if each.verb not in idle}
    by_kind = (name for kind in KINDS if kind in kinds for name in KINDS[kind].privileges)
    return [*project.needs_always, *by_kind]


def check_grants(
    catalog: Catalog, operations: Sequence[Operation], project: Project, may_try: bool
) -> None:
    due = [each for each in operations if each.verb is Verb.CREATE or each.removes]
    if due and not catalog.privileges.holds("GRANT OPTION", catalog.database):
        account = Account.parse(catalog.account)
        raise DeployError(
            f"{account} may not give or take the {due[0].source}. An administrator runs:\n"
            f"  {database_grant(catalog, ['USAGE'], account, grant_option=True)}"
        )
    held = HeldGrants(catalog)
    for each in (each for each in due if held.on_columns(Grant.of(each.wanted)) is None):
        raise DeployError(
            f"Taking back the {each.source} would take any grants on its columns too, and this "
            f"account may not see them. An administrator runs:\n"
            + "".join(
                f"  GRANT SELECT ON mysql.{table} TO {Account.parse(catalog.account)};\n"
                for table in ("tables_priv", "columns_priv")
            ).rstrip()
        )
    grantees = {Grant.of(o.wanted).account: o.source for o in due if o.verb is Verb.CREATE}
    for grantee, source in grantees.items():
        if held.account_exists(grantee, may_try=may_try) is False:
            stated = Grant.of(source).account.rstrip("@")
            raise DeployError(
                f"The account {grantee.rstrip('@')} does not exist on this server, so it cannot "
                f"get the {source}. Nothing was changed. Create it, or name another under "
                f'[tool.lifekit.accounts] in {project.root / CONFIG}:\n  "{stated}" = "NAME@HOST"'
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


def _binary_log_forbids_programs(catalog: Catalog) -> bool:
    """Whether this account may create no function and no trigger."""
    if catalog.variable("log_bin") != "ON" or catalog.privileges.holds("SUPER"):
        return False
    if catalog.variable("log_bin_trust_function_creators") == "ON":
        return False
    trial = f"CREATE FUNCTION {TRIAL}() RETURNS INT NO SQL RETURN 0"
    error = trials.refusal(catalog, Kind.FUNCTION, trial)
    return error is not None and error_number(error) == _NEEDS_SUPER


def check_syntax(catalog: Catalog, operations: Sequence[Operation]) -> None:
    try:
        for operation in _puts(operations):
            _check_syntax(catalog, operation.wanted)
    finally:
        catalog.sender.enter()


def _puts(operations: Sequence[Operation]) -> list[Operation]:
    puts = (each for each in operations if each.verb in (Verb.CREATE, Verb.REPLACE))
    return [each for each in puts if each.source.kind is not Kind.TABLE]


def check_roles(catalog: Catalog, operations: Sequence[Operation], settings: Settings) -> None:
    """A routine runs with its definer's own rights: on MySQL, with the default roles too."""
    is_definer = any(
        not o.wanted.definer and o.wanted.security == "DEFINER" for o in _puts(operations)
    )
    if not is_definer or catalog.session.value("SELECT CURRENT_ROLE()") in (None, "NONE"):
        return
    roles = "ALL" if catalog.variable("activate_all_roles_on_login") == "ON" else "DEFAULT"
    with another_session(catalog.session.connection.engine, settings, catalog.database) as session:
        session.run(f"SET ROLE {'NONE' if catalog.is_mariadb else roles}")
        own = Privileges(session, has_wildcards=catalog.has_grant_wildcards)
    held_now = [name for name in _AT_RUN_TIME if catalog.privileges.holds(name, catalog.database)]
    if missing := own.missing(held_now, catalog.database):
        account = Account.parse(catalog.account)
        other_way = "" if catalog.is_mariadb else " makes that role a default one, or"
        raise DeployError(
            f"{account} has its rights from a role, which will not count when its routines and "
            f"views run. An administrator{other_way} runs:\n"
            f"  {database_grant(catalog, missing, account)}"
        )


def check_definers(catalog: Catalog, operations: Sequence[Operation], project: Project) -> None:
    tried: set[str] = set()
    for operation in _puts(operations):
        if not (definer := operation.wanted.definer):
            continue
        remedy = (
            f"Or name another account for it, under [tool.lifekit.definers] in "
            f'{project.root / CONFIG}:\n  "{operation.source.definer or "*"}" = "CURRENT_USER"'
        )
        is_new = not operation.live or operation.live.definer != definer
        if (
            is_new
            and operation.wanted.security == "DEFINER"
            and catalog.account_exists(definer) is False
        ):
            raise DeployError(
                f"The definer of the {operation.source}, {definer}, does not exist on this "
                f"server, so it could not run. Create that account. {remedy}"
            )
        if definer not in tried and catalog.privileges.holds("CREATE ROUTINE", catalog.database):
            tried.add(definer)
            if error := trials.definer_refusal(catalog, operation.wanted):
                grant = Dialect.of(catalog).name_definers(Account.parse(catalog.account))
                raise DeployError(
                    f"The {operation.source} is to have the definer {definer}, which this "
                    f"account may not give it: {server_message(error.__cause__ or error)}. Deploy "
                    f"as that account, or have an administrator run:\n  {grant}\n{remedy}"
                )


def check_binary_log(catalog: Catalog, operations: Sequence[Operation]) -> None:
    wanted = [each.wanted for each in _puts(operations)]
    logged = [each for each in wanted if each.kind in (Kind.FUNCTION, Kind.TRIGGER)]
    if not logged or catalog.variable("log_bin") != "ON":
        return
    if catalog.variable("log_bin_trust_function_creators") == "ON":
        return
    for function in (each for each in logged if each.kind is Kind.FUNCTION):
        parts = function.routine
        if parts.determinism != "DETERMINISTIC" and parts.data_access not in (
            "NO SQL",
            "READS SQL DATA",
        ):
            raise DeployError(
                f"With the binary log on, the {function} must be DETERMINISTIC, NO SQL or READS "
                f"SQL DATA. Declare the one that is true, or have an administrator run:\n  {_TRUST}"
            )
    if _binary_log_forbids_programs(catalog):
        raise DeployError(
            f"With the binary log on, creating the {logged[0]} needs SUPER, which "
            f"{catalog.account} lacks. Instead, an administrator can run:\n  {_TRUST}"
        )


def _check_syntax(catalog: Catalog, definition: Definition) -> None:
    """PREPARE parses a whole CREATE, and creates nothing."""
    text = literal(definition.statement(), definition.context.sql_mode)
    is_in_context = False
    try:
        catalog.sender.enter(definition.context)
        is_in_context, trial = True, f"PREPARE {TRIAL} FROM {text}"
        catalog.sender.send(catalog.harmlessly(trial) if definition.kind is Kind.VIEW else trial)
    except REFUSALS as error:
        number = error_number(error)
        # What a view or trigger refers to may come with an earlier part of this very run.
        is_early = definition.kind is Kind.VIEW and number != _SYNTAX
        if is_in_context and (number == _PARSED_BUT_NOT_PREPARABLE or is_early):
            return
        where = f" ({definition.place.path})" if definition.place else ""
        raise DeployError(
            f"The server refused the {definition}{where}. {error} Nothing was changed. Correct "
            "the file and its frozen copy, and run this again."
        ) from error
