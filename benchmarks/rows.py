"""Lookup rows: whole commands on a table of 10,000 and of 100,000 rows."""

import tempfile
from pathlib import Path

from benchmarks.harness import heading, row, session_on
from benchmarks.shop import Shop, piped
from lifekit.server import LocalServer

_TABLE = (
    "CREATE TABLE codes (id INT PRIMARY KEY, name VARCHAR(40), rate DECIMAL(9, 2), since DATE);"
)


def run(server: LocalServer) -> None:
    heading(
        "rows",
        "`pull --rows`",
        "fill",
        "the client fills",
        "`check`",
        "one edit",
        "its frozen file",
    )
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as name:
            row(f"{count:,}", *_measured(server, Shop(server, Path(name) / f"rows{count}"), count))


def _measured(server: LocalServer, shop: Shop, count: int) -> list[str]:
    source, by_hand = f"source{count}", f"by_hand{count}"
    with session_on(server) as session:
        for database in (source, by_hand):
            session.run(f"CREATE DATABASE {database}")
    values = ", ".join(f"({n}, 'code {n}', {n % 997}.25, '2024-01-31')" for n in range(count))
    piped(server, source, f"{_TABLE} INSERT INTO codes VALUES {values};")
    seconds = [shop.run(f"pull --rows codes --url {server.url(source)}"), shop.run("upgrade")]
    file = shop.folder / "rows" / "codes.sql"
    seconds.append(piped(server, by_hand, f"{_TABLE} BEGIN;\n{file.read_text()} COMMIT;"))
    seconds.append(shop.run("check"))
    file.write_text(file.read_text().replace("'code 7'", "'seven'"))
    seconds.append(shop.run("revision --rev-id edit") + shop.run("upgrade"))
    frozen = shop.folder / "migrations" / "sql" / "edit" / "codes.rows.sql"
    return [*(f"{each:.1f}" for each in seconds), f"{frozen.stat().st_size} bytes"]
