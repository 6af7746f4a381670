"""The rules that know types. The server confirms each finding, and each lost index."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifekit.sql.data_types import data_type, what_is_lost
from tests.lint.test_linting import linted
from tests.support.sandbox import Sandbox
from tests.support.schemas import load

SCHEMA = """
ALTER DATABASE COLLATE utf8mb4_general_ci;
CREATE TABLE t (
    id BIGINT PRIMARY KEY, code VARCHAR(20) UNIQUE, note VARCHAR(200), rent DECIMAL(9, 2),
    name VARCHAR(20) COLLATE utf8mb4_unicode_ci, seen DATETIME(3), n INT
);
CREATE TABLE u (code VARCHAR(20), n INT);
INSERT INTO t (id, code, name) VALUES (1, '1', 'a');
CREATE PROCEDURE takes(a VARCHAR(3), OUT b BIGINT) SET b = 1;
CREATE FUNCTION tiny(a TINYINT) RETURNS DECIMAL(5, 2) DETERMINISTIC RETURN a;
DELIMITER $$
"""
HEAD = "(n_ INT, s VARCHAR(20), own VARCHAR(20) CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci, old CHAR(20) CHARSET latin1)"
FAILING = [
    ("collation-clash", 1267, "SELECT 1 FROM t WHERE name = s"),
    ("collation-clash", 1267, "UPDATE t SET n = 1 WHERE code LIKE CONCAT(own, '%')"),
    ("collation-clash", 1267, "DELETE FROM t WHERE s = name"),
    ("collation-clash", 1267, "IF s = own THEN DO 1; END IF"),
    ("collation-clash", 1267, "SET n_ = (SELECT 1 FROM t WHERE name = s)"),
    ("collation-clash", 1267, "SELECT 1 FROM t WHERE name = code"),
    ("lossy-assignment", 1406, "CALL takes('four', @b)"),
    ("lossy-assignment", 1406, "DECLARE v CHAR(2) DEFAULT 'abc'; DO v"),
    ("lossy-assignment", 1264, "SET n_ = 2147483648"),
    ("lossy-assignment", 1264, "SELECT tiny('300')"),
    ("lossy-assignment", 1264, "DECLARE v DECIMAL(5, 2); SET v = 999.995"),
    ("lossy-assignment", 1406, "CALL takes(1234, @b)"),
    ("lossy-assignment", 1406, "DECLARE v BINARY(2); SET v = 'äö'"),
    ("collation-clash", 1267, "DECLARE e ENUM('a') DEFAULT 'a'; SELECT 1 FROM t WHERE name = e"),
    ("lossy-assignment", 1264, "SELECT tiny(-129)"),
]
WARNED = [
    ("number-for-text", "SELECT 1 FROM t WHERE code = 1"),
    ("number-for-text", "UPDATE t AS x SET n = 1 WHERE n > 0 AND n_ = x.code"),
    ("number-for-text", "DELETE FROM t WHERE code IN (1, 2)"),
    ("number-for-text", "SELECT 1 FROM u JOIN t ON t.code = u.n ORDER BY 1"),
    ("null-comparison", "SELECT 1 FROM t WHERE n = NULL"),
    ("null-comparison", "IF n_ <> NULL THEN DO 1; END IF"),
    ("null-comparison", "UPDATE t SET n = (NULL != n)"),
    ("null-comparison", "SET n_ = s = NULL"),
    ("lossy-assignment", "SELECT rent INTO n_ FROM t"),
    ("lossy-assignment", "SELECT n, MAX(t.note) AS m FROM t GROUP BY n INTO n_, s"),
    ("lossy-assignment", "SET n_ = (SELECT IFNULL(SUM(rent), 0) * 12 FROM t)"),
    ("lossy-assignment", "DECLARE c CURSOR FOR SELECT id FROM t; OPEN c; FETCH c INTO n_"),
    ("lossy-assignment", "DECLARE v DATETIME DEFAULT (SELECT seen FROM t); DO v"),
    ("lossy-assignment", "DECLARE v DECIMAL; SET v = 1.5"),
    ("lossy-assignment", "SET old = s"),
    ("lossy-assignment", "CALL takes(s, @b)"),
    ("lossy-assignment", "CALL takes('a', n_)"),
    ("lossy-assignment", "SET n_ = tiny(1)"),
]
SOUND = [
    "DECLARE z TINYINT ZEROFILL DEFAULT 200; DO z",
    "SELECT 1 FROM t WHERE code = s AND name = own AND name = 'a' AND name = old AND id = '1' AND note = 1",
    "SELECT code = 1 FROM t WHERE name = s COLLATE utf8mb4_unicode_ci AND LENGTH(code) = 1",
    "DECLARE code INT DEFAULT 1; SELECT 1 FROM t WHERE t.code = CAST(code AS BINARY) LIMIT n_",
    "UPDATE t SET n = NULL, note = NULL, name = s WHERE n <=> NULL; SET n_ = NULL, s := NULL; DO @a := NULL",
    "INSERT INTO t SET id = 2, n = NULL ON DUPLICATE KEY UPDATE n = NULL, note = NULL",
    "SELECT ROUND(rent), COUNT(*), LEFT(note, 20) INTO n_, n_, s FROM t GROUP BY id LIMIT 1",
    "SET n_ = -2147483648, n_ = 2.00, s = old; CALL takes('abc  ', @b); DO tiny(127)",
    "DECLARE CONTINUE HANDLER FOR 1406 DO 1; CALL takes('four', @b)",
    "BEGIN DECLARE n_ DECIMAL(9, 2); SELECT rent INTO n_ FROM t LIMIT 1; END",
]


@pytest.fixture
def server(either_url):
    with Sandbox(either_url) as sandbox:
        yield sandbox


def loaded(project, server, bodies, status):
    texts = (
        f"CREATE PROCEDURE p{n:02}{HEAD} BEGIN {body}; END $$\n" for n, body in enumerate(bodies)
    )
    load(server, SCHEMA + "".join(texts))
    report = linted(project, server, status)
    return [
        sorted((f["name"], f["rule"]) for f in report[each]) for each in ("findings", "warnings")
    ]


def test_a_call_that_must_fail_is_a_finding(project, server):
    findings, _ = loaded(project, server, [body for *_, body in FAILING], 1)
    assert findings == [(f"p{n:02}", rule) for n, (rule, *_) in enumerate(FAILING)]
    for n, (_, error, _) in enumerate(FAILING):
        with pytest.raises(AssertionError, match=f"ERROR {error}"):
            load(server, f"CALL p{n:02}(1, 'a', 'a', 'a')")


def test_the_rest_are_warnings(project, server):
    assert loaded(project, server, [body for _, body in WARNED], 0) == [
        [],
        [(f"p{n:02}", rule) for n, (rule, _) in enumerate(WARNED)],
    ]


def test_sound_code_raises_no_alarm_and_runs(project, server):
    assert loaded(project, server, SOUND, 0) == [[], []]
    for n in range(len(SOUND)):
        load(server, f"CALL p{n:02}(1, 'a', 'a', 'a')")


def test_triggers_returns_and_views_are_typed_too(project, server):
    load(
        server,
        f"""{SCHEMA}
        CREATE TRIGGER g BEFORE INSERT ON u FOR EACH ROW DELETE FROM t WHERE name = NEW.code $$
        CREATE TRIGGER h BEFORE UPDATE ON u FOR EACH ROW DELETE FROM t WHERE code = OLD.n $$
        CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN (SELECT MAX(rent) FROM t) $$
        CREATE VIEW v AS SELECT id FROM t WHERE n = NULL $$
        """,
    )
    report = linted(project, server, 1)
    assert sorted((f["name"], f["rule"]) for f in report["findings"] + report["warnings"]) == [
        ("f", "lossy-assignment"),
        ("g", "collation-clash"),
        ("h", "number-for-text"),
        ("v", "null-comparison"),
    ]


LARGEST = {
    "TINYINT": "127", "SMALLINT": "32767", "INT": "2147483647", "BIGINT": "9223372036854775807",
    "DECIMAL(5, 2)": "999.99", "DECIMAL(12, 1)": "99999999999.9", "DECIMAL(20)": "9" * 20,
}  # fmt: skip


@given(st.sampled_from(sorted(LARGEST)), st.sampled_from(sorted(LARGEST)))
def test_a_warned_pair_of_number_types_does_lose_on_the_server(empty, source, target):
    empty.sql(f"CREATE TEMPORARY TABLE x (a {source}, b {target})")
    empty.sql(f"INSERT IGNORE INTO x VALUES ({LARGEST[source]}, a)")
    is_lost = empty.value("SELECT a <> b FROM x")
    empty.sql("DROP TABLE x")
    assert is_lost or not what_is_lost(data_type(source), data_type(target))
