"""The manual's examples run, and it names everything."""

import re
import shlex

import click
import pytest

from lifekit import errors
from lifekit.cli import lifekit as group
from tests.support.sandbox import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"(?ms)^```(python|sql|sh)\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_the_examples_run_in_order(page, db, lifekit, monkeypatch, tmp_path):
    monkeypatch.setenv("LIFEKIT_URL", str(db))
    monkeypatch.chdir(tmp_path)
    for language, code in examples(page):
        if language == "python":
            exec(code, {})
        elif language == "sql":
            output = db.tool("mysql", "--skip-column-names", stdin=code)
            promised = re.findall(r"(?m)^SELECT.*-- (\d+)$", code)
            assert set(promised) <= set(output.splitlines())
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                outcome = lifekit(*arguments)
                assert (program, outcome.status) == ("lifekit", 0), outcome


def test_every_command_option_and_error_is_documented():
    manual = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")
    for name in group.list_commands(None):
        assert f"`lifekit {name}" in manual
        for option in group.get_command(None, name).params:
            assert isinstance(option, click.Argument) or all(flag in manual for flag in option.opts)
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
