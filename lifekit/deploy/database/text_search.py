"""Find the live programs and views that have a name in their text, and read only those."""

import re
from collections import defaultdict
from collections.abc import Set
from functools import cached_property

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.statements import is_scratch
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import as_valid_text

_WORD = re.compile(r"[\w$]+")
_TEXTS = (
    "ROUTINE_TYPE, ROUTINE_NAME, ROUTINE_DEFINITION FROM {}.ROUTINES WHERE ROUTINE_SCHEMA",
    "'VIEW', TABLE_NAME, VIEW_DEFINITION FROM {}.VIEWS WHERE TABLE_SCHEMA",
    "'EVENT', EVENT_NAME, EVENT_DEFINITION FROM {}.EVENTS WHERE EVENT_SCHEMA",
    "'TRIGGER', TRIGGER_NAME, ACTION_STATEMENT FROM {}.TRIGGERS WHERE TRIGGER_SCHEMA",
    "'TRIGGER', TRIGGER_NAME, EVENT_OBJECT_TABLE FROM {}.TRIGGERS WHERE TRIGGER_SCHEMA",
)


class TextSearch:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._read: dict[Key, Definition | None] = {}

    def mentioning(self, names: Set[str]) -> list[Definition]:
        """Those with one of these lower-case names, or with the first word of one."""
        words = {word for name in names for word in _WORD.findall(name)[:1]}
        keys = sorted({key for word in words for key in self._index.get(word, ())})
        for kind in {kind for kind, _ in keys}:
            unread = {
                name for each, name in keys if each is kind and (kind, name) not in self._read
            }
            lives = self._catalog.objects(kind, unread) if unread else []
            found = self._catalog.definitions([each for each in lives if each.name in unread])
            self._read |= {(kind, name): None for name in unread}
            self._read |= {(kind, each.name): each for each in found}
        return [text for key in keys if (text := self._read[key])]

    @cached_property
    def _index(self) -> dict[str, list[Key]]:
        catalog, index = self._catalog, defaultdict(list)
        catalog.sender.enter()
        for query in (
            f"SELECT {each.format('information_schema')} = DATABASE()" for each in _TEXTS
        ):
            for kind, name, text in catalog.session.rows(catalog.harmlessly(query)):
                if kind in Kind.__members__ and not is_scratch(name):  # MariaDB has packages too
                    for word in set(_WORD.findall(as_valid_text(text or "").lower())):
                        index[word].append((Kind(kind), name))
        return index
