"""What lifekit makes of a text, with no server."""

import time
from difflib import unified_diff

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifekit.deploy.database.kinds.base import text_diff
from lifekit.sql.expansion import Expander
from lifekit.sql.references import unqualified
from lifekit.sql.statement import Effect, Statement


@given(st.sets(st.integers(0, 39)))
def test_a_diff_has_the_hunks_of_a_unified_diff(edited):
    old = [f"DO {n};" for n in range(40)]
    new = [f"DO -{n};" if n in edited else line for n, line in enumerate(old)]
    expected = unified_diff(old, new, "expected", "live", lineterm="")
    assert text_diff("\n".join(old), "\n".join(new)) == "\n".join(expected)


def test_a_hotfix_in_a_long_repetitive_routine_is_shown_at_once():
    old = [line for n in range(2000) for line in ("IF a THEN", f"DO {n % 50};", "END IF;", "")]
    new = ["DO 0;", *old[:4001], "DO 'hotfix';", *old[4002:], "DO 0;"]
    start = time.process_time()
    assert "\n-DO 0;\n+DO 'hotfix';\n" in text_diff("\n".join(old), "\n".join(new))
    assert time.process_time() - start < 1


def test_a_common_table_expression_ends_with_its_statement():
    text = "WITH t AS (SELECT * FROM shop.t) SELECT * FROM t; SELECT * FROM t"
    assert unqualified(text, "shop") == (
        "WITH `t_cte` AS (SELECT * FROM t) SELECT * FROM `t_cte` t; SELECT * FROM t"
    )


class NoPrograms:
    def routine(self, name):
        return None

    def implicit(self):
        return ()


@pytest.mark.parametrize(
    "text",
    [
        "CALL wipe_log(wipe())",
        "SELECT HIGH_PRIORITY wipe()",
        "DO CONCAT(@table, wipe())",
        "INSERT INTO t VALUES (1), (\")\"), ('('), (wipe()), (2)",
    ],
)
def test_a_step_is_followed_into_each_function_that_it_calls(text):
    expander = Expander(NoPrograms())
    expander.expand(
        Statement(b"CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM t; RETURN 1; END")
    )
    assert "DELETE" in [each.verb for each in expander.expand(Statement(text.encode())).statements]


@pytest.mark.parametrize(
    ("text", "effect"),
    [
        ("SET PERSIST validate_password.length = 9", Effect.COMMITS),
        ("SET @a = 1, @@global.max_connections := 9", Effect.COMMITS),
        ("SET @global = @@global.max_connections", Effect.READS),
    ],
)
def test_a_setting_for_the_whole_server_outlives_the_connection(text, effect):
    assert Statement(text.encode()).effect is effect
