"""Every text arrives as it was written, however it is spelled or stored."""

import pytest

from lifekit.text import decode
from tests.deploy.test_pulling_exactly import pull_and_rebuild
from tests.support.sandbox import Sandbox
from tests.support.schemas import load


@pytest.fixture
def pair(either_url):
    with Sandbox(either_url) as one, Sandbox(either_url) as two:
        yield one, two


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_markup_in_a_file_does_not_choose_its_encoding(project, empty, codec):
    xml = '<?xml version="1.0" encoding="windows-1252"?><a>Müller</a><meta charset="utf-16">'
    project.release(
        empty, f=f"CREATE FUNCTION f() RETURNS TEXT NO SQL RETURN '{xml}'".encode(codec)
    )
    assert empty.value("SELECT f()") == xml


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_read_without_a_word(codec, caplog):
    assert (decode("".encode(codec))[0], caplog.text) == ("", "")


def test_bytes_that_are_no_text_are_pulled_checked_and_repaired(project, pair):
    source, copy = pair
    load(
        source,
        b"CREATE TABLE t (id INT PRIMARY KEY, a VARBINARY(9), b VARBINARY(4) DEFAULT 0xFF00);"
        b"CREATE FUNCTION f() RETURNS BLOB NO SQL RETURN CONCAT(_binary'\xff\\n\\'', '\xc3\xa9');"
        b"CREATE VIEW v AS SELECT _binary'\xfe' AS a, _latin1'\xe9' AS b;"
        b"CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.a = _binary'\xfd';",
    )
    pull_and_rebuild(project, source, copy)
    project.ok("lint", on=source)
    copy.sql("INSERT INTO t (id) VALUES (1)")
    assert copy.sql("SELECT HEX(f()), HEX(v.a), v.b, HEX(t.a), HEX(t.b) FROM t, v") == [
        ("FF0A27C3A9", "FE", "é", "FD", "FF00")
    ]
    load(copy, b"DROP FUNCTION f; CREATE FUNCTION f() RETURNS BLOB NO SQL RETURN _binary'\xfc'")
    assert "X'FC'" in project.refused("check", on=copy, status=1)
    project.ok("repair", on=copy)
    assert copy.value("SELECT HEX(f())") == "FF0A27C3A9"


def test_an_emoji_in_a_table_is_pulled(project, pair):
    source, copy = pair
    source.sql(
        "CREATE TABLE moods (id INT PRIMARY KEY, m ENUM('😀', '?', 'it''s', '🙁') DEFAULT '🙁', s SET('x', '🎉') NOT NULL DEFAULT '🎉', "
        "d VARCHAR(9) DEFAULT 'a😀?' COMMENT 'why?', t TEXT DEFAULT ('😀'), g VARCHAR(9) AS (CONCAT('🎉', id)), CHECK (d <> '🙁')) CHARSET utf8mb4 COLLATE utf8mb4_bin"
    )
    pull_and_rebuild(project, source, copy)
    for each in pair:
        each.sql("INSERT INTO moods (id) VALUES (0)")
        each.sql(
            "INSERT INTO moods (id, m, s, d) VALUES (1, 1, 3, '?'), (2, 2, 1, '????'), (3, 3, 2, '')"
        )
    assert copy.sql("SELECT * FROM moods") == source.sql("SELECT * FROM moods")


def test_grants_are_seen_whatever_the_names(project, either_url):
    with Sandbox(either_url, "lifekit_test_café") as cafe:
        user = cafe.account().username
        cafe.sql(f"RENAME USER {user} TO {user}é")
        grant = f"GRANT EXECUTE ON PROCEDURE thé TO {user}é"
        project.release(cafe, p=f"CREATE PROCEDURE thé() DO 1; {grant}")
        project.release(cafe, p=f"CREATE PROCEDURE thé() DO 2; {grant}")
        project.ok("check", on=cafe)
        before = cafe.revision()
        project.freeze("again", p=f"CREATE PROCEDURE thé() DO 3; {grant}")
        load(cafe, project.run("upgrade", f"{before}:again", "--sql").out)
        assert "thé" in str(cafe.sql(f"SHOW GRANTS FOR {user}é"))
        cafe.sql(grant.replace("GRANT", "REVOKE").replace(" TO ", " FROM "))
        assert "does not hold it" in project.refused("check", on=cafe, status=1)
        cafe.sql(f"RENAME USER {user}é TO {user}")


def test_looking_runs_no_function_of_a_view(project, mariadb_url):
    with (
        Sandbox(mariadb_url) as source,
        Sandbox(mariadb_url) as copy,
        source.globally(log_bin_trust_function_creators=1),
    ):
        source.sql("CREATE TABLE hits (id INT PRIMARY KEY AUTO_INCREMENT) ENGINE = MyISAM")
        source.sql(
            "CREATE FUNCTION f() RETURNS INT DETERMINISTIC BEGIN INSERT INTO hits VALUES (); RETURN 1; END"
        )
        source.sql("CREATE VIEW v (a) AS SELECT ROUND(1.55, f())")
        source.sql("CREATE VIEW by_hand AS SELECT LEFT('it''s', f()) AS a")
        source.sql("DELETE FROM hits")
        project.ok("pull", "--skip", "by_hand", on=source)
        for each in (source, copy):
            project.ok("upgrade", on=each)
        project.freeze("next", by_hand="CREATE VIEW by_hand AS SELECT LEFT('abc', f()) AS a")
        project.steps("last", before="UPDATE hits SET id = 1")
        for command in ("check", "diff", "pull", "lint", "status", "log"):
            project.run(command, on=source)
            assert source.sql("SELECT * FROM hits") == [], command
        project.ok("check", on=copy)
        assert copy.sql("SELECT a FROM v") == source.sql("SELECT a FROM v")
