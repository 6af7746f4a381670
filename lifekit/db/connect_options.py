"""The options that a URL or an option file may give, and their types."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lifekit.db import tls
from lifekit.errors import InvalidInputError


def boolean(text: str) -> bool:
    """Parse a switch. An option with no value means true."""
    if text.lower() not in {"", "1", "true", "yes", "on", "0", "false", "no", "off"}:
        raise ValueError
    return text.lower() not in {"0", "false", "no", "off"}


def _port(text: str) -> int:
    if not 0 < int(text) < 2**16:
        raise ValueError
    return int(text)


def _path(text: str) -> str:
    return text and str(Path(text).expanduser())


def _tls_versions(text: str) -> list[str]:
    """Parse a list of TLS versions, dropping those before 1.2, which option files often list."""
    named = [name.strip() for name in text.split(",")]
    current = [name for name in named if name.lower() not in ("tlsv1", "tlsv1.0", "tlsv1.1")]
    if not current or any(name.lower() not in tls.VERSIONS for name in current):
        raise ValueError
    return current


TYPES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["user", "password", "host", "database", "auth_plugin"], str),
    **dict.fromkeys(["charset", "collation", "ssl_cipher", "init_command"], str),
    **dict.fromkeys(["unix_socket", "ssl_cert", "ssl_key", "server_public_key_path"], _path),
    **dict.fromkeys(["ssl_ca", "ssl_capath", "ssl_crl", "ssl_crlpath"], _path),
    **dict.fromkeys([*tls.SWITCHES, "use_pure", "compress"], boolean),
    **dict.fromkeys(["connection_timeout", "read_timeout", "write_timeout"], int),
    "port": _port,
    "ssl_mode": lambda text: tls.Mode[text.upper()],
    "tls_versions": _tls_versions,
}
_ALIASES = {
    "socket": "unix_socket",
    "connect_timeout": "connection_timeout",
    "tls_version": "tls_versions",
    "option_file": "option_files",
    "read_default_file": "option_files",
    "read_default_group": "option_groups",
    "enable_ssl": "ssl",
    "ssl_verify_server_cert": "ssl_verify_identity",  # MariaDB's
    "ssl_check_hostname": "ssl_verify_identity",  # PyMySQL's
}


def canonical(options: Mapping[str, str]) -> dict[str, str]:
    """Return the options under lifekit's names, whichever client's spelling they came in."""
    named = {}
    for spelled, text in options.items():
        name = spelled.lower().replace("-", "_").removeprefix("loose_")
        prefix, _, rest = name.partition("_")
        if prefix in ("skip", "disable") and _ALIASES.get(rest, rest) in tls.SWITCHES:
            name, text = rest, "false"
        named[_ALIASES.get(name, name)] = text
    return named


def typed(options: Mapping[str, str]) -> dict[str, Any]:
    """Convert each value to its type. Skip unknown options, but refuse unknown TLS options."""
    values = {}
    for name, text in options.items():
        if name not in TYPES:
            if name.startswith(("ssl_", "tls_")) and text:
                raise InvalidInputError(
                    f"lifekit cannot obey the TLS option {name}. Remove it, or move it to a group "
                    "that lifekit does not read, such as [mysql]."
                )
            continue
        try:
            text.encode()
        except UnicodeError:
            raise InvalidInputError(f"The option {name} is not UTF-8 text. Save it so.") from None
        try:
            values[name] = TYPES[name](text)
        except (KeyError, ValueError, RuntimeError):  # the last is for ~nobody/file
            raise InvalidInputError(
                f"The connection option {name} cannot be {text!r}. See docs/connecting.md."
            ) from None
    return values
