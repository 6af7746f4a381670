"""A release is tried on empty copies before its first change."""

import json
import signal

import pytest

from tests.support.general_log import received
from tests.support.sandbox import LIFEKIT, Sandbox, finish, spawn, wait_for
from tests.support.schemas import described, load

TABLES = """
CREATE TABLE tenants (id INT PRIMARY KEY, name VARCHAR(20));
CREATE TABLE leases (id INT PRIMARY KEY, rent INT, note VARCHAR(20), tenant INT,
    CONSTRAINT of_tenant FOREIGN KEY (tenant) REFERENCES tenants (id), CONSTRAINT is_paid CHECK (id > 0));
INSERT INTO leases VALUES (1, 100, NULL, NULL);
"""
DROP_NOTE = "ALTER TABLE leases DROP note;"


@pytest.fixture
def shop(project, either_url):
    with Sandbox(either_url) as sandbox:
        load(sandbox, TABLES)
        project.release(sandbox, Rent="CREATE PROCEDURE Rent()\nSELECT rent FROM leases")
        yield sandbox


def plan(project, sandbox, *arguments):
    return json.loads(project.run("diff", "--json", *arguments, on=sandbox).out)


def refused_untouched(project, sandbox, *arguments):
    before = described(sandbox), sandbox.objects().keys()
    said = project.refused(*arguments or ["upgrade"], on=sandbox)
    assert (described(sandbox), sandbox.objects().keys()) == before
    return said


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("ALTER TABLE leases ADD rent INT", "Duplicate column name 'rent'"),
        ("ALTER TABLE leasse ADD n INT", "leasse' doesn't exist"),
        ("ALTER TABEL leases ADD n INT", "syntax"),
        ("UPDATE leases SET fe = 1", "Unknown column 'fe'"),
        ("CREATE INDEX by_fee ON leases (fe)", "'fe' doesn't exist"),
        ("DROP TABLE tenants", "foreign key"),
    ],
)
def test_a_statement_that_would_fail_leaves_nothing_half_done(project, shop, statement, cause):
    project.steps("r2", before=f"ALTER TABLE leases ADD fee INT;\n{statement};")
    said = refused_untouched(project, shop)
    assert ("before.sql, line 2" in said, cause in said, "lk_try" in said) == (True, True, False), (
        said
    )
    assert project.run("diff", "--exit-code", on=shop).status == 1


def test_ordinary_steps_are_not_refused(project, shop):
    project.steps(
        "r2",
        before="""
        CREATE TABLE fees (id INT PRIMARY KEY, lease INT, CONSTRAINT of_lease FOREIGN KEY (lease) REFERENCES leases (id));
        ALTER TABLE fees ADD other INT, ADD FOREIGN KEY (other) REFERENCES tenants (id);
        ALTER TABLE fees DROP FOREIGN KEY fees_ibfk_1;
        ALTER TABLE fees DROP FOREIGN KEY of_lease;
        DROP INDEX of_lease ON fees;
        ALTER TABLE leases DROP FOREIGN KEY of_tenant, DROP CONSTRAINT is_paid;
        ALTER TABLE leases DROP INDEX of_tenant;
        CREATE TABLE IF NOT EXISTS tenants (n INT);
        CREATE TABLE old_leases LIKE leases; INSERT INTO old_leases SELECT * FROM leases AS leases WHERE leases.id;
        RENAME TABLE old_leases TO kept, tenants TO people; ALTER TABLE people RENAME TO tenants;
        CREATE TEMPORARY TABLE work (a INT); ALTER TABLE work ADD b INT; UPDATE work, leases SET b = 1;
        CREATE TABLE counted AS SELECT 1 AS n; ALTER TABLE counted ADD m INT;
        SET foreign_key_checks = 0; CREATE TABLE early (a INT, FOREIGN KEY (a) REFERENCES late (id));
        CREATE TABLE late (id INT PRIMARY KEY); SET sql_mode = ''; ALTER TABLE late ADD d DATE DEFAULT '0000-00-00';
        """,
    )
    project.ok("upgrade", on=shop)
    assert not [name for name in shop.objects() if name.startswith("lk_try")]


