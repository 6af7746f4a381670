"""Log in with mysql-connector, without ever sending a password in clear.

By default its pure driver sends one if the server asks, and both drivers continue without TLS
even when it is required. Only the pure driver can be patched, so it is used wherever TLS matters.
"""

from collections.abc import Mapping
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import mysql.connector
from mysql.connector import connection as pure
from mysql.connector.authentication import MySQLAuthenticator
from mysql.connector.constants import ClientFlag
from mysql.connector.errors import InterfaceError, get_exception
from mysql.connector.plugins.caching_sha2_password import MySQLCachingSHA2PasswordAuthPlugin

from lifekit.db import tls
from lifekit.db.cursors import without_ping
from lifekit.errors import CannotConnectError

_LIFEKIT_OPTIONS = {
    *tls.DETAILS,
    "ssl_verify_cert",
    "ssl_verify_identity",
    "require_tls",
    "use_pure",
}
_SERVER_KEY = "server_public_key_path"
_TIMEOUTS = ("read_timeout", "write_timeout")  # the C driver reports these as a lost connection
_CLEAR_TEXT_PLUGIN = "mysql_clear_password"
_SEND_THE_PASSWORD = b"\x04"
_HEADER_BYTES, _ERROR = 4, 0xFF
_NONCE_BYTES = 20
_NEEDS_RSA_EXCHANGE = 2061  # the C driver has no option to start that exchange


def connect(arguments: Mapping[str, Any], pure_class: "type[MySQLConnection] | None" = None) -> Any:
    """Open a DBAPI connection with the arguments from `target.connect_arguments`."""
    if arguments.get("use_pure") is False and not mysql.connector.HAVE_CEXT:
        raise CannotConnectError(
            "use_pure=false asks for the C driver, which does not load here (often the system's "
            "OpenSSL is too old for it). Leave that option out."
        )
    plain = {
        name: value
        for name, value in arguments.items()
        if name not in {*_LIFEKIT_OPTIONS, _SERVER_KEY}
    }
    needs_pure_driver = (
        arguments.keys() & {*tls.DETAILS, "require_tls", _SERVER_KEY, *_TIMEOUTS}
        or arguments.get("auth_plugin") == _CLEAR_TEXT_PLUGIN
        # The C driver would give up halfway, which the server counts towards locking the account.
        or (arguments.get("ssl_disabled") and "unix_socket" not in arguments)
    )
    if mysql.connector.HAVE_CEXT and not (
        pure_class or needs_pure_driver or arguments.get("use_pure")
    ):
        try:
            return mysql.connector.connect(use_pure=False, **plain)
        except mysql.connector.Error as error:
            if error.errno != _NEEDS_RSA_EXCHANGE:
                raise
    connection = (pure_class or MySQLConnection)(arguments)
    connection.connect(**plain)
    return connection


class MySQLConnection(pure.MySQLConnection):
    """The pure driver's connection, with lifekit's rules for TLS and passwords."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__()
        _require_private_names(pure.MySQLConnection, "_get_connection", "_do_handshake")
        _require_private_names(self, "_authenticator", "_ssl_disabled", "_client_flags")
        _require_private_names(MySQLAuthenticator(), "_auth_strategy", "authenticate")
        self._needs_tls = bool(options.get("require_tls"))
        self._tls = tls.context(options)
        self._authenticator = _Authenticator("unix_socket" in options, options.get(_SERVER_KEY))

    def cursor(self, *arguments: Any, **named: Any) -> Any:
        with without_ping(self):
            return super().cursor(*arguments, **named)

    def _get_connection(self) -> Any:
        socket: Any = super()._get_connection()
        _require_private_names(socket, "build_ssl_context", "switch_to_ssl")
        socket.build_ssl_context = lambda **_: self._tls
        socket.switch_to_ssl = partial(_switch_to_tls, socket)
        return socket

    def _do_handshake(self) -> None:
        """Read the server's greeting, and stop before the login if required TLS is missing."""
        if self._needs_tls:
            self._ssl_disabled = False  # the driver turns TLS off for a Unix socket
        super()._do_handshake()
        if self._needs_tls and not self._client_flags & ClientFlag.SSL:
            raise InterfaceError(
                "the server offers no TLS, so no login was sent. Turn it on there, or drop the "
                "options that demand it"
            )


