"""From a live database to a project, and from there to another database."""

import json
import sys

import pytest

from tests.support.sandbox import Sandbox, as_text, finish, spawn
from tests.support.schemas import described, load


@pytest.fixture
def shop(project, empty):
    project.ok("pull", on=load(empty))
    project.ok("upgrade", on=empty)
    return empty


def test_adoption_touches_nothing_and_the_files_rebuild_it_all(project, empty, other):
    load(empty)
    caller = empty.account("EXECUTE ON PROCEDURE {db}.total")
    before = described(empty, with_times=True), empty.sql(f"SHOW GRANTS FOR {caller.username}")
    project.ok("pull", on=empty)
    assert "Nothing to freeze" in project.ok("revision")
    assert "Adopted" in project.ok("upgrade", on=empty)
    assert "All 10 objects match" in project.ok("check", on=empty)
    assert "nothing new" in project.ok("pull", on=empty)
    assert (
        described(empty, with_times=True),
        empty.sql(f"SHOW GRANTS FOR {caller.username}"),
    ) == before

    project.ok("upgrade", on=other)
    project.ok("check", on=other)
    assert described(other) == described(empty)
    assert other.tool("mysql", "-N", stdin="CALL total(); CALL legacy()") == "12\t\\\\\t0\nC3A9\n"


def test_a_script_and_the_mysql_client_make_the_same_of_the_files(project, shop, other, server_url):
    script = project.run("upgrade", "--sql").out
    assert described(load(other, script)) == described(shop)
    project.ok("check", on=other)
    other.sql("DROP PROCEDURE total")
    other.sql("DROP PROCEDURE legacy")
    for name in ("total", "legacy"):
        load(other, project.file(name).read_text(encoding="utf-8"))
    assert described(other) == described(shop)
    with Sandbox(server_url) as unadopted, pytest.raises(AssertionError, match="exists already"):
        load(load(unadopted), script)


def test_a_downgrade_drops_neither_what_it_adopted_nor_rows(project, shop, other):
    before = described(shop, with_times=True)
    with pytest.raises(AssertionError, match="only adopted"):
        load(shop, project.run("downgrade", "head:base", "--sql", "--drop-tables").out)
    for _ in range(2):
        assert "Left in place" in project.ok("downgrade", "-1", on=shop)
        assert described(shop, with_times=True) == before
        project.ok("upgrade", on=shop)
    project.ok("downgrade", "base", "--drop-adopted", on=shop)
    assert described(shop) == set()

    project.ok("upgrade", on=other)
    other.sql("INSERT INTO customers (name) VALUES ('a')")
    before = described(other)
    assert "--drop-tables" in project.refused("downgrade", "base", on=other)
    assert described(other) == before
    project.ok("downgrade", "base", "--drop-tables", on=other)
    assert described(other) == set()


def test_an_adopted_object_outlives_being_dropped_and_restored(project, shop):
    before = described(shop)
    project.release(shop, legacy=None, **{"views/big": None, "events/sweep": None})
    assert not any(row[1] in ("legacy", "big", "sweep") for row in described(shop))
    project.ok("downgrade", "base", on=shop)
    assert described(shop) == before


def test_hand_written_files_adopt_what_they_made(project, empty):
    script = """
        CREATE VIEW v AS SELECT COUNT(*) FROM t WHERE n != 0;
        CREATE FUNCTION f() RETURNS BOOLEAN NO SQL RETURN TRUE;
        CREATE EVENT e ON SCHEDULE EVERY 2 HOUR DISABLE DO DO 1;
    """
    load(empty, f"CREATE TABLE t (n INT); SET sql_mode = 'PIPES_AS_CONCAT'; {script}")
    before = described(empty, with_times=True)
    project.release(empty, everything=script)
    assert described(empty, with_times=True) == before
    project.ok("check", on=empty)


