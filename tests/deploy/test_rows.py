"""Lookup rows as files: pulled, released, checked and rolled back, on both servers."""

import json
import random
import threading

import pytest

from tests.life.migrations.test_released import release
from tests.support.general_log import received
from tests.support.sandbox import LIFEKIT, Sandbox, finish, spawn
from tests.support.schemas import load

TABLES = """
CREATE TABLE kinds (
    id INT PRIMARY KEY, name VARCHAR(20) UNIQUE, parent INT, uses INT NOT NULL DEFAULT 0,
    FOREIGN KEY (parent) REFERENCES kinds (id)
);
CREATE TABLE a_rates (kind INT PRIMARY KEY, rate DECIMAL(5, 2), FOREIGN KEY (kind) REFERENCES kinds (id));
CREATE TABLE leases (id INT PRIMARY KEY, kind INT, FOREIGN KEY (kind) REFERENCES kinds (id) ON DELETE CASCADE);
"""
KINDS = "SELECT id, name FROM kinds ORDER BY id"
TYPES = r"""
CREATE TABLE t (
    k VARBINARY(4), id INT AUTO_INCREMENT, s TEXT, l CHAR(3) CHARSET latin1, b BLOB, f FLOAT, d DOUBLE, n DECIMAL(65, 30),
    j JSON, ts TIMESTAMP(6) NULL, dt DATETIME(3), tm TIME(2), y YEAR, bits BIT(64), g GEOMETRY, e ENUM('2', '1'),
    st SET('a', 'b'), z INT(5) ZEROFILL, twice INT AS (z * 2), odd CHAR(1) CHARSET cp932, PRIMARY KEY (id, k)
);
SET time_zone = '+05:30', sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
INSERT INTO t (k, id) VALUES ('', 0);
INSERT INTO t VALUES (
    X'00FF', 1, '😀 it''s\r\n\0\\ %s -- x;\Z\ndelimiter ;', 'é€', X'0027FF5C', 1.2345678, 0.1e0 + 0.2e0, 1 / 7,
    '{"a": [1.5, "😀\\n", null, 12345678901234567890]}', '2021-03-28 01:30:00.000001', '0000-00-00', '-838:59:58.5', 0,
    18446744073709551615, ST_GeomFromText('POINT(1.1 2)', 4326), '1', 'b,a', 42, DEFAULT, X'8790'
), ('a', 1, '', ' ', '', 3.402823466e38, 4.9e-324, -1, 'null', NULL, '2020-02-29', '0:0:0', 2155, 0, NULL, '2', '', 0, DEFAULT, 'あ');
"""


@pytest.fixture
def server(either_url):
    with Sandbox(either_url) as sandbox:
        yield sandbox


@pytest.fixture
def copy(either_url):
    with Sandbox(either_url) as sandbox:
        yield sandbox


def write(project, table, columns, *rows):
    (project.path / "rows").mkdir(exist_ok=True)
    lines = (f"INSERT INTO {table} ({columns}) VALUES {row};\n" for row in rows)
    (project.path / "rows" / f"{table}.sql").write_text("".join(lines))


def kinds(project, *rows):
    write(project, "kinds", "id, name", *rows)


@pytest.fixture
def shop(project, server):
    kinds(project, (1, "flat"), (2, "house"))
    project.steps("r1", before=TABLES, undo_after="DROP TABLE leases, a_rates, kinds")
    project.ok("upgrade", on=server)
    return project


def run_script(project, server, *command):
    return server.attempt("mysql", "--comments", stdin=project.run(*command, "--sql").out)


def test_every_type_comes_back_by_upgrade_by_script_and_by_client(project, server, copy):
    def dumped(sandbox):
        dump = sandbox.attempt(
            "mysqldump",
            "--hex-blob",
            "--no-create-info",
            "--compact",
            "--skip-triggers",
            f"--ignore-table={sandbox.name}.lk_log",
        ).stdout
        floats = sandbox.sql("SELECT f + 0e0 FROM t ORDER BY id, k")
        return dump.partition(b"INSERT INTO `t`")[2].split(b"\n"), floats

    load(server, TYPES)
    project.ok("pull", "--rows", "t", on=server)
    text = (project.path / "rows" / "t.sql").read_text()
    assert [line[:6] for line in text.splitlines()[3:]] == ["INSERT"] * 3
    project.ok("upgrade", on=server)
    expected = dumped(server)
    assert len(b"".join(expected[0])) > 300
    assert run_script(project, copy, "upgrade").stderr == b""
    assert dumped(copy) == expected
    for refill in (lambda: project.ok("repair", on=copy), lambda: load(copy, text)):
        copy.sql("DELETE FROM t")
        project.refused("check", on=copy, status=1)
        refill()
        assert dumped(copy) == expected
        project.ok("check", on=copy)
    copy.sql("UPDATE t SET f = 1.2345679, l = 'É€' WHERE f < 2")
    assert "+id = 1, k = X'00FF': l = 'É€', f = 1.2345679" in project.refused(
        "check", on=copy, status=1
    )
    assert "nothing new" in project.ok("pull", on=server)


