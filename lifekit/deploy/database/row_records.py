"""Record in lk_rows which lookup rows lifekit has inserted, in the transaction that does it."""

import hashlib
from collections.abc import Iterator, Sequence

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.ledger import batches, create_table
from lifekit.sql.lexer import literal, quote
from lifekit.sql.rows import NamedRow


def digest_of(path: str, row: NamedRow) -> str:
    return hashlib.sha256("\n".join([path, *row.values()]).encode()).hexdigest()[:32]


class RowRecords:
    def __init__(self, name: str) -> None:
        self.name, self.table = name, quote(name)

    def create(self) -> str:
        return create_table("lk_rows", self.name)

    def inserted_by(self, catalog: Catalog, paths: Sequence[str]) -> set[str]:
        query = f"SELECT digest FROM {self.table} WHERE file IN ({', '.join(map(literal, paths))})"
        return {digest for (digest,) in catalog.rows_if_any(query)}

    def add(self, path: str, rows: Sequence[NamedRow]) -> Iterator[str]:
        for batch in batches(rows, 2000):
            values = ", ".join(f"('{digest_of(path, row)}', {literal(path)})" for row in batch)
            yield f"REPLACE INTO {self.table} (digest, file) VALUES {values}"

    def forget(self, path: str) -> str:
        return f"DELETE FROM {self.table} WHERE file = {literal(path)}"
