import re

import mysql.connector
import pytest

from lifekit.deploy.database.accounts import Account
from tests.support.life import GLIDER
from tests.support.sandbox import Sandbox

ROLES = ("viewer", "player", "operator", "deployer")
# Each command, and the least role that may run it.
COMMANDS = {
    "show": "viewer",
    "status": "viewer",
    "verify": "viewer",
    "forecast 8": "viewer",
    "fate 10": "viewer",
    "step 2": "player",
    "advance 100": "player",
    "prune --keep 1": "operator",
    "load glider --replace": "operator",
    "place block 20 20": "operator",
    "erase 0 0 1 1": "operator",
    "rewind 1": "operator",
    "check": "operator",
    "downgrade -1": "deployer",
}


@pytest.mark.parametrize("name", ROLES)
def test_each_role_can_do_its_work_and_no_more(empty, lifekit, role, name):
    assert lifekit("upgrade", on=role(empty, "deployer")).status == 0
    empty.board(GLIDER).step()
    account = role(empty, name)
    for command, least in COMMANDS.items():
        outcome = lifekit(*command.split(), on=account)
        if ROLES.index(name) >= ROLES.index(least):
            assert outcome.status == 0, outcome
        else:
            assert outcome.status == 2, outcome
            assert re.search("Access denied|lacks privileges", outcome.out + outcome.err), outcome


def test_a_player_records_a_death_but_cannot_touch_history(db, role):
    db.board(GLIDER)
    player = role(db, "player")
    client = db.client(player)
    for forbidden in ("DELETE FROM cells", "TRUNCATE cells", "INSERT INTO cells VALUES (0, 0, 9)"):
        with pytest.raises(mysql.connector.Error, match="denied"):
            client(forbidden)

    db.board([(0, 0)])
    least = db.account("EXECUTE ON {db}.*", "SELECT ON {db}.LastGen")
    assert [db.board(url=url).step().number for url in (player, least)] == [2, 3]


def test_a_grant_does_not_spill_into_a_similar_database(empty, role):
    deployer = role(empty, "deployer")
    with (
        Sandbox(empty.server_url, empty.name.replace("_", "x")) as similar,
        pytest.raises(mysql.connector.Error, match="denied"),
    ):
        empty.client(deployer.set(database=similar.name))


@pytest.mark.parametrize(
    ("given", "quoted"),
    [
        ("ann", "`ann`@`%`"),
        ("ann@10.%", "`ann`@`10.%`"),
        ("'a@b''c'@'localhost'", "`a@b'c`@`localhost`"),
        ("a`; DROP USER root", "`a``; DROP USER root`@`%`"),
    ],
)
def test_an_account_stays_text(given, quoted):
    assert str(Account.parse(given)) == quoted


def test_grants_need_no_server(lifekit):
    outcome = lifekit("grants", "viewer", "ann", "--database", "life")
    assert "GRANT SELECT ON `life`.`LastGen` TO `ann`@`%`;" in outcome.out.splitlines()


def test_a_database_name_that_cannot_be_printed_is_refused(lifekit):
    outcome = lifekit("grants", "viewer", "ann", "--database", "li\x1bfe")
    assert (outcome.status, outcome.out) == (2, "")
    assert "control character" in outcome.err
