"""Board, a thin wrapper that calls the Life procedures in MySQL and reads their results."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Self, SupportsIndex

from lifekit.db.connection import NO_LIMIT, Database, Row, Session, Target
from lifekit.errors import (
    AlreadySeededError,
    NoSuchGenerationError,
    NotMigratedError,
    NotSeededError,
)
from lifekit.generation import Generation
from lifekit.history import Count, census
from lifekit.outlook import Fate, Forecast
from lifekit.plane import BIGINT_MIN, CellLike, as_cell, as_text, in_batches, whole_number

_SEED_BATCH = 10_000
_INSERT_SEED = """
    INSERT IGNORE INTO cells (x, y, gen)
    SELECT x, y, 1
    FROM JSON_TABLE(%s, '$[*]' COLUMNS (x BIGINT PATH '$[0]', y BIGINT PATH '$[1]')) AS seed
"""
_DEATH_NOT_RECORDED = (
    "Not migrated: the colony dies, and this NextGen cannot record that. Run `lifekit upgrade`; "
    "if that finds nothing to do, `lifekit repair`."
)


class Board:
    """A Life board, in the database of a URL, an SQLAlchemy Engine or the default target."""

    def __init__(self, url: Target = None) -> None:
        self._database = Database(url)

    def seed(self, cells: Iterable[CellLike], *, replace: bool = False) -> None:
        """Store generation 1, all or nothing. `replace` deletes the board's whole history."""
        with self._database.session() as session, session.transaction():
            session.call("CALL lk_lock_board()")
            if replace:
                session.call(f"DELETE FROM cells WHERE gen >= %s {NO_LIMIT}", BIGINT_MIN)
            elif session.rows("SELECT gen FROM cells LIMIT 1"):
                raise AlreadySeededError(
                    "The board is in use. To delete its history and start again, "
                    "pass replace=True (--replace on the command line)."
                )
            if not _insert_seed(session, cells):
                session.run("INSERT INTO cells (x, y, gen) VALUES (NULL, NULL, 1)")

    def step(self, n: SupportsIndex = 1) -> Generation:
        """Call NextGen n times, committing each generation, and return the last."""
        steps = whole_number(n, "the number of steps")
        if steps == 0:
            return self.last_gen()
        with self._database.session() as session:
            for _ in range(steps - 1):
                with session.transaction():
                    _next_gen(session)
            with session.transaction():
                _next_gen(session)
                # This gives the new generation's number, which LastGen lacks if no cell is alive.
                session.call("CALL lk_begin_turn(@lifekit_gen)")
                if not session.value("SELECT @lifekit_gen > @lifekit_before LIMIT 1"):
                    raise NotMigratedError(_DEATH_NOT_RECORDED)
                return _read_last_gen(session, "@lifekit_gen")

    def advance(
        self, n: SupportsIndex, *, max_cells: int | None = None, max_blocks: int | None = None
    ) -> Generation:
        """Jump n generations with Advance, which stores only the last, and return that one."""
        steps = whole_number(n, "the number of steps")
        given = {"max_cells": max_cells, "max_blocks": max_blocks}
        limits = {name: whole_number(x, name) for name, x in given.items() if x is not None}
        if steps == 0:
            return self.last_gen()
        return self._write("Advance", steps, **limits)

    def place(self, pattern: str, x: SupportsIndex, y: SupportsIndex) -> Generation:
        """Add a pattern (RLE or a name) to the newest generation, with its top left at (x, y)."""
        return self._write("Place", as_text(pattern), *as_cell((x, y)))

    def erase(
        self, x1: SupportsIndex, y1: SupportsIndex, x2: SupportsIndex, y2: SupportsIndex
    ) -> Generation:
        """Clear the box between two corners of the newest generation."""
        return self._write("Erase", *as_cell((x1, y1)), *as_cell((x2, y2)))

    def rewind(self, number: SupportsIndex) -> Generation:
        """Make a generation the newest again, deleting those after it."""
        return self._write("Rewind", whole_number(number, "the generation", least=BIGINT_MIN))

    def forecast(self, n: SupportsIndex, every: SupportsIndex | None = None) -> list[Forecast]:
        """Return the population after each `every` steps up to n, or only at n. Store nothing."""
        steps = whole_number(n, "the number of steps")
        stride = whole_number((steps or 1) if every is None else every, "every", least=1)
        return [Forecast(row[0], int(row[1])) for row in self._query("Forecast", steps, stride)]

    def fate(self, max_steps: SupportsIndex = 6000) -> Fate:
        """Return what the colony becomes within `max_steps`. Store nothing."""
        return Fate(*self._query("Fate", whole_number(max_steps, "max_steps"))[0])

    def history(self) -> Iterator[Count]:
        """Yield the population and bounding box of each stored generation, oldest first."""
        with self._database.session() as session, session.transaction():
            yield from census(session)

    def last_gen(self) -> Generation:
        """Return the newest generation."""
        with self._database.session() as session, session.transaction():
            return _read_last_gen(session)

    def generation(self, number: SupportsIndex) -> Generation:
        """Return a stored generation, or raise NoSuchGenerationError."""
        number = whole_number(number, "the generation", least=BIGINT_MIN)
        with self._database.session() as session:
            rows = session.rows(f"SELECT x, y FROM cells WHERE gen = %s {NO_LIMIT}", number)
        if not rows:
            raise NoSuchGenerationError(
                f"Generation {number} is not stored. `lifekit history` lists those that are."
            )
        return Generation(number, frozenset((x, y) for x, y in rows if x is not None))

    def close(self) -> None:
        """Close the board's own connections. An Engine that was passed in stays open."""
        self._database.close()

    def _write(self, procedure: str, *values: object, **limits: int) -> Generation:
        """Call a procedure that changes the board, and return the newest generation.

        The procedure leaves its transaction open, so no other client can write before the read.
        """
        variables = {f"@lifekit_{name}": x for name, x in (limits | {"caller_commits": 1}).items()}
        with self._database.session() as session, session.routine_transaction(variables):
            session.call(_call_statement(procedure, values), *values)
            return _read_last_gen(session)

    def _query(self, procedure: str, *values: object) -> list[Row]:
        with self._database.session() as session:
            call = partial(session.rows, _call_statement(procedure, values), *values)
            return session.interruptibly(call)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Board {self._database}>"


