"""Judge a run's statements in order, and tell which rows and values each would destroy."""

import re
from collections.abc import Callable, Iterable, Iterator

from lifekit.sql.destruction import (
    NOT_NULL,
    Creation,
    Exchange,
    Loss,
    Renaming,
    Store,
    events_of,
    tables_in,
)
from lifekit.sql.expansion import Expansion
from lifekit.sql.server import Server
from lifekit.sql.statement import Effect, Statement

Look = Callable[[Loss], bool]  # whether there is such data now


class LossGuard:
    """Follows tables and columns through their renamings, to look for data where it is now."""

    def __init__(self, server: Server, *, starts_empty: bool) -> None:
        """A database that `starts_empty` holds nothing but what the run puts there."""
        self._server, self._starts_empty = server, starts_empty
        self._scratch: set[Store] = set()  # this revision made it, and nothing else uses it
        self._copies: set[Store] = set()  # those of them that other tables have filled
        self._origins: dict[Store, list[Loss]] = {}  # where its data is before the plan runs
        self._updated: set[Store] = set()

    def ahead(self, expansion: Expansion, look: Look | None) -> list[Loss]:
        """What a planned statement would destroy. With no `look`, every table counts as filled."""
        return list(self._losses(expansion, look or _assume, may_wait=bool(look)))

    def now(self, expansion: Expansion, look: Look) -> list[Loss]:
        """What a statement would destroy that is about to be sent."""
        self._origins, self._updated = {}, set()
        return list(self._losses(expansion, look, may_wait=False))

    def has_run(self, expansion: Expansion) -> None:
        """Take note of a statement that an earlier run has sent."""
        self.now(expansion, lambda _: True)
        self._origins = {}

    def put_to_use(self, texts: Iterable[str] | None = None) -> None:
        """Stop treating as scratch the tables that these texts name, or by default all tables.

        Once an object uses a table, an application may put rows into it.
        """
        used = None if texts is None or not self._scratch else " ".join(texts).lower()
        self._scratch = {
            each for each in self._scratch if used is not None and each.table.lower() not in used
        }

    def _losses(self, expansion: Expansion, look: Look, *, may_wait: bool) -> Iterator[Loss]:
        found, writes = set[Loss](), list[Statement]()
        for statement in expansion.statements:
            is_sure = statement is expansion.sole
            for event in events_of(statement):
                if isinstance(event, Loss):
                    # An UPDATE may make the values fit, so only its result can be judged.
                    is_early = event.new_type and self._table(event.store) in self._updated
                    at_risk = [] if may_wait and is_early else self._at_risk(event)
                    is_unseen = any(_may_fill(each, event.store) for each in writes)
                    lost = [x for x in at_risk if x not in found and (is_unseen or look(x))]
                    self._scratch -= self._copies if lost else set()  # they may be the last ones
                    yield from lost
                    found.update(at_risk)
                self._follow(event, look, is_sure=is_sure)
            self._note_writes(statement)
            writes += [statement] * (statement.effect is Effect.ROWS)

    def _note_writes(self, statement: Statement) -> None:
        if statement.verb in ("UPDATE", "DELETE"):
            self._updated.update(map(self._table, tables_in(statement)))
        if statement.verb == "CREATE" and statement.mentions("trigger"):
            self.put_to_use([statement.text])
        elif self._scratch and (statement.verb == "UPDATE" or statement.mentions("select")):
            first, *others = [*map(self._table, tables_in(statement))] or [Store(None, "")]
            if statement.effect is not Effect.READS and {*others} - (self._scratch - self._copies):
                self._copies |= {first, *others * (statement.verb == "UPDATE")}
            if first in self._scratch and others and re.search(r"\bselect\s++\*", statement.code):
                self._origins[first] = self._origins.get(others[0], [Loss(others[0])])

    def _at_risk(self, loss: Loss) -> list[Loss]:
        """The loss under the names that its data has now."""
        store, table = self._key(loss.store), self._table(loss.store)
        is_spare = table in self._scratch and not (table in self._copies and loss.is_partial)
        if is_spare or (self._starts_empty and not table.database):
            return []
        columns = [loss.store.column]
        if store.column and store in self._origins:
            columns = [each.store.column for each in self._origins[store]]
        return [
            loss._replace(
                store=origin.store._replace(column=column),
                partitions=loss.partitions or origin.partitions,
            )
            for origin in self._origins.get(table, [Loss(loss.store)])
            for column in columns
        ]

    def _follow(
        self, event: Loss | Creation | Renaming | Exchange, look: Look, *, is_sure: bool
    ) -> None:
        if isinstance(event, Creation):
            if is_sure and (event.is_sure or not any(map(look, self._at_risk(Loss(event.store))))):
                self._scratch.add(self._key(event.store))
                self._copies.discard(self._key(event.store))
        elif isinstance(event, Exchange):
            rows = self._at_risk(Loss(event.table, event.partition))
            others = self._at_risk(Loss(event.other))
            self._origins[self._table(event.other)] = rows
            self._origins[self._table(event.table)] = self._at_risk(Loss(event.table)) + others
            self._scratch -= {self._table(event.table), self._table(event.other)}
        elif isinstance(event, Renaming):
            self._rename(event.pairs, is_sure=is_sure)
        elif is_sure and not (event.new_type or event.partitions or event.clause):
            self._origins[self._key(event.store)] = []

    def _rename(self, pairs: list[tuple[Store, Store]], *, is_sure: bool) -> None:
        """Follow renamings. One that may not happen leaves its data under both names."""
        pairs = [(old, new) for old, new in pairs if self._key(old) != self._key(new)]
        moved = {new: self._origins.get(self._key(old), [Loss(old)]) for old, new in pairs}
        for old, new in pairs:
            gone = {self._key(old), self._key(new)}
            self._scratch -= gone
            self._origins |= {self._key(old): []} if is_sure else {}
            self._updated |= {self._table(new)} if self._table(old) in self._updated else set()
        for new, origins in moved.items():
            kept = [] if is_sure else self._origins.get(self._key(new), [Loss(new)])
            self._origins[self._key(new)] = origins + kept

    def _table(self, store: Store) -> Store:
        return self._key(store._replace(column=None))

    def _key(self, store: Store) -> Store:
        database = None if store.database == self._server.database else store.database
        table = store.table if self._server.case_counts else store.table.lower()
        return Store(database, table, store.column and store.column.lower())


def _assume(loss: Loss) -> bool:
    """Whether a script has to expect the loss. The server itself refuses a NULL in a new key."""
    return loss.new_type != NOT_NULL


def _may_fill(write: Statement, store: Store) -> bool:
    """Whether a write may put data there that nobody can look for, within one call."""
    names_it = write.verb != "UPDATE" or not store.column or write.mentions(store.column)
    targets = tables_in(write)[: None if write.verb == "UPDATE" else 1]
    is_target = any(each.table.lower() == store.table.lower() for each in targets)
    return write.verb != "DELETE" and is_target and names_it
