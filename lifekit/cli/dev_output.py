"""What `lifekit dev` prints after it has deployed and linted: text for people, or JSON."""

import json
import os
import shlex

from lifekit.cli.lint import print_findings, report_as_json
from lifekit.cli.output import data, note
from lifekit.db import target
from lifekit.lint.report import Report
from lifekit.sql.definition import Key
from lifekit.text import some
from lifekit.workspace.benches import Bench
from lifekit.workspace.syncing import Synced


class DevOutput:
    flagged = frozenset[Key]()  # objects to lint again after the next save, changed or not

    def show(self, _bench: Bench | None, synced: Synced, report: Report) -> None:
        for verb, listed in (("Deployed", synced.deployed), ("Dropped", synced.dropped)):
            if listed:
                note(f"{verb} the {some(list(map(str, listed)), 5)}.")
        for error in synced.errors:
            note(f"Error: {error}")
        if report.objects:
            print_findings(report, say=note)

    def show_url(self, bench: Bench) -> None:
        if bench.database.is_confined:
            file = shlex.quote(f"--defaults-file={bench.url.query['option_files']}")
            note(f"Any SQL client finds the password in that option file: mysql {file}")
        data(target.describe(bench.url))


class JsonOutput(DevOutput):
    """Each document has all current findings, so that an editor can replace what it shows."""

    def __init__(self, *, is_one_line: bool) -> None:
        self._indent = None if is_one_line else 2

    def show(self, bench: Bench | None, synced: Synced, report: Report) -> None:
        listed = (*report.findings, *report.warnings)
        self.flagged = frozenset((each.kind, each.name.lower()) for each in listed)
        linted = report_as_json(report, strict=False)
        document = {
            "ok": linted["ok"] and not synced.errors,
            "url": bench and target.describe(bench.url),
            "deployed": list(map(str, synced.deployed)),
            "dropped": list(map(str, synced.dropped)),
            "errors": [
                each._asdict() | {"file": each.file and os.path.relpath(each.file)}
                for each in synced.errors
            ],
        }
        findings = {name: linted[name] for name in ("findings", "warnings")}
        print(json.dumps(document | findings, indent=self._indent))

    def show_url(self, bench: Bench) -> None:
        """The URL is in each document."""
