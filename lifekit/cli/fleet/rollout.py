"""Change many targets: plan all, try one, and then do the rest."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import click

from lifekit.cli.aiming import Aim
from lifekit.cli.check import print_report, status_of
from lifekit.cli.fleet import ahead
from lifekit.cli.fleet.fleet import Fleet, fleet, worst
from lifekit.cli.fleet.jobs import Job, Outcome
from lifekit.cli.fleet.targets import Target
from lifekit.cli.output import EXIT_ERROR, counted, note
from lifekit.deploy import check as checking
from lifekit.deploy import runner
from lifekit.deploy.bridge import driving
from lifekit.deploy.commands.check_release import unfinished
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.log import CANARY, DONE, operator
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import REPAIR, UP
from lifekit.deploy.settings import AFTER, AGAIN, Settings
from lifekit.errors import DeployError
from lifekit.text import some

_UNTOUCHED, _ALREADY = Outcome("untouched"), Outcome("done already")
_IN_DOUBT, _UNCHECKED = Outcome("untouched, in doubt"), Outcome("unchecked")


class Release(NamedTuple):
    action: str
    revision: str
    job: Job  # which changes one target
    first_check: Callable[[Settings], None] | None  # which may refuse one before any is changed


def roll_out(aim: Aim, release: Release, *, keep_going: bool) -> int:
    """Returns the worst exit status."""
    revision = release.revision
    if re.fullmatch(r"(.*@)?[-+]\d+", revision):
        raise click.UsageError(
            f"With many targets, {revision} would move those again that an earlier run has done. "
            "Name the revision to go to; `lifekit status` shows where each is."
        )
    with runner.frozen_sql(aim.project) as history:
        if release.action == UP:
            driving.steps_to(history, (), revision)  # so that a wrong name is reported once
    with fleet(aim) as many:
        rollout = _Rollout(many, release, keep_going=keep_going)
        try:
            rollout.run()
        except KeyboardInterrupt:
            rollout.note_interruption()
            raise
        finally:
            many.print_table(rollout.outcomes)
    if _UNTOUCHED in rollout.outcomes.values():
        note("Mend that and run this again, which does the rest. Or add --keep-going.")
        return worst(rollout.outcomes.values()) or EXIT_ERROR
    return worst(rollout.outcomes.values())


class _Rollout:
    def __init__(self, many: Fleet, release: Release, *, keep_going: bool) -> None:
        self._many, self._release = many, release
        self._keep_going, self._has_failure, self._is_changing = keep_going, False, False
        self.outcomes = {each.name: _UNTOUCHED for each in many.targets}

    def run(self) -> None:
        many = self._many
        note(f"Planning {counted(len(many.targets), 'target')}.")
        job = partial(_plan, self._release)
        for one, outcome in many.each("Planning", job, many.targets):
            summary = "unreachable" if outcome.summary == "unreachable" else "refused"
            self._note(one, outcome, f"untouched, {summary}")
        in_doubt = [each for each in many.targets if self.outcomes[each.name] == _IN_DOUBT]
        self.outcomes |= {each.name: _UNTOUCHED for each in in_doubt}
        if len(in_doubt) > 1:
            raise DeployError(
                f"A statement is in doubt on {some([each.name for each in in_doubt])}, and the "
                "answer may differ. Nothing was changed. Give --resume for one --url at a time."
            )
        unchecked = [each for each in many.targets if self.outcomes[each.name] == _UNCHECKED]
        due = [each for each in many.targets if self.outcomes[each.name] == _UNTOUCHED]
        self.outcomes |= {each.name: _UNTOUCHED for each in unchecked}
        self._is_changing = True
        for each in (each for each in unchecked if self._may_go_on()):
            note(f"{each.name} went first in an earlier run, and is checked again.")
            self._change([each], is_canary=True)
        while due and self._may_go_on():
            note(f"{due[0].name} goes first, and is checked.")
            self._change([canary := due.pop(0)], is_canary=True)
            if not self.outcomes[canary.name].status:
                self._change(due, is_canary=False)
                return

    def note_interruption(self) -> None:
        for each in self._many.pool.running.values() if self._is_changing else ():
            self.outcomes[each.name] = Outcome("interrupted")

    def _change(self, targets: list[Target], *, is_canary: bool) -> None:
        job = partial(_change, self._release, is_canary=is_canary)
        for one, outcome in self._many.each("Deploying", job, targets, self._may_go_on):
            self._note(one, outcome, "failed")

    def _note(self, one: Target, outcome: Outcome, if_it_failed: str) -> None:
        if outcome.status:
            self._has_failure, outcome = True, replace(outcome, summary=if_it_failed)
        elif not self._is_changing:  # the run itself gives any warning
            outcome = replace(outcome, said="")
        self.outcomes[one.name] = outcome

    def _may_go_on(self) -> bool:
        return self._keep_going or not self._has_failure


def _plan(release: Release, project: Project, settings: Settings) -> Outcome:
    """Raises what the target's run would be refused with."""
    action, revision, _, first_check = release
    if first_check:
        first_check(settings)

    def look(catalog: Catalog, history: RevisionHistory, settings: Settings) -> Outcome:
        has_work = ahead.has_work(catalog, history, settings, action, revision)
        if has_work and settings.resume in (AFTER, AGAIN):
            return _IN_DOUBT
        if action != REPAIR and project.log.open_canary(catalog):
            return _UNCHECKED
        is_labelled = project.label(settings).is_written(catalog)
        return _ALREADY if is_labelled and not has_work else _UNTOUCHED

    return runner.inspect(_with_own_answer(project, settings), project, look)


def _with_own_answer(project: Project, settings: Settings) -> Settings:
    """The settings, less `--resume after` or `again` if no statement is in doubt on this target."""
    if settings.resume not in (AFTER, AGAIN):
        return settings
    halves = runner.inspect(settings, project, lambda on, history, _: unfinished(on, history))
    is_in_doubt = any(file.is_in_doubt for half in halves for file in half.files)
    return settings if is_in_doubt else replace(settings, resume=None)


def _change(release: Release, project: Project, settings: Settings, *, is_canary: bool) -> Outcome:
    settings = _with_own_answer(project, settings)
    if not is_canary or release.action == REPAIR:  # a repair ends with a check anyway
        return release.job(project, settings)
    runner.inspect(settings, project, partial(_open_canary, release.revision))
    outcome = release.job(project, settings)
    if (report := runner.inspect(settings, project, _check_canary)) and report.differences:
        note(f"After the {release.action}, its check found:")
        print_report(report)
        return Outcome("failed", status_of(report))
    return outcome


def _open_canary(
    revision: str, catalog: Catalog, history: RevisionHistory, _settings: Settings
) -> None:
    """Note in the target's log that it goes first, so that a rerun checks it again."""
    project = history.project
    if not project.log.open_canary(catalog):
        for statement in (
            *project.set_up(catalog),
            project.log.begin(CANARY, revision, [], operator(project.migrations)),
        ):
            catalog.sender.run(statement)


def _check_canary(
    catalog: Catalog, history: RevisionHistory, settings: Settings
) -> checking.Report | None:
    report = checking.check(catalog, history, settings) if catalog.revisions() else None
    log = history.project.log
    if entry := log.open_canary(catalog):
        outcome = "failed: its check found a difference" if report and report.differences else DONE
        catalog.sender.run(log.end(outcome, entry))
    return report
