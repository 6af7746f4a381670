"""Choose the target database, and turn its URL into the driver's arguments."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from lifekit.db import connect_options, tls
from lifekit.db.local_home import DRIVER, LocalHome
from lifekit.db.option_file import read_options
from lifekit.errors import CannotConnectError, InvalidInputError

_MAX_URL_LENGTH = 10_000
_URL_FORM = (
    "Write it as mysql://USER[:PASSWORD]@HOST[:PORT]/DATABASE, "
    "with @ : / ? % in a password as %40 %3A %2F %3F %25."
)


def resolve(url: str | URL | None = None) -> URL:
    """Return the given URL, else LIFEKIT_URL, else that of the local server if it is running."""
    if url is None:
        url = os.environ.get("LIFEKIT_URL") or _local_server_url()
    if isinstance(url, str):
        url = _parse(url.strip())
    if not isinstance(url, URL):
        raise InvalidInputError(f"Pass a URL or an SQLAlchemy Engine, not {type(url).__name__}.")
    if url.get_backend_name() not in ("mysql", "mariadb"):
        raise InvalidInputError(f"lifekit cannot open a {url.drivername}:// URL. {_URL_FORM}")
    return url.set(drivername=DRIVER)


def connect_arguments(url: URL) -> dict[str, Any]:
    """Return the driver's keyword arguments, plus `require_tls`.

    The URL overrides the option file, which overrides MYSQL_PWD.
    """
    query = {key: values[-1] for key, values in url.normalized_query.items()}
    given = connect_options.canonical(query)
    groups = given.pop("option_groups", "client,lifekit").lower().split(",")
    file = given.pop("option_files", None)
    if unknown := sorted(given.keys() - connect_options.TYPES.keys()):
        raise InvalidInputError(
            f"The URL has the unknown option {unknown[0]!r}. "
            f"Use these: option_files, option_groups, {', '.join(sorted(connect_options.TYPES))}."
        )
    given |= {k: str(v) for k, v in url.translate_connect_args(username="user").items()}
    defaults = connect_options.canonical(read_options(Path(file), groups)) if file else {}
    if "MYSQL_PWD" in os.environ:
        defaults.setdefault("password", os.environ["MYSQL_PWD"])
    if (given.get("host") or defaults.get("host", "localhost")) != "localhost":
        defaults.pop("unix_socket", None)  # as in the mysql client, a named host means TCP

    in_url, in_file = connect_options.typed(given), connect_options.typed(defaults)
    mode = tls.choose_mode(in_url, in_file)
    arguments = in_file | in_url
    for name in ("ssl_mode", *tls.SWITCHES):
        arguments.pop(name, None)
    for name in (*tls.DETAILS, "unix_socket", "server_public_key_path"):
        if not arguments.get(name) or (name in tls.DETAILS and mode is tls.Mode.DISABLED):
            arguments.pop(name, None)
    switches = {
        "ssl_disabled": mode is tls.Mode.DISABLED,
        # Nobody can listen in on a socket, so the mysql client asks for no TLS there either.
        "require_tls": mode > tls.Mode.REQUIRED
        or (
            mode is tls.Mode.REQUIRED
            and ("unix_socket" not in arguments or "ssl_cert" in arguments)
        ),
        "ssl_verify_cert": mode >= tls.Mode.VERIFY_CA,
        "ssl_verify_identity": mode is tls.Mode.VERIFY_IDENTITY,
    }
    return arguments | {name: True for name, is_on in switches.items() if is_on}


def database_name(url: URL) -> str:
    """Return the database that the URL or its option file names."""
    name: str = connect_arguments(url).get("database", "")
    if not name:
        raise InvalidInputError(f"The URL names no database. {_URL_FORM}")
    return name


def describe(url: URL) -> str:
    """Return the URL for display, without its password."""
    shown = url.difference_update_query(_secret_options(url)).render_as_string(hide_password=True)
    return shown.replace("%2A", "*")


def has_password(url: URL) -> bool:
    return bool(url.password or _secret_options(url))


def is_pattern(url: str | URL | None) -> bool:
    """Return whether the URL's database name has a * wildcard."""
    return "*" in (resolve(url).database or "")


def matches(pattern: str, database: str) -> bool:
    """Return whether a database name matches a pattern in which * is the only wildcard."""
    return fnmatchcase(database, pattern.replace("[", "[[]").replace("?", "[?]"))


def _secret_options(url: URL) -> list[str]:
    return [key for key in url.query if key.lower().startswith("passw")]


def _parse(text: str) -> URL:
    # No message here quotes the URL: a malformed one may hold its password anywhere.
    if len(text) > _MAX_URL_LENGTH:
        raise InvalidInputError(f"The URL is over {_MAX_URL_LENGTH:,} characters. {_URL_FORM}")
    login, _, rest = text.partition("://")[2].partition("@")
    place, *options = re.split("[?&]", rest) if "?" in rest else [rest]
    outside_values = [place, *(option.partition("=")[0] for option in options)]
    if ":" in login.partition("/")[0] and any("@" in part for part in outside_values):
        raise InvalidInputError(f"The URL has more than one @. {_URL_FORM}")
    try:
        return make_url(text)
    except (ArgumentError, ValueError):
        raise InvalidInputError(f"The URL cannot be read. {_URL_FORM}") from None


def _local_server_url() -> URL:
    server = LocalHome()
    if not server.is_running():
        raise CannotConnectError(
            "There is no database to use. Pass a URL (--url for lifekit, -x url= for alembic), "
            "set LIFEKIT_URL, or start the local server with `lifekit server start`."
        )
    return server.url()
