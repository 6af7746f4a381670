"""`lifekit dev`, `test` and `uses`, which deploy the working files to a throwaway database."""

import os
import shlex
import sys
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from lifekit.cli.lint import print_findings, status_of
from lifekit.cli.options import json_option, server_option, x_option
from lifekit.cli.output import EXIT_ERROR, counted, data, data_as_json, note
from lifekit.db import target
from lifekit.deploy.bridge.reporting import show_progress
from lifekit.deploy.defaults import at_folder
from lifekit.deploy.project import Project
from lifekit.errors import LifekitError
from lifekit.lint import uses as searching
from lifekit.text import some
from lifekit.workspace import benches
from lifekit.workspace import dev as developing
from lifekit.workspace.building import settings_for


@click.command()
@click.option("--watch", is_flag=True, help="Go on, and do it on each save.")
@click.option("--reset", is_flag=True, help="Build the database anew, without its rows.")
@x_option
@server_option
def dev(watch: bool, reset: bool, x_arguments: tuple[str, ...], url: str | None) -> None:
    """Put the working files on a development database, lint them, and print its URL.

    With --url, that is the database which the URL names. It must not exist, the first time.
    """
    project = _project()
    open_bench = partial(benches.for_development, url=url, x_arguments=x_arguments)
    with ExitStack() as stack:
        bench: benches.Bench | None = stack.enter_context(open_bench(project, reset=reset))
        assert bench
        if not watch:
            status = _deploy_and_lint(bench, is_first=True)
            _print_url(bench)
            raise click.exceptions.Exit(status)
        _print_url(bench)
        note("Watching for saves, until Ctrl-C.")
        with suppress(KeyboardInterrupt):
            for number, needs_rebuild in enumerate(developing.saves(project)):
                try:
                    if is_new := needs_rebuild or not bench:
                        bench = None
                        stack.close()
                        bench = stack.enter_context(open_bench(_project()))
                    assert bench
                    _deploy_and_lint(bench, is_first=is_new or not number)
                except (LifekitError, OSError) as error:
                    note(f"Error: {error}")
                    bench = None
                sys.stdout.flush()


def _deploy_and_lint(bench: benches.Bench, *, is_first: bool) -> int:
    """Deploy the changed files, lint them, and return the exit status."""
    synced = bench.syncer.sync()
    for verb, listed in (("Deployed", synced.deployed), ("Dropped", synced.dropped)):
        if listed:
            note(f"{verb} the {some(list(map(str, listed)), 5)}.")
    for error in synced.errors:
        note(f"Error: {error}")
    report = developing.lint_after(synced, bench.syncer, is_first=is_first)
    if report.objects:
        print_findings(report, say=note)
    return EXIT_ERROR if synced.errors else status_of(report)


def _print_url(bench: benches.Bench) -> None:
    if bench.database.is_confined:
        file = shlex.quote(f"--defaults-file={bench.url.query['option_files']}")
        note(f"Any SQL client finds the password in that option file: mysql {file}")
    data(target.describe(bench.url))


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="[PYTEST_ARGUMENTS]", nargs=-1, type=click.UNPROCESSED)
@click.option("--coverage", is_flag=True, help="Report the statements and branches reached.")
@click.option("--lcov", metavar="FILE", help="Write them for editors and CI.")
@click.option("--time-limit", type=click.IntRange(1), metavar="SECONDS", help="For each test: 120.")
@server_option
def test(
    arguments: tuple[str, ...],
    coverage: bool,
    lcov: str | None,
    time_limit: int | None,
    url: str | None,
) -> None:
    """Run tests/**/test_*.sql and any Python tests on the working files, with pytest.

    Exits 0 if all pass, 1 if one fails, and 2 if they could not run.
    """
    from lifekit.testing.command import run_pytest  # loaded late: pytest is slow to start

    ours = [f"--lifekit-url={url}"] * bool(url) + ["--lifekit-coverage"] * coverage
    ours += [f"--lifekit-lcov={lcov}"] * bool(lcov)
    ours += [f"--lifekit-time-limit={time_limit}"] * bool(time_limit)
    raise click.exceptions.Exit(run_pytest(_project().root, [*ours, *arguments]))


@click.command()
@click.argument("name")
@json_option
@server_option
def uses(name: str, as_json: bool, url: str | None) -> None:
    """List what reads, writes or calls NAME: a table, view, routine or TABLE.COLUMN."""
    with benches.for_tests(_project(), url) as bench:
        syncer, settings = bench.syncer, settings_for(bench.database)
        broken = syncer.sync().errors
        answer = searching.uses(syncer.catalog, syncer.history, settings, name)
    if as_json:
        unseen = [
            _as_json(each, "kind", "name", "file", "line", "message") for each in answer.unseen
        ]
        hits = list(map(_as_json, answer.hits))
        data_as_json({"uses": hits, "unseen": unseen + [{"message": each} for each in broken]})
        return
    for hit in answer.hits:
        what = f" {', which uses '.join(hit.through)}" if hit.through else f" {name}"
        how = hit.how and f", by {hit.how}"
        data(f"{_path(hit.file)}:{hit.line}: {hit.kind.lower()} {hit.name} {hit.access}{what}{how}")
    unseen_lines = [
        f"{_path(o.file)}:{o.line}: not seen: {o.kind.lower()} {o.name}: {o.message}"
        for o in answer.unseen
    ] + [f"not seen: {error}" for error in broken]
    users = counted(len({(hit.kind, hit.name) for hit in answer.hits}), "object")
    total = f"{counted(len(answer.hits), 'use')} in {users}; {len(unseen_lines)} not seen."
    data("\n".join([*unseen_lines, total]))


def _project() -> Project:
    show_progress()
    return at_folder(Path.cwd())


def _path(file: Path | None) -> str:
    return os.path.relpath(file) if file else "(live text)"


def _as_json(item: Any, *only: str) -> dict[str, Any]:
    values = asdict(item) | {"kind": item.kind.lower(), "file": item.file and _path(item.file)}
    return {name: values[name] for name in only or values}
