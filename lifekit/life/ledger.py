"""The board's ledger, mirrored in lk_deployed, the table that every lifekit release reads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.ledger import Ledger, batches, keys_of, only
from lifekit.deploy.database.objects import LedgerRow, LedgerState
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings

_COLUMNS = "kind, name, source_sha256, definer, creation_mode"


class BoardLedger(Ledger):
    def read(
        self, catalog: Catalog, about: Sequence[Definition] | None = None
    ) -> dict[Key, LedgerRow]:
        """Return each object's record. lk_deployed wins, as an older lifekit writes only that."""
        ours = super().read(catalog, about)
        records = {key: replace(record, source_sha256=None) for key, record in ours.items()}
        rows = catalog.rows_if_any(
            f"SELECT {_COLUMNS}, view_text, view_schema FROM lk_deployed {only(about)}"
        )
        for kind, name, sha256, definer, mode, text, schema in rows:
            key, own = (Kind(kind), name), ours.get((Kind(kind), name))
            record = LedgerRow(sha256, definer, text, schema, context=SessionSettings(mode))
            if own and (own.source_sha256, own.definer, own.context.sql_mode) == (
                sha256,
                definer,
                mode,
            ):
                record = replace(own, rendering=text, state=LedgerState.DEPLOYED)
            records[key] = replace(record, adopted_as=own.adopted_as if own else None)
        return records

    def rendering_query(self, view: Definition, spelled: Callable[[str, str], str]) -> str:
        text = spelled("view_text", "view_schema")
        return f"SELECT {text} FROM lk_deployed WHERE {keys_of([view])}"

    def record(self, definitions: Sequence[Definition]) -> Iterator[str]:
        yield from super().record(definitions)
        for batch in batches([each for each in definitions if each.kind is not Kind.TABLE]):
            yield (
                f"REPLACE INTO lk_deployed ({_COLUMNS}, view_text, view_schema)\n"
                f"SELECT {_COLUMNS}, rendering, database_name FROM {self.table}\n"
                f"WHERE {keys_of(batch)}"
            )

    def forget(self, definitions: Sequence[Definition]) -> Iterator[str]:
        if all(each.name != "lk_deployed" for each in definitions):
            for batch in batches(definitions):
                yield f"DELETE FROM lk_deployed WHERE {keys_of(batch)}"
        yield from super().forget(definitions)
