"""Steps on a server that is in use."""

import signal
import sys

import pytest

from tests.support.sandbox import LIFEKIT, finish, spawn, wait_for


def test_an_alter_steps_aside_and_ctrl_c_cancels_it(project, shop):
    project.steps("t1", before="ALTER TABLE leases ADD n INT")
    blocker = shop.client()
    blocker("START TRANSACTION")
    blocker("UPDATE leases SET rent = 1 WHERE id = 2")
    shop.sql("SET lock_wait_timeout = 1")  # a caller who was stalled for longer would fail
    process = spawn(*LIFEKIT, "upgrade", "--lock-timeout", 2, "--url", shop)
    while process.poll() is None:
        assert shop.value("SELECT Rent(1)") == 100
    status, _, err = finish(process)
    assert (status, f"connection {blocker.id}" in err) == (2, True), err

    process = spawn(*LIFEKIT, "upgrade", "--url", shop)
    shop.running("ALTER TABLE%")
    process.send_signal(signal.SIGINT)
    assert finish(process)[0] == 130
    blocker("COMMIT")
    assert len(shop.sql("SELECT * FROM leases")[0]) == 2
    project.ok("upgrade", on=shop)
    assert len(shop.sql("SELECT * FROM leases")[0]) == 3


@pytest.mark.slow
def test_a_long_statement_shows_progress_and_a_rerun_waits_for_it(project, shop):
    project.steps("t1", before="DO SLEEP(4)")
    assert "line 1: 3 s so far" in project.ok("upgrade", on=shop)
    project.steps("t2", before="UPDATE leases SET rent = rent + 1 + SLEEP(1)")
    process = spawn(*LIFEKIT, "upgrade", "--url", shop)
    shop.running("UPDATE leases%")
    process.kill()
    finish(process)
    assert "The last run stopped here" in project.refused("upgrade", on=shop)
    assert shop.value("SELECT Rent(1)") == 101


def test_an_alter_that_has_done_its_work_waits_for_its_last_lock(project, library):
    library.sql("CREATE TABLE big (id INT PRIMARY KEY AUTO_INCREMENT, n CHAR(200))")
    library.sql("INSERT INTO big (n) VALUES (UUID())")
    for _ in range(17):
        library.sql("INSERT INTO big (n) SELECT UUID() FROM big")
    project.steps(
        "t1", before="ALTER TABLE big ADD INDEX (n), FORCE, ALGORITHM = INPLACE, LOCK = NONE"
    )
    process, reader = spawn(*LIFEKIT, "upgrade", "--url", library), library.client()

    def states():
        return library.sql(
            "SELECT STATE FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND INFO LIKE 'ALTER TABLE big%'"
        )

    wait_for(lambda: states() == [("altering table",)])
    reader("BEGIN")
    reader("SELECT 1 FROM big LIMIT 1")
    waiting = wait_for(lambda: "lock" in (now := states())[0][0] and now)
    for _ in range(10):
        library.sql("DO SLEEP(0.1)")
        assert states() == waiting
    reader("COMMIT")
    assert finish(process)[0] == 0


def test_a_table_is_renamed_together_with_its_trigger(project, library):
    trigger = "CREATE TRIGGER shelve BEFORE INSERT ON {} FOR EACH ROW SET NEW.shelf = {}"
    project.release(library, shelve=trigger.format("books", 1))
    project.write(shelve=trigger.format("volumes", 2))
    project.steps(
        "t1", before="RENAME TABLE books TO volumes", undo="RENAME TABLE volumes TO books"
    )
    for command, table, shelf in (("upgrade head", "volumes", 2), ("downgrade -1", "books", 1)):
        project.ok(*command.split(), on=library)
        project.ok("check", on=library)
        library.sql(f"INSERT INTO {table} (title) VALUES ('Nana')")
        assert library.value(f"SELECT shelf FROM {table} ORDER BY id DESC LIMIT 1") == shelf


CUT_AT = """
import os, signal, sys, time
from concurrent.futures import ThreadPoolExecutor
from lifekit.__main__ import main
from lifekit.db import cursors

def ctrl_c():
    time.sleep(0.2)  # the server has the statement by then
    os.kill(os.getpid(), signal.SIGINT)

def submit(self, *call, real=ThreadPoolExecutor.submit):
    work = real(self, *call)
    if "SLEEP" in str(call):
        ctrl_c()
    return work

def results_of(connection, sql, values, real=cursors.results_of):
    if str(sql).startswith("SELECT STATE FROM"):
        ctrl_c()
    return real(connection, sql, values)

if sys.argv.pop(1) == "start":
    ThreadPoolExecutor.submit = submit
else:
    cursors.results_of = results_of
main()
"""


@pytest.mark.parametrize("moment", ["start", "watching"])
def test_ctrl_c_cancels_a_step_at_its_most_awkward_moments(project, shop, moment):
    project.steps("t1", before="UPDATE leases SET rent = rent + 1 + SLEEP(8) WHERE id = 1")
    process = spawn(sys.executable, "-c", CUT_AT, moment, "upgrade", "--url", shop)
    assert finish(process)[0] == 130
    assert shop.sql("SELECT rent FROM leases WHERE id = 1 FOR UPDATE") == [(100,)]
