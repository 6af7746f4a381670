"""Grants on tables, columns and the database, and of roles. SHOW GRANTS is the judge."""

import secrets

import pytest

from tests.support.projects import refusal_of_r2
from tests.support.sandbox import Sandbox
from tests.support.schemas import load

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)"


@pytest.fixture
def server(either_url):
    with Sandbox(either_url) as sandbox:
        sandbox.user, sandbox.role = sandbox.account().username, f"r{secrets.token_hex(4)}"
        sandbox.sql(f"CREATE ROLE {sandbox.role}")
        yield sandbox
        sandbox.sql(f"DROP ROLE {sandbox.role}")


def shown(server, account=None):
    lines = (line for (line,) in server.sql(f"SHOW GRANTS FOR {account or server.user}"))
    found = (
        line.replace("`", "").partition(" TO ")[0] for line in lines if "USAGE ON *.*" not in line
    )
    return sorted(
        line.replace(server.name, "db").replace(server.name.replace("_", "\\_"), "only_db")
        for line in found
    )


@pytest.mark.parametrize("how", ["live", "script"])
def test_each_kind_is_mapped_given_checked_repaired_and_taken_back(project, server, role, how):
    project.configure(
        f'[tool.lifekit.accounts]\n"app" = "{server.user}"\n"reader" = "{server.role}"'
    )
    project.steps("r1", before=TABLE)
    project.freeze(
        "r2",
        g="GRANT SELECT, UPDATE (a, b) ON t TO app; GRANT EXECUTE ON * TO app; GRANT reader TO app;",
    )
    project.freeze("r3", g="GRANT SELECT (a), UPDATE (b) ON t TO app;")
    deployer = role(server, "deployer")
    project.ok("upgrade", "r1", on=deployer)

    def go(command, start, end):
        if how == "live":
            project.ok(command, end, on=deployer)
        else:
            load(server, project.run(command, f"{start}:{end}", "--sql").out)

    go("upgrade", "r1", "r2")
    given = shown(server)
    assert [each.replace("@%", "").replace("b, a", "a, b") for each in given] == [
        "GRANT EXECUTE ON only_db.*", "GRANT SELECT, UPDATE (a, b) ON db.t", f"GRANT {server.role}"
    ]  # fmt: skip
    for taken in ("UPDATE (a) ON t", server.role):
        server.sql(f"REVOKE {taken} FROM {server.user}")
    assert project.refused("check", on=deployer, status=1).count("missing: grant") == 2
    project.ok("repair", on=deployer)
    go("upgrade", "r2", "r3")
    assert shown(server) == ["GRANT SELECT (a), UPDATE (b) ON db.t"]
    go("downgrade", "r3", "r2")
    project.ok("check", on=deployer)
    go("downgrade", "r2", "r1")
    assert shown(server) == []


@pytest.mark.parametrize(("up", "down"), [("before", "undo_after"), ("after", "undo")])
def test_a_grant_follows_its_table(project, server, up, down):
    project.write(g=f"GRANT SELECT, UPDATE (a) ON t TO {server.user};")
    project.steps("r1", **{up: TABLE, down: "DROP TABLE t"})
    project.ok("upgrade", on=server)
    (project.path / "step.sql").write_text("RENAME TABLE t TO u")
    assert "Give it the table's new name" in project.refused("revision", f"--{up}", "step.sql")
    project.edit("g", " t ", " u ")
    project.steps("r2", **{up: "RENAME TABLE t TO u", down: "RENAME TABLE u TO t"})
    project.write(g=None)
    project.steps("r3", **{up: "DROP TABLE u", down: TABLE.replace(" t ", " u ")})
    for command, revision, table in (
        ("upgrade", "r2", "u"), ("upgrade", "r3", None), ("downgrade", "r2", "u"), ("downgrade", "r1", "t")
    ):  # fmt: skip
        project.ok(command, revision, on=server)
        assert shown(server) == [f"GRANT SELECT, UPDATE (a) ON db.{table}"] * bool(table)
        project.ok("check", on=server)
    server.sql("ALTER TABLE t DROP a")
    assert "there is no column t.a" in project.refused("check", on=server, status=1)


