"""Generated programs give the same results with probes or tracers in them as without."""

import random
from dataclasses import replace

import mysql.connector
import pytest

from lifekit.db.cursors import each_result
from lifekit.lint.program import Program
from lifekit.sql.definition import parse
from lifekit.testing.probes import Probes
from lifekit.testing.tracers import RESET, Tracers
from tests.support.sandbox import Sandbox

PLAIN = [
    "SET v = v + 1",
    "SELECT a INTO v FROM t WHERE a = v LIMIT 1",
    "SELECT a INTO v FROM t WHERE a < 0",
    "UPDATE t SET b = b + 1 WHERE a > v",
    "INSERT INTO t VALUES (v, 0)",
    "INSERT IGNORE INTO t VALUES (1, 0)",
    "SET @seen = CONCAT(@seen, ROW_COUNT(), ' ')",
    "GET DIAGNOSTICS v = NUMBER",
    "SET @seen = CONCAT(@seen, 'v', IFNULL(v, '-'), ' ')",
    "SIGNAL SQLSTATE '01000'",
    "BEGIN DECLARE c CURSOR FOR SELECT a FROM t WHERE a > v; OPEN c; FETCH c INTO v; END",
]
HANDLERS = ["NOT FOUND", "SQLWARNING", "SQLEXCEPTION", "1062"]
SET_UP = ["DELETE FROM t", "INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)", RESET]


def statements(chance, depth, extra):
    def inner():
        return statements(chance, depth - 1, extra)

    def one():
        kind = chance.randrange(10) if depth else 9
        if kind == 0:
            return f"IF v > 1 THEN {inner()} ELSEIF v = 1 THEN {inner()} END IF"
        if kind == 1:
            return f"CASE v WHEN 1 THEN {inner()} ELSE {inner()} END CASE"
        if kind == 2:
            loop = f"l{depth}"
            return f"{loop}: WHILE (@fuel := @fuel - 1) > 0 DO {inner()} LEAVE {loop}; END WHILE"
        if kind == 3:
            return f"REPEAT {inner()} UNTIL (@fuel := @fuel - 2) < 0 END REPEAT"
        if kind in (4, 5):
            handler = f"{chance.choice(['CONTINUE', 'EXIT'])} HANDLER FOR {chance.choice(HANDLERS)}"
            reaction = chance.choice([*["SET @seen = CONCAT(@seen, 'h ')"] * 3, "RESIGNAL"])
            return f"BEGIN DECLARE w INT DEFAULT v; DECLARE {handler} {reaction}; {inner()} END"
        return chance.choice(PLAIN + extra)

    return "".join(f"{one()};\n" for _ in range(chance.randint(1, 3)))


def programs(seed):
    chance = random.Random(seed)
    returning = ["RETURN v", "RETURN (SELECT a FROM t WHERE a > v)"]
    bodies = {
        "FUNCTION f(v INT) RETURNS INT DETERMINISTIC": statements(chance, 2, returning)
        + "RETURN 7;",
        "PROCEDURE q(INOUT v INT)": statements(chance, 2, ["SET v = f(v)"] * 3),
        "PROCEDURE p(v INT)": statements(chance, 2, ["CALL q(v)"] * 5 + ["SELECT v, f(v)"] * 2),
    }
    return [parse(f"CREATE {head} BEGIN {body} END") for head, body in bodies.items()]


def outcome(server, definitions):
    for each in definitions:
        server.sql(f"DROP {each.kind} IF EXISTS {each.name}")
        server.sql(each.statement())
    for each in (*SET_UP, "SET @seen = '', @fuel = 6"):
        server.sql(each)
    seen = []
    with server.sql.connection.cursor() as cursor:
        try:
            cursor.execute("CALL p(1)")
            seen.extend(each_result(cursor))
        except mysql.connector.Error as error:
            seen.append(error.errno)
    return seen, server.sql("SELECT @seen, @fuel"), server.sql("SELECT * FROM t")


@pytest.mark.parametrize("count", [60, pytest.param(1000, marks=pytest.mark.slow)])
def test_probes_and_tracers_change_no_result(either_url, count):
    differing = []
    with Sandbox(either_url) as server:
        server.sql("CREATE TABLE t (a INT PRIMARY KEY, b INT)")
        for seed in range(count):
            plain = programs(seed)
            variants = {"probes": list(map(Probes(Program, for_profile=True).put_into, plain))}
            for name in ("stack", "trace"):
                put_into = Tracers(logs_values=name == "trace").put_into
                variants[name] = [
                    replace(each, rest=put_into(Program(each), keeps_warnings=True))
                    for each in plain
                ]
            expected = outcome(server, plain)
            differing += [(seed, n) for n, v in variants.items() if outcome(server, v) != expected]
    assert differing == []
