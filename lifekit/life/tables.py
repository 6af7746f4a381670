"""The shape of the board's tables, and how to take over those that were built by hand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds.base import Difference, text_diff
from lifekit.errors import DeployError
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import as_valid_text, quote

NEIGHBOURS = frozenset((x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y)

_ID = "id bigint unsigned NOT NULL AUTO_INCREMENT INVISIBLE"
_INNODB = "ENGINE=InnoDB"
_NOT_A_NEIGHBOUR = "(x IN (-1, 0, 1) AND y IN (-1, 0, 1) AND (x <> 0 OR y <> 0)) IS NOT TRUE"


@dataclass(frozen=True)
class Shape:
    """What one of the board's tables has to look like, in lines as `_live_lines` gives them."""

    lines: list[str]
    hand_built: list[str] = field(default_factory=list)  # the published, keyless form
    alterations: dict[str, str] = field(default_factory=dict)  # the clause that adds each line
    rejected_rows: str = ""


_COMMON_ALTERATIONS = {_ID: f"ADD COLUMN {_ID}, ADD PRIMARY KEY (id)", _INNODB: _INNODB}
_CELLS_KEY = "UNIQUE KEY UQ_xy (gen,x,y)"
_CELLS_CHECK = "CHECK x is null = y is null"
_CHECKS_OF_MARKERS = ["CHECK x is null or y is not null", "CHECK x is not null or y = gen"]
_DXDY_KEY = "UNIQUE KEY UQ_xy (x,y)"

SHAPES = {
    "cells": Shape(
        lines=[
            *["x bigint", "y bigint", "gen bigint NOT NULL", _ID],
            *["PRIMARY KEY (id)", _CELLS_KEY, _CELLS_CHECK, _INNODB],
        ],
        hand_built=["x bigint", "y bigint", "gen bigint", "UNIQUE KEY UQ_xy (x,y,gen)"],
        alterations={
            "gen bigint NOT NULL": "MODIFY gen BIGINT NOT NULL",
            _CELLS_KEY: "DROP KEY UQ_xy, ADD CONSTRAINT UQ_xy UNIQUE (gen, x, y)",
            _CELLS_CHECK: "ADD CONSTRAINT CK_cells_xy CHECK ((x IS NULL) = (y IS NULL))",
            **_COMMON_ALTERATIONS,
        },
        rejected_rows="SELECT * FROM cells WHERE gen IS NULL OR (x IS NULL) <> (y IS NULL)",
    ),
    "dxdy": Shape(
        lines=[
            "x bigint NOT NULL",
            "y bigint NOT NULL",
            _ID,
            "PRIMARY KEY (id)",
            _DXDY_KEY,
            _INNODB,
        ],
        hand_built=["x bigint", "y bigint", _DXDY_KEY],
        alterations={
            "x bigint NOT NULL": "MODIFY x BIGINT NOT NULL",
            "y bigint NOT NULL": "MODIFY y BIGINT NOT NULL",
            **_COMMON_ALTERATIONS,
        },
        rejected_rows=f"SELECT * FROM dxdy WHERE {_NOT_A_NEIGHBOUR}",
    ),
    "lk_turn": Shape(["id tinyint NOT NULL", "PRIMARY KEY (id)", _INNODB]),
    "lk_edits": Shape(
        [
            "gen bigint NOT NULL",
            *(
                f"{name} bigint unsigned NOT NULL"
                for name in ("cells_before", "cells_after", "witness")
            ),
            *["PRIMARY KEY (gen)", _INNODB],
        ]
    ),
    "lk_deployed": Shape(
        [
            *["kind varchar(16) NOT NULL", "name varchar(64) NOT NULL", "source_sha256 char(64)"],
            *["definer varchar(400)", "creation_mode text", "view_text longtext"],
            *["view_schema varchar(64)", "PRIMARY KEY (kind,name)", _INNODB],
        ]
    ),
}
DELETE_STRAY_NEIGHBOURS = f"DELETE FROM dxdy WHERE {_NOT_A_NEIGHBOUR}"


