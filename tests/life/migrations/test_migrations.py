import hashlib
from itertools import count, pairwise

import pytest

from lifekit.deploy import runner
from lifekit.deploy.database.statements import DEPLOY_LOCK
from lifekit.deploy.revisions import freezing as autogenerate
from lifekit.deploy.settings import Settings
from tests.support.life import GLIDER, GLIDER_AT_5
from tests.support.sandbox import LIFEKIT, ROOT, finish, spawn

with runner.frozen_sql() as frozen:
    REVISIONS = ["base", *reversed([s.revision for s in frozen.scripts.walk_revisions()])]
HEAD = REVISIONS[-1]
LARGE = ("0004", "0006", "0007")  # dozens of routines, which take the same statements each


def test_plain_alembic_goes_up_and_down(empty, checkout, monkeypatch):
    assert f"{HEAD} (head)" in checkout.alembic(None, "history")[1]
    status, _, err = checkout.alembic(empty.url, "upgrade", "head")
    assert status == 0
    assert "Running upgrade  -> 0001" in err
    assert len(empty.sql("SELECT * FROM dxdy")) == 8
    empty.board(GLIDER)

    monkeypatch.setenv("LIFEKIT_URL", str(empty))
    assert checkout.alembic(None, "current")[1] == f"{HEAD} (head)\n"
    status, out, _ = checkout.alembic(None, "downgrade", "base")
    assert status != 0
    assert "-x drop_cells=true" in out
    assert checkout.alembic(None, "-x", "drop_cells=true", "downgrade", "base")[0] == 0
    assert list(empty.objects()) == ["alembic_version"]


def test_a_mistyped_x_argument_is_refused(empty, checkout):
    status, out, _ = checkout.alembic(empty.url, "-x", "lock_timout=1", "upgrade", "head")
    assert status != 0
    assert "lock_timeout" in out
    assert empty.objects() == {}


def test_upgrade_creates_a_missing_database_if_it_may(empty, lifekit):
    reader = empty.account("SELECT ON {db}.*")
    empty.sql(f"DROP DATABASE {empty.name}")
    refused = lifekit("upgrade", on=reader)
    assert refused.status == 2
    assert "GRANT CREATE" in refused.err
    assert lifekit("upgrade", on=empty).status == 0
    assert empty.board(GLIDER).step(4).cells == GLIDER_AT_5


def test_a_downgrade_that_would_drop_cells_changes_nothing(db, lifekit):
    db.board(GLIDER)
    before = db.objects()
    refused = lifekit("downgrade", "base", on=db)
    assert refused.status == 2
    assert "--drop-cells" in refused.err
    assert (db.objects(), db.revision()) == (before, HEAD)
    assert lifekit("downgrade", "-1", on=db).status == 0
    assert lifekit("downgrade", "0001", on=db).status == 0
    assert db.history() == {1: GLIDER}


def test_the_script_needs_no_server_and_gives_the_same_objects(db, empty, checkout, lifekit):
    script = lifekit("upgrade", "--sql").out
    assert (
        checkout.alembic(None, "upgrade", "head", "--sql")[1]
        == lifekit("upgrade", "--sql", "--board").out
    )
    empty.tool("mysql", "--comments", stdin=script)
    assert empty.objects() == db.objects()
    assert lifekit("check", on=empty).status == 0

    assert lifekit("downgrade", "head:base", "--sql")[:2] == (2, "")
    empty.tool(
        "mysql", "--comments", stdin=lifekit("downgrade", "head:base", "--sql", "--drop-cells").out
    )
    assert list(empty.objects()) == ["alembic_version"]
    empty.tool("mysql", "--comments", stdin=script)
    assert empty.objects() == db.objects()