BROKEN = {
    "procedure p, line 3": "CREATE PROCEDURE p()\nBEGIN\n    UPDATE leases SET note = 'x';\nEND",
    "function f": "CREATE FUNCTION f() RETURNS INT READS SQL DATA RETURN (SELECT MAX(l.note) FROM leases l)",
    "view v": "CREATE VIEW v AS SELECT * FROM leases",
    "trigger t": "CREATE TRIGGER t BEFORE UPDATE ON leases FOR EACH ROW SET NEW.note = 1",
    "procedure i": "CREATE PROCEDURE i() INSERT INTO leases VALUES (2, 1, NULL, NULL)",
    "event e": "CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO DELETE FROM leases WHERE note",
}


def test_each_object_that_would_stay_broken_is_named(project, shop):
    for text in (*BROKEN.values(), "CREATE PROCEDURE was_broken() SELECT nothing FROM leases"):
        shop.sql(text)
    project.steps("r2", after=DROP_NOTE)
    said = refused_untouched(project, shop)
    assert [name for name in BROKEN if f"\n{name}" not in said] == []
    assert ("after.sql, line 1" in said, "was_broken" in said, "Rent" in said) == (
        True,
        False,
        False,
    )
    assert "procedure p, line 3" in project.ok("upgrade", "--break-callers", on=shop)


def test_a_required_column_breaks_an_insert_unless_a_trigger_fills_it(project, shop):
    shop.sql("CREATE PROCEDURE Let() INSERT INTO leases (id) VALUES (2)")
    step = "ALTER TABLE leases ADD fee INT;"
    require = "UPDATE leases SET fee = 0; ALTER TABLE leases MODIFY fee INT NOT NULL;"
    project.steps("r2", before=step, after=require)
    assert "Field 'fee' doesn't have a default" in refused_untouched(project, shop)
    project.write(t="CREATE TRIGGER t BEFORE INSERT ON leases FOR EACH ROW SET NEW.fee = 1")
    project.ok("revision", "--amend")
    project.ok("upgrade", on=shop)
    shop.sql("CALL Let()")


def test_a_trigger_that_would_be_broken_for_a_while_gets_the_safe_split(project, shop):
    trigger = "CREATE TRIGGER t BEFORE UPDATE ON leases FOR EACH ROW SET NEW.{} = 1"
    project.release(shop, t=trigger.format("note"))
    project.write(t=trigger.format("rent"))
    project.steps("r2", before=DROP_NOTE, undo="ALTER TABLE leases ADD note VARCHAR(20);")
    said = refused_untouched(project, shop)
    assert ("trigger t, line" in said, "drop in --after" in said) == (True, True)
    (frozen := project.frozen_step("r2", "before")).parent.rename(frozen.parents[1] / "after")
    project.ok("upgrade", on=shop)
    project.ok("downgrade", "-1", on=shop)


def test_a_downgrade_is_tried_too(project, shop):
    project.steps(
        "r2", before="ALTER TABLE leases ADD fee INT;", undo="ALTER TABLE leases DROP fee;"
    )
    project.ok("upgrade", on=shop)
    shop.sql("CREATE PROCEDURE Fee() SELECT fee FROM leases")
    assert "procedure Fee" in refused_untouched(project, shop, "downgrade", "-1")


def test_op_calls_are_tried_too(project, shop):
    revision = project.freeze("r2", q="CREATE PROCEDURE q() DO 1")
    project.run_first(revision, "op.drop_column('leases', 'note')")
    shop.sql(BROKEN["procedure p, line 3"])
    assert "procedure p, line 3" in refused_untouched(project, shop)


