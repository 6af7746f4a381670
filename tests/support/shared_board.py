"""One migrated board for many tests, which is built anew after any that changes its schema."""

import os
import secrets
from contextlib import contextmanager, suppress
from dataclasses import replace

import mysql.connector

from lifekit.db.connection import Database
from lifekit.deploy.database.catalog import Catalog
from lifekit.lint.program import Program
from lifekit.sql.definition import Kind
from lifekit.testing.probes import Probes
from lifekit.testing.tracers import Tracers
from tests.support.sandbox import Sandbox

_FACTS = (
    "SELECT ROUTINE_NAME, CREATED, LAST_ALTERED, DEFINER, SECURITY_TYPE, ROUTINE_COMMENT, CONCAT(SQL_MODE), "
    "CRC32(ROUTINE_DEFINITION) FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()",
    "SHOW TRIGGERS",
    "SHOW EVENTS",
    "SELECT @@collation_database",
    "CHECKSUM TABLE dxdy, lk_turn, lk_deployed, lk_board_objects, lk_board_log, alembic_version",
)


class SharedBoard:
    def __init__(self, server_url):
        self._server_url, self._name, self._as_built = server_url, None, None

    @contextmanager
    def lent(self):
        if not self._name:
            self._name = f"lifekit_test_{secrets.token_hex(6)}"
            with Sandbox(self._server_url, self._name, keep=True) as built:
                self._as_built = _facts(_probed(built.upgrade()))
        try:
            with Sandbox(self._server_url, self._name, borrowed=True) as sandbox:
                yield sandbox
        finally:
            if not self._is_reset():
                self.drop()

    def drop(self):
        if self._name:
            with Sandbox(self._server_url, "mysql", borrowed=True) as server:
                server.sql(f"DROP DATABASE IF EXISTS {self._name}")
        self._name = None

    def _is_reset(self):
        with (
            suppress(mysql.connector.Error),
            Sandbox(self._server_url, self._name, borrowed=True) as board,
        ):
            board.sql("TRUNCATE cells")
            board.sql("TRUNCATE lk_edits")
            return _facts(board) == self._as_built
        return False


def _probed(board):
    """With probes or tracers in each procedure, if LIFEKIT_TEST_PROBES is profile, stack or trace."""
    if kind := os.environ.get("LIFEKIT_TEST_PROBES"):
        with Database(board.url) as database, database.session() as session:
            catalog, probes = Catalog(session), Probes(Program, for_profile=True)
            tracers = Tracers(logs_values=kind == "trace")
            for each in [live.definition for live in catalog.objects(Kind.PROCEDURE)]:
                traced = replace(each, rest=tracers.put_into(Program(each), keeps_warnings=False))
                probed = probes.put_into(each) if kind == "profile" else traced
                catalog.sender.run(f"DROP PROCEDURE {each.name}")
                catalog.sender.run(probed.statement(), each.context)
            assert len(tracers.by_number) > 500
    return board


def _facts(board):
    tables = [board.sql(f"SHOW CREATE TABLE `{name}`") for (name,) in board.sql("SHOW TABLES")]
    return tables, [sorted(board.sql(query)) for query in _FACTS]