@pytest.mark.parametrize("how", ["live", "script"])
def test_an_edit_touches_only_its_rows_and_a_downgrade_restores_them(shop, server, how):
    def go(*command):
        if how == "live":
            shop.ok(command[0], command[1].partition(":")[2], on=server)
        else:
            assert run_script(shop, server, *command).stderr == b""

    load(
        server,
        "INSERT INTO kinds (id, name) VALUES (50, 'own'), (4, 'hut'); UPDATE kinds SET uses = 7",
    )
    before = server.sql(KINDS)
    kinds(shop, (1, "Flat"), (3, "house"), (4, "hut"))
    write(shop, "a_rates", "kind, rate", (3, 1.5))
    shop.freeze("r2")
    plan = json.loads(shop.run("diff", "--json", on=server).out)["moves"][0]["operations"]
    assert [[each[verb] for verb in ("inserts", "updates", "deletes")] for each in plan] == [
        [["kind = 3"], [], []],
        [["id = 3"], ["id = 1"], ["id = 2"]],
    ]
    go("upgrade", "r1:r2")
    assert server.sql("SELECT id, name, uses FROM kinds ORDER BY id") == [
        (1, "Flat", 7), (3, "house", 0), (4, "hut", 7), (50, "own", 7)
    ]  # fmt: skip
    shop.ok("check", on=server)
    go("downgrade", "r2:r1")
    assert (server.sql(KINDS), server.sql("SELECT * FROM a_rates")) == (before, [])


def test_a_one_row_edit_freezes_and_sends_one_row(project, private):
    kinds(project, *((n, f"k{n}") for n in range(3000)))
    project.steps("r1", before=TABLES)
    project.ok("upgrade", on=private)
    file = project.path / "rows" / "kinds.sql"
    file.write_bytes(file.read_bytes().replace(b"'k7'", b"'new'").replace(b"\n", b"\r\n"))
    project.freeze("r2")
    assert (project.path / "migrations/sql/r2/kinds.rows.sql").stat().st_size < 300
    with received(private) as statements:
        project.ok("upgrade", on=private)
    assert [
        each for each in statements if "`kinds`" in each and not each.startswith(("SELECT", "SHOW"))
    ] == ["UPDATE `kinds` SET `name` = 'new' WHERE (`id`) IN ((7))"]
    assert max(len(each) for each in statements if "`kinds`" in each) < 1000


def test_a_hotfix_is_shown_refused_pulled_or_repaired(shop, server):
    server.sql("UPDATE kinds SET name = 'FLAT' WHERE id = 1")
    assert "-id = 1: name = 'flat'\n+id = 1: name = 'FLAT'" in shop.refused(
        "check", on=server, status=1
    )
    shop.ok("repair", on=server)
    assert "VALUES (1, 'FLAT')" in shop.ok("log", on=server)
    load(server, "UPDATE kinds SET name = 'villa' WHERE id = 2; INSERT INTO kinds (id) VALUES (9)")
    kinds(
        shop, "(1, 'flat'); -- the usual\n-- big\nINSERT INTO kinds (name, id) VALUES ('home', 2)"
    )
    shop.freeze("r2")
    assert "+id = 2: name = 'villa'" in shop.refused("upgrade", on=server)
    assert b"STOP: a live row" in run_script(shop, server, "upgrade", "r1:r2").stderr
    assert "Kept your edit of the row with id = 2" in shop.refused("pull", on=server, status=1)
    assert "pull --rows kinds" in shop.ok("pull", "--overwrite", on=server)
    assert (
        (shop.path / "rows/kinds.sql")
        .read_text()
        .endswith(
            "(1, 'flat');  -- the usual\n-- big\nINSERT INTO `kinds` (`id`, `name`) VALUES (2, 'villa');\n"
        )
    )
    shop.freeze("r3")
    shop.ok("upgrade", on=server)
    assert server.sql(KINDS) == [(1, "flat"), (2, "villa"), (9, None)]


