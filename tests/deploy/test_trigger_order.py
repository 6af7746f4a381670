"""Triggers keep their order of firing, also beside triggers that have no file."""

import pytest

from tests.support.sandbox import Sandbox
from tests.support.schemas import load


def trigger(name, clause="", n=1, moment="BEFORE INSERT"):
    return f"CREATE TRIGGER {name} {moment} ON t FOR EACH ROW {clause} SET @{name} = {n}"


def firing(sandbox):
    query = (
        "SELECT TRIGGER_NAME FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE() "
        "ORDER BY ACTION_ORDER"
    )
    return "".join(name for (name,) in sandbox.sql(query))


@pytest.fixture
def shared(project, either_url):
    """The project's a, b and c, and between them x, which has no file."""
    with Sandbox(either_url) as sandbox:
        sandbox.sql("CREATE TABLE t (n INT)")
        project.freeze("r1", **{name: trigger(name) for name in "abc"})
        project.ok("upgrade", on=sandbox)
        sandbox.sql(trigger("x", "FOLLOWS a"))
        yield sandbox


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"b": trigger("b", n=2)}, "axbc"),
        ({"b": trigger("b", "FOLLOWS c")}, "axcb"),
        ({"a": trigger("a", "FOLLOWS c")}, "xcab"),
        ({"d": trigger("d", "PRECEDES x")}, "adxbc"),
        ({"d": trigger("d", "PRECEDES e"), "e": trigger("e", "FOLLOWS x")}, "axdebc"),
        ({"c": trigger("c", "PRECEDES x")}, "acxb"),
    ],
)
def test_only_the_edited_triggers_move(project, shared, files, expected):
    project.release(shared, **files)
    assert firing(shared) == expected
    project.ok("check", on=shared)


def test_a_clause_that_names_a_trigger_with_no_file_is_checked(project, shared):
    project.release(shared, d=trigger("d", "PRECEDES x"))
    load(shared, f"DROP TRIGGER d; {trigger('d')};")
    assert "is x, d, not d, x" in project.refused("check", on=shared, status=1)
    project.ok("repair", on=shared)
    assert firing(shared) == "adxbc"


def test_a_failed_revision_restores_the_whole_order(project, shared):
    misspelt = trigger("z", "FOLLOWS nobody", moment="BEFORE UPDATE")
    project.release(a=trigger("a", "FOLLOWS c"), b=None, z=misspelt)
    assert "are as before" in project.refused("upgrade", on=shared)
    assert firing(shared) == "axbc"


def test_a_script_stops_where_it_could_change_the_order(project, shared):
    project.freeze("r2", b=trigger("b", n=2))
    script = project.run("upgrade", "r1:r2", "--sql").out
    with pytest.raises(AssertionError, match="a trigger with no file fires beside"):
        load(shared, script)
    assert firing(shared) == "axbc"
    shared.sql("DROP TRIGGER x")
    load(shared, script)
    assert firing(shared) == "abc"


def test_a_clause_that_names_a_trigger_of_another_moment_is_refused(project):
    project.write(a=trigger("a", moment="AFTER DELETE"), b=trigger("b", "FOLLOWS a"))
    assert "fires on another table or at another moment" in project.refused("revision")
