"""The live routines and triggers that a step may set going."""

from collections.abc import Iterable
from functools import cached_property

from lifekit.db.diagnosis import REFUSALS, error_number
from lifekit.deploy.database.catalog import Catalog
from lifekit.sql.definition import Definition, Kind, SessionSettings, parse_qualified
from lifekit.sql.lexer import as_valid_text, quote
from lifekit.sql.schemas import OF_THE_SERVER
from lifekit.sql.statement import Name

_NO_SUCH_ROUTINE = (1049, 1305)


class LivePrograms:
    """The live routines. Each text is read once, so make a new one for each step file."""

    def __init__(self, catalog: Catalog, *, with_implicit: bool = False) -> None:
        self._catalog, self._with_implicit = catalog, with_implicit
        self._read: dict[Name, Definition | None] = {}

    def routine(self, name: Name) -> Definition | None:
        is_built_in = name.kind is Kind.FUNCTION and not (
            name.database or name.name in self._functions
        )
        if is_built_in or (name.database or "").lower() in OF_THE_SERVER:
            return None
        if name not in self._read:
            self._read[name] = self._fetch(name)
        return self._read[name]

    def implicit(self) -> Iterable[Definition]:
        return self._implicit if self._with_implicit else ()

    def _fetch(self, name: Name) -> Definition | None:
        full = ".".join(quote(part) for part in name[1:] if part)
        try:
            _, mode, text, *_ = self._catalog.session.rows(f"SHOW CREATE {name.kind} {full}")[0]
            return parse_qualified(as_valid_text(text or "", mode), SessionSettings(mode))[1]
        except (ValueError, *REFUSALS) as error:
            # `table.column (` in an index reads like a function of another database.
            is_no_call = name.kind is Kind.FUNCTION and not isinstance(error, ValueError)
            if is_no_call or error_number(error) in _NO_SUCH_ROUTINE:
                return None
            raise LookupError(full) from None

    @cached_property
    def _functions(self) -> set[str]:
        return {live.key[1] for live in self._catalog.objects(Kind.FUNCTION)}

    @cached_property
    def _implicit(self) -> list[Definition]:
        catalog = self._catalog
        return catalog.definitions([*catalog.objects(Kind.TRIGGER), *catalog.objects(Kind.VIEW)])
