"""Do one command's work on many targets, and tell the results in one table."""

import io
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from typing import Any

from lifekit.cli.aiming import Aim
from lifekit.cli.fleet.jobs import Job, Outcome
from lifekit.cli.fleet.pool import Pool
from lifekit.cli.fleet.targets import Target, expand
from lifekit.cli.output import EXIT_ERROR, data, data_as_json, status_for
from lifekit.db import target
from lifekit.deploy import runner
from lifekit.errors import CannotConnectError, DeployError, LifekitError
from lifekit.progress import progress
from lifekit.text import printable, some


class Fleet:
    def __init__(self, targets: list[Target], pool: Pool[Job, Outcome]) -> None:
        self.targets, self.pool = targets, pool

    def each(
        self,
        label: str,
        job: Job,
        targets: Sequence[Target],
        may_go_on: Callable[[], bool] = lambda: True,
    ) -> Iterator[tuple[Target, Outcome]]:
        yield from ((each, _failure(each.error)) for each in targets if each.error)
        usable = [each for each in targets if not each.error]
        with progress(label, len(usable), fewest=2) as advance:
            for one, outcome in self.pool.map(job, usable, may_go_on):
                advance()
                yield one, outcome or Outcome("its process was killed", EXIT_ERROR)

    def print_table(self, outcomes: Mapping[str, Outcome]) -> None:
        """Print what each target said, and then the targets grouped by their summaries."""
        by_text: dict[str, list[str]] = defaultdict(list)
        by_summary: dict[str, list[str]] = defaultdict(list)
        for each in self.targets:
            outcome = outcomes[each.name]
            by_summary[outcome.summary].append(each.name)
            if outcome.said:
                name = rf"\b{re.escape(each.url.database or '')}\b"
                by_text[re.sub(name, "", outcome.said)].append(each.name)
        for names in sorted(by_text.values(), key=len, reverse=True):
            data(f"{some(names)}:", bold=True)
            data(textwrap.indent(outcomes[names[0]].said, "    ") + "\n")
        width = max(map(len, by_summary))
        ordered = sorted(by_summary.items(), key=lambda group: -len(group[1]))
        for at, (summary, names) in enumerate(ordered):
            data(f"{len(names):5,}  {summary:{width}}  {some(names, len(names) if at else 3)}")


@contextmanager
def fleet(aim: Aim) -> Iterator[Fleet]:
    project, settings, urls, jobs = aim

    def work(job: Job, one: Target) -> Outcome:
        with redirect_stdout(said := io.StringIO()), redirect_stderr(said):
            try:
                outcome = job(project, replace(settings, url=one.url))
                if outcome.show and outcome.is_notable:
                    outcome.show()
            except Exception as error:  # a revision is Python, and may raise anything
                outcome = _failure(error)
        return replace(outcome, show=None, said=printable(said.getvalue() + outcome.said).strip())

    targets = expand(urls)
    with runner.frozen_sql(project) as history:
        history.under(settings).objects_at("heads")  # once, before the processes part
        with suppress(DeployError):
            history.working_files()
    with Pool(min(jobs, len(targets)), work) as pool:
        yield Fleet(targets, pool)


def survey_many(aim: Aim, job: Job, more_json: Mapping[str, object] | None) -> int:
    """Prints a table or, given what else it is to hold, JSON. Returns the worst exit status."""
    as_json = more_json is not None
    with fleet(aim) as many:
        outcomes = dict.fromkeys(
            (each.name for each in many.targets), Outcome("not asked", EXIT_ERROR)
        )
        known: dict[Outcome, Outcome] = {}  # so that equal results are kept once
        for one, outcome in many.each("Looking", job, many.targets):
            plain = replace(outcome, json=None)
            outcomes[one.name] = outcome if as_json else known.setdefault(plain, plain)
    if as_json:
        results = [_as_json(each, outcomes[each.name]) for each in many.targets]
        data_as_json({"targets": results, **(more_json or {})})
    else:
        many.print_table(outcomes)
    return worst(outcomes.values())


def worst(outcomes: Iterable[Outcome]) -> int:
    return max(each.status for each in outcomes)


def _failure(error: Exception) -> Outcome:
    summary = "unreachable" if isinstance(error, CannotConnectError) else "error"
    is_ours = isinstance(error, LifekitError | OSError)
    return Outcome(summary, status_for(error), said=f"Error: {error if is_ours else repr(error)}")


def _as_json(one: Target, outcome: Outcome) -> dict[str, Any]:
    result = {"error": outcome.said} if outcome.json is None else outcome.json
    return {
        **result,
        "target": target.describe(one.url),
        "database": one.url.database,
        "status": outcome.status,
    }
