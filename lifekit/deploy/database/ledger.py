"""The table in which a database remembers what lifekit made of each object."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.objects import LedgerRow, LedgerState
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings, with_host
from lifekit.sql.lexer import literal, quote
from lifekit.sql.sources import read_definition

_Item = TypeVar("_Item")
_BATCH = 50  # for many more names, MySQL scans information_schema instead of looking them up
_CONTEXT = {
    "creation_mode": "live_sql_mode",
    "client_charset": "live_charset",
    "connection_collation": "live_collation",
    "time_zone": "live_time_zone",
}
_RECORDED = {
    "definer": "live_definer",
    **_CONTEXT,
    "created_under": "live_database_collation",
    "recorded_under": "(SELECT DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA "
    "WHERE SCHEMA_NAME = DATABASE())",
    "rendering": "live_rendering",
    "database_name": "DATABASE()",
}


@cache
def create_table(packaged: str, name: str) -> str:
    rest = read_definition(Path(__file__).with_name(f"{packaged}.sql")).rest
    return f"CREATE TABLE IF NOT EXISTS {quote(name)}{rest}"


def batches(items: Sequence[_Item], size: int = _BATCH) -> Iterator[Sequence[_Item]]:
    return (items[at : at + size] for at in range(0, len(items), size))


def keys_of(definitions: Iterable[Definition]) -> str:
    """An SQL condition that selects these objects' rows."""
    listed = ", ".join(f"({_key(each)})" for each in definitions)
    return f"(kind, name) IN ({listed})"


def only(definitions: Sequence[Definition] | None) -> str:
    """A WHERE clause for these objects' rows, or "" where reading all rows is quicker."""
    if definitions is None or len(definitions) > _BATCH:
        return ""
    return f"WHERE {keys_of(definitions) if definitions else 'FALSE'}"


