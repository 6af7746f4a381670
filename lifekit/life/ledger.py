"""The board also keeps lk_deployed, which revision 0001 creates and every release reads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lifekit.deploy.catalog import Catalog
from lifekit.deploy.definition import Context, Definition, Key, Kind
from lifekit.deploy.ledger import Ledger, batches, keys_of
from lifekit.deploy.live import Record, State

_COLUMNS = "kind, name, source_sha256, definer, creation_mode"


class BoardLedger(Ledger):
    def read(self, catalog: Catalog) -> dict[Key, Record]:
        """lk_deployed has the last word, since an older lifekit writes only that."""
        ours = super().read(catalog)
        records = {key: replace(record, source_sha256=None) for key, record in ours.items()}
        rows = catalog.rows_if_any(f"SELECT {_COLUMNS}, view_text, view_schema FROM lk_deployed")
        for kind, name, sha256, definer, mode, text, schema in rows:
            key, own = (Kind(kind), name), ours.get((Kind(kind), name))
            record = Record(sha256, definer, mode, text, schema, context=Context(mode))
            if own and (own.source_sha256, own.definer, own.creation_mode) == (
                sha256,
                definer,
                mode,
            ):
                record = replace(own, view_text=text, state=State.DEPLOYED)
            records[key] = replace(record, adopted_as=own.adopted_as if own else None)
        return records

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
