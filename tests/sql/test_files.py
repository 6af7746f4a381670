"""Files as people and their tools write them."""

import json
import re
import shutil

import pytest

from lifekit.deploy.commands.init import set_option
from lifekit.deploy.project import find
from tests.support.sandbox import ROOT
from tests.support.schemas import described, load

SOURCES = ROOT / "tests" / "data" / "sources"
CASES = json.loads((SOURCES / "expected.json").read_text())
RESAVED = {
    "as it is": str.encode,
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "Notepad": lambda text: f"{text}\n\n".replace("\n", "\r\n").encode("cp1252"),
}


@pytest.mark.parametrize("way", RESAVED)
def test_each_case_gives_what_the_mysql_client_gives(project, empty, way):
    load(empty, (SOURCES / "tables.sql").read_text())
    cases = {name: case for name, case in CASES.items() if "f()" not in case["query"]}
    for name in cases:
        shutil.copytree(SOURCES / name, project.path / "procedures" / name)
    for file in project.path.glob("procedures/*/*.sql"):
        file.write_bytes(RESAVED[way](file.read_bytes().decode()))
    project.release(empty)
    project.ok("check", on=empty)
    for name, case in cases.items():
        assert empty.tool("mysql", "-N", stdin=case["query"]).strip() == case["gives"], name


@pytest.mark.parametrize("name", [name for name in CASES if "f()" in CASES[name]["query"]])
def test_what_frames_an_export_is_passed_over(project, empty, name):
    shutil.copy(SOURCES / name / "f.sql", project.file("f"))
    assert "Warning" not in project.release(empty)
    project.ok("check", on=empty)
    assert empty.tool("mysql", "-N", stdin=CASES[name]["query"]).strip() == CASES[name]["gives"]
    assert "Nothing to freeze" in project.ok("revision")
    assert empty.sql("SHOW DATABASES LIKE 'casedb'") == []


@pytest.mark.parametrize("end", ["\r", "\r\r\n", "\r\n"])
def test_odd_line_ends_are_neither_refused_nor_an_edit(project, empty, end):
    lines = [
        "-- Eight",
        "CREATE FUNCTION f() RETURNS INT NO SQL",
        "BEGIN -- so",
        "RETURN 8;",
        "END",
    ]
    project.release(empty, f=end.join(lines) + "\n")
    assert empty.value("SELECT f()") == 8
    project.write(f="\n".join(lines))
    assert "Nothing to freeze" in project.ok("revision")


def test_other_tools_preambles(project, empty):
    project.release(
        empty,
        sqlyog="""
            /*!40101 SET NAMES utf8 */; /*!40101 SET SQL_MODE=''*/;
            CREATE DATABASE /*!32312 IF NOT EXISTS*/`shop` /*!40100 DEFAULT CHARACTER SET latin1 */;
            USE `shop`;
            SET GLOBAL log_bin_trust_function_creators = 1, @was = CONCAT(1, 2);
            /*!50003 DROP FUNCTION IF EXISTS `a` */;
            DELIMITER $$
            /*!50003 CREATE FUNCTION `a`() RETURNS int NO SQL BEGIN RETURN 1; END */$$
            DELIMITER ;
        """,
        liquibase="--liquibase formatted sql\n--changeset x:b endDelimiter:/\n"
        "CREATE FUNCTION b() RETURNS INT NO SQL BEGIN RETURN 4 / 2; END\n/\n--rollback DROP FUNCTION b\n",
    )
    assert empty.sql("SELECT a(), b(), @@log_bin_trust_function_creators") == [(1, 2, 0)]


def test_a_dump_holds_each_routine_in_its_own_character_set(project, empty):
    words = {"cp1251": "Привет", "sjis": "表示", "utf8mb4": "сё😀", "koi8r": "Мир"}
    form = (
        "/*!50003 SET @saved = @@character_set_client */; /*!50003 SET character_set_client = {0} */;\n"
        "CREATE FUNCTION f_{0}() RETURNS TEXT CHARSET utf8mb4 NO SQL RETURN '{1}';\n"
        "/*!50003 SET character_set_client = @saved */;\n"
    )
    codecs = {"utf8mb4": "utf-8", "koi8r": "koi8-r"}
    dump = b"".join(form.format(n, w).encode(codecs.get(n, n)) for n, w in words.items())
    project.release(empty, dump=dump)
    assert {name: empty.value(f"SELECT f_{name}()") for name in words} == words
    project.ok("check", on=empty)


def test_a_mysqldump_file_deploys_whole(project, empty, other):
    load(empty)
    tables = empty.dump(
        "--no-data",
        "--skip-triggers",
        "--ignore-table",
        f"{empty.name}.big",
        "--ignore-table",
        f"{empty.name}.total",
        "--ignore-table",
        f"{empty.name}.z_base",
    )
    load(other, tables)
    # Its CREATE TABLE statements are the one thing that has to go.
    dump = empty.dump("--no-data", "--routines", "--events")
    project.write(dump=dump)
    assert re.search("dump.sql, line.*lifekit pull", project.refused("revision"))
    empty.sql("INSERT INTO customers (name) VALUES ('a')")
    project.write(dump=empty.dump("--routines", "--databases"))
    assert re.search("dump.sql, line.*lifekit pull", project.refused("revision"))
    project.release(other, dump=re.sub(r"(?ms)^CREATE TABLE .*?;$", "", dump))
    project.ok("check", on=other)
    without_comments = lambda rows: {row for row in rows if row[:2] != ("ROUTINES", "total")}  # noqa: E731
    assert without_comments(described(other)) == without_comments(described(empty))