def test_what_dynamic_sql_hides_is_found_afterwards(project, shop):
    shop.sql(BROKEN["procedure p, line 3"])
    hidden = "SET @s = IF(RAND() < 2, 'ALTER TABLE leases DROP note', 'DO 0'); PREPARE s FROM @s; EXECUTE s;"
    project.steps("r2", before=hidden)
    assert "could not judge" in project.ok("diff", on=shop)
    assert "procedure p" in project.refused("upgrade", on=shop, status=1)
    assert shop.revision() == "r2"


def test_blocking_a_big_table_needs_consent(project, shop):
    shop.sql(
        "CREATE TABLE digits AS SELECT 0 AS n" + "".join(f" UNION SELECT {n}" for n in range(1, 47))
    )
    shop.sql(
        "CREATE TABLE big (n INT PRIMARY KEY, m INT) SELECT a.n * 10000 + b.n * 100 + c.n AS n FROM digits a, digits b, digits c"
    )
    alters = ("ADD k INT", "ADD KEY (m)", "MODIFY m BIGINT")
    project.steps(
        "r2",
        before="".join(f"ALTER TABLE big {each};\n" for each in alters)
        + "ALTER TABLE leases MODIFY rent BIGINT;",
        after="CREATE TABLE new AS SELECT * FROM big; ALTER TABLE new MODIFY m DOUBLE;",
    )
    told = plan(project, shop)["moves"][0]["operations"][0]["alters"]
    assert [each["method"] for each in told] == ["instant", "online", *["blocks writers"] * 2]
    assert [each["rows"] > 100_000 for each in told] == [True, True, True, False]
    assert "line 4 alters leases (1 rows): blocks writers" in project.ok("diff", on=shop)
    said = refused_untouched(project, shop)
    assert ("line 3: this blocks writers of big" in said, "line 4" in said) == (True, False)
    text = (frozen := project.frozen_step("r2", "before")).read_text()
    for consent in (
        text.replace("m BIGINT", "m BIGINT, ALGORITHM=COPY"),
        text.replace(
            "ALTER TABLE big MODIFY", "-- lifekit: allow blocking\nALTER TABLE big MODIFY"
        ),
    ):
        frozen.write_text(consent)
        assert plan(project, shop)["refusals"] == []


def test_a_deployer_needs_no_more_and_no_real_table_is_touched(project, private, role):
    load(private, TABLES)
    deployer = role(private, "deployer")
    project.release(deployer, Rent="CREATE PROCEDURE Rent() SELECT note FROM leases")
    project.steps(
        "r2", before=f"UPDATE leases SET rent = 0; {DROP_NOTE} RENAME TABLE tenants TO people;"
    )
    with received(private) as statements:
        assert "procedure Rent" in project.refused("upgrade", on=deployer)
    writes = [
        s for s in statements if s.split()[0] in ("ALTER", "CREATE", "DROP", "RENAME", "UPDATE")
    ]
    assert (len(writes) > 3, [each for each in writes if "lk_tr" not in each]) == (True, [])


def test_a_kill_leaves_no_copy_behind(project, shop):
    def copies():
        return shop.sql("SHOW TABLES LIKE 'lk\\_try%'")

    project.steps("r2", before="".join(f"ALTER TABLE leases ADD c{n} INT;" for n in range(150)))
    process = spawn(*LIFEKIT, "diff", "--url", shop, cwd=project.path)
    wait_for(copies)
    process.send_signal(signal.SIGKILL)
    assert finish(process)[0] == -signal.SIGKILL
    wait_for(lambda: not copies(), 10)


