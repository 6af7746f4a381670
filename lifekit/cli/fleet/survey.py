"""Run a command's job on its one target or on its many, and print the results."""

from lifekit.cli.aiming import Aim
from lifekit.cli.fleet.jobs import Job
from lifekit.cli.output import data_as_json


def survey(aim: Aim, job: Job, *, as_json: bool, **more_json: object) -> int:
    """Run a job on each target, and print the results. Returns the worst exit status."""
    if aim.urls:
        from lifekit.cli.fleet.fleet import survey_many  # loaded late: most runs have one target

        return survey_many(aim, job, more_json if as_json else None)
    outcome = job(aim.project, aim.settings)
    if as_json:
        data_as_json({**(outcome.json or {}), **more_json})
    elif outcome.show:
        outcome.show()
    return outcome.status
