"""Refuse, before the first change, whatever would fail or do harm half way."""

import re
from collections.abc import Iterable
from dataclasses import replace

from lifekit.connection import quote
from lifekit.deploy import tables
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Change, Frozen
from lifekit.deploy.definition import Definition, Key, Kind
from lifekit.deploy.grant_safety import grants_at_risk
from lifekit.deploy.roles import DEPLOYER_PRIVILEGES, Account, Dialect, database_grant
from lifekit.deploy.settings import Settings
from lifekit.diagnosis import error_number
from lifekit.errors import AccessDeniedError, DeployError

_OLDEST = {"MySQL": (8, 0, 29), "MariaDB": (10, 11, 0)}
_SPECIFIC_ACCESS_DENIED = 1227


def check_version(version: str) -> None:
    product = "MariaDB" if "mariadb" in version.lower() else "MySQL"
    if tuple(map(int, re.findall(r"\d+", version)[:3])) < _OLDEST[product]:
        oldest = ".".join(map(str, _OLDEST[product]))
        raise DeployError(
            f"This server is {product} {version}, and lifekit needs {oldest} or newer. "
            "Upgrade it, or use `lifekit server start`."
        )


def check_server(catalog: Catalog) -> None:
    """Version, read-only and binary log format."""
    check_version(catalog.version)
    for switch in ("super_read_only", "read_only", "innodb_read_only", "transaction_read_only"):
        if catalog.variable(switch) not in (None, "OFF"):
            raise DeployError(f"This server is read-only ({switch} is on). Deploy to the primary.")
    if catalog.variable("log_bin") == "ON" and catalog.variable("binlog_format") == "STATEMENT":
        raise DeployError(
            "binlog_format is STATEMENT, under which replicas can store other generations than "
            "the primary. An administrator runs: SET GLOBAL binlog_format = 'ROW'; and sets it in "
            "the server's option file."
        )


def check_privileges(catalog: Catalog) -> None:
    if missing := catalog.privileges.missing(DEPLOYER_PRIVILEGES, catalog.database):
        account = Account.parse(catalog.account)
        raise DeployError(
            f"{account} lacks privileges that a deployment needs. An administrator runs:\n"
            f"  {database_grant(catalog, missing, account)}"
        )


def check_changes(
    catalog: Catalog, frozen: Frozen, changes: Iterable[Change], settings: Settings
) -> list[str]:
    """Check a whole run against what is there now. Returns the warnings that were waived."""
    warnings = []
    seen: set[Key] = set()
    for change in changes:
        subject = frozen.subject(change)
        if not change.before and subject.key not in seen:
            _check_name_is_free(catalog, subject)
        seen.add(subject.key)
        if subject.kind is Kind.TABLE:
            if not change.after:
                check_drop(catalog, subject, settings)
        elif not change.after:
            check_ownership(catalog, subject)
        elif change.before or not (
            catalog.has_deployed(subject) or stays_in_place(catalog, subject)
        ):
            warnings += check_replacement(catalog, subject, settings)
    return warnings


def check_drop(catalog: Catalog | None, table: Definition, settings: Settings) -> None:
    """A script, which has no catalog, cannot know that the table is empty."""
    if table.name != "cells" or settings.drop_cells:
        return
    if catalog is None or (
        catalog.relation_kind("cells") and catalog.session.rows("SELECT 1 FROM cells LIMIT 1")
    ):
        raise DeployError(
            "This downgrade would drop the table cells and every stored generation. Back them up, "
            "then run it with --drop-cells (alembic: -x drop_cells=true)."
        )


def check_replacement(catalog: Catalog, definition: Definition, settings: Settings) -> list[str]:
    """Returns the warning about grants, if there is one and it was waived."""
    risk = None
    if catalog.procedure_for(definition) or catalog.has_parked_grants(definition):
        risk = grants_at_risk(catalog, definition)
    if risk and not settings.lose_grants:
        raise DeployError(
            f"{risk}\nTo go on without them, add --lose-grants (alembic: -x lose_grants=true)."
        )
    check_ownership(catalog, definition)
    return [risk] if risk else []


def check_ownership(catalog: Catalog, definition: Definition) -> None:
    if _belongs_to_system_user(catalog, definition):
        account = Account.parse(catalog.account)
        raise DeployError(
            f"The definer of {definition} is a SYSTEM_USER, such as root, so {account} may not "
            "replace or drop it. Deploy as that definer, or have an administrator run this, and "
            f"revoke it afterwards:\n  GRANT SYSTEM_USER ON *.* TO {account};"
        )


def stays_in_place(catalog: Catalog, procedure: Definition) -> bool:
    """A hand-built procedure with the right code is left alone if it cannot be replaced safely."""
    live = catalog.procedure_for(procedure)
    return bool(
        live
        and live.definition
        and live.definition.has_code_of(procedure)
        and live.security == procedure.security
        and (grants_at_risk(catalog, procedure) or _belongs_to_system_user(catalog, procedure))
    )


def _belongs_to_system_user(catalog: Catalog, procedure: Definition) -> bool:
    """Whether MySQL shields this procedure from the connected account."""
    live = catalog.procedure_for(procedure)
    if not live or live.definer == catalog.account or catalog.privileges.holds("SYSTEM_USER"):
        return False
    try:
        # Others' privileges are hidden from a deployer, but an ALTER that alters nothing tells.
        catalog.session.run(f"ALTER PROCEDURE {quote(procedure.name)}")
    except AccessDeniedError as error:
        return error_number(error) == _SPECIFIC_ACCESS_DENIED
    return False


def _check_name_is_free(catalog: Catalog, definition: Definition) -> None:
    """An object that is there already must be ours, or the published one."""
    name = definition.name
    if definition.kind is Kind.PROCEDURE:
        live = catalog.procedure(name)
        if not live or catalog.record(definition):
            return
        if not live.definition:
            account = Account.parse(catalog.account)
            grant = Dialect.of(catalog).read_routines(account)
            raise DeployError(
                f"The {definition} exists already, and {account} cannot read it to see whether it "
                f"is lifekit's. An administrator runs:\n  {grant}"
            )
        if live.definition.has_code_of(definition):
            return
        found: Kind | None = Kind.PROCEDURE
    else:
        found = catalog.relation_kind(name)
        if not found:
            return
        if definition.kind is Kind.TABLE:
            tables.adoption(catalog, name)
            return
        is_published = name == "LastGen" and catalog.column_names(name) == ["x", "y", "gen"]
        if found is Kind.VIEW and (is_published or catalog.record(definition)):
            return
    raise DeployError(
        f"A different {replace(definition, kind=found or definition.kind)} exists already, and "
        "deploying would destroy it. Save and drop it, or use another database. "
        f"See it with: SHOW CREATE {found} {quote(name)};"
    )
