"""The manual's examples run, and it names everything."""

import re
import shlex

import pytest

from lifekit import errors
from lifekit.cli import lifekit as group
from lifekit.testing.judging import judge
from lifekit.testing.notation import read_script
from tests.support import servers
from tests.support.sandbox import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"(?ms)^```(python|sql|sh)\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_the_examples_run_in_order(page, private, lifekit, monkeypatch, tmp_path):
    monkeypatch.setenv(
        "LIFEKIT_URL",
        str(private if page.name in ("routines.md", "rows.md") else private.upgrade()),
    )
    monkeypatch.chdir(tmp_path)
    for language, code in examples(page):
        if language == "python":
            exec(code, {})
        elif file := re.match(r"-- (\S+\.sql)\n", code):
            (tmp_path / file[1]).parent.mkdir(exist_ok=True)
            (tmp_path / file[1]).write_text(code, encoding="utf-8")
        elif language == "sql":
            client = private.client()
            for statement in (
                each for part in read_script(code, page.name) for each in part.statements
            ):
                statement.gives = statement.gives or []  # the whole output has to be shown
                assert judge(client.connection, statement).complaint is None, statement
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                monkeypatch.setenv("LIFEKIT_MYSQLD", str(servers.mysqld()))
                outcome = lifekit(*arguments)
                assert (program, outcome.status) == ("lifekit", int("# exits 1" in line)), outcome


def test_every_command_option_and_error_is_documented():
    manual = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")
    for name in group.list_commands(None):
        rows = " ".join(re.findall(rf"(?m)^\| `lifekit {name}\b.*", manual))
        for shared in (
            "MIGRATION",
            "CONSENT",
            "WRITING",
            "MANY",
            "TARGET",
        ):  # each may name the next
            rows = rows.replace(shared, re.search(rf"(?m)^\| {shared} \|.*", manual)[0])
        flags = {flag for option in group.get_command(None, name).params for flag in option.opts}
        assert rows, name
        assert {flag for flag in flags if flag[0] == "-"} - {"--url"} <= set(
            re.findall(r"-[\w-]+", rows)
        ), name
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [name for name in vars(errors) if name.endswith("Error") and name not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
