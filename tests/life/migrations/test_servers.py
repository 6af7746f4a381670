"""Preflight, and servers that are set up otherwise."""

import pytest

from lifekit import errors
from lifekit.deploy.planning import fitness
from lifekit.server import binaries
from tests.support import servers
from tests.support.life import GLIDER, GLIDER_AT_5, evolve, moved
from tests.support.sandbox import Sandbox

MANAGED = {"sql_require_primary_key": 1, "enforce_gtid_consistency": "ON"}
SETTINGS = {
    "managed": MANAGED,
    "generated keys": {"sql_generate_invisible_primary_key": 1},
    "ansi": {"sql_mode": "ANSI,NO_BACKSLASH_ESCAPES", "sql_quote_show_create": 0},
    "lax": {"sql_mode": "", "autocommit": 0, "group_concat_max_len": 1024},
    "guarded": {"sql_safe_updates": 1, "sql_select_limit": 1},
    "mixed log": {"binlog_format": "MIXED"},
}


def exercise(sandbox, lifekit, url=None):
    """Each command that talks to the server, once."""
    url = url or sandbox.url
    assert lifekit("upgrade", on=url).status == 0
    board = sandbox.board([(9, 9)], url)
    board.seed(GLIDER, replace=True)
    assert board.step(4).cells == GLIDER_AT_5
    assert board.advance(1).cells == evolve(GLIDER, 5)
    assert board.advance(70).cells == evolve(GLIDER, 75)
    assert board.advance(5001).cells == moved(GLIDER, 1269, -1269)
    sandbox.sql("INSERT INTO dxdy VALUES (5, 5)")
    sandbox.sql("DROP PROCEDURE NextGen")
    for command in ("repair", "check", "verify", "status", "prune --keep 2"):
        outcome = lifekit(*command.split(), on=url)
        assert outcome.status == 0, outcome
    assert len(sandbox.history()) == 2
    assert lifekit("downgrade", "base", "--drop-cells", on=url).status == 0


@pytest.mark.parametrize("name", SETTINGS)
def test_everything_works_under_other_settings(private, lifekit, name):
    known = {row[0] for row in private.sql("SHOW GLOBAL VARIABLES")}  # MariaDB lacks some
    with private.globally(**{key: value for key, value in SETTINGS[name].items() if key in known}):
        exercise(private, lifekit)


def test_lower_case_table_names(tmp_path, lifekit, private_url):
    with (
        servers.embedded(tmp_path, "--lower-case-table-names=1") as server,
        Sandbox(servers.with_driver(server.url()), "MixedCase") as sandbox,
    ):
        exercise(sandbox, lifekit)
        sandbox.upgrade().board(GLIDER)
        dump = sandbox.dump("--routines")
    # The dump spells the view lastgen, which NextGen misses on a case-sensitive server.
    with Sandbox(private_url) as restored:
        restored.tool("mysql", stdin=dump)
        assert lifekit("repair", on=restored).status == 0
        assert restored.board().step(4).cells == GLIDER_AT_5


@pytest.mark.parametrize("name", ["cells", "we`ird 'db%_é"])
def test_any_database_name_works_for_a_deployer(private_url, lifekit, role, name):
    with Sandbox(private_url, name) as sandbox:
        exercise(sandbox, lifekit, role(sandbox, "deployer"))


def test_a_missing_database_with_a_non_ascii_name_is_reported_and_created(private_url, lifekit):
    with Sandbox(private_url, "жизнь") as sandbox:
        sandbox.sql(f"DROP DATABASE {sandbox.name}")
        assert "Not migrated" in lifekit("step", on=sandbox).err
        assert "Access denied" in lifekit("step", on=sandbox.account()).err
        assert lifekit("upgrade", on=sandbox).status == 0
        assert sandbox.board([(0, 0)]).step().number == 2