def _call_statement(procedure: str, values: Row) -> str:
    return f"CALL {procedure}({', '.join(['%s'] * len(values))})"


def _insert_seed(session: Session, cells: Iterable[CellLike]) -> int:
    """Returns the number of cells. Each batch is prepared while the server stores the last."""
    count, batches = 0, map(json.dumps, in_batches(cells, _SEED_BATCH))
    batch = next(batches, None)
    while batch:
        with session.in_background(partial(session.run, _INSERT_SEED, batch)) as insert:
            batch = next(batches, None)
        count += insert.result()
    return count


def _next_gen(session: Session) -> None:
    # Lock the board first: NextGen alone would fail, not wait, if another client were stepping.
    session.call("CALL lk_begin_turn(@lifekit_before)")
    session.call("CALL NextGen()")


def _read_last_gen(session: Session, if_empty: str = "MAX(gen) FROM cells") -> Generation:
    """Return the newest generation. If it has no cells, the SQL `if_empty` gives its number."""
    rows = session.rows(f"SELECT x, y, gen FROM LastGen {NO_LIMIT}")
    number = rows[0][2] if rows else session.value(f"SELECT {if_empty} LIMIT 1")
    if number is None:
        raise NotSeededError("Nothing seeded: call Board.seed() or run `lifekit load glider`.")
    return Generation(number, frozenset((x, y) for x, y, _ in rows))
