"""What `pull` cannot carry exactly, it names."""

import pytest

from lifekit.server import binaries
from tests.support import servers
from tests.support.sandbox import Sandbox
from tests.support.schemas import described, load


def pull_and_rebuild(project, source, copy):
    said = project.ok("pull", on=source)
    for sandbox in (source, copy):
        project.ok("upgrade", on=sandbox)
        project.ok("check", on=sandbox)
    assert "Nothing to freeze" in project.ok("revision")
    return said


@pytest.mark.parametrize(
    "query",
    [
        "WITH price AS (SELECT n + 100 AS n FROM DB.price) SELECT b.n FROM price a, DB.price b",
        "WITH price (n) AS (SELECT 101) SELECT b.n + price.n - 101 AS n FROM price JOIN DB.price b",
        "WITH RECURSIVE price AS (SELECT n FROM DB.price UNION SELECT n + 1 FROM price WHERE n < 3) "
        "SELECT (SELECT MAX(n) FROM DB.price) AS n FROM price WHERE n = 3",
    ],
)
def test_a_table_that_is_named_like_a_cte_stays_the_table(project, empty, other, query):
    load(empty, "CREATE TABLE price (n INT); INSERT INTO price VALUES (1)")
    empty.sql(f"CREATE VIEW v AS {query.replace('DB', empty.name)}")
    pull_and_rebuild(project, empty, other)
    other.sql("INSERT INTO price VALUES (2)")
    project.release(other, w=f"USE shop; CREATE VIEW w AS {query.replace('DB', 'shop')}")
    assert empty.sql("SELECT n FROM v") == [(1,)]
    assert other.sql("SELECT n FROM v UNION ALL SELECT n FROM w") == [(2,), (2,)]


def test_a_carriage_return_is_carried_or_named(project, empty, other):
    empty.sql("CREATE FUNCTION f() RETURNS TEXT NO SQL\r\nRETURN CONCAT('a\r\nb\\\r\n',\r\n'\r')")
    empty.sql("SET sql_mode = 'NO_BACKSLASH_ESCAPES'")
    empty.sql("CREATE FUNCTION raw() RETURNS TEXT NO SQL RETURN 'a\r\n'")
    assert "Left out the function raw" in pull_and_rebuild(project, empty, other)
    assert other.value("SELECT f()") == "a\r\nb\r\n\r"


def test_what_a_replica_hides_is_named(project, empty):
    replica = "SLAVE" if empty.is_mariadb or empty.value("SELECT VERSION()") < "8.4" else "REPLICA"
    empty.sql(f"CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE ON {replica} DO DO 1")
    said = project.refused("pull", on=empty)
    assert "event e is disabled because this is a replica" in said


def test_an_object_can_be_left_out_by_name(project, empty):
    empty.sql("CREATE PROCEDURE theirs() DO 1")
    owner = empty.account("ALL ON {db}.*")
    empty.client(owner)("CREATE PROCEDURE ours() DO 1")
    assert "--skip theirs" in project.refused("pull", on=owner)
    assert "does not hold" in project.refused("pull", "--skip", "thiers", on=owner)
    assert "Left out the procedure theirs" in project.ok("pull", "--skip", "theirs", on=owner)
    assert [file.stem for file in project.path.glob("procedures/*.sql")] == ["ours"]


@pytest.mark.slow
def test_what_only_mariadb_has(project, tmp_path):
    with (
        servers.embedded(tmp_path / "server", program=servers.mariadbd()) as server,
        Sandbox(server.url()) as source,
        Sandbox(server.url()) as copy,
    ):
        for statement in (
            "CREATE ROLE keeper",
            "GRANT ALL ON *.* TO keeper",
            "CREATE SEQUENCE s START WITH 5 INCREMENT BY 3",
            "CREATE TABLE a (id INT DEFAULT NEXTVAL(s))",
            "CREATE DEFINER = keeper PROCEDURE p() DO 1",
            "CREATE DEFINER = keeper VIEW v AS SELECT 1 AS n",
            "CREATE DEFINER = keeper EVENT e ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO 1",
            "SET sql_mode = ORACLE",
            "CREATE PACKAGE tools AS PROCEDURE one; END",
        ):
            source.sql(statement)
        assert "Left out the package tools" in pull_and_rebuild(project, source, copy)
        copy.sql("INSERT INTO a VALUES (), ()")
        assert (copy.sql("SELECT * FROM a"), source.value("SELECT NEXTVAL(s)")) == ([(5,), (8,)], 5)
        project.edit("events/e", "DO 1", "DO 2")
        project.release(copy, p="CREATE PROCEDURE p() DO 2")
        project.ok("check", on=copy)
        assert "DEFINER=`keeper` PROCEDURE" in copy.objects()["p()"][1]
        project.ok("lint", on=source)


@pytest.mark.slow
def test_what_only_mysql_9_has(project, tmp_path):
    with (
        servers.embedded(tmp_path / "s", program=binaries.install(servers.HOME, "9.6")) as server,
        Sandbox(server.url()) as source,
        Sandbox(server.url()) as copy,
    ):
        head = "RETURNS INT DETERMINISTIC LANGUAGE JAVASCRIPT AS"
        for statement in (
            "CREATE TABLE t (id INT PRIMARY KEY, n INT)",
            f"CREATE FUNCTION js(a INT) {head} $$ // it's\n let x = a--; return x; $$",
            f"CREATE FUNCTION tagged() {head} 'return \"$$;\".length'",
            "CREATE JSON DUALITY VIEW dv AS SELECT JSON_DUALITY_OBJECT('_id': id, 'n': n) FROM t",
            "CREATE LIBRARY lib LANGUAGE JAVASCRIPT AS 'export const a = 1'",
        ):
            source.sql.connection.cmd_query(statement)
        assert "Left out the library lib" in pull_and_rebuild(project, source, copy)
        assert described(copy) == described(source)
        project.edit("functions/js", "return x", "return X")
        project.release(copy)
        project.ok("downgrade", "-1", on=copy)
        assert described(copy) == described(source)
        assert "2 unchecked" in project.ok("lint", on=copy)
        copy.sql("DROP FUNCTION js")
        copy.sql.connection.cmd_query(
            f"CREATE FUNCTION js(a INT) {head} $$ // it's\n let x = a--; return X; $$"
        )
        assert "body differ" in project.refused("check", on=copy, status=1)
