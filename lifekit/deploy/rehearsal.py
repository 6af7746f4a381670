"""Try a project's migrations, up and down, in a database that is thrown away."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from sqlalchemy import URL

from lifekit import target
from lifekit.connection import Database, Row, quote
from lifekit.deploy import autogenerate, runner
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Frozen
from lifekit.deploy.check import check
from lifekit.deploy.grant_safety import some
from lifekit.deploy.lint import Report, lint
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.deploy.sqltext import unquote
from lifekit.diagnosis import diagnose_plainly
from lifekit.errors import CannotConnectError, LifekitError
from lifekit.server import LocalServer

log = logging.getLogger("lifekit.deploy")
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
    with _throwaway(settings.url, project) as url:
        settings = replace(settings, url=url, drop_tables=True, drop_cells=True, lose_grants=True)
        try:
            _go_up_down_and_up(project, settings, stops, result)
        except CannotConnectError:
            raise
        except Exception as error:  # a revision is Python, and may raise anything
            is_ours = isinstance(error, LifekitError)
            result.failures.append(str(error) if is_ours else f"A revision raised {error!r}.")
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
    ours = {project.ledger.name, project.journal.name, unquote(catalog.version_table)}
    return {row for query in _CONTENTS for row in catalog.session.rows(query) if row[0] not in ours}


@contextmanager
def _throwaway(url: str | URL | None, project: Project) -> Iterator[URL]:
    with ExitStack() as stack:
        server_url = target.resolve(url) if url else stack.enter_context(_local_server())
        name = f"lk_rehearsal_{secrets.token_hex(4)}"
        server = Database(server_url, whole_server=True, diagnoser=diagnose_plainly)
        stack.enter_context(server)
        log.info("Rehearsing in the database %s", name)
        throwaway = server_url.set(database=name)
        try:
            runner.create_database(Settings(throwaway), project)
            yield throwaway
        finally:
            with server.session() as session:
                session.run(f"DROP DATABASE IF EXISTS {quote(name)}")


@contextmanager
def _local_server() -> Iterator[URL]:
    """It is left as it was found. It has no replica, so any function may be created on it."""
    local, trust = LocalServer(), "GLOBAL.log_bin_trust_function_creators"
    with ExitStack() as stack:
        if not local.is_running():
            stack.callback(local.stop)
        local.start()
        server = stack.enter_context(Database(local.url(), whole_server=True))
        session = stack.enter_context(server.session())
        stack.callback(session.run, f"SET @@{trust} = %s", session.value(f"SELECT @@{trust}"))
        session.run(f"SET @@{trust} = 1")
        yield local.url()
