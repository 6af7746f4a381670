"""Lint the objects of a live database. Pass `lint` to `runner.inspect`."""

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.lint.linter import Linter
from lifekit.lint.reading import live_programs
from lifekit.lint.report import Report, apply_baseline
from lifekit.lint.write_guard import WriteGuard


def lint(catalog: Catalog, history: RevisionHistory, settings: Settings) -> Report:
    report, guard = Report(), WriteGuard(catalog)
    with guard.session():
        programs = live_programs(catalog, history, settings, report)
        Linter(catalog, guard, programs, report).run(programs)
    apply_baseline(report, history.project)
    return report
