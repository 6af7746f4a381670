"""Try a project's migrations, up and down, in a database that is thrown away."""

import re
from dataclasses import dataclass, field, replace

from lifekit.db.connection import Row
from lifekit.db.diagnosis import error_number, first_cause, server_message
from lifekit.deploy.bridge import driving
from lifekit.deploy.check import check
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.lint import lint
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import branches, freezing
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import CannotConnectError, DeployError, LifekitError
from lifekit.lint.report import Report
from lifekit.sql.lexer import unquote
from lifekit.text import some
from lifekit.workspace.throwaway import Throwaway, throwaway

_UNKNOWN_TO_THE_SERVER = (1064, 1115, 1231, 1273, 1286)  # syntax, character set, mode, engine
_CONTENTS = (
    "SELECT TABLE_NAME, CONCAT('column ', COLUMN_NAME, ' of'), COLUMN_TYPE "
    "FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE()",
    "SELECT ROUTINE_NAME, LOWER(ROUTINE_TYPE), ROUTINE_DEFINITION "
    "FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()",
    "SELECT TRIGGER_NAME, 'trigger', ACTION_STATEMENT "
    "FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE()",
    "SELECT EVENT_NAME, 'event', EVENT_DEFINITION "
    "FROM information_schema.EVENTS WHERE EVENT_SCHEMA = DATABASE()",
)


@dataclass
class Rehearsal:
    linted: Report = field(default_factory=Report)
    failures: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def rehearse(project: Project, settings: Settings, down_to: str = "base") -> Rehearsal:
    """Upgrade, lint, downgrade and upgrade again. `settings.url` only chooses the server."""
    result = Rehearsal()
    with driving.history_of(project) as history:
        if edits := [
            str(item.definition) for item in freezing.pending(history, project.procedures)
        ]:
            result.failures.append(
                f"No revision holds the edits of {some(edits)}. Run `lifekit revision`."
            )
        try:
            branches.expect_merged(history)
        except DeployError as refusal:
            return replace(result, failures=[*result.failures, str(refusal)])
        scripts, kept = (
            history.leading_to("heads"),
            history.leading_to(() if down_to == "base" else down_to),
        )
    if not scripts:
        return result
    if stuck := [s.revision for s in scripts if s not in kept and not history.can_undo(s.revision)]:
        down_to, kept = stuck[-1], history.leading_to(stuck[-1])
        result.remarks.append(
            f"Revision {down_to} has steps and no undo, so this goes down only that far."
        )
    # Stop at each revision to check its downgrade, unless branches leave no single way down.
    is_linear = len(history.scripts.get_heads()) == 1 and not any(s.is_merge_point for s in scripts)
    stops = [down_to, *([s.revision for s in scripts if s not in kept] if is_linear else ["heads"])]
    if not is_linear and set(stuck) - {script.revision for script in kept}:
        stops = ["heads"]  # several branches cannot be undone, so do not downgrade
    with throwaway(project, settings) as database:
        try:
            with driving.history_of(database.project) as history:
                database.check_frozen_files(history)
            database.fill_stand_ins()
            _go_up_down_and_up(database.project, database.settings, stops, result)
        except CannotConnectError:
            raise
        except Exception as error:  # a revision is Python, and may raise anything
            result.failures.append(_failure_message(error, database))
    return result


def _go_up_down_and_up(
    project: Project, settings: Settings, stops: list[str], result: Rehearsal
) -> None:
    contents = {}
    for stop in stops:
        driving.upgrade(project, settings, stop)
        contents[stop] = driving.inspect(project, settings, _contents)
    result.linted = driving.inspect(project, settings, lint)
    for stop in reversed(stops[:-1]):
        driving.downgrade(project, settings, stop)
        if unlike := contents[stop] ^ driving.inspect(project, settings, _contents):
            names = some(sorted({f"the {what} {name}" for name, what, _ in unlike}))
            result.failures.append(f"Going down to {stop} does not restore {names}.")
            return
    driving.upgrade(project, settings, "heads")
    for finding in driving.inspect(project, settings, check).differences:
        result.failures.append(f"After going up again, {finding.subject}: {finding.detail}.")


def _contents(catalog: Catalog, history: RevisionHistory, _settings: Settings) -> set[Row]:
    project = history.project
    ours = {*project.bookkeeping, unquote(catalog.version_table)}
    return {row for query in _CONTENTS for row in catalog.session.rows(query) if row[0] not in ours}


def _failure_message(error: Exception, database: Throwaway) -> str:
    """Return the error's message, with advice that suits a rehearsal and not a live target."""
    if not isinstance(error, LifekitError):
        return f"A revision raised {error!r}."
    cause = first_cause(error)
    number, said = error_number(cause), server_message(cause)
    subject = re.match(r"The server refused the .*?\.(?= )", str(error))
    opening = f"{subject[0]} {said}." if subject else f"{said}."
    if advice := database.advice_if_out_of_bounds(error):
        return opening + advice
    if number in _UNKNOWN_TO_THE_SERVER:
        return (
            f"{opening} If the project is for another kind or version of server, such as MariaDB, "
            "rehearse on one: name it with --url, or its program with LIFEKIT_MYSQLD. If not, "
            "correct the file and its frozen copy."
        )
    return str(error)
