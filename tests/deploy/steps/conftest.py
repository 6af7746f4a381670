import re
from contextlib import ExitStack

import pytest

from lifekit.deploy.steps.watch import StepWatch
from tests.support.cutting import Cut
from tests.support.sandbox import Sandbox
from tests.support.schemas import load

LEASES = "CREATE TABLE leases (id INT PRIMARY KEY AUTO_INCREMENT, rent INT); INSERT INTO leases VALUES (1, 100), (2, 200);"
LIBRARY = (
    "CREATE TABLE books (id INT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(30), price DECIMAL(8, 2), shelf INT, lent DATETIME)",
    "INSERT INTO books VALUES (1, 'Emma', 7.45, NULL, '2021-03-04 05:06:07'), (2, 'Kim', 9.5, NULL, NULL), (3, 'Ivanhoe', 9.5, NULL, NULL)",
    "CREATE TABLE remarks (id INT AUTO_INCREMENT PRIMARY KEY, said TEXT, scan BLOB) CHARSET utf8mb4",
    "CREATE TABLE loans (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION past VALUES LESS THAN (100), PARTITION rest VALUES LESS THAN MAXVALUE)",
    "INSERT INTO loans VALUES (5), (6), (105)",
    "CREATE TABLE tally (id INT PRIMARY KEY, n TINYINT) ENGINE = MyISAM",
    "INSERT INTO tally VALUES (1, 1), (2, 100)",
)


@pytest.fixture
def shop(project, empty):
    load(
        empty,
        LEASES
        + "CREATE FUNCTION Rent(n INT) RETURNS INT READS SQL DATA RETURN (SELECT rent FROM leases WHERE id = n)",
    )
    project.ok("pull", on=empty)
    project.ok("upgrade", on=empty)
    return empty


def stocked(sandbox):
    for statement in LIBRARY:
        sandbox.sql(statement)
    return sandbox


@pytest.fixture
def libraries(either_url):
    """A function that gives one more database, just like the others."""
    with ExitStack() as stack:
        yield lambda: stocked(stack.enter_context(Sandbox(either_url)))


@pytest.fixture
def library(libraries):
    return libraries()


def contents(sandbox, *, with_ids=True):
    """Every table's text and rows, and every routine's text. A rollback leaves gaps in the ids."""
    found = {}
    for name, text in sandbox.objects().items():
        if name.endswith("()"):
            found[name] = re.sub(r"\s+", " ", text[1])
        elif not name.startswith(("lk_", "alembic")):
            rows = sandbox.sql(f"SELECT * FROM `{name}` ORDER BY 1")
            found[name] = text, [row[name == "remarks" and not with_ids :] for row in rows]
    return found


def said(sandbox):
    return [text for (text,) in sandbox.sql("SELECT said FROM remarks ORDER BY id")]


@pytest.fixture
def cut_at(monkeypatch):
    """`cut_at(2 * n)` ends the next run just before its statement n, and `2 * n + 1` just after."""
    left, send = -1, StepWatch.send

    def passing():
        nonlocal left
        if (left := left - 1) == -1:
            raise Cut

    def sending(*arguments):
        passing()
        reply = send(*arguments)
        passing()
        return reply

    def set_point(point):
        nonlocal left
        left = point

    monkeypatch.setattr(StepWatch, "send", sending)
    return set_point