def test_another_text_under_the_same_name_is_not_adopted(project, empty):
    empty.sql("CREATE PROCEDURE p() SELECT 'theirs'")
    project.release(p="CREATE PROCEDURE p() SELECT 'ours'")
    refusal = project.refused("upgrade", on=empty)
    assert all(part in refusal for part in ("+SELECT 'theirs'", "lifekit pull", "--overwrite"))
    assert empty.sql("SHOW TABLES") == []
    project.ok("upgrade", "--overwrite", on=empty)
    assert "SELECT 'theirs'" in project.ok("log", on=empty)


def test_a_replacement_keeps_mode_and_definer_and_a_downgrade_restores_them(project, empty):
    owner = empty.account("ALL ON {db}.*")
    load(
        empty,
        f"SET sql_mode = 'PIPES_AS_CONCAT'; CREATE DEFINER = {owner.username} PROCEDURE p() SELECT 1||2",
    )

    def facts():
        definer = (
            "SELECT DEFINER FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()"
        )
        return empty.tool("mysql", "-N", stdin="CALL p()").strip(), empty.value(definer)

    project.release(empty, p="CREATE PROCEDURE p() SELECT 1||2")
    project.release(p="CREATE PROCEDURE p() SELECT 1||3")
    first = project.alembic("history")[1].split()[0]
    with pytest.raises(AssertionError, match="would change the definer"):
        load(empty, project.run("upgrade", f"{first}:head", "--sql").out)
    project.ok("upgrade", on=empty)
    assert facts() == ("13", f"{owner.username}@%")
    project.release(
        empty, p="SET sql_mode = ''; CREATE DEFINER = CURRENT_USER PROCEDURE p() SELECT 1||4"
    )
    assert facts() == ("1", empty.value("SELECT CURRENT_USER()"))
    project.ok("downgrade", "-1", on=empty)
    assert facts() == ("13", f"{owner.username}@%")
    project.ok("check", on=empty)


def test_pasting_a_bare_body_over_a_pulled_file_keeps_its_mode_everywhere(project, shop, other):
    project.release(shop, total="CREATE PROCEDURE total() SELECT 3||4")
    project.ok("upgrade", on=other)
    assert [each.tool("mysql", "-N", stdin="CALL total()") for each in (shop, other)] == [
        "34\n"
    ] * 2
    assert "Nothing to freeze" in project.ok("revision")


def test_definers_are_mapped_for_each_environment(project, empty, other, role):
    project.release(p="CREATE DEFINER = app@'10.%' PROCEDURE p() DO 1")
    assert '"app@10.%" = "CURRENT_USER"' in project.refused("upgrade", on=empty)
    staging = empty.account("ALL ON {db}.*").username
    project.configure(
        f'[tool.lifekit.definers]\n"app@10.%" = "CURRENT_USER"\n'
        f'[tool.lifekit.environments.staging.definers]\n"app@10.%" = "{staging}"'
    )
    assert "staging" in project.refused("upgrade", "--env", "stagign", on=empty)
    deployer = role(empty, "deployer")
    assert "may not give it" in project.refused("upgrade", "--env", "staging", on=deployer)
    project.ok("upgrade", "--env", "staging", on=empty)
    project.ok("check", "--env", "staging", on=empty)
    deployer = role(other, "deployer")
    project.ok("upgrade", on=deployer)
    project.ok("check", on=deployer)
    assert f"`{staging}`@" in empty.objects()["p()"][1]
    assert f"`{deployer.username}`@" in other.objects()["p()"][1]


def test_pull_brings_in_hotfixes_and_keeps_local_edits(project, shop, other):
    project.edit("broken", "long_gone", "customers")
    project.edit("functions/total", "n * 2", "n * 5")
    load(
        shop,
        """
        DROP FUNCTION total; CREATE FUNCTION total(n INT) RETURNS INT DETERMINISTIC RETURN n * 3;
        CREATE OR REPLACE VIEW big AS SELECT id FROM Orders;
        CREATE TRIGGER zero BEFORE INSERT ON Orders FOR EACH ROW PRECEDES z_first SET @a = 1;
        DROP PROCEDURE legacy;
        """,
    )
    assert "Kept your edit of the function total" in project.refused("pull", on=shop, status=1)
    assert "n * 5" in project.file("functions/total").read_text(encoding="utf-8")
    assert "customers" in project.file("broken").read_text()
    assert not project.file("legacy").exists()

    project.ok("pull", "--overwrite", on=shop)
    live = described(shop)
    project.release(shop)
    project.ok("check", on=shop)
    project.ok("upgrade", on=other)
    routines = lambda rows: {row for row in rows if row[0] != "COLUMNS"}  # noqa: E731
    assert routines(described(shop)) == routines(live) == routines(described(other))


