"""What crosses the wire during a login, and which TLS settings win."""

import os
import subprocess
import sys
from pathlib import Path

import mysql.connector
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import make_url

from lifekit import errors
from lifekit.db import target
from lifekit.db.option_file import read_options
from lifekit.server.binaries import find_tool
from tests.db.test_connecting import ask
from tests.support import servers
from tests.support.relay import recording
from tests.support.sandbox import LIFEKIT, Sandbox, as_text, finish, spawn, wait_for
from tests.support.servers import WITH_C_DRIVER

PASSWORD = "a-password-longer-than-the-servers-nonce"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A server that offers no TLS."""
    is_mariadb = "mariadb" in servers.mysqld().name
    with (
        servers.embedded(
            tmp_path_factory.mktemp("plain"), "--skip-ssl" if is_mariadb else "--tls-version="
        ) as server,
        Sandbox(server.url()) as sandbox,
    ):
        yield sandbox


def log_in(sandbox, pure, method=None, **options):
    account = sandbox.account("SELECT ON {db}.*", password=PASSWORD)
    if method:
        sandbox.sql(f"ALTER USER {account.username} IDENTIFIED WITH {method} BY %s", PASSWORD)
    sandbox.sql("FLUSH PRIVILEGES")  # empties the cache, so the server asks for the password
    with recording(account.update_query_dict({"use_pure": str(pure), **options})) as (url, sent):
        process = spawn(*LIFEKIT, "status", "--url", as_text(url), env=os.environ | WITH_C_DRIVER)
        status, _, err = finish(process)
    assert PASSWORD.encode() not in sent
    return status, err, bytes(sent)


@pytest.mark.parametrize("pure", [True, False])
@pytest.mark.parametrize("mode", ["DISABLED", "PREFERRED"])
def test_without_tls_the_password_goes_under_the_servers_key(plain, pure, mode):
    status, err, sent = log_in(plain, pure, ssl_mode=mode)
    assert (status, err) == (0, "")
    assert b"SELECT" in sent


@pytest.mark.parametrize("pure", [True, False])
def test_without_tls_only_a_wrong_password_counts_towards_a_lock(plain, pure):
    account = plain.account("SELECT ON {db}.*")
    if not plain.is_mariadb:  # which has no such limit for one account
        plain.sql(f"ALTER USER {account.username} FAILED_LOGIN_ATTEMPTS 2 PASSWORD_LOCK_TIME 1")
    right = account.update_query_dict({"use_pure": str(pure), "ssl_mode": "DISABLED"})

    def status(url):
        command = [*LIFEKIT, "status", "--url", as_text(url)]
        return finish(spawn(*command, env=os.environ | WITH_C_DRIVER))[0]

    assert [status(right.set(password="wrong")), status(right)] == [2, 0]


@pytest.mark.parametrize("pure", [True, False])
@pytest.mark.parametrize("mode", ["REQUIRED", "VERIFY_CA"])
def test_where_tls_is_demanded_nothing_is_sent_without_it(plain, pure, mode):
    status, err, sent = log_in(plain, pure, ssl_mode=mode)
    assert (status, sent) == (2, b"")
    assert "offers no TLS" in err


@pytest.mark.parametrize("pure", [True, False])
def test_the_clear_text_method_is_refused_on_an_open_line(plain, pure):
    status, err, _ = log_in(plain, pure, auth_plugin="mysql_clear_password")
    assert status == 2
    assert "insecure" in err or "no TLS" in err


def test_a_pinned_server_key_is_the_one_that_is_used(plain):
    if plain.is_mariadb:
        assert log_in(plain, True, server_public_key_path="unused.pem")[0] == 0
        return
    folder = Path(plain.value("SELECT @@datadir"))
    assert log_in(plain, True, server_public_key_path=str(folder / "public_key.pem"))[0] == 0
    assert log_in(plain, True, server_public_key_path=str(folder / "ca.pem"))[0] == 2


def mode_of(tmp_path, in_url, in_file):
    (tmp_path / "my.cnf").write_text("[client]\n" + in_file.replace("&", "\n"))
    url = make_url(f"mysql://h/db?option_files={tmp_path}/my.cnf&{in_url}")
    arguments = target.connect_arguments(url)
    switches = ["ssl_verify_identity", "ssl_verify_cert", "require_tls", "ssl_disabled"]
    return next((name for name in switches if arguments.get(name)), "preferred")


@pytest.mark.parametrize(
    ("in_url", "in_file", "strongest"),
    [
        ("ssl_ca=ca.pem", "ssl-mode=DISABLED", "ssl_verify_cert"),
        ("ssl_ca=ca.pem", "ssl-mode=PREFERRED", "ssl_verify_cert"),
        ("ssl_ca=ca.pem", "skip-ssl", "ssl_verify_cert"),
        ("ssl_ca=ca.pem", "ssl-mode=VERIFY_IDENTITY", "ssl_verify_identity"),
        ("ssl_mode=DISABLED", "ssl-ca=ca.pem", "ssl_disabled"),
        ("ssl_cert=c.pem", "ssl=0", "require_tls"),
        ("", "loose-ssl-mode=REQUIRED", "require_tls"),
        ("", "loose_ssl_ca=ca.pem", "ssl_verify_cert"),
        ("", "ssl", "require_tls"),
        ("", "ssl&ssl-verify-server-cert", "ssl_verify_identity"),
        ("", "ssl-capath=certs", "ssl_verify_cert"),
        ("", "ssl-crl=crl.pem", "ssl_verify_cert"),
        ("", "ssl-ca=", "preferred"),
        ("", "ssl-ca=ca.pem&ssl-ca=", "preferred"),
    ],
)
def test_the_url_wins_and_no_setting_is_dropped(tmp_path, in_url, in_file, strongest):
    assert mode_of(tmp_path, in_url, in_file) == strongest


@pytest.mark.parametrize(
    ("in_url", "in_file", "cause"),
    [
        ("ssl_mode=VERIFY_CA&ssl_disabled=true", "", "contradicts"),
        ("ssl_mode=REQUIRED&ssl_ca=ca.pem", "", "contradicts"),
        ("ssl_verify_identity=true&ssl_verify_cert=false", "", "contradicts"),
        ("", "ssl-ca=ca.pem&ssl-mode=DISABLED", "option file contradicts"),
        ("", "ssl-fips-mode=ON", "cannot obey"),
        ("tls_versions=TLSv1", "", "tls_versions"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(tmp_path, in_url, in_file, cause):
    with pytest.raises(errors.InvalidInputError, match=cause):
        mode_of(tmp_path, in_url, in_file)


def test_only_the_named_authority_and_cipher_count(private, monkeypatch):
    def cipher(**options):
        return ask(private.url.update_query_dict(options), "SHOW STATUS LIKE 'Ssl_cipher'")

    with pytest.raises(errors.CannotConnectError, match="ssl_cipher"):
        cipher(ssl_cipher="NOSUCH")
    if not cipher():
        return  # MariaDB makes no certificate for itself
    assert cipher(ssl_cipher="ECDHE-RSA-AES256-GCM-SHA384") == "ECDHE-RSA-AES256-GCM-SHA384"
    folder = Path(private.value("SELECT @@datadir"))
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "ca.pem"))
    assert cipher(ssl_mode="VERIFY_CA")
    with pytest.raises(errors.CannotConnectError, match="verify failed"):
        cipher(ssl_ca=str(folder / "client-cert.pem"))
    with pytest.raises(errors.CannotConnectError, match="CRL"):
        cipher(ssl_ca=str(folder / "ca.pem"), ssl_crlpath=str(folder))


@settings(max_examples=150)
@given(st.text("ab'\"#\\ s=;", max_size=8))
def test_a_value_reads_as_mysqls_own_reader_reads_it(tmp_path, value):
    file = tmp_path / "my.cnf"
    file.write_bytes(b"# caf\xe9\n[client]\n!include /absent.cnf\npassword=%b\n" % value.encode())
    reader = find_tool(servers.binaries.install(servers.HOME, "8.4"), "my_print_defaults")
    command = [reader, f"--defaults-file={file}", "--show", "client"]
    shown = subprocess.run(command, capture_output=True, text=True).stdout
    expected = shown.removeprefix("--password=").removesuffix("\n")
    assert read_options(file, ["client"]) == {"password": expected}


def test_asking_for_an_absent_c_driver_is_explained(empty):
    hide = "import sys; sys.modules['_mysql_connector'] = None; import lifekit.__main__ as m"
    url = as_text(empty.url.update_query_dict({"use_pure": "false"}))
    status, _, err = finish(
        spawn(sys.executable, "-c", f"{hide}; m.main()", "status", "--url", url)
    )
    assert status == 2
    assert "C driver" in err


def test_a_read_timeout_is_named_and_ends_the_statement(empty):
    with pytest.raises(errors.ConnectionLostError, match="read_timeout"):
        ask(
            empty.url.update_query_dict({"read_timeout": "1"}),
            "SELECT BENCHMARK(1e11, SHA2(RAND(), 256))",
        )
    running = "SELECT 1 FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SELECT BENCH%'"
    wait_for(lambda: not empty.sql(running), seconds=10)


@pytest.mark.parametrize("pure", [True, False])
@pytest.mark.parametrize("options", [{}, {"auth_plugin": "sha256_password"}])
def test_sha256_password_needs_no_tls(plain, pure, options):
    method = None if plain.is_mariadb else "sha256_password"  # which MariaDB does not have
    status, err, _ = log_in(plain, pure, method, **options)
    assert (status, err) == (0, "")


def test_a_driver_whose_private_parts_have_moved_sends_no_login(plain, monkeypatch):
    monkeypatch.delattr(mysql.connector.connection.MySQLConnection, "_do_handshake")
    url = plain.url.update_query_dict({"use_pure": "true"})
    with recording(url) as (url, sent), pytest.raises(errors.CannotConnectError, match="sent none"):
        ask(url, "SELECT 1")
    assert sent == b""
