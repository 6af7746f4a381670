"""Kea's schema, from Debian's kea-admin package, fetched when the test runs."""

import json
import re
import subprocess

import pytest

from tests.support import servers
from tests.support.sandbox import Sandbox
from tests.support.schemas import described, load


@pytest.fixture
def kea(tmp_path):
    """Its full schema script, which its upgrade scripts stand beside."""
    fetch = "apt-get download kea-admin && dpkg -x kea-admin*.deb ."
    subprocess.run(fetch, shell=True, cwd=tmp_path, check=True)
    return next(tmp_path.rglob("dhcpdb_create.mysql"))


@pytest.mark.slow
def test_kea_is_adopted_linted_and_rebuilt_on_a_second_server(project, empty, kea, tmp_path):
    load(empty, kea.read_text())
    before = described(empty, with_times=True)
    assert sum(row[0] == "TRIGGERS" for row in before) >= 55
    for command in ("pull", "upgrade", "check"):
        project.ok(command, on=empty)
    assert described(empty, with_times=True) == before
    report = json.loads(project.run("lint", "--json", on=empty).out)
    assert (report["findings"], report["unchecked"]) == ([], [])

    with servers.embedded(tmp_path / "second") as server, Sandbox(server.url()) as rebuilt:
        for command in ("upgrade", "check", "rehearse"):
            project.ok(command, on=rebuilt)
        assert described(rebuilt) == described(empty)


@pytest.mark.slow
def test_keas_own_upgrades_replayed_as_steps_give_its_full_schema(project, empty, other, kea):
    first, found, _ = kea.read_text().partition("# This line concludes database initialization")
    scripts = sorted(kea.parent.glob("upgrade_*.sh"))
    assert (bool(found), len(scripts) > 20) == (True, True)
    project.steps("v1", before=first)
    project.ok("upgrade", on=empty)
    for number, script in enumerate(scripts):
        documents = re.findall(r"(?ms)^ *mysql [^\n]*<<\s*EOF\n(.*?)^EOF", script.read_text())
        project.steps(f"u{number}", before=re.sub(r"\\(?:\n|([`$\\]))", r"\1", "".join(documents)))
        project.ok("upgrade", "--drop-tables", on=empty)  # each is tried first
    project.ok("check", on=empty)
    load(other, kea.read_text())
    assert {row[:3] for row in described(empty)} == {row[:3] for row in described(other)}
    assert empty.sql("SELECT * FROM schema_version") == other.sql("SELECT * FROM schema_version")
