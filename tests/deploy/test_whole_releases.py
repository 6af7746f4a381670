"""Tables that drift, grants as code, callers of what changes, and a team on branches."""

import json
import subprocess

import pytest

from tests.deploy.steps.conftest import LEASES, shop  # noqa: F401
from tests.support.schemas import load

FUNCTION = "CREATE FUNCTION f({}) RETURNS INT NO SQL RETURN {}"
BODY = "CREATE FUNCTION f() RETURNS INT NO SQL\nRETURN {}\n+ 0\n+ 0\n+ {}"


def grants_of(sandbox, account):
    rows = sandbox.sql(f"SHOW GRANTS FOR {account.username}")[1:]
    return sorted(row.partition(" TO ")[0].replace(f"`{sandbox.name}`.", "") for (row,) in rows)


def test_a_hotfixed_table_is_seen_named_and_taken_into_history(project, shop, other):  # noqa: F811
    project.ok("upgrade", on=other)
    load(shop, "INSERT INTO leases (rent) VALUES (1); CREATE TABLE tmp_1 (n INT)")
    assert "unmanaged: table tmp_1" in project.ok("check", on=shop)
    shop.sql("ALTER TABLE leases ADD fee INT")
    assert "+  `fee` int" in project.refused("check", on=shop, status=1)
    assert "table leases, tmp_1 was changed" in project.ok("pull", on=shop)
    project.steps("unrelated", before="CREATE TABLE e (n INT)")
    project.ok("upgrade", on=shop)
    assert "table leases" in project.refused("check", on=shop, status=1)

    project.steps("fee", before="ALTER TABLE leases ADD fee INT")
    project.ok("upgrade", "--skip-steps", "fee", on=shop)
    project.ok("upgrade", on=other)
    for each in (shop, other):
        project.ok("check", on=each)
        each.sql("SELECT fee FROM leases")
    shop.sql("DROP TABLE e")
    assert "missing: table e" in project.refused("check", on=shop, status=1)
    config = project.path / "pyproject.toml"
    config.write_text(
        config.read_text().replace(
            "[tool.lifekit]", '[tool.lifekit]\nignore_tables = ["e", "tmp_*"]'
        )
    )
    assert "table" not in project.ok("check", on=shop)


def test_rotating_partitions_are_no_drift(project, empty):
    parts = "PARTITION a VALUES LESS THAN (1), PARTITION b VALUES LESS THAN (2)"
    project.steps("t", before=f"CREATE TABLE t (n INT) PARTITION BY RANGE (n) ({parts})")
    project.ok("upgrade", on=empty)
    load(
        empty,
        "ALTER TABLE t ADD PARTITION (PARTITION c VALUES LESS THAN (3)); ALTER TABLE t DROP PARTITION a",
    )
    project.ok("check", on=empty)
    empty.sql("ALTER TABLE t REMOVE PARTITIONING")
    project.refused("check", on=empty, status=1)


def test_a_lookup_tables_rows_go_into_the_baseline(project, empty, other):
    load(
        empty,
        LEASES
        + "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'; CREATE TABLE kinds (id INT PRIMARY KEY AUTO_INCREMENT, t TEXT CHARSET utf8mb4, "
        "b BLOB, f FLOAT, s TIMESTAMP NULL, j JSON, x BIT(3), g INT AS (x + 1));"
        r"INSERT INTO kinds (id, t, b, f, s, j, x) VALUES (0, 'it''s;\r\n😀\\', 0xff00, 1.2345678, '2020-01-02 03:04:05', '[1]', 5), (7, NULL, '', NULL, NULL, NULL, NULL)",
    )
    assert "no table" in project.refused("pull", "--rows", "knids", on=empty)
    project.ok("pull", "--rows", "kinds", on=empty)
    rows = empty.sql("SELECT *, f + 0e0 FROM kinds")
    empty.sql("DELETE FROM kinds WHERE id = 7")
    for each in (empty, other):
        project.ok("upgrade", on=each)
    assert (other.sql("SELECT *, f + 0e0 FROM kinds"), other.sql("SELECT * FROM leases")) == (
        rows,
        [],
    )
    assert empty.sql("SELECT *, f + 0e0 FROM kinds") == rows


