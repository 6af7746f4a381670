"""What lifekit makes of a text, with no server."""

import time
from difflib import unified_diff

from hypothesis import given
from hypothesis import strategies as st

from lifekit.deploy.database.kinds.base import text_diff
from lifekit.sql.references import unqualified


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
