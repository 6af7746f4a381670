"""A DBA edits procedures/, and lets Alembic write the revision."""

from itertools import count

import pytest

from lifekit.deploy import check, runner
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError

AWKWARD_BODY = r"""main: BEGIN
	-- a tab, the word delimiter ; a quote ' and :name
    # 100% of another comment, with $$ and %s
    /* a block; "comment" */
    DECLARE v_text TEXT CHARACTER SET utf8mb4 DEFAULT 'it''s :b 50% %(x)s \\ \' é 世界 🐛; $$';

    again:LOOP
        SET @x:=1;
        LEAVE again;
    END LOOP again;
    SELECT v_text AS `a;b`;
END main"""
AWKWARD_TEXT = "it's :b 50% %(x)s \\ ' é 世界 🐛; $$"


def hello(word):
    return f"CREATE PROCEDURE Hello() BEGIN SET @word = '{word}'; END;"


def greeting(client):
    client("CALL Hello()")
    return client.value("SELECT @word")


def findings(sandbox, checkout):
    return runner.inspect(Settings(sandbox.url), checkout.migrations, check.check).findings


@pytest.fixture
def edited(empty, checkout):
    """Hello says 'one' on the server, and 'two' in a revision that is still to run."""
    checkout.release(empty, "one", Hello=hello("one"))
    checkout.release(empty, "two", Hello=hello("two"))
    return empty


def test_edit_check_autogenerate_upgrade_downgrade(db, checkout):
    before = db.objects()
    checkout.write("Hello", hello("one"))
    checkout.write("Above", "CREATE VIEW Above AS SELECT * FROM Below WHERE n != 0")
    checkout.write("Below", "drop view if exists Below; create view Below as select count(*) n;")
    (checkout.folder / "procedures" / "Census.sql").unlink()
    frozen_before = set(checkout.migrations.rglob("*.sql"))

    status, out, _ = checkout.alembic(db.url, "check")
    assert status != 0
    assert "procedure Hello" in out
    assert set(checkout.migrations.rglob("*.sql")) == frozen_before

    assert checkout.alembic(db.url, "revision", "--autogenerate", "-m", 'Say "hi"')[0] == 0
    checkout.upgrade(db.url)
    assert checkout.alembic(db.url, "check")[0] == 0
    assert greeting(db.sql) == "one"
    assert db.sql("SELECT * FROM Above") == [(1,)]
    assert "Census" not in db.objects()
    assert findings(db, checkout) == []

    checkout.downgrade(db.url)
    assert db.objects() == before


def test_a_revision_can_be_written_by_hand(db, checkout):
    assert checkout.alembic(None, "revision", "-m", "By hand", "--rev-id", "hand")[0] == 0
    checkout.upgrade(db.url)
    assert db.revision() == "hand"


def test_awkward_bodies_survive_online_and_in_a_script(db, empty, checkout):
    forms = {
        "plain": "DELIMITER ;;\nCREATE PROCEDURE plain()\n{} ;;\nDELIMITER ;\n",
        "bare": "-- no delimiter command here\nCREATE PROCEDURE `bare`()\n{};\n",
        "windows": "\ufeffdelimiter //\nDROP PROCEDURE x//\nCREATE PROCEDURE windows()\n{}//",
        "worded": "DELIMITER 'GO'\nCREATE PROCEDURE worded() COMMENT 'a;b'\n{}\nGO\n",
    }
    files = {name: form.format(AWKWARD_BODY) for name, form in forms.items()}
    files["windows"] = files["windows"].replace("\n", "\r\n")
    checkout.release(db, "awkward", **files)
    checkout.upgrade(db.url)
    empty.tool("mysql", "--comments", stdin=checkout.alembic(None, "upgrade", "head", "--sql")[1])

    assert empty.objects() == db.objects()
    for name in forms:
        assert db.objects()[f"{name}()"][1].endswith(AWKWARD_BODY)
        assert empty.tool("mysql", "-Nr", stdin=f"CALL {name}()") == AWKWARD_TEXT + "\n"
    assert findings(db, checkout) == findings(empty, checkout) == []


def test_a_typing_error_leaves_the_old_routine(empty, checkout):
    checkout.release(empty, "one", Hello=hello("one"))
    checkout.release(empty, "two", Hello=hello("two").replace("SET", "SETT"))
    before = empty.objects()
    with pytest.raises(DeployError, match=r"procedure Hello.*syntax"):
        checkout.upgrade(empty.url)
    assert (empty.objects(), empty.revision()) == (before, "one")


