"""What migrations/env.py runs, for `alembic` and `lifekit` alike."""

import io
import logging
import sys
from pathlib import Path

from alembic import context
from alembic.runtime.migration import MigrationContext, RevisionStep
from alembic.util import CommandError

from lifekit.deploy import autogenerate, preflight, statements
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Frozen, declared_in, reverse
from lifekit.deploy.deployer import Deployer, log
from lifekit.deploy.exclusive import live_deployer, open_catalog, wait_for_turn
from lifekit.deploy.settings import MAX_TIMEOUT, Settings
from lifekit.deploy.sqltext import for_client
from lifekit.errors import LifekitError
from lifekit.text import printable

_SCRIPT_HEADER = """\
-- Run with: mysql --comments DATABASE < this file
-- (without --comments, clients before 8.1 and MariaDB's strip the comments from routines).
-- A script cannot look before it acts. If it stops, `lifekit upgrade` or `downgrade` resumes."""


def run() -> None:
    """Do whatever Alembic command is under way."""
    _show_progress()
    try:
        settings = context.config.attributes.get("settings") or Settings.from_x_arguments(
            context.get_x_argument(as_dictionary=True)
        )
        (_write_script if context.is_offline_mode() else _migrate)(Frozen(context.script), settings)
    except LifekitError as error:
        # Alembic shows this class without a traceback.
        raise CommandError(printable(str(error))) from error


def _migrate(frozen: Frozen, settings: Settings) -> None:
    with open_catalog(settings) as catalog:
        context.configure(
            connection=catalog.session.connection,
            deployer=live_deployer(catalog, frozen, settings),
            **autogenerate.options(frozen, Path(frozen.scripts.dir).parent / "procedures"),
        )
        migration = context.get_context()
        if "destination_rev" in migration.opts:  # upgrade, downgrade and stamp
            wait_for_turn(catalog.session, settings)
            _preflight(migration, catalog, frozen, settings)
        context.run_migrations()


def _preflight(
    migration: MigrationContext, catalog: Catalog, frozen: Frozen, settings: Settings
) -> None:
    steps = list(migration.opts["fn"](migration.get_current_heads(), migration))
    if not steps:
        return
    changes = []
    for step in steps:
        if isinstance(step, RevisionStep):
            declared = declared_in(step.revision)
            changes += declared if step.is_upgrade else reverse(declared)
    preflight.check_server(catalog)
    preflight.check_privileges(catalog)
    for warning in preflight.check_changes(catalog, frozen, changes, settings):
        log.warning("%s", warning)


def _write_script(frozen: Frozen, settings: Settings) -> None:
    script = io.StringIO()  # held back, so that a refusal cannot pipe half a script into mysql

    def write(statement: str) -> None:
        script.write(for_client(statement) + "\n\n")

    context.configure(
        dialect_name="mysql",
        literal_binds=True,
        output_buffer=script,
        deployer=Deployer(write, frozen, settings),
    )
    script.write(_SCRIPT_HEADER + "\n\n")
    for statement in statements.pin_session(settings.lock_timeout):
        write(statement)
    write(f"DO GET_LOCK({statements.DEPLOY_LOCK}, {MAX_TIMEOUT})")
    context.run_migrations()
    write(f"DO RELEASE_LOCK({statements.DEPLOY_LOCK})")

    output = context.config.output_buffer or sys.stdout
    if isinstance(output, io.TextIOWrapper):
        output.reconfigure(encoding="utf-8", newline="\n")  # the script says SET NAMES utf8mb4
    output.write(script.getvalue())


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if not message.startswith(("Context impl", "Will assume", "Generating static")):
            print(printable(message), file=sys.stderr)


def _show_progress() -> None:
    """With no alembic.ini, nothing else sets up logging."""
    for logger in (logging.getLogger("alembic.runtime.migration"), log):
        if not logger.handlers:
            logger.addHandler(_ToStderr())
            logger.setLevel(logging.INFO)