def test_a_column_that_is_new_to_the_file_keeps_an_applications_values(shop, server):
    server.sql("UPDATE kinds SET uses = 7 WHERE id = 1")
    write(shop, "kinds", "id, name, uses", (1, "flat", 1), (2, "house", 1))
    shop.freeze("r2")
    assert "-id = 1: uses = 1\n+id = 1: uses = 7\nBring" in shop.refused("upgrade", on=server)
    assert b"STOP: a live row" in run_script(shop, server, "upgrade", "r1:r2").stderr
    assert server.sql("SELECT uses FROM kinds ORDER BY id") == [(7,), (0,)]


def test_rows_in_a_joined_project(folder, empty):
    folder.alembic("init", "alembic")
    folder.ok("init")
    load(empty, TABLES)
    kinds(folder, (1, "flat"))
    folder.ok("revision", "--rev-id", "one")
    folder.ok("upgrade", on=empty)
    assert empty.sql(KINDS) == [(1, "flat")]
    folder.ok("check", on=empty)
    folder.ok("downgrade", "base", on=empty)
    assert empty.sql(KINDS) == []


def test_a_row_that_others_refer_to_is_never_deleted(shop, server):
    server.sql("INSERT INTO leases VALUES (1, 2)")
    kinds(shop, (1, "changed"))
    shop.freeze("r2")
    assert "rows of leases refer to it" in shop.refused(
        "upgrade", "--overwrite", "--drop-tables", on=server
    )
    assert b"STOP: a row that others" in run_script(shop, server, "upgrade", "r1:r2").stderr
    (shop.path / "step.sql").write_text("UPDATE leases SET kind = 1 WHERE id = 5")
    shop.ok("revision", "--amend", "--before", "step.sql")
    assert "rows of leases refer to it" in shop.refused("upgrade", on=server)
    assert (server.sql(KINDS), server.sql("SELECT * FROM leases")) == (
        [(1, "flat"), (2, "house")],
        [(1, 2)],
    )
    server.sql("UPDATE leases SET kind = 1")
    shop.ok("upgrade", on=server)
    assert server.sql(KINDS) == [(1, "changed")]


def test_a_reference_that_commits_during_the_release_is_seen(shop, server):
    kinds(shop, (1, "flat"))
    shop.freeze("r2")
    (client := server.client())("START TRANSACTION")
    client("INSERT INTO leases VALUES (1, 2)")
    commit = threading.Thread(target=lambda: server.running("%FOR UPDATE") and client("COMMIT"))
    commit.start()
    assert "rows of leases refer to it" in shop.refused("upgrade", on=server)
    commit.join()
    assert server.sql("SELECT * FROM leases") == [(1, 2)]


def test_a_failure_leaves_every_row_as_it_was(shop, server):
    kinds(shop, (1, "new"), (3, "hut"))
    write(shop, "a_rates", "kind, rate", (1, 1.555))
    shop.freeze("r2")
    assert "+kind = 1: rate = 1.56" in shop.refused("upgrade", on=server)
    assert server.sql(KINDS) == [(1, "flat"), (2, "house")]
    write(shop, "a_rates", "kind, rate", (1, "1.5"))
    shop.write(g="CREATE TRIGGER g BEFORE INSERT ON kinds FOR EACH ROW SET NEW.gone = 1")
    shop.ok("revision", "--amend")
    assert "So are its rows" in shop.refused("upgrade", on=server)
    assert (server.sql(KINDS), server.sql("SELECT * FROM a_rates")) == (
        [(1, "flat"), (2, "house")],
        [],
    )


def test_rows_follow_a_renamed_table_both_ways_and_stay_when_their_file_goes(shop, server):
    (shop.path / "up.sql").write_text("RENAME TABLE kinds TO sorts")
    assert "Give it the table's new name" in shop.refused("revision", "--before", "up.sql")
    (shop.path / "rows" / "kinds.sql").unlink()
    write(shop, "sorts", "id, name", (1, "flat"), (2, "house"), (3, "hut"))
    shop.steps("r2", before="RENAME TABLE kinds TO sorts", undo_after="RENAME TABLE sorts TO kinds")
    shop.ok("upgrade", on=server)
    assert server.value("SELECT COUNT(*) FROM sorts") == 3
    shop.ok("downgrade", "r1", on=server)
    assert server.sql(KINDS) == [(1, "flat"), (2, "house")]
    server.sql("INSERT INTO leases VALUES (1, 2)")
    shop.ok("downgrade", "base", "--drop-tables", on=server)


