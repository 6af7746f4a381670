"""Tables are compared when they are adopted, and no revision approves what was done by hand."""

import pytest

from tests.support.sandbox import Sandbox
from tests.support.schemas import load

TABLES = """
CREATE TABLE rooms (
    id INT PRIMARY KEY AUTO_INCREMENT, name VARCHAR(20), floor INT, made TIMESTAMP NULL DEFAULT '2020-06-01 12:00:00',
    KEY by_name (name), KEY by_floor (floor), CONSTRAINT named CHECK (name NOT IN ('x', 'é'))
) CHARSET latin1 /*!80000 TABLESPACE innodb_file_per_table */;
CREATE TABLE visits (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2;
CREATE TABLE guests (id INT PRIMARY KEY, room INT, CONSTRAINT stays FOREIGN KEY (room) REFERENCES rooms (id));
"""


@pytest.fixture
def hotel(project, either_url):
    with Sandbox(either_url) as sandbox:
        project.ok("pull", on=load(sandbox, TABLES))
        project.ok("upgrade", on=sandbox)
        yield sandbox


def test_a_table_that_differs_is_not_adopted(project, hotel):
    with Sandbox(hotel.server_url) as second:
        load(second, TABLES + "ALTER TABLE rooms DROP floor")
        baseline = next(project.path.glob("migrations/sql/*/guests.sql"))
        baseline.write_text(
            baseline.read_text()
            .replace("`room` int", "room INTEGER")
            .replace("`id` int(11)", "id INT")
        )
        for command in ("diff", "upgrade"):
            said = project.run(command, on=second)
            assert (
                "-  `floor` int" in said.out + said.err,
                "table guests exists" in said.out + said.err,
            ) == (True, False)
        assert sorted(second.objects()) in (
            ["guests", "rooms", "visits"],
            ["alembic_version", "guests", "rooms", "visits"],
        )
        second.sql("ALTER TABLE rooms ADD floor INT AFTER name, ADD KEY by_floor (floor)")
        assert "Adopted, unchanged" in project.ok("upgrade", on=second)


def test_what_changes_nothing_is_no_drift(project, hotel):
    load(
        hotel,
        "DROP INDEX by_name ON rooms; CREATE INDEX by_name ON rooms (name); OPTIMIZE TABLE rooms;"
        "ALTER TABLE visits ADD PARTITION PARTITIONS 1; INSERT INTO rooms (name) VALUES ('a')",
    )
    project.ok("check", on=hotel)


def test_nor_is_another_time_zone(project, private):
    project.ok("pull", on=load(private, TABLES))
    project.ok("upgrade", on=private)
    with private.globally(time_zone="+05:30"):
        project.ok("check", on=private)
        load(private, "ALTER TABLE rooms ALTER made SET DEFAULT '2020-06-01 12:00:00'")
        project.refused("check", on=private, status=1)


@pytest.mark.parametrize("way", ["live", "script"])
def test_a_step_approves_only_what_it_does(project, hotel, way):
    first = hotel.revision()
    load(
        hotel,
        "ALTER TABLE rooms ADD KEY by_hand (made), DROP KEY by_floor, MODIFY name VARCHAR(30); ALTER TABLE visits ADD n INT",
    )
    project.steps(
        "t1",
        before="ALTER TABLE rooms ADD beds INT, ALTER name SET DEFAULT 'a'; RENAME TABLE rooms TO suites",
    )
    if way == "script":
        load(hotel, project.run("upgrade", f"{first}:t1", "--sql").out)
        assert "table visits" in project.refused("check", on=hotel, status=1)
    project.ok("upgrade", on=hotel)
    changes = [
        line[:18]
        for line in project.refused("check", on=hotel, status=1).splitlines()
        if line.strip()[:3] in ("+  ", "-  ")
    ]
    assert len(changes) == (1 if way == "script" else 5), changes
    load(hotel, "ALTER TABLE visits DROP n")
    if way == "live":
        load(
            hotel,
            "ALTER TABLE suites DROP KEY by_hand, ADD KEY by_floor (floor), MODIFY name VARCHAR(20) DEFAULT 'a'",
        )
    project.ok("check", on=hotel)


def test_a_step_may_declare_what_was_made_by_hand(project, hotel):
    load(hotel, "CREATE INDEX by_time ON rooms (made); CREATE TABLE extra (id INT PRIMARY KEY)")
    project.steps(
        "t1",
        before="SET @s = IF(0, 'CREATE INDEX by_time ON rooms (made)', 'DO 0'); PREPARE s FROM @s; EXECUTE s;"
        "CREATE TABLE IF NOT EXISTS extra (id INT PRIMARY KEY)",
    )
    project.ok("upgrade", on=hotel)
    assert "extra" not in project.ok("check", on=hotel)


@pytest.mark.parametrize(
    ("by_hand", "step", "back"),
    [
        ("MODIFY z BIGINT", "ALTER TABLE tt MODIFY z BIGINT", "MODIFY z INT"),
        ("DROP KEY x", "ALTER TABLE t ADD n INT; ALTER TABLE tt DROP KEY x", "ADD KEY x (x)"),
        ("MODIFY z INT AFTER id", "ALTER TABLE t ADD n INT", "MODIFY z INT AFTER y"),
        ("COMMENT 'a b=c'", "ALTER TABLE t ROW_FORMAT = DYNAMIC", "COMMENT ''"),
        (
            "MODIFY y VARCHAR(9) COLLATE utf8mb4_bin",
            "ALTER TABLE t DEFAULT COLLATE utf8mb4_bin",
            "MODIFY y VARCHAR(9) COLLATE utf8mb4_general_ci",
        ),
    ],
)
def test_drift_outlives_a_step_that_only_resembles_it(project, either_url, by_hand, step, back):
    table = "CREATE TABLE t (id INT PRIMARY KEY, x INT, y VARCHAR(9), z INT, KEY x (x)) COLLATE utf8mb4_general_ci"
    with Sandbox(either_url) as sandbox:
        project.steps("t0", before=f"{table}; CREATE TABLE tt LIKE t")
        project.ok("upgrade", on=sandbox)
        sandbox.sql(f"ALTER TABLE t {by_hand}")
        project.steps("t1", before=step)
        project.ok("upgrade", on=sandbox)
        assert "table t:" in project.refused("check", on=sandbox, status=1)
        sandbox.sql(f"ALTER TABLE t {back}")
        project.ok("check", on=sandbox)


@pytest.mark.parametrize("column", ["ENUM('{}', 'b')", "VARCHAR(5) DEFAULT '{}'"])
def test_an_emoji_is_no_question_mark(project, either_url, column):
    table = f"CREATE TABLE t (id INT PRIMARY KEY, v {column}) CHARSET utf8mb4"
    with Sandbox(either_url) as first, Sandbox(either_url) as second:
        project.ok("pull", on=load(first, table.format("😀")))
        project.ok("upgrade", on=first)
        assert "differs" in project.refused("upgrade", on=load(second, table.format("?")))
        reader = first.account("SELECT ON {db}.*")
        for target in (first, reader):
            project.ok("check", on=target)
        first.sql(f"ALTER TABLE t MODIFY v {column.format('😡')}")
        assert "table t:" in project.refused("check", on=first, status=1)
