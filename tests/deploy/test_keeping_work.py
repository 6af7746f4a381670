"""A script keeps a hotfix, a kill keeps an object, and a rollback keeps others' grants."""

import contextlib
import re

import pytest

from tests.deploy.test_joining import join, plain_url
from tests.support.relay import recording
from tests.support.sandbox import LIFEKIT, Sandbox, as_text, finish, spawn, wait_for
from tests.support.schemas import load

OBJECTS = {
    "p": "CREATE PROCEDURE p(a VARCHAR(9)) BEGIN /* it's é */ SELECT '😀a\\n''b', {}; END",
    "f": "CREATE FUNCTION f() RETURNS INT NO SQL RETURN {}",
    "v": "CREATE VIEW v AS SELECT id + {} AS n FROM t",
    "g": "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.id = {}",
    "e": "CREATE EVENT e ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO {}",
}


def versions(number):
    return {name: text.format(number) for name, text in OBJECTS.items()}


def test_a_script_stops_at_a_hotfix(project, either_url):
    project.write(**versions(1))
    project.steps("one", before="CREATE TABLE t (id INT PRIMARY KEY)")
    project.freeze("two", **versions(2) | {"f": None})
    script = project.run("upgrade", "one:two", "--sql").out
    with Sandbox(either_url) as sandbox:
        project.ok("upgrade", "one", on=sandbox)
        for text in (*versions(7).values(), versions(1)["p"].replace("(9)", "(20)")):
            sandbox.sql(f"DROP {' '.join(text.split('(')[0].split()[1:3])}")
            sandbox.sql(text)
            stopped = sandbox.attempt("mysql", "--comments", stdin=script).stderr.decode()
            assert f"STOP: the live {text.split()[1].lower()}" in stopped
            project.ok("repair", on=sandbox)
        for hotfix in (
            "ALTER EVENT e DISABLE",
            "ALTER EVENT e ON COMPLETION PRESERVE",
            "ALTER EVENT e ON SCHEDULE EVERY 1 DAY STARTS '2037-02-02'",
            f"DO SLEEP(1); DROP PROCEDURE p;\nDELIMITER //\n{versions(1)['p'].replace('😀', '😡')}",
        ):
            load(sandbox, hotfix)
            assert b"STOP: the live" in sandbox.attempt("mysql", "--comments", stdin=script).stderr
            project.ok("repair", on=sandbox)
        load(sandbox, script)
        project.ok("check", on=sandbox)
        sandbox.sql("CREATE OR REPLACE VIEW v AS SELECT 4711 AS n")
        load(sandbox, project.run("downgrade", "two:one", "--sql", "--overwrite").out)
        assert "4711" in project.ok("log", on=sandbox)


def test_the_boards_upgrade_stops_at_a_hotfix(empty, lifekit):
    empty.upgrade("0007").sql("CREATE OR REPLACE VIEW LastGen AS SELECT x, y, gen FROM cells")
    assert (
        b"STOP: the live view LastGen"
        in empty.attempt(
            "mysql", "--comments", stdin=lifekit("upgrade", "0007:head", "--sql").out
        ).stderr
    )
    assert ("--overwrite" in lifekit("upgrade", on=empty).err, empty.revision()) == (True, "0007")
    assert lifekit("upgrade", "--overwrite", on=empty).status == 0
    assert "overwrote the view LastGen" in lifekit("log", on=empty).out


@pytest.mark.parametrize("name", ["p", "g"])
@pytest.mark.parametrize("driver", [None, "pymysql"])
def test_a_kill_straight_after_the_drop_leaves_the_object_there(folder, empty, name, driver):
    empty.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    drop, process = (
        b"DROP PROCEDURE IF EXISTS `p`" if name == "p" else b"DROP TRIGGER IF EXISTS `g`",
        None,
    )

    if empty.is_mariadb and name == "p":
        drop = b"CREATE OR REPLACE"

    def cut(data):
        """Nothing that is sent after the DROP's packet arrives."""
        if drop in data:
            process.kill()
        return drop in data

    with recording(empty.url.update_query_dict({"ssl_disabled": "true"}), last=cut) as (url, _):
        join(folder, plain_url(empty, driver)) if driver else folder.ok("init")
        folder.release(empty, **{name: versions(1)[name]})
        folder.release(**{name: versions(2)[name]})
        if driver:
            ini = folder.path / "alembic.ini"
            ini.write_text(
                re.sub(
                    r"(?m)^(sqlalchemy.url = .*:)\d+/.*",
                    rf"\g<1>{url.port}/{empty.name}?ssl_disabled=true",
                    ini.read_text(),
                )
            )
        process = spawn(*LIFEKIT, "upgrade", *["--url", as_text(url)] * (not driver))
        assert finish(process)[0] == -9
    wait_for(
        lambda: (
            not empty.sql(
                "SELECT 1 FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND ID <> CONNECTION_ID()"
            )
        )
    )
    assert empty.sql(
        "SHOW TRIGGERS" if name == "g" else "SHOW PROCEDURE STATUS WHERE Db = DATABASE()"
    )
    folder.ok("upgrade", on=empty)
    folder.ok("check", on=empty)


def test_taking_a_grant_back_leaves_those_on_columns(project, either_url, role):
    with Sandbox(either_url) as sandbox:
        user, deployer = sandbox.account().username, role(sandbox, "deployer")
        project.freeze("one", v="CREATE VIEW v AS SELECT 1 AS a, 2 AS b")
        project.ok("upgrade", on=deployer)
        sandbox.sql(f"GRANT SELECT (a) ON v TO {user}")
        before = sandbox.sql(f"SHOW GRANTS FOR {user}")
        project.freeze("two", grants=f"GRANT SELECT ON v TO {user}")
        project.ok("upgrade", on=deployer)
        assert (
            b"STOP"
            in sandbox.attempt(
                "mysql", stdin=project.run("downgrade", "two:one", "--sql").out
            ).stderr
        )
        project.ok("downgrade", "one", on=deployer)
        assert sandbox.sql(f"SHOW GRANTS FOR {user}") == before


@pytest.mark.parametrize("by_hand", [None, "CREATE PROCEDURE p() DO 7"])
def test_a_routine_that_was_dropped_by_hand_gets_its_grants_again(project, empty, by_hand):
    grant = f"GRANT EXECUTE ON PROCEDURE p TO {empty.account().username}"
    project.release(empty, p=f"CREATE PROCEDURE p() DO 1; {grant}")
    load(empty, f"DROP PROCEDURE p; {by_hand or ''}")
    project.release(p=f"CREATE PROCEDURE p() DO 2; {grant}")
    project.ok("upgrade", "--overwrite", on=empty)
    project.ok("check", on=empty)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tool = {black = {line-length = 99}}\n", "sets `tool` as a value"),
        ("tool = 3\n", "sets `tool` as a value"),
        ('[tool.lifekit.definers]\n"*" = "CURRENT_USER"\n', "folder of migrations is missing"),
    ],
)
def test_init_refuses_a_configuration_that_it_cannot_extend(lifekit, tmp_path, text, cause):
    (folder := tmp_path / "new").mkdir()
    (folder / "pyproject.toml").write_text(text)
    with contextlib.chdir(folder):
        outcome = lifekit("init")
    assert outcome.status == 2 and cause in outcome.err
    assert [each.read_text() for each in folder.iterdir()] == [text]