def test_edits_and_hotfixes_are_followed_through_renames(shop, server):
    (shop.path / "rows" / "kinds.sql").unlink()
    write(shop, "sorts", "id, label", (1, "new"))
    up, down = (
        "RENAME TABLE kinds TO sorts; ALTER TABLE sorts RENAME COLUMN name TO label",
        "ALTER TABLE sorts CHANGE label name VARCHAR(20), RENAME TO kinds",
    )
    shop.steps("r2", before=up, undo_after=down)
    server.sql("UPDATE kinds SET name = 'hot' WHERE id = 1")
    assert "+id = 1: name = 'hot'" in shop.refused("upgrade", on=server)
    shop.ok("repair", on=server)
    assert "1 update, 1 delete" in shop.ok("diff", on=server)
    shop.ok("upgrade", on=server)
    assert server.sql("SELECT id, label FROM sorts") == [(1, "new")]
    shop.ok("downgrade", "r1", on=server)
    assert server.sql(KINDS) == [(1, "flat"), (2, "house")]
    server.sql("UPDATE kinds SET name = 'hot' WHERE id = 1")
    assert b"STOP: a live row" in run_script(shop, server, "upgrade", "r1:r2").stderr


def test_a_keys_case_a_ring_and_a_referred_value(project, server):
    tables = """
        CREATE TABLE k (c CHAR(3) PRIMARY KEY, code INT UNIQUE, next CHAR(3), own INT, FOREIGN KEY (next) REFERENCES k (c));
        CREATE TABLE app (code INT, FOREIGN KEY (code) REFERENCES k (code) ON UPDATE SET NULL);
    """

    def release(*rows):
        write(project, "k", "c, code, next", ("a", 1, "b"), *rows)
        project.ok("revision")
        return project.run("upgrade", on=server)

    project.steps("r1", before=tables)
    assert "foreign key constraint fails" in release(("b", 2, "zzz")).err
    project.ok("downgrade", "r1", on=server)
    write(project, "k", "c, code, next", ("a", 1, "b"), ("b", 2, "a"), ("usd", 3, "a"))
    project.ok("revision", "--amend")
    project.ok("upgrade", on=server)
    load(server, "UPDATE k SET own = 99; INSERT INTO app VALUES (3)")
    assert release(("b", 2, "a"), ("USD", 3, "a")).status == 0
    assert "rows of app refer to it" in release(("b", 2, "a"), ("USD", 4, "a")).err
    assert server.sql("SELECT c, own FROM k JOIN app USING (code)") == [("USD", 99)]


def test_a_downgrade_past_a_merge_deletes_the_rows_of_both_branches(shop, server):
    kinds(shop, (1, "flat"), (2, "house"), (5, "hut"))
    ours = shop.freeze("a")
    shop.ok("upgrade", on=server)
    aside = ours.rename(shop.path / "aside")
    kinds(shop, (1, "flat"), (2, "house"), (6, "tent"))
    shop.freeze("b")
    aside.rename(ours)
    kinds(shop, (1, "flat"), (2, "house"), (5, "hut"), (6, "tent"))
    shop.freeze("merged")
    shop.ok("upgrade", on=server)
    assert len(server.sql(KINDS)) == 4
    shop.ok("downgrade", "r1", on=server)
    assert server.sql(KINDS) == [(1, "flat"), (2, "house")]


def test_a_killed_release_changes_no_row_and_its_rerun_can_be_undone(shop, server):
    kinds(shop, (1, "new"), (2, "house"), (3, "hut"))
    write(shop, "a_rates", "kind, rate", (3, 1))
    shop.freeze("r2")
    server.sql("CREATE TRIGGER slow AFTER INSERT ON a_rates FOR EACH ROW DO SLEEP(1)")
    run = spawn(*LIFEKIT, "upgrade", "--url", server, cwd=shop.path)
    server.running("%SLEEP%")
    run.kill()
    finish(run)
    server.sql("DROP TRIGGER slow")
    assert server.sql(KINDS) == [(1, "flat"), (2, "house")]
    shop.ok("upgrade", on=server)
    shop.ok("check", on=server)
    shop.ok("downgrade", "r1", on=server)
    assert server.sql(KINDS) == [(1, "flat"), (2, "house")]


