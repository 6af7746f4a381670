"""Each shortcut that makes a command quick ends where the long way does."""

import re
import sys

from hypothesis import given
from hypothesis import strategies as st

from lifekit.deploy.revisions import history
from lifekit.lint.mock_tables import MockTables, Shape, TableEffects
from lifekit.sql.lexer import scan
from tests.support.relay import recording
from tests.support.sandbox import as_text

SHAPES = [
    Shape("t", "(a INT)"),
    Shape("t", "(b INT)"),
    Shape("t", "(c INT)"),
    Shape("u", "(a INT)"),
]


def test_a_long_history_costs_one_parse_for_each_object(project, monkeypatch):
    for number in range(5):
        project.release(p=f"CREATE PROCEDURE p() DO {number}")
    parsed, parse = [], history.read_definition
    monkeypatch.setattr(history, "read_definition", lambda *a: parsed.append(a) or parse(*a))
    project.release(q="CREATE PROCEDURE q() DO 1")
    assert len([path for path, _ in parsed if path.stem == "p"]) == 1


def test_a_name_may_hold_what_mysql_allows():
    allowed = re.compile(r"[\w$\u0080-\u009f\u00a1-\uffff]")
    for character in map(chr, [*range(0x10100), 0x1F600, 0x20000, sys.maxunicode]):
        first = scan(f"a{character}b")[0][0]
        assert (len(first) == 3) == bool(allowed.match(character)), hex(ord(character))


def test_an_upgrade_logs_in_only_as_often_as_its_work_needs(project, empty):
    def logins(**files):
        project.write(**files)
        project.ok("revision")
        with recording(empty.url.update_query_dict({"ssl_mode": "DISABLED"})) as (url, sent):
            assert f"{empty.name} is at revision" in project.ok("upgrade", "--url", as_text(url))
        return sent.count(b"SELECT 0 + CONNECTION_ID()")

    assert logins(p="CREATE PROCEDURE p() DO 1") == 1
    assert logins(p="CREATE PROCEDURE p() DO 2") == (2 if empty.is_mariadb else 3)


def test_a_wrong_password_is_tried_once(project, empty):
    project.release(p="CREATE PROCEDURE p() DO 1")
    account = empty.account().set(password="wrong")
    with recording(account.update_query_dict({"ssl_mode": "DISABLED"})) as (url, sent):
        assert "Access denied" in project.refused("upgrade", "--url", as_text(url))
    assert sent.count(account.username.encode() + b"\0") == 1


@given(
    st.lists(
        st.tuples(st.sets(st.integers(0, 6)), st.lists(st.sampled_from(SHAPES)), st.booleans()),
        min_size=1,
        max_size=6,
    ),
    st.sets(st.sampled_from("tu")),
)
def test_lint_gives_a_program_the_tables_of_all_that_it_calls(programs, permanent):
    effects = {
        n: TableEffects(shapes, calls, flag) for n, (calls, shapes, flag) in enumerate(programs)
    }
    sent = []
    mock_tables = MockTables(effects, permanent, lambda statement, _: sent.append(statement))
    for program in effects:
        reached = {program}
        for _ in effects:
            reached |= {n for each in reached for n in effects[each].calls if n in effects}
        mock_tables.enter(program)
        is_dynamic = any(effects[n].creates_dynamically for n in reached)
        assert mock_tables.may_be_created_dynamically == is_dynamic
        for name in "tu":
            own, near, anyones = (
                {f"`{name}` {s.body}" for n in among for s in effects[n].shapes if s.name == name}
                for among in ([program], reached, () if name in permanent else effects)
            )
            mock_tables.clear()
            sent.clear()
            assert all(mock_tables.each_combination({name}))
            made = [each.split(" TABLE ")[1] for each in sent if each.startswith("CREATE")]
            assert sorted(made) == sorted(near or anyones)
            assert set(made[: len(own)]) == own
