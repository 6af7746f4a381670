"""lifekit inside a project that `alembic init` made."""

import importlib.util
import os
import sys

import pytest
from sqlalchemy import URL

from lifekit.db import target
from tests.support.sandbox import LIFEKIT, as_text, finish, spawn
from tests.support.schemas import load

DRIVERS = ["mysqlconnector", "pymysql"]
# It compiles against a client library, so it is not among the test requirements.
DRIVERS += ["mysqldb"] if importlib.util.find_spec("MySQLdb") else []
MODELS = """
import sqlalchemy as sa
target_metadata = sa.MetaData()
sa.Table("rents", target_metadata, sa.Column("id", sa.Integer, primary_key=True), {columns})
assert context.get_x_argument(as_dictionary=True).get("tenant", "a") == "a"
"""


def plain_url(sandbox, driver):
    login = target.connect_arguments(sandbox.url)
    parts = (login.get(name) for name in ("user", "password", "host", "port"))
    return as_text(URL.create(f"mysql+{driver}", *parts, sandbox.name))


def join(folder, url, template="generic"):
    assert folder.alembic("init", "-t", template, "db")[0] == 0
    ini, env = folder.path / "alembic.ini", folder.path / "db" / "env.py"
    ini.write_text(ini.read_text().replace("driver://user:pass@localhost/dbname", url))
    env.write_text(
        env.read_text().replace(
            "connection=connection,", "connection=connection, version_table='ours',"
        )
    )
    before = env.read_text().splitlines()
    assert "db/env.py: import lifekit.deploy.hook" in folder.ok("init")
    assert [line for line in env.read_text().splitlines() if line not in before] == [
        "import lifekit.deploy.hook  # noqa: F401"
    ]
    return env


def alembic(folder, *arguments):
    status, out, err = folder.alembic(*arguments)
    assert status == 0, out + err
    return out + err


def routines(column):
    return {
        "view": f"CREATE VIEW due AS SELECT {column} FROM rents",
        "trigger": f"CREATE TRIGGER on_{column} BEFORE INSERT ON rents FOR EACH ROW "
        f"SET NEW.{column} = 7",
        "procedure": f"CREATE PROCEDURE pay() SELECT {column}, '100% :é' FROM due",
    }


@pytest.mark.parametrize("driver", DRIVERS)
def test_routines_move_with_the_projects_own_tables(folder, empty, driver):
    env = join(folder, plain_url(empty, driver))
    stock, anyway = env.read_text(), ("-x", "break_callers=true")  # the view is broken for a moment

    def paid():
        return empty.tool(
            "mysql", "-N", stdin="TRUNCATE rents; INSERT INTO rents (id) VALUES (1); CALL pay()"
        )

    for column in ("amount", "cents"):
        models = MODELS.format(columns=f"sa.Column('{column}', sa.Integer)")
        env.write_text(stock.replace("\ntarget_metadata = None", models))
        folder.write(**routines(column))
        alembic(folder, "revision", "--autogenerate", "-m", column)
        if column == "cents":
            assert "destroy the values of rents.amount" in folder.alembic("upgrade", "head")[1]
            revision = next(folder.path.rglob("*_cents.py"))
            consent = "    # lifekit: allow loss\n    op.drop_column"
            revision.write_text(revision.read_text().replace("    op.drop_column", consent))
        assert "INFO  [alembic" in alembic(folder, "-x", "tenant=a", *anyway, "upgrade", "head")
        assert paid() == "7\t100% :é\n"
    alembic(folder, "check")
    folder.write(extra="CREATE PROCEDURE extra() DO 1")
    assert "procedure extra" in folder.alembic("check")[1]

    alembic(folder, *anyway, "downgrade", "-1")
    assert paid() == "7\t100% :é\n"
    empty.sql("DROP PROCEDURE pay")
    assert "missing: procedure pay" in folder.refused("check", "-x", "tenant=a", status=1)
    folder.ok("repair")
    assert "destroy the rows of rents" in folder.refused("downgrade", "base")
    folder.ok("downgrade", "base", "--drop-tables")
    assert sorted(empty.objects()) == ["lk_log", "lk_objects", "ours"]


@pytest.mark.parametrize("template", ["generic", pytest.param("pyproject", marks=pytest.mark.slow)])
def test_a_stock_project_with_no_models(folder, empty, other, template):
    load(empty, "CREATE TABLE theirs (n INT); CREATE PROCEDURE old() DO 1")
    join(folder, plain_url(empty, "pymysql"), template)
    folder.ok("pull")
    folder.ok("upgrade")
    folder.write(p="CREATE PROCEDURE p() BEGIN DO 1; END")
    alembic(folder, "revision", "--autogenerate")
    folder.release(other, p="CREATE PROCEDURE p() BEGIN DO 2; END")
    assert ("p()" in other.objects(), "p()" in empty.objects()) == (True, False)
    folder.ok("check", "--url", plain_url(other, "pymysql"))
    assert "BEGIN DO 2; END" in folder.ok("diff")

    other.sql(f"DROP DATABASE {other.name}")
    other.sql(f"CREATE DATABASE {other.name}")
    load(other, folder.alembic("upgrade", "head", "--sql")[1])
    other.tool("mysql", stdin="CALL p(); CALL old()")
    alembic(folder, "upgrade", "head")
    alembic(folder, "downgrade", "base")
    assert sorted(empty.objects()) == ["lk_log", "lk_objects", "old()", "ours", "theirs"]