def adoption(catalog: Catalog, name: str) -> str | None:
    """The ALTER that gives a hand-built table the board's shape, or None if it needs none."""
    shape = SHAPES.get(name)
    if shape is None:
        return None
    live = _live_lines(catalog, name) if catalog.relation_kind(name) is Kind.TABLE else []
    if sorted(live) == sorted(shape.lines):
        return None
    free_to_differ = (_ID, "PRIMARY KEY (id)", "ENGINE=")
    if (
        not live
        or [line for line in live if not line.startswith(free_to_differ)] != shape.hand_built
    ):
        raise DeployError(
            f"{name} exists already and is not lifekit's table. Rename it, or use another "
            f"database. See it with: SHOW CREATE TABLE {quote(name)};"
        )
    if catalog.session.rows(f"{shape.rejected_rows} LIMIT 1"):
        raise DeployError(
            f"{name} holds rows that lifekit cannot take over. Correct or delete them, then run "
            f"this again. Find them with: {shape.rejected_rows};"
        )
    clauses = [clause for line, clause in shape.alterations.items() if line not in live]
    return f"ALTER TABLE {quote(name)} {', '.join(clauses)}"


def differences(catalog: Catalog, name: str, *, has_markers: bool) -> Iterator[Difference]:
    """How a board's table differs from its shape.

    `has_markers` tells whether the revision that allows markers in `cells` is applied.
    """
    if name not in SHAPES:
        return
    lines, live = list(SHAPES[name].lines), _live_lines(catalog, name)
    if has_markers and name == "cells":
        lines[-2:-1] = _CHECKS_OF_MARKERS
    # Servers list constraints in different orders.
    if sorted(live) != sorted(lines) or _columns(live) != _columns(lines):
        yield Difference("its columns or keys differ", text_diff("\n".join(lines), "\n".join(live)))
    elif name == "dxdy":
        rows = sorted(catalog.session.rows("SELECT x, y FROM dxdy"))
        if rows != sorted(NEIGHBOURS):
            expected, found = ("\n".join(map(str, each)) for each in (sorted(NEIGHBOURS), rows))
            diff = text_diff(expected, found)
            yield Difference("its rows are not the eight neighbours", diff)


def _live_lines(catalog: Catalog, name: str) -> list[str]:
    """A table's columns, unique keys, checks and engine, spelled alike on MySQL and MariaDB."""
    created = as_valid_text(catalog.session.rows(f"SHOW CREATE TABLE {quote(name)}")[0][1])
    shape = []
    for line in created.splitlines()[1:]:
        line = re.sub(r"/\*!\d+ | \*/|`|,$", "", line.strip())
        line = re.sub(r"(?<=int)\(\d+\)| DEFAULT NULL| (CHARACTER SET|COLLATE) \w+", "", line)
        if engine := re.match(r"\).*?(ENGINE=\w+)", line):
            shape.append(engine[1])
        elif check := re.fullmatch(r"CONSTRAINT \S+ CHECK (.*)", line):
            shape.append("CHECK " + re.sub(r"[()]", "", check[1]))
        elif not line.startswith("KEY "):  # a DBA's extra index changes no result
            shape.append(line.replace("INVISIBLE AUTO_INCREMENT", "AUTO_INCREMENT INVISIBLE"))
    # A key that the server generated serves as well as ours, though it stands first.
    if shape[0].startswith("my_row_id ") and "PRIMARY KEY (my_row_id)" in shape:
        shape.insert(shape.index("PRIMARY KEY (my_row_id)") - 1, shape.pop(0))
    return [line.replace("my_row_id", "id") for line in shape]


def _columns(lines: list[str]) -> list[str]:
    return [line for line in lines if not line.startswith("CHECK ")]


def repair(catalog: Catalog, table: Definition) -> list[str] | None:
    """The statements that restore a missing table or the rows of dxdy, or None if that is unsafe.

    A table that was altered may hold someone's data, and lost cells cannot be made up.
    """
    found = catalog.relation_kind(table.name)
    if not found and table.name in SHAPES and table.name != "cells":
        return [table.statement(), *table.fills]
    is_dxdy = (found, table.name) == (Kind.TABLE, "dxdy")
    if is_dxdy and _live_lines(catalog, "dxdy") == SHAPES["dxdy"].lines:
        return ["START TRANSACTION", DELETE_STRAY_NEIGHBOURS, *table.fills, "COMMIT"]
    return None
