"""Turn TLS options into a mode and an SSL context. An option is obeyed or refused, not ignored."""

import ssl
from collections.abc import Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from lifekit.errors import CannotConnectError, InvalidInputError

VERSIONS = {"tlsv1.2": ssl.TLSVersion.TLSv1_2, "tlsv1.3": ssl.TLSVersion.TLSv1_3}
_AUTHORITIES = ("ssl_ca", "ssl_capath")
_REVOCATIONS = ("ssl_crl", "ssl_crlpath")
_NEED_TLS = ("ssl_cert", "ssl_key", "ssl_cipher")
DETAILS = (*_AUTHORITIES, *_REVOCATIONS, *_NEED_TLS, "tls_versions")
SWITCHES = ("ssl", "ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")


class Mode(IntEnum):
    DISABLED = 0
    PREFERRED = 1
    REQUIRED = 2
    VERIFY_CA = 3
    VERIFY_IDENTITY = 4


class _ModeRange(NamedTuple):
    least: Mode
    most: Mode

    def nearest(self, mode: Mode) -> Mode:
        return min(max(mode, self.least), self.most)


def choose_mode(in_url: Mapping[str, Any], in_file: Mapping[str, Any]) -> Mode:
    """Return the TLS mode nearest to the option file's, among those that the URL allows."""
    allowed = _allowed_modes(in_url, "The URL")
    if allowed.least == allowed.most:
        return allowed.least
    return allowed.nearest(_allowed_modes(in_file, "The option file").nearest(Mode.PREFERRED))


def _allowed_modes(options: Mapping[str, Any], source: str) -> _ModeRange:
    floors: dict[str, Mode] = {}
    ceilings: dict[str, Mode] = {}
    if "ssl_mode" in options:
        floors["ssl_mode"] = ceilings["ssl_mode"] = options["ssl_mode"]
    for name, on, off in (
        ("ssl", Mode.REQUIRED, Mode.DISABLED),
        ("ssl_verify_cert", Mode.VERIFY_CA, Mode.REQUIRED),
        ("ssl_verify_identity", Mode.VERIFY_IDENTITY, Mode.VERIFY_CA),
    ):
        if options.get(name):
            floors[name] = on
        elif name in options:
            ceilings[name] = off
    if options.get("ssl_disabled"):
        ceilings["ssl_disabled"] = Mode.DISABLED
    elif "ssl_disabled" in options:
        floors["ssl_disabled"] = Mode.PREFERRED
    # Naming a CA implies verifying against it, unless ssl_verify_cert is explicitly false.
    checked = Mode.VERIFY_CA if options.get("ssl_verify_cert", True) else Mode.REQUIRED
    floors |= {name: checked for name in (*_AUTHORITIES, *_REVOCATIONS) if options.get(name)}
    floors |= {name: Mode.REQUIRED for name in _NEED_TLS if options.get(name)}

    least = max(floors.values(), default=Mode.DISABLED)
    most = min(ceilings.values(), default=Mode.VERIFY_IDENTITY)
    if least > most:
        strong, weak = max(floors, key=floors.__getitem__), min(ceilings, key=ceilings.__getitem__)
        raise InvalidInputError(
            f"{source} contradicts itself: {strong} asks for TLS mode {least.name}, and {weak} "
            f"for {most.name}. Remove one of them."
        )
    return _ModeRange(least, most)


def context(options: Mapping[str, Any]) -> ssl.SSLContext:
    """Build an SSL context that trusts the named CAs, or the system's if none is named."""
    ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    ssl_context.check_hostname = bool(options.get("ssl_verify_identity"))
    ssl_context.verify_mode = ssl.CERT_REQUIRED if options.get("ssl_verify_cert") else ssl.CERT_NONE
    versions = [VERSIONS[name.lower()] for name in options.get("tls_versions", VERSIONS)]
    ssl_context.minimum_version, ssl_context.maximum_version = min(versions), max(versions)
    if options.get("ssl_verify_cert") and not options.keys() & _AUTHORITIES:
        ssl_context.load_default_certs()
    for name in DETAILS:
        if name in options:
            try:
                _apply_option(ssl_context, name, options)
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", None) or error.args[0]
                raise CannotConnectError(
                    f"The TLS option {name}={options[name]} cannot be used: {reason}. Correct it."
                ) from None
    return ssl_context


def _apply_option(ssl_context: ssl.SSLContext, name: str, options: Mapping[str, Any]) -> None:
    value = options[name]
    if name in ("ssl_ca", "ssl_crl"):
        ssl_context.load_verify_locations(cafile=value)
    elif name in ("ssl_capath", "ssl_crlpath"):
        if not Path(value).is_dir():
            raise ValueError("it is not a folder")
        ssl_context.load_verify_locations(capath=value)
    elif name == "ssl_cert":
        ssl_context.load_cert_chain(value, options.get("ssl_key"))
    elif name == "ssl_key" and "ssl_cert" not in options:
        raise ValueError("it needs ssl_cert too")
    elif name == "ssl_cipher":
        ssl_context.set_ciphers(value)
        if ssl_context.minimum_version > ssl.TLSVersion.TLSv1_2:
            raise ValueError("it chooses among the ciphers of TLSv1.2, which tls_versions excludes")
        ssl_context.maximum_version = ssl.TLSVersion.TLSv1_2  # TLS 1.3 would ignore the list
    if name in _REVOCATIONS:
        ssl_context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