def test_pull_writes_them_all_and_names_the_rest(project, server, either_url):
    user, role, other = server.user, server.role, server.account().username
    load(
        server,
        f"""{TABLE}; CREATE TABLE gone (a INT); GRANT SELECT ON gone TO {other}; DROP TABLE gone;
        GRANT ALL ON t TO {role}; GRANT INSERT (a), SELECT (a, b) ON t TO {user} WITH GRANT OPTION;
        GRANT LOCK TABLES, CREATE TEMPORARY TABLES ON `{server.name}`.* TO {role}; GRANT {role} TO {user};
        GRANT SELECT ON `{server.name[:-1]}%`.* TO {other}; GRANT PROCESS ON *.* TO {user};""",
    )
    before = shown(server), shown(server, role)
    said = project.ok("pull", "--grants", on=server)
    for left_out in (f"on table gone to {other}", f"%`.* to {other}", f"on *.* of {user}"):
        assert left_out in said
    project.ok("upgrade", on=server)
    assert "nothing new" in project.ok("pull", "--grants", on=server)
    with Sandbox(either_url) as staging:
        project.ok("upgrade", on=staging)
        for account in (user, role):
            lines = [
                line.replace("\\_", "_") for (line,) in server.sql(f"SHOW GRANTS FOR {account}")
            ]
            there, here = (
                {x.replace(s.name, "") for x in lines if s.name in x} for s in (staging, server)
            )
            assert there == here != set()
        project.ok("downgrade", "base", on=staging)
    project.ok("downgrade", "base", on=server)  # it has adopted them
    assert (shown(server), shown(server, role)) == before


def test_a_grant_that_would_do_harm_is_refused(project, server):
    project.steps("r1", before=TABLE)
    project.ok("upgrade", on=server)
    for line, said in (
        ("GRANT SELECT ON archive.* TO app", "only on the project's own"),
        ("GRANT SELECT ON mysql.user TO app", "only on the project's own"),
        ("GRANT SELECT ON *.* TO app", "ON * for the database"),
        ("GRANT SELECT ON t TO app IDENTIFIED BY 'hunter2'", "named accounts"),
        ("GRANT reader TO app WITH ADMIN OPTION", "named accounts"),
        ("GRANT DELETE (a) ON t TO app", "may give only"),
    ):
        project.write(g=line)
        refusal = project.refused("revision")
        assert (said in refusal, "hunter2" in refusal) == (True, False), refusal
    server.sql(f"GRANT SELECT ON `lifekit%`.* TO {server.user}")
    project.freeze(
        "r2",
        g=f"GRANT INSERT ON * TO {server.user}; GRANT SELECT ON tt TO {server.user}; GRANT no_role TO {server.user}",
    )
    said = project.refused("upgrade", on=server)
    assert [each in said for each in ("would hide", "no table tt", "no_role does not exist")] == [
        True
    ] * 3


def test_an_unescaped_name_is_revoked_and_never_added_to(project, server):
    plain = f"`{server.name}`.*"
    load(server, f"{TABLE}; GRANT SELECT, INSERT ON {plain} TO {server.user}")
    project.ok("pull", "--grants", on=server)
    project.ok("upgrade", on=server)
    project.freeze("r2", grants=f"GRANT SELECT, DELETE ON * TO {server.user}")
    assert "would hide" in project.refused("upgrade", on=server)
    server.sql(f"GRANT SELECT, INSERT ON {plain.replace('_', chr(92) + '_')} TO {server.user}")
    project.ok("upgrade", on=server)
    assert shown(server) == ["GRANT SELECT ON db.*", "GRANT SELECT, DELETE ON only_db.*"]