def test_a_downgrade_restores_the_body_and_the_pinned_mode_exactly(private, checkout):
    checkout.release(private, "one", Hello=hello("one"))
    checkout.release(private, "two", Hello=hello("two"))
    before, odd = private.objects(), private.url.update_query_dict({"charset": "latin1"})
    with private.globally(sql_mode="ANSI"):  # which a routine would take if nothing were pinned
        checkout.upgrade(odd)
        assert greeting(private.sql) == "two"
        checkout.downgrade(odd)
    assert private.objects() == before
    mode, _, charset = before["Hello()"]
    assert ("STRICT_ALL_TABLES" in mode, charset) == (True, "utf8mb4")


def grant_to_a_player(sandbox):
    player = sandbox.account()
    sandbox.sql(
        f"GRANT EXECUTE, ALTER ROUTINE ON PROCEDURE Hello TO {player.username} WITH GRANT OPTION"
    )
    return player, lambda: sandbox.sql(f"SHOW GRANTS FOR {player.username}")


def test_grants_survive_a_replacement_cut_off_anywhere(empty, checkout, cut_after, role, stride):
    deployer = role(empty, "deployer")
    checkout.upgrade(deployer)
    checkout.release(empty, "one", Hello=hello("one"))
    checkout.upgrade(deployer)
    checkout.release(empty, "two", Hello=hello("two"))
    player, grants = grant_to_a_player(empty)
    expected = grants(), empty.objects().keys()

    for statements in count(1, stride):
        with cut_after(statements) as cut:
            checkout.upgrade(deployer)
        with cut_after(statements):  # the rerun may be cut off as well
            checkout.upgrade(deployer)
        checkout.upgrade(deployer)
        assert (grants(), empty.objects().keys()) == expected, cut
        assert greeting(empty.client(player)) == "two"
        checkout.downgrade(deployer)
        if not cut:
            break
    assert statements > (5 if empty.is_mariadb else 10)


def test_grants_survive_a_replacement_by_script(edited, checkout):
    player, grants = grant_to_a_player(edited)
    expected = grants()
    edited.tool("mysql", stdin=checkout.alembic(None, "upgrade", "one:two", "--sql")[1])
    assert grants() == expected
    assert greeting(edited.client(player)) == "two"


@pytest.mark.parametrize("sees_grants", [False, True])
def test_a_deployer_who_would_lose_grants_is_told_first(empty, checkout, sees_grants):
    extra = ["SELECT ON mysql.procs_priv"] if sees_grants else []
    deployer = empty.account("ALL ON {db}.*", *extra)
    checkout.release(empty, "one", Hello=hello("one"))
    checkout.upgrade(deployer)
    checkout.release(empty, "two", Hello=hello("two"))
    _, grants = grant_to_a_player(empty)
    expected = grants()

    if empty.is_mariadb:  # which replaces a routine without dropping it
        checkout.upgrade(deployer)
        assert grants() == expected
        return
    with pytest.raises(DeployError, match="--lose-grants") as refusal:
        checkout.upgrade(deployer)
    assert greeting(empty.sql) == "one"

    by_hand = str(refusal.value).splitlines()[-2]
    restore = by_hand if sees_grants else empty.value(by_hand)
    checkout.upgrade(deployer, lose_grants=True)
    assert grants() != expected
    empty.sql(restore)
    assert grants() == expected


def test_the_grants_that_the_refusal_asks_for_are_enough(empty, checkout):
    deployer = empty.account("ALL ON {db}.*")
    checkout.release(empty, "one", Hello=hello("one"))
    checkout.upgrade(deployer)
    checkout.release(empty, "two", Hello=hello("two"))
    player, _ = grant_to_a_player(empty)
    if not empty.is_mariadb:
        with pytest.raises(DeployError) as refusal:
            checkout.upgrade(deployer)
        for line in str(refusal.value).splitlines():
            if line.startswith("  GRANT"):
                empty.sql(line)
    checkout.upgrade(deployer)
    assert greeting(empty.client(player)) == "two"


def test_a_clone_adopts_without_harm_and_never_drops_what_it_adopted(db, checkout):
    db.tool(
        "mysql", stdin="SET sql_mode = 'PIPES_AS_CONCAT'; CREATE PROCEDURE Joined() SELECT 1||2"
    )
    before = db.objects()
    checkout.release(db, "adopt", Joined="CREATE PROCEDURE Joined() SELECT 1||2")
    checkout.upgrade(db.url)
    assert (db.objects(), findings(db, checkout)) == (before, [])
    checkout.release(db, "edit", Joined="CREATE PROCEDURE Joined() SELECT 1||3")
    checkout.upgrade(db.url)
    assert db.tool("mysql", "-N", stdin="CALL Joined()") == "13\n"
    checkout.downgrade(db.url, "-2")
    assert db.objects() == before
