"""Try a project's migrations, up and down, in a database that is thrown away."""

import re
from dataclasses import dataclass, field, replace

from lifekit.connection import Row
from lifekit.deploy import autogenerate, runner
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Frozen
from lifekit.deploy.check import check
from lifekit.deploy.grant_safety import some
from lifekit.deploy.lint import Report, lint
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.deploy.sqltext import unquote
from lifekit.deploy.throwaway import Throwaway, throwaway
from lifekit.diagnosis import NO_SUCH_TABLE, error_number, server_message
from lifekit.errors import CannotConnectError, LifekitError

_OUT_OF_BOUNDS = (1044, 1049, 1142, 1143, 1370)  # another database is denied, or is not there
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


def rehearse(project: Project, settings: Settings, down_to: str = "base") -> Rehearsal:
    """`settings.url` names a server. Its database, if any, is not touched."""
    result = Rehearsal()
    with runner.frozen_sql(project) as frozen:
        if edits := [
            str(item.definition) for item in autogenerate.pending(frozen, project.procedures)
        ]:
            result.failures.append(
                f"No revision holds the edits of {some(edits)}. Run `lifekit revision`."
            )
        scripts, kept = (
            frozen.history("heads"),
            frozen.history(() if down_to == "base" else down_to),
        )
    if not scripts:
        return result
    # Revision by revision, so that each downgrade is judged. Branches have no single way down.
    is_linear = len(frozen.scripts.get_heads()) == 1 and not any(s.is_merge_point for s in scripts)
    stops = [down_to, *([s.revision for s in scripts if s not in kept] if is_linear else ["heads"])]
    project = replace(project, is_rehearsal=True)
    with throwaway(settings.url, project) as database:
        settings = replace(settings, url=database.url, drop_tables=True, lose_grants=True)
        try:
            for change in (change for script in scripts for change in frozen.changes_in(script)):
                database.refuse_escape(frozen.subject(change).rest)
            _go_up_down_and_up(project, replace(settings, drop_cells=True), stops, result)
        except CannotConnectError:
            raise
        except Exception as error:  # a revision is Python, and may raise anything
            result.failures.append(_explained(error, database))
    return result


def _go_up_down_and_up(
    project: Project, settings: Settings, stops: list[str], result: Rehearsal
) -> None:
    contents = {}
    for stop in stops:
        runner.upgrade(settings, stop, project)
        contents[stop] = runner.inspect(settings, project, _contents)
    result.linted = runner.inspect(settings, project, lint)
    for stop in reversed(stops[:-1]):
        runner.downgrade(settings, stop, project)
        if unlike := contents[stop] ^ runner.inspect(settings, project, _contents):
            names = some(sorted({f"the {what} {name}" for name, what, _ in unlike}))
            result.failures.append(f"Going down to {stop} does not restore {names}.")
            return
    runner.upgrade(settings, "heads", project)
    for finding in runner.inspect(settings, project, check).differences:
        result.failures.append(f"After going up again, {finding.subject}: {finding.detail}.")


def _contents(catalog: Catalog, frozen: Frozen, _settings: Settings) -> set[Row]:
    project = frozen.project
    ours = {*project.bookkeeping, unquote(catalog.version_table)}
    return {row for query in _CONTENTS for row in catalog.session.rows(query) if row[0] not in ours}


def _explained(error: Exception, database: Throwaway) -> str:
    """A deployment's usual advice is about a target, which a rehearsal does not have."""
    if not isinstance(error, LifekitError):
        return f"A revision raised {error!r}."
    cause = _first_cause(error)
    number, said = error_number(cause), server_message(cause)
    subject = re.match(r"The server refused the .*?\.(?= )", str(error))
    opening = f"{subject[0]} {said}." if subject else f"{said}."
    is_outside = number == NO_SUCH_TABLE and str(database.url.database) not in said
    if is_outside or number in _OUT_OF_BOUNDS:
        return (
            f"{opening} A rehearsal can reach no database but its own, and nothing else was "
            "changed. Leave out the name if it means this project's database. What needs another "
            "one has to be tried on a staging server."
        )
    if number in _UNKNOWN_TO_THE_SERVER:
        return (
            f"{opening} If the project is for another kind or version of server, such as MariaDB, "
            "rehearse on one: name it with --url, or its program with LIFEKIT_MYSQLD. If not, "
            "correct the file and its frozen copy."
        )
    return str(error)


def _first_cause(error: BaseException) -> BaseException:
    """The driver's own error, if there was one."""
    is_wrapped = isinstance(error, LifekitError) and error.__cause__
    return _first_cause(error.__cause__) if is_wrapped and error.__cause__ else error
