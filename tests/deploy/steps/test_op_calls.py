"""What a revision sends through Alembic's op is guarded and resumed as steps are."""

import json

import pytest

from tests.deploy.test_joining import plain_url
from tests.support.schemas import described


def test_op_calls_are_shown_logged_and_left_half_done(project, shop):
    first = shop.revision()
    revision = project.freeze("t1", p="CREATE PROCEDURE p() DO 1")
    project.run_first(
        revision,
        "import sqlalchemy as sa",
        "op.add_column('leases', sa.Column('n', sa.Integer))",
        "op.drop_column('leases', 'rent')",
        "# lifekit: allow untried",
        "op.drop_index('nope', 'leases')",
    )
    shown = project.ok("diff", on=shop)
    assert ("ADD COLUMN n INTEGER" in shown, "destroys the values of leases.rent" in shown) == (
        True,
        True,
    )
    assert "would destroy the values of leases.rent" in project.refused("upgrade", on=shop)
    assert len(shop.sql("SELECT * FROM leases")[0]) == 2
    assert "statement 3 failed: DROP INDEX nope" in project.refused(
        "upgrade", "--drop-tables", on=shop
    )
    assert "half done: 2 of its own statements" in project.refused("check", on=shop, status=1)
    (entry,) = json.loads(project.run("log", "--json", "-n", 1, on=shop).out)
    assert "ALTER TABLE leases DROP COLUMN rent" in entry["objects"]
    assert "They stay in place" in project.ok("downgrade", first, on=shop)
    assert "table leases" in project.refused("check", on=shop, status=1)


def test_a_preview_lets_a_revision_reach_no_server(project, shop):
    revision = project.freeze("t1", p="CREATE PROCEDURE p() DO 1")
    engine = f"__import__('sqlalchemy').create_engine({plain_url(shop, 'pymysql')!r})"
    project.run_first(revision, f"{engine}.connect().exec_driver_sql('TRUNCATE leases')")
    before = described(shop)
    assert "needs a server" in project.ok("diff", on=shop)
    assert (described(shop), shop.value("SELECT Rent(1)")) == (before, 100)


@pytest.mark.parametrize("is_plain", [True, False])
def test_a_rerun_repeats_no_op_call(project, shop, is_plain):
    revision = project.freeze("t1", p="CREATE PROCEDURE p() DO 1")
    project.run_first(
        revision,
        *["op.get_bind().exec_driver_sql('SELECT 1').all()"] * (not is_plain),
        "op.execute('UPDATE leases SET rent = rent * 10')",
        "op.create_index('i', 'leases', ['rent'])",
        "op.execute('INSERT INTO wanted VALUES (1)')",
    )
    for _ in range(2):
        project.refused("upgrade", on=shop)
    shop.sql("CREATE TABLE wanted (id INT PRIMARY KEY)")
    if not is_plain:
        assert "--resume after" in project.refused("upgrade", on=shop)
        shop.sql("INSERT INTO wanted VALUES (1)")
    project.ok("upgrade", *["--resume", "after"] * (not is_plain), on=shop)
    assert (shop.value("SELECT Rent(1)"), shop.value("SELECT COUNT(*) FROM wanted")) == (1000, 1)
    assert "p()" in shop.objects()


def test_a_loss_that_no_preview_shows_is_stopped_in_its_turn(project, shop):
    revision = project.freeze("t1", p="CREATE PROCEDURE p() DO 1")
    look = "name = op.get_bind().exec_driver_sql(\"SELECT 'leases'\").scalar()"
    project.run_first(revision, look, "op.drop_table(name)")
    assert "would destroy the rows of leases" in project.refused("upgrade", on=shop)
    revision.write_text(
        revision.read_text().replace("    op.drop_t", "    # lifekit: allow loss\n    op.drop_t")
    )
    project.ok("upgrade", "--break-callers", on=shop)
    assert "leases" not in shop.objects()


def test_a_rerun_does_not_take_a_batchs_copy_for_granted(project, shop):
    revision = project.freeze("t1", p="CREATE PROCEDURE p() DO 1")
    batch = "with op.batch_alter_table('leases', recreate='always') as batch:"
    project.run_first(
        revision,
        "import sqlalchemy as sa",
        batch,
        "    batch.add_column(sa.Column('n', sa.Integer))",
    )
    assert "would destroy the rows of leases" in project.refused("upgrade", on=shop)
    assert "--resume again" in project.refused("upgrade", "--drop-tables", on=shop)
    project.ok("upgrade", "--drop-tables", "--resume", "again", on=shop)
    assert shop.sql("SELECT * FROM leases") == [(1, 100, None), (2, 200, None)]


def test_consent_within_a_batch_is_for_one_column(project, shop):
    revision = project.freeze("t1", p="CREATE PROCEDURE p() DO 1")
    drops = (
        "    # lifekit: allow loss",
        "    batch.drop_column('rent')",
        "    batch.drop_column('id')",
    )
    project.run_first(revision, "with op.batch_alter_table('leases') as batch:", *drops)
    shown = project.refused("upgrade", on=shop)
    assert ("leases.rent" in shown, "leases.id" in shown) == (False, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("DO 1; TRUNCATE leases", "several statements"),
        ("UPDATE leases SET rent = ROW_COUNT()", "Use a step"),
    ],
)
def test_a_call_that_would_go_wrong_is_refused(project, shop, text, cause):
    project.run_first(project.freeze("t1", p="CREATE PROCEDURE p() DO 1"), f"op.execute({text!r})")
    assert cause in project.refused("upgrade", on=shop)
    assert shop.value("SELECT Rent(1)") == 100


def test_a_rerun_asks_if_a_later_call_needs_an_inserted_id(project, shop):
    calls = (
        "INSERT INTO leases () VALUES ()",
        "CREATE INDEX i ON leases (rent)",
        "DELETE FROM wanted WHERE id",
        "DO LAST_INSERT_ID()",
    )
    lines = (f"    op.execute({each!r})" for each in calls)
    project.run_first(
        project.freeze("t1", p="CREATE PROCEDURE p() DO 1"),
        "with op.batch_alter_table('leases'):",
        *lines,
    )
    assert "statement 3 failed" in project.refused("upgrade", on=shop)
    assert "--resume again" in project.refused("upgrade", on=shop)


def test_an_autocommit_block_works(project, shop):
    block = (
        "with op.get_context().autocommit_block():",
        "    op.execute('UPDATE leases SET rent = 7')",
    )
    project.run_first(project.freeze("t1", p="CREATE PROCEDURE p() DO 1"), *block)
    project.ok("upgrade", on=shop)
    assert shop.value("SELECT Rent(1)") == 7