def test_any_edits_end_at_the_file_in_both_directions(shop, server):
    chance, states = random.Random(29), []
    for number in range(6):
        ids = chance.sample(range(1, 12), chance.randint(2, 8))
        rows = [
            (n, f"n{n}v{chance.randrange(2)}", chance.choice([None, *ids[:at]]))
            for at, n in enumerate(ids)
        ]
        write(
            shop,
            "kinds",
            "id, name, parent",
            *(str(row).replace("None", "NULL") for row in sorted(rows)),
        )
        shop.freeze(f"s{number}")
        states.append(sorted(rows))
    for number in (5, 3, 4, 0):
        is_up = server.revision() < f"s{number}"
        shop.ok("upgrade" if is_up else "downgrade", f"s{number}", on=server)
        assert server.sql("SELECT id, name, parent FROM kinds ORDER BY id") == states[number]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("INSERT INTO kinds VALUES (1)", "name each of its columns"),
        ("INSERT INTO kinds (id) VALUES (NOW())", "not a list of plain values"),
        ("INSERT INTO kinds (id) VALUES (1);\nDELETE FROM kinds", "line 2: 'DELETE FROM kinds' is not a plain INSERT"),
        ("INSERT INTO kinds (id) VALUES (1) ON DUPLICATE KEY UPDATE id = 1", "may not follow a row"),
        ("INSERT INTO kinds (id) VALUES (1); INSERT INTO other (id) VALUES (1)", "a file of its own"),
        ("-- key: id\nINSERT INTO kinds (id, a) VALUES (1, 1),\n(1, 2)", "line 3: line 2 has the same key"),
        ("SET time_zone = '+01:00'", "in UTC"),
        ("INSERT INTO kinds (id) VALUES " + ",".join(f"({n})" for n in range(100_001)), "may hold 100,000 rows"),
    ],
    ids=range(8),
)  # fmt: skip
def test_a_file_that_is_not_plain_rows_is_refused(project, text, said):
    kinds(project)
    (project.path / "rows" / "kinds.sql").write_text(text)
    assert said in project.refused("revision")
    assert not list(project.path.glob("migrations/versions/*.py"))


@pytest.mark.parametrize(
    "value", ["DATE '2020-01-02'", "1.12345678901234567890123", "X'FF'", "1.50"]
)
def test_json_that_its_text_would_not_restore_is_not_pulled(project, empty, value):
    if empty.is_mariadb:
        pytest.skip("MariaDB's JSON is text")
    empty.sql("CREATE TABLE t (id INT PRIMARY KEY, j JSON)")
    empty.sql(f"INSERT INTO t VALUES (1, JSON_ARRAY(19.99)), (2, NULL), (3, JSON_ARRAY({value}))")
    assert "id = 3" in project.refused("pull", "--rows", "t", on=empty)
    assert not (project.path / "rows" / "t.sql").exists()
    empty.sql("UPDATE t SET j = JSON_QUOTE(CAST(j AS CHAR)) WHERE id = 3")
    project.ok("pull", "--rows", "t", on=empty)


def test_a_table_with_no_key_or_no_transactions_is_refused(project, server):
    load(server, "CREATE TABLE a (n INT); CREATE TABLE b (n INT PRIMARY KEY) ENGINE = MyISAM")
    assert "no primary key. Give it one" in project.refused("pull", "--rows", "a", on=server)
    assert "Make it InnoDB" in project.refused("pull", "--rows", "b", on=server)
    project.ok("pull", on=server)
    project.ok("upgrade", on=server)
    write(project, "a", "n", "(1)")
    project.freeze("r2")
    assert "no primary key" in project.refused("upgrade", on=server)


def test_a_deployer_may_release_rows_and_a_reader_may_check_them(shop, server, role):
    kinds(shop, (1, "flat"), (3, "hut"))
    shop.freeze("r2")
    shop.ok("upgrade", on=role(server, "deployer"))
    server.sql("DELETE FROM kinds WHERE id = 3")
    assert "-id = 3: name = 'hut'" in shop.refused(
        "check", on=server.account("SELECT ON {db}.*"), status=1
    )


@pytest.mark.slow
def test_a_baseline_with_rows_and_grants_from_74aa6c4_goes_on(folder, empty, other, tmp_path):
    user = empty.account().username
    load(
        empty,
        f"{TABLES} INSERT INTO kinds (id, name) VALUES (1, 'flat'); CREATE VIEW v AS SELECT 1 AS n; GRANT SELECT ON v TO {user}",
    )
    released = release("74aa6c4", empty, tmp_path / "old", folder.path)
    for command in (["init"], ["pull", "--rows", "kinds", "--grants"], ["upgrade"]):
        released("lifekit", *command)
    assert "Nothing to freeze" in folder.ok("revision")
    folder.ok("pull", "--rows", "kinds", on=empty)
    folder.freeze("rows")
    folder.ok("upgrade", on=empty)
    assert run_script(folder, other, "upgrade").stderr == b""
    for each in (empty, other):
        folder.ok("check", on=each)
        folder.ok("downgrade", "-1", on=each)
        assert each.sql(KINDS) == [(1, "flat")]
    folder.freeze("revoked", grants=None)
    folder.ok("upgrade", on=empty)
    assert len(empty.sql(f"SHOW GRANTS FOR {user}")) == 2  # USAGE, and the view of the other
