"""Coverage-guided fuzzing of the file readers: python -m tests.fuzz patterns|sql SECONDS

Any input must give a result or a LifekitError, quickly. One that does not is saved and named.
"""

import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["lifekit"]):
    from lifekit import patterns
    from lifekit.deploy.database.kinds import KINDS
    from lifekit.errors import LifekitError
    from lifekit.lint import mock_tables, placeholders
    from lifekit.sql import blocks, ordering, sources
    from lifekit.sql.lexer import scan
    from lifekit.sql.references import comparable, unqualified
    from lifekit.text import decode

ROOT = Path(__file__).parents[1]


def read_pattern(data):
    with suppress(LifekitError):
        patterns.parse(data, max_cells=10_000)


def read_sql(data):
    with suppress(LifekitError):
        definitions = sources.definitions_in(decode(data)[0], Path("fuzz.sql"))
        for definition in ordering.used_first(definitions):
            sources.script_for(definition.with_definer("a@b"))
            body = KINDS[definition.kind].body(definition)
            comparable(unqualified(body, "casedb"))
            try:
                fragments = blocks.fragments(scan(body), ["n"])
            except (ValueError, RecursionError):
                continue  # lint counts such a program as unchecked
            mock_tables.table_effects_of(fragments, None)
            for fragment in fragments:
                placeholders.standalone(fragment, in_trigger=True)


TARGETS = {
    "patterns": (read_pattern, ["tests/data/patterns/*.*"]),
    "sql": (read_sql, ["tests/data/sources/*/*.sql", "procedures/**/*.sql"]),
}

if __name__ == "__main__":
    target, globs = TARGETS[sys.argv[1]]
    corpus = tempfile.mkdtemp(prefix="lifekit-fuzz-")
    for file in (file for pattern in globs for file in ROOT.glob(pattern)):
        shutil.copy(file, corpus)
    limits = [f"-max_total_time={sys.argv[2]}", "-timeout=5", "-rss_limit_mb=1000"]
    atheris.Setup([sys.argv[0], corpus, f"-artifact_prefix={corpus}/", *limits], target)
    atheris.Fuzz()
