"""Kea's schema, from Debian's kea-admin package, fetched when the test runs."""

import json
import subprocess

import pytest

from tests.support import servers
from tests.support.sandbox import Sandbox
from tests.support.schemas import described, load


@pytest.mark.slow
def test_kea_is_adopted_linted_and_rebuilt_on_a_second_server(project, empty, tmp_path):
    subprocess.run(
        "apt-get download kea-admin && dpkg -x kea-admin*.deb .",
        shell=True,
        cwd=tmp_path,
        check=True,
    )
    load(empty, next(tmp_path.rglob("dhcpdb_create.mysql")).read_text())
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
