"""Generated files give what the server's own client gives, wherever they fail or are cut."""

import os
import random
from contextlib import suppress

import pytest

from tests.deploy.steps.conftest import contents, stocked
from tests.deploy.steps.generator import Script
from tests.support.cutting import Cut
from tests.support.sandbox import LIFEKIT, Sandbox, finish, spawn
from tests.support.servers import WITH_C_DRIVER

QUESTIONS = ("The last run stopped here", "ended with an earlier run's connection")


def seeds(quick, slow):
    return [pytest.param(n, marks=[pytest.mark.slow] * (n >= quick)) for n in range(slow)]


def by_the_client(library, text, **options):
    return library.attempt("mysql", stdin=text).returncode == 0, contents(library, **options)


def check_run(ours, theirs, text, status, err):
    """A mistake that the trial finds changes nothing, where the client stops half way."""
    untouched = contents(theirs)
    succeeded, expected = by_the_client(theirs, text)
    is_refused = "On empty copies of the tables, this fails" in err
    assert (status == 0, contents(ours)) == (succeeded, untouched if is_refused else expected), err


def check_rerun(project, library, expected):
    outcome = project.run("upgrade", on=library)
    if outcome.status:
        assert any(question in outcome.err for question in QUESTIONS), outcome.err
        return
    assert (True, contents(library, with_ids=False)) == expected


@pytest.mark.parametrize("seed", seeds(3, 1000))
def test_a_file_gives_what_the_client_gives(project, libraries, seed):
    ours, theirs = libraries(), libraries()
    script = Script(seed, is_mariadb=ours.is_mariadb, has_mistake=seed % 3 != 0)
    print(text := script.text())
    project.steps("t1", before=text)
    outcome = project.run("upgrade", on=ours)
    check_run(ours, theirs, text, outcome.status, outcome.err)
    if script.mistake is None:
        assert outcome.status == 0, outcome.err
        assert ours.sql("SELECT session FROM lk_steps WHERE session LIKE '%values%'") == []
        return
    project.frozen_step("t1", "before").write_text(script.text(corrected=True))
    expected = by_the_client(libraries(), script.text(corrected=True), with_ids=False)
    check_rerun(project, ours, expected)


@pytest.mark.parametrize("seed", seeds(1, 60))
def test_a_rerun_ends_equal_or_asks_wherever_the_file_is_cut(project, libraries, cut_at, seed):
    theirs = libraries()
    script = Script(seed, is_mariadb=theirs.is_mariadb)
    print(text := script.text())
    project.steps("t1", before=text)
    expected = by_the_client(theirs, text, with_ids=False)
    points = range(2 * len(script.statements))
    for point in points if seed else random.Random(seed).sample(points, 5):
        print("cut at", point, script.statements[point // 2])
        with Sandbox(theirs.server_url) as ours:
            cut_at(point)
            with suppress(Cut):
                pytest.fail(project.run("upgrade", on=stocked(ours)).err)
            check_rerun(project, ours, expected)


@pytest.mark.parametrize("seed", seeds(0, 25))
def test_so_it_does_with_the_c_driver(project, libraries, seed):
    ours, theirs = libraries(), libraries()
    print(text := Script(seed, is_mariadb=ours.is_mariadb, has_mistake=seed % 2).text())
    project.steps("t1", before=text)
    url = ours.url.update_query_dict({"use_pure": "false"}).render_as_string(hide_password=False)
    status, _, err = finish(
        spawn(*LIFEKIT, "upgrade", "--url", url, env=os.environ | WITH_C_DRIVER)
    )
    check_run(ours, theirs, text, status, err)