@pytest.mark.parametrize("theirs", ["0004", "ae1027a6acf"])
def test_another_projects_version_table_is_left_alone(empty, lifekit, role, theirs):
    empty.sql("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
    empty.sql("INSERT INTO alembic_version VALUES (%s)", theirs)
    before = empty.objects()
    assert "none" in lifekit("status", on=empty).out
    with pytest.raises(AssertionError, match="names a revision"):
        empty.tool("mysql", stdin=lifekit("upgrade", "--sql").out)
    for command in ("upgrade", "load glider", "step", "check"):
        assert lifekit(*command.split(), on=empty).status == 0
    assert f"revision      {HEAD}" in lifekit("status", on=role(empty, "viewer")).out
    assert lifekit("downgrade", "base", "--drop-cells", on=empty).status == 0
    assert (empty.revision(), empty.objects().keys() - before) == (theirs, {"lk_board_version"})


def test_a_client_that_strips_comments_raises_no_alarm(empty, lifekit):
    empty.tool("mysql", "--skip-comments", stdin=lifekit("upgrade", "--sql").out)
    assert lifekit("check", on=empty).status == 0


@pytest.mark.parametrize(
    ("lower", "upper", "stride"),
    [
        *((lower, upper, 67 if upper in LARGE else 5) for lower, upper in pairwise(REVISIONS)),
        *(pytest.param(*pair, 1, marks=pytest.mark.slow) for pair in pairwise(REVISIONS)),
    ],
)
def test_a_run_cut_off_anywhere_completes_when_rerun(empty, cut_after, lower, upper, stride):
    # A cut in a change of rows leaves a doubt. Those of revision 0008 may run twice.
    settings = Settings(empty.url, resume="again" if upper == "0008" else None)
    goals = {runner.upgrade: upper, runner.downgrade: lower}
    expected = {}
    for move, goal in goals.items():
        move(settings, goal)
        expected[move] = empty.objects(), empty.revision()
    if lower == "base":
        empty.sql("DROP TABLE alembic_version")  # so that its creation is a cut point too

    for statements in count(1, stride):
        cuts = []
        for move, goal in goals.items():
            with cut_after(statements) as cut:
                move(settings, goal)
            if cut:
                if move is runner.downgrade and lower not in (
                    "base",
                    "0007",
                ):  # steps must end first
                    runner.upgrade(settings, upper)  # turning back works too
                    assert (empty.objects(), empty.revision()) == expected[runner.upgrade], cut
                move(settings, goal)
            assert (empty.objects(), empty.revision()) == expected[move], cut
            cuts += cut
        if not cuts:
            break
    assert statements > 3


def test_four_simultaneous_upgrades_give_one_right_result(db, empty):
    empty.sql(f"DROP DATABASE {empty.name}")
    results = [finish(p) for p in [spawn(*LIFEKIT, "upgrade", "--url", empty) for _ in range(4)]]
    assert [status for status, _, _ in results] == [0] * 4, results
    assert sum(err.count("-> 0001") for _, _, err in results) == 1
    empty.sql(f"USE {empty.name}")
    # Alembic's table takes on its database's collation, which may differ between the two.
    assert empty.objects() | {"alembic_version": ""} == db.objects() | {"alembic_version": ""}
    assert empty.sql("SELECT * FROM alembic_version") == [(HEAD,)]


def test_a_deployer_gives_up_on_another_that_never_ends(empty, lifekit):
    empty.sql(f"DO GET_LOCK({DEPLOY_LOCK}, 0)")
    outcome = lifekit("upgrade", "--queue-timeout", 1, on=empty)
    assert outcome.status == 2
    assert f"connection {empty.sql.id}" in outcome.err
    assert empty.objects() == {}


def test_a_deploy_blocked_by_a_transaction_gives_up_and_resumes(db, lifekit):
    reader = db.client()
    reader("START TRANSACTION")
    reader("SELECT * FROM Census")
    outcome = lifekit("downgrade", "0002", "--lock-timeout", 1, on=db)
    assert outcome.status == 2
    assert "waiting 1 s" in outcome.err
    assert "INNODB_TRX" in outcome.err
    reader("COMMIT")
    assert lifekit("downgrade", "0002", on=db).status == 0


def test_an_unknown_revision_is_explained(db, lifekit):
    db.sql("UPDATE alembic_version SET version_num = 'newer'")
    for command in ("upgrade", "check", "repair"):
        outcome = lifekit(command, on=db)
        assert outcome.status == 2
        assert "use the lifekit that deployed it" in outcome.err


def test_each_file_equals_its_newest_frozen_copy():
    assert autogenerate.pending(frozen, ROOT / "procedures") == []


def test_released_revisions_and_their_frozen_sql_never_change():
    lines = (runner.MIGRATIONS / "released.sha256").read_text().splitlines()
    released = {path: digest for digest, path in map(str.split, lines)}
    folders = {(runner.MIGRATIONS / path).parent for path in released if path.startswith("sql/")}
    present = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    present += [runner.MIGRATIONS / path for path in released]
    assert released
    assert released == {
        file.relative_to(runner.MIGRATIONS).as_posix(): hashlib.sha256(
            file.read_bytes()
        ).hexdigest()
        for file in present
    }
