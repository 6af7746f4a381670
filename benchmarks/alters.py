"""Whether an ALTER does to a filled table what `lifekit diff` says it will."""

import json
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.callers import under_load
from benchmarks.harness import heading, row, session_on, timed
from benchmarks.shop import Shop
from lifekit.db.connection import Database, Session
from lifekit.server import LocalServer

_DOUBLINGS = 17  # of one row
_COLUMNS = (
    "id INT AUTO_INCREMENT PRIMARY KEY, n INT, m INT NOT NULL DEFAULT 0, word VARCHAR(20), "
    "kind ENUM('a', 'b'), note TEXT, KEY by_n (n)"
)
_CHANGES = (
    *("ADD x INT", "ADD x INT FIRST", "ADD x INT NOT NULL DEFAULT 5", "ADD x JSON"),
    *("ADD x INT AS (n + 1) VIRTUAL", "ADD x INT AS (n + 1) STORED", "ADD x INT DEFAULT (n + 1)"),
    *("DROP m", "DROP n", "RENAME COLUMN m TO x", "ALTER m SET DEFAULT 7", "COMMENT 'x'"),
    *("MODIFY m BIGINT NOT NULL DEFAULT 0", "MODIFY m INT", "MODIFY n INT NOT NULL DEFAULT 0"),
    *("MODIFY word VARCHAR(40)", "MODIFY word VARCHAR(400)", "MODIFY word VARCHAR(10)"),
    *("MODIFY note LONGTEXT", "MODIFY kind ENUM('a', 'b', 'c')", "MODIFY kind ENUM('c', 'a', 'b')"),
    *("MODIFY m INT NOT NULL DEFAULT 0 AFTER word", "ADD KEY (word, m)", "ADD UNIQUE (id, n)"),
    *("ADD FULLTEXT (note)", "DROP KEY by_n", "RENAME KEY by_n TO x", "ADD CHECK (m >= 0)"),
    *("DROP PRIMARY KEY, ADD PRIMARY KEY (id, m)", "FORCE", "ROW_FORMAT = COMPACT"),
    *("CONVERT TO CHARACTER SET latin1", "PARTITION BY HASH (id) PARTITIONS 2"),
)  # fmt: skip


def run(server: LocalServer) -> None:
    with tempfile.TemporaryDirectory() as name, session_on(server) as session:
        shop = Shop(server, Path(name) / "altered")
        session.run("USE altered")
        predicted = _predictions(shop, session)
        rebuild, _ = _felt(shop, session, "FORCE")
        outcomes: Counter[tuple[str, str]] = Counter()
        for change, method in zip(_CHANGES, predicted, strict=True):
            seconds, longest_write = _felt(shop, session, change)
            seen = "blocks writers" if longest_write > 0.7 * seconds else "online"
            outcomes[method, seen := "instant" if seconds < rebuild / 10 else seen] += 1
            if seen != method:
                print(f"{change}: {method} by diff, {seen} in {seconds:.2f} s")
    print(f"\n{len(_CHANGES)} ALTERs of {2**_DOUBLINGS:,} rows, beside a client that writes.\n")
    heading("diff says", "the table does", "ALTERs")
    for pair, count in sorted(outcomes.items()):
        row(*pair, count)


def _predictions(shop: Shop, session: Session) -> list[str]:
    for number in range(len(_CHANGES)):
        session.run(f"CREATE TABLE t{number} ({_COLUMNS})")
    statements = (f"ALTER TABLE t{number} {each};\n" for number, each in enumerate(_CHANGES))
    (shop.folder / "step.sql").write_text("".join(statements))
    shop.run("revision --before step.sql")
    (step,) = json.loads(shop.script("diff --json"))["moves"][0]["operations"]
    return [each["method"] for each in step["alters"]]


def _felt(shop: Shop, session: Session, change: str) -> tuple[float, float]:
    """The seconds that the ALTER takes on a filled table, and the longest write meanwhile."""
    session.run("DROP TABLE IF EXISTS filled")
    session.run(f"CREATE TABLE filled ({_COLUMNS})")
    session.run("INSERT INTO filled VALUES (1, 1, 1, 'word', 'a', 'a note')")
    for _ in range(_DOUBLINGS):
        session.run("INSERT INTO filled SELECT NULL, id, m, word, kind, note FROM filled")
    seconds = []
    with Database(shop.url) as database:
        felt = under_load(
            database,
            lambda writer: writer.run("UPDATE filled SET note = RAND() WHERE id = 1"),
            1,
            lambda: seconds.append(timed(lambda: session.run(f"ALTER TABLE filled {change}"))),
            1,
        )
    return seconds[0], max(felt.waits, default=0)