@pytest.mark.parametrize("by_script", [False, True])
def test_grants_are_deployed_checked_repaired_and_rolled_back(project, empty, role, by_script):
    app, stranger, deployer = empty.account(), empty.account(), role(empty, "deployer")
    project.configure(f'[tool.lifekit.accounts]\n"app@10.%" = "{app.username}"')
    procedure = "CREATE PROCEDURE p() DO 1;\nGRANT EXECUTE ON PROCEDURE p TO app@'10.%';"
    project.freeze("one", p=procedure, v="CREATE VIEW v AS SELECT 1 AS n")
    project.freeze("two", p="CREATE PROCEDURE p() DO 2", g="GRANT SELECT ON v TO 'app'@'10.%'")

    def move(command, span):
        if by_script:
            load(empty, project.run(command, span, "--sql").out)
        else:
            project.ok(command, span.partition(":")[2], on=deployer)
        project.ok("check", on=deployer)
        return grants_of(empty, app)

    assert move("upgrade", "base:one") == ["GRANT EXECUTE ON PROCEDURE `p`"]
    empty.sql(f"GRANT EXECUTE ON PROCEDURE p TO {stranger.username}")
    assert "drop grant EXECUTE on procedure p" in project.ok("diff", on=deployer)
    assert move("upgrade", "one:two") == ["GRANT SELECT ON `v`"]
    empty.sql(f"REVOKE SELECT ON v FROM {app.username}")
    assert "missing: grant SELECT on table v" in project.refused("check", on=deployer, status=1)
    project.ok("repair", on=deployer)
    assert (
        move("downgrade", "two:one")
        == grants_of(empty, stranger)
        == ["GRANT EXECUTE ON PROCEDURE `p`"]
    )


def test_a_missing_account_or_object_is_refused_up_front(project, empty, role):
    project.write(p="CREATE PROCEDURE p() DO 1; GRANT EXECUTE ON PROCEDURE q TO nobody")
    assert "which no file creates" in project.refused("revision")
    project.write(
        p="CREATE PROCEDURE p() DO 1; GRANT EXECUTE ON PROCEDURE p TO nobody IDENTIFIED BY 'hunter2'"
    )
    assert "hunter2" not in project.refused("revision")
    project.release(p="CREATE PROCEDURE p() DO 1; GRANT EXECUTE ON PROCEDURE p TO nobody")
    for account in (empty, role(empty, "deployer")):
        assert "nobody does not exist" in project.refused("upgrade", on=account)
    assert (empty.objects(), empty.sql("SELECT 1 FROM mysql.user WHERE User = 'nobody'")) == (
        {},
        [],
    )
    assert "passed" in project.ok("rehearse", on=empty)


def test_pulled_grants_are_adopted_and_rebuilt(project, empty, other):
    load(empty, FUNCTION.format("", 1) + "; CREATE VIEW v AS SELECT 1 AS n")
    app = empty.account("EXECUTE ON FUNCTION {db}.f", "SELECT ON {db}.v")
    before = grants_of(empty, app)
    assert "Left out 2 grants" in project.ok("pull", on=empty)
    project.ok("upgrade", on=empty)
    project.ok("pull", "--grants", on=empty)
    assert "nothing new" in project.ok("pull", "--grants", on=empty)
    project.release(empty)
    project.ok("downgrade", "-1", on=empty)
    assert grants_of(empty, app) == before
    project.ok("upgrade", on=other)
    assert other.client(app.set(database=other.name))("SELECT f(), n FROM v") == [(1, 1)]


@pytest.mark.parametrize(
    "change", [None, FUNCTION.format("a INT, b INT", 1), FUNCTION.format("a TEXT", 1)]
)
def test_a_routine_that_is_still_called_stays(project, empty, change):
    project.release(
        empty,
        f=FUNCTION.format("a INT", 1),
        p="CREATE PROCEDURE p() DO f(1)",
        q="CREATE PROCEDURE q() DO 'f(1)'",
    )
    empty.sql("CREATE PROCEDURE theirs() DO f(1)")
    project.freeze("two", f=change)
    assert "still called by procedure p, procedure theirs." in project.refused("upgrade", on=empty)
    assert empty.value("SELECT f(1)") == 1
    (project.path / "migrations/sql/two/revision.json").unlink()  # as the oldest revisions are
    assert "still called" in project.refused("upgrade", on=empty)
    assert "Warning: This" in project.ok("upgrade", "--break-callers", on=empty)


def test_callers_that_change_along_are_no_obstacle(project, empty):
    project.release(empty, f=FUNCTION.format("a INT", 1), p="CREATE PROCEDURE p() DO f(1)")
    project.release(empty, f=FUNCTION.format("renamed INT(11)", 2))
    project.release(f=FUNCTION.format("a INT, b INT", 3), p="CREATE PROCEDURE p() DO f(1, (2))")
    project.ok("upgrade", *["--break-callers"] * empty.is_mariadb, on=empty)  # it holds no calls
    assert empty.sql("CALL p()") is None


def on_two_branches(project, left, right):
    """As git leaves them after a merge, with the right one's files."""
    aside = project.freeze("left", **left).rename(project.path / "left.py")
    for name in left.keys() - right.keys():
        project.file(name).rename(project.path / name)
    project.freeze("right", **right)
    aside.rename(project.path / "migrations" / "versions" / "left.py")
    for name in left.keys() - right.keys():
        (project.path / name).rename(project.file(name))


