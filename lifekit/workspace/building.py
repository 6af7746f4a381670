"""Migrate the tables of a dev or test database to head, whichever git branch last used it."""

import re
from dataclasses import replace
from pathlib import Path

from alembic.runtime.migration import MigrationStep
from alembic.script import Script

from lifekit import signals
from lifekit.db.connection import Session
from lifekit.deploy.bridge import driving
from lifekit.deploy.bridge.connecting import open_catalog
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.statements import create_version_table
from lifekit.deploy.revisions import branches, notes
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.rendering import render
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from lifekit.sql.definition import Kind
from lifekit.sql.file_text import read_bytes
from lifekit.sql.lexer import quote, unquote
from lifekit.text import some
from lifekit.workspace.throwaway import PREFIXES, TEST, Throwaway, digest

MARKER = "lk_built"
_OWNER, _STAND_INS, ROWS = "/database", "/stand-ins", "/rows"  # no revision has such a name
_DIRECTIVE = re.compile(rb"(?im)^[ \t]*+-- lifekit: .*\n")  # adding one does not change a digest


class TablesDifferError(DeployError):
    """The database has table changes that the history does not."""


class BuildRecord:
    """The table lk_built: proof that lifekit made the database, and a digest of each revision."""

    def __init__(self, session: Session, database: Throwaway) -> None:
        self._session, self._database = session, database
        self._table = f"{quote(database.name)}.{MARKER}"

    def read(self) -> dict[str, str] | None:
        """Return the digests by revision, or None if the database has to be created.

        Raise DeployError if the database exists and lifekit did not create it.
        """
        name, rows = self._database.name, self._session.rows
        if not rows("SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = %s", name):
            return None
        has_record = rows(f"SHOW TABLES FROM {quote(name)} LIKE '{MARKER}'")
        listed = rows(f"SELECT name, digest FROM {self._table}") if has_record else []
        found: dict[str, str] = dict(listed)
        if found.pop(_OWNER, None) == _signature(name):
            return found
        if name.startswith(PREFIXES):
            return None  # its creation was interrupted
        raise DeployError(
            f"The database {name} exists, and `lifekit dev` did not create it. Nothing was "
            "changed. Name a database that does not exist yet."
        )

    def recreate_database(self) -> None:
        self._database.drop()
        with signals.deferred():
            self._database.create()
            columns = "name VARCHAR(255) COLLATE utf8mb4_bin PRIMARY KEY, digest CHAR(12) NOT NULL"
            self._session.run(f"CREATE TABLE {self._table} ({columns})")
            self.write({_OWNER: _signature(self._database.name)})

    def write(self, digests: dict[str, str]) -> None:
        if digests:
            rows, values = ", ".join(["(%s, %s)"] * len(digests)), sum(digests.items(), ())
            self._session.run(f"REPLACE INTO {self._table} VALUES {rows}", *values)


def settings_for(database: Throwaway) -> Settings:
    return replace(database.settings, overwrite=True, break_callers=True)


def table_digests(history: RevisionHistory, database: Throwaway) -> dict[str, str]:
    """Return a digest of each revision's table changes; "" if it has none."""
    files = {name: read_bytes(path) for name, path in database.project.stand_ins.items()}
    digests = {s.revision: _revision_digest(history, s) for s in history.leading_to("heads")}
    return digests | ({_STAND_INS: digest(files)} if files else {})


def build(database: Throwaway, record: BuildRecord, wanted: dict[str, str]) -> str:
    """Run the pending table changes, and return the quoted name of the version table."""
    project, settings, done = database.project, settings_for(database), record.read() or {}
    stand_ins, _ = done.pop(_STAND_INS, None), done.pop(ROWS, None)
    if foreign := [name for name, mark in done.items() if mark and wanted.get(name) != mark]:
        raise _tables_differ(database, foreign)
    with driving.history_of(project) as history:
        branches.expect_merged(history)
        if wanted.get(_STAND_INS, stand_ins) != stand_ins:
            database.fill_stand_ins()
            record.write({_STAND_INS: wanted[_STAND_INS]})
        version_table: str = driving.inspect(project, settings, lambda on, *_: on.version_table)
        with open_catalog(settings, project) as catalog:
            catalog.version_table = version_table
            heads = set(catalog.revisions())
            if unknown := heads - wanted.keys() - done.keys():
                raise _tables_differ(database, sorted(unknown))
            # An interrupted run may have applied revisions without recording their digests.
            for script in history.leading_to(tuple(heads & wanted.keys() - done.keys())):
                done.setdefault(script.revision, wanted[script.revision])
            applied = _applied(history, done, wanted)
            if late := [name for name in done.keys() - applied if done[name]]:
                raise _tables_differ(database, late)
            if not (is_due := any(wanted[name] for name in wanted.keys() - applied - {_STAND_INS})):
                applied = wanted.keys() - {_STAND_INS}
            _stamp(catalog, history, applied)
            record.write({name: wanted[name] for name in applied if done.get(name) != wanted[name]})
            if is_due:
                database.check_frozen_files(history)
                try:
                    driving.upgrade(project, settings, "heads", creates=False)
                finally:
                    reached = history.leading_to(catalog.revisions())
                    record.write({script.revision: wanted[script.revision] for script in reached})
    return version_table


def _signature(database: str) -> str:
    """Return the digest that marks a database as lifekit's.

    Test databases have a newer one. Those with the old one may hold a test's rows, and are rebuilt.
    """
    return digest(database, "restored exactly") if database.startswith(TEST) else digest(database)


def _applied(history: RevisionHistory, done: dict[str, str], wanted: dict[str, str]) -> set[str]:
    """Return the revisions whose digests match, and whose ancestors' digests all match too."""
    applied: set[str] = set()
    for script in history.leading_to("heads"):
        is_done = done.get(script.revision) == wanted[script.revision]
        if is_done and applied.issuperset(history.parents_of(script)):
            applied.add(script.revision)
    return applied


def _stamp(catalog: Catalog, history: RevisionHistory, applied: set[str]) -> None:
    scripts = history.leading_to(frozenset(applied))
    heads = applied - {parent for script in scripts for parent in history.parents_of(script)}
    if heads != set(catalog.revisions()):
        catalog.session.run(create_version_table(unquote(catalog.version_table)))
        with catalog.session.transaction():
            catalog.session.run(f"DELETE FROM {catalog.version_table}")
            for head in heads:
                catalog.session.run(f"INSERT INTO {catalog.version_table} VALUES (%s)", head)


def _revision_digest(history: RevisionHistory, script: Script) -> str:
    step = MigrationStep.upgrade_from_script(history.scripts.revision_map, script)
    pieces = render(step, history)
    parts = [each.data for piece in pieces for each in piece.statements]
    parts = parts if pieces[-1].is_all else [read_bytes(Path(script.path))]
    for phase in (notes.BEFORE, notes.AFTER):
        parts += (_DIRECTIVE.sub(b"", read_bytes(p)) for p in history.steps(script.revision, phase))
    for change in history.changes_in(script):
        if history.key_of(change)[0] in (Kind.TABLE, Kind.ROWS):
            parts.append(history.content(change.after) if change.after else b"drop")
    return digest(parts) if parts else ""


def _tables_differ(database: Throwaway, names: list[str]) -> TablesDifferError:
    what = f"revision {some(names)}"
    return TablesDifferError(
        f"The tables of {database.name} were changed by {what}, which this checkout does not have "
        "in that form. `lifekit dev --reset` builds it anew, without your rows."
    )
