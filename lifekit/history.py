"""Read and trim the stored generations."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lifekit.db.connection import NO_LIMIT, Session
from lifekit.errors import AccessDeniedError, NotMigratedError
from lifekit.generation import Generation
from lifekit.plane import BIGINT_MAX, BIGINT_MIN, Box, whole_number

_CENSUS_PAGE = 1_000
_LIVE_Y = "IF(x IS NULL, NULL, y)"  # NextGen's marker row has a y but is not a cell
PRUNE_BATCH_ROWS = 2_000
_USUAL_VERSION_TABLE, _OWN_VERSION_TABLE = "alembic_version", "lk_board_version"
_SIGNS_OF_A_BOARD = {"lk_deployed", "lk_turn", "lk_board_objects"}
_CELLS_ARE_MIGRATED = """
    SELECT 1 FROM information_schema.STATISTICS
    WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'cells' AND INDEX_NAME = 'UQ_xy'
      AND SEQ_IN_INDEX = 1 AND COLUMN_NAME = 'gen'
"""


class Count(NamedTuple):
    """One row of the Census view."""

    generation: int
    population: int
    box: Box | None


def version_table(session: Session) -> str:
    """Return the board's version table: alembic_version, unless another project uses that."""
    listed = "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE()"
    tables = {name for (name,) in session.rows(listed)}
    if _OWN_VERSION_TABLE in tables:
        return _OWN_VERSION_TABLE
    if _USUAL_VERSION_TABLE not in tables or tables & _SIGNS_OF_A_BOARD:
        return _USUAL_VERSION_TABLE
    if session.rows(_CELLS_ARE_MIGRATED):  # the only sign that a viewer's privileges show
        return _USUAL_VERSION_TABLE
    others = {name.lower() for name in tables} - {_USUAL_VERSION_TABLE, "cells", "dxdy", "lastgen"}
    is_taken = others or session.rows(f"SELECT 1 FROM {_USUAL_VERSION_TABLE} LIMIT 1")
    return _OWN_VERSION_TABLE if is_taken else _USUAL_VERSION_TABLE


def revisions(session: Session) -> tuple[str, ...]:
    """Return the board's revisions: none before the first upgrade, several if they branch."""
    try:
        rows = session.rows(f"SELECT version_num FROM {version_table(session)}")
    except NotMigratedError:
        return ()
    return tuple(row[0] for row in rows)


def last_number(session: Session) -> int | None:
    number: int | None = session.value("SELECT MAX(gen) FROM cells")
    return number


def census(session: Session, first: int = BIGINT_MIN, last: int = BIGINT_MAX) -> Iterator[Count]:
    """Yield each generation's population and bounding box, fetching a page at a time."""
    # The Census view would count the whole history again for each page.
    while page := session.rows(
        f"SELECT gen, COUNT(x), MIN(x), MIN({_LIVE_Y}), MAX(x), MAX({_LIVE_Y}) FROM cells "
        f"WHERE gen BETWEEN %s AND %s GROUP BY gen ORDER BY gen LIMIT {_CENSUS_PAGE}",
        first,
        last,
    ):
        for number, population, *corners in page:
            yield Count(number, population, Box(*corners) if population else None)
        if page[-1][0] == last:
            return
        first = page[-1][0] + 1


def generations(
    session: Session, first: int = BIGINT_MIN, last: int = BIGINT_MAX
) -> Iterator[Generation]:
    """Yield the stored generations in order, with only one in memory at a time."""
    for number, *_ in census(session, first, last):
        rows = session.rows(
            f"SELECT x, y FROM cells WHERE gen = %s AND x IS NOT NULL {NO_LIMIT}", number
        )
        yield Generation(number, frozenset(rows))


def edits(session: Session) -> dict[int, tuple[int, int]]:
    """Map each edited generation to its fingerprints before and after. Empty before 0006."""
    with suppress(NotMigratedError, AccessDeniedError):
        rows = session.rows("SELECT gen, cells_before, cells_after FROM Edits")
        return {number: (before, after) for number, before, after in rows}
    return {}


def prune(session: Session, keep: int) -> Iterator[int]:
    """Delete all but the newest `keep` generations, yielding each batch's number of rows.

    A batch holds whole generations, oldest first, so that no reader ever sees part of one.
    """
    oldest_kept = session.value(
        "SELECT DISTINCT gen FROM cells ORDER BY gen DESC LIMIT 1 OFFSET %s",
        whole_number(keep, "the number of generations to keep", least=1) - 1,
    )
    while oldest_kept is not None:
        # READ COMMITTED takes no gap locks, which could hold up a step.
        with session.transaction("READ COMMITTED"):
            # Lock the board first, as seeding does, to avoid a deadlock. 0001 has no such lock.
            with suppress(NotMigratedError, AccessDeniedError):
                session.call("CALL lk_lock_board()")
            # Stop if the board was reseeded meanwhile: its low generations are then new ones.
            still_there = "SELECT 1 FROM cells WHERE gen = %s LIMIT 1 LOCK IN SHARE MODE"
            oldest = "SELECT gen FROM cells WHERE gen < %s ORDER BY gen LIMIT %s"
            if not session.rows(still_there, oldest_kept):
                return
            batch = session.rows(oldest, oldest_kept, PRUNE_BATCH_ROWS)
            if not batch:
                return
            # Without FORCE INDEX this could scan the table, and wait for locks on newer rows.
            deleted = session.run(
                "DELETE cells FROM cells FORCE INDEX (UQ_xy) WHERE gen <= %s", batch[-1][0]
            )
        yield deleted