def test_revision_writes_the_merge_and_one_step_goes_back(project, empty):
    project.release(empty, f=FUNCTION.format("", 1))
    on_two_branches(project, {"a": "CREATE PROCEDURE a() DO 1"}, {"b": "CREATE PROCEDURE b() DO 1"})
    for command, status in (("upgrade", 2), ("diff", 2), ("rehearse", 1)):
        assert "Run `lifekit revision`, which writes their merge" in project.refused(
            command, on=empty, status=status
        )
    project.freeze("more", "--head", "left", a="CREATE PROCEDURE a() DO 2")
    assert "merge more and right" in project.ok("revision", "--rev-id", "merged")
    project.ok("rehearse", on=empty)
    project.ok("upgrade", on=empty)
    assert "at revision more, right" in project.ok("downgrade", "-1", on=empty).replace(
        "right, more", "more, right"
    )


@pytest.mark.parametrize("live", ["root", "left", "right"])
def test_the_other_branchs_text_is_never_served(project, empty, live):
    project.freeze("root", f=BODY.format(0, 0))
    on_two_branches(project, {"f": BODY.format(1, 0)}, {"f": BODY.format(0, 2)})
    project.freeze("merged", f=BODY.format(1, 2))
    project.ok("upgrade", live, on=empty)
    moves = json.loads(project.run("diff", "--json", on=empty).out)["moves"]
    assert [each["file"] for move in moves for each in move["operations"]] == ["merged/f.sql"]
    project.ok("upgrade", on=empty)
    assert (empty.value("SELECT f()"), project.run("check", on=empty).status) == (3, 0)
    assert "Downgrade to root" in project.refused("downgrade", "-1", on=empty)
    project.ok("downgrade", "root", on=empty)
    assert empty.value("SELECT f()") == 0


@pytest.mark.parametrize("fix", [(0, 2), (5, 0)], ids=["apart", "on one line"])
def test_the_advice_for_a_hotfix_under_a_pending_revision_ends(project, empty, other, fix):
    empty.sql(BODY.format(0, 0))
    project.ok("pull", on=empty)
    project.ok("upgrade", on=empty)
    project.edit("functions/f", "RETURN 0", "RETURN 1")
    project.freeze("pending")
    load(empty, "DROP FUNCTION f")
    empty.sql(BODY.format(*fix))
    assert "lifekit pull" in project.refused("upgrade", on=empty)
    if fix == (0, 2):
        project.ok("pull", on=empty)
    else:
        assert "--overwrite" in project.refused("pull", on=empty, status=1)
        project.ok("pull", "--overwrite", on=empty)
        project.edit("functions/f", "RETURN 5", "RETURN 6")
    project.freeze("settled")
    moves = json.loads(project.run("diff", "--json", on=empty).out)["moves"]
    assert [each["file"] for move in moves for each in move["operations"]] == ["settled/f.sql"]
    for each in (empty, other):
        project.ok("upgrade", on=each)
        assert each.value("SELECT f()") == sum(fix) + 1


@pytest.mark.parametrize("fix", [(0, 2), (5, 0)], ids=["held", "overruled"])
def test_a_pending_text_may_settle_a_hotfix_as_it_stands(project, empty, fix):
    project.release(empty, f=BODY.format(0, 0))
    project.write(f=BODY.format(1, 2))
    project.freeze("pending")
    load(empty, "DROP FUNCTION f")
    empty.sql(BODY.format(*fix))
    if project.run("pull", on=empty).status:
        project.ok("pull", "--overwrite", on=empty)
    project.write(f=BODY.format(1, 2))
    project.release(empty)
    assert empty.value("SELECT f()") == 3
    assert "Nothing to freeze" in project.ok("revision")


def test_git_hides_frozen_copies_and_keeps_their_bytes(project):
    project.write(p="CREATE PROCEDURE p() DO 1")
    project.steps("one", before="DO 1")
    project.write(p="CREATE PROCEDURE p() DO 2")
    assert "_index_the_rent.py" in project.ok("revision", "-m", "Index the rent")
    subprocess.run(["git", "init", "-q"], check=True)
    files = ["migrations/sql/one/p.sql", "migrations/sql/one/before/1_before.sql"]
    shown = subprocess.run(
        ["git", "check-attr", "linguist-generated", "text", "--", *files],
        capture_output=True,
        text=True,
    )
    assert [line.rpartition(" ")[2] for line in shown.stdout.splitlines()] == [
        "true",
        "unset",
        "unspecified",
        "unset",
    ]
    assert (project.path / ".gitattributes").read_text().count("-text") == 1
