"""Lint before and after a run whose changes to tables could not be tried first."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import BrokenObjectsError
from lifekit.lint.linter import lint_all
from lifekit.lint.verdicts import TABLE_FAULTS

log = logging.getLogger("lifekit.deploy")


@contextmanager
def linting_afterwards(
    catalog: Catalog, history: RevisionHistory, settings: Settings
) -> Iterator[None]:
    """Raises if the block has left an object broken that was not before."""
    known = Counter(each.entry for each in lint_all(catalog, history, settings).findings)
    yield
    lines = []
    for each in lint_all(catalog, history, settings).findings:
        known[each.entry] -= 1
        if known[each.entry] < 0 and each.error in TABLE_FAULTS:
            lines.append(f"{each.kind.lower()} {each.name}, line {each.line}: {each.message}")
    said = "The release has run to its end, and SQL that could not be tried first has broken:"
    if lines and settings.break_callers:
        log.warning("Warning: %s\n%s", said, "\n".join(lines))
    elif lines:
        raise BrokenObjectsError("\n".join([said, *lines, "Release a correction, or downgrade."]))
