"""What a project's own migrations/env.py runs, for `alembic` and `lifekit` alike."""

import io
import re
import sys
from pathlib import Path

from alembic import context

from lifekit.deploy.bridge import alembic_internals, autogenerate, migration
from lifekit.deploy.bridge.connecting import open_catalog
from lifekit.deploy.bridge.reporting import as_alembic_errors, show_progress
from lifekit.deploy.defaults import built_in
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.sql.lexer import for_client, unquote

_SCRIPT_HEADER = """\
-- Run with: mysql --comments DATABASE < this file
-- (without --comments, clients before 8.1 and MariaDB's strip the comments from routines).
-- A script cannot look before it acts. If it stops, `lifekit upgrade` or `downgrade` resumes."""


def run(env_file: str | None = None) -> None:
    """Do whatever Alembic command is under way, for the project that holds the file.

    With no file, that is the project that ships with lifekit.
    """
    show_progress("alembic.runtime.migration")
    with as_alembic_errors():
        settings = context.config.attributes.get("settings") or Settings.from_x_arguments(
            context.get_x_argument(as_dictionary=True)
        )
        project = context.config.attributes.get("lifekit_project") or (
            Project.containing(env_file) if env_file else built_in(Path(context.script.dir))
        )
        history = migration.current_history(project)
        (_write_script if context.is_offline_mode() else _migrate)(history, settings)


def _migrate(history: RevisionHistory, settings: Settings) -> None:
    settings = history.project.aimed(settings)
    creates = context.config.attributes.get("lifekit_creates", False)
    with open_catalog(settings, history.project, creates=creates) as catalog:
        context.configure(
            connection=catalog.session.connection,
            version_table=unquote(catalog.version_table),
            **autogenerate.options(history, history.project.procedures),
        )
        alembic_internals.ignore_autocommit_blocks(context.get_context())
        if migration.moves(context.get_context()):
            migration.migrate(
                context.get_context(), catalog, history, settings, context.run_migrations
            )
        else:
            context.run_migrations()


def _write_script(history: RevisionHistory, settings: Settings) -> None:
    script = io.StringIO()  # held back, so that a refusal cannot pipe half a script into mysql
    version_table = history.project.version_table

    def write(statement: str) -> None:
        script.write(for_client(statement) + "\n\n")

    context.configure(
        dialect_name="mysql", literal_binds=True, output_buffer=script, version_table=version_table
    )
    script.write(_SCRIPT_HEADER + "\n\n")
    migration.write_script(context.get_context(), write, history, settings, context.run_migrations)

    # The version table outlives a downgrade, so Alembic's own CREATE, and its old DROP, must go.
    theirs = rf"(?m)^(?:CREATE|DROP) TABLE `?{re.escape(version_table)}`?(?: \([^;]*+)?;\n+"
    text = re.sub(theirs, "", script.getvalue())
    output = context.config.output_buffer or sys.stdout
    if isinstance(output, io.TextIOWrapper):
        # The script says SET NAMES utf8mb4, and a step may hold other bytes.
        output.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    output.write(text)