def test_a_deployer_needs_no_super_with_the_binary_log_on(private, lifekit, role):
    assert private.value("SELECT @@log_bin")
    with private.globally(**{} if private.is_mariadb else {"partial_revokes": 1}):
        exercise(private, lifekit, role(private, "deployer"))


def test_missing_privileges_are_named_in_a_grant_that_works(empty, lifekit):
    account = empty.account("SELECT, CREATE ON {db}.*")
    for _ in range(2):
        outcome = lifekit("upgrade", on=account)
        if outcome.status == 0:
            break
        assert empty.objects() == {}
        assert "CREATE ROUTINE" in outcome.err
        empty.sql(outcome.err.splitlines()[-1])
    assert outcome.status == 0, outcome.err
    assert lifekit("upgrade", on=empty.account("SELECT ON {db}.*")).status == 0  # nothing to do


@pytest.mark.parametrize("is_default", [True, False])
def test_rights_from_a_role_count_only_where_routines_will_have_them(empty, lifekit, is_default):
    account, group = empty.account(), f"{empty.name}_r"
    empty.sql(f"CREATE ROLE {group}")
    try:
        empty.sql(f"GRANT ALL ON {empty.name}.* TO {group}")
        empty.sql(f"GRANT {group} TO {account.username}")
        if is_default:
            to = "FOR" if empty.is_mariadb else "TO"
            empty.sql(f"SET DEFAULT ROLE {group} {to} {account.username}")
        else:
            empty.sql(f"GRANT SHOW VIEW ON {empty.name}.* TO {account.username}")  # to get in
            account = account.update_query_dict({"init_command": f"SET ROLE {group}"})
        if empty.is_mariadb or not is_default:
            refused = lifekit("upgrade", on=account)
            assert (refused.status, empty.objects()) == (2, {})
            assert "rights from a role" in refused.err
            empty.sql(refused.err.splitlines()[-1])
        assert lifekit("upgrade", on=account).status == 0
        assert empty.board(GLIDER).advance(4).cells == GLIDER_AT_5
    finally:
        empty.sql(f"DROP ROLE {group}")


def test_the_server_ranks_wildcard_grants(private_url, lifekit):
    with Sandbox(private_url, "app_x") as sandbox:
        account = sandbox.account(r"ALL ON `app\_%`.*", "SELECT ON `a%`.*")
        assert lifekit("upgrade", on=account).status == 0


@pytest.mark.parametrize(
    ("setting", "cause"), [({"read_only": 1}, "read-only"), ({"binlog_format": "STATEMENT"}, "ROW")]
)
def test_an_unfit_server_is_refused_before_any_change(private, lifekit, setting, cause):
    with private.globally(**setting):
        outcome = lifekit("upgrade", on=private)
    assert (outcome.status, private.objects()) == (2, {})
    assert cause in outcome.err


def test_a_read_only_server_can_be_read_and_checked_but_not_stepped(private, lifekit, role):
    deployer = role(private, "deployer")
    lifekit("upgrade", on=deployer)
    board = private.board(GLIDER, deployer)
    with private.globally(read_only=1):
        assert board.last_gen().cells == GLIDER
        assert lifekit("check", on=deployer).status == 0
        with pytest.raises(errors.AccessDeniedError, match="read-only"):
            board.step()


@pytest.mark.parametrize("version", ["5.7.44-log", "8.0.28", "10.6.18-MariaDB-0ubuntu0.22.04.1"])
def test_an_old_version_is_refused(version):
    with pytest.raises(errors.DeployError, match="or newer"):
        fitness.check_version(version)


@pytest.mark.slow
def test_a_real_old_server_is_refused(tmp_path, lifekit):
    old = binaries.install(servers.HOME, "8.0.20")
    with servers.embedded(tmp_path, program=old) as server:
        outcome = lifekit("upgrade", on=server.url())
    assert outcome.status == 2
    assert "MySQL 8.0.20, and lifekit needs 8.0.29" in outcome.err
