"""No release of lookup rows harms a row that refers to them, whatever the account can see."""

import secrets

import pytest

from tests.support.projects import refusal_of_r2
from tests.support.sandbox import Sandbox
from tests.support.schemas import load

KINDS = "CREATE TABLE kinds (id INT PRIMARY KEY, code CHAR(1) UNIQUE, label TEXT)"
FLAT, HOUSE = (1, "f", "flat"), (2, "h", "house")

both_ways = pytest.mark.parametrize("how", ["live", "script"])


def kinds(project, revision, *rows):
    (project.path / "rows").mkdir(exist_ok=True)
    lines = (f"INSERT INTO kinds (id, code, label) VALUES {row};\n" for row in rows)
    (project.path / "rows" / "kinds.sql").write_text("".join(lines))
    project.steps(revision, before=KINDS) if revision == "r1" else project.freeze(revision)


@pytest.fixture
def shop(project, either_url):
    with Sandbox(either_url) as sandbox:
        kinds(project, "r1", FLAT, HOUSE)
        project.ok("upgrade", on=sandbox)
        yield sandbox


@pytest.fixture
def theirs(shop):
    """The quoted name of a table in another database, whose row refers to the house twice."""
    database = f"`lifekit_test_``{secrets.token_hex(4)}`"
    parent = f"REFERENCES {shop.name}.kinds"
    shop.sql(f"CREATE DATABASE {database} COLLATE {shop.value('SELECT @@collation_database')}")
    shop.sql(
        f"CREATE TABLE {database}.theirs (id INT PRIMARY KEY, code CHAR(1), FOREIGN KEY (id) "
        f"{parent} (id) ON DELETE CASCADE, FOREIGN KEY (code) {parent} (code) ON UPDATE SET NULL)"
    )
    shop.sql(f"INSERT INTO {database}.theirs VALUES (2, 'h')")
    yield f"{database}.theirs"
    shop.sql(f"DROP DATABASE {database}")


@both_ways
@pytest.mark.parametrize("rows", [[FLAT], [FLAT, (2, "x", "house")]], ids=["delete", "update"])
def test_a_table_that_the_account_cannot_see_keeps_its_parent(project, shop, theirs, how, rows):
    url = shop.account("ALL ON {db}.*")
    kinds(project, "r2", *rows)
    for remedy, privilege in [
        ("SHOW VIEW ON *.*", "SHOW VIEW ON *.*"),
        ("theirs" if how == "live" or shop.is_mariadb else "may not read", f"SELECT ON {theirs}"),
        ("refer to", "USAGE ON *.*"),
    ]:
        assert remedy in refusal_of_r2(project, how, shop, url)
        assert shop.sql(f"SELECT * FROM kinds JOIN {theirs} USING (id, code)") == [HOUSE]
        shop.sql(f"GRANT {privilege} TO {url.username}")
    shop.sql(f"DELETE FROM {theirs}")
    assert refusal_of_r2(project, how, shop, url) == ""
    assert shop.sql("SELECT * FROM kinds ORDER BY id") == rows


@both_ways
@pytest.mark.parametrize("grant", ["USAGE ON *.*", "SHOW VIEW ON *.*"])
def test_a_column_with_no_index_needs_no_look_elsewhere(project, shop, theirs, how, grant):
    kinds(project, "r2", FLAT, (2, "h", "home"))
    assert refusal_of_r2(project, how, shop, shop.account("ALL ON {db}.*", grant)) == ""
    assert shop.sql(f"SELECT label FROM kinds JOIN {theirs} USING (id, code)") == [("home",)]


def test_nothing_refers_to_a_database_that_is_built_from_nothing(project, empty):
    kinds(project, "r1", FLAT, HOUSE)
    kinds(project, "r2", FLAT)
    project.ok("upgrade", on=empty.account("ALL ON {db}.*"))
    assert empty.sql("SELECT * FROM kinds") == [FLAT]


@both_ways
def test_a_partial_revoke_hides_a_database(project, private, how):
    if private.is_mariadb:
        pytest.skip("MariaDB has no partial revokes")
    kinds(project, "r1", FLAT, HOUSE)
    project.ok("upgrade", on=private)
    kinds(project, "r2", FLAT)
    with private.globally(partial_revokes="ON"):
        url = private.account("ALL ON {db}.*", "SHOW VIEW ON *.*")
        private.sql(f"REVOKE SHOW VIEW ON elsewhere.* FROM {url.username}")
        said = refusal_of_r2(project, how, private, url)
        private.sql(f"DROP USER {url.username}")  # or the setting could not be turned off
    assert "SHOW VIEW ON *.*" in said
    assert private.value("SELECT COUNT(*) FROM kinds") == 2


@both_ways
def test_an_old_orphan_neither_hides_a_new_one_nor_stops_a_release(project, shop, how):
    load(
        shop,
        "CREATE TABLE c (id INT PRIMARY KEY, kind INT, FOREIGN KEY (kind) REFERENCES kinds (id));"
        "SET foreign_key_checks = 0; INSERT INTO c VALUES (1, 2), (2, 9), (3, 8), (4, 8)",
    )
    kinds(project, "r2", FLAT, (9, "z", "zoo"))
    assert "refer to" in refusal_of_r2(project, how, shop, shop.url)
    shop.sql("DELETE FROM c WHERE kind = 2")
    assert refusal_of_r2(project, how, shop, shop.url) == ""
    assert shop.sql("SELECT id FROM kinds ORDER BY id") == [(1,), (9,)]


def test_consent_for_unseen_tables_does_not_put_off_the_check_of_seen_ones(project, shop):
    shop.sql("CREATE TABLE c (kind INT PRIMARY KEY, FOREIGN KEY (kind) REFERENCES kinds (id))")
    shop.sql("INSERT INTO c VALUES (2)")
    rows = project.path / "rows" / "kinds.sql"
    rows.write_text(rows.read_text().splitlines()[0])
    project.steps("r2", before="CREATE TABLE begun (id INT PRIMARY KEY)")
    said = project.refused("upgrade", "--drop-tables", on=shop.account("ALL ON {db}.*"))
    assert ("rows of c refer to it" in said, shop.sql("SHOW TABLES LIKE 'begun'")) == (True, [])
