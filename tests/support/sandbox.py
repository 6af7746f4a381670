"""A throwaway database, and the ways in which people reach it."""

import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import mysql.connector

from lifekit import Board
from lifekit.db import target
from lifekit.deploy import runner
from lifekit.deploy.settings import Settings
from lifekit.server.binaries import find_tool
from lifekit.sql.lexer import quote
from tests.support import servers

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "tests" / "data" / "reference.sql").read_text()
LIFEKIT = [sys.executable, "-m", "lifekit"]


class Client:
    """A plain driver connection, as any SQL client would hold."""

    def __init__(self, url, **options):
        arguments = target.connect_arguments(url) | {"autocommit": True} | options
        arguments.pop("require_tls", None)
        self.connection = mysql.connector.connect(**arguments)
        self.id = self.connection.connection_id

    def __call__(self, sql, *values):
        with self.connection.cursor() as cursor:
            cursor.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else None

    def value(self, sql, *values):
        return self(sql, *values)[0][0]

    def close(self):
        self.connection.close()


class Sandbox:
    def __init__(self, server_url, name=None, *, borrowed=False, keep=False):
        self._is_kept = borrowed or keep
        self.name = name or f"lifekit_test_{secrets.token_hex(6)}"
        self.server_url = server_url
        self.url = server_url.set(database=self.name)
        self._cleanup = ExitStack()
        self.sql = Client(self.url, database=None)
        if not borrowed:
            self.sql(f"CREATE DATABASE {quote(self.name)}")
        self.sql(f"USE {quote(self.name)}")
        self.value = self.sql.value
        self.is_mariadb = "MariaDB" in self.value("SELECT VERSION()")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._cleanup.close()
        if not self._is_kept:
            self.sql(f"DROP DATABASE IF EXISTS {quote(self.name)}")
        self.sql.close()

    def __str__(self):
        return as_text(self.url)

    def upgrade(self, revision="head"):
        runner.upgrade(Settings(self.url), revision)
        return self

    def board(self, cells=None, url=None):
        board = self._cleanup.enter_context(Board(url or self.url))
        if cells is not None:
            board.seed(cells, replace=True)
        return board

    def client(self, url=None, **options):
        client = Client(url or self.url, **options)
        self._cleanup.callback(client.close)
        return client

    def account(self, *grants, password=None):
        """A new account's URL. `{db}` in a grant stands for this database."""
        user, password = f"lk_{secrets.token_hex(6)}", password or secrets.token_hex(12)
        self.sql("CREATE USER %s@'%' IDENTIFIED BY %s", user, password)
        self._cleanup.callback(self.sql, "DROP USER IF EXISTS %s@'%'", user)
        for grant in grants:
            self.sql(f"GRANT {grant.format(db=quote(self.name))} TO {user}")
        return self.url.set(username=user, password=password)

    def history(self):
        stored = {}
        for x, y, gen in self.sql("SELECT x, y, gen FROM cells"):
            stored.setdefault(gen, set()).update([] if x is None else [(x, y)])
        return stored

    def objects(self):
        """Every table, view and procedure, and the board's trigger, with its text but for the database's name."""
        found = {}
        for name, kind in self.sql("SHOW FULL TABLES"):
            text = self.sql(f"SHOW CREATE TABLE {quote(name)}")[0][1]
            text = text.replace(f"{quote(self.name)}.", "")
            found[name] = text if kind == "VIEW" else text.partition(") ENGINE")[0]
        for row in self.sql("SHOW PROCEDURE STATUS WHERE Db = DATABASE()"):
            found[f"{row[1]}()"] = self.sql(f"SHOW CREATE PROCEDURE {quote(row[1])}")[0][1:4]
        return found | {row[0]: row[1:5] for row in self.sql("SHOW TRIGGERS") if row[2] == "cells"}

    def revision(self):
        return self.value("SELECT MAX(version_num) FROM alembic_version")

    @contextmanager
    def globally(self, **settings):
        before = {name: self.value(f"SELECT @@GLOBAL.{name}") for name in settings}
        try:
            for name, value in settings.items():
                self.sql(f"SET GLOBAL {name} = %s", value)
            yield
        finally:
            for name, value in reversed(before.items()):
                self.sql(f"SET GLOBAL {name} = %s", value)

    def tool(self, name, *arguments, stdin=""):
        """Run the real `mysql` or `mysqldump` on this database, and return its output."""
        done = self.attempt(name, *arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def attempt(self, name, *arguments, stdin="", url=None):
        """As `tool`, but it may fail, take or give any bytes, and use another account's URL."""
        program = find_tool(servers.mariadbd() if self.is_mariadb else servers.mysqld(), name)
        assert program, f"{name} is not installed"
        login = target.connect_arguments(url or self.url)
        options = {"user": "user", "host": "host", "port": "port", "socket": "unix_socket"}
        command = [program, "--no-defaults", "--default-character-set=utf8mb4"]
        command += [f"--{flag}={login[key]}" for flag, key in options.items() if key in login]
        return subprocess.run(
            [*command, *arguments, self.name],
            input=stdin if isinstance(stdin, bytes) else stdin.encode(),
            capture_output=True,
            env=os.environ | {"MYSQL_PWD": login.get("password", "")},
        )

    def dump(self, *options):
        no_gtids = [] if self.is_mariadb else ["--set-gtid-purged=OFF"]
        return self.tool("mysqldump", "--single-transaction", *options, *no_gtids)

    def running(self, pattern):
        """Wait until another connection here runs such a statement, and return its id."""
        return wait_for(
            lambda: self.sql(
                "SELECT ID FROM information_schema.PROCESSLIST "
                "WHERE DB = DATABASE() AND ID <> CONNECTION_ID() AND INFO LIKE %s",
                pattern,
            )
        )[0][0]


def as_text(url):
    return url.render_as_string(hide_password=False)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def spawn(*command, **options):
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under nohup
        signal.signal(signal.SIGHUP, lambda *_: None)
    return subprocess.Popen([str(part) for part in command], **piped | options)


def finish(process):
    """Exit status, stdout and stderr."""
    try:
        output = process.communicate(timeout=170)
    finally:
        process.kill()
    assert "Traceback" not in output[1], output[1]
    return process.returncode, *output
