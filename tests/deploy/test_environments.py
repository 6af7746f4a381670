"""One project, and places that differ in their databases' names and their events."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifekit.sql.schemas import OWN, mapped
from lifekit.workspace.throwaway import digest
from tests.support.sandbox import LIFEKIT, as_text, finish, spawn
from tests.support.schemas import load

PRODUCTION = """
CREATE TABLE t (n INT);
CREATE TRIGGER logs AFTER INSERT ON t FOR EACH ROW INSERT INTO {audit}.log VALUES ('{audit}.log');
CREATE PROCEDURE counts() SELECT COUNT(*) FROM {shop}.t;
CREATE VIEW seen AS SELECT what FROM {audit}.log;
CREATE EVENT purge_it ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM t;
"""


@pytest.fixture
def places(project, tenants, monkeypatch):
    """Production, its audit, staging and its audit. The project is pulled from the first."""
    shop, audit, stage, stage_audit, _ = tenants
    for each in (audit, stage_audit):
        each.sql("CREATE TABLE log (what TEXT)")
    said = project.ok("pull", on=load(shop, PRODUCTION.format(shop=shop.name, audit=audit.name)))
    assert f"names the database {audit.name}" in said
    monkeypatch.setenv("MYSQL_PWD", stage.url.password or "")
    project.configure(f"""