def test_workbench_and_editors_without_a_delimiter(project, empty):
    project.release(
        empty,
        workbench="""
            SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='TRADITIONAL';
            USE `mydb`
            CREATE TABLE IF NOT EXISTS `mydb`.`v` (`id` INT);
            SHOW WARNINGS;
            DROP TABLE IF EXISTS `mydb`.`v`;
            CREATE  OR REPLACE VIEW `mydb`.`v` AS SELECT `mydb`.`twice`(4) AS id;
            SET SQL_MODE=@OLD_SQL_MODE;
        """,
        editor="""
            CREATE FUNCTION twice(n INT) RETURNS INT NO SQL
            BEGIN IF n THEN RETURN n * 2; END IF; RETURN 0; END;
            DROP PROCEDURE IF EXISTS p;
            CREATE PROCEDURE p() BEGIN SET sql_mode = 'ANSI'; SELECT "x" /*!80000 + 10 */; END;
            CREATE DEFINER = CURRENT_USER() VIEW w AS SELECT id FROM v;
        """,
    )
    assert empty.sql("SELECT * FROM w") == [(8,)]
    project.ok("check", on=empty)


@pytest.mark.parametrize("user", ["invoker", "event"])
def test_a_definer_named_like_a_keyword(project, private, user):
    private.sql(f"CREATE USER {user}@localhost")
    try:
        private.sql(f"GRANT SELECT ON {private.name}.* TO {user}@localhost")
        project.release(
            private,
            v=f"CREATE DEFINER={user}@localhost VIEW v AS SELECT 1 AS n",
            p=f"CREATE DEFINER={user}@localhost PROCEDURE p() DO 1",
        )
        assert "All 2 objects" in project.ok("check", on=private)
    finally:
        private.sql(f"DROP USER {user}@localhost")


def test_views_are_ordered_up_and_down(project, empty):
    empty.sql("CREATE TABLE t (x INT)")

    def views(column):
        return {
            "a_top": f"CREATE VIEW a_top AS SELECT {column} FROM t, (z_base) WHERE uno({column})",
            "z_base": f"CREATE VIEW z_base AS SELECT x AS {column}, x AS a_top FROM t",
        }

    project.release(
        empty, one="CREATE FUNCTION uno(n INT) RETURNS INT NO SQL RETURN 1", **views("p")
    )
    project.release(empty, **views("q"))
    project.ok("downgrade", "-1", on=empty)
    assert empty.sql("SELECT p FROM a_top") == []
    project.ok("downgrade", "base", on=empty)
    assert {row[1] for row in described(empty)} == {"t"}


def test_changing_only_a_names_letter_case_leaves_one_object(project, empty):
    def names():
        return sorted(row[1] for row in described(empty) if row[0] in ("VIEWS", "ROUTINES"))

    project.release(empty, a="CREATE VIEW sides AS SELECT 1 n; CREATE PROCEDURE go() DO 1")
    project.release(empty, a="CREATE VIEW Sides AS SELECT 1 n; CREATE PROCEDURE Go() DO 1")
    assert names() == ["Go", "sides" if empty.value("SELECT @@lower_case_table_names") else "Sides"]
    project.ok("check", on=empty)
    project.ok("downgrade", "-1", on=empty)
    assert names() == ["go", "sides"]


def trigger(name, clause="", mark=None):
    return (
        f"CREATE TRIGGER {name} BEFORE INSERT ON t FOR EACH ROW {clause} "
        f"SET NEW.trail = CONCAT(NEW.trail, '{mark or name}');"
    )


@pytest.mark.parametrize("by_script", [False, True])
def test_triggers_keep_their_order_up_and_down(project, empty, by_script):
    empty.sql("CREATE TABLE t (trail TEXT)")
    history = [
        ({"a": trigger("a", "FOLLOWS b"), "b": trigger("b"), "c": trigger("c")}, "bac"),
        ({"b": trigger("b", mark="B"), "d": trigger("d", "PRECEDES c")}, "Badc"),
        ({"b": trigger("b", "FOLLOWS c", "B")}, "dcBa"),
        ({"d": None, "a": trigger("a", "FOLLOWS b", "A")}, "cBA"),
    ]

    def move(command, span):
        if by_script:
            load(empty, project.run(command, span, "--sql").out)
        else:
            project.ok(command, span.partition(":")[2], on=empty)
        project.ok("check", on=empty)
        empty.sql("TRUNCATE t")
        empty.sql("INSERT INTO t VALUES ('')")
        return empty.value("SELECT trail FROM t")

    for number, (files, order) in enumerate(history):
        project.write(**files)
        project.ok("revision", "--rev-id", f"r{number}")
        assert move("upgrade", f"{f'r{number - 1}' if number else 'base'}:r{number}") == order
    for number in (2, 1, 0):
        assert move("downgrade", f"r{number + 1}:r{number}") == history[number][1]
    project.write(b=None)
    assert "FOLLOWS b, which no file creates" in project.refused("revision")