class Ledger:
    """The table. Its writing methods return statements, so that a script can hold them too."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.table = quote(name)

    def create(self) -> str:
        return create_table("lk_objects", self.name)

    def read(
        self, catalog: Catalog, about: Sequence[Definition] | None = None
    ) -> dict[Key, LedgerRow]:
        """Every row, or at least those of the given objects."""
        rows = catalog.rows_if_any(
            "SELECT kind, name, state, adopted_as, source_sha256, definer, rendering, "
            f"database_name, created_under, recorded_under, first_seen, {', '.join(_CONTEXT)} "
            f"FROM {self.table} {only(about)}"
        )
        records = {}
        for kind, name, state, adopted_as, sha256, definer, rendering, database, *row in rows:
            created_under, recorded_under, first_seen, *context = row
            first_definer, *first_context = json.loads(first_seen or "[null]")
            records[Kind(kind), name] = LedgerRow(
                *(
                    sha256,
                    with_host(definer),
                    rendering,
                    database,
                    LedgerState(state),
                    adopted_as,
                ),
                context=SessionSettings(*context),
                collations=(created_under, recorded_under),
                first_definer=with_host(first_definer),
                first_context=SessionSettings(*first_context),
            )
        return records

    def rendering_query(self, view: Definition, spelled: Callable[[str, str], str]) -> str:
        """A query for a view's recorded text. `spelled` wraps the text and database columns."""
        text = spelled("rendering", "database_name")
        return f"SELECT {text} FROM {self.table} WHERE {keys_of([view])}"

    def claim(self, files: Sequence[tuple[Definition, str]], *, afresh: bool) -> Iterator[str]:
        """Mark names as ours before creating them, so that a rerun does not adopt them."""
        reset = ""
        if afresh:
            # A later file may bring back a name that an earlier one adopted.
            reset = f", first_seen = NULL, adopted_as = NULLIF({self.table}.adopted_as, claim.path)"
        for batch in batches(files):
            rows = "\nUNION ALL ".join(
                f"SELECT {literal(each.kind)} AS k, {literal(each.key[1])} AS n, "
                f"{literal(path)} COLLATE utf8mb4_bin AS path"
                for each, path in batch
            )
            yield (
                f"INSERT INTO {self.table} (kind, name, state)\n"
                f"SELECT k, n, '{LedgerState.CLAIMED}' FROM (\n{rows}\n) AS claim\n"
                f"ON DUPLICATE KEY UPDATE state = '{LedgerState.CLAIMED}'{reset}"
            )

    def adopt(self, files: Sequence[tuple[Definition, str]]) -> Iterator[str]:
        for batch in batches(files):
            rows = ",\n".join(
                f"({_key(each)}, '{LedgerState.CLAIMED}', {literal(path)})" for each, path in batch
            )
            yield f"REPLACE INTO {self.table} (kind, name, state, adopted_as) VALUES\n{rows}"

    def record(self, definitions: Sequence[Definition]) -> Iterator[str]:
        """Statements that note what the server made of each object."""
        for kind, group in groupby(sorted(definitions, key=lambda d: d.key), lambda d: d.kind):
            # Only `=` tells MariaDB's views apart by letter case.
            for batch in batches(list(group), 1 if kind is Kind.VIEW else _BATCH):
                yield self._record(kind, batch)

    def note_grants(self, given: Sequence[tuple[Definition, Definition]]) -> Iterator[str]:
        """Statements that note, for each file's grant, what it was once its account was mapped."""
        for batch in batches(given):
            cases = " ".join(
                f"WHEN {literal(a.key[1])} THEN {literal(b.statement())}" for a, b in batch
            )
            rows = keys_of(source for source, _ in batch)
            yield f"UPDATE {self.table} SET rendering = CASE name {cases} END WHERE {rows}"

    @property
    def _elsewhere(self) -> str:
        """This ledger in the server's other databases, as a FROM and a WHERE."""
        return (
            "FROM information_schema.TABLES "
            f"WHERE TABLE_NAME = {literal(self.name)} AND TABLE_SCHEMA <> DATABASE()"
        )

    def in_other_databases(self, catalog: Catalog) -> list[tuple[str, str]]:
        """The database and name of each such ledger that the account can see."""
        rows = catalog.session.rows(f"SELECT TABLE_SCHEMA {self._elsewhere}")
        return [(database, self.name) for (database,) in rows]

    def finding_another_holder(self, grant: Definition) -> tuple[str, ...]:
        """Statements that set @lk_holder to another database that has deployed this grant."""
        is_held = f"state = '{LedgerState.DEPLOYED}' AND rendering = {literal(grant.statement())}"
        return self._searching(is_held, "TRUE")

    def finding_another_maker(
        self, source: Definition, grant: Definition, only_if: str = "TRUE"
    ) -> tuple[str, ...]:
        """The same for a database that has given the grant, or is giving it, and not adopted it."""
        is_it = f"IFNULL(rendering = {literal(grant.statement())}, {keys_of([source])})"
        is_made = f"state <> '{LedgerState.GONE}' AND adopted_as IS NULL AND {is_it}"
        return self._searching(is_made, only_if)

    def _searching(self, condition: str, only_if: str) -> tuple[str, ...]:
        subquery = (
            "'(SELECT ', QUOTE(TABLE_SCHEMA), ' FROM `', REPLACE(TABLE_SCHEMA, '`', '``'), "
            f"{literal(f'`.{self.table} WHERE {condition} LIMIT 1), ')}"
        )
        subqueries = f"SELECT GROUP_CONCAT({subquery} SEPARATOR '') {self._elsewhere} AND {only_if}"
        return (
            f"SET SESSION group_concat_max_len = {2**24}",
            f"SET @lk_query = CONCAT('SET @lk_holder = COALESCE(', IFNULL(({subqueries}), ''), "
            "'NULL)')",
            "PREPARE lk_holder FROM @lk_query",
            "EXECUTE lk_holder",
        )

    def forget(self, definitions: Sequence[Definition]) -> Iterator[str]:
        """Statements that mark objects as gone. A row stays, for a downgrade to restore it by."""
        for batch in batches(definitions):
            yield f"UPDATE {self.table} SET state = '{LedgerState.GONE}' WHERE {keys_of(batch)}"

    def release(self, definitions: Sequence[Definition]) -> Iterator[str]:
        """Statements that give up the claims on names that were not created after all."""
        return Ledger.forget(self, definitions)

    def _record(self, kind: Kind, batch: Sequence[Definition]) -> str:
        if kind is Kind.GRANT:
            return (
                f"UPDATE {self.table} SET state = '{LedgerState.DEPLOYED}' WHERE {keys_of(batch)}"
            )
        names = ", ".join(literal(each.name) for each in batch)
        named = f"{KINDS[kind].columns['name']} IN ({names})"

        def pick(values: Iterable[str]) -> str:
            lower_names = ", ".join(literal(each.key[1]) for each in batch)
            listed = ", ".join(map(literal, values))
            is_one = len(batch) == 1
            return listed if is_one else f"ELT(FIELD(LOWER(live_name), {lower_names}), {listed})"

        first = ", ".join(
            f"CONVERT({c} USING utf8mb4)" for c in ("live_definer", *_CONTEXT.values())
        )
        values = {
            "kind": literal(kind),
            "name": pick(each.key[1] for each in batch),
            "state": literal(LedgerState.DEPLOYED),
            "source_sha256": pick(each.sha256 for each in batch),
            **_RECORDED,
            "first_seen": f"CONCAT(JSON_ARRAY({first}))",
        }
        selected = ", ".join(f"{value} AS new_{column}" for column, value in values.items())
        updates = ", ".join(f"{column} = new_{column}" for column in list(values)[2:-1])
        return (
            f"INSERT INTO {self.table} ({', '.join(values)})\n"
            f"SELECT * FROM (SELECT {selected}\n"
            f"FROM ({KINDS[kind].select()} AND {named}) AS live\n"
            f") AS made ON DUPLICATE KEY UPDATE {updates},\n"
            f"first_seen = COALESCE(first_seen, CONVERT(new_first_seen USING utf8mb4))"
        )


def _key(definition: Definition) -> str:
    return ", ".join(map(literal, definition.key))
