"""The tables of a baseline, which are created, adopted and dropped. Only steps alter them."""

import re
from dataclasses import replace
from typing import ClassVar

from lifekit.deploy.database.kinds.base import ObjectKind
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import quote
from lifekit.sql.server import Server
from lifekit.sql.table_text import without_counter


class Table(ObjectKind):
    kind = Kind.TABLE
    privileges = ("CREATE", "DROP")
    source = "TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE <> 'VIEW'"
    columns: ClassVar = {"name": "TABLE_NAME", "definer": "NULL", "extra": "TABLE_TYPE"}
    show_column = 1
    has_cased_name = True

    def tidy(self, shown: Definition, server: Server) -> Definition:
        rest = without_counter(shown.rest)
        own_sequence = rf"\b((?:next|last|set)val\(){re.escape(quote(server.database))}\."
        return replace(shown, rest=re.sub(own_sequence, r"\1", rest))