def test_diff_tells_what_changes_for_applications(project, empty):
    old = {
        "p": "CREATE PROCEDURE p(a TINYINT(1)) SELECT 1 AS rent, 2 AS fee",
        "q": "CREATE PROCEDURE q(IN a BOOLEAN) BEGIN SELECT 1 INTO @a; SELECT 1 AS n; END",
        "v": "CREATE VIEW v AS SELECT 1 AS a",
    }
    project.release(empty, **old)
    project.release(
        p="CREATE PROCEDURE p(a INT) SELECT 1 AS rent, 2 AS fees",
        q="CREATE PROCEDURE q(a TINYINT(1)) BEGIN SELECT 2, 3 INTO @a, @b; SELECT 2 n; END",
        v="CREATE VIEW v AS SELECT 1 AS a, 2 AS b",
    )
    assert {each["heading"]: each["flags"] for each in plan(project, empty)["changes"]} == {
        "replace procedure p": [
            "the signature changes from (a TINYINT(1)) to (a INT)",
            "the result columns change from (rent, fee) to (rent, fees)",
        ],
        "replace procedure q": [],
        "replace view v": ["the columns change from (a) to (a, b)"],
    }


@pytest.mark.parametrize(
    ("body", "statement"),
    [
        (
            "DECLARE x, y TEXT; DECLARE c CURSOR FOR SELECT * FROM tenants; OPEN c; FETCH c INTO x, y",
            "ALTER TABLE tenants ADD age INT",
        ),
        ("CREATE TEMPORARY TABLE tt AS SELECT * FROM leases; SELECT note FROM tt", DROP_NOTE),
        ("SELECT * FROM parts PARTITION (p0)", "ALTER TABLE parts DROP PARTITION p0"),
        (
            "SELECT a FROM parts",
            "ALTER TABLE parts EXCHANGE PARTITION p0 WITH TABLE x; ALTER TABLE parts DROP a",
        ),
    ],
)
def test_an_indirect_use_of_a_table_counts(project, shop, body, statement):
    ranges = "PARTITION p0 VALUES LESS THAN (5), PARTITION p1 VALUES LESS THAN (9)"
    shop.sql(f"CREATE TABLE parts (id INT, a INT) PARTITION BY RANGE (id) ({ranges})")
    shop.sql("CREATE TABLE x (id INT, a INT)")
    project.release(shop, p=f"-- Two lines\n-- of comment.\nCREATE PROCEDURE p() BEGIN {body}; END")
    project.steps("r2", before=statement)
    assert "procedure p, line 3" in refused_untouched(project, shop)


@pytest.mark.parametrize("more", ["", "DROP TABLE old;"])
def test_a_swapped_table_does_not_lose_its_trigger_unnoticed(project, shop, more):
    shop.sql("CREATE TABLE t (n INT)")
    trigger = "CREATE TRIGGER tr BEFORE INSERT ON t FOR EACH ROW SET @n = {}"
    project.release(shop, tr=trigger.format(1))
    project.steps("r2", before=f"CREATE TABLE u LIKE t; RENAME TABLE t TO old, u TO t; {more}")
    assert "would leave trigger tr broken" in refused_untouched(project, shop)
    project.release(shop, tr=trigger.format(2))
    assert [row[2] for row in shop.sql("SHOW TRIGGERS")] == ["t"]


def test_a_statement_that_needs_its_files_setting_is_not_refused(project, mariadb_url):
    with Sandbox(mariadb_url) as shop:
        shop.sql("CREATE TABLE h (id INT PRIMARY KEY) WITH SYSTEM VERSIONING")
        step = "SET system_versioning_alter_history = KEEP; ALTER TABLE h ADD c INT;"
        project.steps("r1", before=step)
        project.ok("upgrade", on=shop)
        assert shop.sql("SELECT c FROM h") == []


def test_ctrl_c_ends_a_trial_and_leaves_no_copy(project, shop):
    project.steps("r2", before="".join(f"ALTER TABLE leases ADD c{n} INT;" for n in range(150)))
    process = spawn(*LIFEKIT, "upgrade", "--url", shop, cwd=project.path)
    wait_for(lambda: shop.sql("SHOW TABLES LIKE 'lk\\_try%'"))
    process.send_signal(signal.SIGINT)
    assert finish(process)[0] == 130
    assert not shop.sql("SHOW TABLES LIKE 'lk\\_try%'")
