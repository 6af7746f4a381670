import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifekit.errors import DeployError
from lifekit.sql.definition import parse
from lifekit.sql.lexer import Splitter, for_client, literal
from lifekit.sql.sources import read_definition


@given(st.lists(st.text("ab;$'\"`\\-#/*\n :%"), min_size=1))
def test_statements_survive_the_trip_through_a_script(texts):
    statements = [f"BEGIN SELECT {literal(text)}; /* ; */ END" for text in texts]
    script = "\n".join(map(for_client, statements))
    pieces = iter(Splitter(script).next_statement, None)
    assert [script[each.start : each.end] for each in pieces] == statements


def test_characteristics_are_not_part_of_the_code():
    one = parse("CREATE PROCEDURE p(a DECIMAL(5,2)) COMMENT 'x' SQL SECURITY INVOKER DO a")
    other = parse('CREATE DEFINER="u"@"%" PROCEDURE "p"(a decimal(5, 2)) NO SQL do /* it */ a')
    assert one.has_code_of(other)
    assert (one.security, other.security) == ("INVOKER", "DEFINER")
    assert not one.has_code_of(parse("CREATE PROCEDURE p(a DECIMAL(5,3)) DO a"))
    assert not parse("CREATE PROCEDURE p() DO 'a'").has_code_of(
        parse("CREATE PROCEDURE p() DO 'A'")
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"-- nothing yet", "no CREATE"),
        (b"USE prod; CREATE VIEW test.v AS SELECT 1", "second database"),
        (b"CREATE VIEW v AS SELECT 1;\n\nDELETE FROM t", "line 3.*DELETE"),
        (b"DELIMITER $$\nCREATE PROCEDURE p() BEGIN DO 1; END;\nDO 2 $$", "line 3.*DO 2"),
        (b"SET GLOBAL sql_mode = '';", "sets sql_mode"),
        (b"SET sql_mode = CONCAT(@@sql_mode, ',ANSI');", "written out"),
        (b"CREATE USER ann", "creates no routine"),
        (b"CREATE VIEW v AS SELECT 1; CREATE VIEW w AS SELECT 2", "more than one"),
        (
            b"CREATE PROCEDURE p() BEGIN DO 1; END; CREATE PROCEDURE q() BEGIN DO 2; END",
            "more than",
        ),
        (b"CREATE PROCEDURE", "cut short"),
        (b"\x00\x01\x02\x03\x04\x00\x00", "UTF-8"),
    ],
)
def test_a_file_that_cannot_be_deployed_is_refused_by_name(tmp_path, data, cause):
    (tmp_path / "mine.sql").write_bytes(data)
    with pytest.raises(DeployError, match=rf"mine\.sql.*{cause}"):
        read_definition(tmp_path / "mine.sql")