def test_pull_edits_one_object_of_a_shared_file_in_place(project, empty):
    project.release(empty, both="-- ours\nCREATE PROCEDURE a() DO 1;\nCREATE PROCEDURE b() DO 2;\n")
    load(empty, "DROP PROCEDURE a; SET sql_mode = 'ANSI'; CREATE PROCEDURE a() DO 3")
    mode = empty.objects()["b()"][0]
    project.ok("pull", on=empty)
    assert project.ok("revision").count("replace procedure") == 1
    project.ok("upgrade", on=empty)
    assert (empty.objects()["a()"][1][-4:], empty.objects()["b()"][0]) == ("DO 3", mode)


def test_another_projects_version_table_and_the_collation_are_respected(project, empty, other):
    load(
        empty,
        "ALTER DATABASE COLLATE latin1_bin; CREATE TABLE alembic_version AS SELECT 'theirs' version_num",
    )
    load(empty, "CREATE PROCEDURE p(a CHAR(1)) DO 1")
    project.ok("pull", on=empty)
    project.ok("upgrade", on=empty)
    assert empty.sql("SELECT * FROM alembic_version") == [("theirs",)]
    other.sql(f"DROP DATABASE {other.name}")
    project.ok("upgrade", on=other)
    other.sql(f"USE {other.name}")
    assert described(other) == described(empty)


def test_an_account_that_sees_only_some_objects_cannot_pull(project, empty):
    refusal = project.refused("pull", on=load(empty).account("SELECT ON {db}.*"))
    assert "TRIGGER, EVENT" in refusal
    assert "cannot read it" in project.refused("pull", on=empty.account("ALL ON {db}.*"))
    assert [path.name for path in (project.path / "procedures").iterdir()] == [".gitkeep"]


def test_the_servers_own_sys_schema_is_pulled_and_rebuilt(project, empty):
    """Only read. Adopting is tried on the copy, so that sys itself is never written to."""
    with Sandbox(empty.server_url, "sys", borrowed=True) as sys_schema:
        project.ok("pull", on=sys_schema)
        empty.sql(f"DROP DATABASE {empty.name}")
        project.ok("upgrade", on=empty)
        empty.sql(f"USE {empty.name}")
        ours, theirs = (
            {row for row in described(each) if row[0] != "COLUMNS"} for each in (empty, sys_schema)
        )
    assert len(ours) > 200
    assert ours == theirs
    empty.sql("DROP TABLE lk_objects, lk_log, alembic_version")
    before = described(empty, with_times=True)
    assert "Adopted" in project.ok("upgrade", on=empty)
    assert described(empty, with_times=True) == before
    assert json.loads(project.run("check", "--json", on=empty).out)["findings"] == []


def test_plain_alembic_works_from_a_subfolder_and_loads_no_game(project, empty):
    project.release(p="CREATE PROCEDURE p() DO 1")
    assert project.alembic("-x", f"url={as_text(empty.url)}", "upgrade", "head")[0] == 0
    program = (
        "import sys; from lifekit import cli; "
        "print([cli.run([c, '--url', sys.argv[1]]) for c in ('upgrade', 'check', 'repair')], "
        "*sys.modules)"
    )
    out = finish(spawn(sys.executable, "-c", program, empty, cwd=project.path / "procedures"))[1]
    assert "[0, 0, 0]" in out
    game = ("life", "board", "history", "generation", "patterns", "render", "verify")
    assert [name for name in game if f"lifekit.{name}" in out.split()] == []
