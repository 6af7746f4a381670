"""Refuse a server or an account that no deployment can use."""

from collections.abc import Iterable

from lifekit.deploy.database.accounts import Account, database_grant
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.project import DEPLOYER_PRIVILEGES, Project
from lifekit.errors import DeployError
from lifekit.sql.server import Server

_OLDEST = {"MySQL": (8, 0, 29), "MariaDB": (10, 11, 0)}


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
