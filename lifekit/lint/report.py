"""What lint found, and the file of findings that a team has accepted."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from lifekit.deploy.project import Project
from lifekit.errors import DeployError
from lifekit.files import write_whole
from lifekit.sql.definition import Kind
from lifekit.sql.file_text import read_text

BASELINE = "lint-baseline.json"
_FIELDS = ("object", "rule", "subject")


@dataclass(frozen=True)
class Finding:
    kind: Kind
    name: str
    file: Path | None  # None if no file has the live text; the line is then SHOW CREATE's
    line: int
    message: str
    error: int | None = None  # the server's number
    rule: str = ""
    subject: str = ""  # the name at fault, or else the statement's start

    @property
    def entry(self) -> tuple[str, ...]:
        """Its entry in the baseline, which depends on neither line numbers nor the server."""
        return f"{self.kind} {self.name}".lower(), self.rule, self.subject


@dataclass
class Report:
    objects: int = 0
    statements: int = 0
    findings: list[Finding] = field(default_factory=list)
    waived: list[Finding] = field(default_factory=list)
    unchecked: list[Finding] = field(default_factory=list)
    cannot_see: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    accepted: list[Finding] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)  # entries of the baseline that match nothing


def apply_baseline(report: Report, project: Project) -> None:
    """Move the findings that the baseline lists to `accepted`. An entry covers only one."""
    left = Counter(_read(project.root / BASELINE))
    for listed in (report.findings, report.warnings):
        found, listed[:] = listed[:], []
        for finding in found:
            left[finding.entry] -= 1
            (report.accepted if left[finding.entry] >= 0 else listed).append(finding)
    report.stale = [f"{name}: {subject} [{rule}]" for name, rule, subject in left.elements()]


def accept(report: Report, project: Project) -> Path:
    """Write every finding and warning into the baseline, and return its path."""
    report.accepted += [*report.findings, *report.warnings]
    report.findings, report.warnings, report.stale = [], [], []
    entries = sorted(each.entry for each in report.accepted)
    lines = ",".join(f"\n  {json.dumps(dict(zip(_FIELDS, e, strict=True)))}" for e in entries)
    write_whole(project.root / BASELINE, [f"[{lines}\n]\n".encode()])
    return project.root / BASELINE


def _read(file: Path) -> list[tuple[str, ...]]:
    try:
        entries = json.loads(read_text(file)) if file.exists() else []
        return [tuple(str(each[name]) for name in _FIELDS) for each in entries]
    except (ValueError, TypeError, KeyError) as error:
        raise DeployError(
            f"Cannot read {file}: {error}. Restore it, or delete it and accept anew."
        ) from None
