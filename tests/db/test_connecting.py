import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import URL

from lifekit import Board, errors
from lifekit.db import target
from lifekit.db.connection import Database
from lifekit.db.local_home import HOST
from lifekit.db.option_file import read_options
from lifekit.server.local import free_port
from tests.support import servers
from tests.support.life import GLIDER
from tests.support.sandbox import as_text

AWKWARD = "p@%:/"


def ask(url, sql):
    with Database(url) as database, database.session() as session:
        return session.rows(sql)[0][-1]


@pytest.mark.parametrize("pure", [True, False])
def test_both_drivers_step(db, pure):
    import mysql.connector

    pure = pure or not (mysql.connector.HAVE_CEXT or servers.DRIVER == "c")
    url = db.url.update_query_dict({"use_pure": str(pure)})
    with Database(url) as database, database.session() as session:
        used = type(session.connection.connection.driver_connection).__name__
    assert used == ("MySQLConnection" if pure else "CMySQLConnection")
    assert db.board(GLIDER, url).step(4).number == 5


@pytest.mark.parametrize("scheme", ["mysql", "mysql+mysqlconnector"])
def test_a_percent_encoded_password_deploys_and_steps(empty, lifekit, scheme):
    url = empty.account("ALL ON {db}.*", password=AWKWARD).set(drivername=scheme)
    assert "p%40%25%3A%2F" in as_text(url)
    assert lifekit("upgrade", on=url).status == 0
    assert empty.board(GLIDER, as_text(url)).step().number == 2
    shown = lifekit("status", on=url).out + repr(Board(url))
    assert "***" in shown
    assert "p%40" not in shown


def test_credentials_come_from_an_option_file(empty, tmp_path):
    account = empty.account("ALL ON {db}.*", password='a#b %"c')
    login = target.connect_arguments(empty.url)
    (tmp_path / "secret.cnf").write_text('[client]\r\npassword = "a#b %\\"c"  # quoted\r\n')
    (tmp_path / "my.cnf").write_text(
        f"[mysqld]\nuser=mysql\n[client]\nuser={account.username}\nno-beep\n"
        f"host={login['host']}\nport={login.get('port', 3306)}\n!include {tmp_path}/secret.cnf\n"
    )
    url = f"mysql:///{empty.name}?option_files={tmp_path}/my.cnf"
    assert ask(url, "SELECT CURRENT_USER()") == f"{account.username}@%"


@given(st.text(st.characters(min_codepoint=32, exclude_categories=["C", "Z"]) | st.just(" ")))
def test_any_quoted_password_survives_an_option_file(tmp_path, password):
    escaped = password.replace("\\", "\\\\").replace('"', '\\"')
    (tmp_path / "my.cnf").write_text(f'[client]\npassword="{escaped}"\n', encoding="utf-8")
    assert read_options(tmp_path / "my.cnf", ["client"]) == {"password": password}


def test_a_socket_works(private, monkeypatch):
    monkeypatch.chdir(private.value("SELECT @@datadir"))
    url = private.url.update_query_dict({"unix_socket": "./mysqld.sock"})
    own_host = "SELECT HOST FROM information_schema.PROCESSLIST WHERE ID = CONNECTION_ID()"
    assert ask(url, own_host) == "localhost"  # over TCP a port would follow


def test_tls_options_are_obeyed(private):
    def cipher(**options):
        return ask(private.url.update_query_dict(options), "SHOW STATUS LIKE 'Ssl_cipher'")

    assert cipher(ssl_mode="disabled") == ""
    if not cipher(ssl_disabled="false"):  # MariaDB makes no certificate for itself
        with pytest.raises(errors.CannotConnectError, match="TLS"):
            cipher(ssl_mode="REQUIRED")
        return
    authority = private.value("SELECT CONCAT(@@datadir, 'ca.pem')")
    assert cipher(ssl_mode="REQUIRED", tls_versions="TLSv1.2,TLSv1.3")
    assert cipher(ssl_mode="VERIFY_CA", ssl_ca=authority)
    for wrong in (
        {"ssl_ca": authority, "ssl_verify_identity": "true"},
        {"ssl_ca": authority.replace("ca.pem", "client-cert.pem")},
        {"ssl_ca": "absent.pem"},
    ):
        with pytest.raises(errors.CannotConnectError):
            cipher(**wrong)


def test_a_wrong_password_and_a_closed_port_are_told_apart(empty):
    wrong = empty.account().set(password="hunter2")
    closed = URL.create("mysql", "nobody", "hunter2", HOST, free_port(), "life")
    for url, kind in [(wrong, errors.AccessDeniedError), (closed, errors.CannotConnectError)]:
        with pytest.raises(kind, match="Check") as caught:
            Board(url).last_gen()
        assert "hunter" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("hunter2", "cannot be read"),
        ("mysql://u:hunter2/db", "cannot be read"),
        ("mysql://u:x@hunter2@127.0.0.1/db", "more than one @"),
        ("mysql://u:x@y=hunter2@127.0.0.1/db", "more than one @"),
        ("postgresql://u:hunter2@127.0.0.1/db", "postgresql"),
        ("mysql://u:hunter2@127.0.0.1", "no database"),
        ("mysql://u:hunter2@127.0.0.1:99999/db", "port"),
        ("mysql://u@127.0.0.1/db?password=hunter2&sslmode=x", "unknown option 'sslmode'"),
        ("mysql://u:hunter2@127.0.0.1/db?ssl_mode=maybe", "ssl_mode"),
        ("mysql://u:hunter2@127.0.0.1/db?option_files=absent.cnf", "absent.cnf"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(lifekit, url, cause):
    outcome = lifekit("status", "--url", url)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err
    assert "hunter2" not in outcome.err


def test_the_target_is_the_option_then_the_variable(db, empty, lifekit, monkeypatch):
    outcome = lifekit("status")
    assert outcome.status == 2
    assert all(way in outcome.err for way in ("--url", "LIFEKIT_URL", "lifekit server start"))
    monkeypatch.setenv("LIFEKIT_URL", str(empty))
    assert empty.name in lifekit("status").out
    assert db.name in lifekit("status", "--url", db).out