[tool.lifekit.schemas]
{shop.name} = "DATABASE()"
[tool.lifekit.environments.staging]
targets = ["{as_text(stage.url._replace(password=None))}"]
events = "disabled"
schemas = {{ {audit.name} = "{stage_audit.name}" }}
[tool.lifekit.environments.careless]
""")
    return tenants[:4]


def test_staging_never_reaches_production(project, places, monkeypatch):
    shop, audit, stage, stage_audit = places
    monkeypatch.setenv("LIFEKIT_URL", str(shop))
    said = project.run("upgrade", "--env", "staging").err
    assert stage.name in said.splitlines()[0]
    stage.sql("INSERT INTO t VALUES (1)")
    assert (audit.sql("SELECT * FROM log"), stage.sql("SELECT * FROM seen")) == (
        [],
        [(f"{audit.name}.log",)],
    )
    assert stage.tool("mysql", "-N", stdin="CALL counts()") == "1\n"
    assert stage.sql("SHOW EVENTS")[0][10] == "DISABLED"
    assert "as the environment staging" in project.ok("check", on=stage)
    assert "nothing new" in project.ok("pull", "--env", "staging")
    wider = str(stage).replace(stage.name, f"{stage.name}*")
    for mixed in (("--target", stage, "--target", shop), ("--target", wider)):
        assert "staging lists only a part" in project.refused("upgrade", *mixed)

    stage.sql("ALTER EVENT purge_it ENABLE")
    project.refused("check", "--env", "staging", status=1)
    project.ok("repair", "--env", "staging")
    assert stage.sql("SHOW EVENTS")[0][10] == "DISABLED"

    stage.sql(f"CREATE PROCEDURE hotfix() DELETE FROM {stage_audit.name}.log")
    project.ok("pull", "--env", "staging")
    assert f"`{audit.name}`.log" in project.file("hotfix").read_text()
    project.steps("tidy", after=f"DELETE FROM {audit.name}.log WHERE what <> ''")
    audit.sql("INSERT INTO log VALUES ('kept')")
    project.ok("upgrade", "--env", "staging")
    assert (audit.sql("SELECT * FROM log"), stage_audit.sql("SELECT * FROM log")) == (
        [("kept",)],
        [],
    )


def test_steps_calls_and_dynamic_sql_obey_the_map(project, places):
    _, audit, stage, stage_audit = places
    for each in (audit, stage_audit):
        load(each, f"CREATE TABLE {audit.name} (n INT, KEY w (n))")
    dynamic = f"SET @s = 'INSERT INTO {audit.name}.log VALUES (1)'; PREPARE s FROM @s; EXECUTE s"
    project.write(writes=f"CREATE PROCEDURE writes() BEGIN {dynamic}; END")
    event = "CREATE EVENT e ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' COMMENT 'do' DO DO 1"
    revision = project.steps(
        "t1",
        after=f"DROP INDEX w ON {audit.name}.{audit.name}; {dynamic}; CALL writes(); {event}; ALTER EVENT e ENABLE",
    )
    project.run_first(revision, f"op.execute('INSERT INTO {audit.name}.log VALUES (2)')")
    before = audit.objects()
    assert "by a way that no map follows" in project.refused("upgrade", "--sql", "--env", "staging")
    project.ok("upgrade", "--env", "staging")
    assert (audit.objects(), audit.sql("SELECT * FROM log")) == (before, [])
    assert stage_audit.sql("SELECT * FROM log") == [("2",), ("1",), ("1",)]
    assert [row[10] for row in stage.sql("SHOW EVENTS")] == ["DISABLED"] * 2


@pytest.mark.parametrize("place", ["step", "hidden", "routine"])
def test_what_no_map_can_follow_is_refused(project, places, place):
    audit = places[1]
    name = f"REVERSE('{audit.name[::-1]}')" if place == "hidden" else f"'{audit.name}'"
    text = (
        f"SET @s = CONCAT('INSERT INTO ', {name}, '.log VALUES (1)'); PREPARE s FROM @s; EXECUTE s"
    )
    project.write(
        writes=f"CREATE PROCEDURE writes() BEGIN {text if place == 'routine' else 'DO 1'}; END"
    )
    project.steps("t1", after="DO 1" if place == "routine" else text)
    assert "by a way that no map follows" in project.refused("upgrade", "--env", "staging")
    assert audit.sql("SELECT * FROM log") == []


def test_a_name_from_a_function_is_refused_whichever_changes(project, places):
    text = (
        "SET @s = CONCAT('DELETE FROM ', place(), '.log WHERE 1 = 2'); PREPARE s FROM @s; EXECUTE s"
    )
    place = "CREATE FUNCTION place() RETURNS TEXT NO SQL RETURN {}"
    project.release(
        writes=f"CREATE PROCEDURE writes() BEGIN {text}; END", place=place.format("DATABASE()")
    )
    project.ok("upgrade", "--env", "staging")
    project.release(place=place.format(f"'{places[1].name}'"))
    assert "by a way that no map follows" in project.refused("upgrade", "--env", "staging")


@pytest.mark.parametrize("way", ["USE", "bound"])
def test_no_op_call_gets_past_the_map(project, places, way):
    audit = places[1]
    calls = {
        "USE": [f"op.execute('USE {audit.name}')", "op.execute('INSERT INTO log VALUES (1)')"],
        "bound": [
            f"op.get_bind().exec_driver_sql('SET @s = %s', ('INSERT INTO {audit.name}.log VALUES (1)',))",
            "op.execute('PREPARE s FROM @s'); op.execute('EXECUTE s')",
        ],
    }
    project.run_first(project.steps("t1", after="DO 1"), *calls[way])
    said = project.refused("upgrade", "--env", "staging")
    assert ("USE would" if way == "USE" else "no map follows") in said
    assert audit.sql("SELECT * FROM log") == []


def test_what_a_restored_copy_brings_along_is_not_set_off(project, places):
    _, audit, stage, _ = places
    project.ok("upgrade", "--env", "staging")
    stage.sql(
        f"CREATE TRIGGER own BEFORE INSERT ON t FOR EACH ROW INSERT INTO {audit.name}.log VALUES (1)"
    )
    stage.sql("CREATE EVENT own ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO 1")
    said = project.refused("repair", "--env", "staging", "--relabel", status=1)
    assert ("trigger own" in said, "event own" in said) == (True, True)
    project.steps("t1", after="INSERT INTO t VALUES (1)")
    assert "No file defines the trigger own" in project.refused("upgrade", "--env", "staging")
    assert audit.sql("SELECT * FROM log") == []


def test_a_database_remembers_its_environment(project, places, tenants):
    _, audit, stage, _ = places
    project.configure(f'schemas = {{ {audit.name} = "{audit.name}" }}')
    assert "as the environment staging" in project.ok("upgrade", on=stage.url.set(host="localhost"))
    assert "staging lists this target" in project.refused("upgrade", "--env", "careless", on=stage)
    copy = load(tenants[4], stage.dump("--routines", "--events"))
    for command in ("upgrade", "repair", "pull", "check", "upgrade --env careless"):
        assert "belongs to the environment staging" in project.refused(*command.split(), on=copy)
    project.ok("log", on=copy)
    script = project.run("upgrade", f"{copy.revision()}:head", "--sql", "--env", "careless").out
    assert b"another environment" in copy.attempt("mysql", stdin=script).stderr
    project.ok("repair", "--env", "careless", "--relabel", on=copy)
    assert audit.name in copy.objects()["seen"]
    assert "belongs to the environment careless" in project.refused(
        "check", "--env", "staging", on=copy
    )


def test_what_is_not_mapped_is_refused(project, places, tenants):
    said = project.refused("upgrade", "--env", "careless", on=tenants[4])
    assert f"reach the database {places[1].name}, which" in said
    project.write(far="CREATE PROCEDURE elsewhere.far() DO 1")
    assert "into the target's database instead" in project.ok("revision")
    project.configure('targets = ["mysql://deploy:secret@127.0.0.1/shop"]')
    said = project.refused("check", "--env", "careless")
    assert ("MYSQL_PWD" in said, "secret" in said) == (True, False)


def test_throwaway_databases_get_a_stand_in(project, places):
    shop, audit, *_ = places
    assert "[tool.lifekit.stand_ins]" in project.refused("rehearse", on=shop, status=1)
    (project.path / "audit.sql").write_text(f"USE {audit.name};\nCREATE TABLE log (what TEXT);")
    project.configure(f'[tool.lifekit.stand_ins]\n{audit.name} = "audit.sql"')
    assert "passed" in project.ok("rehearse", on=shop)
    (project.path / "tests").mkdir()
    test = f"INSERT INTO t VALUES (1);\nSELECT COUNT(*) FROM {audit.name}.log;  -- gives: 1\n"
    (project.path / "tests" / "test_log.sql").write_text(f"-- test: a\n{test}-- test: b\n{test}")
    outcome = finish(spawn(*LIFEKIT, "test", "--url", shop, cwd=project.path))
    for (name,) in shop.sql("SHOW DATABASES LIKE %s", f"%{digest(project.path.resolve())}%"):
        shop.sql(f"DROP DATABASE {name}")
    assert (outcome[0], audit.sql("SELECT * FROM log")) == (0, []), outcome


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SELECT a.t.n, a.f(1) FROM `a` . t", "SELECT `b`.t.n, `b`.f(1) FROM `b` . t"),
        ("SELECT a.n, 'a.t' FROM t AS a -- a.t", "SELECT a.n, 'a.t' FROM t AS a -- a.t"),
        ("SELECT a.n FROM a.t a", "SELECT a.n FROM `b`.t a"),
        ('INSERT INTO "a"."t" VALUES ("a.t")', 'INSERT INTO `b`."t" VALUES ("a.t")'),
        ('DROP DATABASE "a"', "DROP DATABASE `b`"),
        ("CALL a.p", "CALL `b`.p"),
        ("GRANT SELECT ON a.* TO r", "GRANT SELECT ON `b`.* TO r"),
        ("UPDATE own.t SET own.t.n = @a.b", "UPDATE t SET t.n = @a.b"),
    ],
)
def test_only_a_qualifier_is_mapped(text, expected):
    assert mapped(text, {"a": "b", "own": OWN}) == expected


@pytest.mark.parametrize(
    "text",
    [
        "CREATE INDEX w ON {}.a (n)",
        "DROP INDEX w ON {}.a",
        "CREATE TABLE a LIKE {}.a",
        "RENAME TABLE a TO {0}.x, {0}.a TO {0}.y",
        "ALTER TABLE a RENAME {}.a",
        "DROP VIEW a, {}.v",
        "GRANT SELECT, UPDATE ON {}.a TO a",
        "DELETE {0}.a FROM {0}.a JOIN t ON a.n = t.n",
        "DELETE FROM a USING {}.a WHERE a.n = 1",
        "SELECT a.n FROM t USE INDEX FOR JOIN (i), {}.a",
        "SELECT NEXTVAL({0}.s), NEXT VALUE FOR {0}.s, a.n FROM a",
        "CREATE TRIGGER g AFTER INSERT ON {}.a FOR EACH ROW UPDATE a SET a.n = 1",
        "BEGIN DROP DATABASE IF EXISTS {0}; SHOW TABLES FROM {0}; SHOW COLUMNS FROM a; END",
        "BEGIN INSERT INTO a VALUES ('FROM a.t'); PREPARE s FROM 'SELECT a.n FROM {}.a'; END",
    ],
)
def test_a_name_that_also_stands_alone_is_mapped_where_it_is_a_database(text):
    assert mapped(text.format("a"), {"a": "b"}) == text.format("`b`")


@given(st.text("a.t `;\n,(", max_size=12))
def test_no_string_or_comment_is_mapped(inside):
    text = f"SELECT '{inside}' /* {inside} */ FROM {{}}.t"
    assert mapped(text.format("a"), {"a": "b"}) == text.format("`b`")