def test_a_grant_that_something_else_needs_stays(project, server, role, either_url):
    project.configure(f'[tool.lifekit.accounts]\n"a" = "{server.user}"\n"b" = "{server.user}"')
    project.steps("r1", before=TABLE)
    project.freeze("r2", g="GRANT SELECT ON t TO a, b")
    project.freeze("r3", g=f"GRANT SELECT ON t TO a; GRANT {server.role} TO a")
    with Sandbox(either_url) as tenant:
        for each in (server, tenant):
            project.ok("upgrade", on=each)
        assert "has it too" in project.ok("downgrade", "r2", on=server)
        project.ok("check", on=tenant)
        project.ok("downgrade", "r1", "--drop-adopted", on=tenant)
    assert shown(server) == ["GRANT SELECT ON db.t"]
    config, other = project.path / "pyproject.toml", server.account().username
    config.write_text(config.read_text().replace(server.user, other))
    assert "REVOKE SELECT ON `t` FROM" in project.refused("check", on=server, status=1)
    assert "another map" in project.refused("upgrade", on=server)
    server.sql(f"REVOKE SELECT ON t FROM {server.user}")
    assert "no longer held" in project.ok("pull", on=server)
    project.ok("repair", on=server)
    deployer = role(server, "deployer")
    project.freeze("r4", own=f"GRANT SELECT ON * TO {deployer.username}")
    project.ok("upgrade", on=server)
    project.freeze("r5", own=None)
    assert "from the account that deploys" in project.refused("upgrade", on=deployer)


@pytest.mark.parametrize("how", ["live", "script"])
def test_a_role_stays_for_a_database_that_the_account_cannot_see(project, server, either_url, how):
    project.freeze("r1", g=f"GRANT {server.role} TO {server.user}")
    with Sandbox(either_url) as tenant:
        for each in (server, tenant):
            project.ok("upgrade", on=each)
        project.freeze("r2", g=None)
        url = server.account("ALL ON {db}.*", "SELECT ON mysql.*")
        server.sql(f"GRANT {server.role} TO {url.username} WITH ADMIN OPTION")
        for remedy, privilege in [
            ("SHOW VIEW ON *.*", "SHOW VIEW ON *.*"),
            ("lk_grants", f"SELECT ON {tenant.name}.lk_grants"),
        ]:
            assert remedy in refusal_of_r2(project, how, server, url)
            server.sql(f"GRANT {privilege} TO {url.username}")
        assert refusal_of_r2(project, how, server, url) == ""
        assert server.role in "".join(shown(server))
        last = tenant.account("ALL ON *.*")
        if tenant.is_mariadb:  # where no privilege stands in for the admin option
            assert "WITH ADMIN OPTION" in refusal_of_r2(project, "live", tenant, last)
            server.sql(f"GRANT {server.role} TO {last.username} WITH ADMIN OPTION")
        assert (refusal_of_r2(project, how, tenant, last), shown(server)) == ("", [])


@pytest.mark.parametrize("how", ["live", "script"])
@pytest.mark.parametrize("order", [1, -1])
def test_the_last_database_to_go_back_revokes_a_role(project, server, either_url, how, order):
    def go(sandbox, command, start, end):
        if how == "live":
            project.ok(command, end, on=sandbox)
        else:
            load(sandbox, project.run(command, f"{start}:{end}", "--sql").out)

    project.steps("r1", before=TABLE)
    project.freeze("r2", g=f"GRANT {server.role} TO {server.user}")
    with Sandbox(either_url) as tenant:
        for each in (server, tenant):
            project.ok("upgrade", "r1", on=each)
            go(each, "upgrade", "r1", "r2")
        for each in (server, tenant)[::order]:
            assert server.role in "".join(shown(server))
            go(each, "downgrade", "r2", "r1")
    assert shown(server) == []


def test_a_dropped_column_or_view_takes_its_grant_along(project):
    project.write(
        v="CREATE VIEW v AS SELECT 1", g="GRANT SELECT (a) ON t TO app; GRANT SELECT ON v TO app"
    )
    project.steps("r1", before=TABLE)
    for step in ("ALTER TABLE t DROP a", "ALTER TABLE t CHANGE a c INT"):
        (project.path / "step.sql").write_text(step)
        assert "the column t.a" in project.refused("revision", "--before", "step.sql")
    project.steps("r2", before="ALTER TABLE t CHANGE a a BIGINT, DROP b")
    project.write(v=None)
    assert "view v" in project.refused("revision")
