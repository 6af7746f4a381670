"""Lint the objects of a live database. Pass `lint` to `runner.inspect`."""

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.lint.linter import lint_all
from lifekit.lint.report import Report, apply_baseline


def lint(catalog: Catalog, history: RevisionHistory, settings: Settings) -> Report:
    report = lint_all(catalog, history, settings)
    apply_baseline(report, history.project)
    return report