def test_a_given_url_wins_over_one_that_env_py_chooses(folder, empty, other, monkeypatch):
    env = join(folder, "unused://")
    chooses = "config.set_main_option('sqlalchemy.url', os.environ['SHOP_URL'])"
    env.write_text(
        env.read_text().replace("\ntarget_metadata =", f"\nimport os; {chooses}\ntarget_metadata =")
    )
    monkeypatch.setitem(os.environ, "SHOP_URL", plain_url(empty, "pymysql"))
    folder.release(other, p="CREATE PROCEDURE p() DO 1")
    assert (empty.objects(), "p()" in other.objects()) == ({}, True)


def test_the_async_template(folder, empty, other):
    env = join(folder, plain_url(empty, "aiomysql"), "async")
    models = MODELS.format(columns="sa.Column('amount', sa.Integer)")
    env.write_text(env.read_text().replace("\ntarget_metadata = None", models))
    folder.write(**routines("amount"))
    alembic(folder, "revision", "--autogenerate")
    alembic(folder, "upgrade", "head")
    folder.release(procedure="CREATE PROCEDURE pay() SET @n = 2")
    folder.ok("upgrade")
    folder.ok("upgrade", on=other)
    for each in (empty, other):
        assert (each.sql("CALL pay()"), each.value("SELECT @n")) == (None, 2)
    assert "All 3 objects" in folder.ok("check")
    assert "passed" in folder.ok("rehearse", on=other)


FLASK_APP = """
import os
from flask import Flask
from flask_migrate import Migrate
from flask_sqlalchemy import SQLAlchemy
app = Flask(__name__)
app.config["SQLALCHEMY_DATABASE_URI"] = os.environ["SHOP_URL"]
db = SQLAlchemy(app)
Migrate(app, db)
class Rents(db.Model):
    id = db.Column(db.Integer, primary_key=True)
    amount = db.Column(db.Integer)
"""


def test_flask_migrate(folder, empty, other, monkeypatch):
    def run(*command):
        status, out, err = finish(spawn(*command))
        assert status == 0, out + err
        return out + err

    flask = (sys.executable, "-m", "flask", "db")
    monkeypatch.setenv("SHOP_URL", plain_url(empty, "pymysql"))
    (folder.path / "app.py").write_text(FLASK_APP)
    run(*flask, "init")
    assert "migrations/env.py" in folder.ok("init")
    folder.write(**routines("amount"))
    run(*flask, "migrate")
    run(*flask, "upgrade")
    folder.release(procedure="CREATE PROCEDURE pay() SET @n = 2")
    run(*LIFEKIT, "upgrade")
    assert (empty.sql("CALL pay()"), empty.value("SELECT @n")) == (None, 2)
    monkeypatch.setenv("SHOP_URL", plain_url(empty, "pymysql") + "_is_not_there")
    assert "passed" in run(*LIFEKIT, "rehearse", "--url", other)


def test_the_multidb_template_is_refused(folder):
    alembic(folder, "init", "-t", "multidb", "db")
    before = (folder.path / "db" / "env.py").read_text()
    assert "several databases" in folder.refused("init")
    assert (folder.path / "db" / "env.py").read_text() == before


@pytest.mark.parametrize("fails", ["the table's change", "the new trigger"])
def test_a_retired_trigger_comes_back_if_its_revision_fails(folder, empty, fails):
    env = join(folder, plain_url(empty, "pymysql"))
    stock = env.read_text()
    for column in ("amount", "cents"):
        models = MODELS.format(
            columns=f"sa.Column('amount', sa.Integer), sa.Column('{column}s', sa.Integer)"
        )
        env.write_text(stock.replace("\ntarget_metadata = None", models))
        folder.write(trigger=routines(column)["trigger"])  # there is no column cents
        alembic(folder, "revision", "--autogenerate")
        if column == "amount":
            folder.ok("upgrade")
    if fails == "the table's change":
        empty.sql("ALTER TABLE rents ADD centss INT")
        revision = next(
            each for each in folder.path.rglob("*_*.py") if "centss" in each.read_text()
        )
        untried = "    # lifekit: allow untried\n    op.add_column"
        revision.write_text(revision.read_text().replace("    op.add_column", untried))
    assert "as before" in folder.refused("upgrade", "--break-callers")
    empty.sql("INSERT INTO rents (id) VALUES (1)")
    assert empty.value("SELECT amount FROM rents") == 7