def test_merged_branches_that_both_changed_an_object_need_settling(project, empty):
    def procedure(n):
        return f"CREATE PROCEDURE p() SELECT {n}"

    def result():
        return empty.tool("mysql", "-N", stdin="CALL p()").strip()

    versions = project.path / "migrations" / "versions"
    for name, n in (("root", 0), ("left", 1), ("right", 2)):
        project.write(p=procedure(n))
        project.ok("revision", "--rev-id", name)
        if name == "left":
            aside = next(versions.glob("left*")).rename(project.path / "left.py")
    aside.rename(versions / aside.name)
    project.ok("upgrade", "left", on=empty)
    assert project.alembic("merge", "heads", "--rev-id", "merged")[0] == 0
    assert "Two branches both changed the procedure p" in project.refused("upgrade", on=empty)
    assert result() == "1"
    project.release(empty)
    assert result() == "2"
    project.ok("check", on=empty)
    project.ok("downgrade", "root", on=empty)
    assert result() == "0"


def test_an_unsettled_git_conflict_is_not_frozen(project):
    conflict = "<<<<<<< HEAD\nDO 1;\n=======\nDO 2;\n>>>>>>> theirs\n"
    for rest in ("END", "DO 3; END"):
        project.write(p=f"CREATE PROCEDURE p() BEGIN\n{conflict}{rest}")
        assert "p.sql, line 2: a git conflict" in project.refused("revision")
    project.write(p=f"CREATE PROCEDURE p() SELECT '\n{conflict}' /*\n{conflict}*/")
    (step := project.path / "step.sql").write_text(f"DO 0;\n{conflict}")
    assert "step.sql, line 2: a git conflict" in project.refused("revision", "--before", step)
    assert list(project.path.glob("migrations/*/*.py")) == []
    project.ok("revision")


def test_the_binary_log_is_named_where_it_forbids_a_function_or_trigger(project, private, role):
    private.sql("CREATE TABLE t (trail TEXT)")
    deployer = role(private, "deployer")
    project.release(t=trigger("t"))
    assert "log_bin_trust_function_creators" in project.refused("upgrade", on=deployer)
    project.release(f="CREATE FUNCTION f() RETURNS INT RETURN 1")
    assert "DETERMINISTIC" in project.refused("upgrade", on=private)
    assert list(private.objects()) == ["t"]
    with private.globally(log_bin_trust_function_creators=1):
        project.ok("upgrade", on=deployer)
        project.release(
            deployer, t=trigger("t", mark="T"), f="CREATE FUNCTION f() RETURNS INT RETURN 2"
        )
        project.ok("check", on=deployer)


def test_a_projects_errors_never_speak_of_colonies(project, empty):
    project.release(e="CREATE EVENT e ON SCHEDULE EVERY 9223372036854775807 + 1 DAY DO DO 1")
    refusal = project.refused("upgrade", on=empty)
    assert "out of range" in refusal
    assert "colony" not in refusal


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[tool.lifekit", "Cannot read"), ("[tool.lifekit]\nsqlmode = ''", "unknown key 'sqlmode'")],
)
def test_a_bad_configuration_is_explained(folder, text, cause):
    (folder.path / "pyproject.toml").write_text(text)
    assert cause in folder.refused("revision")


def test_init_keeps_what_is_there_and_other_commands_need_it(folder):
    assert "lifekit init" in folder.refused("pull")
    assert "lifekit init" in folder.refused("revision")
    (folder.path / "pyproject.toml").write_text('[project]\nname = "shop"')
    (folder.path / "migrations").mkdir()
    (folder.path / "migrations" / "0001_initial.py").touch()
    assert "--migrations" in folder.refused("init")
    folder.ok("init", "--migrations", "db")
    assert "already" in folder.ok("init")
    assert (folder.path / "pyproject.toml").read_text().startswith('[project]\nname = "shop"\n')
    folder.release(p="CREATE PROCEDURE p() DO 1")
    assert "PROCEDURE `p`" in folder.run("upgrade", "--sql").out


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_editing_the_configuration_keeps_its_comments_line_ends_and_encoding(folder, codec, end):
    file, theirs = folder.path / "pyproject.toml", '# café\n[project]\nname = "shop"  # ours\n'
    file.write_text(theirs, codec, newline=end)
    folder.ok("init", "--migrations", "db😀")
    set_option(find(folder.path), "collation", "utf8mb4_bin")
    text = file.read_bytes().decode(codec)
    expected = f'{theirs}\n[tool.lifekit]\ncollation = "utf8mb4_bin"\nmigrations = '
    assert text.startswith(expected.replace("\n", end))
    assert file.read_bytes() == text.encode(codec)
    assert "\n" not in text.replace(end, "")
    assert find(folder.path).migrations.name == "db😀"