def _require_private_names(holder: object, *private_names: str) -> None:
    """Refuse to connect if the driver lacks a private name that lifekit overrides.

    The override would never be called, and the driver could send a password in clear.
    """
    own = vars(holder) if isinstance(holder, type) else dir(holder)  # a base class has only stubs
    if moved := [name for name in private_names if name not in own]:
        raise CannotConnectError(
            f"mysql-connector-python {mysql.connector.__version__} has no {moved[0]}, so lifekit "
            "cannot keep a login safe, and sent none. Install a version that lifekit requires."
        )


def _switch_to_tls(socket: Any, context: Any, host: str) -> None:
    try:
        socket.sock = context.wrap_socket(socket.sock, server_hostname=host)
    except OSError as error:
        raise InterfaceError(f"TLS failed, so no login was sent: {error}") from None


class _Authenticator(MySQLAuthenticator):
    """Refuses or replaces an authentication method that would send the password in clear."""

    def __init__(self, is_local: bool, key_path: str | None) -> None:
        self._is_local, self._key_path = is_local, key_path
        super().__init__()

    @property
    def _auth_strategy(self) -> Any:
        return self._safe_method

    @_auth_strategy.setter
    def _auth_strategy(self, method: Any) -> None:
        if method and not (self.ssl_enabled or self._is_local):
            if method.name == _CLEAR_TEXT_PLUGIN:
                raise InterfaceError(
                    "the account's login method sends the password as it is, and this connection "
                    "has no TLS. Use TLS or a socket"
                )
            if method.name == "caching_sha2_password":
                method = _RsaExchange(method._password, self._key_path)
            if method.name == "sha256_password":
                method = _Sha256Exchange(method._password, self._key_path)
        self._safe_method = method

    def authenticate(self, *arguments: Any, **named: Any) -> bytes:
        if named.get("auth_plugin") == "sha256_password" and not self.ssl_enabled:
            named["auth_plugin"] = "caching_sha2_password"  # the server then asks for the other
        self.update_plugin_config({"nonce": named["handshake"]["auth_data"]})
        return super().authenticate(*arguments, **named)


class _RsaExchange(MySQLCachingSHA2PasswordAuthPlugin):
    """caching_sha2_password without TLS: the password is encrypted with the server's RSA key."""

    _KEY_REQUEST = b"\x02"

    def __init__(self, password: str, key_path: str | None) -> None:
        super().__init__("", password)
        self._key_path = key_path
        self._nonce = b""

    def auth_switch_response(self, sock: Any, auth_data: bytes, **kwargs: Any) -> bytes:
        self._nonce = auth_data
        sock.send(self._scramble(auth_data))
        return bytes(sock.recv())

    def auth_more_response(self, sock: Any, auth_data: bytes, **kwargs: Any) -> bytes:
        if auth_data == _SEND_THE_PASSWORD:
            self._send_password(sock, self._nonce or kwargs["nonce"])
        return bytes(sock.recv())

    def _send_password(self, sock: Any, nonce: bytes) -> None:
        password = self._password.encode() + b"\0"
        secret = bytes(a ^ b for a, b in zip(password, cycle(nonce[:_NONCE_BYTES])))
        sock.send(_encrypted(secret, self._server_key(sock)))

    def _server_key(self, sock: Any) -> bytes:
        if self._key_path:
            return Path(self._key_path).read_bytes()
        sock.send(self._KEY_REQUEST)
        packet = bytes(sock.recv())
        if packet[_HEADER_BYTES] == _ERROR:
            raise InterfaceError(
                "this login needs TLS or the server's RSA key, and the server offers neither "
                f"({get_exception(packet)})"
            )
        return packet[_HEADER_BYTES + 1 :]


class _Sha256Exchange(_RsaExchange):
    """sha256_password, which has no cache to try first."""

    _KEY_REQUEST = b"\x01"

    def auth_switch_response(self, sock: Any, auth_data: bytes, **kwargs: Any) -> bytes:
        if self._password:
            self._send_password(sock, auth_data)
        else:
            sock.send(b"\0")
        return bytes(sock.recv())


def _encrypted(secret: bytes, key_in_pem: bytes) -> bytes:
    # Loaded late: few logins need it.
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import padding, rsa

    key = serialization.load_pem_public_key(key_in_pem)
    if not isinstance(key, rsa.RSAPublicKey):
        raise InterfaceError("the server's public key is not an RSA key")
    return key.encrypt(secret, padding.OAEP(padding.MGF1(hashes.SHA1()), hashes.SHA1(), None))
