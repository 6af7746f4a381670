"""Decide which database is meant, and turn its URL into what the driver takes."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from lifekit.errors import CannotConnectError, InvalidInputError
from lifekit.option_file import read_options

DRIVER = "mysql+mysqlconnector"
_SCHEMES = {"mysql", "mariadb", DRIVER, "mariadb+mysqlconnector"}
_URL_FORM = (
    "Write it as mysql://USER[:PASSWORD]@HOST[:PORT]/DATABASE, "
    "with @ : / ? % in a password as %40 %3A %2F %3F %25."
)


def _boolean(text: str) -> bool:
    if text.lower() not in {"", "1", "true", "yes", "on", "0", "false", "no", "off"}:
        raise ValueError
    return text.lower() not in {"0", "false", "no", "off"}


def _port(text: str) -> int:
    if not 0 < int(text) < 2**16:
        raise ValueError
    return int(text)


def _path(text: str) -> str:
    return str(Path(text).expanduser())


_SSL_MODES: dict[str, dict[str, bool]] = {
    "DISABLED": {"ssl_disabled": True},
    "PREFERRED": {},
    "REQUIRED": {"require_tls": True},
    "VERIFY_CA": {"ssl_verify_cert": True},
    "VERIFY_IDENTITY": {"ssl_verify_cert": True, "ssl_verify_identity": True},
}
_OPTIONS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["user", "password", "host", "database", "auth_plugin"], str),
    **dict.fromkeys(["charset", "collation", "ssl_cipher", "init_command"], str),
    **dict.fromkeys(["unix_socket", "ssl_ca", "ssl_cert", "ssl_key"], _path),
    **dict.fromkeys(["ssl_disabled", "ssl_verify_cert", "ssl_verify_identity"], _boolean),
    **dict.fromkeys(["use_pure", "compress"], _boolean),
    **dict.fromkeys(["connection_timeout", "read_timeout", "write_timeout"], int),
    "port": _port,
    "ssl_mode": lambda text: _SSL_MODES[text.upper()],
    "tls_versions": lambda text: text.split(","),
}
_ALIASES = {
    "socket": "unix_socket",
    "connect_timeout": "connection_timeout",
    "tls_version": "tls_versions",
    "option_file": "option_files",
    "read_default_file": "option_files",
    "read_default_group": "option_groups",
}


def resolve(url: str | URL | None = None) -> URL:
    """The given URL, else LIFEKIT_URL, else the local server if it is running."""
    if url is None:
        url = os.environ.get("LIFEKIT_URL") or _local_server_url()
    if isinstance(url, str):
        url = _parse(url.strip())
    if not isinstance(url, URL):
        raise InvalidInputError(f"Pass a URL or an SQLAlchemy Engine, not {type(url).__name__}.")
    if url.drivername not in _SCHEMES:
        raise InvalidInputError(f"lifekit cannot open a {url.drivername}:// URL. {_URL_FORM}")
    return url.set(drivername=DRIVER)


def connect_arguments(url: URL) -> dict[str, Any]:
    """The driver's keywords and `require_tls`. The URL overrides an option file and MYSQL_PWD."""
    given = _canonical({key: values[-1] for key, values in url.normalized_query.items()})
    groups = given.pop("option_groups", "client,lifekit").lower().split(",")
    file = given.pop("option_files", None)
    if unknown := sorted(given.keys() - _OPTIONS.keys()):
        raise InvalidInputError(
            f"The URL has the unknown option {unknown[0]!r}. "
            f"Use these: option_files, option_groups, {', '.join(sorted(_OPTIONS))}."
        )
    given |= {k: str(v) for k, v in url.translate_connect_args(username="user").items()}
    defaults = _canonical(read_options(Path(file), groups)) if file else {}
    if "MYSQL_PWD" in os.environ:
        defaults.setdefault("password", os.environ["MYSQL_PWD"])
    if (given.get("host") or defaults.get("host", "localhost")) != "localhost":
        defaults.pop("unix_socket", None)  # as in the mysql client, a named host means TCP

    arguments: dict[str, Any] = {}
    for name, text in (defaults | given).items():
        if name in _OPTIONS:
            try:
                arguments[name] = _OPTIONS[name](text)
            except (KeyError, ValueError):
                raise InvalidInputError(
                    f"The connection option {name} cannot be {text!r}. See docs/connecting.md."
                ) from None
    # As in the mysql client, naming an authority means checking against it. The driver would not.
    if arguments.get("ssl_ca") and "ssl_mode" not in arguments:
        arguments.setdefault("ssl_verify_cert", True)
    arguments |= arguments.pop("ssl_mode", {})
    if arguments.get("ssl_verify_identity"):
        arguments["ssl_verify_cert"] = True
    if arguments.get("ssl_verify_cert") or arguments.keys() & {"ssl_ca", "ssl_cert"}:
        arguments["require_tls"] = not arguments.get("ssl_disabled")
    return arguments


def database_name(url: URL) -> str:
    """The database that the URL or its option file names."""
    name: str = connect_arguments(url).get("database", "")
    if not name:
        raise InvalidInputError(f"The URL names no database. {_URL_FORM}")
    return name


def describe(url: URL) -> str:
    """The URL with no password in it."""
    secret = [key for key in url.query if key.lower().startswith("passw")]
    return url.difference_update_query(secret).render_as_string(hide_password=True)


def _canonical(options: dict[str, str]) -> dict[str, str]:
    names = (name.lower().replace("-", "_") for name in options)
    return {_ALIASES.get(n, n): value for n, value in zip(names, options.values(), strict=True)}


def _parse(text: str) -> URL:
    # No message here quotes the URL: a malformed one may hold its password anywhere.
    if re.match(r"[^@]*://[^/@]*:[^@]*@(?:[^?]*|.*[?&][^=]*)@", text):
        raise InvalidInputError(f"The URL has more than one @. {_URL_FORM}")
    try:
        return make_url(text)
    except (ArgumentError, ValueError):
        raise InvalidInputError(f"The URL cannot be read. {_URL_FORM}") from None


def _local_server_url() -> URL:
    from lifekit.server import LocalServer

    server = LocalServer()
    if not server.is_running():
        raise CannotConnectError(
            "There is no database to use. Pass a URL (--url for lifekit, -x url= for alembic), "
            "set LIFEKIT_URL, or start the local server with `lifekit server start`."
        )
    return server.url()
