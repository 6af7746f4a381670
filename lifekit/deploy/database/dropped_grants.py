"""The table that keeps a dropped routine's grants, until a downgrade brings the routine back."""

from functools import cache
from pathlib import Path

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import TRIAL
from lifekit.deploy.database.ledger import create_table
from lifekit.deploy.database.statements import drop
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import literal, quote
from lifekit.sql.sources import read_definition

_PACKAGED = "lk_dropped_grants"


class DroppedGrants:
    """`save` and `restore` return statements instead of running them, so scripts can use them."""

    def __init__(self, name: str) -> None:
        self.name = name

    def holders(self, catalog: Catalog) -> dict[Key, list[str]]:
        """The accounts whose grants are saved, for each dropped routine."""
        found: dict[Key, list[str]] = {}
        query = f"SELECT kind, name, user, host FROM {quote(self.name)}"
        for kind, name, user, host in catalog.rows_if_any(query):
            found.setdefault((Kind(kind), name), []).append(f"{user}@{host}")
        return found

    def save(self, routine: Definition) -> tuple[str, ...]:
        return self._calling("lk_save_grants", routine)

    def restore(self, routine: Definition) -> tuple[str, ...]:
        return self._calling("lk_restore_grants", routine)

    def _calling(self, helper: str, routine: Definition) -> tuple[str, ...]:
        clear = drop(Kind.PROCEDURE, TRIAL)
        return (
            create_table(_PACKAGED, self.name),
            clear,
            _text_of(helper).replace(_PACKAGED, self.name),
            f"CALL {TRIAL}({', '.join(map(literal, routine.key))})",
            clear,
        )


@cache
def _text_of(helper: str) -> str:
    return read_definition(Path(__file__).with_name(f"{helper}.sql")).statement()
