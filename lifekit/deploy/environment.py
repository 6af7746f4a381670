"""What a project's own migrations/env.py runs, for `alembic` and `lifekit` alike."""

import io
import re
import sys
from pathlib import Path

from alembic import context

from lifekit.connection import quote
from lifekit.deploy import autogenerate, migration, statements
from lifekit.deploy.changes import Frozen
from lifekit.deploy.deployer import Deployer
from lifekit.deploy.exclusive import open_catalog
from lifekit.deploy.project import Project, built_in
from lifekit.deploy.reporting import as_alembic_errors, show_progress
from lifekit.deploy.settings import MAX_TIMEOUT, Settings
from lifekit.deploy.sqltext import for_client, unquote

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
        frozen = Frozen(context.script, project)
        (_write_script if context.is_offline_mode() else _migrate)(frozen, settings)


def _migrate(frozen: Frozen, settings: Settings) -> None:
    with open_catalog(settings, frozen.project) as catalog:
        context.configure(
            connection=catalog.session.connection,
            version_table=unquote(catalog.version_table),
            **autogenerate.options(frozen, frozen.project.procedures),
        )
        if migration.moves(context.get_context()):
            migration.migrate(
                context.get_context(), catalog, frozen, settings, context.run_migrations
            )
        else:
            context.run_migrations()


def _write_script(frozen: Frozen, settings: Settings) -> None:
    script = io.StringIO()  # held back, so that a refusal cannot pipe half a script into mysql
    version_table = frozen.project.version_table

    def write(statement: str) -> None:
        script.write(for_client(statement) + "\n\n")

    context.configure(
        dialect_name="mysql", literal_binds=True, output_buffer=script, version_table=version_table
    )
    script.write(_SCRIPT_HEADER + "\n\n")
    for statement in statements.pin_session(settings.lock_timeout):
        write(statement)
    write(f"DO GET_LOCK({statements.DEPLOY_LOCK}, {MAX_TIMEOUT})")
    if not context.get_context().get_current_heads():
        write(statements.create_version_table(version_table))
        message = f"STOP: this script starts from nothing and {version_table} names a revision"
        write(statements.stop_if(f"EXISTS (SELECT 1 FROM {quote(version_table)})", message))
    deployer = Deployer(write, frozen, settings)
    migration.write_script(context.get_context(), deployer, context.run_migrations)
    write(f"DO RELEASE_LOCK({statements.DEPLOY_LOCK})")

    # The version table outlives a downgrade, so Alembic's own CREATE, and its old DROP, must go.
    theirs = rf"(?m)^(?:CREATE|DROP) TABLE `?{re.escape(version_table)}`?(?: \([^;]*+)?;\n+"
    text = re.sub(theirs, "", script.getvalue())
    output = context.config.output_buffer or sys.stdout
    if isinstance(output, io.TextIOWrapper):
        output.reconfigure(encoding="utf-8", newline="\n")  # the script says SET NAMES utf8mb4
    output.write(text)
