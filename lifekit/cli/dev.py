"""`lifekit dev`, `test` and `uses`, which deploy the working files to a throwaway database."""

import os
import sys
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from lifekit.cli.dev_output import DevOutput, JsonOutput
from lifekit.cli.lint import status_of
from lifekit.cli.options import json_option, server_option, x_option
from lifekit.cli.output import EXIT_ERROR, counted, data, data_as_json, note
from lifekit.deploy.bridge.reporting import show_progress
from lifekit.deploy.defaults import at_folder
from lifekit.deploy.project import Project
from lifekit.errors import LifekitError
from lifekit.lint import uses as searching
from lifekit.lint.report import Report
from lifekit.workspace import benches
from lifekit.workspace import dev as developing
from lifekit.workspace.building import settings_for
from lifekit.workspace.syncing import Synced
from lifekit.workspace.working_files import FileError


@click.command()
@click.option("--watch", is_flag=True, help="Go on, and do it on each save.")
@click.option("--reset", is_flag=True, help="Build the database anew, without its rows.")
@json_option
@x_option
@server_option
def dev(
    watch: bool, reset: bool, as_json: bool, x_arguments: tuple[str, ...], url: str | None
) -> None:
    """Put the working files on a development database, lint them, and print its URL.

    With --url, that is the database which the URL names. It must not exist, the first time.
    """
    project = _project()
    open_bench = partial(benches.for_development, url=url, x_arguments=x_arguments)
    with ExitStack() as stack:
        output = JsonOutput(is_one_line=watch) if as_json else DevOutput()
        try:
            bench: benches.Bench | None = stack.enter_context(open_bench(project, reset=reset))
        except LifekitError as error:
            output.show(None, Synced(errors=[FileError.of(error)]), Report())
            raise click.exceptions.Exit(EXIT_ERROR) from None
        assert bench
        if not watch:
            status = _deploy_and_lint(bench, output, is_first=True)
            output.show_url(bench)
            raise click.exceptions.Exit(status)
        output.show_url(bench)
        note("Watching for saves, until Ctrl-C.")
        with suppress(KeyboardInterrupt):
            for number, needs_rebuild in enumerate(developing.saves(project)):
                try:
                    if is_new := needs_rebuild or not bench:
                        bench = None
                        stack.close()
                        bench = stack.enter_context(open_bench(_project()))
                    assert bench
                    _deploy_and_lint(bench, output, is_first=is_new or not number)
                except (LifekitError, OSError) as error:
                    output.show(None, Synced(errors=[FileError.of(error)]), Report())
                    bench = None
                sys.stdout.flush()


def _deploy_and_lint(bench: benches.Bench, output: DevOutput, *, is_first: bool) -> int:
    """Deploy the changed files, lint them, and return the exit status."""
    synced = bench.syncer.sync()
    report = developing.lint_after(synced, bench.syncer, is_first=is_first, also=output.flagged)
    output.show(bench, synced, report)
    return EXIT_ERROR if synced.errors else status_of(report)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="[PYTEST_ARGUMENTS]", nargs=-1, type=click.UNPROCESSED)
@click.option("--coverage", is_flag=True, help="Report the statements and branches reached.")
@click.option("--lcov", metavar="FILE", help="Write them for editors and CI.")
@click.option(
    "--fail-under", type=click.FloatRange(0, 100), metavar="PERCENT", help="Exit 1 if fewer were."
)
@click.option("--trace-sql", is_flag=True, help="Show the lines that a failing or picked test ran.")
@click.option("--profile", is_flag=True, help="Rank the routines' statements by their own time.")
@click.option("--time-limit", type=click.IntRange(1), metavar="SECONDS", help="For each test: 120.")
@server_option
def test(arguments: tuple[str, ...], **options: Any) -> None:
    """Run tests/**/test_*.sql and any Python tests on the working files, with pytest.

    Exits 0 if all pass, 1 if one fails, and 2 if they could not run.
    """
    from lifekit.testing.command import run_pytest  # loaded late: pytest is slow to start

    ours = [
        f"--lifekit-{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not None and value is not False
    ]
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
        data_as_json({"uses": hits, "unseen": unseen + [{"message": str(each)} for each in broken]})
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
